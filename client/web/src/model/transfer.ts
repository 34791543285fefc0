// Files and assets on their way into the open level, and files on their way out.

import { newId } from '../api/json'
import type { Command, Copied, Id, Values, Vector } from '../api/types'
import { placedAt } from './actions'
import type { Editor } from './editor'
import { IMPORTED, type Uses, sendFiles } from './importing'

/** Imports files as one undo step. What is not put to use is selected, which shows it in the content browser. */
export async function importFiles(editor: Editor, files: File[], uses?: Uses) {
  const { session, level } = editor
  const selection = editor.selection.peek()
  const report = await sendFiles(session.api, files, uses)
  await session.caughtUp()
  session.report(report)
  if (editor.selection.peek() !== selection) return
  const assets = report.files.flatMap(({ asset }) => asset ?? [])
  const ofKind = (kind: string) => assets.filter((id) => level.get(id)?.kind === kind)
  const placed = uses?.prefab?.flatMap(({ id }) => (id && level.get(id) ? id : [])) ?? []
  const isAssigned = report.files.length === 1 && ofKind('texture').length > 0 && uses?.texture?.length
  const shown = [placed, ofKind('prefab'), isAssigned ? [] : ofKind('texture')].find((ids) => ids.length > 0)
  if (!shown) return
  editor.select(shown)
  if (editor.worldTool.peek() && shown === placed) editor.setTool('translate')
  if (shown === placed) editor.panel.value = 'inspect'
}

/** The command that places an instance of the imported prefab. */
export function instanceWith(set: Values): Command[] {
  return [{ op: 'add', id: newId(), kind: 'node', set: { ...set, prefab: IMPORTED } }]
}

/** Imports files and, if they are one model, places it. */
export function addProps(editor: Editor, files: File[], point: Vector) {
  return importFiles(editor, files, { prefab: instanceWith(placedAt(editor, point)) })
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
