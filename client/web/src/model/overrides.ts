// What the parts of a prefab's instance override, and handing that back to the prefab.

import type { Command, Fields, Id, Values } from '../api/types'
import type { Editor } from './editor'
import type { Level } from './level'

/** These say which part it is. */
const IDENTITY = ['instance', 'part']

/** The path of each value that an object holds, as the server names them. */
function pathsOf(object: Fields): string[] {
  const isMap = (value: unknown) => typeof value === 'object' && value !== null && !Array.isArray(value)
  const below = (path: string, value: unknown, depth: number): string[] => {
    const entries = depth > 0 && isMap(value) ? Object.entries(value as Values) : []
    return entries.length > 0
      ? entries.flatMap(([key, it]) => below(`${path}.${key}`, it, depth - 1))
      : [path]
  }
  return Object.entries(object).flatMap(([name, value]) => below(name, value, name === 'components' ? 3 : 1))
}

/** Whether a part overrides anything or, for an instance, whether any of its parts does. */
export function hasOverrides(level: Level, id: Id): boolean {
  const overrides = (part: Id) => {
    const sources = level.sources.get(part) ?? {}
    return pathsOf(level.get(part)!).some((path) => !IDENTITY.includes(path) && !sources[path])
  }
  const anyBelow = (parent: Id): boolean =>
    [...level.childSet(parent)].some(
      (child) => level.get(child)?.instance === id && (overrides(child) || anyBelow(child)),
    )
  return level.get(id)?.instance ? overrides(id) : anyBelow(id)
}

/** Writes the overrides of a part, or of a whole instance, into the prefab: these fields, or else all. */
export function applyOverrides({ level, session }: Editor, id: Id, fields?: string[]) {
  const { instance = id, part } = level.get(id)!
  const command: Command = { op: 'apply', id: instance, part, fields }
  session.submit([command])
}
