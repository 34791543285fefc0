// The triangles of a node's collider, which its gizmo draws and a walker meets.

import * as three from 'three'
import { ConvexGeometry } from 'three/addons/geometries/ConvexGeometry.js'
import type { Fields, Id } from '../api/types'
import { getOrInsert } from '../model/collections'
import { localMatrix } from '../model/transforms'
import { shapeOf } from './geometry'
import type { Assets } from './scene-node'
import { shapeGeometry } from './shapes'
import { WeakCache } from './weak-cache'

/** Around a sphere or a capsule. */
const SEGMENTS = 24
/** A mesh that is thinner than this share of its size is flat, and its hull gets that thickness. */
const LEAST_THICKNESS = 1e-4
const SAME_PLACE = new three.Matrix4()

type ColliderUses = (source: string) => void

/** Triangles, and where they are in the collider's space. */
interface ColliderPart {
  geometry: three.BufferGeometry
  matrix: three.Matrix4
}

const geometries = new WeakCache<three.BufferGeometry>()

function cached(key: string, make: () => three.BufferGeometry): three.BufferGeometry {
  return getOrInsert(geometries, key, () => shapeOf(make()).geometry)
}

/**
 * In the node's space, with its bounds, and shared by all that have the same. There is none while its meshes are on
 * their way, or if those have no triangles. `uses` hears of each object and blob that it depends on.
 */
export function colliderGeometry(
  assets: Assets,
  id: Id,
  uses: ColliderUses,
): three.BufferGeometry | undefined {
  const node = assets.level.get(id)
  const { collider, collider_mesh: mesh } = node ?? {}
  if (!node || !collider) return undefined
  if (collider !== 'convex' && collider !== 'mesh') return primitive(node)

  const parts = mesh
    ? drawnBy(assets, { kind: node.kind, mesh }, SAME_PLACE, uses)
    : drawnParts(assets, id, uses)
  if (!parts.every((part) => part !== undefined)) return undefined
  const key = parts.map(({ geometry, matrix }) => `${geometry.id} ${matrix.elements.join()}`)
  const geometry = cached(`${collider} ${key.join(' ')}`, () => {
    const corners = parts.flatMap(cornersOf)
    return collider === 'convex' ? hullOf(corners) : new three.BufferGeometry().setFromPoints(corners)
  })
  return geometry.attributes.position!.count > 0 ? geometry : undefined
}

function primitive(node: Fields): three.BufferGeometry {
  const { collider, collider_size: size = [1, 1, 1], collider_offset: offset = [0, 0, 0] } = node
  const { collider_radius: radius = 0.5, collider_height: height = 2 } = node
  const middle = Math.max(0, height - 2 * radius)
  const centred = () => {
    if (collider === 'box') return new three.BoxGeometry(...size)
    if (collider === 'sphere') return new three.SphereGeometry(radius, SEGMENTS, SEGMENTS / 2)
    return new three.CapsuleGeometry(radius, middle, SEGMENTS / 4, SEGMENTS)
  }
  return cached([collider, size, radius, middle, offset].join(), () => centred().translate(...offset))
}

/** A node's mesh or shape or, if it has neither, all that a game draws below it. What has yet to arrive is undefined. */
export function drawnParts(assets: Assets, id: Id, uses: ColliderUses): (ColliderPart | undefined)[] {
  const node = assets.level.get(id)
  return (node?.mesh ?? node?.shape) ? drawnBy(assets, node, SAME_PLACE, uses) : drawnBelow(assets, id, uses)
}

function drawnBy({ level, blobs }: Assets, node: Fields, matrix: three.Matrix4, uses: ColliderUses) {
  const hashes = level.get(node.mesh)?.geometry ?? []
  for (const source of [node.mesh ?? '', ...hashes]) uses(source)
  const shapes = node.shape ? [shapeGeometry(blobs, node, uses)] : hashes.map((hash) => blobs.shape(hash))
  return shapes
    .filter((shape) => !shape || shape.topology === 'triangles')
    .map((shape): ColliderPart | undefined => shape && { geometry: shape.geometry, matrix })
}

function drawnBelow(assets: Assets, root: Id, uses: ColliderUses): (ColliderPart | undefined)[] {
  const [parts, pending] = [[] as (ColliderPart | undefined)[], [{ id: root, matrix: SAME_PLACE }]]
  for (const { id, matrix: above } of pending) {
    for (const child of assets.level.childSet(id)) {
      const node = assets.level.get(child)!
      uses(child)
      if (node.visible === false || node.editor_only) continue
      const matrix = localMatrix(node).premultiply(above)
      parts.push(...drawnBy(assets, node, matrix, uses))
      pending.push({ id: child, matrix })
    }
  }
  return parts
}

/** Three for each triangle. */
function cornersOf({ geometry: { index, attributes }, matrix }: ColliderPart): three.Vector3[] {
  const { count } = index ?? attributes.position!
  return Array.from({ length: count - (count % 3) }, (_, at) =>
    new three.Vector3().fromBufferAttribute(attributes.position!, index?.getX(at) ?? at).applyMatrix4(matrix),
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
