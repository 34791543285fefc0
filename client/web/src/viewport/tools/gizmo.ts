import { signal } from '@preact/signals'
import * as three from 'three'
import { TransformControls } from 'three/addons/controls/TransformControls.js'
import type { Fields, Id } from '../../api/types'
import { type Editor, settings, toSteps } from '../../model/editor'
import { localMatrix, movedBy, tidy } from '../../model/transforms'
import type { LevelScene } from '../../scene/level-scene'
import type { Instance } from '../../scene/world/scatter'
import type { Lens } from '../lens'
import { InstanceDrag } from './instance-drag'
import type { DraggedNode, NodeDrag } from './node-drag'
import {
  SNAP_PIXELS,
  groundUnder,
  nearestVertex,
  pivotOf,
  subtrees,
  surfaceAlong,
  vertexNear,
} from './snapping'

const SNAP_RADIANS = Math.PI / 12
const SNAP_SCALE = 0.1
const MODES = ['translate', 'rotate', 'scale'] as const
const AXES = ['x', 'y', 'z'] as const

interface GizmoDrag {
  /** The pivot, and the box around the nodes, when they were picked up. */
  start: three.Object3D
  bounds: three.Box3
  dragged: DraggedNode[]
  moving: ReadonlySet<Id>
  /** How far the nodes have been moved. */
  offset: three.Vector3
  /** For a press on the nodes themselves, their vertex that was nearest. */
  grip?: three.Vector3
  instanceDrag?: InstanceDrag
}

/** Moves, turns and scales the selection. */
export class Gizmo {
  readonly overlay = new three.Scene()
  /** The vertex that a drag has snapped to. */
  readonly snappedTo = signal<three.Vector3 | undefined>(undefined)
  private readonly pivot = new three.Object3D()
  private handles?: TransformControls
  private gesture?: GizmoDrag

  constructor(
    private readonly editor: Editor,
    private readonly scene: LevelScene,
    private readonly lens: Lens,
    private readonly drag: NodeDrag,
  ) {}

  /** Made when first needed, since its geometry would state up the first frame. */
  private get controls(): TransformControls {
    if (!this.handles) {
      this.handles = new TransformControls(this.lens.camera)
      this.handles.size = 0.85
      this.handles.setColors('#f2555a', '#5bd16a', '#4a9dff', '#ffd25e')
      this.overlay.add(this.pivot, this.handles.getHelper())
    }
    this.handles.camera = this.lens.camera
    return this.handles
  }

  compile(renderer: three.WebGLRenderer) {
    renderer.compile(this.controls.getHelper(), this.lens.camera, this.overlay)
  }

  get isShown() {
    return this.handles?.object !== undefined
  }

  draw(renderer: three.WebGLRenderer) {
    if (this.isShown) renderer.render(this.overlay, this.controls.camera)
  }

  private movableInstance(): Instance | undefined {
    const { editor } = this
    const instance = editor.canEdit.peek()
      ? this.scene.landscape.find(editor.toolState.instance.peek())
      : undefined
    return instance && !editor.lockedBy(instance.scatter) ? instance : undefined
  }

  /** Goes to the selection. */
  update() {
    if (this.gesture) return
    const tool = this.editor.tool.peek()
    const ids = this.drag.movable()
    const active = this.scene.nodes.get(ids.at(-1) ?? '')
    const [instance, mode] = [this.movableInstance(), MODES.find((mode) => mode === tool)]
    const world = (active ?? instance)?.world
    if (!world || !mode || this.editor.pick.peek()) {
      this.handles?.detach()
      return
    }
    const { position, quaternion, scale } = this.pivot
    world.decompose(position, quaternion, scale)
    if (instance ?? !Number.isFinite(quaternion.w)) quaternion.identity()
    quaternion.normalize()
    scale.setScalar(1)
    // An instance turns about its own Y alone.
    this.controls.showX = this.controls.showZ = !instance || mode !== 'rotate'
    if (!instance) position.copy(pivotOf(this.scene, ids))
    this.controls.attach(this.pivot).setMode(mode)
    this.controls.setSpace(settings.isLocal.peek() ? 'local' : 'world')
  }

