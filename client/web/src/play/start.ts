import { Matrix4, Ray, Vector3 } from 'three'
import type { Viewpoint } from '../api/types'
import { castRay } from '../scene/picking'
import type { LevelScene } from '../scene/level-scene'
import { type Character, HEIGHT, RADIUS } from './character'

/** From a camera that is this close above a floor, the walk starts right below. */
const NEAR_FLOOR_METRES = 3
/** Places around the wanted one, in a widening spiral. */
const TRIES = 60
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5))

/**
 * Where a walk starts: below the camera, or else at what it looks at, or else anywhere in the level.
 * Like the body's own places, it is in units of `size` metres.
 */
export function startingPlace(
  scene: LevelScene,
  character: Character,
  size: number,
  view: Viewpoint,
): Vector3 | undefined {
  if (scene.extent.isEmpty()) return undefined
  const extent = scene.extent.clone().applyMatrix4(new Matrix4().makeScale(1 / size, 1 / size, 1 / size))
  const [eye, target] = [new Vector3(...view.position), new Vector3(...view.target)]
  const ray = new Ray(eye, target.clone().sub(eye).normalize())
  const hit = castRay(scene, ray)
  const seen = hit
    ? ray.at(Math.max(0, hit.distance - 2 * RADIUS * size), new Vector3())
    : target.setY(scene.extent.max.y)
  const around = (centre: Vector3, spread: number) => {
    for (let index = 0; index < TRIES; index++) {
      const radius = spread * Math.sqrt(index / TRIES)
      const top = new Vector3().setFromCylindricalCoords(radius, index * GOLDEN_ANGLE, HEIGHT / 2)
      const feet = character.placeBelow(top.add(centre), top.y - extent.min.y + 1)
      if (feet) return feet
    }
    return undefined
  }
  const sides = extent.getSize(new Vector3())
  return (
    character.placeBelow(eye.divideScalar(size), NEAR_FLOOR_METRES) ??
    around(seen.divideScalar(size), 6) ??
    around(extent.getCenter(new Vector3()).setY(extent.max.y), Math.max(sides.x, sides.z) / 2)
  )
}
