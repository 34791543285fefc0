// A road's points, which are a map so that they merge one by one.

import { CatmullRomCurve3, Vector3 } from 'three'
import { newId } from '../api/json'
import type { Command, Fields, Vector } from '../api/types'
import { written } from './fields'

export const SAMPLES_PER_SPAN = 12

/** In order. While a new point waits for its key, `pointOrder` says where it goes. */
export function pathOf(road: Fields | undefined): [string, Vector][] {
  const path = road?.path ?? {}
  const keys = (road?.pointOrder as string[] | undefined) ?? Object.keys(path).sort()
  return keys.filter((key) => key in path).map((key) => [key, path[key]!])
}

/** Names a new point. The server gives it a key that ends in this. The time keeps conflicts in order. */
export const newPointTag = () => `#${Date.now().toString(36)}${newId().slice(0, 4)}`
export const isPointTag = (name: string) => /^#[\da-z]{12,}$/i.test(name)

/** The key that a tag stands for, once there is one. */
export function pointKey(road: Fields | undefined, name: string): string {
  return (isPointTag(name) && Object.keys(road?.path ?? {}).find((key) => key.endsWith(name))) || name
}

/** How a road looks once an update has landed. */
export function updatedRoad(road: Fields, { set = {}, after }: Command): Fields {
  for (const [field, value] of Object.entries(set)) {
    const key = field.startsWith('path.') ? pointKey(road, field.slice('path.'.length)) : undefined
    const keys = pathOf(road).map(([key]) => key)
    if (key && typeof after === 'string' && !keys.includes(key)) {
      keys.splice(keys.indexOf(pointKey(road, after)) + 1, 0, key)
      road = written(road, { pointOrder: keys })
    }
    road = written(road, { [key ? `path.${key}` : field]: value })
  }
  return road
}

/** A line for the eye and the pointer. The road itself is the server's. */
export function curveThrough(points: Vector[]): Vector3[] {
  const corners = points.map((point) => new Vector3(...point))
  if (corners.length < 2) return corners
  const curve = new CatmullRomCurve3([corners[0]!, ...corners, corners.at(-1)!], false, 'catmullrom')
  return curve.getPoints((corners.length + 1) * SAMPLES_PER_SPAN).slice(SAMPLES_PER_SPAN, -SAMPLES_PER_SPAN)
}
