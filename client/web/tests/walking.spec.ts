// The walker's physics, with no browser.

import { expect, test } from '@playwright/test'
import { BoxGeometry, type BufferGeometry, MathUtils, PlaneGeometry, Triangle, Vector3 } from 'three'
import { Character, HEIGHT, RADIUS, type Collider } from '../src/play/character'

const FRAME = 1 / 60

const floor = (height = 0) => new PlaneGeometry(200, 200).rotateX(-Math.PI / 2).translate(0, height, 0)
/** A block that begins at `from` along X and stands on `base`. */
const block = (from: number, length: number, height: number, base = 0) =>
  new BoxGeometry(length, height, 20).translate(from + length / 2, base + height / 2, 0)
/** A slope that rises along X from `from`. */
const ramp = (degrees: number, from = 1) =>
  new PlaneGeometry(40, 40, 30, 30)
    .rotateX(-Math.PI / 2)
    .translate(20, 0, 0)
    .rotateZ(MathUtils.degToRad(degrees))
    .translate(from, 0, 0)

function solid(shapes: BufferGeometry[]): Collider {
  const all = shapes.flatMap((shape) => {
    const corners = shape.toNonIndexed().getAttribute('position')
    const face = (at: number) => new Triangle().setFromAttributeAndIndices(corners, at, at + 1, at + 2)
    return Array.from({ length: corners.count / 3 }, (_, index) => face(3 * index))
  })
  const touches = (face: Triangle, from: number, to: number) =>
    Math.max(face.a.x, face.b.x, face.c.x) >= from && Math.min(face.a.x, face.b.x, face.c.x) <= to
  return {
    triangles: (box, visit) => all.forEach((face) => touches(face, box.min.x, box.max.x) && visit(face)),
  }
}

interface Way {
  from?: number[]
  velocity?: number[]
  seconds?: number
  jumps?: boolean
  frame?: number
}

function walk(shapes: BufferGeometry[], way: Way = {}) {
  const { from = [0, 0, 0], velocity = [4, 0, 0], seconds = 2, jumps = false, frame = FRAME } = way
  const character = new Character(solid(shapes))
  let [highest, framesInAir] = [-Infinity, 0]
  character.put(new Vector3(...from))
  for (let step = 0; step < Math.round(seconds / frame); step++) {
    character.advance(frame, { velocity: new Vector3(...velocity), jumps })
    highest = Math.max(highest, character.feet.y)
    framesInAir += Number(!character.isGrounded)
  }
  return { ...character.feet, highest, framesInAir, character }
}

test('a wall stops the walker at any speed and frame rate, and it slides along', () => {
  const sheet = new PlaneGeometry(200, 10).rotateY(Math.PI / 2).translate(2, 0, 0)
  for (const frame of [1 / 240, FRAME, 0.25]) {
    const { x, y, z } = walk([floor(), sheet], { velocity: [40, 0, 3], frame })
    expect([x, y]).toEqual([expect.closeTo(2 - RADIUS, 2), expect.closeTo(0)])
    expect(z).toBeGreaterThan(5)
  }
})

test('stairs are walked up and down without leaving them, and a higher ledge takes a jump', () => {
  const stairs = [floor(), ...[1, 2, 3, 4, 5].map((step) => block(step * 0.35 + 1, 30, step * 0.35))]
  expect(walk(stairs)).toMatchObject({ y: expect.closeTo(1.75), framesInAir: 0 })
  const down = walk(stairs, { from: [5, 1.75, 0], velocity: [-8, 0, 0] })
  expect(down).toMatchObject({ y: expect.closeTo(0), framesInAir: 0 })
  for (const height of [0.45, 0.6, 1]) {
    expect(walk([floor(), block(2, 30, height)]).highest).toBeCloseTo(0)
    expect(walk([floor(), block(2, 30, height)], { jumps: true }).x).toBeGreaterThan(3)
  }
  expect(walk([floor(), block(2, 30, 2)], { jumps: true }).x).toBeCloseTo(2 - RADIUS, 2)
})

test('a gentle slope is climbed and stood on, and a steep one is neither', () => {
  expect(walk([floor(), ramp(45)])).toMatchObject({ x: expect.closeTo(7.7, 1), framesInAir: 0 })
  expect(walk([ramp(45)], { from: [5, 4.2, 0], velocity: [0, 0, 0] }).x).toBeCloseTo(5, 5)
  for (const degrees of [55, 70]) {
    expect(walk([floor(), ramp(degrees)], { seconds: 5, jumps: true }).highest).toBeLessThan(1.3)
    const from = [3, 2 * Math.tan(MathUtils.degToRad(degrees)) + 0.5, 0]
    expect(walk([floor(), ramp(degrees)], { from, velocity: [0, 0, 0] }).y).toBeCloseTo(0)
  }
})

