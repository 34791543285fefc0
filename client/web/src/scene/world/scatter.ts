import * as three from 'three'
import type { Id, ScatterManifest } from '../../api/types'
import type { InstanceName } from '../../api/world'
import { getOrInsert } from '../../model/collections'
import type { PassView } from '../pass-view'
import { type Cluster, decodeCluster } from '../../api/pieces'
import type { ScatterModel } from './scatter-model'
import { Sprites, rangeOf } from './sprites'

/** A scatter is cut into about this many cells along its longest side, each with one draw of sprites. */
const CELLS_ACROSS = 8

export interface Instance extends InstanceName {
  placedScatter: PlacedScatter
  model: ScatterModel
  world: three.Matrix4
}

/** A ray or a box. */
export interface Region {
  intersectsBox(box: three.Box3): boolean
  intersectsSphere(sphere: three.Sphere): boolean
}

interface PlacedCluster {
  cluster: Cluster
  /** Around the origins, in the world. */
  bounds: three.Box3
  /** The largest instance's scale, in the world. */
  largest: number
}

export interface Cell {
  clusters: PlacedCluster[]
  bounds: three.Box3
  largest: number
  /** For each source. */
  counts: number[]
  sprites: (Sprites | undefined)[]
}

const decoded = new WeakMap<ArrayBuffer, { cluster: Cluster; largest: number }>()
const [position, rotation, scale] = [new three.Vector3(), new three.Quaternion(), new three.Vector3()]
const [box, sphere, matrix] = [new three.Box3(), new three.Sphere(), new three.Matrix4()]

/** A scatter at one place in the world: where a node places its terrain, or else the level's origin. */
export class PlacedScatter {
  outline!: ScatterManifest
  models: ScatterModel[] = []
  readonly world = new three.Matrix4()
  readonly bounds = new three.Box3()
  /** By the hashes in them, so that one whose clusters stay keeps its sprites. */
  cells = new Map<string, Cell>()
  private clusters: PlacedCluster[] = []
  private scale = 1
  private reach = 0

  constructor(readonly node?: Id) {}

  update(outline: ScatterManifest, pieces: ReadonlyMap<string, ArrayBuffer>, world: three.Matrix4) {
    this.outline = outline
    this.scale = this.world.copy(world).getMaxScaleOnAxis()
    const whole = new three.Box3()
    for (const { min, max } of outline.batches)
      whole.union(box.set(position.fromArray(min), scale.fromArray(max)))
    this.bounds.copy(whole).applyMatrix4(world)
    const side =
      three.MathUtils.ceilPowerOfTwo(Math.max(CELLS_ACROSS, ...whole.getSize(scale))) / CELLS_ACROSS
    const groups = new Map<string, { hashes: string; clusters: PlacedCluster[] }>()
    for (const { hash, min, max } of outline.batches) {
      const bytes = pieces.get(hash)
      if (!bytes) continue
      const { cluster, largest } = getOrInsert(decoded, bytes, () => measured(bytes))
      const bounds = new three.Box3(new three.Vector3(...min), new three.Vector3(...max)).applyMatrix4(world)
      const place = `${Math.floor(min[0] / side)} ${Math.floor(min[2] / side)}`
      const group = getOrInsert(groups, place, () => ({ hashes: '', clusters: [] }))
      group.hashes += hash
      group.clusters.push({ cluster, bounds, largest: largest * this.scale })
    }
    const old = this.cells
    this.cells = new Map()
    for (const { hashes, clusters } of groups.values()) {
      this.cells.set(hashes, {
        clusters,
        bounds: clusters.reduce((all, { bounds }) => all.union(bounds), new three.Box3()),
        largest: clusters.reduce((most, { largest }) => Math.max(most, largest), 0),
        counts: outline.sources.map((_, source) =>
          clusters.reduce((sum, { cluster }) => sum + cluster.counts[source]!, 0),
        ),
        sprites: old.get(hashes)?.sprites ?? [],
      })
      old.delete(hashes)
    }
    this.clusters = [...groups.values()].flatMap(({ clusters }) => clusters)
    dispose(old)
  }

  setModels(models: ScatterModel[]) {
    this.models = models
    this.reach = models.reduce((most, { reach }) => Math.max(most, reach), 0)
  }

  dispose() {
    dispose(this.cells)
  }

