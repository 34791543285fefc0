import * as three from 'three'
import type { Id, Transform } from '../api/types'
import { addTo } from '../model/collections'
import type { Change, Level } from '../model/level'
import type { World } from '../model/world'
import type { Detail } from './world/detail'
import { Landscape } from './world/landscape'
import { Batches, type Slot } from './batches'
import { shapeOf } from './geometry'
import { flatAppearance } from './materials'
import { type Assets, type Model, type SceneNode, localMatrix, partsOf } from './scene-node'
import { backdrop, surfaceMaterial, useCamera } from './shading'
import type { PassView } from './pass-view'

const markerMaterial = surfaceMaterial({}, {}, { wireframe: true })
const MARKERS = {
  light: {
    shape: shapeOf(new three.OctahedronGeometry(0.12)),
    appearance: flatAppearance(markerMaterial, '#ffe08a'),
  },
  camera: {
    shape: shapeOf(new three.ConeGeometry(0.2, 0.35, 4).rotateY(Math.PI / 4).rotateX(Math.PI / 2)),
    appearance: flatAppearance(markerMaterial, '#20242c'),
  },
}
const position = new three.Vector3()
const box = new three.Box3()

export const isMarker = (slot: Slot<SceneNode>) => slot.batch.object.material === markerMaterial

/** A level as three.js draws it. It redoes only what a change touches, at the next `update`. */
export class LevelScene {
  readonly root = new three.Scene()
  readonly batches = new Batches<SceneNode>()
  readonly level: Level
  readonly landscape: Landscape
  readonly nodes = new Map<Id, SceneNode>()
  readonly lit = new Set<SceneNode>()
  /** Around all that has ever been drawn. */
  readonly extent = new three.Box3()
  readonly close: () => void
  private readonly models = new Map<string, Model>()
  private readonly dependents = new Map<string, Set<Model>>()
  private moved = new Set<Id>()
  private readonly stale = new Set<SceneNode>()
  private drags: ReadonlyMap<Id, Transform> = new Map()
  /** The nodes that a game would not show as the editor does. */
  private readonly editorOnly = new Set<Id>()
  private isPlayed = false

  constructor(
    private readonly assets: Assets,
    private readonly world: World,
    private readonly detail: Detail,
    private readonly changed: () => void,
  ) {
    const { level, blobs } = assets
    this.level = level
    this.landscape = new Landscape(assets, this.extent, detail)
    this.root.add(this.batches, this.landscape.drawn, backdrop())
    this.batches.casters.add(this.landscape.casters)
    const arrived = (hash: string) => {
      this.invalidate(hash)
      changed()
    }
    const stops = [level.listen((changes) => this.noteChanges(changes)), world.shown.subscribe(changed)]
    blobs.listeners.add(arrived)
    this.moved = new Set(level.childSet(''))
    this.close = () => {
      stops.forEach((stop) => stop())
      this.landscape.dispose()
      blobs.listeners.delete(arrived)
      this.batches.vacateAll()
      this.batches.flush()
    }
  }

  private noteChanges(changes: Change[]) {
    for (const { id, before, after } of changes) {
      if ((before ?? after)?.kind === 'node') this.moved.add(id)
      this.invalidate(id)
      // A scattered prefab may have gained a node.
      if (after?.kind === 'node' && after.parent) this.landscape.invalidate(after.parent)
    }
    if (changes.length > 0) this.changed()
  }

