import * as three from 'three'
import type { Fields, Id } from '../../api/types'
import type { InstanceName } from '../../api/world'
import type { Evaluation } from '../../model/stored-world'
import { localMatrix } from '../../model/transforms'
import type { PassView } from '../pass-view'
import { type Assets, type SceneNode, partsOf } from '../scene-node'
import { type Detail, chooseMeshes, chooseSprites } from './detail'
import { Heightfield } from './heightfield'
import type { LayerMaterial } from './patch'
import { type ModelNode, type ModelPart, ScatterModel } from './scatter-model'
import { type Instance, PlacedScatter } from './scatter'
import { Terrain } from './terrain'

const PLAIN = { base_color: [0.5, 0.5, 0.5, 1], metallic: 0, roughness: 1 }
const ORIGIN = new three.Matrix4()

/** What a scene draws of the evaluated world: terrains where nodes place them, and all that is scattered. */
export class Landscape {
  readonly drawn = new three.Group()
  readonly casters = new three.Group()
  readonly terrains = new Map<SceneNode, Terrain>()
  /** By scatter, and the node that places its terrain. */
  readonly scatters = new Map<string, PlacedScatter>()
  private readonly terrainNodes = new Set<SceneNode>()
  private readonly models = new Map<Id, { model: ScatterModel; uses: Set<string> }>()
  /** The objects and blobs that the terrains' layers were drawn from. */
  private readonly layerDependencies = new Set<string>()
  private readonly layerMaterials = new Map<Id | undefined, LayerMaterial>()
  private evaluation?: Evaluation
  private heightfields = new Map<Id, Heightfield>()
  private isStale = false

  constructor(
    private readonly assets: Assets,
    /** The scene's, which grows to hold what is drawn here. */
    private readonly extent: three.Box3,
    private readonly detail: Detail,
  ) {}

  /** Hears of each node that the scene has placed, moved or hidden. */
  noteNode(placed: SceneNode) {
    if (placed.isVisible && placed.node.terrain) this.terrainNodes.add(placed)
    else if (this.terrainNodes.size === 0 || !this.terrainNodes.delete(placed)) return
    this.isStale = true
  }

  /** Hears of each object and blob that has changed. */
  invalidate(source: string) {
    for (const [id, { model, uses }] of this.models) {
      if (!uses.has(source)) continue
      model.dispose()
      this.models.delete(id)
      this.isStale = true
    }
    if (!this.layerDependencies.has(source)) return
    this.layerDependencies.clear()
    this.layerMaterials.clear()
    this.terrains.forEach((terrain) => terrain.dispose())
    this.isStale = true
  }

  /** Says whether anything that is drawn has changed. */
  update(evaluation: Evaluation): boolean {
    if (!this.isStale && evaluation === this.evaluation) return false
    const { manifest, pieces } = evaluation
    const isNew = evaluation !== this.evaluation
    if (isNew)
      this.heightfields = new Map(
        manifest.terrains.map((outline) => [outline.id, new Heightfield(outline, pieces)]),
      )
    this.evaluation = evaluation
    this.isStale = false
    const hadAny = this.terrains.size + this.scatters.size > 0

    const shown = [...this.terrainNodes].filter(({ node }) => this.heightfields.has(node.terrain!))
    disposeExcept(this.terrains, shown)
    for (const placed of shown) {
      const heightfield = this.heightfields.get(placed.node.terrain!)!
      const terrain =
        this.terrains.get(placed) ??
        new Terrain(placed, heightfield, (...layer) => this.layerMaterial(...layer))
      this.terrains.set(placed, terrain)
      terrain.update(heightfield)
      // So that their textures are on their way before the first frame.
      heightfield.outline.layers.forEach((_, layer) => this.layerMaterial(heightfield, layer))
      this.extent.union(terrain.bounds)
    }

    const places = manifest.scatters.flatMap((outline) => {
      const owners = outline.terrain
        ? shown.filter(({ node }) => node.terrain === outline.terrain)
        : [undefined]
      return owners.map((owner) => ({
        key: `${outline.id} ${owner?.id}`,
        outline,
        world: owner?.world ?? ORIGIN,
        node: owner?.id,
      }))
    })
    const keys = places.map(({ key }) => key)
    disposeExcept(this.scatters, keys)
    for (const { key, outline, world, node } of places) {
      const known = this.scatters.get(key)
      const scatter = known ?? new PlacedScatter(node)
      if (!known || isNew || !world.equals(scatter.world)) scatter.update(outline, pieces, world)
      scatter.setModels(outline.sources.map((source) => this.modelOf(source)))
      this.scatters.set(key, scatter)
      this.extent.union(scatter.bounds)
    }
    return hadAny || this.terrains.size + this.scatters.size > 0
  }

