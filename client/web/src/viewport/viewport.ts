import { computed, effect, signal } from '@preact/signals'
import * as three from 'three'
import { same } from '../api/json'
import type { Id, Vector, Viewpoint } from '../api/types'
import type { View } from '../api/worker'
import { type Editor, settings } from '../model/editor'
import type { Level } from '../model/level'
import { World } from '../model/world'
import { Walk } from '../play/walk'
import { type Detail, SOFTWARE_DETAIL, GPU_DETAIL } from '../scene/world/detail'
import { WorldTools } from './tools/world-tools'
import { Blobs } from '../scene/blobs'
import { takeCanvas } from './canvas'
import { boundsOfDeleted, boundsToFrame } from './framing'
import { Gizmo } from './tools/gizmo'
import { NodeDrag } from './tools/node-drag'
import { Placing } from './tools/placing'
import { Resizer } from './tools/resizer'
import { Ruler } from './tools/ruler'
import { Lens, type Spot } from './lens'
import { changeOutlines } from '../scene/change-outlines'
import { Grid } from '../scene/grid'
import { ShaderAnimation } from '../scene/shaders/animation'
import { ShaderLibrary } from '../scene/shaders/library'
import { fetchDefaultShapes } from '../scene/shapes'
import { PrefabIsolation } from '../scene/prefab-isolation'
import { Lighting } from '../scene/lighting'
import { MaterialCache } from '../scene/materials'
import { FIRST_VIEW, SIDES, type Side, framing, opening, seenFrom, sideOf, through } from './navigation'
import { type Outline, Outlines } from '../scene/outlines'
import { type Hit, type Target, castRay, isSurface } from '../scene/picking'
import { type Focus, PassView } from '../scene/pass-view'
import { LevelScene } from '../scene/level-scene'

const SELECTED = '#ffa23a'
/** While blobs arrive, frames are this far apart and then ever further, so that drawing does not hold up loading. */
const LOADING_FRAME_MS = 700
const WARM_UP_MS = 400
/** Nearer than a walker's eye comes to a wall. */
const WALKING_NEAR_METRES = 0.1

/** How near a click must be to a collider's line. */
const LINE_PIXELS = 5
/** Behind a view that has no sky. */
const PAPER = '#aab0bc'

type Pointer = Pick<MouseEvent, 'clientX' | 'clientY'>

interface ShownLevel {
  scene: LevelScene
  world: World
  lighting: Lighting
  outlines: Outlines
}

/** Draws the editor's level into a canvas, only when something has changed. */
export class Viewport {
  readonly canvas: HTMLCanvasElement
  readonly lens = new Lens()
  readonly blobs: Blobs
  readonly shaders: ShaderLibrary
  readonly scene: LevelScene
  readonly gizmo: Gizmo
  readonly resizer: Resizer
  readonly placing: Placing
  readonly ruler: Ruler
  readonly tools: WorldTools
  readonly isLoading = computed(() => this.blobs.pending.value > 0 || this.editor.world.isBusy.value)
  readonly size = signal({ width: 1, height: 1 })
  /** Counts frames, for what is laid over the picture. */
  readonly frames = signal(0)
  /** The box that is being dragged out, in clip space. */
  readonly marquee = signal<three.Box2 | null>(null)
  /** The side that the camera looks from, while it has no perspective. */
  readonly side = computed(() => {
    const { isOrthographic, camera } = this.editor
    return isOrthographic.value && camera.value && !this.walk.value ? sideOf(camera.value) : undefined
  })
  /** The distance between the grid's lines. */
  gridMetres = 1
  readonly walk = signal<Walk | null>(null)
  private readonly renderer: three.WebGLRenderer
  private readonly materials: MaterialCache
  private readonly animation: ShaderAnimation
  private readonly detail: Detail
  private readonly present: ShownLevel
  private before?: ShownLevel
  private readonly grid = new Grid()
  private readonly isolation = new PrefabIsolation()
  private readonly drag: NodeDrag
  /** The camera to go back to after a prefab that is open alone. */
  private levelView?: Viewpoint
  /** From the target to the eye, before a view along an axis was taken. */
  private freeDirection = new three.Vector3(...FIRST_VIEW.position)
  readonly closing = new AbortController()
  private readonly stops: (() => void)[]
  private isScheduled = false
  private areOutlinesStale = true
  private lastDrawn = performance.now()
  private isSteered = false
  private loadingFrames = 0
  private loadingTimer?: number