  private invalidate(source: string) {
    this.landscape.invalidate(source)
    for (const model of this.dependents.get(source) ?? []) {
      model.users.forEach((user) => this.stale.add(user))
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
    this.editorOnly.forEach((id) => this.moved.add(id))
    this.batches.all.forEach((batch) => batch.widen())
    this.changed()
  }

  /** Readies the next pass. */
  preparePass(renderer: three.WebGLRenderer, view: PassView) {
    // From inside a level, most of it is out of view.
    if (this.isPlayed) this.batches.all.forEach((batch) => batch.narrow(view, this.detail.nodePixels))
    this.landscape.preparePass(renderer, view)
    useCamera(view.camera)
  }

  /** Catches up with the level. Says whether anything that is drawn has changed. */
  update(): boolean {
    const haveNodesChanged = this.updateNodes()
    return this.landscape.update(this.world.shown.peek()) || haveNodesChanged
  }

  private updateNodes(): boolean {
    if (this.moved.size + this.stale.size === 0) return false
    const roots = this.level.topmost(this.moved)
    for (const id of this.moved) if (!this.level.objects.has(id)) roots.push(id)
    this.moved = new Set()
    this.walk(roots, (id) => this.place(id))
    for (const placed of this.stale) this.rebuild(placed)
    this.stale.clear()
    this.batches.flush()
    return true
  }

  /** Visits these nodes and all below them, each after its parent. */
  walk(roots: Iterable<Id>, visit: (id: Id) => void) {
    const pending = [...roots]
    for (let id = pending.pop(); id; id = pending.pop()) {
      visit(id)
      for (const child of this.level.childSet(id)) pending.push(child)
    }
  }

  private place(id: Id) {
    const node = this.level.get(id)
    const parent = node?.parent ? this.nodes.get(node.parent) : undefined
    let placed = this.nodes.get(id)
    if (this.dependents.has(id)) this.invalidate(id)
    if (node?.editor_only ?? node?.light ?? node?.camera) this.editorOnly.add(id)
    if (!node || (node.parent && !parent)) {
      if (!placed) return
      placed.isVisible = false
      this.nodes.delete(id)
    } else {
      placed ??= { id, node, world: new three.Matrix4(), isVisible: true, slots: [] }
      this.nodes.set(id, placed)
      placed.node = node
      const isLeftOut = node.visible === false || (this.isPlayed && node.editor_only)
      placed.isVisible = !isLeftOut && parent?.isVisible !== false
      localMatrix(node, placed.world, this.drags.get(id))
      if (parent) placed.world.premultiply(parent.world)
    }
    this.stale.add(placed)
  }

  private rebuild(placed: SceneNode) {
    const { node, world, isVisible, model: old } = placed
    this.landscape.noteNode(placed)
    placed.slots.forEach((slot) => this.batches.vacate(slot))
    placed.model = isVisible && node.mesh ? this.modelOf(placed) : undefined
    if (old !== placed.model) {
      old?.users.delete(placed)
      if (old?.users.size === 0) this.forget(old)
      placed.model?.users.add(placed)
    }
    placed.slots = (placed.model?.parts ?? []).map(({ shape, appearance }) => {
      this.extent.union(box.copy(shape.geometry.boundingBox!).applyMatrix4(world))
      return this.batches.place(placed, shape, appearance, world)
    })
    if (isVisible && node.light) this.lit.add(placed)
    else if (this.lit.size > 0) this.lit.delete(placed)
    if (isVisible && !this.isPlayed && !node.mesh && (node.light ?? node.camera)) {
      const { shape, appearance } = MARKERS[node.light ? 'light' : 'camera']
      const unscaled = new three.Matrix4().extractRotation(world).copyPosition(world)
      placed.slots.push(this.batches.place(placed, shape, appearance, unscaled))
    }
  }

  private modelOf(placed: SceneNode): Model {
    const { mesh = '', materials, parameters, skin, weights } = placed.node
    const overrides = (materials ?? parameters ?? weights) && JSON.stringify([materials, parameters, weights])
    const key = skin ? placed.id : overrides ? mesh + overrides : mesh
    let model = this.models.get(key)
    if (!model) {
      const sources = [mesh]
      const uses = (source: string) => sources.push(source)
      const joints = skin ? this.jointsOf(placed, skin, uses) : []
      model = { key, parts: partsOf(this.assets, placed.node, joints, uses), users: new Set(), sources }
      this.models.set(key, model)
      for (const source of sources) addTo(this.dependents, source, model)
    }
    return model
  }

  private jointsOf({ id, world }: SceneNode, skinId: Id, uses: (source: string) => void): three.Matrix4[] {
    const skin = (this.level.get(skinId) ?? {}) as { joints?: Id[]; inverse_bind_matrices?: string }
    const { joints = [], inverse_bind_matrices: hash } = skin
    for (const source of [id, skinId, hash ?? '', ...joints]) uses(source)
    const binds = hash ? this.assets.blobs.array(hash) : undefined
    if (hash && !binds) return []
    const toNode = world.clone().invert()
    return joints.map((joint, index) => {
      const matrix = binds ? new three.Matrix4().fromArray(binds.array, index * 16) : new three.Matrix4()
      return matrix.premultiply(this.nodes.get(joint)?.world ?? world).premultiply(toNode)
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
      const placed = this.nodes.get(id)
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
