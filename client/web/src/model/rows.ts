import type { Id } from '../api/types'
import { addTo } from './collections'
import { type Level, ROOT } from './level'

/** Some siblings that stand one after another, from row `top` on. */
interface RowRange {
  ids: readonly Id[]
  start: number
  end: number
  depth: number
  top: number
}

/** The outliner's rows. Listing a tree costs what is open in it, however many siblings there are. */
export class Rows {
  length = 0
  private readonly runs: RowRange[] = []

  private constructor(private readonly position: (ids: readonly Id[], id: Id) => number) {}

  static unfolded(level: Level, open: ReadonlySet<Id>, root = ROOT): Rows {
    const rows = new Rows((ids, id) => level.position(ids, id))
    const opened = new Map<Id, Set<Id>>()
    for (const id of open)
      if (level.get(id)?.kind === 'node') addTo(opened, level.get(id)?.parent ?? ROOT, id)
    const enter = (parent: Id) => {
      const ids = level.children(parent)
      const stops = Array.from(opened.get(parent) ?? [], (id) => level.position(ids, id))
      return { ids, start: 0, stops: stops.sort((first, second) => second - first) }
    }
    const stack = [enter(root)]
    for (let siblings = stack.at(-1); siblings; siblings = stack.at(-1)) {
      const stop = siblings.stops.pop()
      const end = stop === undefined ? siblings.ids.length : stop + 1
      rows.add(siblings.ids, siblings.start, end, stack.length - 1)
      siblings.start = end
      if (stop === undefined) stack.pop()
      else stack.push(enter(siblings.ids[stop]!))
    }
    return rows
  }

  /** The nodes with `search` in their names, in the order of the tree. */
  static matching(level: Level, search: string, root = ROOT): Rows {
    const [ids, pending] = [[] as Id[], level.children(root).toReversed()]
    for (let id = pending.pop(); id; id = pending.pop()) {
      if (level.title(id).toLowerCase().includes(search)) ids.push(id)
      if (level.childSet(id).size > 0)
        for (const child of level.children(id).toReversed()) pending.push(child)
    }
    const rows = new Rows((ids, id) => ids.indexOf(id))
    rows.add(ids, 0, ids.length, 0)
    return rows
  }

  private add(ids: readonly Id[], start: number, end: number, depth: number) {
    this.runs.push({ ids, start, end, depth, top: this.length })
    this.length += end - start
  }

  slice(from: number, to: number): { id: Id; depth: number }[] {
    return this.runs.flatMap(({ ids, start, end, depth, top }) => {
      const [first, last] = [start + Math.max(from - top, 0), Math.min(start + to - top, end)]
      return first < last ? ids.slice(first, last).map((id) => ({ id, depth })) : []
    })
  }

  at(row: number): Id | undefined {
    return this.slice(row, row + 1)[0]?.id
  }

  indexOf(id: Id): number {
    for (const { ids, start, end, top } of this.runs) {
      const position = this.position(ids, id)
      if (position >= start && position < end && ids[position] === id) return top + position - start
    }
    return -1
  }
}
