import * as three from 'three'
import type { Slot } from './batches'
import { type Placed, type Stage, isAid } from './stage'

export interface Hit {
  slot: Slot<Placed>
  point: three.Vector3
  distance: number
}

const surface = new three.Mesh(undefined, new three.MeshBasicMaterial())

/** The nearest thing along a ray. Triangles are tried only where no nearer hit rules them out. */
export function castRay(
  stage: Stage,
  ray: three.Ray,
  accepts?: (slot: Slot<Placed>) => boolean,
): Hit | undefined {
  const candidates: { slot: Slot<Placed>; entry: number; along: number }[] = []
  const { origin, direction } = ray
  for (const { spheres, slots } of stage.batches.all.values()) {
    for (let index = 0, at = 0; index < slots.length; index++, at += 4) {
      const x = spheres[at]! - origin.x
      const y = spheres[at + 1]! - origin.y
      const z = spheres[at + 2]! - origin.z
      const along = x * direction.x + y * direction.y + z * direction.z
      const inside = spheres[at + 3]! ** 2 - (x * x + y * y + z * z - along * along)
      if (inside < 0 || along + Math.sqrt(inside) < 0) continue
      candidates.push({ slot: slots[index]!, entry: along - Math.sqrt(inside), along })
    }
  }
  const caster = new three.Raycaster(origin, direction)
  let nearest: Hit | undefined
  for (const { slot, entry, along } of candidates.sort((first, second) => first.entry - second.entry)) {
    if (nearest && entry > nearest.distance) break
    if (accepts?.(slot) === false) continue
    const { shape, object } = slot.batch
    const material = object.material as three.Material
    surface.geometry = shape.geometry
    surface.material.side = material.side
    surface.matrixWorld.copy(slot.owner.world)
    // What has no surface, or is only a small marker, is hit anywhere in its bounds.
    const isSolid = shape.topology === 'triangles' && !isAid(slot)
    const bounds = entry > 0 ? { distance: along, point: ray.at(along, new three.Vector3()) } : undefined
    const hit = isSolid ? caster.intersectObject(surface, false)[0] : bounds
    if (hit && hit.distance < (nearest?.distance ?? Infinity)) nearest = { ...hit, slot }
  }
  return nearest
}

/** The nodes whose centres show inside `area`, which is in clip space. */
export function inArea(stage: Stage, camera: three.Camera, area: three.Box2): Set<Placed> {
  const toClip = camera.projectionMatrix.clone().multiply(camera.matrixWorldInverse)
  const [centre, onScreen, found] = [new three.Vector3(), new three.Vector2(), new Set<Placed>()]
  for (const { spheres, slots } of stage.batches.all.values()) {
    slots.forEach((slot, index) => {
      centre.fromArray(spheres, index * 4).applyMatrix4(toClip)
      if (Math.abs(centre.z) < 1 && area.containsPoint(onScreen.copy(centre))) found.add(slot.owner)
    })
  }
  return found
}
