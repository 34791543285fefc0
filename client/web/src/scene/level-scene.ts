import * as three from 'three'
import type { Fields, Id } from '../api/types'
import { addTo } from '../model/collections'
import { type Change, type Level, ROOT } from '../model/level'
import type { OpenPrefab } from '../model/open-prefabs'
import { localMatrix } from '../model/transforms'
import type { World } from '../model/world'
import type { Detail } from './world/detail'
import { Landscape } from './world/landscape'
import { Batches } from './batches'
import { type Drags, PartDrags } from './part-drags'
import { Markers, matrixOf } from './markers'
import { type Assets, type Model, type SceneNode, partsOf } from './scene-node'
import { backdrop, useCamera } from './shading'
import type { PassView } from './pass-view'

const position = new three.Vector3()
const box = new three.Box3()

/** A level as three.js draws it. It redoes only what a change touches, at the next `update`. */
export class LevelScene {
  readonly root = new three.Scene()
  readonly batches = new Batches<SceneNode>()
  readonly level: Level
  readonly landscape: Landscape
  readonly nodes = new Map<Id, SceneNode>()
  readonly lit = new Set<SceneNode>()
  /** The nodes with a collider, a marker or components. */
  readonly gameplay = new Set<SceneNode>()
  /** Around all that has ever been drawn. */
  readonly extent = new three.Box3()
  /** Counts the updates that changed a node. */
  version = 0
  readonly close: () => void
  private readonly models = new Map<string, Model>()
  private readonly dependents = new Map<string, Set<Model>>()
  private moved = new Set<Id>()
  private readonly stale = new Set<SceneNode>()
  private drags: Drags = new Map()
  private readonly partDrags: PartDrags
  /** Each open prefab hangs from its instance, in the place of that instance's parts. */
  private open: readonly OpenPrefab[] = []
  private readonly markers: Markers
  private readonly sky = backdrop()
  /** The nodes that a game would not show as the editor does. */
  private readonly editorOnly = new Set<Id>()
  private isPlayed = false

