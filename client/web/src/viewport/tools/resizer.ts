import { signal } from '@preact/signals'
import * as three from 'three'
import type { Fields, Vector } from '../../api/types'
import { type Editor, settings, toSteps } from '../../model/editor'
import { defaultsOf } from '../../model/fields'
import { localMatrix, tidy } from '../../model/transforms'
import type { LevelScene } from '../../scene/level-scene'
import type { Lens, Spot } from '../lens'
import type { DraggedNode, NodeDrag } from './node-drag'
import { SNAP_PIXELS, vertexNear } from './snapping'

const GRAB_PIXELS = 8
const LEAST_METRES = 0.01
/** In a box that shows smaller than this, the handles would hide the gizmo. */
const LEAST_PIXELS = 60
const TOOLS = ['select', 'translate', 'scale']

/** The middle of one face. */
export interface Handle {
  axis: number
  sign: number
  point: three.Vector3
  /** The size along its axis. */
  metres: number
}

/** A shape or a collider, as the box around it in its node's space. */
interface Sizable {
  box: three.Box3
  axes: number[]
  /** The fields that make it fill another box, which differs along `axis`. */
  fitted(box: three.Box3, axis: number): Partial<Fields>
}

/** Of a shape that fills a box. */
function shapeOrigin(box: three.Box3): three.Vector3 {
  return box.getCenter(new three.Vector3()).setY(box.min.y)
}

/** A shape's box, sphere or capsule keeps its share of the shape. The other colliders are made from it anyway. */
function stretchedCollider(node: Fields, axis: number, factor: number): Partial<Fields> {
  const stretched = (numbers: Vector) => tidy(numbers.with(axis, numbers[axis]! * factor) as Vector)
  if (!['box', 'sphere', 'capsule'].includes(node.collider ?? '') || !Number.isFinite(factor)) return {}
  const collider_offset = stretched(node.collider_offset!)
  if (node.collider === 'box') return { collider_offset, collider_size: stretched(node.collider_size!) }
  if (node.collider === 'capsule' && axis === 1)
    return { collider_offset, collider_height: node.collider_height! * factor }
  return { collider_offset }
}

function sizable(node: Fields): Sizable | undefined {
  const vector = (numbers: number[] = []) => new three.Vector3(...numbers)
  const sizeOf = (box: three.Box3) => box.getSize(new three.Vector3())
  const centreOf = (box: three.Box3) => box.getCenter(new three.Vector3())
  if (node.shape) {
    const size = vector(node.size)
    if (node.shape === 'plane') size.y = 0
    return {
      box: new three.Box3().setFromCenterAndSize(vector([0, size.y / 2, 0]), size),
      axes: node.shape === 'plane' ? [0, 2] : [0, 1, 2],
      fitted: (box, axis) => ({
        size: tidy(vector(node.size).setComponent(axis, sizeOf(box).getComponent(axis)).toArray()),
        translation: tidy(shapeOrigin(box).applyMatrix4(localMatrix(node)).toArray()),
        ...stretchedCollider(node, axis, sizeOf(box).getComponent(axis) / size.getComponent(axis)),
      }),
    }
  }
  const width = 2 * node.collider_radius!
  const sizes = {
    box: node.collider_size,
    sphere: [width, width, width],
    capsule: [width, node.collider_height!, width],
  }
  const size = sizes[node.collider as keyof typeof sizes]
  if (!size || !settings.showsGameplay.peek()) return undefined
  const fitted: Sizable['fitted'] = (box, axis) => {
    const [metres] = tidy<[number]>([sizeOf(box).getComponent(axis)])
    const collider_offset = tidy(centreOf(box).toArray())
    if (node.collider === 'box') return { collider_offset, collider_size: tidy(sizeOf(box).toArray()) }
    if (node.collider === 'capsule' && axis === 1) return { collider_offset, collider_height: metres }
    return { collider_offset, collider_radius: metres / 2 }
  }
  return {
    box: new three.Box3().setFromCenterAndSize(vector(node.collider_offset), vector(size)),
    axes: [0, 1, 2],
    fitted,
  }
}

/** A handle on each face of the selected shape or collider, which moves that face and leaves the opposite one. */
export class Resizer {
  /** The handle that is pointed at or dragged. */
  readonly active = signal<Pick<Handle, 'axis' | 'sign'> | undefined>(undefined)
  private gesture?: {
    dragged: DraggedNode
    children: DraggedNode[]
    handle: Handle
    sizable: Sizable
    world: three.Matrix4
    grip: number
  }

  constructor(
    private readonly editor: Editor,
    private readonly scene: LevelScene,
    private readonly lens: Lens,
    private readonly drag: NodeDrag,
  ) {}

  private subject() {
    const { editor } = this
    if (editor.selection.peek().size !== 1 || !TOOLS.includes(editor.tool.peek()) || editor.pick.peek())
      return
    const placed = this.scene.nodes.get(this.drag.movable()[0] ?? '')
    if (!placed?.isVisible || !(placed.node.shape ?? placed.node.collider)) return
    const found = sizable({ ...defaultsOf(editor.session.schema, 'node'), ...placed.node })
    return found && { sizable: found, world: placed.world.clone() }
  }

