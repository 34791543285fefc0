// Reading and writing one field, or one key of a map field such as `materials.0`.

import type { Command, Declaration, Fields, Id, Schema, Values } from '../api/types'

/** The fields of a node that are in its parent's space. */
export const TRANSFORM = ['translation', 'rotation', 'scale']

/** Only `components` nests: type, property and key. Any other key may hold dots of its own. */
function steps(path: string): string[] {
  const parts = path.split('.')
  const depth = parts[0] === 'components' ? 3 : 1
  return parts.length > depth ? [...parts.slice(0, depth), parts.slice(depth).join('.')] : parts
}

export function read(object: Values | undefined, path: string): unknown {
  const into = (value: unknown, step: string) =>
    typeof value === 'object' && value && Object.hasOwn(value, step) ? (value as Values)[step] : undefined
  return steps(path).reduce(into, object)
}

/** A copy of `object` with these values set. `null` unsets. */
export function written(object: Fields, values: Values): Fields {
  const set = (holder: Values, [step = '', ...rest]: string[], value: unknown): Values => {
    const copy = { ...holder, [step]: rest.length ? set((holder[step] ?? {}) as Values, rest, value) : value }
    if (copy[step] === null) delete copy[step]
    return copy
  }
  const entries = Object.entries(values)
  return entries.reduce<Values>((holder, [path, value]) => set(holder, steps(path), value), object) as Fields
}

/** Sets fields of an object or a prefab's part, and says what its author saw in them. */
export function update(id: Id, seen: Fields, set: Values): Command {
  const expect = Object.fromEntries(Object.keys(set).map((path) => [path, read(seen, path) ?? null]))
  // The server converts a transform whose node has had a new parent since.
  if (seen.kind === 'node' && !seen.part && TRANSFORM.some((field) => field in set)) {
    expect.parent = seen.parent ?? null
  }
  return { op: 'update', id: seen.instance ?? id, part: seen.part, set, expect }
}

/** A kind's fields, its bases' too, in the schema's order. */
export function fieldsOf(schema: Schema, kind: string): [string, Declaration][] {
  const fields = []
  for (let spec = schema.kinds[kind]; spec; spec = schema.kinds[spec.extends ?? '']) {
    fields.push(...Object.entries(spec.fields))
  }
  return fields.sort(([, first], [, second]) => (first.number ?? 0) - (second.number ?? 0))
}

/** The defaults of a kind, to lay an object over. */
export function defaultsOf(schema: Schema, kind: string): Values {
  return Object.fromEntries(fieldsOf(schema, kind).map(([name, field]) => [name, field.default]))
}

/** The declaration of one key of a struct or a map, with what it reads as while it is unset. */
export function memberOf(field: Declaration, key: string): Declaration {
  const member = field.members?.[key] ?? field.of!
  return { ...member, default: (field.default as Values | undefined)?.[key] ?? member.default }
}

/** A first value for a new item of a list or a map. */
export function blankOf({
  type,
  default: given,
  min = -Infinity,
  max = Infinity,
  size,
  values,
}: Declaration): unknown {
  const number = Math.max(min, Math.min(0, max))
  const blanks: Values = {
    boolean: false,
    integer: number,
    number,
    vector: Array(size ?? 3).fill(0),
    rotation: [0, 0, 0, 1],
    color: Array(size ?? 4).fill(1),
    enum: values?.[0],
    list: [],
    map: {},
    struct: {},
  }
  return given ?? blanks[type] ?? ''
}

/** Whether a field means anything for an object, by the schema's `when`. */
export function applies({ when = {} }: Declaration, object: Fields, defaults: Values): boolean {
  return Object.entries(when).every(([name, values]) => {
    const value = object[name] ?? defaults[name]
    return values.length === 0 ? value !== undefined : values.includes(value as string)
  })
}

export const isRecord = (value: unknown): value is Values =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** Gives what splits an object into the values that are inherited one by one, by paths such as `materials.0`. */
export function splitter(schema: Schema): (object: Values) => [string, unknown][] {
  const fields = ['node', 'material'].flatMap((kind) => fieldsOf(schema, kind))
  const maps = new Set(fields.filter(([, { type }]) => type === 'map').map(([name]) => name))
  const split = (values: Values, above: string[] = []): [string, unknown][] =>
    Object.entries(values).flatMap(([key, value]): [string, unknown][] => {
      const path = [...above, key]
      const isComponent = path[0] === 'components'
      if (value === undefined || path[0] === 'instance' || path[0] === 'part') return []
      const isMap = isComponent ? path.length < 4 : path.length === 1 && maps.has(key)
      if (!isMap || !isRecord(value)) return [[path.join('.'), value]]
      const inside = split(value, path)
      return isComponent && path.length === 2 ? [[path.join('.'), {}], ...inside] : inside
    })
  return split
}