  constructor(
    holder: HTMLElement,
    private readonly editor: Editor,
  ) {
    const { session, history } = editor
    const { canvas, context, isAccelerated } = takeCanvas()
    this.detail = isAccelerated ? GPU_DETAIL : SOFTWARE_DETAIL
    holder.prepend((this.canvas = canvas))
    this.renderer = new three.WebGLRenderer({ canvas, context })
    this.renderer.autoClear = false
    this.renderer.debug.checkShaderErrors = import.meta.env.DEV
    this.renderer.setClearColor(0, 0)
    this.blobs = new Blobs(session.downloads)
    this.shaders = new ShaderLibrary(this.renderer, this.blobs, session, this.closing.signal)
    this.animation = new ShaderAnimation(this.renderer, this.shaders, settings.animates, () => this.redraw())
    this.materials = new MaterialCache(session.schema, this.blobs, this.shaders)
    this.present = this.show(editor.level, editor.world)
    this.scene = this.present.scene
    this.scene.root.add(this.grid.object)
    this.drag = new NodeDrag(editor, this.scene, () => {
      this.showDrags()
      this.redraw(true)
    })
    this.gizmo = new Gizmo(editor, this.scene, this.lens, this.drag)
    this.resizer = new Resizer(editor, this.scene, this.lens, this.drag)
    this.placing = new Placing(editor, this.scene, this.lens, this.drag)
    this.ruler = new Ruler(this.scene, this.lens)
    this.tools = new WorldTools(editor, this)
    this.scene.update()

    const resizing = new ResizeObserver(() => this.resize())
    resizing.observe(canvas)
    canvas.addEventListener('webglcontextrestored', () => this.restored(), this.closing)
    const { selection, toolState, tool, canEdit } = editor
    const marked = [
      selection,
      toolState.instance,
      tool,
      canEdit,
      history.difference,
      session.locks,
      editor.pick,
    ]
    const { isLocal, snaps, snapMetres, snapTarget, shadows, showsGrid, showsGameplay } = settings
    // Colleagues move their cameras far more often than they select.
    const theirs = computed(() =>
      JSON.stringify([...session.peers.value.values()].map((peer) => peer.selection)),
    )
    this.stops = [
      () => resizing.disconnect(),
      this.animation.close,
      ...[...marked, theirs, isLocal, snaps, snapMetres, snapTarget].map((source) =>
        source.subscribe(() => this.redraw(true)),
      ),
      ...[editor.camera, this.side, editor.split, shadows, showsGrid, this.blobs.pending].map((source) =>
        source.subscribe(() => this.redraw()),
      ),
      ...[session.peers, editor.isLive].map((source) => source.subscribe(() => this.showDrags())),
      this.isLoading.subscribe((isLoading) =>
        isLoading ? (canvas.dataset.state = 'loading') : this.redraw(),
      ),
      editor.prefabs.all.subscribe((open) => this.scene.edit(open)),
      editor.prefabs.root.subscribe(() => this.framePrefab()),
      editor.prefabs.isAlone.subscribe(() => this.framePrefab()),
      this.side.subscribe((side) => this.scene.showEdges(side !== undefined)),
      showsGameplay.subscribe((isShown) => this.scene.showGameplay(isShown)),
      tool.subscribe(() => (this.ruler.line.value = undefined)),
      // A deleted node's geometry may have come.
      this.blobs.pending.subscribe(() => history.difference.peek() && this.redraw(true)),
      history.before.subscribe((level) => this.compareWith(level)),
      session.status.subscribe((status) => {
        if (status !== 'online') return
        this.blobs.retry()
        this.drag.reconnected()
      }),
      effect(() => this.follow()),
      editor.played.subscribe((revision) => this.play(revision !== null)),
    ]
  }

  close() {
    this.closing.abort()
    this.stops.forEach((stop) => stop())
    this.walk.peek()?.close()
    this.compareWith(null)
    this.scene.close()
    this.blobs.close()
    this.renderer.dispose()
    this.renderer.forceContextLoss()
  }

