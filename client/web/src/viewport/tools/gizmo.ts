import * as three from 'three'
import { TransformControls } from 'three/addons/controls/TransformControls.js'
import { type ApiError, isOffline } from '../../api/client'
import { same } from '../../api/json'
import type { Fields, Id, Transform } from '../../api/types'
import { setFields } from '../../model/actions'
import { type Editor, SHARED_OBJECTS, settings } from '../../model/editor'
import { inBackground, showError, showMessage } from '../../model/messages'
import type { Seen } from '../../model/session'
import { underPresentParent } from '../../scene/scene-node'
import type { Instance } from '../../scene/world/scatter'
import { InstanceDrag } from './instance-drag'
import { type Target, castRay, isSurface } from '../../scene/picking'
import type { LevelScene } from '../../scene/level-scene'

const SNAP_RADIANS = Math.PI / 12
const SNAP_SCALE = 0.1
const MODES = ['translate', 'rotate', 'scale'] as const
const IDENTITY = new three.Matrix4()

interface Gesture {
  start: three.Matrix4
  /** The nodes as they were when they were picked up, and where in the world the parent of each was. */
  seen: Seen
  spaces: Map<Id, three.Matrix4>
  /** What is to be written, in those spaces. */
  moves: Map<Id, Transform>
  stopListening: () => void
  /** The locks that the drag took, and gives back. */
  locks: Id[]
  instanceDrag?: InstanceDrag
}

/** As many digits as the level keeps, and no noise from the arithmetic. */
const tidy = <Numbers extends number[]>(numbers: Numbers) =>
  numbers.map((number) => Number(Number(number.toFixed(7)).toPrecision(7))) as Numbers

/** Moves, turns and scales the selection. A drag travels as presence, and is written once, on release. */
export class Gizmo {
  readonly overlay = new three.Scene()
  /** Where the dragged nodes are now, under the parents that they have now. */
  drags = new Map<Id, Transform>()
  private readonly pivot = new three.Object3D()
  private handles?: TransformControls
  /** Those of drags that ended while the server was away. */
  private unreturnedLocks: Id[] = []
  private gesture?: Gesture

  constructor(
    private readonly editor: Editor,
    private readonly scene: LevelScene,
    private readonly camera: three.Camera,
    private readonly dragged: () => void,
  ) {}

  /** Made when first needed, since its geometry would hold up the first frame. */
  private get controls(): TransformControls {
    if (!this.handles) {
      this.handles = new TransformControls(this.camera)
      this.handles.size = 0.85
      this.handles.setColors('#f2555a', '#5bd16a', '#4a9dff', '#ffd25e')
      this.overlay.add(this.pivot, this.handles.getHelper())
    }
    return this.handles
  }

  compile(renderer: three.WebGLRenderer) {
    renderer.compile(this.controls.getHelper(), this.camera, this.overlay)
  }

  get isShown() {
    return this.handles?.object !== undefined
  }

  private movable(): Id[] {
    const ids = this.editor.canEdit.peek() ? this.editor.level.topmost(this.editor.selection.peek()) : []
    const { displaced } = this.editor.session.outbox
    return ids.filter((id) => this.scene.nodes.has(id) && !this.editor.lockedBy(id) && !displaced.has(id))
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
    const ids = this.movable()
    const active = this.scene.nodes.get(ids.at(-1) ?? '')
    const [instance, mode] = [this.movableInstance(), MODES.find((mode) => mode === tool)]
    const world = (active ?? instance)?.world
    if (!world || !mode) {
      this.handles?.detach()
      return
    }
    const { position, quaternion, scale } = this.pivot
    world.decompose(position, quaternion, scale)
    if (instance ?? !Number.isFinite(quaternion.w)) quaternion.identity()
    scale.setScalar(1)
    // An instance turns about its own Y alone.
    this.controls.showX = this.controls.showZ = !instance || mode !== 'rotate'
    // Exporters often bake a node's place into its mesh, and leave its origin far away.
    const bounds = this.scene.bounds(ids)
    const isNear = bounds.distanceToPoint(position) <= bounds.min.distanceTo(bounds.max) / 2
    if (!instance && (ids.length > 1 || !isNear)) bounds.getCenter(position)
    this.controls.attach(this.pivot).setMode(mode)
    this.controls.setSpace(settings.isLocal.peek() ? 'local' : 'world')
  }

