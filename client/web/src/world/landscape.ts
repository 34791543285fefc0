import * as three from 'three'
import type { Fields, Id, Vector } from '../api/types'
import type { Evaluation } from '../model/world'
import type { Looks } from '../viewport/looks'
import type { Sight } from '../viewport/sight'
import { type Placed, type Stage, localMatrix } from '../viewport/stage'
import { type Detail, meshes, sprites } from './detail'
import { Ground } from './ground'
import type { Coat } from './patch'
import { type Part, Species } from './species'
import { type Instance, type InstanceName, Stand } from './stand'
import { Terrain } from './terrain'

const PLAIN = { base_color: [0.5, 0.5, 0.5, 1], metallic: 0, roughness: 1 }
const ORIGIN = new three.Matrix4()

/** What a stage draws of the evaluated world: terrains where nodes place them, and all that is scattered. */
export class Landscape {
  readonly drawn = new three.Group()
  readonly casters = new three.Group()
  readonly terrains = new Map<Placed, Terrain>()
  /** By scatter, and the node that places its terrain. */
  readonly stands = new Map<string, Stand>()
  private readonly placers = new Set<Placed>()
  private readonly species = new Map<Id, { species: Species; uses: Set<string> }>()
  /** The objects and blobs that the terrains' layers were drawn from. */
  private readonly coatUses = new Set<string>()
  private readonly coats = new Map<Id | undefined, Coat>()
  private evaluation?: Evaluation
  private grounds = new Map<Id, Ground>()
  private isStale = false

  constructor(
    private readonly stage: Stage,
    private readonly looks: Looks,
    private readonly detail: Detail,
  ) {}

  /** Hears of each node that the stage has placed, moved or hidden. */
  note(placed: Placed) {
    if (placed.isVisible && placed.node.terrain) this.placers.add(placed)
    else if (this.placers.size === 0 || !this.placers.delete(placed)) return
    this.isStale = true
  }

  /** Hears of each object and blob that has changed. */
  outdate(source: string) {
    for (const [id, { species, uses }] of this.species) {
      if (!uses.has(source)) continue
      species.dispose()
      this.species.delete(id)
      this.isStale = true
    }
    if (!this.coatUses.has(source)) return
    this.coatUses.clear()
    this.coats.clear()
    this.terrains.forEach((terrain) => terrain.dispose())
    this.isStale = true
  }

  /** Says whether anything that is drawn has changed. */
  update(evaluation: Evaluation): boolean {
    if (!this.isStale && evaluation === this.evaluation) return false
    const { manifest, pieces } = evaluation
    const isNew = evaluation !== this.evaluation
    if (isNew)
      this.grounds = new Map(manifest.terrains.map((outline) => [outline.id, new Ground(outline, pieces)]))
    this.evaluation = evaluation
    this.isStale = false
    const hadAny = this.terrains.size + this.stands.size > 0

    const shown = [...this.placers].filter(({ node }) => this.grounds.has(node.terrain!))
    keep(this.terrains, shown)
    for (const placed of shown) {
      const ground = this.grounds.get(placed.node.terrain!)!
      const terrain =
        this.terrains.get(placed) ?? new Terrain(placed, ground, (...layer) => this.coatOf(...layer))
      this.terrains.set(placed, terrain)
      terrain.update(ground)
      // So that their textures are on their way before the first frame.
      ground.outline.layers.forEach((_, layer) => this.coatOf(ground, layer))
      this.stage.extent.union(terrain.bounds)
    }

    const places = manifest.scatters.flatMap((outline) => {
      const owners = outline.terrain
        ? shown.filter(({ node }) => node.terrain === outline.terrain)
        : [undefined]
      return owners.map((owner) => ({
        key: `${outline.id} ${owner?.id}`,
        outline,
        world: owner?.world ?? ORIGIN,
      }))
    })
    keep(
      this.stands,
      places.map(({ key }) => key),
    )
    for (const { key, outline, world } of places) {
      const known = this.stands.get(key)
      const stand = known ?? new Stand()
      if (!known || isNew || !world.equals(stand.world)) stand.update(outline, pieces, world)
      stand.grow(outline.sources.map((source) => this.speciesOf(source)))
      this.stands.set(key, stand)
      this.stage.extent.union(stand.bounds)
    }
    return hadAny || this.terrains.size + this.stands.size > 0
  }

