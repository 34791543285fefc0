import { type ReadonlySignal, type Signal, signal } from '@preact/signals'
import { Line3, MathUtils, Vector3 } from 'three'
import { same } from '../api/json'
import type { Id, Viewpoint } from '../api/types'
import type { Editor } from '../model/editor'
import { showError } from '../model/messages'
import { preference } from '../model/storage'
import type { LevelScene } from '../scene/level-scene'
import type { SceneNode } from '../scene/scene-node'
import { Character, HEIGHT, RADIUS, STEP, scaledCollider } from './character'
import { DynamicResolution } from './dynamic-resolution'
import { type Start, StartFinder, chooseSpawn } from './start'
import { SceneCollider } from './scene-collider'

const SPEEDS = { walk: 3.5, run: 8 }
const FIELD_OF_VIEW = MathUtils.degToRad(65)
const RADIANS_PER_PIXEL = 0.0022
const TURN_PER_SECOND = 2.2
const STEEPEST_LOOK = MathUtils.degToRad(88)
/** The shadow and the lights are chosen for a point this far ahead. */
const FOCUS_METRES = 12
/** After a longer frame the walk slows down, and does not leap. */
const LONGEST_FRAME_SECONDS = 0.25
/** A fall ends this far below all that the level has. */
const FALL_LIMIT_METRES = 15
const RESIZES: Record<string, number> = { '+': 2, '=': 2, '-': 0.5 }
const SIZES = { min: 1 / 64, max: 1024 }
const UP = new Vector3(0, 1, 0)

/** What a walk needs of the viewport that shows it. */
interface WalkHost {
  canvas: HTMLCanvasElement
  scene: LevelScene
  isLoading: ReadonlySignal<boolean>
  view(): { viewpoint: Viewpoint }
}

/** One walk through the level in first person. It has the keys and the pointer until it ends. */
export class Walk {
  character: Character
  /** The walker's height over the usual one, for levels that are not built in metres. */
  readonly size: Signal<number>
  readonly resolution = new DynamicResolution()
  readonly hasPointer = signal(false)
  /** None until the level around it has arrived. */
  readonly start = signal<Start | undefined>(undefined)
  /** Where it starts, unless it has been told to start from the camera. */
  readonly spawn = signal<SceneNode | undefined>(undefined)
  /** Those that the walker is in. */
  readonly triggers = signal<Id[]>([])
  private isFromCamera = false
  private collider: SceneCollider
  private readonly closing = new AbortController()
  private readonly keys = new Set<string>()
  /** A tap between two frames still jumps. */
  private hasTapped = false
  private heading = 0
  private pitch = 0
  private lastFrame = performance.now()
  private lastViewpoint?: Viewpoint

  constructor(
    private readonly editor: Editor,
    private readonly viewport: WalkHost,
  ) {
    this.size = preference(`walker.${editor.session.welcome.peek()?.level}`, 1)
    this.collider = new SceneCollider(viewport.scene, STEP * this.size.peek())
    this.character = new Character(scaledCollider(this.collider, this.size.peek()))
    const { canvas } = viewport
    const { signal } = this.closing
    const first = { signal, capture: true }
    addEventListener('keydown', (event) => this.key(event), first)
    addEventListener('keyup', (event) => this.key(event), first)
    addEventListener('blur', () => this.keys.clear(), { signal })
    document.addEventListener('pointerlockchange', () => this.lockChanged(), { signal })
    canvas.addEventListener('pointermove', (event) => this.look(event), { signal })
    canvas.addEventListener('pointerdown', () => this.takePointer(), { signal })
    // A collider's mesh is not drawn, so its arrival changes nothing in the scene.
    const { listeners } = viewport.scene.assets.blobs
    const arrived = () => this.invalidate()
    listeners.add(arrived)
    signal.addEventListener('abort', () => listeners.delete(arrived))
    this.takePointer()
    // Space would press a button that kept the focus.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur()
  }

  close() {
    this.closing.abort()
    if (document.pointerLockElement) document.exitPointerLock()
    this.editor.session.show({ camera: this.editor.camera.peek() })
  }

  /** More of the level has arrived. */
  invalidate() {
    this.collider.invalidate()
  }

  get viewpoint(): Viewpoint | undefined {
    return this.lastViewpoint
  }

  /** Moves on to this moment. Says whether the view has changed. */
  advance(): boolean {
    const now = performance.now()
    const seconds = Math.min((now - this.lastFrame) / 1000, LONGEST_FRAME_SECONDS)
    this.resolution.recordFrame(now - this.lastFrame)
    this.lastFrame = now
    const { isLoading } = this.viewport
    if (!isLoading.peek()) this.collider.prepare()
    // It would fall through a floor that has yet to arrive.
    if (isLoading.peek() || !(this.start.peek() ?? this.begin())) return false

    const { character, keys } = this
    const held = (...codes: string[]) => Number(codes.some((code) => keys.has(code)))
    this.heading += (held('ArrowLeft') - held('ArrowRight')) * TURN_PER_SECOND * seconds
    const ahead = held('KeyW', 'ArrowUp') - held('KeyS', 'ArrowDown')
    const velocity = new Vector3(held('KeyD') - held('KeyA'), 0, -ahead)
      .applyAxisAngle(UP, this.heading)
      .setLength(held('ShiftLeft', 'ShiftRight') ? SPEEDS.run : SPEEDS.walk)
    character.advance(seconds, { velocity, jumps: this.hasTapped || keys.has('Space') })
    this.hasTapped = false
    if (character.feet.y < this.collider.extent.min.y / this.size.peek() - FALL_LIMIT_METRES) this.respawn()
    this.noticeTriggers()
    return this.updateViewpoint()
  }

