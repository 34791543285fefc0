import { Box3, type BufferGeometry, type Matrix4, Sphere, type Triangle } from 'three'
import { MeshBVH } from 'three-mesh-bvh'
import type { Shape } from '../scene/geometry'
import type { LevelScene } from '../scene/level-scene'
import { placedParts } from '../scene/world/scatter'
import type { Collider } from './character'

/** The walker goes this many times its own width before the level is searched again. */
const MARGIN = 4

const trees = new WeakMap<BufferGeometry, MeshBVH>()
const [bounds, sphere] = [new Box3(), new Sphere()]

/** A shape at one place in the world. Its triangles get a tree when something first touches it. */
class MeshCollider implements Collider {
  private readonly bounds: Box3

  constructor(
    private readonly geometry: BufferGeometry,
    private readonly world: Matrix4,
  ) {
    this.bounds = geometry.boundingBox!.clone().applyMatrix4(world)
  }

  triangles(box: Box3, visit: (triangle: Triangle) => void) {
    const { geometry, world } = this
    if (!this.bounds.intersectsBox(box)) return
    // Indirect, since the geometry's own indices are being drawn.
    if (!trees.has(geometry)) trees.set(geometry, new MeshBVH(geometry, { indirect: true }))
    trees.get(geometry)!.shapecast({
      // Not the box in the shape's space, which a node that is scaled flat does not have.
      intersectsBounds: (own) => bounds.copy(own).applyMatrix4(world).intersectsBox(box),
      intersectsTriangle: (triangle) => {
        for (const corner of [triangle.a, triangle.b, triangle.c]) corner.applyMatrix4(world)
        visit(triangle)
      },
    })
  }
}

/**
 * All that a scene draws, as something to walk on. It keeps only what is near, which one pass over the
 * bounding spheres finds, so nothing is built for the level as a whole.
 */
export class SceneCollider implements Collider {
  private readonly area = new Box3()
  private near: Collider[] = []

  constructor(private readonly scene: LevelScene) {}

  invalidate() {
    this.area.makeEmpty()
  }

  triangles(box: Box3, visit: (triangle: Triangle) => void) {
    if (!this.area.containsBox(box))
      this.search(this.area.copy(box).expandByScalar(MARGIN * (box.max.x - box.min.x)))
    for (const solid of this.near) solid.triangles(box, visit)
  }

  private search(area: Box3) {
    const { batches, landscape, level } = this.scene
    this.near = [...landscape.terrains.values()]
    const add = ({ geometry, topology }: Shape, world: Matrix4) => {
      const corners = (geometry.index ?? geometry.attributes.position!).count
      if (topology === 'triangles' && corners >= 3) this.near.push(new MeshCollider(geometry, world))
    }
    for (const { shape, spheres, slots } of batches.all.values()) {
      for (let index = 0; index < slots.length; index++) {
        sphere.radius = spheres[index * 4 + 3]!
        sphere.center.fromArray(spheres, index * 4)
        if (area.intersectsSphere(sphere)) add(shape, slots[index]!.owner.world)
      }
    }
    for (const scatter of landscape.scatters.values()) {
      if (level.get(scatter.outline.id)?.solid === false) continue
      for (const { shape, world } of scatter.search(area).flatMap(placedParts)) add(shape, world)
    }
  }
}
