import { Quaternion, Vector3 } from 'three'
import type { Values, Vector } from '../../api/types'
import type { Terrain } from '../../scene/world/terrain'
import type { Viewport } from '../../viewport/viewport'

export const CORNERS = { cursor: 64, trail: 14, side: 48 }
const UP = new Vector3(0, 1, 0)
/** Of one stroke's trail. */
const MOST_DABS = 120

/** Makes SVG paths from points in the space of one terrain, or of the level. */
export class PathBuilder {
  constructor(
    private readonly viewport: Viewport,
    private readonly terrain?: Terrain,
  ) {}

  place(point: Vector3) {
    const inLevel = this.terrain ? point.clone().applyMatrix4(this.terrain.world) : point
    return this.viewport.project(inLevel.toArray(), 20)
  }

  /** What is behind the camera leaves a gap. */
  line(points: Vector3[]): string {
    const places = points.map((point) => this.place(point))
    const step = ({ x, y }: { x: number; y: number }, index: number) =>
      `${places[index - 1] ? 'L' : 'M'}${x.toFixed(1)} ${y.toFixed(1)}`
    return places.map((place, index) => (place ? step(place, index) : '')).join('')
  }

  draped(point: Vector3): Vector3 {
    return this.terrain ? point.setY(this.terrain.heightfield.heightAt(point.x, point.z)) : point
  }

  /** With an angle, the square of a brush image. */
  ring(centre: Vector3, normal: Vector3, radius: number, corners: number, angle?: number): string {
    const lean = new Quaternion().setFromUnitVectors(UP, normal)
    const points = Array.from({ length: corners + 1 }, (_, corner) => {
      const point = new Vector3().setFromCylindricalCoords(radius, (2 * Math.PI * corner) / corners, 0)
      if (angle !== undefined) point.multiplyScalar(radius / Math.max(Math.abs(point.x), Math.abs(point.z)))
      point.applyAxisAngle(UP, angle ?? 0).applyQuaternion(lean)
      return this.draped(point.add(centre))
    })
    return this.line(points)
  }

  /** Where a stroke went, as the brush's round at steps along it. */
  trail({ points = [], radius = 5, normals }: Values): string {
    const corners = (points as Vector[]).map((point) => new Vector3(...point))
    const length = corners
      .slice(1)
      .reduce((sum, corner, index) => sum + corner.distanceTo(corners[index]!), 0)
    const spacing = Math.max((radius as number) / 2, length / MOST_DABS)
    let [rings, due] = ['', 0]
    corners.forEach((from, index) => {
      const to = corners[index + 1] ?? from
      const normal = new Vector3(...((normals as Vector[] | undefined)?.[index] ?? UP))
      const span = from.distanceTo(to)
      if (to === from) due = 0
      for (; due <= span; due += spacing) {
        rings += this.ring(from.clone().lerp(to, due / (span || 1)), normal, radius as number, CORNERS.trail)
      }
      due -= span
    })
    return rings
  }

  border(): string {
    const { min, max } = this.terrain!.heightfield.bounds
    const corners = [min, new Vector3(max.x, 0, min.z), max, new Vector3(min.x, 0, max.z), min]
    const along = (_: unknown, step: number) => {
      const side = Math.min(Math.floor(step / CORNERS.side), 3)
      return this.draped(corners[side]!.clone().lerp(corners[side + 1]!, step / CORNERS.side - side))
    }
    return this.line(Array.from({ length: 4 * CORNERS.side + 1 }, along))
  }
}
