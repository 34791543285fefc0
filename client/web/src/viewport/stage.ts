import * as three from 'three'
import type { Fields, Id, Transform, Values } from '../api/types'
import { type Change, type Level, addTo } from '../model/level'
import type { World } from '../model/world'
import type { Detail } from '../world/detail'
import { Landscape } from '../world/landscape'
import { Batches, type Slot } from './batches'
import type { Blobs } from './blobs'
import { type Shape, shapeOf } from './geometry'
import { type Look, type Looks, flatLook } from './looks'
import { posed } from './pose'
import { backdrop, surfaceMaterial, useCamera } from './shading'
import type { Sight } from './sight'

/** What all nodes with one mesh and the same overrides draw. */
interface Model {
  key: string
  parts: { slot: number; shape: Shape; look: Look }[]
  users: Set<Placed>
  /** The objects and blobs that it was made from. */
  sources: string[]
}

/** A node of the main scene. */
export interface Placed {
  id: Id
  node: Fields
  world: three.Matrix4
  isVisible: boolean
  model?: Model
  slots: Slot<Placed>[]
}

const aid = surfaceMaterial({}, {}, { wireframe: true })
const AIDS = {
  light: { shape: shapeOf(new three.OctahedronGeometry(0.12)), look: flatLook(aid, '#ffe08a') },
  camera: {
    shape: shapeOf(new three.ConeGeometry(0.2, 0.35, 4).rotateY(Math.PI / 4).rotateX(Math.PI / 2)),
    look: flatLook(aid, '#20242c'),
  },
}
const [position, rotation, scale] = [new three.Vector3(), new three.Quaternion(), new three.Vector3()]
const box = new three.Box3()

export const isAid = (slot: Slot<Placed>) => slot.batch.object.material === aid

/** In the parent's space. What `drag` has goes before the node's own. */
export function localMatrix(node: Transform, into: three.Matrix4, drag?: Transform): three.Matrix4 {
  position.fromArray(drag?.translation ?? node.translation ?? [0, 0, 0])
  rotation.fromArray(drag?.rotation ?? node.rotation ?? [0, 0, 0, 1])
  return into.compose(position, rotation, scale.fromArray(drag?.scale ?? node.scale ?? [1, 1, 1]))
}

/** A level as three.js draws it. It redoes only what a change touches, at the next `update`. */
export class Stage {
  readonly scene = new three.Scene()
  readonly batches = new Batches<Placed>()
  readonly landscape: Landscape
  readonly placed = new Map<Id, Placed>()
  readonly lit = new Set<Placed>()
  /** Around all that has ever been drawn. */
  readonly extent = new three.Box3()
  readonly close: () => void
  private readonly models = new Map<string, Model>()
  private readonly dependents = new Map<string, Set<Model>>()
  private moved = new Set<Id>()
  private readonly undressed = new Set<Placed>()
  private drags: ReadonlyMap<Id, Transform> = new Map()
  /** The nodes that a game would not show as the editor does. */
  private readonly editorial = new Set<Id>()
  private isPlayed = false

  constructor(
    readonly level: Level,
    private readonly world: World,
    private readonly blobs: Blobs,
    private readonly looks: Looks,
    private readonly detail: Detail,
    private readonly changed: () => void,
  ) {
    this.landscape = new Landscape(this, looks, detail)
    this.scene.add(this.batches, this.landscape.drawn, backdrop())
    this.batches.casters.add(this.landscape.casters)
    const arrived = (hash: string) => {
      this.outdate(hash)
      changed()
    }
    const stops = [level.listen((changes) => this.note(changes)), world.shown.subscribe(changed)]
    blobs.listeners.add(arrived)
    this.moved = new Set(level.family(''))
    this.close = () => {
      stops.forEach((stop) => stop())
      this.landscape.dispose()
      blobs.listeners.delete(arrived)
      this.batches.vacateAll()
      this.batches.flush()
    }
  }

  private note(changes: Change[]) {
    for (const { id, before, after } of changes) {
      if ((before ?? after)?.kind === 'node') this.moved.add(id)
      this.outdate(id)
      // A scattered prefab may have gained a node.
      if (after?.kind === 'node' && after.parent) this.landscape.outdate(after.parent)
    }
    if (changes.length > 0) this.changed()
  }