  /** `place` is in clip space. Says whether another handle is now lit. */
  hover(place: three.Vector2): boolean {
    if (!this.isShown) return false
    const before = this.controls.axis
    this.overlay.updateMatrixWorld()
    this.controls.pointerHover(pointerAt(place, 0))
    return before !== this.controls.axis
  }

  /** Starts a drag of the handle that is lit. While it snaps to other things, the selection itself is a handle. */
  grab(place: three.Vector2): boolean {
    if (!this.isShown) return false
    const { controls, scene } = this
    const ids = this.drag.movable()
    const moving = subtrees(scene, ids)
    let grip
    if (!controls.axis) {
      const isFree =
        controls.mode === 'translate' && settings.snaps.peek() && settings.snapTarget.peek() !== 'grid'
      const hit = isFree ? surfaceAlong(scene, this.lens.ray(place)) : undefined
      if (!hit || !moving.has(hit.owner!.id)) return false
      grip = nearestVertex(scene, moving, hit.point)
      controls.axis = this.lens.camera instanceof three.OrthographicCamera ? 'XYZ' : 'XZ'
    }
    this.overlay.updateMatrixWorld()
    controls.pointerDown(pointerAt(place, 0))
    const instance = this.movableInstance()
    this.gesture = {
      start: this.pivot.clone(),
      bounds: scene.bounds(ids),
      dragged: this.drag.begin(ids, () => this.end(false)),
      moving,
      offset: new three.Vector3(),
      grip,
      instanceDrag: instance && new InstanceDrag(this.editor, instance),
    }
    return true
  }

  move(place: three.Vector2, togglesSnapping: boolean) {
    const { controls, pivot, gesture } = this
    if (!gesture) return
    const snaps = settings.snaps.peek() !== togglesSnapping
    controls.setRotationSnap(snaps ? SNAP_RADIANS : null)
    controls.setScaleSnap(snaps ? SNAP_SCALE : null)
    controls.pointerMove(pointerAt(place, -1))
    if (controls.mode === 'translate') {
      const free = pivot.position.clone().sub(gesture.start.position)
      this.snappedTo.value = undefined
      gesture.offset = snaps ? this.snapped(gesture, free, this.lens.ray(place)) : free
      pivot.position.addVectors(gesture.start.position, gesture.offset)
    }
    pivot.updateMatrix()
    gesture.instanceDrag?.move(pivot, controls.mode)
    const change = pivot.matrix.clone().multiply(gesture.start.matrix.clone().invert())
    this.drag.move(new Map(gesture.dragged.map((node) => [node.id, this.transformed(node, change)])))
  }

  /** What Snap makes of a move by `offset`. */
  private snapped(gesture: GizmoDrag, offset: three.Vector3, ray: three.Ray): three.Vector3 {
    const { scene } = this
    const { dragged, moving, bounds, grip, start } = gesture
    const target = dragged.length > 0 ? settings.snapTarget.peek() : 'grid'
    const axis = this.controls.axis ?? ''
    const isOnArrow = axis.length === 1
    if (target === 'vertex') {
      const vertex = (this.snappedTo.value = vertexNear(scene, this.lens, ray, SNAP_PIXELS, moving))
      if (!vertex) return offset
      // The scene shows the nodes where the last move left them.
      scene.update()
      const source =
        grip ?? nearestVertex(scene, moving, vertex.clone().add(gesture.offset)).sub(gesture.offset)
      return grip ? vertex.clone().sub(source) : this.alongHandle(vertex.clone().sub(source), start)
    }
    if (target === 'surface') {
      if (axis === 'Y') return offset
      const moved = bounds.clone().translate(offset)
      const hit = isOnArrow ? groundUnder(scene, moved, moving) : surfaceAlong(scene, ray, moving)
      if (!hit) return offset
      if (isOnArrow) return offset.setY(hit.point.y - bounds.min.y)
      return hit.point.clone().sub(contactOf(bounds, hit.normal))
    }
    // One node goes to the grid. Several go by whole steps, so that those on the grid stay on it.
    const [only] = dragged
    const isAbsolute = dragged.length <= 1 && !settings.isLocal.peek() && !this.editor.prefabs.root.peek()
    if (!isAbsolute) return this.alongHandle(offset, start, toSteps)
    const origin = only
      ? new three.Vector3(...(only.node.translation ?? [])).applyMatrix4(only.space)
      : start.position
    return this.alongHandle(toSteps(offset.add(origin)).sub(origin), start)
  }

