import * as three from 'three'
import { type Instance, placedParts } from './world/scatter'
import type { Slot } from './batches'
import type { Shape } from './geometry'
import type { LevelScene } from './level-scene'
import { isCollider, isMarker } from './markers'
import type { SceneNode } from './scene-node'

/** A node's primitive, a node's terrain, or a scattered instance. */
export interface Target {
  owner?: SceneNode
  slot?: Slot<SceneNode>
  instance?: Instance
}

export interface Hit extends Target {
  point: three.Vector3
  /** Towards the ray's origin. */
  normal: three.Vector3
  distance: number
}

export const isSurface = ({ slot }: Target) => !slot || !isMarker(slot)

const surface = new three.Mesh(undefined, new three.MeshBasicMaterial())

/**
 * The nearest thing along a ray. Triangles are tried only where no nearer hit rules them out. `reachAt` says how far
 * from the ray a line may be at a point.
 */
export function castRay(
  scene: LevelScene,
  ray: three.Ray,
  accepts?: (target: Target) => boolean,
  reachAt?: (point: three.Vector3) => number,
): Hit | undefined {
  const candidates: (Target & { entry: number; along: number })[] = []
  const { origin, direction } = ray
  for (const { spheres, slots } of scene.batches.all.values()) {
    for (let index = 0, at = 0; index < slots.length; index++, at += 4) {
      const x = spheres[at]! - origin.x
      const y = spheres[at + 1]! - origin.y
      const z = spheres[at + 2]! - origin.z
      const along = x * direction.x + y * direction.y + z * direction.z
      const inside = spheres[at + 3]! ** 2 - (x * x + y * y + z * z - along * along)
      if (inside < 0 || along + Math.sqrt(inside) < 0) continue
      const slot = slots[index]!
      candidates.push({ slot, owner: slot.owner, entry: along - Math.sqrt(inside), along })
    }
  }
  for (const scatter of scene.landscape.drawn.visible ? scene.landscape.scatters.values() : []) {
    for (const instance of scatter.search(ray)) {
      const along = new three.Vector3().setFromMatrixPosition(instance.world).sub(origin).dot(direction)
      const reach = instance.model.reach * instance.world.getMaxScaleOnAxis()
      candidates.push({ instance, along, entry: along - reach })
    }
  }

  let nearest: Hit | undefined
  const offer = (target: Target, point: three.Vector3, normal = direction.clone()) => {
    const distance = point.distanceTo(origin)
    if (normal.dot(direction) > 0) normal.negate()
    if (distance < (nearest?.distance ?? Infinity)) nearest = { ...target, point, normal, distance }
  }
  const turned = (normal: three.Vector3 | undefined, world: three.Matrix4) =>
    normal?.applyNormalMatrix(new three.Matrix3().getNormalMatrix(world))
  for (const [owner, terrain] of scene.landscape.terrains) {
    const point = accepts?.({ owner }) === false ? undefined : terrain.castRay(ray)
    const normal = point && turned(terrain.heightfield.normalAt(point.x, point.z), terrain.world)
    if (point) offer({ owner }, point.applyMatrix4(terrain.world), normal)
  }
  const caster = new three.Raycaster(origin, direction)
  const tryShape = (target: Target, { geometry }: Shape, { side }: three.Material, world: three.Matrix4) => {
    surface.geometry = geometry
    surface.material.side = side
    surface.matrixWorld.copy(world)
    const [hit] = caster.intersectObject(surface, false)
    if (hit) offer(target, hit.point, turned(hit.face?.normal, world))
  }
  for (const { entry, along, ...target } of candidates.sort((first, second) => first.entry - second.entry)) {
    if (nearest && entry > nearest.distance) break
    if (accepts?.(target) === false) continue
    const { slot, instance } = target
    if (!slot) {
      for (const { shape, appearance, world } of placedParts(instance!))
        tryShape(target, shape, appearance.material, world)
    } else if (slot.shape.topology === 'triangles') {
      tryShape(target, slot.shape, slot.batch.object.material as three.Material, slot.owner.world)
    } else if (isCollider(slot)) {
      const point = reachAt && nearestOnLines(slot, ray, reachAt)
      if (point) offer(target, point)
    } else if (entry > 0) {
      // What has no surface, or is only a small marker, is hit anywhere in its bounds.
      offer(target, ray.at(along, new three.Vector3()))
    }
  }
  return nearest
}

function nearestOnLines(
  { shape, owner }: Slot<SceneNode>,
  ray: three.Ray,
  reachAt: (point: three.Vector3) => number,
) {
  const ends = shape.geometry.attributes.position!
  const endAt = (index: number) =>
    new three.Vector3().fromBufferAttribute(ends, index).applyMatrix4(owner.world)
  let nearest: three.Vector3 | undefined
  for (let index = 0; index < ends.count; index += 2) {
    const point = new three.Vector3()
    const isNear = ray.distanceSqToSegment(endAt(index), endAt(index + 1), point) < reachAt(point) ** 2
    if (isNear && point.distanceTo(ray.origin) < (nearest?.distanceTo(ray.origin) ?? Infinity))
      nearest = point
  }
  // A line that lies on a surface counts as in front of it.
  return nearest?.addScaledVector(ray.direction, -reachAt(nearest))
}

/** The nodes whose centres show inside `area`, which is in clip space. */
export function inArea(scene: LevelScene, camera: three.Camera, area: three.Box2): Set<SceneNode> {
  const toClip = camera.projectionMatrix.clone().multiply(camera.matrixWorldInverse)
  const [centre, onScreen, found] = [new three.Vector3(), new three.Vector2(), new Set<SceneNode>()]
  for (const { spheres, slots } of scene.batches.all.values()) {
    slots.forEach((slot, index) => {
      centre.fromArray(spheres, index * 4).applyMatrix4(toClip)
      if (Math.abs(centre.z) < 1 && area.containsPoint(onScreen.copy(centre))) found.add(slot.owner)
    })
  }
  return found
}
