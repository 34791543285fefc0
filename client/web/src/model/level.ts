import { batch, signal } from '@preact/signals'
import { type Changes, type Fields, type Id, type Kind, LEVEL_ID, type Sources } from '../api/types'
import { addTo } from './collections'

/** The parent of the level's roots. */
export const ROOT = ''
/** Up to this many changes are put in their places. More are quicker to sort afresh. */
const PLACED_ONE_BY_ONE = 200

export interface Update {
  id: Id
  /** None, if it is gone. */
  object?: Fields
  sources?: Sources
}

export interface Change {
  id: Id
  before?: Fields
  after?: Fields
}

export function updatesOf(changes: Changes): Update[] {
  // The level's own object comes with no kind.
  Object.assign(changes.objects[LEVEL_ID] ?? {}, { kind: 'level' })
  const updates: Update[] = (changes.removed ?? []).map((id) => ({ id }))
  for (const id in changes.objects)
    updates.push({ id, object: changes.objects[id], sources: changes.from?.[id] })
  return updates
}

/** The objects that the page shows, as the server resolved them, with indexes for the views. */
export class Level {
  readonly objects = new Map<Id, Fields>()
  readonly sources = new Map<Id, Sources>()
  /** These count changes: to anything, to the shape of the tree, and to what is neither node nor stroke. */
  readonly version = signal(0)
  readonly treeVersion = signal(0)
  readonly assetVersion = signal(0)
  private readonly kinds = new Map<string, Set<Id>>()
  private readonly childSets = new Map<Id, Set<Id>>()
  private readonly memberships = new Map<string, Set<Id>>()
  private readonly sorted = new Map<Id, Id[]>()
  private readonly listeners = new Set<(changes: Change[]) => void>()

  get(id: Id | undefined): Fields | undefined {
    return id === undefined ? undefined : this.objects.get(id)
  }

  title(id: Id): string {
    const object = this.get(id)
    return object ? object.name || `Unnamed ${object.kind.replace('_', ' ')}` : 'A deleted object'
  }

  /** The objects of any kind but `node`. */
  assets(kind: string): ReadonlySet<Id> {
    return this.kinds.get(kind) ?? NONE
  }

  childSet(parent: Id): ReadonlySet<Id> {
    return this.childSets.get(parent) ?? NONE
  }

  /** The same nodes as `childSet`, in order. */
  children(parent: Id): readonly Id[] {
    return this.inOrder(parent, this.childSet(parent))
  }

  /** The layers, strokes, roads or scatters in a terrain, a scatter or the level itself, in order. */
  members(parent: Id, kind: Kind): readonly Id[] {
    const key = groupOf({ kind, parent })
    return this.inOrder(key, this.memberships.get(key) ?? NONE)
  }

  private inOrder(group: string, ids: ReadonlySet<Id>): readonly Id[] {
    let sorted = this.sorted.get(group)
    if (!sorted) {
      const keyed = Array.from(ids, (id) => ({ id, order: this.orderOf(id) }))
      keyed.sort((a, b) => ((a.order === b.order ? a.id < b.id : a.order < b.order) ? -1 : 1))
      sorted = keyed.map(({ id }) => id)
      this.sorted.set(group, sorted)
    }
    return sorted
  }

  /** Nearest first. */
  ancestors(id: Id): Id[] {
    const found = []
    for (let above = this.get(id)?.parent; above; above = this.get(above)?.parent) found.push(above)
    return found
  }

  /** All nodes and parts below an object, each after its parent. */
  descendants(id: Id): Id[] {
    const found = [...this.childSet(id)]
    for (const parent of found) for (const child of this.childSet(parent)) found.push(child)
    return found
  }

  /** The prefab or further scene that a node is in, or else `ROOT`. */
  home(id: Id): Id {
    const top = this.ancestors(id).at(-1)
    return top && this.get(top)?.kind !== 'node' ? top : ROOT
  }

  /** Those of `ids` that are nodes, and not below another of them. */
  topmost(ids: Iterable<Id>): Id[] {
    const chosen = new Set(ids)
    const isTop = (id: Id) => {
      let above = this.get(id)?.parent
      while (above && !chosen.has(above)) above = this.get(above)?.parent
      return !above
    }
    return [...chosen].filter((id) => this.get(id)?.kind === 'node' && isTop(id))
  }

  listen(listener: (changes: Change[]) => void): () => void {
    this.listeners.add(listener)
    return () => this.listeners.delete(listener)
  }

  apply(updates: Update[]) {
    if (updates.length > PLACED_ONE_BY_ONE) this.sorted.clear()
    const changes: Change[] = []
    let [treeChanged, assetsChanged] = [false, false]
    for (const { id, object: after, sources } of updates) {
      const before = this.objects.get(id)
      if (sources) this.sources.set(id, sources)
      else if (before) this.sources.delete(id)
      if (before === after) continue
      const moves = !before || !after || before.parent !== after.parent || before.order !== after.order
      if (before && moves) this.unlist(id, before)
      if (after) this.objects.set(id, after)
      else this.objects.delete(id)
      if (after && moves) this.list(id, after)
      if ((before ?? after)?.kind === 'node') treeChanged ||= moves || before.name !== after.name
      else assetsChanged ||= (before ?? after)?.kind !== 'stroke'
      changes.push({ id, before, after })
    }
    batch(() => {
      this.listeners.forEach((listener) => listener(changes))
      this.version.value = this.version.peek() + 1
      if (treeChanged) this.treeVersion.value = this.treeVersion.peek() + 1
      if (assetsChanged) this.assetVersion.value = this.assetVersion.peek() + 1
    })
  }

  private orderOf(id: Id): string {
    return this.get(id)?.order ?? 'a0'
  }

  /** Where a node stands, or would stand, among siblings that are in order. */
  position(siblings: readonly Id[], id: Id): number {
    const order = this.orderOf(id)
    let [low, high] = [0, siblings.length]
    while (low < high) {
      const middle = (low + high) >> 1
      const other = this.orderOf(siblings[middle]!)
      if (other === order ? siblings[middle]! < id : other < order) low = middle + 1
      else high = middle
    }
    return low
  }

  private list(id: Id, object: Fields) {
    const group = groupOf(object)
    if (object.kind !== 'node') addTo(this.kinds, object.kind, id)
    addTo(object.kind === 'node' ? this.childSets : this.memberships, group, id)
    const siblings = this.sorted.get(group)
    siblings?.splice(this.position(siblings, id), 0, id)
  }

  private unlist(id: Id, object: Fields) {
    const group = groupOf(object)
    this.kinds.get(object.kind)?.delete(id)
    const groups = object.kind === 'node' ? this.childSets : this.memberships
    groups.get(group)?.delete(id)
    const siblings = this.sorted.get(group)
    siblings?.splice(this.position(siblings, id), 1)
  }
}

/** Names the siblings that an object is in order among. */
function groupOf({ kind, parent = ROOT }: Fields): string {
  return kind === 'node' ? parent : `${kind} ${parent}`
}

const NONE: ReadonlySet<Id> = new Set()
