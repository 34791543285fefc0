// Where a walk starts. Like the body's own places, those here are in units of the walker's `size` in metres.

import { type Box3, Matrix4, Ray, Vector3 } from 'three'
import type { Id, Viewpoint } from '../api/types'
import { castRay } from '../scene/picking'
import type { LevelScene } from '../scene/level-scene'
import type { SceneNode } from '../scene/scene-node'
import { type Character, HEIGHT, RADIUS } from './character'

/** From a camera that is this close above a floor, the walk starts right below. */
const NEAR_FLOOR_METRES = 3
/** How far from a spawn that has no room, or from what the camera looks at, the walk may start. */
const SPREAD_METRES = { spawn: 3, camera: 6 }
/** Places around the wanted one, in a widening spiral. */
const TRIES = 60
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5))

export interface Start {
  feet: Vector3
  heading: number
  /** None, if it is from the camera. */
  spawn?: Id
}

/** The spawn that is selected, or is below what is, and else the one nearest to the camera. */
export function chooseSpawn(
  { gameplay, level }: LevelScene,
  selection: ReadonlySet<Id>,
  view: Viewpoint,
): SceneNode | undefined {
  const eye = new Vector3(...view.position)
  const spawns = [...gameplay].filter(({ node }) => node.marker === 'spawn')
  const selected = spawns.filter(({ id }) => [id, ...level.ancestors(id)].some((id) => selection.has(id)))
  const distance = ({ world }: SceneNode) => new Vector3().setFromMatrixPosition(world).distanceTo(eye)
  return (selected.length > 0 ? selected : spawns).sort((a, b) => distance(a) - distance(b))[0]
}

export class StartFinder {
  private readonly extent: Box3

  constructor(
    private readonly scene: LevelScene,
    private readonly character: Character,
    private readonly size: number,
    /** Around all that can be stood on, in the world. */
    extent: Box3,
  ) {
    this.extent = extent.clone().applyMatrix4(new Matrix4().makeScale(1 / size, 1 / size, 1 / size))
  }

  /** On the floor below it, facing its way. */
  atSpawn({ id, world }: SceneNode): Start | undefined {
    const place = new Vector3().setFromMatrixPosition(world).divideScalar(this.size)
    const feet = this.around(place, SPREAD_METRES.spawn)
    return feet && { feet, heading: headingOf(new Vector3().setFromMatrixColumn(world, 2)), spawn: id }
  }

  /** Below the camera, or else at what it looks at, or else anywhere in the level. */
  atCamera(view: Viewpoint): Start | undefined {
    const { scene, character, size, extent } = this
    const [eye, target] = [new Vector3(...view.position), new Vector3(...view.target)]
    const ray = new Ray(eye, target.clone().sub(eye).normalize())
    const hit = castRay(scene, ray)
    const seen = hit
      ? ray.at(Math.max(0, hit.distance - 2 * RADIUS * size), new Vector3())
      : target.setY(extent.max.y * size)
    const sides = extent.getSize(new Vector3())
    const feet =
      character.placeBelow(eye.divideScalar(size), NEAR_FLOOR_METRES) ??
      this.around(seen.divideScalar(size), SPREAD_METRES.camera) ??
      this.around(extent.getCenter(new Vector3()).setY(extent.max.y), Math.max(sides.x, sides.z) / 2)
    return feet && { feet, heading: headingOf(ray.direction.negate()) }
  }

  private around(centre: Vector3, spread: number): Vector3 | undefined {
    for (let index = 0; index < TRIES && !this.extent.isEmpty(); index++) {
      const radius = spread * Math.sqrt(index / TRIES)
      const top = new Vector3().setFromCylindricalCoords(radius, index * GOLDEN_ANGLE, HEIGHT / 2).add(centre)
      const feet = this.character.placeBelow(top, top.y - this.extent.min.y + 1)
      if (feet) return feet
    }
    return undefined
  }
}

const headingOf = (back: Vector3) => Math.atan2(back.x, back.z)
