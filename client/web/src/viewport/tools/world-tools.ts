import { batch, signal } from '@preact/signals'
import type { Id } from '../../api/types'
import type { Editor } from '../../model/editor'
import type { WorldTool } from '../../model/tool-state'
import { showError, showMessage } from '../../model/messages'
import type { SceneNode } from '../../scene/scene-node'
import type { Terrain } from '../../scene/world/terrain'
import type { Gesture, ToolHost } from './gesture'
import { BrushStroke, type SurfacePoint, pointOnSurface, pointOnTerrain, strokeOf } from './brush'
import { type RoadHit, roadAt, pressRoad } from './road'

/** Gives the pointer its meaning while a world tool is active. */
export class WorldTools {
  /** What is under the pointer. It is set afresh with each move, during a gesture too. */
  readonly pointed = signal<{ spot?: SurfacePoint; roadHit?: RoadHit }>({})
  gesture?: Gesture
  private last?: PointerEvent
  /** The node whose terrain the pointer was last over. */
  private node?: SceneNode

  constructor(
    private readonly editor: Editor,
    private readonly viewport: ToolHost,
  ) {}

  /** The chosen terrain, where the pointer last was on it: several nodes may place it. */
  get terrain(): Terrain | undefined {
    const [{ landscape }, chosen] = [this.viewport.scene, this.editor.toolState.terrain.peek()]
    const pointed = this.node && landscape.terrains.get(this.node)
    return pointed && pointed.id === chosen ? pointed : landscape.terrainOf(chosen)
  }

  /** With no event, the pointer has left. */
  hover(event?: PointerEvent) {
    const { editor, viewport } = this
    const { toolState, level } = editor
    const tool = editor.worldTool.peek()
    this.last = event
    if (!tool || !event) {
      if (Object.keys(this.pointed.peek()).length > 0) this.pointed.value = {}
      return
    }
    const [ray, scatter] = [viewport.ray(event), level.get(toolState.scatter.peek())]
    const spot =
      tool === 'scatter' && scatter && !scatter.parent
        ? pointOnSurface(viewport.scene, ray)
        : pointOnTerrain(viewport.scene, ray, toolState.terrain.peek(), tool !== 'sculpt')
    this.node = spot?.terrain?.owner ?? this.node
    const { terrain } = this
    const roadHit = tool === 'road' && terrain ? roadAt(editor, viewport, terrain, event) : undefined
    this.pointed.value = { spot, roadHit }
  }

  /** The camera or the ground may have moved under a pointer that has not. */
  refresh() {
    if (this.last && !this.gesture) this.hover(this.last)
  }

  press(event: PointerEvent) {
    // A setting that is still being typed counts for this stroke.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur()
    this.hover(event)
    try {
      this.gesture = batch(() => this.begin(this.editor.worldTool.peek()!, event))
    } catch (error) {
      showError(error)
    }
    this.pointed.value = { ...this.pointed.peek() }
  }

  private begin(tool: WorldTool, event: PointerEvent): Gesture | undefined {
    const { editor, viewport } = this
    const { toolState, level } = editor
    const { spot, roadHit } = this.pointed.peek()
    const pressed = roadHit ? undefined : spot?.terrain?.id
    if (pressed && pressed !== toolState.terrain.peek()) {
      toolState.chosen.terrain.value = pressed
      toolState.roadStart.value = undefined
      // It has layers, scatters and roads of its own, which its author should see before they are used.
      if (tool !== 'sculpt') return void showMessage(`The tools now work on ${level.title(pressed)}.`)
    }
    const target = tool === 'scatter' ? toolState.scatter.peek() : (roadHit?.road ?? toolState.terrain.peek())
    if (!target) throw new Error(`Add a ${tool === 'scatter' ? 'scatter' : 'terrain'} first.`)
    this.checkLock(target)
    if (tool === 'road') {
      const { terrain } = this
      return terrain && pressRoad(editor, terrain, roadHit, spot)
    }
    if (tool === 'paint' && !toolState.layer.peek()) throw new Error('Add a layer to paint with first.')
    if (tool === 'scatter' && !level.get(target)?.sources?.length) {
      throw new Error(`Give ${level.title(target)} a mesh or a prefab to scatter first.`)
    }
    return spot && new BrushStroke(editor, viewport.scene, strokeOf(editor, tool, event), spot)
  }

  private checkLock(id: Id) {
    const lockHolder = this.editor.lockedBy(id)
    if (lockHolder) throw new Error(`${lockHolder} has ${this.editor.level.title(id)} locked.`)
  }

  drag(event: PointerEvent) {
    const { gesture } = this
    if (!gesture) return
    this.last = event
    // A slow frame must not straighten the stroke.
    const path = gesture instanceof BrushStroke ? (event.getCoalescedEvents?.() ?? []) : []
    for (const step of path.length > 0 ? path : [event]) gesture.move(this.viewport.ray(step), event)
    this.pointed.value = { spot: gesture instanceof BrushStroke ? gesture.tip : undefined }
  }

  end(writes: boolean) {
    const { gesture } = this
    if (!gesture) return
    this.gesture = undefined
    batch(() => gesture.end(writes && this.editor.canEdit.peek()))
    this.refresh()
  }
}