test('a long fall ends on a floor with no thickness', () => {
  expect(walk([floor()], { from: [0, 300, 0], velocity: [0, 0, 0], seconds: 9, frame: 0.25 }).y).toBeCloseTo(
    0,
  )
})

test('a ceiling ends a jump, and a gap that is too low is not entered', () => {
  const roofed = walk([floor(), block(-10, 40, 1, 2.2)], { jumps: true })
  expect(roofed.highest).toBeCloseTo(2.2 - HEIGHT, 1)
  expect(roofed.x).toBeGreaterThan(6)
  expect(walk([floor(), block(2, 30, 1, 1.5)]).x).toBeLessThan(2)
  expect(walk([floor(), block(2, 30, 0.35), block(-10, 40, 1, 2)]).x).toBeLessThan(2)
  expect(walk([floor(), block(2, 30, 1, 1.85)]).x).toBeGreaterThan(6)
})

test('a walker who is wedged between steep faces can jump', () => {
  const gully = [ramp(60, 0), ramp(60, 0).rotateY(Math.PI)]
  const { character, y } = walk(gully, { from: [0, 1, 0], velocity: [0, 0, 0] })
  character.advance(0.3, { velocity: new Vector3(), jumps: true })
  expect(character.feet.y).toBeGreaterThan(y + 1)
})

test('a walker who has run into a narrowing gap can turn away from it', () => {
  for (const degrees of [2, 5, 15, 40]) {
    const side = (sign: number) =>
      new PlaneGeometry(60, 10)
        .translate(-30, 0, 0)
        .rotateY(MathUtils.degToRad(sign * degrees))
        .translate(20, 0, 0)
    const { character, x } = walk([floor(), side(1), side(-1)], { velocity: [8, 0, 0], seconds: 3 })
    expect(x).toBeCloseTo(20 - RADIUS / Math.sin(MathUtils.degToRad(degrees)), 1)
    character.advance(1, { velocity: new Vector3(-2, 0, 3), jumps: false })
    expect(character.feet.x, `${degrees}°`).toBeLessThan(x - 1)
  }
})

test('a place to start has a floor and headroom', () => {
  const character = new Character(solid([floor(), block(2, 4, 0.2, 1), block(8, 1, 9)]))
  const below = (x: number, y: number) => character.placeBelow(new Vector3(x, y, 0), 20)?.y
  expect([below(0, 5), below(4, 5)]).toEqual([expect.closeTo(0), expect.closeTo(1.2)])
  expect([below(4, 0.5), below(7.9, 5), below(500, 5)]).toEqual([undefined, undefined, undefined])
})

test('no run through a cluttered room leaves it, or ends stuck', () => {
  // In these it was wedged in a narrowing gap, or caught between two floors under an overhang.
  const onceStuck = [16, 267, 650, 804, 892, 943, 1441, 1650, 2100, 2208, 2978, 3650, 4978]
  for (const seed of [1, 2, 3, 4, 5, 6, ...onceStuck]) {
    const random = (low: number, high: number) => low + (high - low) * MathUtils.seededRandom()
    MathUtils.seededRandom(seed)
    const clutter = Array.from({ length: 14 }, () =>
      new BoxGeometry(random(0.05, 2), random(0.05, 2), random(0.05, 2))
        .rotateX(random(0, 3))
        .rotateZ(random(0, 3))
        .translate(random(-4, 4), random(0, 2), random(-4, 4)),
    )
    const character = new Character(solid([new BoxGeometry(8, 6, 8).translate(0, 3, 0), ...clutter]))
    character.put(new Vector3(0, 4, 0))
    let lately = 0
    for (let turn = 0; turn < 40; turn++) {
      const from = character.feet.clone()
      const velocity = new Vector3().setFromCylindricalCoords(8, random(0, 7), 0)
      character.advance(0.4, { velocity, jumps: random(0, 1) < 0.4 })
      const { x, y, z } = character.feet
      expect(Math.max(Math.abs(x), Math.abs(z)) < 3.75 && y > -0.01 && y < 4.25, `seed ${seed}`).toBe(true)
      if (turn >= 30) lately += from.distanceTo(character.feet)
    }
    expect(lately, `seed ${seed}`).toBeGreaterThan(1)
  }
})
