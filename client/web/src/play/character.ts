// The walker: a capsule that hovers a step above its feet, which rest on the highest floor within reach.

import { Box3, Line3, MathUtils, type Triangle, Vector3 } from 'three'
import { ExtendedTriangle } from 'three-mesh-bvh'

export const RADIUS = 0.3
export const HEIGHT = 1.8
export const STEP = 0.4
const EYE = 1.6
/** Half the side of the square that it stands on. The corners are inside the capsule's radius. */
const FOOT = 0.2
const STEEPEST = Math.cos(MathUtils.degToRad(50))
const GRAVITY = 20
const JUMP_HEIGHT = 1.1
const FASTEST_FALL = 50
/** How quickly it comes to the speed that is asked for, and the eye to a new step, per second. */
const RESPONSE = { ground: 14, air: 2.5, eye: 14 }
/** A jump still works this long after the ground has gone. */
const GRACE_SECONDS = 0.12
const TICK_SECONDS = 1 / 120
/** Less than the radius, so that nothing is passed through, however thin. */
const LONGEST_STRIDE = 0.12
const PUSHES = 4
/** Overlap that is left after pushing means that the gap is too small. */
const SQUEEZE = 0.03
/** Overlap that counts as none. */
const SLACK = 1e-4

/** Whatever blocks the way. */
export interface Collider {
  /** Visits at least the triangles that touch `box`, in world space. Each is the visitor's until it returns. */
  triangles(box: Box3, visit: (triangle: Triangle) => void): void
}

export interface Intent {
  /** Level, in metres a second. */
  velocity: Vector3
  jumps: boolean
}

const [reach, axis] = [new Box3(), new Line3()]
const [lastPush, crease] = [new Vector3(), new Vector3()]
const [onFace, onAxis, push, normal] = [new Vector3(), new Vector3(), new Vector3(), new Vector3()]

/** The same, as a walker of `size` times the usual height finds it. */
export function scaledCollider(collider: Collider, size: number): Collider {
  const grown = new Box3()
  return {
    triangles(box, visit) {
      grown.copy(box)
      for (const corner of [grown.min, grown.max]) corner.multiplyScalar(size)
      collider.triangles(grown, (triangle) => {
        for (const corner of [triangle.a, triangle.b, triangle.c]) corner.divideScalar(size)
        visit(triangle)
      })
    },
  }
}

export class Character {
  readonly feet = new Vector3()
  readonly velocity = new Vector3()
  isGrounded = false
  private secondsInAir = 0
  /** How far the eye is behind after a step up or down. */
  private eyeLag = 0
  private overlap = 0
  /** The first `faceCount` are the triangles around it. */
  private readonly faces: ExtendedTriangle[] = []
  private faceCount = 0

  constructor(private readonly collider: Collider) {}

  get eye(): Vector3 {
    return this.feet.clone().setY(this.feet.y + EYE + this.eyeLag)
  }

  put(feet: Vector3) {
    this.feet.copy(feet)
    this.velocity.setScalar(0)
    this.isGrounded = true
    this.secondsInAir = this.eyeLag = this.overlap = 0
  }

  /** The highest place to stand that is at most `depth` below `top`, with room for the whole body. */
  placeBelow(top: Vector3, depth: number): Vector3 | undefined {
    const floors = new Set<number>()
    reach.set(top, top).expandByVector(push.set(FOOT, 0, FOOT)).min.y -= depth
    this.collider.triangles(reach, (face) => floors.add(floorOf(face, top)))
    const within = [...floors].filter((height) => height <= top.y && height >= top.y - depth)
    for (const height of within.sort((first, second) => second - first)) {
      const feet = top.clone().setY(height)
      this.gather(feet)
      const isTop = this.floor(feet) <= height
      if (isTop && this.deepest(feet) < SLACK) return feet
    }
    return undefined
  }

  advance(seconds: number, intent: Intent) {
    for (let left = seconds; left > 0;) {
      const tick = Math.min(left, TICK_SECONDS, LONGEST_STRIDE / this.velocity.length())
      this.accelerate(tick, intent)
      this.move(tick)
      left -= tick
    }
  }

  private accelerate(seconds: number, { velocity: wanted, jumps }: Intent) {
    const { velocity } = this
    const fall = Math.max(velocity.y - GRAVITY * seconds, -FASTEST_FALL)
    velocity
      .lerp(wanted, 1 - Math.exp(-seconds * (this.isGrounded ? RESPONSE.ground : RESPONSE.air)))
      .setY(fall)
    this.eyeLag *= Math.exp(-seconds * RESPONSE.eye)
    this.secondsInAir = this.isGrounded ? 0 : this.secondsInAir + seconds
    if (!jumps || this.secondsInAir > GRACE_SECONDS) return
    velocity.y = Math.sqrt(2 * GRAVITY * JUMP_HEIGHT)
    this.isGrounded = false
    this.secondsInAir = Infinity
  }

