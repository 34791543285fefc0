// Files and assets on their way into the open level, and files on their way out.

import { newId } from '../api/json'
import type { Command, Id, Values, Vector } from '../api/types'
import { placedAt, setFields, showAdded, watchChoices } from './actions'
import type { Editor } from './editor'
import { update } from './fields'
import { IMPORTED, type Uses, sendFiles } from './importing'

/** Imports files as one undo step, after the edits that are on their way. Gives the asset of each that has one. */
export async function importAssets({ session }: Editor, files: File[], uses?: Uses): Promise<Id[]> {
  await session.caughtUp()
  const report = await sendFiles(session.api, files, uses)
  await session.caughtUp()
  session.report(report)
  return report.files.flatMap(({ asset }) => asset ?? [])
}

/** The same, and selects what is not put to use, which shows it in the content browser. */
export async function importFiles(editor: Editor, files: File[] | Promise<File[]>, uses?: Uses) {
  const { level } = editor
  const hasMovedOn = watchChoices(editor)
  const assets = await importAssets(editor, await files, uses)
  if (hasMovedOn()) return assets
  const ofKind = (kind: string) => assets.filter((id) => level.get(id)?.kind === kind)
  const placed = uses?.prefab?.flatMap(({ id }) => (id && level.get(id) ? id : [])) ?? []
  const isAssigned = assets.length === 1 && uses?.texture?.length
  const shelved = [ofKind('prefab'), isAssigned ? [] : ofKind('texture')].find((ids) => ids.length > 0)
  if (placed.length > 0) showAdded(editor, placed)
  else if (shelved) editor.select(shelved)
  return assets
}

/** Makes a texture of an image file, and puts it in a field of each of these objects, as one edit. */
export function setImage(editor: Editor, file: File, ids: Id[], path: string) {
  const texture = ids.map((id) => update(id, editor.level.get(id)!, { [path]: IMPORTED }))
  return importFiles(editor, [file], { texture })
}

/** Gives textures another image, and so all that uses them. */
export async function replaceImage(editor: Editor, file: File, textures: Id[]) {
  const seen = editor.session.seen(textures)
  const image = await editor.session.api.json<string>('/images', { query: { name: file.name }, body: file })
  setFields(editor, textures, () => ({ image }), seen)
}

/** Gives the hash of the file's blob. */
export function uploaded({ session }: Editor, file: File): Promise<string> {
  return session.api.json('/blobs', { body: file })
}

/** The command that places an instance of the imported prefab. */
export function instanceWith(set: Values): Command[] {
  return [{ op: 'add', id: newId(), kind: 'node', set: { ...set, prefab: IMPORTED } }]
}

/** Imports files and, if they are one model, places it. */
export function addProps(editor: Editor, files: File[], point: Vector) {
  return importFiles(editor, files, { prefab: instanceWith(placedAt(editor, point)) })
}

export function save(file: Blob, name: string) {
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(file), download: name })
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}