  /** As much of a move as the handle in use allows. `adjust` gets it in the handles' own axes. */
  private alongHandle(offset: three.Vector3, start: three.Object3D, adjust?: typeof toSteps): three.Vector3 {
    const axes = this.controls.axis ?? ''
    const turn = settings.isLocal.peek() ? start.quaternion : new three.Quaternion()
    offset.applyQuaternion(turn.clone().invert())
    for (const axis of AXES) if (!axes.includes(axis.toUpperCase())) offset[axis] = 0
    // In a view along an axis, the middle handle has no say in depth.
    if (axes === 'XYZ' && this.lens.camera instanceof three.OrthographicCamera) {
      offset.projectOnPlane(
        this.lens.camera
          .getWorldDirection(new three.Vector3())
          .round()
          .applyQuaternion(turn.clone().invert()),
      )
    }
    return (adjust?.(offset) ?? offset).applyQuaternion(turn)
  }

  /** The fields that differ once `change`, which is in the world, is made. */
  private transformed({ id, node, space }: DraggedNode, change: three.Matrix4): Partial<Fields> {
    const { translation, rotation } = movedBy(node, space, change)
    const fields: Partial<Fields> = translation ? { translation } : {}
    const { mode } = this.controls
    if (mode === 'rotate' && rotation) fields.rotation = rotation
    if (mode !== 'scale' || this.pivot.scale.equals(new three.Vector3(1, 1, 1))) return fields
    const isAlone = this.gesture!.dragged.length === 1
    const factors = isAlone ? this.pivot.scale : stretchOf(change, localMatrix(node).premultiply(space))
    // A shape takes a new size, so that its steps and its textures keep theirs. What hangs on it needs a scale.
    const isBare =
      this.editor.level.childSet(id).size === 0 && !['box', 'sphere', 'capsule'].includes(node.collider ?? '')
    const field = node.shape && isBare && Math.min(...factors) > 0 ? 'size' : 'scale'
    fields[field] = tidy(new three.Vector3(...(node[field] ?? [1, 1, 1])).multiply(factors).toArray())
    return fields
  }

  /** Writes the drag, or gives it up. */
  end(writes: boolean) {
    const { gesture } = this
    if (!gesture) return
    this.controls.pointerUp(null)
    this.gesture = this.snappedTo.value = undefined
    gesture.instanceDrag?.end(writes)
    this.drag.end(writes)
  }
}

/** The middle of the side of a box that faces a surface with this normal. */
function contactOf(bounds: three.Box3, normal: three.Vector3): three.Vector3 {
  const axis = Math.abs(normal.y) > 0.5 ? 'y' : Math.abs(normal.x) > Math.abs(normal.z) ? 'x' : 'z'
  const contact = bounds.getCenter(new three.Vector3())
  contact[axis] = (normal[axis] > 0 ? bounds.min : bounds.max)[axis]
  return contact
}

/** How much a change stretches each axis of a node that is at `world`. A node cannot shear. */
function stretchOf(change: three.Matrix4, world: three.Matrix4): three.Vector3 {
  const linear = new three.Matrix3().setFromMatrix4(change)
  const factors = AXES.map((_, index) => {
    const axis = new three.Vector3().setFromMatrixColumn(world, index).normalize()
    const stretched = axis.clone().applyMatrix3(linear)
    return stretched.length() * (stretched.dot(axis) < 0 ? -1 : 1)
  })
  return new three.Vector3(...factors)
}

/** The controls take a place in clip space, whatever their types say. */
function pointerAt({ x, y }: three.Vector2, button: number) {
  return { x, y, button } as PointerEvent
}
