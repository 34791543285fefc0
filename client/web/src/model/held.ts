// What did not land, in plain words. The server holds single fields, but an author thinks of a delete or a group.

import type { Conflict, Held, Id } from '../api/types'
import { TRANSFORM } from './fields'
import type { Level } from './level'
import { errorText } from './messages'
import { formatInteger } from './numbers'

/** The fields that make, delete or rearrange objects. Others are held along with them. */
const STRUCTURAL = ['kind', 'deleted', 'parent', 'prefab']
const PLACEMENT = ['order', ...TRANSFORM]
/** How the server's reason ends for a colleague's deletion that gave way. */
const YIELDED = 'is back because this change uses it'
const BUILT_ON = /^someone else changed or built on /
const NAMED = 2

type Write = Held & Partial<Conflict>

/** Held writes that are settled together. */
export interface HeldChange<Item extends Write = Write> {
  /** One field, a structure, or a colleague's deletion that gave way to the author's change. */
  type: 'field' | 'structure' | 'yielded'
  writes: Item[]
  /** What the author did, such as "delete of Town". */
  what: string
  /** What came of not doing it, such as "Town stayed". */
  outcome: string
  why: string
}

export function heldChanges<Item extends Write>(level: Level, all: Item[]): HeldChange<Item>[] {
  const causeOf = ({ revision, detail }: Write) => `${revision} ${detail}`
  const causesFor = (field: string) =>
    new Map(all.filter((it) => it.field === field).map((it) => [it.object, causeOf(it)]))
  const [added, reparented] = [causesFor('kind'), causesFor('parent')]
  const structures = new Set(all.filter(({ field }) => STRUCTURAL.includes(field)).map(causeOf))
  // Later edits to a held object, or to its held place, belong with it.
  const keyOf = (write: Item) =>
    added.get(write.object) ??
    (PLACEMENT.includes(write.field) ? reparented.get(write.object) : undefined) ??
    (structures.has(causeOf(write)) ? causeOf(write) : write)
  return Array.from(Map.groupBy(all, keyOf), ([key, writes]) => {
    if (key === writes[0]) return { type: 'field', writes, ...describeField(level, writes[0]) }
    const type = writes[0]!.detail.endsWith(YIELDED) ? 'yielded' : 'structure'
    return { type, writes, ...describeStructure(level, writes) }
  })
}

function describeField(level: Level, { object, field, detail, name }: Write) {
  name ??= level.get(object) && level.title(object)
  if (!name) return { what: 'change', outcome: 'One value stayed as it is', why: detail }
  const subject = `${field.replace(/^components\./, '').replaceAll(/[._]/g, ' ')} of ${name}`
  const why = detail === `someone else changed ${field} of ${name}` ? 'someone else has changed it' : detail
  return { what: `change to the ${subject}`, outcome: `The ${subject} stayed as it is`, why }
}

function describeStructure(level: Level, writes: Write[]) {
  const valuesOf = (field: string) =>
    new Map(writes.filter((it) => it.field === field).map((it) => [it.object, it.value]))
  const [kinds, parents, deletions] = [valuesOf('kind'), valuesOf('parent'), valuesOf('deleted')]
  const [names, known] = [valuesOf('name'), new Map(writes.map(({ object, name }) => [object, name]))]
  const nameOf = (id: Id) =>
    kinds.has(id)
      ? ((names.get(id) as string | undefined) ?? `a ${String(kinds.get(id)).replace('_', ' ')}`)
      : (known.get(id) ?? (level.get(id) ? level.title(id) : 'a deleted object'))
  const { detail } = writes.find(({ field }) => STRUCTURAL.includes(field)) ?? writes[0]!
  const say = (action: string, ids: Id[], outcome: string) => {
    const subject = listed(ids.map(nameOf))
    const isAboutIt = detail.replace(BUILT_ON, '') === subject
    return {
      what: action.replace('%', () => subject),
      outcome: errorText(`${subject} ${outcome}`),
      why: isAboutIt
        ? 'someone else has changed it or added to it'
        : detail.replace(BUILT_ON, 'someone else has added or changed '),
    }
  }

  const made = [...kinds.keys()].filter((id) => kinds.get(id) !== 'override')
  const moved = [...parents.keys()].filter((id) => !kinds.has(id))
  const deleted = [...deletions.keys()].filter((id) => deletions.get(id))
  if (made.length > 0 && moved.length > 0) {
    const isPrefab = made.some((id) => kinds.get(id) === 'prefab')
    return say(isPrefab ? 'prefab of %' : 'group of %', moved, 'stayed in place')
  }
  if (made.length > 0) {
    const tops = made.filter((id) => !kinds.has(parents.get(id) as Id))
    const nodes = tops.filter((id) => kinds.get(id) === 'node')
    return say(
      'addition of %',
      [nodes, tops, made].find((ids) => ids.length > 0)!,
      'stayed out',
    )
  }
  if (deleted.length > 0) {
    const prefabs = deleted.filter((id) => level.get(id)?.kind === 'prefab')
    if (moved.length === 0) return say('delete of %', outermost(level, deleted), 'stayed')
    return prefabs.length > 0
      ? say('removal of the prefab %', prefabs, 'stayed a prefab')
      : say('ungrouping of %', deleted, 'stayed')
  }
  if (deletions.size > 0) return say('return of %', [...deletions.keys()], 'stayed deleted')
  if (moved.length > 0) {
    const parent = parents.get(moved[0]!) as Id | null | undefined
    const { what, ...rest } = say('move of %', moved, 'stayed in place')
    return { what: `${what} ${parent ? `into ${nameOf(parent)}` : 'to the top level'}`, ...rest }
  }
  const instances = [...new Set(valuesOf('instance').values())] as Id[]
  return instances.length > 0
    ? say('change to a part of %', instances, 'stayed unchanged')
    : say('change to the prefab of %', [...known.keys()], 'stayed unchanged')
}

function outermost(level: Level, ids: Id[]): Id[] {
  const all = new Set(ids)
  return ids.filter((id) => !level.ancestors(id).some((above) => all.has(above)))
}

function listed(names: string[]): string {
  if (names.length <= NAMED) return names.join(' and ')
  return `${names.slice(0, NAMED).join(', ')} and ${formatInteger(names.length - NAMED)} more`
}

export function heldText({ type, what, why }: HeldChange): string {
  return type === 'yielded' ? `${why}.` : `Your ${what} was held: ${why}.`
}

/** For an undo or a revert, whose author did not choose the writes. */
export function stayedText({ type, outcome, why }: HeldChange): string {
  return type === 'yielded' ? `${why}.` : `${outcome}: ${why}.`
}

/** The first few of these changes in words, and how many more there are. */
export function summary(changes: HeldChange[], text: (change: HeldChange) => string): string {
  const more = changes.length > NAMED ? [`And ${formatInteger(changes.length - NAMED)} more.`] : []
  return [...changes.slice(0, NAMED).map(text), ...more].join(' ')
}
