// What the server will make of edits that wait for it, so that they show at once and can be built on.
//
// The server plans and rules, and its result replaces this one. Only what a later edit can depend on has to be the
// same: the ids, the tree and the transforms. `tests/prediction.spec.ts` holds the two to each other.

import { Matrix4, Quaternion, Vector3 } from 'three'
import { same } from '../api/json'
import { type Command, type Edit, type Fields, type Id, LEVEL_ID, type Values } from '../api/types'
import { copyIds, madeUpId, partId } from './derived-ids'
import { type PredictedLevel, withIds } from './predicted-level'
import { TRANSFORM, written } from './fields'
import { ROOT } from './level'
import { updatedRoad } from './road-path'
import { localMatrix, tidy, worldMatrix } from './transforms'

/** The order of what is added, until the server gives it one. It shows last, where the server will put it. */
const UNPLACED = '~'
const ORDER_DIGITS = 9
/** The kinds that are copied with nothing but their nodes. */
const DUPLICATED = ['node', 'prefab', 'mesh', 'material', 'texture', 'light', 'camera']

/** The transforms that were worked out here. The server's may differ in the last digit. */
const estimates = new WeakSet<object>()

function estimate<Numbers extends number[]>(numbers: Numbers): Numbers {
  const rounded = tidy(numbers)
  estimates.add(rounded)
  return rounded
}

/** An edit must not expect an estimate. Its base still guards a colleague's work. */
export function withoutEstimates(command: Command): Command {
  const isEstimate = (value: unknown) => estimates.has(value as object)
  if (!TRANSFORM.some((field) => isEstimate(command.expect?.[field]))) return command
  const expect = Object.entries(command.expect!).filter(([, value]) => !isEstimate(value))
  return { ...command, expect: Object.fromEntries(expect) }
}

/** Whether a move was made under another parent than its node has now. */
export function isDisplaced({ expect: { parent } = {} }: Command, object?: Fields): boolean {
  return object !== undefined && parent !== undefined && parent !== (object.parent ?? null)
}

/** An object after an add, an update or a delete of it. */
export function after(command: Command, object?: Fields, order = UNPLACED): Fields | undefined {
  const { op, kind, set = {} } = command
  if (op === 'delete') return undefined
  if (op === 'update' && object?.kind === 'road') return updatedRoad(object, command)
  if (op === 'add') return object ?? written({ kind: kind!, order }, set)
  return object && written(object, set)
}

export class Prediction {
  readonly displaced = new Set<Id>()
  private edit: Id = ''
  private madeUp = 0
  private created: Id[] = []
  private orders = 0

  constructor(readonly predicted: PredictedLevel) {}

  /** Lays an edit over the predicted level. Gives what it makes, or nothing if only the server can tell what it does. */
  add({ id, commands }: Edit): Id[] | undefined {
    ;[this.edit, this.madeUp, this.created] = [id!, 0, []]
    return commands.every((command) => this.run(command)) ? this.created : undefined
  }

  private get level() {
    return this.predicted.level
  }

  /** Says whether it could. */
  private run(command: Command): boolean {
    const { op, part = [], set = {} } = command
    const ids = [...new Set([command.id ?? [], command.ids ?? []].flat())]
    if (op === 'add') return this.create(ids[0] ?? this.newId(), command)
    if (op === 'delete') return ids.every((id) => this.remove(id))
    if (op === 'update' && part.length === 0) return ids.every((id) => this.update(id, command))
    this.predicted.resolve()
    if (ids.length === 0 || !ids.every((id) => this.level.get(id))) return false
    // The edit has landed, and its answer was lost.
    if (this.level.get(madeUpId(this.edit, this.madeUp + 1))) return true
    const operations: Partial<Record<Command['op'], () => boolean>> = {
      update: () => ids.every((id) => this.update(partId(id, part), command)),
      duplicate: () => this.duplicate(ids, set),
      group: () => this.group(this.level.topmost(ids), set),
      reparent: () => this.reparent(ids, command.parent ?? undefined),
      reorder: () => this.reorder(ids, command.before ?? undefined),
      make_prefab: () => this.level.topmost(ids).every((id) => this.makePrefab(id, set)),
      make_variant: () => ids.every((id) => this.makeVariant(id, set)),
      revert: () => ids.every((id) => this.revert(id, part)),
      unpack: () => ids.every((id) => this.unpack(id)),
    }
    return operations[op]?.() ?? false
  }

  private newId(): Id {
    return madeUpId(this.edit, ++this.madeUp)
  }

  private lastOrder(): string {
    return UNPLACED + String(++this.orders).padStart(ORDER_DIGITS, '0')
  }

  private isInside(id: Id | undefined, others: Id[]): boolean {
    return id !== undefined && [id, ...this.level.ancestors(id)].some((above) => others.includes(above))
  }

  private set(id: Id, values: Values) {
    this.update(id, { op: 'update', set: values })
  }

  private create(id: Id, command: Command): boolean {
    if (command.set?.parent === id) return false
    this.predicted.put(id, after(command, this.level.get(id), this.lastOrder()))
    this.created.push(id)
    return true
  }

