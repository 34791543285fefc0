// Sends files to the server's importer, and says what came of them. Each file's name is its relative path.

import type { Client } from '../api/client'
import type { Command, ImportReport, ImportedFile, LevelInfo } from '../api/types'
import { type Message, count, dismiss, pin, showError, showMessage } from './messages'
import { listed } from './wording'

/** In the commands of `Uses`, it stands for the asset that the import makes. */
export const IMPORTED = 'ffffffff-ffff-ffff-ffff-ffffffffffff'
const LISTED = 5
const SENTENCES = { most: LISTED, comma: '; ', and: '; ' }

/** What to do with the asset, in the same revision, if the files come to one prefab or one texture. */
export interface Uses {
  prefab?: Command[]
  texture?: Command[]
}

export async function sendFiles(level: Client, files: File[], uses?: Uses): Promise<ImportReport> {
  if (files.length === 0) throw new Error('There are no files in that folder.')
  const form = new FormData()
  if (uses) form.append('uses', JSON.stringify(uses))
  for (const file of files) form.append('file', file)
  const what = files.length === 1 ? files[0]!.name : count(files.length, 'file')
  let shown: Message = { text: '' }
  const showProgress = (share: number) => {
    const text = share < 1 ? `Sending ${what}: ${Math.floor(share * 100)}%` : `Importing ${what}…`
    if (text === shown.text) return
    dismiss(shown)
    shown = { text, progress: share < 1 ? share : null }
    pin(shown)
  }
  showProgress(0)
  const request = level.upload<ImportReport>('/import', { auto: true }, form, showProgress)
  const report = await request.finally(() => dismiss(shown))
  showReport(report)
  return report
}

/** Only a file that failed is an error. What the importer could not keep waits behind a button. */
function showReport({ files, warnings, skipped, missing, changed, added, updated, deleted }: ImportReport) {
  const errors = files.flatMap(({ error }) => error ?? [])
  if (errors.length > 0)
    showError(`${count(errors.length, 'file')} could not be imported. ${listed(errors, SENTENCES)}`)
  const sentence = (outcome: ImportedFile['outcome'], words: (what: string) => string) => {
    const paths = files.filter((file) => file.outcome === outcome).map(({ path }) => path)
    if (paths.length === 0) return []
    return words(paths.length === 1 ? paths[0]!.split('/').at(-1)! : count(paths.length, 'file'))
  }
  // All that the files changed may have gone to the conflicts.
  const hasLanded = updated + deleted > 0 || Object.values(added).some(Boolean)
  const wasUsed = changed && files.length === 1
  const summary = [
    hasLanded ? sentence('added', (what) => `Imported ${what}.`) : [],
    hasLanded ? sentence('updated', (what) => `Updated ${what}.`) : [],
    wasUsed ? [] : sentence('unchanged', (what) => `${what} brought nothing new.`),
    skipped.length > 0 ? `Skipped ${count(skipped.length, 'file')} of another kind.` : [],
    missing.length > 0
      ? `The folder no longer has ${listed(missing, { most: 2 })}. Nothing was deleted.`
      : [],
  ].flat()
  const notes = skipped.length > 0 ? [`Skipped: ${listed(skipped, { most: LISTED })}`, ...warnings] : warnings
  const text = listed(notes, SENTENCES)
  const copy = {
    label: 'Copy all',
    run: () => navigator.clipboard.writeText([...warnings, ...skipped].join('\n')),
  }
  const details = { label: 'Details', run: () => showMessage(text, { actions: [copy] }) }
  if (summary.length > 0) showMessage(summary.join(' '), { actions: notes.length > 0 ? [details] : [] })
}

/** Makes a level of the files, named after their folder or their model, unless a level has that name. Gives the name. */
export async function makeLevel(client: Client, files: File[]): Promise<string> {
  const taken = new Set(
    (await client.json<LevelInfo[]>('/levels', { query: { archived: true } })).map(({ name }) => name),
  )
  const path = (files.find(({ type }) => !type.startsWith('image/')) ?? files[0])?.name ?? ''
  const title = path.includes('/') ? path.split('/')[0]! : path.replace(/(\.[a-z]\w*)+$/i, '')
  const words = title.normalize().match(/[\p{L}\p{N}]+/gu)
  const stem = words?.join('-').slice(0, 40) ?? 'level'
  let name = stem
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`
  await sendFiles(client.level(name), files)
  return name
}
