// Rotations as people read them: degrees about X, Y and Z. Y is turned last, so it is the heading.

import { Euler, Quaternion } from 'three'

export const DEGREES = 180 / Math.PI
/** Above the noise of 32-bit floats, and below the thousandth of a degree that the inspector shows. */
const TOLERANCE = 1e-6

const wrapped = (degrees: number) =>
  degrees <= -180 ? degrees + 360 : degrees > 180 ? degrees - 360 : degrees
const tidied = (degrees: number[]) => degrees.map((angle) => wrapped(Number(angle.toFixed(3))) + 0)
const total = (degrees: number[]) => degrees.reduce((sum, angle) => sum + Math.abs(angle), 0)
const unit = (rotation: number[]) => new Quaternion().fromArray(rotation).normalize()

/** Two sets of angles give each rotation. This is the smaller: 180, 0, 0 and not 0, 180, 180. */
export function degreesOf(rotation: number[]): number[] {
  const euler = new Euler().setFromQuaternion(unit(rotation), 'YXZ')
  const [x, y, z] = [euler.x * DEGREES, euler.y * DEGREES, euler.z * DEGREES]
  const [upright, flipped] = [tidied([x, y, z]), tidied([180 - x, y + 180, z + 180])]
  return total(flipped) < total(upright) ? flipped : upright
}

export function rotationOf(degrees: number[]): number[] {
  const [x, y, z] = degrees.map((angle) => angle / DEGREES)
  const rotation = new Quaternion().setFromEuler(new Euler(x, y, z, 'YXZ')).toArray()
  return rotation.map((part) => Number(part.toFixed(9)) + 0)
}

export function isSameRotation(first: number[], second: number[]): boolean {
  const [one, other] = [unit(first).toArray(), unit(second).toArray()]
  return [1, -1].some((sign) => one.every((part, index) => Math.abs(part - sign * other[index]!) < TOLERANCE))
}