  handles(): Handle[] {
    const subject = this.subject()
    if (!subject) return []
    const { sizable, world } = subject
    const { box, axes } = sizable
    const centre = box.getCenter(new three.Vector3())
    const [least, most] = [box.min.clone().applyMatrix4(world), box.max.clone().applyMatrix4(world)]
    if (!this.gesture && least.distanceTo(most) < LEAST_PIXELS * this.lens.pixelAt(least)) return []
    const origin = new three.Vector3().setFromMatrixPosition(world)
    const handles = axes.flatMap((axis) =>
      [-1, 1].map((sign) => {
        const place = (sign < 0 ? box.min : box.max).getComponent(axis)
        const metres = box.max.getComponent(axis) - box.min.getComponent(axis)
        return { axis, sign, metres, point: centre.clone().setComponent(axis, place).applyMatrix4(world) }
      }),
    )
    const hasGizmo = this.editor.tool.peek() !== 'select'
    // One that points at the eye cannot be pulled, and one at the origin would hide the gizmo's middle.
    return handles.filter(({ axis, point }) => {
      const direction = new three.Vector3().setFromMatrixColumn(world, axis).normalize()
      const place = point.clone().project(this.lens.camera)
      const isEndOn =
        Math.abs(direction.dot(this.lens.ray(new three.Vector2(place.x, place.y)).direction)) > 0.98
      return !isEndOn && !(hasGizmo && point.distanceTo(origin) < 1e-6)
    })
  }

  private at(spot: Spot): Handle | undefined {
    return this.handles().find(({ point }) => {
      const shown = this.lens.project(point)
      return shown && Math.hypot(shown.x - spot.x, shown.y - spot.y) < GRAB_PIXELS
    })
  }

  /** Says whether a handle is at the pointer. */
  hover(spot: Spot): boolean {
    const [handle, before] = [this.at(spot), this.active.peek()]
    if (handle?.axis !== before?.axis || handle?.sign !== before?.sign) this.active.value = handle
    return handle !== undefined
  }

  /** Starts a drag of the handle that is pointed at. */
  grab(ray: three.Ray): boolean {
    const active = this.active.peek()
    const handle = this.handles().find(({ axis, sign }) => axis === active?.axis && sign === active.sign)
    const subject = this.subject()
    if (!handle || !subject) return false
    const [id = ''] = this.drag.movable()
    const below = this.editor.level.get(id)?.shape ? this.editor.level.childSet(id) : []
    const [dragged, ...children] = this.drag.begin([id, ...below], () => this.end(false))
    this.gesture = {
      ...subject,
      dragged: dragged!,
      children,
      handle,
      grip: alongAxis(handle, subject.world, ray),
    }
    return true
  }

  move(ray: three.Ray, togglesSnapping: boolean) {
    if (!this.gesture) return
    const { dragged, children, handle, sizable, world, grip } = this.gesture
    const { axis, sign, point } = handle
    const direction = new three.Vector3().setFromMatrixColumn(world, axis)
    const metresPerUnit = direction.length()
    direction.normalize()
    let travel = alongAxis(handle, world, ray) - grip
    let least = LEAST_METRES
    if (settings.snaps.peek() !== togglesSnapping) {
      const vertex =
        settings.snapTarget.peek() !== 'grid' &&
        vertexNear(this.scene, this.lens, ray, SNAP_PIXELS, new Set([dragged.id]))
      const reached = point.dot(direction)
      // A face that is square to the level goes to a grid line. Any other gives a size of whole steps.
      const isSquare = Math.max(...direction.toArray().map(Math.abs)) > 1 - 1e-6
      const from = isSquare ? reached : sign * handle.metres * metresPerUnit
      travel = vertex ? vertex.dot(direction) - reached : toSteps(new three.Vector3(from + travel)).x - from
      least = Math.min(settings.snapMetres.peek() / metresPerUnit, handle.metres)
    }
    const wanted = handle.metres + (sign * travel) / metresPerUnit
    const metres = wanted < LEAST_METRES ? least : wanted
    const box = sizable.box.clone()
    const [moved, fixed] = sign < 0 ? [box.min, box.max] : [box.max, box.min]
    moved.setComponent(axis, fixed.getComponent(axis) + sign * metres)
    if (Math.abs(metres - handle.metres) < 1e-6) return this.drag.move(new Map())
    // A shape's origin goes with its faces, and what hangs on it stays where it is.
    const shift = shapeOrigin(box)
    const back = ({ id, node }: DraggedNode) =>
      [
        id,
        { translation: tidy(new three.Vector3(...(node.translation ?? [])).sub(shift).toArray()) },
      ] as const
    this.drag.move(
      new Map([
        [dragged.id, sizable.fitted(box, axis)],
        ...(shift.length() > 1e-6 ? children.map(back) : []),
      ]),
    )
  }

  end(writes: boolean) {
    if (!this.gesture) return
    this.gesture = this.active.value = undefined
    this.drag.end(writes)
  }
}

/** How far from a handle, along its axis, a ray passes nearest. */
function alongAxis({ axis, point }: Handle, world: three.Matrix4, ray: three.Ray): number {
  const direction = new three.Vector3().setFromMatrixColumn(world, axis).normalize()
  const [apart, cosine] = [ray.origin.clone().sub(point), direction.dot(ray.direction)]
  return (apart.dot(direction) - cosine * apart.dot(ray.direction)) / Math.max(1 - cosine ** 2, 1e-6)
}