  private show(level: Level, world: World): ShownLevel {
    const assets = { level, blobs: this.blobs, materials: this.materials }
    const scene = new LevelScene(assets, world, this.detail, () => this.redraw())
    return {
      scene,
      world,
      lighting: new Lighting(scene, this.materials, this.editor.session.schema),
      outlines: new Outlines(),
    }
  }

  private compareWith(level: Level | null) {
    const { session, history, world } = this.editor
    const baseline = history.baseline.peek()
    this.before?.world.close()
    this.before?.scene.close()
    this.before?.lighting.dispose()
    this.before?.outlines.dispose()
    this.before = level
      ? this.show(level, new World(session, level, () => baseline, world.pieces))
      : undefined
    this.redraw(true)
  }

  private play(isPlayed: boolean) {
    this.walk.peek()?.close()
    const walk = (this.walk.value = isPlayed ? new Walk(this.editor, this) : null)
    this.scene.play(isPlayed)
    this.isScheduled = false
    this.redraw(true)
    const step = () => {
      if (!walk || walk !== this.walk.peek()) return
      requestAnimationFrame(step)
      this.update()
      const isDue = walk.advance() || this.isScheduled
      // It may have ended, for want of a floor.
      if (walk !== this.walk.peek()) return
      this.isScheduled = false
      if (this.pixelRatio !== this.renderer.getPixelRatio()) this.resize()
      else if (isDue) this.draw()
    }
    requestAnimationFrame(step)
  }

  private restored() {
    this.present.lighting.invalidate()
    this.redraw()
  }

  private get pixelRatio(): number {
    return Math.min(devicePixelRatio, 2) * (this.walk.peek()?.resolution.scale ?? 1)
  }

  private resize() {
    const [width, height] = [this.canvas.clientWidth || 1, this.canvas.clientHeight || 1]
    this.size.value = { width, height }
    this.renderer.setDrawingBufferSize(width, height, this.pixelRatio)
    // That has wiped the picture, so the next cannot wait for blobs.
    this.isSteered ||= this.frames.peek() > 0
    this.draw()
  }

  private follow() {
    const { following, session, camera } = this.editor
    const peer = following.value === null ? undefined : session.peers.value.get(following.value)
    if (!peer) following.value = null
    else if (peer.camera && !same(peer.camera, camera.peek())) camera.value = peer.camera
  }

  private showDrags() {
    const { session, isLive } = this.editor
    const theirs = isLive.peek() ? [...session.peers.peek().values()].flatMap(({ drags }) => drags) : []
    this.scene.drag(
      new Map([
        ...theirs.map(({ object, ...transform }) => [object, transform] as const),
        ...this.drag.shown,
      ]),
    )
  }

  /** A prefab that is open alone has a camera of its own. */
  private framePrefab() {
    const { prefabs, camera } = this.editor
    if (prefabs.isAlone.peek()) {
      this.levelView ??= this.view().viewpoint
      this.frame([prefabs.root.peek()])
    } else if (this.levelView) {
      camera.value = this.levelView
      this.levelView = undefined
    }
  }

  redraw(outlined = false) {
    this.areOutlinesStale ||= outlined
    if (this.isScheduled) return
    this.isScheduled = true
    requestAnimationFrame(() => {
      // A walk draws its own frames.
      if (this.walk.peek()) return
      this.isScheduled = false
      this.draw()
    })
  }