  private update(id: Id, command: Command): boolean {
    const [object, set] = [this.level.get(id), command.set ?? {}]
    if (!object || this.isInside((set.parent as Id | null) ?? undefined, [id])) return true
    if (isDisplaced(command, object)) {
      this.displaced.add(id)
      // It is a copy, so that the views hear when the node can be moved again.
      this.predicted.put(id, { ...object })
      return true
    }
    const sources = this.level.sources.get(id)
    const stillInherited = Object.entries(sources ?? {}).filter(([path]) => !(path in set))
    const updated = after(command, object)!
    // A map is gone with its last key.
    for (const [path, value] of Object.entries(set)) {
      const field = path.split('.')[0]!
      if (value === null && same(updated[field], {})) delete updated[field]
    }
    this.predicted.put(id, updated, sources && Object.fromEntries(stillInherited))
    if (object.instance) this.predicted.outdate(object.instance)
    return true
  }

  private remove(id: Id): boolean {
    for (const [below] of this.predicted.below(id).reverse()) this.predicted.put(below)
    this.predicted.put(id)
    return true
  }

  private duplicate(ids: Id[], set: Values): boolean {
    const { level, predicted } = this
    const chosen = new Set(ids)
    const roots = ids.filter((id) => !level.ancestors(id).some((above) => chosen.has(above)))
    const all = roots.flatMap((id): [Id, Fields][] => [[id, level.get(id)!], ...predicted.below(id)])
    if (all.some(([, { kind, terrain }]) => terrain || !DUPLICATED.includes(kind))) return false
    const own = all.filter(([, object]) => !object.part)
    const copies = copyIds(this.newId(), own)
    if (level.get(copies.get(roots[0]!))) return true
    for (const [id, { instance, part }] of all) {
      if (part) copies.set(id, partId(copies.get(instance!)!, withIds(part, copies)))
    }
    this.copyCarried(own, copies)
    for (const [id, object] of all) {
      predicted.put(copies.get(id)!, withIds(object, copies), withIds(level.sources.get(id), copies))
    }
    for (const id of roots) {
      this.set(copies.get(id)!, level.get(id)!.kind === 'node' ? { order: this.lastOrder(), ...set } : set)
      this.created.push(copies.get(id)!)
    }
    return true
  }

  /** The copy of a node gets its own light and camera. */
  private copyCarried(nodes: [Id, Fields][], copies: Map<Id, Id>) {
    const carried = carriedBy(nodes).filter((id) => this.level.get(id) && !copies.has(id))
    const originals = carried.map((id): [Id, Fields] => [id, this.level.get(id)!])
    for (const [id, copy] of copyIds(this.newId(), originals)) {
      copies.set(id, copy)
      this.predicted.put(copy, this.level.get(id))
    }
  }

  private space(parent: Id | undefined): Matrix4 {
    return parent ? worldMatrix(this.level, parent).invert() : new Matrix4()
  }

  private group(members: Id[], set: Values): boolean {
    const [id, centre] = [this.newId(), new Vector3()]
    const { parent, order } = this.level.get(members[0]) ?? {}
    for (const member of members)
      centre.add(new Vector3().setFromMatrixPosition(worldMatrix(this.level, member)))
    centre.divideScalar(members.length).applyMatrix4(this.space(parent))
    const group: Fields = {
      kind: 'node',
      name: 'Group',
      parent,
      order,
      translation: estimate(centre.toArray()),
    }
    this.predicted.put(id, written(group, set))
    if (members.length === 0 || !this.reparent(members, id)) return !this.remove(id)
    this.created.push(id)
    return true
  }

  private reparent(ids: Id[], parent: Id | undefined): boolean {
    const { level } = this
    if (this.isInside(parent, ids) || (parent && !level.get(parent))) return false
    const [space, moved] = [this.space(parent), ids.filter((id) => level.get(id)!.parent !== parent)]
    const transforms = moved.map((id) =>
      transformFor(level.get(id)!, worldMatrix(level, id).premultiply(space)),
    )
    if (transforms.includes(undefined)) return false
    for (const [at, id] of moved.entries()) {
      const conversion = this.space(level.get(id)!.parent).invert().premultiply(space)
      this.set(id, { parent: parent ?? null, order: this.lastOrder(), ...transforms[at] })
      if (level.home(id) !== ROOT) this.keepPartsInPlace(id, conversion)
    }
    return true
  }

  /** For a node that has a new parent in its prefab: the parts that instances have moved stay where they are. */
  private keepPartsInPlace(node: Id, conversion: Matrix4) {
    for (const [id, part] of this.level.objects) {
      if (part.part?.at(-1) !== node) continue
      const own = TRANSFORM.filter((field) => part[field] && !this.level.sources.get(id)?.[field])
      if (own.length === 0) continue
      const converted = Object.entries(transformFor(part, localMatrix(part).premultiply(conversion)) ?? {})
      const inherited = this.level.get(node)!
      const differing = converted.filter(
        ([field, value]) => own.includes(field) || !same(value, inherited[field]),
      )
      this.set(id, Object.fromEntries(differing))
    }
  }

