// What did not land, in plain words. The server holds single fields, but an author thinks of a delete or a group.

import type { Clash, Conflict, Held, Id } from '../api/types'
import { TRANSFORM } from './fields'
import type { Level } from './level'
import { errorText } from './messages'
import { formatInteger } from './numbers'
import { fieldName, listed, plain } from './wording'

/** The fields that make, delete or rearrange objects. Others are held along with them. */
const STRUCTURAL = ['kind', 'deleted', 'parent', 'prefab']
const PLACEMENT = ['order', ...TRANSFORM]
const NAMED = 2
const MERGE_LABEL = /^Merge (\S+) at \d+/
const UPDATE_LABEL = /^Update from \S+ at \d+/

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
  /** The colleague whose work is in the way, if that is known. */
  by?: string
  /** The branch whose work it is, if a merge brought it. */
  branch?: string
  /** Whether it is a library's change, which an update brought. */
  isUpdate: boolean
}

/** The level, and whose writes they are. */
interface Context {
  level: Level
  author?: string
  /** That of the edit, for writes that have none of their own. */
  label?: string | null
}

/** A conflict has its own clash. Those of an answer come in a list. */
export function heldChanges<Item extends Write>(
  { level, author, label }: Context,
  all: Item[],
  clashes: Clash[] = [],
): HeldChange<Item>[] {
  const byWrite = new Map(clashes.map((clash) => [`${clash.object} ${clash.field}`, clash]))
  const clashOf = ({ clash, object, field }: Write) => clash ?? byWrite.get(`${object} ${field}`)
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
    const isField = key === writes[0]
    const { detail } = writes.find(({ field }) => STRUCTURAL.includes(field)) ?? writes[0]!
    const clash = writes
      .filter((it) => it.detail === detail)
      .map(clashOf)
      .find(Boolean)
    const { about, ...words } = isField ? describeField(level, writes[0]!) : describeStructure(level, writes)
    const type = isField ? 'field' : clash?.kind === 'revived' ? 'yielded' : 'structure'
    const by = clash?.by && clash.by !== author ? clash.by : undefined
    const edit = writes[0]!.label ?? label ?? ''
    const [branch, isUpdate] = [MERGE_LABEL.exec(edit)?.[1], UPDATE_LABEL.test(edit)]
    const why = clash
      ? clashText(clash, { by, branch }, about.length === 1 && about[0] === clash.subject)
      : plain(detail)
    return { type, writes, ...words, why, by, branch, isUpdate }
  })
}

/** With nobody else's name it was the author, in another tab or on another branch. */
function clashText(
  { kind, name, by: writer }: Clash,
  { by, branch }: Pick<HeldChange, 'by' | 'branch'>,
  isAboutIt: boolean,
): string {
  const [who, it] = [by ? `${by} has` : 'you have', isAboutIt ? 'it' : plain(name)]
  if (kind === 'revived') {
    return `${by ?? (writer ? 'You' : 'Someone')} had deleted ${plain(name)}. It is back, because this change uses it`
  }
  const deeds = {
    changed: `changed ${it}`,
    added: `added ${plain(name)}`,
    reparented: `given ${it} a new parent`,
    deleted: `deleted ${it}`,
    used: `used it in ${plain(name)}`,
  }
  return `${who} ${deeds[kind]}${by || kind !== 'changed' ? '' : branch ? ' here' : ' elsewhere'}`
}

function describeField(level: Level, { object, field, name }: Write) {
  name ??= level.get(object) && level.title(object)
  if (!name) return { what: 'change', outcome: 'One value stayed as it is', about: [] }
  const subject = `${fieldName(field)} of ${plain(name)}`
  return { what: `change to the ${subject}`, outcome: `The ${subject} stayed as it is`, about: [object] }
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
  const say = (action: string, about: Id[], outcome: string) => {
    const subject = plain(listed(about.map(nameOf)))
    return { what: action.replace('%', () => subject), outcome: errorText(`${subject} ${outcome}`), about }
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

export function heldText({ type, what, why, branch, isUpdate }: HeldChange): string {
  if (isUpdate) return `${errorText(why)}.`
  const whose = branch ? `From ${branch}, the` : 'Your'
  return type === 'yielded' ? `${why}.` : `${whose} ${what} was held: ${why}.`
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
