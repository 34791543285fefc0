// Sizes a collider to what its node draws.

import * as three from 'three'
import type { Id, Values } from '../api/types'
import { localMatrix } from '../model/transforms'
import type { LevelScene } from './level-scene'

/** In metres. A collider cannot be flat, although a floor may be. */
const LEAST_SIZE = 0.01

/** In the node's own space, around its mesh or shape or, if it has neither, around all that is drawn below it. */
export function drawnBounds({ nodes, level }: LevelScene, id: Id): three.Box3 {
  const [bounds, vertex] = [new three.Box3(), new three.Vector3()]
  const pending = [{ id, matrix: new three.Matrix4() }]
  for (let next = pending.pop(); next; next = pending.pop()) {
    const parts = nodes.get(next.id)?.model?.parts ?? []
    for (const { shape } of parts) {
      const { position } = shape.geometry.attributes
      for (let index = 0; index < position!.count; index++) {
        bounds.expandByPoint(vertex.fromBufferAttribute(position!, index).applyMatrix4(next.matrix))
      }
    }
    if (next.id === id && parts.length > 0) break
    for (const child of level.childSet(next.id)) {
      pending.push({ id: child, matrix: localMatrix(level.get(child)!).premultiply(next.matrix) })
    }
  }
  return bounds
}

/** The fields that make a collider of this type fill `bounds`. There are none for empty bounds. */
export function fittedCollider(type: unknown, bounds: three.Box3): Values {
  // These have the form of the mesh, where it is.
  if (type === 'convex' || type === 'mesh') return { collider_offset: null }
  if (bounds.isEmpty()) return {}
  const tidy = (metres: number) => Number(metres.toFixed(4)) + 0
  const size = bounds.getSize(new three.Vector3()).max(new three.Vector3().setScalar(LEAST_SIZE))
  const collider_offset = bounds.getCenter(new three.Vector3()).toArray().map(tidy)
  if (type === 'box') return { collider_offset, collider_size: size.toArray().map(tidy) }
  if (type === 'sphere')
    return { collider_offset, collider_radius: tidy(Math.max(size.x, size.y, size.z) / 2) }
  const width = Math.max(size.x, size.z)
  return { collider_offset, collider_radius: tidy(width / 2), collider_height: tidy(Math.max(size.y, width)) }
}
