import { Box3, type Line3, type Matrix4, Sphere, type Triangle, Vector3 } from 'three'
import type { Fields, Id } from '../api/types'
import { getOrInsert } from '../model/collections'
import { colliderGeometry } from '../scene/colliders'
import type { Shape } from '../scene/geometry'
import type { LevelScene } from '../scene/level-scene'
import { MAX_STEPS, shapeGeometry } from '../scene/shapes'
import type { ScatterModel } from '../scene/world/scatter-model'
import type { Collider } from './character'
import { Solid } from './solid'

/** The walker goes this many times its own width before the level is searched again. */
const MARGIN = 4

const sphere = new Sphere()
/** A walk shows one revision, and starts over whenever more of that has arrived. */
const ignoreSource = () => {}

/**
 * A scene as something to walk on: its colliders, and all that is drawn with none. It keeps only what is near,
 * which one pass over the bounds finds, so no tree is built for the level as a whole.
 */
export class SceneCollider implements Collider {
  /** Around all that is drawn or blocks. */
  readonly extent = new Box3()
  private readonly area = new Box3()
  private near: Collider[] = []
  private nearTriggers: Solid[] = []
  /** Those of the level's nodes, in the world. */
  private colliders?: Solid[]
  /** Those of each scattered prefab, in its own space. */
  private readonly scattered = new Map<ScatterModel, Solid[]>()
  private readonly withCollider = new Set<Id>()

  constructor(
    private readonly scene: LevelScene,
    /** The highest step that the walker takes. */
    private readonly step: number,
  ) {}

  invalidate() {
    this.area.makeEmpty()
    this.colliders = undefined
  }

  /** Finds the colliders, and asks for the meshes of those that are not here yet. */
  prepare(): Solid[] {
    if (this.colliders) return this.colliders
    const { gameplay, landscape, extent } = this.scene
    this.withCollider.clear()
    this.scattered.clear()
    this.colliders = [...gameplay].flatMap(({ id, world }) => this.colliderOf(id, world) ?? [])
    for (const model of [...landscape.scatters.values()].flatMap(({ models }) => models)) {
      getOrInsert(this.scattered, model, () =>
        model.nodes.flatMap(({ id, matrix }) => this.colliderOf(id, matrix) ?? []),
      )
    }
    this.extent.copy(extent)
    for (const { bounds, trigger } of this.colliders) if (!trigger) this.extent.union(bounds)
    return this.colliders
  }

  triangles(box: Box3, visit: (triangle: Triangle) => void) {
    this.searchAround(box)
    for (const solid of this.near) solid.triangles(box, visit)
  }

  /** The triggers that a capsule is in. */
  triggers(axis: Line3, radius: number): Id[] {
    this.searchAround(new Box3().setFromPoints([axis.start, axis.end]).expandByScalar(radius))
    const entered = this.nearTriggers.filter((solid) => solid.overlaps(axis, radius))
    return [...new Set(entered.map(({ trigger }) => trigger!))]
  }

  private searchAround(box: Box3) {
    if (this.area.containsBox(box)) return
    const area = this.area.copy(box).expandByScalar(MARGIN * (box.max.x - box.min.x))
    const colliders = this.prepare().filter(({ bounds }) => bounds.intersectsBox(area))
    const solids = [...colliders, ...this.nodesIn(area), ...this.instancesIn(area)]
    this.near = [...this.scene.landscape.terrains.values(), ...solids.filter(({ trigger }) => !trigger)]
    this.nearTriggers = solids.filter(({ trigger }) => trigger)
  }

  private *nodesIn(area: Box3): Iterable<Solid> {
    for (const { spheres, slots } of this.scene.batches.all.values()) {
      for (let index = 0; index < slots.length; index++) {
        sphere.radius = spheres[index * 4 + 3]!
        sphere.center.fromArray(spheres, index * 4)
        const { owner, shape } = slots[index]!
        if (area.intersectsSphere(sphere)) yield* this.drawn(owner.id, shape, owner.world)
      }
    }
  }

  private *instancesIn(area: Box3): Iterable<Solid> {
    const { landscape, level } = this.scene
    for (const scatter of landscape.scatters.values()) {
      if (level.get(scatter.outline.id)?.solid === false) continue
      // A collider may be larger than what is drawn.
      const reaches = scatter.models
        .flatMap((model) => this.scattered.get(model) ?? [])
        .map(({ bounds }) => bounds.max.clone().max(bounds.min.clone().negate()).length())
      for (const { model, world } of scatter.search(area, Math.max(0, ...reaches))) {
        for (const { id, shape, matrix } of model.parts) {
          yield* this.drawn(id, shape, world.clone().multiply(matrix))
        }
        for (const own of this.scattered.get(model) ?? []) {
          yield new Solid(own.geometry, world.clone().multiply(own.world), own.trigger)
        }
      }
    }
  }

  private colliderOf(id: Id, world: Matrix4): Solid | undefined {
    const { assets, level } = this.scene
    const { collider, collider_mesh, shape, trigger } = level.get(id) ?? ({} as Fields)
    const isOwnShape = collider === 'mesh' && shape && !collider_mesh && !trigger
    const geometry = isOwnShape ? undefined : colliderGeometry(assets, id, ignoreSource)
    if (geometry) this.withCollider.add(id)
    return geometry && new Solid(geometry, world, trigger ? id : undefined)
  }

  /** What a node blocks with by drawing this, if anything. */
  private drawn(id: Id, shape: Shape, world: Matrix4): Solid[] {
    const node = this.scene.level.get(id)
    const { geometry, topology } = (node?.shape === 'stairs' && this.climbable(node, shape, world)) || shape
    const corners = (geometry.index ?? geometry.attributes.position!).count
    return topology === 'triangles' && corners >= 3 && !this.isReplaced(id)
      ? [new Solid(geometry, world)]
      : []
  }

  /** Whether a collider stands in for what a node draws: its own, or that of an instance that it is a part of. */
  private isReplaced(id: Id): boolean {
    const { level } = this.scene
    const part = level.get(id)?.part
    const holdsIt = (above: Id) => {
      const { prefab, part: path = [] } = level.get(above)!
      const isNested = path.length > 0 && path.every((step, at) => step === part![at])
      return prefab && (isNested || above === level.get(id)!.instance)
    }
    if (this.withCollider.has(id)) return true
    return !!part && level.ancestors(id).some((above) => this.withCollider.has(above) && holdsIt(above))
  }

  /** Stairs whose steps are too high are climbed as if they had more. */
  private climbable(stairs: Fields, { geometry }: Shape, world: Matrix4): Shape | undefined {
    const corners = geometry.attributes.position!
    const levels = new Set(Array.from({ length: corners.count }, (_, corner) => corners.getY(corner)))
    const height = geometry.boundingBox!.max.y * new Vector3().setFromMatrixColumn(world, 1).length()
    if (height / (levels.size - 1) <= this.step) return undefined
    const steps = Math.min(Math.ceil(height / (this.step / 2)), MAX_STEPS)
    return shapeGeometry(this.scene.assets.blobs, { ...stairs, steps }, ignoreSource)
  }
}