  /** `place` is in clip space. Says whether another handle is now lit. */
  hover(place: three.Vector2): boolean {
    if (!this.isShown) return false
    const before = this.controls.axis
    this.controls.pointerHover(pointerAt(place, 0))
    return before !== this.controls.axis
  }

  /** Starts a drag, if a handle is at `place`. */
  grab(place: three.Vector2): boolean {
    this.overlay.updateMatrixWorld()
    this.hover(place)
    if (!this.isShown || !this.controls.axis) return false
    const seen = this.editor.session.seen(this.movable())
    const spaces: Gesture['spaces'] = new Map()
    for (const [id, { parent = '' }] of seen.objects) {
      spaces.set(id, (this.scene.nodes.get(parent)?.world ?? IDENTITY).clone())
    }
    const lockable = new Set(Array.from(seen.objects, ([id, node]) => node.instance ?? id))
    const locks = [...lockable].filter((id) => !this.editor.lockOn(id))
    this.controls.pointerDown(pointerAt(place, 0))
    const instance = this.movableInstance()
    const instanceDrag = instance && new InstanceDrag(this.editor, instance)
    const stopListening = this.editor.level.listen((changes) => {
      if (changes.some(({ id }) => spaces.has(id))) this.share()
    })
    const start = this.pivot.matrixWorld.clone()
    this.gesture = { start, seen, spaces, moves: new Map(), stopListening, locks, instanceDrag }
    this.lock()
    return true
  }

  /** Locks end with a lost connection, but outlive a restart of the server. */
  reconnected() {
    this.unlock(this.unreturnedLocks.splice(0).filter((id) => !this.editor.lockedBy(id)))
    this.lock()
  }

  private unlock(objects: Id[]) {
    if (objects.length === 0) return
    const keep = (error: unknown) => {
      if (!isOffline(error)) throw error
      this.unreturnedLocks = this.unreturnedLocks.concat(objects)
    }
    inBackground(this.editor.session.call({ unlock: { objects } }).catch(keep))
  }

  private lock() {
    const { gesture } = this
    if (!gesture?.locks.length || this.editor.session.status.peek() !== 'online') return
    this.editor.session.call({ lock: { objects: gesture.locks } }).catch((error: ApiError) => {
      // Whatever else went wrong, the edit itself is still ruled on.
      if (error.code !== 'conflict' || this.gesture !== gesture) return
      gesture.locks = []
      this.end(false)
      showError(error)
    })
  }

  move(place: three.Vector2, togglesSnapping: boolean) {
    if (!this.gesture) return
    const { controls, pivot } = this
    const snaps = settings.snaps.peek() !== togglesSnapping
    controls.setTranslationSnap(snaps ? settings.snapMetres.peek() : null)
    controls.setRotationSnap(snaps ? SNAP_RADIANS : null)
    controls.setScaleSnap(snaps ? SNAP_SCALE : null)
    controls.pointerMove(pointerAt(place, -1))
    pivot.updateMatrix()
    this.gesture.instanceDrag?.move(pivot, controls.mode)
    const change = pivot.matrix.clone().multiply(this.gesture.start.clone().invert())
    const { seen, spaces, moves } = this.gesture
    moves.clear()
    for (const [id, node] of seen.objects) {
      const parent = spaces.get(id)!
      const transform = this.transformed(node, parent.clone().invert().multiply(change).multiply(parent))
      const isSound = Object.values(transform).flat().every(Number.isFinite)
      if (isSound && Object.keys(transform).length > 0) moves.set(id, transform)
    }
    this.share()
  }

