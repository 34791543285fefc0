// Giving images to materials and objects.

import { newId } from '../api/json'
import type { Id } from '../api/types'
import { setFields } from './actions'
import type { Editor } from './editor'
import { update } from './fields'

/** Makes a texture of an image file, and puts it in a field of each of these objects, as one edit. */
export async function setImage(editor: Editor, file: File, ids: Id[], path: string) {
  const { session, level } = editor
  const [id, image] = [newId(), await session.api.json<string>('/blobs', { body: file })]
  const set = { name: file.name.replace(/\.\w+$/, ''), image }
  const updates = ids.map((user) => update(user, level.get(user)!, { [path]: id }))
  session.submit([{ op: 'add', kind: 'texture', id, set }, ...updates])
}

/** Gives textures another image, and so all that uses them. */
export async function replaceImage(editor: Editor, file: File, textures: Id[]) {
  const image = await editor.session.api.json<string>('/blobs', { body: file })
  setFields(editor, textures, () => ({ image }))
}
