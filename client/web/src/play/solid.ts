import { Box3, type BufferGeometry, type Line3, type Matrix4, Ray, type Triangle, Vector3 } from 'three'
import { ExtendedTriangle, MeshBVH } from 'three-mesh-bvh'
import type { Id } from '../api/types'
import type { Collider } from './character'

/** Nearly up, and unlikely to meet an edge. */
const OUTWARD = new Vector3(0.0123, 1, 0.0071).normalize()

const trees = new WeakMap<BufferGeometry, MeshBVH>()
const [bounds, point, face] = [new Box3(), new Vector3(), new ExtendedTriangle()]

/** Triangles at one place in the world. They get a tree when something first touches them. */
export class Solid implements Collider {
  readonly bounds: Box3

  constructor(
    readonly geometry: BufferGeometry,
    readonly world: Matrix4,
    /** The trigger that it is the volume of. It then blocks nothing. */
    readonly trigger?: Id,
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

  /** Whether a capsule touches it, or is inside it. */
  overlaps(axis: Line3, radius: number): boolean {
    let touches = false
    this.triangles(new Box3().setFromPoints([axis.start, axis.end]).expandByScalar(radius), (triangle) => {
      face.copy(triangle).needsUpdate = true
      touches ||= face.closestPointToSegment(axis) < radius
    })
    return touches || this.contains(axis.start)
  }

  /** From inside, a ray leaves through an odd number of triangles. */
  private contains(origin: Vector3): boolean {
    if (!this.bounds.containsPoint(origin)) return false
    const ray = new Ray(origin, OUTWARD)
    let crossings = 0
    const path = new Box3().setFromPoints([origin, ray.at(2 * (this.bounds.max.y - origin.y), point)])
    this.triangles(
      path,
      ({ a, b, c }) => (crossings += Number(!!ray.intersectTriangle(a, b, c, false, point))),
    )
    return crossings % 2 === 1
  }
}