  private begin(): boolean {
    const { editor, viewport, collider } = this
    const { viewpoint } = viewport.view()
    const size = this.size.peek()
    const finder = new StartFinder(viewport.scene, this.character, size, collider.extent)
    const spawn = (this.spawn.value = chooseSpawn(viewport.scene, editor.selection.peek(), viewpoint))
    const wanted = this.isFromCamera ? undefined : spawn
    const start = (wanted && finder.atSpawn(wanted)) ?? finder.atCamera(viewpoint)
    if (!start && size > 1) {
      this.resize(0.5)
      return false
    }
    if (!start) {
      editor.stopPlaying()
      showError('There is no floor here with room to stand on. Look at one, and play again.')
      return false
    }
    if (wanted && !start.spawn) {
      showError(
        `${editor.level.title(wanted.id)} has no floor with room to stand on, so this is from the camera.`,
      )
    }
    this.start.value = start
    this.respawn()
    return true
  }

  /** Starts again from the camera if it began at a spawn, and the other way round. */
  switchStart() {
    const start = this.start.peek()
    if (!start || !this.spawn.peek()) return
    this.isFromCamera = start.spawn !== undefined
    this.start.value = undefined
  }

  private resize(factor: number) {
    this.size.value = MathUtils.clamp(this.size.peek() * factor, SIZES.min, SIZES.max)
    this.collider = new SceneCollider(this.viewport.scene, STEP * this.size.peek())
    this.character = new Character(scaledCollider(this.collider, this.size.peek()))
    this.start.value = undefined
  }

  private noticeTriggers() {
    const size = this.size.peek()
    const at = (height: number) =>
      this.character.feet.clone().addScaledVector(UP, height).multiplyScalar(size)
    const triggers = this.collider.triggers(new Line3(at(RADIUS), at(HEIGHT - RADIUS)), RADIUS * size)
    if (!same(triggers, this.triggers.peek())) this.triggers.value = triggers
  }

  private respawn() {
    const start = this.start.peek()
    if (!start) return
    this.character.put(start.feet)
    this.heading = start.heading
    this.pitch = 0
  }

  private updateViewpoint(): boolean {
    const eye = this.character.eye.multiplyScalar(this.size.peek())
    const target = new Vector3()
      .setFromSphericalCoords(-FOCUS_METRES * this.size.peek(), Math.PI / 2 + this.pitch, this.heading)
      .add(eye)
    const isAt = (point: Vector3, was?: number[]) => was && point.distanceTo(new Vector3(...was)) < 1e-4
    if (isAt(eye, this.lastViewpoint?.position) && isAt(target, this.lastViewpoint?.target)) return false
    this.lastViewpoint = { position: eye.toArray(), target: target.toArray(), field_of_view: FIELD_OF_VIEW }
    this.editor.session.show({ camera: this.lastViewpoint })
    return true
  }

  /** A browser may refuse, as it does just after Escape. Dragging then looks around, and a click asks again. */
  private takePointer() {
    if (this.hasPointer.peek()) return
    Promise.resolve(this.viewport.canvas.requestPointerLock?.()).catch(console.debug)
  }

  /** The browser keeps the Escape that frees the pointer to itself. Leaving for another window only pauses. */
  private lockChanged() {
    const had = this.hasPointer.peek()
    this.hasPointer.value = document.pointerLockElement === this.viewport.canvas
    if (had && !this.hasPointer.peek() && document.hasFocus()) this.editor.stopPlaying()
  }

  private look({ movementX, movementY, buttons }: PointerEvent) {
    if (!this.hasPointer.peek() && buttons === 0) return
    this.heading -= movementX * RADIANS_PER_PIXEL
    this.pitch = MathUtils.clamp(this.pitch - movementY * RADIANS_PER_PIXEL, -STEEPEST_LOOK, STEEPEST_LOOK)
  }

  private key(event: KeyboardEvent) {
    const { code, type, repeat } = event
    event.stopImmediatePropagation()
    if (type === 'keyup') {
      this.keys.delete(code)
      return
    }
    // The browser's own keys still work.
    if (event.ctrlKey || event.metaKey || event.altKey || /^F\d/.test(code)) return
    event.preventDefault()
    this.keys.add(code)
    this.hasTapped ||= code === 'Space' && !repeat
    const resize = RESIZES[event.key]
    if (resize) this.resize(resize)
    if (code === 'KeyC' && !repeat) this.switchStart()
    if (code === 'KeyR') this.respawn()
    if (code === 'Escape') this.editor.stopPlaying()
  }
}