  /** A space sorts before all that the server's keys are made of, and a later reorder before an earlier one. */
  private reorder(ids: Id[], before: Id | undefined): boolean {
    const orderOf = (id: Id) => this.level.get(id)?.order ?? 'a0'
    let low = ''
    for (const sibling of before ? this.level.childSet(this.level.get(before)?.parent ?? ROOT) : []) {
      if (orderOf(sibling) > low && orderOf(sibling) < orderOf(before!)) low = orderOf(sibling)
    }
    const start = `${low} ${10 ** ORDER_DIGITS - ++this.orders}`
    for (const id of ids) this.set(id, { order: (before ? start : '') + this.lastOrder() })
    return true
  }

  /** Whether an animation or the level's graph names one of these. */
  private isAnyDriven(ids: Id[]): boolean {
    const drivers = JSON.stringify(
      [LEVEL_ID, ...this.level.assets('animation')].map((id) => this.level.get(id)),
    )
    return ids.some((id) => drivers.includes(id))
  }

  private makePrefab(id: Id, set: Values): boolean {
    const [node, prefab, instance] = [this.level.get(id)!, this.newId(), this.newId()]
    // An animation or a graph has transforms for the node itself, so the node keeps its own.
    const moved = ['parent', 'order', ...(this.isAnyDriven([id]) ? [] : TRANSFORM)]
    const placement = Object.fromEntries(moved.map((field) => [field, node[field] ?? null]))
    this.predicted.put(prefab, written({ kind: 'prefab', name: node.name }, set))
    this.predicted.put(instance, written({ kind: 'node', name: node.name, prefab }, placement))
    this.set(id, { ...Object.fromEntries(moved.map((field) => [field, null])), parent: prefab })
    this.created.push(prefab, instance)
    return true
  }

  private makeVariant(id: Id, set: Values): boolean {
    const [source, variant, name] = [this.level.get(id)!, this.newId(), `${this.level.title(id)} variant`]
    this.created.push(variant)
    if (source.kind === 'material') {
      const inherited = Object.entries(this.predicted.inherited(id))
      const sources = inherited.filter(([path]) => !['kind', 'name', 'folder', 'base'].includes(path))
      this.predicted.put(variant, { ...source, name, base: id }, Object.fromEntries(sources))
    } else if (source.kind === 'prefab') {
      const instance = this.newId()
      this.predicted.put(variant, written({ kind: 'prefab', name }, { folder: source.folder ?? null }))
      this.predicted.put(instance, {
        kind: 'node',
        name: source.name,
        parent: variant,
        order: 'a0',
        prefab: id,
      })
      this.created.push(instance)
    } else return false
    this.set(variant, set)
    return true
  }

  /** A part that is removed comes back with no overrides. */
  private revert(id: Id, part: Id[]): boolean {
    if (this.level.get(id)!.kind !== 'node') return false
    const parts = part.length > 0 ? [partId(id, part)] : this.predicted.partsOf(id).map(([id]) => id)
    if (part.length === 0) this.set(id, { materials: null, parameters: null })
    parts.reverse().forEach((id) => this.predicted.put(id))
    this.predicted.outdate(id)
    return true
  }

  private unpack(id: Id): boolean {
    const parts = this.predicted.partsOf(id)
    if (!this.level.get(id)!.prefab || parts.some(([, { terrain }]) => terrain)) return false
    // The server leaves those shared.
    if (this.isAnyDriven(carriedBy(parts))) return false
    const copies = copyIds(this.newId(), parts)
    this.copyCarried(parts, copies)
    for (const [part, object] of parts) {
      this.predicted.put(
        copies.get(part)!,
        written(withIds(object, copies), { prefab: null, instance: null, part: null }),
      )
    }
    this.set(id, { prefab: null })
    return true
  }
}

/** The lights and cameras of these nodes. */
function carriedBy(nodes: [Id, Fields][]): Id[] {
  return [...new Set(nodes.flatMap(([, { light, camera }]) => [light ?? [], camera ?? []].flat()))]
}

/** The fields that give a node this matrix, unless it shears. */
function transformFor(node: Fields, matrix: Matrix4): Values | undefined {
  const [translation, rotation, scale] = [new Vector3(), new Quaternion(), new Vector3()]
  matrix.decompose(translation, rotation, scale)
  const tolerance = Math.max(...scale.toArray().map(Math.abs))
  // The first twelve elements turn and scale.
  const isWithin = ({ elements }: Matrix4, part: number) =>
    elements.slice(0, 12).every((element, at) => Math.abs(element - matrix.elements[at]!) <= tolerance * part)
  const moved = { translation: estimate(translation.toArray()) }
  if (isWithin(localMatrix(node), 1e-7)) return moved
  if (!isWithin(new Matrix4().compose(translation, rotation.normalize(), scale), 1e-4)) return undefined
  return { ...moved, rotation: estimate(rotation.toArray()), scale: estimate(scale.toArray()) }
}