  /** Chooses what the next pass draws. */
  aim(renderer: three.WebGLRenderer, sight: Sight) {
    const { detail } = this
    const stands = [...this.stands.values()]
    const draws = [...this.terrains.values()].flatMap((terrain) => terrain.draws(sight, detail.quadPixels))
    if (stands.length > 0) draws.push(...meshes(stands, sight, detail))
    if (sight.isShadow) this.casters.children = draws.flatMap(({ caster }) => caster ?? [])
    else
      this.drawn.children = [
        ...draws.map(({ object }) => object),
        ...sprites(renderer, stands, sight, detail),
      ]
  }

  dispose() {
    keep(this.terrains, [])
    keep(this.stands, [])
    this.species.forEach(({ species }) => species.dispose())
  }

  find(name: InstanceName | null): Instance | undefined {
    const stand = [...this.stands.values()].find(({ outline }) => outline.id === name?.scatter)
    return name ? stand?.find(name.key) : undefined
  }

  /** Where a terrain lies, or the terrain that a layer, a stroke, a road or a scatter is on. */
  terrainOf(id: Id | undefined): Terrain | undefined {
    const line = id ? [id, ...this.stage.level.ancestors(id)] : []
    return [...this.terrains.values()].find(({ ground }) => line.includes(ground.outline.id))
  }

  /** Around a terrain, or something on one. */
  bounds(id: Id): three.Box3 {
    const [object, terrain] = [this.stage.level.get(id), this.terrainOf(id)]
    const stand = [...this.stands.values()].find(({ outline }) => outline.id === id)
    const points = (object?.points ?? Object.values(object?.path ?? {})) as Vector[]
    if (points.length === 0) return (stand?.bounds ?? terrain?.bounds ?? new three.Box3()).clone()
    const bounds = new three.Box3().setFromArray(points.flat())
    return bounds.expandByScalar(Number(object?.radius ?? 0)).applyMatrix4(terrain?.world ?? ORIGIN)
  }

  private coatOf({ outline }: Ground, index: number): Coat {
    const [{ level }, id] = [this.stage, outline.layers[index]]
    if (!this.coats.has(id)) {
      const uses = (source = '') => this.coatUses.add(source)
      const { material, tiling = 4 } = (level.get(id) ?? {}) as { material?: Id; tiling?: number }
      ;[id, material].forEach((source) => uses(source))
      const look = (isOver: boolean) => this.looks.ofGround(level, level.get(material) ?? PLAIN, isOver, uses)
      this.coats.set(id, { under: look(false), over: look(true), tiling })
    }
    return this.coats.get(id)!
  }

  private speciesOf(source: Id): Species {
    const known = this.species.get(source)
    if (known) return known.species
    const [{ level }, uses, parts] = [this.stage, new Set([source]), [] as Part[]]
    const add = (id: Id, node: Fields, above: three.Matrix4) => {
      uses.add(id).add(node.mesh ?? '')
      if (node.visible === false || node.editor_only) return
      const matrix = localMatrix(node, new three.Matrix4()).premultiply(above)
      for (const part of this.stage.partsOf(node, [], (key) => uses.add(key))) parts.push({ ...part, matrix })
      for (const child of level.family(id)) add(child, level.get(child)!, matrix)
    }
    add(source, { kind: 'node', mesh: level.get(source)?.kind === 'mesh' ? source : undefined }, ORIGIN)
    return this.species.set(source, { species: new Species(parts), uses }).get(source)!.species
  }
}

/** Frees all but these. */
function keep<Key>(things: Map<Key, { dispose(): void }>, keys: Key[]) {
  const kept = new Set(keys)
  for (const [key, thing] of things) {
    if (kept.has(key)) continue
    thing.dispose()
    things.delete(key)
  }
}
