// Finds the grid points, vertices and surfaces that a drag or the ruler snaps to.

import * as three from 'three'
import type { Id } from '../../api/types'
import { isOnGrid, toSteps } from '../../model/editor'
import type { Slot } from '../../scene/batches'
import type { LevelScene } from '../../scene/level-scene'
import { type Hit, type Target, castRay, isSurface } from '../../scene/picking'
import type { SceneNode } from '../../scene/scene-node'
import type { Lens } from '../lens'

/** How near to a vertex a drag must come. */
export const SNAP_PIXELS = 24
const NOTHING: ReadonlySet<Id> = new Set()

function forEachVertex({ shape, owner }: Slot<SceneNode>, visit: (vertex: three.Vector3) => void) {
  const [positions, vertex] = [shape.geometry.attributes.position!, new three.Vector3()]
  for (let index = 0; index < positions.count; index++) {
    visit(vertex.fromBufferAttribute(positions, index).applyMatrix4(owner.world))
  }
}

/** These nodes and all below them. */
export function subtrees(scene: LevelScene, roots: Id[]): Set<Id> {
  const found = new Set<Id>()
  scene.walk(roots, (id) => found.add(id))
  return found
}

/** What nodes turn about: the origin of a lone one, or else their middle. */
export function pivotOf(scene: LevelScene, ids: Id[]): three.Vector3 {
  const origin = new three.Vector3().setFromMatrixPosition(
    scene.nodes.get(ids.at(-1) ?? '')?.world ?? new three.Matrix4(),
  )
  // Exporters often bake a node's place into its mesh, and leave its origin far away.
  const bounds = scene.bounds(ids)
  if (ids.length === 1 && bounds.distanceToPoint(origin) <= bounds.min.distanceTo(bounds.max) / 2)
    return origin
  const toCentre = bounds.getCenter(new three.Vector3()).sub(origin)
  // About a point that is whole steps away, a quarter turn keeps pieces on the grid.
  return origin.add(isOnGrid() ? toSteps(toCentre) : toCentre)
}

/** The first surface along a ray, of a node or a terrain that is not being moved. */
export function surfaceAlong(scene: LevelScene, ray: three.Ray, moving = NOTHING): Hit | undefined {
  const bears = (target: Target) =>
    isSurface(target) && target.owner !== undefined && !moving.has(target.owner.id)
  return castRay(scene, ray, bears)
}

/** What a box would come to rest on: what is below its top or, if a hill has been raised over it, that hill. */
export function groundUnder(scene: LevelScene, bounds: three.Box3, moving: ReadonlySet<Id>): Hit | undefined {
  const top = bounds.getCenter(new three.Vector3()).setY(bounds.max.y)
  const down = new three.Vector3(0, -1, 0)
  const overhead = new three.Ray(top.clone().setY(scene.extent.max.y + 1), down)
  const isGround = ({ slot, owner }: Target) => !slot && owner !== undefined && !moving.has(owner.id)
  return surfaceAlong(scene, new three.Ray(top, down), moving) ?? castRay(scene, overhead, isGround)
}

/** The vertex that shows nearest to a ray, within `pixels`. One behind the surface that the ray meets is left out. */
export function vertexNear(scene: LevelScene, lens: Lens, ray: three.Ray, pixels: number, moving = NOTHING) {
  const hit = surfaceAlong(scene, ray, moving)
  const [centre, offset] = [new three.Vector3(), new three.Vector3()]
  let [nearest, least] = [undefined as three.Vector3 | undefined, pixels]
  const offer = (vertex: three.Vector3) => {
    const pixel = lens.pixelAt(vertex)
    const away = ray.distanceToPoint(vertex) / pixel
    if (away > least + 0.5) return
    if (hit && offset.subVectors(vertex, hit.point).dot(hit.normal) < -pixels * pixel) return
    // Of two that show in one place, the nearer to the eye.
    const isTie = nearest && away > least - 0.5
    if (isTie && vertex.distanceTo(ray.origin) >= nearest!.distanceTo(ray.origin)) return
    ;[nearest, least] = [vertex.clone(), away]
  }
  for (const { spheres, slots } of scene.batches.all.values()) {
    slots.forEach((slot, index) => {
      centre.fromArray(spheres, 4 * index)
      const isInReach = ray.distanceToPoint(centre) < spheres[4 * index + 3]! + pixels * lens.pixelAt(centre)
      if (isInReach && isSurface({ slot }) && !moving.has(slot.owner.id)) forEachVertex(slot, offer)
    })
  }
  return nearest
}

/** The vertex of these nodes that is nearest to a point, or the origin of one that has none. */
export function nearestVertex(
  scene: LevelScene,
  nodes: ReadonlySet<Id>,
  point: three.Vector3,
): three.Vector3 {
  const [nearest, [first = '']] = [new three.Vector3(), nodes]
  nearest.setFromMatrixPosition(scene.nodes.get(first)?.world ?? new three.Matrix4())
  let least = Infinity
  for (const slot of [...nodes].flatMap((id) => scene.nodes.get(id)?.slots ?? [])) {
    if (!isSurface({ slot })) continue
    forEachVertex(slot, (vertex) => {
      const distance = vertex.distanceToSquared(point)
      if (distance >= least) return
      least = distance
      nearest.copy(vertex)
    })
  }
  return nearest
}
