// Ways to move a viewpoint. Each gives a new one.

import * as three from 'three'
import type { Id, Viewpoint } from '../api/types'
import { FIELD_OF_VIEW } from '../api/worker'
import { castRay, isSurface } from '../scene/picking'
import type { LevelScene } from '../scene/level-scene'

const UP = new three.Vector3(0, 1, 0)
const RADIANS_PER_PIXEL = 0.005
const POLE_MARGIN = 0.01
const DISTANCES = { min: 0.001, max: 1e7 }

function parts({ position, target, field_of_view }: Viewpoint) {
  const [eye, focus] = [new three.Vector3(...position), new three.Vector3(...target)]
  const toViewpoint = (): Viewpoint => ({ position: eye.toArray(), target: focus.toArray(), field_of_view })
  const forward = focus.clone().sub(eye).normalize()
  const right = forward.clone().cross(UP).normalize()
  return { eye, focus, toViewpoint, forward, right, distance: eye.distanceTo(focus) }
}

function turned(offset: three.Vector3, across: number, down: number): three.Vector3 {
  const angles = new three.Spherical().setFromVector3(offset)
  angles.theta -= across * RADIANS_PER_PIXEL
  angles.phi -= down * RADIANS_PER_PIXEL
  angles.phi = three.MathUtils.clamp(angles.phi, POLE_MARGIN, Math.PI - POLE_MARGIN)
  return offset.setFromSpherical(angles)
}

export function orbit(view: Viewpoint, across: number, down: number): Viewpoint {
  const { eye, focus, toViewpoint } = parts(view)
  turned(eye.sub(focus), across, down).add(focus)
  return toViewpoint()
}

export function look(view: Viewpoint, across: number, down: number): Viewpoint {
  const { eye, focus, toViewpoint } = parts(view)
  turned(focus.sub(eye), across * 0.6, -down * 0.6).add(eye)
  return toViewpoint()
}

/** `across` and `down` are shares of the picture's height. */
export function pan(view: Viewpoint, across: number, down: number): Viewpoint {
  const { eye, focus, toViewpoint, forward, right, distance } = parts(view)
  const height = 2 * distance * Math.tan((view.field_of_view ?? FIELD_OF_VIEW) / 2)
  const shift = right.clone().cross(forward).multiplyScalar(down).addScaledVector(right, -across)
  for (const point of [eye, focus]) point.addScaledVector(shift, height)
  return toViewpoint()
}

/** Multiplies the distance, and keeps what is along `ray` under the pointer. */
export function zoom(view: Viewpoint, factor: number, ray: three.Ray): Viewpoint {
  const { eye, focus, toViewpoint, forward, distance } = parts(view)
  const anchor = ray.at(
    focus.clone().sub(ray.origin).dot(forward) / ray.direction.dot(forward),
    new three.Vector3(),
  )
  const allowed = three.MathUtils.clamp(distance * factor, DISTANCES.min, DISTANCES.max) / distance
  for (const point of [eye, focus]) point.lerp(anchor, 1 - allowed)
  return toViewpoint()
}

/** The same picture, with the target as deep in it as `point`. */
export function refocus(view: Viewpoint, point: three.Vector3): Viewpoint {
  const { eye, focus, toViewpoint, forward } = parts(view)
  focus.copy(eye).addScaledVector(forward, point.clone().sub(eye).dot(forward))
  return toViewpoint()
}

/** `way` is to the right, up and forwards, in shares of the distance to the target. */
export function fly(view: Viewpoint, way: three.Vector3): Viewpoint {
  const { eye, focus, toViewpoint, forward, right, distance } = parts(view)
  const shift = right.multiplyScalar(way.x).addScaledVector(UP, way.y).addScaledVector(forward, way.z)
  for (const point of [eye, focus]) point.addScaledVector(shift, distance)
  return toViewpoint()
}

/** From the target to the eye. The top is a hair off the pole, so that the picture still has an up. */
export const SIDES = {
  top: new three.Vector3(0, 1, 1e-5),
  bottom: new three.Vector3(0, -1, 1e-5),
  front: new three.Vector3(0, 0, 1),
  back: new three.Vector3(0, 0, -1),
  right: new three.Vector3(1, 0, 0),
  left: new three.Vector3(-1, 0, 0),
}
export type Side = keyof typeof SIDES

/** The side that a view is from, if it is along an axis. */
export function sideOf(view: Viewpoint): Side | undefined {
  const { forward } = parts(view)
  return (Object.keys(SIDES) as Side[]).find((side) => SIDES[side].dot(forward) < -1 + 1e-7)
}

/** The same target, as far away, from another direction. */
export function seenFrom(view: Viewpoint, direction: three.Vector3): Viewpoint {
  const { eye, focus, toViewpoint, distance } = parts(view)
  eye.copy(direction).setLength(distance).add(focus)
  return toViewpoint()
}

export const FIRST_VIEW: Viewpoint = {
  position: [6, 5.5, 8],
  target: [0, 0, 0],
  field_of_view: FIELD_OF_VIEW,
}

/** From the same side, just far enough away to see all of `bounds`. */
export function framing(view: Viewpoint, bounds: three.Box3, aspect: number): Viewpoint {
  if (bounds.isEmpty()) return view
  const { eye, focus, toViewpoint, forward, right } = parts(view)
  const up = right.clone().cross(forward)
  const slope = Math.tan((view.field_of_view ?? FIELD_OF_VIEW) / 2) / 1.1
  const half = bounds.getSize(new three.Vector3()).multiplyScalar(0.5)
  const distances = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => {
    const corner = half
      .clone()
      .multiply(new three.Vector3(bits & 1 || -1, bits & 2 ? 1 : -1, bits & 4 ? 1 : -1))
    const across = Math.max(Math.abs(corner.dot(up)), Math.abs(corner.dot(right)) / aspect)
    return across / slope - corner.dot(forward)
  })
  eye.copy(bounds.getCenter(focus)).addScaledVector(forward, -(Math.max(...distances) || 3))
  return toViewpoint()
}

/** Through a camera node, with the target on what it sees. */
export function through(scene: LevelScene, id: Id): Viewpoint | undefined {
  const placed = scene.nodes.get(id)
  const camera = scene.level.get(placed?.node.camera)
  if (!placed || !camera || camera.projection === 'orthographic') return undefined
  const ray = new three.Ray(undefined, new three.Vector3(0, 0, -1)).applyMatrix4(placed.world)
  const target = castRay(scene, ray, isSurface)?.point
  const field_of_view = camera.field_of_view ?? FIELD_OF_VIEW
  return target && { position: ray.origin.toArray(), target: target.toArray(), field_of_view }
}

/** The first view of a level: its own camera's, or one of the whole. */
export function opening(scene: LevelScene, aspect: number): Viewpoint {
  const cameras = scene.level.assets('camera').size > 0 ? [...scene.nodes.values()] : []
  const own = cameras.filter(({ node }) => node.camera).map(({ id }) => id)
  own.sort((first, second) => scene.level.title(first).localeCompare(scene.level.title(second)))
  return (own[0] ? through(scene, own[0]) : undefined) ?? framing(FIRST_VIEW, scene.extent, aspect)
}

/** The rotation of a node whose camera has this view. */
export function orientation(view: Viewpoint): number[] {
  const { eye, focus } = parts(view)
  return new three.Quaternion().setFromRotationMatrix(new three.Matrix4().lookAt(eye, focus, UP)).toArray()
}
