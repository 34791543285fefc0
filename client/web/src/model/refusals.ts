// Why the server refused an edit, in plain words.

import type { Edit, Id } from '../api/types'
import type { Level } from './level'
import { errorText } from './messages'
import type { Refused } from './outbox'
import { fieldName, listed, plain } from './wording'

export interface Cause {
  text: string
  /** For a delete that was refused because of them: some of the objects that use what it deletes. */
  users?: Id[]
}

export function causeOf(level: Level, { refusal, parts, edit }: Refused): Cause {
  if (!parts) return { text: `${errorText(plain(refusal))}.` }
  const { field, why, in_use: used, users, user_count: count } = parts
  if (!used) return { text: `${errorText(field ? `${fieldName(field)}: ${plain(why)}` : plain(why))}.` }
  const nameOf = (id: Id) => {
    const { kind = 'node', parent, name } = level.get(id) ?? {}
    if (kind === 'stroke' && !name) return `a stroke on ${level.title(parent!)}`
    return kind === 'node' ? level.title(id) : `the ${kind.replace('_', ' ')} ${name ?? ''}`.trim()
  }
  const others = edit.commands.length > 1 ? ' More of what you deleted may be in use.' : ''
  return {
    text: `${level.title(used)} is used by ${listed(users.map(nameOf), { total: count })}.${others}`,
    users,
  }
}

/** The same edit, which deletes even what is in use. */
export function forced(edit: Edit): Edit {
  return { ...edit, commands: edit.commands.map((it) => (it.op === 'delete' ? { ...it, force: true } : it)) }
}