  private outdate(source: string) {
    this.landscape.outdate(source)
    for (const model of this.dependents.get(source) ?? []) {
      model.users.forEach((user) => this.undressed.add(user))
      this.forget(model)
    }
  }

  private forget(model: Model) {
    if (this.models.get(model.key) === model) this.models.delete(model.key)
    model.sources.forEach((source) => this.dependents.get(source)?.delete(model))
  }

  /** Shows nodes where they are being dragged to, in the place of their own transforms. */
  drag(drags: ReadonlyMap<Id, Transform>) {
    if (drags.size + this.drags.size === 0) return
    for (const id of [...this.drags.keys(), ...drags.keys()]) this.moved.add(id)
    this.drags = drags
    this.changed()
  }

  /** Shows the level as a game would, with no editor-only nodes and no markers, or as the editor does. */
  play(isPlayed: boolean) {
    this.isPlayed = isPlayed
    this.editorial.forEach((id) => this.moved.add(id))
    this.batches.all.forEach((batch) => batch.widen())
    this.changed()
  }

  /** Readies the next pass. */
  aim(renderer: three.WebGLRenderer, sight: Sight) {
    // From inside a level, most of it is out of sight.
    if (this.isPlayed) this.batches.all.forEach((batch) => batch.narrow(sight, this.detail.nodePixels))
    this.landscape.aim(renderer, sight)
    useCamera(sight.camera)
  }

  /** Catches up with the level. Says whether anything that is drawn has changed. */
  update(): boolean {
    const haveNodesChanged = this.updateNodes()
    return this.landscape.update(this.world.shown.peek()) || haveNodesChanged
  }

  private updateNodes(): boolean {
    if (this.moved.size + this.undressed.size === 0) return false
    const roots = this.level.topmost(this.moved)
    for (const id of this.moved) if (!this.level.objects.has(id)) roots.push(id)
    this.moved = new Set()
    this.walk(roots, (id) => this.place(id))
    for (const placed of this.undressed) this.dress(placed)
    this.undressed.clear()
    this.batches.flush()
    return true
  }

  /** Visits these nodes and all below them, each after its parent. */
  walk(roots: Iterable<Id>, visit: (id: Id) => void) {
    const pending = [...roots]
    for (let id = pending.pop(); id; id = pending.pop()) {
      visit(id)
      for (const child of this.level.family(id)) pending.push(child)
    }
  }

  private place(id: Id) {
    const node = this.level.get(id)
    const parent = node?.parent ? this.placed.get(node.parent) : undefined
    let placed = this.placed.get(id)
    if (this.dependents.has(id)) this.outdate(id)
    if (node?.editor_only ?? node?.light ?? node?.camera) this.editorial.add(id)
    if (!node || (node.parent && !parent)) {
      if (!placed) return
      placed.isVisible = false
      this.placed.delete(id)
    } else {
      placed ??= { id, node, world: new three.Matrix4(), isVisible: true, slots: [] }
      this.placed.set(id, placed)
      placed.node = node
      const isLeftOut = node.visible === false || (this.isPlayed && node.editor_only)
      placed.isVisible = !isLeftOut && parent?.isVisible !== false
      localMatrix(node, placed.world, this.drags.get(id))
      if (parent) placed.world.premultiply(parent.world)
    }
    this.undressed.add(placed)
  }

  private dress(placed: Placed) {
    const { node, world, isVisible, model: old } = placed
    this.landscape.note(placed)
    placed.slots.forEach((slot) => this.batches.vacate(slot))
    placed.model = isVisible && node.mesh ? this.modelOf(placed) : undefined
    if (old !== placed.model) {
      old?.users.delete(placed)
      if (old?.users.size === 0) this.forget(old)
      placed.model?.users.add(placed)
    }
    placed.slots = (placed.model?.parts ?? []).map(({ shape, look }) => {
      this.extent.union(box.copy(shape.geometry.boundingBox!).applyMatrix4(world))
      return this.batches.place(placed, shape, look, world)
    })
    if (isVisible && node.light) this.lit.add(placed)
    else if (this.lit.size > 0) this.lit.delete(placed)
    if (isVisible && !this.isPlayed && !node.mesh && (node.light ?? node.camera)) {
      const { shape, look } = AIDS[node.light ? 'light' : 'camera']
      const unscaled = new three.Matrix4().extractRotation(world).copyPosition(world)
      placed.slots.push(this.batches.place(placed, shape, look, unscaled))
    }
  }

