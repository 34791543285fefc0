// glTF files and assets on their way into a level, and files on their way out.

import type { Client } from '../api/client'
import type { Copied, Id, ImportReport, LevelInfo, Vector } from '../api/types'
import { place } from './actions'
import type { Editor } from './editor'
import { count, showMessage } from './messages'

const GLTF = /\.(glb|gltf)$/i

function dataAddress(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(reader.result as string)
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`))
    reader.readAsDataURL(file)
  })
}

/** A `.gltf` with the buffers and images that were dropped with it inside. */
async function selfContained(file: File, all: File[]): Promise<Blob> {
  const beside = all.filter(({ name }) => !GLTF.test(name))
  if (!/\.gltf$/i.test(file.name) || beside.length === 0) return file
  const addresses = new Map<string, string>()
  for (const other of beside) {
    const address = await dataAddress(other)
    addresses.set(other.name, address).set(encodeURI(other.name), address)
  }
  // As text, since parsing the whole would round the numbers in `extras`.
  const inline = (whole: string, uri: string) => {
    const address = addresses.get((JSON.parse(uri) as string).split(/[/\\]/).at(-1)!)
    return address ? `"uri":"${address}"` : whole
  }
  return new Blob([(await file.text()).replace(/"uri"\s*:\s*("(?!data:)(?:[^"\\]|\\.)*")/g, inline)])
}

async function upload(level: Client, file: File, all: File[], as_prefab?: string) {
  showMessage(`Importing ${file.name}…`)
  const request = { query: { name: file.name, as_prefab }, body: await selfContained(file, all) }
  const report = await level.json<ImportReport>('/import', request)
  if (report.warnings.length > 0)
    showMessage(`${file.name}: ${report.warnings.join('; ')}`, { isError: true })
  if (report.held.length > 0) showMessage(`${count(report.held.length, 'value')} went to your conflicts.`)
  return report
}

function models(files: File[]): File[] {
  const found = files.filter(({ name }) => GLTF.test(name))
  if (found.length === 0) throw new Error('Drop a .glb, or a .gltf together with its .bin and its images.')
  return found
}

/** Makes a level of each file, under a name that no level has. Gives the names. */
export async function makeLevels(client: Client, files: File[]): Promise<string[]> {
  const taken = new Set((await client.json<LevelInfo[]>('/levels')).map(({ name }) => name))
  const made = []
  for (const file of models(files)) {
    const words = file.name
      .replace(GLTF, '')
      .normalize()
      .match(/[\p{L}\p{N}]+/gu)
    const stem = words?.join('-').slice(0, 40) ?? 'level'
    let name = stem
    for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`
    await upload(client.level(name), file, files)
    taken.add(name)
    made.push(name)
  }
  return made
}

/** Makes each file a prefab, or updates the one that it made before, and places an instance. */
export async function addProps(editor: Editor, files: File[], point: Vector) {
  for (const file of models(files)) {
    const name = file.name.replace(/(\.(glb|gltf))+$/i, '')
    const { prefab } = await upload(editor.session.api, file, files, name)
    await editor.session.caughtUp()
    if (prefab) place(editor, prefab, point)
  }
}

/** An asset's id in this level, after copying it here if it is another level's. */
export async function copyAsset(editor: Editor, from: string, asset: Id): Promise<Id> {
  if (from === editor.session.name) return asset
  const body = { from, assets: [asset] }
  const copied = await editor.session.api.json<Copied>('/assets/copy', { body })
  editor.session.report(copied.answer)
  await editor.session.caughtUp()
  return copied.copies[0]!
}

export function save(file: Blob, name: string) {
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(file), download: name })
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}
