import * as three from 'three'
import type { Id } from '../api/types'
import type { ScatterOutline } from '../api/world'
import type { Sight } from '../viewport/sight'
import { type Cluster, decodeCluster } from './pieces'
import type { Species } from './species'
import { Sprites, rangeOf } from './sprites'

/** A scatter is cut into about this many groves along its longest side, each with one draw of sprites. */
const GROVES_ACROSS = 8

/** Names one instance, for as long as it grows. */
export interface InstanceName {
  scatter: Id
  key: string
}

export interface Instance extends InstanceName {
  stand: Stand
  species: Species
  world: three.Matrix4
}

/** A ray or a box. */
export interface Region {
  intersectsBox(box: three.Box3): boolean
  intersectsSphere(sphere: three.Sphere): boolean
}

interface Plot {
  cluster: Cluster
  /** Around the origins, in the world. */
  bounds: three.Box3
  /** The largest instance's scale, in the world. */
  largest: number
}

export interface Grove {
  plots: Plot[]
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
export class Stand {
  outline!: ScatterOutline
  species: Species[] = []
  readonly world = new three.Matrix4()
  readonly bounds = new three.Box3()
  /** By the hashes in them, so that one whose clusters stay keeps its sprites. */
  groves = new Map<string, Grove>()
  private plots: Plot[] = []
  private scale = 1
  private reach = 0

  update(outline: ScatterOutline, pieces: ReadonlyMap<string, ArrayBuffer>, world: three.Matrix4) {
    this.outline = outline
    this.scale = this.world.copy(world).getMaxScaleOnAxis()
    const whole = new three.Box3()
    for (const { min, max } of outline.batches)
      whole.union(box.set(position.fromArray(min), scale.fromArray(max)))
    this.bounds.copy(whole).applyMatrix4(world)
    const side =
      three.MathUtils.ceilPowerOfTwo(Math.max(GROVES_ACROSS, ...whole.getSize(scale))) / GROVES_ACROSS
    const groups = new Map<string, { hashes: string; plots: Plot[] }>()
    for (const { hash, min, max } of outline.batches) {
      const bytes = pieces.get(hash)
      if (!bytes) continue
      const { cluster, largest } = decoded.get(bytes) ?? decoded.set(bytes, measured(bytes)).get(bytes)!
      const bounds = new three.Box3(new three.Vector3(...min), new three.Vector3(...max)).applyMatrix4(world)
      const place = `${Math.floor(min[0] / side)} ${Math.floor(min[2] / side)}`
      const group = groups.get(place) ?? groups.set(place, { hashes: '', plots: [] }).get(place)!
      group.hashes += hash
      group.plots.push({ cluster, bounds, largest: largest * this.scale })
    }
    const old = this.groves
    this.groves = new Map()
    for (const { hashes, plots } of groups.values()) {
      this.groves.set(hashes, {
        plots,
        bounds: plots.reduce((all, { bounds }) => all.union(bounds), new three.Box3()),
        largest: plots.reduce((most, { largest }) => Math.max(most, largest), 0),
        counts: outline.sources.map((_, source) =>
          plots.reduce((sum, { cluster }) => sum + cluster.counts[source]!, 0),
        ),
        sprites: old.get(hashes)?.sprites ?? [],
      })
      old.delete(hashes)
    }
    this.plots = [...groups.values()].flatMap(({ plots }) => plots)
    dispose(old)
  }

  grow(species: Species[]) {
    this.species = species
    this.reach = species.reduce((most, { reach }) => Math.max(most, reach), 0)
  }

  dispose() {
    dispose(this.groves)
  }

  spritesOf(grove: Grove, source: number): Sprites {
    const clusters = () => grove.plots.map(({ cluster }) => cluster)
    const sprites = (grove.sprites[source] ??= new Sprites(clusters(), source))
    sprites.object.material = this.species[source]!.sprite
    sprites.object.matrixWorld.copy(this.world)
    return sprites
  }

  /** The most pixels that a metre of any instance there can take, or zero if all are out of sight. */
  pixels({ bounds, largest }: Plot | Grove, sight: Sight): number {
    const isSeen = sight.frustum.intersectsBox(box.copy(bounds).expandByScalar(largest * this.reach))
    return isSeen ? (largest * sight.focal) / bounds.distanceToPoint(sight.eye) : 0
  }

  /** Visits the instances in sight whose reach takes at least `least` pixels. */
  eachLarge(
    sight: Sight,
    least: number,
    visit: (species: Species, pixels: number, cluster: Cluster, index: number) => void,
  ) {
    for (const plot of this.plots) {
      const [{ cluster }, most] = [plot, this.pixels(plot, sight)]
      for (let source = 0; most * this.reach >= least && source < this.species.length; source++) {
        const [species, [start, end]] = [this.species[source]!, rangeOf(cluster, source)]
        const reach = species.reach * this.scale
        for (let index = start; most * species.reach >= least && index < end; index++) {
          const { x, y, z } = position.fromArray(cluster.translations, 3 * index).applyMatrix4(this.world)
          const pixels = sight.pixels(x, y, z, reach * cluster.scales[index]!)
          if (pixels >= least) visit(species, pixels, cluster, index)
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

  /** The instances that may reach into a region. */
  search(region: Region): Instance[] {
    const found = []
    for (const { cluster, bounds, largest } of this.plots) {
      if (!region.intersectsBox(box.copy(bounds).expandByScalar(largest * this.reach))) continue
      for (const [source, species] of this.species.entries()) {
        const [start, end] = rangeOf(cluster, source)
        for (let index = start; index < end; index++) {
          sphere.center.fromArray(cluster.translations, 3 * index).applyMatrix4(this.world)
          sphere.radius = species.reach * this.scale * cluster.scales[index]!
          if (region.intersectsSphere(sphere)) found.push(this.instance(cluster, index, species))
        }
      }
    }
    return found
  }

  find(key: string): Instance | undefined {
    const numbers = key.split(',').map(Number)
    for (const { cluster } of this.plots) {
      const { keys, keySize } = cluster
      for (let at = keys.indexOf(numbers[0]!); at >= 0; at = keys.indexOf(numbers[0]!, at + 1)) {
        if (at % keySize > 0 || !numbers.every((number, offset) => keys[at + offset] === number)) continue
        const species = this.species.find((_, source) => at / keySize < rangeOf(cluster, source)[1])
        return species && this.instance(cluster, at / keySize, species)
      }
    }
    return undefined
  }

  private instance(cluster: Cluster, index: number, species: Species): Instance {
    const key = cluster.keys.subarray(index * cluster.keySize, (index + 1) * cluster.keySize).join()
    return {
      scatter: this.outline.id,
      key,
      stand: this,
      species,
      world: this.matrixOf(cluster, index).clone(),
    }
  }
}

function measured(bytes: ArrayBuffer) {
  const cluster = decodeCluster(bytes)
  return { cluster, largest: cluster.scales.reduce((most, scale) => Math.max(most, scale), 0) }
}

function dispose(groves: Map<string, Grove>) {
  for (const { sprites } of groves.values()) sprites.forEach((own) => own?.dispose())
}

/** What an instance draws, and where. */
export function piecesOf({ species, world }: Instance) {
  return species.parts.map(({ shape, look, matrix }) => ({
    shape,
    look,
    world: world.clone().multiply(matrix),
  }))
}