  spritesOf(cell: Cell, source: number): Sprites {
    const clusters = () => cell.clusters.map(({ cluster }) => cluster)
    const sprites = (cell.sprites[source] ??= new Sprites(clusters(), source))
    sprites.object.material = this.models[source]!.sprite
    sprites.object.matrixWorld.copy(this.world)
    return sprites
  }

  /** The most pixels that a metre of any instance there can take, or zero if all are out of view. */
  pixels({ bounds, largest }: PlacedCluster | Cell, view: PassView): number {
    const isSeen = view.frustum.intersectsBox(box.copy(bounds).expandByScalar(largest * this.reach))
    return isSeen ? (largest * view.focal) / bounds.distanceToPoint(view.eye) : 0
  }

  /** Visits the instances in view whose reach takes at least `least` pixels. */
  eachLarge(
    view: PassView,
    least: number,
    visit: (model: ScatterModel, pixels: number, cluster: Cluster, index: number) => void,
  ) {
    for (const placed of this.clusters) {
      const { cluster } = placed
      const most = this.pixels(placed, view)
      for (let source = 0; most * this.reach >= least && source < this.models.length; source++) {
        const model = this.models[source]!
        const [start, end] = rangeOf(cluster, source)
        const reach = model.reach * this.scale
        for (let index = start; most * model.reach >= least && index < end; index++) {
          const { x, y, z } = position.fromArray(cluster.translations, 3 * index).applyMatrix4(this.world)
          const pixels = view.pixels(x, y, z, reach * cluster.scales[index]! + model.sway)
          if (pixels >= least) visit(model, pixels, cluster, index)
        }
      }
    }
  }

  /** Valid until the next call. */
  matrixOf({ translations, rotations, scales }: Cluster, index: number): three.Matrix4 {
    position.fromArray(translations, 3 * index)
    rotation.fromArray(rotations, 4 * index).normalize()
    return matrix.compose(position, rotation, scale.setScalar(scales[index]!)).premultiply(this.world)
  }

  /** The instances that may reach into a region, if each counts as reaching at least `least` before its scale. */
  search(region: Region, least = 0): Instance[] {
    const found = []
    for (const { cluster, bounds, largest } of this.clusters) {
      if (!region.intersectsBox(box.copy(bounds).expandByScalar(largest * Math.max(this.reach, least))))
        continue
      for (const [source, model] of this.models.entries()) {
        const [start, end] = rangeOf(cluster, source)
        for (let index = start; index < end; index++) {
          sphere.center.fromArray(cluster.translations, 3 * index).applyMatrix4(this.world)
          sphere.radius = Math.max(model.reach, least) * this.scale * cluster.scales[index]!
          if (region.intersectsSphere(sphere)) found.push(this.instance(cluster, index, model))
        }
      }
    }
    return found
  }

  find(key: string): Instance | undefined {
    const numbers = key.split(',').map(Number)
    for (const { cluster } of this.clusters) {
      const { keys, keySize } = cluster
      if (keySize !== numbers.length) continue
      for (let at = keys.indexOf(numbers[0]!); at >= 0; at = keys.indexOf(numbers[0]!, at + 1)) {
        if (at % keySize > 0 || !numbers.every((number, offset) => keys[at + offset] === number)) continue
        const model = this.models.find((_, source) => at / keySize < rangeOf(cluster, source)[1])
        return model && this.instance(cluster, at / keySize, model)
      }
    }
    return undefined
  }

  private instance(cluster: Cluster, index: number, model: ScatterModel): Instance {
    const key = cluster.keys.subarray(index * cluster.keySize, (index + 1) * cluster.keySize).join()
    const world = this.matrixOf(cluster, index).clone()
    return { scatter: this.outline.id, key, node: this.node, placedScatter: this, model, world }
  }
}

function measured(bytes: ArrayBuffer) {
  const cluster = decodeCluster(bytes)
  return { cluster, largest: cluster.scales.reduce((most, scale) => Math.max(most, scale), 0) }
}

function dispose(cells: Map<string, Cell>) {
  for (const { sprites } of cells.values()) sprites.forEach((own) => own?.dispose())
}

/** What an instance draws, and where. */
export function placedParts({ model, world }: Instance) {
  return model.parts.map(({ shape, appearance, matrix }) => ({
    shape,
    appearance,
    world: world.clone().multiply(matrix),
  }))
}