  constructor(
    readonly assets: Assets,
    private readonly world: World,
    private readonly detail: Detail,
    private readonly changed: () => void,
  ) {
    const { level, blobs } = assets
    this.level = level
    this.landscape = new Landscape(assets, this.extent, detail)
    this.root.add(this.batches, this.landscape.drawn, this.sky)
    this.partDrags = new PartDrags(level)
    this.markers = new Markers(assets)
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
      // A scattered prefab, or a collider that is made of what is below it, may have gained a node.
      if (after?.kind !== 'node' || !after.parent || after.parent === before?.parent) continue
      this.landscape.invalidate(after.parent)
      for (const user of this.markers.invalidate(after.parent)) this.stale.add(user)
    }
    if (changes.length > 0) this.changed()
  }

  private invalidate(source: string) {
    this.landscape.invalidate(source)
    for (const user of this.markers.invalidate(source)) this.stale.add(user)
    for (const model of this.dependents.get(source) ?? []) {
      model.users.forEach((user) => this.stale.add(user))
      this.forget(model)
    }
  }

  private forget(model: Model) {
    if (this.models.get(model.key) === model) this.models.delete(model.key)
    model.sources.forEach((source) => this.dependents.get(source)?.delete(model))
  }

  /** Shows nodes with the fields that drags are giving them. */
  drag(own: Drags) {
    if (own.size + this.drags.size === 0) return
    const drags = this.partDrags.add(own)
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

  /** Shows the nodes of the prefabs that are being edited. */
  edit(open: readonly OpenPrefab[]) {
    const [before, wasAlone] = [this.open, this.isAlone]
    this.open = open
    const stops = [...before, ...open]
    const roots = stops.flatMap(({ prefab, instance }) => (instance ? [prefab, instance] : [prefab]))
    this.walk(wasAlone === this.isAlone ? roots : [...roots, ...this.level.childSet(ROOT)], (id) =>
      this.place(id),
    )
    this.landscape.drawn.visible = this.landscape.casters.visible = !this.isAlone
    this.changed()
  }

  private get isAlone(): boolean {
    return this.open.some(({ instance }) => !instance)
  }

  /** Whether a node is in what is being edited: the open prefab, or else the level. */
  isEdited(id: Id): boolean {
    return this.open.length === 0 || this.level.home(id) === this.open.at(-1)!.prefab
  }

  showEdges(areShown: boolean) {
    if (areShown === this.markers.showsEdges) return
    this.markers.showsEdges = areShown
    for (const placed of this.nodes.values()) if (placed.node.shape) this.stale.add(placed)
    this.changed()
  }

  showGameplay(isShown: boolean) {
    this.markers.showsGameplay = isShown
    this.gameplay.forEach((placed) => this.stale.add(placed))
    this.changed()
  }

  /** Readies the next pass. */
  preparePass(renderer: three.WebGLRenderer, view: PassView) {
    // From inside a level, most of it is out of view.
    if (this.isPlayed) this.batches.all.forEach((batch) => batch.narrow(view, this.detail.nodePixels))
    this.landscape.preparePass(renderer, view)
    this.sky.visible = view.camera instanceof three.PerspectiveCamera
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
    this.version++
    return true
  }

  /** Visits these nodes and all below them, each after its parent. */
  walk(roots: Iterable<Id>, visit: (id: Id) => void) {
    const pending = [...roots]
    for (let id = pending.pop(); id; id = pending.pop()) {
      visit(id)
      for (const child of this.level.childSet(id)) pending.push(child)
      for (const { prefab, instance } of this.open) if (instance === id) pending.push(prefab)
    }
  }

  private place(id: Id) {
    const node = this.shown(id)
    const parent = node?.parent ? this.nodes.get(node.parent) : undefined
    let placed = this.nodes.get(id)
    if (this.dependents.has(id)) this.invalidate(id)
    if (node?.editor_only ?? node?.light ?? node?.camera ?? node?.collider ?? node?.marker)
      this.editorOnly.add(id)
    if (!node || (node.parent && !parent)) {
      if (!placed) return
      placed.isVisible = false
      this.nodes.delete(id)
    } else {
      placed ??= { id, node, world: new three.Matrix4(), isVisible: true, slots: [] }
      this.nodes.set(id, placed)
      placed.node = node
      const isLeftOut =
        node.visible === false || (this.isPlayed && node.editor_only) || this.givesWay(id, node)
      placed.isVisible = !isLeftOut && parent?.isVisible !== false
      localMatrix(node, placed.world)
      if (parent) placed.world.premultiply(parent.world)
    }
    this.stale.add(placed)
  }

  /** A node with its drag, or an open prefab as a node. */
  private shown(id: Id): Fields | undefined {
    const node = this.level.get(id)
    if (node?.kind !== 'prefab') return node && this.drags.has(id) ? { ...node, ...this.drags.get(id) } : node
    const open = this.open.find(({ prefab }) => prefab === id)
    return open && { kind: 'prefab', parent: open.instance }
  }

  /** Whether a node is out of sight while prefabs are open. */
  private givesWay(id: Id, node: Fields): boolean {
    if (this.open.length === 0) return false
    if (!node.parent) return id !== (this.open.findLast(({ instance }) => !instance)?.prefab ?? id)
    const isBelowOpened = this.open.some(({ instance }) => instance === node.parent)
    return isBelowOpened && (node.part?.length ?? 0) > (this.level.get(node.parent)?.part?.length ?? 0)
  }

  private rebuild(placed: SceneNode) {
    const { node, world, isVisible, model: old } = placed
    this.landscape.noteNode(placed)
    placed.slots.forEach((slot) => this.batches.vacate(slot))
    placed.model = isVisible && (node.mesh ?? node.shape) ? this.modelOf(placed) : undefined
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
    if (isVisible && (node.collider ?? node.marker ?? node.components)) this.gameplay.add(placed)
    else if (this.gameplay.size > 0) this.gameplay.delete(placed)
    for (const { shape, appearance } of isVisible && !this.isPlayed ? this.markers.of(placed) : []) {
      placed.slots.push(this.batches.place(placed, shape, appearance, matrixOf(placed, shape)))
    }
  }

  private modelOf(placed: SceneNode): Model {
    const { mesh = '', shape, size, steps, sides, materials, parameters, skin, weights } = placed.node
    const overrides =
      (materials ?? parameters ?? weights ?? shape) &&
      JSON.stringify([materials, parameters, weights, shape, size, steps, sides])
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

  /** Around these nodes and all below them. If none draws anything, around their origins, colliders and markers. */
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
      for (const { shape } of !placed.model && (placed.node.collider ?? placed.node.marker)
        ? placed.slots
        : []) {
        origins.union(box.copy(shape.geometry.boundingBox!).applyMatrix4(matrixOf(placed, shape)))
      }
    })
    return drawn.isEmpty() ? origins : drawn
  }
}
