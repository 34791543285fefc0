// Fields, values and the server's sentences, as an artist reads them.

import type { Declaration, Schema } from '../api/types'
import { DEGREES, degreesOf } from './angles'
import type { Level } from './level'
import { formatInteger, formatNumber } from './numbers'

const UUID = '[\\da-f]{8}(?:-[\\da-f]{4}){3}-[\\da-f]{12}'
const IS_ID = new RegExp(`^${UUID}$`)
const IS_HASH = /^[\da-f]{64}$/
/** The server calls what has no name by its kind and the start of its id. */
const SHORT_ID =
  /\b(object|node|mesh|material|texture|prefab|light|camera|skin|animation|scene|terrain|layer|scatter|road|shader) [\da-f]{8}(?![\w-])/g
const LISTED_ITEMS = 12
const NAMED = 2

/** The fields whose own names, or whose keys, are for programs. */
const FIELD_NAMES: Record<string, string> = {
  order: 'place in the list',
  deleted: 'deletion',
  visible: 'visibility',
  path: 'road point',
  instances: 'scattered instance',
}

/** A sentence of the server's without the ids that it has for programs. */
export function plain(text: string): string {
  return text
    .replace(new RegExp(`no (object|parent) ${UUID}`, 'g'), 'no such $1')
    .replace(new RegExp(` \\(${UUID}\\)|(?<=object) ${UUID}`, 'g'), '')
    .replace(SHORT_ID, 'an unnamed $1')
}

/** In lower case, such as "base color" or "door opens". */
export function fieldName(field: string): string {
  const [head = '', ...keys] = field.split('.')
  if (Object.hasOwn(FIELD_NAMES, head)) return FIELD_NAMES[head]!
  if (head === 'materials' && keys.length > 0)
    return keys[0] === '0' ? 'material' : `material ${Number(keys[0]) + 1}`
  const isHolder = ['components', 'parameters', 'values'].includes(head) && keys.length > 0
  return (isHolder ? keys : [head, ...keys]).join(' ').replaceAll('_', ' ')
}

/** What the schema, or a component's type, says of a field. */
export function declarationOf(level: Level, schema: Schema, field: string): Declaration | undefined {
  const [head = '', ...keys] = field.split('.')
  if (head === 'components') {
    const types = Array.from(level.assets('component_type'), (id) => level.get(id)!)
    const properties = types.find(({ name }) => name === keys[0])?.properties
    return (properties as Record<string, Declaration> | undefined)?.[keys[1] ?? '']
  }
  if (head === 'parameters' && keys.length > 0) return declarationOf(level, schema, keys.at(-1)!)
  const declared = Object.values(schema.kinds).find(({ fields }) => Object.hasOwn(fields, head))?.fields[head]
  return keys.length > 0 ? declared?.of : declared
}

/** A value in a few words, with names for ids and degrees for angles. */
export function valueText(level: Level, value: unknown, declared?: Declaration): string {
  if (value === null || value === undefined) return 'none'
  if (typeof value === 'boolean') return value ? 'on' : 'off'
  if (typeof value === 'number') {
    return declared?.unit === 'radians' ? `${formatNumber(value * DEGREES)}°` : formatNumber(value)
  }
  if (typeof value === 'string') {
    if (IS_ID.test(value)) return level.title(value)
    return IS_HASH.test(value) ? `file ${value.slice(0, 4).toUpperCase()}` : value
  }
  if (Array.isArray(value)) {
    if (declared?.type === 'rotation' && value.length === 4) {
      const degrees = degreesOf(value as number[])
      return degrees.map((angle) => `${formatNumber(angle)}°`).join(', ')
    }
    const items = value.slice(0, LISTED_ITEMS).map((item) => valueText(level, item, declared?.of))
    return items.join(Array.isArray(value[0]) ? '; ' : ', ') + (value.length > LISTED_ITEMS ? '…' : '')
  }
  const members = Object.entries(value).map(([key, item]) => {
    return `${key.replaceAll('_', ' ')} ${valueText(level, item, declared?.members?.[key] ?? declared?.of)}`
  })
  return members.join('; ')
}

/** The first few of `total` names, such as "Crate, Barrel and 3 more". */
export function listed(
  names: string[],
  { total = names.length, most = NAMED, comma = ', ', and = ' and ' } = {},
): string {
  const shown = names.slice(0, most)
  const last = total > most ? `${formatInteger(total - most)} more` : (shown.pop() ?? '')
  return shown.length > 0 ? shown.join(comma) + and + last : last
}
