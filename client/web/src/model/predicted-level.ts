// A copy of the level to try edits on, in which instances follow their prefabs.

import { same } from '../api/json'
import type { Fields, Id, Schema, Sources } from '../api/types'
import { getOrInsert } from './collections'
import { partId } from './derived-ids'
import { isRecord, read, splitter, written } from './fields'
import { Level, type Update } from './level'

/** A value with each of these ids replaced. Lists of numbers are not copied. */
export function withIds<Value>(value: Value, ids: ReadonlyMap<Id, Id>): Value {
  const replaced = (value: unknown): unknown => {
    if (typeof value === 'string') return ids.get(value) ?? value
    if (Array.isArray(value)) return typeof value[0] === 'number' ? value : value.map(replaced)
    if (!isRecord(value)) return value
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, key === 'extras' ? item : replaced(item)]),
    )
  }
  return replaced(value) as Value
}

export class PredictedLevel {
  readonly level = new Level()
  /** How it differs from the level that it is a copy of. */
  readonly updates = new Map<Id, Update>()
  /** What has changed since this was last cleared. */
  readonly touched = new Set<Id>()
  private readonly stalePrefabs = new Set<Id>()
  private readonly staleInstances = new Set<Id>()
  private readonly partIds = new Map<string, Id>()
  private readonly split: ReturnType<typeof splitter>

  constructor(
    private readonly original: ReadonlyMap<Id, Update>,
    schema: Schema,
  ) {
    this.split = splitter(schema)
    this.level.apply([...original.values()])
  }

  /** Takes back all that was tried, and takes in the objects that have changed in the original. */
  reset(changed: Iterable<Id>) {
    for (const id of this.updates.keys()) this.touched.add(id)
    this.level.apply([...this.updates.keys(), ...changed].map((id) => this.original.get(id) ?? { id }))
    this.updates.clear()
  }

  /** With no object, removes it. */
  put(id: Id, object?: Fields, sources = this.level.sources.get(id)) {
    const { level } = this
    const update = object ? { id, object, sources } : { id }
    if (object?.prefab !== level.get(id)?.prefab && !object?.part) this.staleInstances.add(id)
    this.stalePrefabs.add(level.home(id))
    level.apply([update])
    this.stalePrefabs.add(level.home(id))
    this.updates.set(id, update)
    this.touched.add(id)
  }

  /** Notes that an instance's parts must be worked out again. */
  outdate(instance: Id) {
    this.staleInstances.add(instance)
  }

  /** All nodes and parts below an object, each after its parent. */
  below(id: Id): [Id, Fields][] {
    return this.level.descendants(id).map((id) => [id, this.level.get(id)!])
  }

  partsOf(instance: Id): [Id, Fields][] {
    return this.below(instance).filter(([, node]) => node.instance === instance)
  }

  /** For an object that takes every field from `source`: where each comes from. */
  inherited(source: Id): Sources {
    const sources = this.level.sources.get(source)
    return Object.fromEntries(
      this.split(this.level.get(source)!).map(([path]) => [path, sources?.[path] ?? source]),
    )
  }

  /** Brings the parts of instances up to date. One that is in a prefab outdates that prefab's instances in turn. */
  resolve() {
    const { level, stalePrefabs, staleInstances } = this
    do {
      if (stalePrefabs.values().some((id) => level.get(id)?.kind === 'prefab')) {
        for (const [id, { prefab, part }] of level.objects) {
          if (prefab && !part && stalePrefabs.has(prefab)) staleInstances.add(id)
        }
      }
      const instances = [...staleInstances]
      stalePrefabs.clear()
      staleInstances.clear()
      instances.forEach((id) => this.resolveParts(id))
    } while (stalePrefabs.size > 0)
  }

  private resolveParts(instance: Id) {
    const { level } = this
    const { prefab } = level.get(instance) ?? {}
    const [nodes, home] = [prefab ? this.below(prefab) : [], level.home(instance)]
    // The server will hold a prefab that contains itself.
    if (prefab === home || nodes.some(([, node]) => node.prefab === home)) return
    const idOf = (node: Id) => getOrInsert(this.partIds, instance + node, () => partId(instance, [node]))
    const ids = new Map(nodes.map(([id]) => [id, idOf(id)]))
    const kept = new Set(ids.values())
    for (const [id] of this.partsOf(instance).reverse()) if (!kept.has(id)) this.put(id)
    for (const [source, node] of nodes) {
      const id = ids.get(source)!
      const [old, oldSources, sources] = [level.get(id), level.sources.get(id), this.inherited(source)]
      const part = node.part ? [node.instance!, ...node.part] : [source]
      let object: Fields = {
        ...withIds(node, ids),
        parent: ids.get(node.parent!) ?? instance,
        instance,
        part,
      }
      for (const [path, value] of old ? this.split(old) : []) {
        if (oldSources?.[path] || path === 'parent') continue
        delete sources[path]
        // A component that is there stays, with what it inherits.
        if (!same(value, {}) || !read(object, path)) object = written(object, { [path]: value })
      }
      if (!same(object, old) || !same(sources, oldSources)) this.put(id, object, sources)
    }
  }
}