  private modelOf(placed: Placed): Model {
    const { mesh = '', materials, parameters, skin, weights } = placed.node
    const overrides = (materials ?? parameters ?? weights) && JSON.stringify([materials, parameters, weights])
    const key = skin ? placed.id : overrides ? mesh + overrides : mesh
    let model = this.models.get(key)
    if (!model) {
      const sources = [mesh]
      const uses = (source: string) => sources.push(source)
      const joints = skin ? this.jointsOf(placed, skin, uses) : []
      model = { key, parts: this.partsOf(placed.node, joints, uses), users: new Set(), sources }
      this.models.set(key, model)
      for (const source of sources) addTo(this.dependents, source, model)
    }
    return model
  }

  /** What a node draws. `uses` hears of each object and blob that this depends on. */
  partsOf(node: Fields, joints: three.Matrix4[], uses: (source: string) => void): Model['parts'] {
    const mesh = this.level.get(node.mesh)
    const weights = node.weights ?? mesh?.weights ?? []
    return (mesh?.geometry ?? []).flatMap((hash, slot) => {
      const choices = [node.materials?.[slot], mesh?.materials?.[slot]].filter((id) => id !== undefined)
      ;[hash, ...choices].forEach(uses)
      const still = this.blobs.shape(hash)
      if (!still) return []
      const shape = joints.length > 0 || weights.some(Boolean) ? posed(still, weights, joints) : still
      const material = choices.map((id) => this.level.get(id)).find(Boolean)
      const fields = { ...material, ...parametersOf(node, slot) }
      return [{ slot, shape, look: this.looks.of(this.level, fields, shape, uses) }]
    })
  }

  private jointsOf({ id, world }: Placed, skinId: Id, uses: (source: string) => void): three.Matrix4[] {
    const skin = (this.level.get(skinId) ?? {}) as { joints?: Id[]; inverse_bind_matrices?: string }
    const { joints = [], inverse_bind_matrices: hash } = skin
    ;[id, skinId, hash ?? '', ...joints].forEach(uses)
    const binds = hash ? this.blobs.array(hash) : undefined
    if (hash && !binds) return []
    const toNode = world.clone().invert()
    return joints.map((joint, index) => {
      const matrix = binds ? new three.Matrix4().fromArray(binds.array, index * 16) : new three.Matrix4()
      return matrix.premultiply(this.placed.get(joint)?.world ?? world).premultiply(toNode)
    })
  }

  /** The nodes that draw with a mesh, a material or a texture. */
  users(asset: Id): Id[] {
    const models = [...(this.dependents.get(asset) ?? [])]
    return models.flatMap((model) => Array.from(model.users, (user) => user.id))
  }

  /** Around these nodes and all below them. A node that draws nothing counts as a point. */
  bounds(roots: Iterable<Id>): three.Box3 {
    const [drawn, origins] = [new three.Box3(), new three.Box3()]
    this.walk(roots, (id) => {
      const placed = this.placed.get(id)
      if (!placed) return
      origins.expandByPoint(position.setFromMatrixPosition(placed.world))
      if (placed.node.terrain) drawn.union(this.landscape.terrains.get(placed)?.bounds ?? box.makeEmpty())
      for (const { shape } of placed.model?.parts ?? []) {
        drawn.union(box.copy(shape.geometry.boundingBox!).applyMatrix4(placed.world))
      }
    })
    return drawn.isEmpty() ? origins : drawn
  }
}

/** A node's overrides of one slot's material: those for every slot, and then that slot's own. */
function parametersOf({ parameters = {} }: Fields, slot: number): Values {
  const own = Object.entries(parameters).filter(([key]) => key.startsWith(`${slot}.`))
  return {
    ...parameters,
    ...Object.fromEntries(own.map(([key, value]) => [key.replace(/^\d+\./, ''), value])),
  }
}
