import type { Fields, Id } from '../api/types'
import { getOrInsert } from '../model/collections'
import type { Level } from '../model/level'

export type Drags = ReadonlyMap<Id, Partial<Fields>>

/** Carries a drag of a prefab's own node over to that node's part in every instance. */
export class PartDrags {
  /** Finding them takes a pass over the level, so they are kept until the drags end. */
  private readonly parts = new Map<Id, Id[]>()

  constructor(private readonly level: Level) {}

  add(drags: Drags): Drags {
    const { level } = this
    if (drags.size === 0) this.parts.clear()
    const all = new Map(drags)
    for (const [id, drag] of drags) {
      if (!level.home(id)) continue
      for (const part of getOrInsert(this.parts, id, () => this.partsOf(id))) {
        const inherits = ([field]: [string, unknown]) =>
          level.get(part)?.[field] === undefined || level.sources.get(part)?.[field] === id
        all.set(part, { ...Object.fromEntries(Object.entries(drag).filter(inherits)), ...drags.get(part) })
      }
    }
    return all
  }

  private partsOf(node: Id): Id[] {
    const found = []
    for (const [id, { part }] of this.level.objects) if (part?.at(-1) === node) found.push(id)
    return found
  }
}
