// The triangles of a node's collider, which its gizmo draws and a walker meets.

import * as three from 'three'
import { ConvexGeometry } from 'three/addons/geometries/ConvexGeometry.js'
import type { Fields, Id, Vector } from '../api/types'
import { shapeOf } from './geometry'
import type { Assets } from './scene-node'
import { shapeGeometry } from './shapes'

/** Around a sphere or a capsule. */
const SEGMENTS = 24
/** A mesh that is thinner than this share of its size is flat, and its hull gets that thickness. */
const LEAST_THICKNESS = 1e-4

interface Collider {
  collider?: string
  collider_size?: Vector
  collider_radius?: number
  collider_height?: number
  collider_offset?: Vector
  collider_mesh?: Id
}

/** Each is kept for as long as something uses it. */
const geometries = new Map<string, WeakRef<three.BufferGeometry>>()
const unused = new FinalizationRegistry<string>((key) => {
  if (!geometries.get(key)?.deref()) geometries.delete(key)
})

function cached(key: string, make: () => three.BufferGeometry): three.BufferGeometry {
  let geometry = geometries.get(key)?.deref()
  if (!geometry) {
    geometry = shapeOf(make()).geometry
    geometries.set(key, new WeakRef(geometry))
    unused.register(geometry, key)
  }
  return geometry
}

/**
 * In the node's space, with its bounds, and shared by all that have the same. There is none while its mesh is on
 * its way, or if that has no triangles. `uses` hears of each object and blob that it depends on.
 */
export function colliderGeometry(
  assets: Assets,
  node: Fields,
  uses: (source: string) => void,
): three.BufferGeometry | undefined {
  const geometry = atOrigin(assets, node, uses)
  const { collider_offset: offset = [0, 0, 0] } = node as Collider
  if (!geometry?.attributes.position!.count) return undefined
  if (!offset.some(Boolean)) return geometry
  return cached(`${geometry.id} at ${offset.join()}`, () => {
    const moved = new three.BufferGeometry().copy(geometry).translate(...offset)
    // Its key names the original, which must last as long.
    return Object.assign(moved, { userData: { geometry } })
  })
}

function atOrigin(assets: Assets, node: Fields, uses: (source: string) => void) {
  const { collider, collider_size: size = [1, 1, 1] } = node as Collider
  const { collider_radius: radius = 0.5, collider_height: height = 2 } = node as Collider
  if (!collider) return undefined
  if (collider === 'box') return cached(`box ${size.join()}`, () => new three.BoxGeometry(...size))
  if (collider === 'sphere') {
    return cached(`sphere ${radius}`, () => new three.SphereGeometry(radius, SEGMENTS, SEGMENTS / 2))
  }
  if (collider === 'capsule') {
    const middle = Math.max(0, height - 2 * radius)
    const capsule = () => new three.CapsuleGeometry(radius, middle, SEGMENTS / 4, SEGMENTS)
    return cached(`capsule ${radius} ${middle}`, capsule)
  }
  const parts = meshOf(assets, node, uses)
  if (!parts) return undefined
  return cached(`${collider} ${parts.map(({ id }) => id).join()}`, () => {
    const corners = parts.flatMap(cornersOf)
    return collider === 'convex' ? hullOf(corners) : new three.BufferGeometry().setFromPoints(corners)
  })
}

/** The triangles that a convex or a mesh collider is made from, once all are here. */
function meshOf({ level, blobs }: Assets, node: Fields, uses: (source: string) => void) {
  const { collider_mesh: chosen } = node as Collider
  const [id = '', isShape] = [chosen ?? node.mesh, !chosen && node.shape]
  const hashes = level.get(id)?.geometry ?? []
  for (const source of [id, ...hashes]) uses(source)
  const shapes = isShape ? [shapeGeometry(blobs, node, uses)] : hashes.map((hash) => blobs.shape(hash))
  if (!shapes.every((shape) => shape !== undefined)) return undefined
  return shapes.filter(({ topology }) => topology === 'triangles').map(({ geometry }) => geometry)
}

/** Three for each triangle. */
function cornersOf({ index, attributes }: three.BufferGeometry): three.Vector3[] {
  const { count } = index ?? attributes.position!
  return Array.from({ length: count - (count % 3) }, (_, corner) =>
    new three.Vector3().fromBufferAttribute(attributes.position!, index?.getX(corner) ?? corner),
  )
}

function hullOf(corners: three.Vector3[]): three.BufferGeometry {
  const [face, largest] = [new three.Triangle(), new three.Triangle()]
  for (let at = 0; at < corners.length; at += 3) {
    if (face.setFromPointsAndIndices(corners, at, at + 1, at + 2).getArea() > largest.getArea())
      largest.copy(face)
  }
  if (largest.getArea() === 0) return new three.BufferGeometry().setFromPoints([])
  const plane = largest.getPlane(new three.Plane())
  const thickness = LEAST_THICKNESS * new three.Box3().setFromPoints(corners).getSize(face.a).length()
  const isFlat = corners.every((corner) => Math.abs(plane.distanceToPoint(corner)) < thickness)
  const behind = isFlat ? corners.map((it) => it.clone().addScaledVector(plane.normal, -thickness)) : []
  return new ConvexGeometry(corners.concat(behind))
}
