import { batch, signal } from '@preact/signals'
import type { Id } from '../../api/types'
import type { Editor } from '../../model/editor'
import type { WorldTool } from '../../model/tool-state'
import { showError } from '../../model/messages'
import type { Gesture, ToolHost } from './gesture'
import { BrushStroke, type SurfacePoint, pointOnSurface, pointOnTerrain, strokeOf } from './brush'
import { type RoadHit, roadAt, pressRoad } from './road'

/** Gives the pointer its meaning while a world tool is active. */
export class WorldTools {
  /** What is under the pointer. It is set afresh with each move, during a gesture too. */
  readonly pointed = signal<{ spot?: SurfacePoint; roadHit?: RoadHit }>({})
  gesture?: Gesture
  private last?: PointerEvent

  constructor(
    private readonly editor: Editor,
    private readonly viewport: ToolHost,
  ) {}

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
    const terrain = viewport.scene.landscape.terrainOf(toolState.terrain.peek())
    this.pointed.value = {
      spot:
        tool === 'scatter' && scatter && !scatter.parent
          ? pointOnSurface(viewport.scene, ray)
          : pointOnTerrain(viewport.scene, ray, tool === 'sculpt' ? undefined : toolState.terrain.peek()),
      roadHit: tool === 'road' && terrain ? roadAt(editor, viewport, terrain, event) : undefined,
    }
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
    if (tool === 'sculpt' && spot?.terrain)
      toolState.chosen.terrain.value = spot.terrain.heightfield.outline.id
    const target = tool === 'scatter' ? toolState.scatter.peek() : (roadHit?.road ?? toolState.terrain.peek())
    if (!target) throw new Error(`Add a ${tool === 'scatter' ? 'scatter' : 'terrain'} first.`)
    this.checkLock(target)
    if (tool === 'road') {
      const terrain = viewport.scene.landscape.terrainOf(target)
      return terrain && pressRoad(editor, terrain, roadHit, spot)
    }
    if (tool === 'paint' && !toolState.layer.peek()) throw new Error('Add a layer to paint with first.')
    if (tool === 'scatter' && !(level.get(target)?.sources as Id[] | undefined)?.length) {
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