  private move(seconds: number) {
    const { feet, velocity } = this
    const [start, wasGrounded, falling] = [feet.clone(), this.isGrounded, velocity.y * seconds]
    this.gather(feet.addScaledVector(velocity, seconds))
    let [isHeldUp, isOnFloor, rise, overlap] = [false, false, 0, 0]
    // A floor may lift it a little into something, from where it is pushed out again.
    for (let round = 0; round < PUSHES; round++) {
      isHeldUp = this.pushOut() || isHeldUp
      const [floor, height] = [this.floor(feet), feet.y]
      // It keeps to the ground on the way down stairs and slopes.
      isOnFloor = floor >= height - (wasGrounded ? STEP : 0)
      if (isOnFloor) this.stepOnto(floor)
      rise += feet.y - height
      overlap = this.deepest(feet)
      if (overlap < SLACK || overlap > SQUEEZE) break
    }
    // It never rests in anything, since the way out of that could be barred.
    if (overlap > Math.max(SLACK, this.overlap + 1e-6)) {
      this.isGrounded ||= velocity.y <= 0
      feet.copy(start)
      velocity.setScalar(0)
      return
    }
    this.overlap = overlap
    if (isOnFloor) this.eyeLag = MathUtils.clamp(this.eyeLag - rise - falling, -STEP, STEP)
    // Between two steep faces there is no floor, but there must be a way out.
    const isWedged = isHeldUp && falling < 0 && feet.y - start.y > falling / 10
    this.isGrounded = (isOnFloor && velocity.y <= 0) || isWedged
    if (this.isGrounded) velocity.y = 0
  }

  /** One floor may bring the next within a step. To rest between them is to be stuck if that has no headroom. */
  private stepOnto(floor: number) {
    const { feet } = this
    const isUp = floor > feet.y + 1e-3
    feet.y = floor
    const next = isUp ? this.floor(feet) : floor
    if (next <= floor) return
    this.gather(feet.clone().setY(next))
    this.stepOnto(next)
  }

  private gather(feet: Vector3) {
    const margin = RADIUS + LONGEST_STRIDE
    reach.set(feet, feet).expandByVector(push.set(margin, STEP, margin)).max.y += HEIGHT
    this.faceCount = 0
    this.collider.triangles(reach, (triangle) => {
      if (!reach.intersectsTriangle(triangle)) return
      const face = (this.faces[this.faceCount++] ??= new ExtendedTriangle())
      face.copy(triangle).needsUpdate = true
    })
  }

  /** The highest floor that is at most a step above the feet. */
  private floor(feet: Vector3): number {
    let highest = -Infinity
    for (let index = 0; index < this.faceCount; index++) {
      const height = floorOf(this.faces[index]!, feet)
      if (height > highest && height <= feet.y + STEP + 1e-3) highest = height
    }
    return highest
  }

  /** How deep the capsule is in what it overlaps most. `push` is left pointing out of that. */
  private deepest(feet: Vector3): number {
    axis.start.copy(feet).y += STEP + RADIUS
    axis.end.copy(feet).y += HEIGHT - RADIUS
    let nearest = RADIUS
    for (let index = 0; index < this.faceCount; index++) {
      const face = this.faces[index]!
      const distance = face.closestPointToSegment(axis, onFace, onAxis)
      if (!(distance < nearest)) continue
      nearest = distance
      if (distance > 0) push.subVectors(onAxis, onFace).divideScalar(distance)
      else face.getNormal(push)
    }
    return RADIUS - nearest
  }

  /** Moves out of walls and ceilings, and slides along them. Says whether something bore it from below. */
  private pushOut(): boolean {
    const { feet, velocity } = this
    let isHeldUp = false
    for (let round = 0; round < PUSHES; round++) {
      let depth = this.deepest(feet)
      if (depth < 1e-5) break
      const [level, rising] = [Math.hypot(push.x, push.z), Math.max(velocity.y, 0)]
      // Walking into a steep face must not climb it, nor an overhang press the feet into the floor.
      const isSideways = level > 0.2 && (this.isGrounded || (push.y > 0 && rising > 0))
      if (isSideways) {
        push.setY(0).divideScalar(level)
        depth /= level
      }
      // In a narrowing gap each side would push it into the other, so it goes back along the side that it last met.
      const opposed = round > 0 ? Math.min(push.dot(lastPush), 0) : 0
      const along = Math.sqrt(1 - opposed * opposed)
      crease.copy(push).addScaledVector(lastPush, -opposed).divideScalar(along)
      if (opposed < 0 && !(depth < along * LONGEST_STRIDE)) break
      feet.addScaledVector(crease, depth / along)
      lastPush.copy(push)
      push.copy(crease)
      velocity.addScaledVector(push, -Math.min(velocity.dot(push), 0))
      velocity.y = Math.min(velocity.y, rising)
      isHeldUp ||= push.y > 0
    }
    return isHeldUp
  }
}

/** The highest point of a face under the feet, if the face is level enough to stand on, from either side. */
function floorOf(face: Triangle, feet: Vector3): number {
  if (Math.abs(face.getNormal(normal).y) < STEEPEST) return -Infinity
  let corners = [face.a, face.b, face.c]
  for (const side of ['x', 'z'] as const) {
    for (const sign of [1, -1]) {
      const inside = (point: Vector3) => FOOT - sign * (point[side] - feet[side])
      const kept = []
      for (const [index, from] of corners.entries()) {
        const to = corners[(index + 1) % corners.length]!
        const [near, far] = [inside(from), inside(to)]
        if (near >= 0) kept.push(from)
        if (near * far < 0) kept.push(from.clone().lerp(to, near / (near - far)))
      }
      corners = kept
    }
  }
  return Math.max(...corners.map(({ y }) => y))
}
