import { batch, signal } from '@preact/signals'
import type { Id } from '../api/types'
import type { Editor } from '../model/editor'
import type { WorldTool } from '../model/hand'
import { sentence, tell } from '../model/messages'
import type { Viewport } from '../viewport/viewport'
import { Brushing, type Gesture, type Spot, spotOnSurface, spotOnTerrain, strokeOf } from './brushing'
import { type Grip, gripAt, pressRoad } from './roading'

/** Gives the pointer its meaning while a world tool is in hand. */
export class WorldTools {
  /** What is under the pointer. It is set afresh with each move, during a gesture too. */
  readonly pointed = signal<{ spot?: Spot; grip?: Grip }>({})
  gesture?: Gesture
  private last?: PointerEvent

  constructor(
    private readonly editor: Editor,
    private readonly viewport: Viewport,
  ) {}

  /** With no event, the pointer has left. */
  hover(event?: PointerEvent) {
    const { editor, viewport } = this
    const { hand, level } = editor
    const tool = editor.worldTool.peek()
    this.last = event
    if (!tool || !event)
      return void (Object.keys(this.pointed.peek()).length > 0 && (this.pointed.value = {}))
    const [ray, scatter] = [viewport.ray(event), level.get(hand.scatter.peek())]
    const terrain = viewport.stage.landscape.terrainOf(hand.terrain.peek())
    this.pointed.value = {
      spot:
        tool === 'scatter' && scatter && !scatter.parent
          ? spotOnSurface(viewport.stage, ray)
          : spotOnTerrain(viewport.stage, ray, tool === 'sculpt' ? undefined : hand.terrain.peek()),
      grip: tool === 'road' && terrain ? gripAt(editor, viewport, terrain, event) : undefined,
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
      tell(sentence(error), { isError: true })
    }
    this.pointed.value = { ...this.pointed.peek() }
  }

  private begin(tool: WorldTool, event: PointerEvent): Gesture | undefined {
    const { editor, viewport } = this
    const [{ hand, level }, { spot, grip }] = [editor, this.pointed.peek()]
    if (tool === 'sculpt' && spot?.terrain) hand.chosen.terrain.value = spot.terrain.ground.outline.id
    const target = tool === 'scatter' ? hand.scatter.peek() : (grip?.road ?? hand.terrain.peek())
    if (!target) throw new Error(`Add a ${tool === 'scatter' ? 'scatter' : 'terrain'} first.`)
    this.checkLock(target)
    if (tool === 'road') {
      const terrain = viewport.stage.landscape.terrainOf(target)
      return terrain && pressRoad(editor, terrain, grip, spot)
    }
    if (tool === 'paint' && !hand.layer.peek()) throw new Error('Add a layer to paint with first.')
    if (tool === 'scatter' && !(level.get(target)?.sources as Id[] | undefined)?.length) {
      throw new Error(`Give ${level.title(target)} a mesh or a prefab to scatter first.`)
    }
    return spot && new Brushing(editor, viewport.stage, strokeOf(editor, tool, event), spot)
  }

  private checkLock(id: Id) {
    const rival = this.editor.lockedBy(id)
    if (rival) throw new Error(`${rival} has ${this.editor.level.title(id)} locked.`)
  }

  drag(event: PointerEvent) {
    const { gesture } = this
    if (!gesture) return
    this.last = event
    // A slow frame must not straighten the stroke.
    const path = gesture instanceof Brushing ? (event.getCoalescedEvents?.() ?? []) : []
    for (const step of path.length > 0 ? path : [event]) gesture.move(this.viewport.ray(step), event)
    this.pointed.value = { spot: gesture instanceof Brushing ? gesture.tip : undefined }
  }

  end(writes: boolean) {
    const { gesture } = this
    if (!gesture) return
    this.gesture = undefined
    batch(() => gesture.end(writes && this.editor.canEdit.peek()))
    this.refresh()
  }
}
