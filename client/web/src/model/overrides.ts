// What the parts of a prefab's instance override, and handing that back to the prefab.

import { same } from '../api/json'
import type { Answer, Command, Id } from '../api/types'
import type { Editor } from './editor'
import { isRecord, read, splitter } from './fields'
import { showMessage } from './messages'
import { fieldName, listed } from './wording'

interface Override {
  part: Id
  path: string
}

/** Those of a part or, for an instance, of all its parts. */
function overridesOf({ level, session }: Editor, id: Id): Override[] {
  const split = splitter(session.schema)
  const parts = level.get(id)?.instance
    ? [id]
    : level.descendants(id).filter((below) => level.get(below)!.instance === id)
  return parts.flatMap((part) => {
    const [object, sources] = [level.get(part)!, level.sources.get(part)]
    // A component that holds values comes from where they do.
    const values = split(object).filter(
      ([path, value]) => !isRecord(value) || same(value, read(object, path)),
    )
    return values.flatMap(([path]) => (sources?.[path] ? [] : { part, path }))
  })
}

export const hasOverrides = (editor: Editor, id: Id) => overridesOf(editor, id).length > 0

/** The page cannot predict what applying does to a prefab, so later edits could not build on one that waits. */
export const canApply = ({ session }: Editor) => session.status.value === 'online'

/** Writes the overrides of a part, or of a whole instance, into the prefab: these fields, or else all. */
export function applyOverrides(editor: Editor, id: Id, fields?: string[]) {
  const { level, session } = editor
  const { instance = id, part } = level.get(id)!
  const command: Command = { op: 'apply', id: instance, part, fields }
  const keyOf = ({ part, path }: Override) => `${part} ${path}`
  // The server refuses a named field that it cannot apply.
  const offered = new Set(fields ? [] : overridesOf(editor, id).map(keyOf))
  const onAnswer = ({ held }: Answer) => {
    const left = overridesOf(editor, id).filter((override) => offered.has(keyOf(override)))
    if (left.length === 0 || held.length > 0) return
    const names = left.map(({ part, path }) => `the ${fieldName(path)} of ${level.title(part)}`)
    showMessage(`Applied all but ${listed(names)}, since the prefab cannot refer to what is outside it.`)
  }
  session.submit([command], { onAnswer })
}