  /** The fields that differ once `change`, which is in the parent's space, is made. */
  private transformed(node: Fields, change: three.Matrix4): Transform {
    const { translation = [0, 0, 0], rotation = [0, 0, 0, 1], scale = [1, 1, 1] } = node
    const [before, after] = [new three.Vector3(...translation), new three.Vector3(...translation)]
    const transform: Transform = {}
    if (after.applyMatrix4(change).distanceTo(before) > 1e-6 * (1 + before.length())) {
      transform.translation = tidy(after.toArray())
    }
    if (this.controls.mode === 'rotate') {
      const turn = new three.Quaternion()
      change.decompose(after, turn, before)
      turn.multiply(new three.Quaternion(...rotation)).normalize()
      const turned = tidy(turn.toArray())
      if (!same(turned, tidy(rotation))) transform.rotation = turned
    } else if (this.controls.mode === 'scale' && !this.pivot.scale.equals(after.setScalar(1))) {
      transform.scale = tidy(after.fromArray(scale).multiply(this.pivot.scale).toArray())
    }
    return transform
  }

  private share() {
    const { gesture, editor } = this
    this.drags = new Map()
    gesture?.moves.forEach((move, id) =>
      this.drags.set(id, underPresentParent(move, gesture.seen.objects.get(id)!, editor.level.get(id))),
    )
    const drags = this.drags.entries().take(SHARED_OBJECTS)
    editor.session.show({
      drags: Array.from(drags, ([object, transform]) => ({ object, ...transform })),
    })
    this.dragged()
  }

  /** Writes the drag, or gives it up. Says whether there was one. */
  end(writes: boolean): boolean {
    const { gesture, editor } = this
    if (!gesture) return false
    this.controls.pointerUp(null)
    this.gesture = undefined
    gesture.stopListening()
    gesture.instanceDrag?.end(writes)
    const { moves, seen } = gesture
    if (writes) setFields(editor, [...moves.keys()], (_, id) => ({ ...moves.get(id) }), seen)
    this.share()
    this.unlock(gesture.locks)
    return true
  }

  /** Lets each selected node fall, or rise, until it rests on what is below its middle. */
  dropToSurface() {
    const { scene } = this
    const [ids, falling, landings] = [this.movable(), new Set<Id>(), new Map<Id, Transform>()]
    scene.walk(ids, (id) => falling.add(id))
    for (const id of ids) {
      const bounds = scene.bounds([id])
      const { world, node } = scene.nodes.get(id)!
      const top = bounds.getCenter(new three.Vector3()).setY(bounds.max.y)
      const down = new three.Ray(top, new three.Vector3(0, -1, 0))
      const bears = (target: Target) =>
        isSurface(target) && target.owner !== undefined && !falling.has(target.owner.id)
      // A hill may have been raised over it.
      const overhead = new three.Ray(top.clone().setY(scene.extent.max.y + 1), down.direction)
      const hit =
        castRay(scene, down, bears) ?? castRay(scene, overhead, (target) => !target.slot && bears(target))
      if (!hit) continue
      const place = new three.Vector3().setFromMatrixPosition(world)
      place.y += hit.point.y - bounds.min.y
      place.applyMatrix4((scene.nodes.get(node.parent ?? '')?.world ?? IDENTITY).clone().invert())
      landings.set(id, { translation: tidy(place.toArray()) })
    }
    if (landings.size < ids.length) showMessage('There is no surface below to drop onto.')
    setFields(this.editor, [...landings.keys()], (_, id) => ({ ...landings.get(id) }))
  }
}

/** The controls take a place in clip space, whatever their types say. */
function pointerAt({ x, y }: three.Vector2, button: number) {
  return { x, y, button } as PointerEvent
}