  /** Brings the scenes, the outlines, the gizmo and the camera up to date. */
  update(): Focus {
    const { editor } = this
    const walk = this.walk.peek()
    for (const shown of this.before ? [this.present, this.before] : [this.present]) {
      const hasChanged = shown.scene.update()
      if (hasChanged) shown.lighting.invalidate()
      if (hasChanged) walk?.invalidate()
      if (!hasChanged && !this.areOutlinesStale) continue
      shown.outlines.set(shown.scene, walk ? [] : this.outlined(shown.scene))
      if (shown !== this.present) continue
      this.gizmo.update()
      this.isolation.set(
        this.scene,
        editor.prefabs.isAlone.peek() ? undefined : editor.prefabs.all.peek().at(-1)?.prefab,
      )
    }
    this.areOutlinesStale = false
    const { width, height } = this.size.peek()
    if (!editor.camera.peek() && !this.isLoading.peek() && width > 1) {
      editor.camera.value = opening(this.scene, width / height)
    }
    const focus = this.lens.aim({
      viewpoint: walk?.viewpoint ?? this.view().viewpoint,
      isOrthographic: this.side.peek() !== undefined,
      size: { width, height },
      pixelRatio: this.renderer.getPixelRatio(),
      extent: this.scene.extent,
      near: walk?.viewpoint && WALKING_NEAR_METRES * walk.size.peek(),
    })
    // From inside a level, the shadow must reach well past what is looked at.
    return walk ? { ...focus, distance: 4 * focus.distance } : focus
  }

  private outlined(scene: LevelScene): Outline[] {
    const { selection, session, history, toolState } = this.editor
    const difference = history.difference.peek()
    const changed = difference ? changeOutlines(scene, difference) : []
    const peers = this.editor.isLive.peek() ? [...session.peers.peek().values()] : []
    const theirs = peers.map(({ selection, color }) => ({ objects: selection, color }))
    const instance = this.scene.landscape.find(toolState.instance.peek())
    return [{ objects: selection.peek(), color: SELECTED, instance }, ...changed, ...theirs]
  }

  private draw() {
    const { renderer, editor } = this
    const { width, height } = this.size.peek()
    if (this.closing.signal.aborted || width === 1) return
    const wait = this.lastDrawn + LOADING_FRAME_MS * 2 ** this.loadingFrames - performance.now()
    clearTimeout(this.loadingTimer)
    if (this.blobs.pending.peek() > 0 && wait > 0 && !this.isSteered) {
      this.loadingTimer = window.setTimeout(() => this.redraw(), wait)
      return
    }
    const started = performance.now()
    this.frameAwaited()
    const focus = this.update()
    const { camera } = this.lens
    const paint = ({ scene, lighting, outlines }: ShownLevel) => {
      lighting.apply(renderer, focus, settings.shadows.peek())
      scene.preparePass(renderer, new PassView(camera, focus))
      renderer.setClearColor(PAPER)
      renderer.clear()
      // Passes into textures start from nothing.
      renderer.setClearColor(0, 0)
      renderer.render(scene.root, camera)
      if (scene === this.scene) this.isolation.draw(renderer, camera)
      outlines.draw(renderer, camera)
    }
    this.grid.object.visible = settings.showsGrid.peek() && editor.canEdit.peek()
    this.gridMetres = this.grid.fit(focus, settings.snaps.peek() ? settings.snapMetres.peek() : 1)
    paint(this.present)
    if (this.before && !this.walk.peek()) {
      renderer.setScissor(0, 0, width * editor.split.peek(), height)
      renderer.setScissorTest(true)
      paint(this.before)
      renderer.setScissorTest(false)
    }
    this.gizmo.draw(renderer)
    this.animation.drawn(this.scene, new PassView(camera, focus), started)
    this.isSteered = false
    this.lastDrawn = performance.now()
    this.loadingFrames = this.blobs.pending.peek() > 0 ? Math.min(this.loadingFrames + 1, 2) : 0
    if (this.frames.peek() === 0) setTimeout(() => this.warmUp(), WARM_UP_MS)
    this.frames.value = this.frames.peek() + 1
    this.canvas.dataset.state = this.isLoading.peek() ? 'loading' : 'drawn'
    this.tools.refresh()
  }

  /** Compiles what the first selection will need, so that it does not stutter. */
  private warmUp() {
    if (this.closing.signal.aborted) return
    this.present.outlines.compile(this.renderer, this.lens.camera)
    if (!this.editor.session.may('edit')) return
    this.gizmo.compile(this.renderer)
    fetchDefaultShapes(this.blobs)
  }

  view(): View {
    const { width, height } = this.size.peek()
    const viewpoint = this.editor.camera.peek() ?? framing(FIRST_VIEW, this.scene.extent, width / height)
    return { viewpoint, width, height }
  }