  /** Chooses what the next pass draws. */
  preparePass(renderer: three.WebGLRenderer, view: PassView) {
    const { detail } = this
    const scatters = [...this.scatters.values()]
    const draws = [...this.terrains.values()].flatMap((terrain) => terrain.draws(view, detail.quadPixels))
    if (scatters.length > 0) draws.push(...chooseMeshes(scatters, view, detail))
    if (view.isShadow) {
      this.casters.children = draws.flatMap(({ caster }) => caster ?? [])
    } else {
      const sprites = chooseSprites(renderer, scatters, view, detail)
      this.drawn.children = [...draws.map(({ object }) => object), ...sprites]
    }
  }

  dispose() {
    disposeExcept(this.terrains, [])
    disposeExcept(this.scatters, [])
    this.models.forEach(({ model }) => model.dispose())
  }

  find(name: InstanceName | null): Instance | undefined {
    const placed = [...this.scatters.values()].filter(({ outline }) => outline.id === name?.scatter)
    const scatter = placed.find(({ node }) => node === name?.node) ?? placed[0]
    return name ? scatter?.find(name.key) : undefined
  }

  /** Where a terrain lies, or the terrain that a layer, a stroke, a road or a scatter is on. */
  terrainOf(id: Id | undefined): Terrain | undefined {
    const line = id ? [id, ...this.assets.level.ancestors(id)] : []
    return [...this.terrains.values()].find(({ heightfield }) => line.includes(heightfield.outline.id))
  }

  /** Around a terrain, or something on one. */
  bounds(id: Id): three.Box3 {
    const [object, terrain] = [this.assets.level.get(id), this.terrainOf(id)]
    const scatter = [...this.scatters.values()].find(({ outline }) => outline.id === id)
    const points = object?.points ?? Object.values(object?.path ?? {})
    if (points.length === 0) return (scatter?.bounds ?? terrain?.bounds ?? new three.Box3()).clone()
    const bounds = new three.Box3().setFromArray(points.flat())
    return bounds.expandByScalar(Number(object?.radius ?? 0)).applyMatrix4(terrain?.world ?? ORIGIN)
  }

  private layerMaterial({ outline }: Heightfield, index: number): LayerMaterial {
    const { level } = this.assets
    const id = outline.layers[index]
    if (!this.layerMaterials.has(id)) {
      const uses = (source = '') => this.layerDependencies.add(source)
      const { material, tiling = 4 } = (level.get(id) ?? {}) as { material?: Id; tiling?: number }
      for (const source of [id, material]) uses(source)
      const appearance = (isOver: boolean) =>
        this.assets.materials.forTerrain(level, level.get(material) ?? PLAIN, isOver, uses)
      this.layerMaterials.set(id, { under: appearance(false), over: appearance(true), tiling })
    }
    return this.layerMaterials.get(id)!
  }

  private modelOf(source: Id): ScatterModel {
    const known = this.models.get(source)
    if (known) return known.model
    const { level } = this.assets
    const uses = new Set([source])
    const [parts, nodes] = [[] as ModelPart[], [] as ModelNode[]]
    const add = (id: Id, node: Fields, above: three.Matrix4) => {
      uses.add(id).add(node.mesh ?? '')
      if (node.visible === false || node.editor_only) return
      const matrix = localMatrix(node, new three.Matrix4()).premultiply(above)
      nodes.push({ id, matrix })
      for (const part of partsOf(this.assets, node, [], (key) => uses.add(key)))
        parts.push({ ...part, id, matrix })
      for (const child of level.childSet(id)) add(child, level.get(child)!, matrix)
    }
    add(source, { kind: 'node', mesh: level.get(source)?.kind === 'mesh' ? source : undefined }, ORIGIN)
    const model = new ScatterModel(parts, nodes)
    this.models.set(source, { model, uses })
    return model
  }
}

/** Frees all but these. */
function disposeExcept<Key>(things: Map<Key, { dispose(): void }>, keys: Key[]) {
  const kept = new Set(keys)
  for (const [key, thing] of things) {
    if (kept.has(key)) continue
    thing.dispose()
    things.delete(key)
  }
}
