// A road's points, which are a map so that they merge one by one.

import { CatmullRomCurve3, Vector3 } from 'three'
import type { Fields, Vector } from '../api/types'

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz'
const BASE = BigInt(DIGITS.length)
const SHORTEST_KEY = 3
/** So that two people who add a point at one place each keep theirs. */
const RANDOM_DIGITS = 3
export const SAMPLES_PER_SPAN = 12

/** In order. */
export function pathOf(road: Fields | undefined): [string, Vector][] {
  return Object.entries((road?.path ?? {}) as Record<string, Vector>).sort(([a], [b]) => (a < b ? -1 : 1))
}

/** A line for the eye and the pointer. The road itself is the server's. */
export function curveThrough(points: Vector[]): Vector3[] {
  const corners = points.map((point) => new Vector3(...point))
  if (corners.length < 2) return corners
  const curve = new CatmullRomCurve3([corners[0]!, ...corners, corners.at(-1)!], false, 'catmullrom')
  return curve.getPoints((corners.length + 1) * SAMPLES_PER_SPAN).slice(SAMPLES_PER_SPAN, -SAMPLES_PER_SPAN)
}

/** A key that sorts after `low` and before `high`. Keys at the ends stay short. */
export function keyBetween(low = '', high?: string): string {
  const numberOf = (key: string, width: number) =>
    [...key.padEnd(width, '0').slice(0, width)].reduce(
      (number, letter) =>
        number * BASE +
        BigInt(
          Math.max(
            0,
            [...DIGITS].findLastIndex((digit) => digit <= letter),
          ),
        ),
      0n,
    )
  for (let width = SHORTEST_KEY; width <= Math.max(low.length, high?.length ?? 0) + SHORTEST_KEY; width++) {
    const [from, to] = [
      numberOf(low, width),
      high === undefined ? BASE ** BigInt(width) : numberOf(high, width),
    ]
    let number =
      low && high === undefined ? from + 1n : !low && high !== undefined ? to - 1n : (from + to) / 2n
    if (number <= from || number >= to) continue
    let key = ''
    for (; key.length < width; number /= BASE) key = DIGITS[Number(number % BASE)]! + key
    for (const byte of crypto.getRandomValues(new Uint8Array(RANDOM_DIGITS)))
      key += DIGITS[byte % DIGITS.length]!
    if (low < key && (high === undefined || key < high)) return key
  }
  // Keys that a script chose may have letters that are no digits.
  if (low && (high === undefined || `${low}V` < high)) return `${low}V`
  throw new Error(
    `No key sorts between “${low}” and “${high}”. Give this road's points keys such as a0 and a1.`,
  )
}
