// Why the server refused an edit, in plain words.

import type { Edit, Id } from '../api/types'
import { errorText } from './messages'

const ID = / \(([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\)/g
const IN_USE = /; set "force": true to delete it anyway$/

export interface Cause {
  text: string
  /** For a delete that was refused because of them: some of the objects that use what it deletes. */
  users?: Id[]
}

/** The server's words are for programs, and name commands and ids. */
export function causeOf(error: string, { commands }: Edit): Cause {
  const why = error.replace(/^commands\[\d+]: (id: |parent: )?/, '')
  if (!IN_USE.test(why)) return { text: `${errorText(why)}.` }
  const others = commands.length > 1 ? ' More of what you deleted may be in use.' : ''
  return {
    text: `${why.replace(IN_USE, '').replace(ID, '')}.${others}`,
    users: Array.from(why.matchAll(ID), ([, id]) => id!),
  }
}

/** The same edit, which deletes even what is in use. */
export function forced(edit: Edit): Edit {
  return { ...edit, commands: edit.commands.map((it) => (it.op === 'delete' ? { ...it, force: true } : it)) }
}