  /** Moves the camera by hand, which ends following. */
  steer(move: (view: Viewpoint) => Viewpoint) {
    this.isSteered = true
    this.editor.following.value = null
    const moved = move(this.view().viewpoint)
    if ([...moved.position, ...moved.target].every(Number.isFinite)) this.editor.camera.value = moved
    if (!this.side.peek()) this.editor.isOrthographic.value = false
  }

  /** Looks along an axis with no perspective or, with no side, goes back to the direction from before. */
  lookFrom(side?: Side) {
    if (!side && !this.side.peek()) return
    const { position, target } = this.view().viewpoint
    if (!this.side.peek())
      this.freeDirection = new three.Vector3(...position).sub(new three.Vector3(...target))
    this.steer((view) => seenFrom(view, side ? SIDES[side] : this.freeDirection))
    this.editor.isOrthographic.value = side !== undefined
  }

  /** Frames these nodes, what draws with these assets or, with neither, the whole level. */
  frame(ids: Id[]) {
    this.update()
    const { toolState, prefabs } = this.editor
    this.frameBounds(boundsToFrame(this.scene, ids, toolState.instance.peek(), prefabs.root.peek()))
  }

  /** Frames where a node was before the shown difference deleted it. */
  frameDeleted(id: Id) {
    this.frameBounds(boundsOfDeleted(this.scene, id, this.editor.history.difference.peek()))
  }

  private frameBounds(bounds: three.Box3) {
    const { width, height } = this.size.peek()
    this.steer((view) => framing(view, bounds, width / height))
  }

  private frameAwaited() {
    const { editor, scene } = this
    const awaited = editor.nodeToFrame
    if (!awaited) return
    this.update()
    if (!scene.landscape.terrains.has(scene.nodes.get(awaited)!)) return
    editor.nodeToFrame = undefined
    this.frame([awaited])
  }

  lookThrough(id: Id) {
    this.steer((view) => through(this.scene, id) ?? view)
  }

  clipPlace({ clientX, clientY }: Pointer): three.Vector2 {
    const { left, top, width, height } = this.canvas.getBoundingClientRect()
    return new three.Vector2((2 * (clientX - left)) / width - 1, 1 - (2 * (clientY - top)) / height)
  }

  /** In the canvas's pixels. */
  spot({ clientX, clientY }: Pointer): Spot {
    const { left, top } = this.canvas.getBoundingClientRect()
    return { x: clientX - left, y: clientY - top }
  }

  ray(pointer: Pointer): three.Ray {
    this.update()
    return this.lens.ray(this.clipPlace(pointer))
  }

  /** What the pointer is on. While a prefab is open, only its nodes count. */
  hit(pointer: Pointer): Hit | undefined {
    const { scene, editor } = this
    const isEdited = ({ owner }: Target) => (owner ? scene.isEdited(owner.id) : !editor.prefabs.root.peek())
    return castRay(scene, this.ray(pointer), isEdited, (point) => LINE_PIXELS * this.lens.pixelAt(point))
  }

  /** Where the pointer meets a surface, or else the grid, or else the depth of the camera's target. */
  surfacePoint(pointer: Pointer): Vector {
    const ray = this.ray(pointer)
    const { target, distance, eye } = this.update()
    const ground = ray.intersectPlane(new three.Plane(new three.Vector3(0, 1, 0)), new three.Vector3())
    const near = ground && ground.distanceTo(eye) < 4 * distance ? ground : null
    const point = castRay(this.scene, ray, isSurface)?.point ?? near
    const found = point ?? ray.closestPointToPoint(target, new three.Vector3())
    return found.toArray().map((coordinate) => Number(coordinate.toFixed(3)) + 0) as Vector
  }

  /** The same for the middle of the picture, which is where **Add** puts things. */
  middle(): Vector {
    const { left, top, width, height } = this.canvas.getBoundingClientRect()
    return this.surfacePoint({ clientX: left + width / 2, clientY: top + height / 2 })
  }

  /** Where a point shows, in pixels, if it does so in a picture that is `reach` times as wide. */
  project(point: Vector, reach = 1): Spot | undefined {
    return this.lens.project(new three.Vector3(...point), reach)
  }
}
