// Sizes a collider to what its node draws.

import * as three from 'three'
import type { Id, Values } from '../api/types'
import { tidy } from '../model/transforms'
import { drawnParts } from './colliders'
import type { Assets } from './scene-node'

/** In metres. A collider cannot be flat, although a floor may be. */
const LEAST_SIZE = 0.01

/** In the node's own space, around the triangles that a mesh collider would have. */
export function drawnBounds(assets: Assets, id: Id): three.Box3 {
  const [bounds, vertex] = [new three.Box3(), new three.Vector3()]
  const parts = drawnParts(assets, id, () => undefined).filter((part) => part !== undefined)
  for (const { geometry, matrix } of parts) {
    const positions = geometry.attributes.position!
    for (let index = 0; index < positions.count; index++) {
      bounds.expandByPoint(vertex.fromBufferAttribute(positions, index).applyMatrix4(matrix))
    }
  }
  return bounds
}

/** The fields that make a collider of this type fill `bounds`. There are none for empty bounds. */
export function fittedCollider(type: unknown, bounds: three.Box3): Values {
  // These have the form of the mesh, where it is.
  if (type === 'convex' || type === 'mesh') return { collider_offset: null }
  if (bounds.isEmpty()) return {}
  const size = bounds.getSize(new three.Vector3()).max(new three.Vector3().setScalar(LEAST_SIZE))
  const collider_offset = tidy(bounds.getCenter(new three.Vector3()).toArray())
  const [x, y, z] = tidy(size.toArray())
  if (type === 'box') return { collider_offset, collider_size: [x, y, z] }
  if (type === 'sphere') return { collider_offset, collider_radius: Math.max(x, y, z) / 2 }
  return { collider_offset, collider_radius: Math.max(x, z) / 2, collider_height: Math.max(x, y, z) }
}
