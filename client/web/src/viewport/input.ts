import * as three from 'three'
import type { Combination, Editor } from '../model/editor'
import { fly, look, orbit, pan, refocus, zoom } from './navigation'
import { inArea } from '../scene/picking'
import type { Viewport } from './viewport'

/** A press that travels no further than this is a click. */
const CLICK_PIXELS = 4
const OUTSIDE = new three.Vector2(100, 100)
const FLIGHT: Record<string, [number, number, number]> = {
  KeyW: [0, 0, 1],
  KeyS: [0, 0, -1],
  KeyA: [-1, 0, 0],
  KeyD: [1, 0, 0],
  KeyQ: [0, -1, 0],
  KeyE: [0, 1, 0],
}

interface Press {
  kind: 'gizmo' | 'resize' | 'ruler' | 'tool' | 'box' | 'orbit' | 'pan' | 'fly'
  start: PointerEvent
  last: PointerEvent
  hasTravelled: boolean
}

/** Gives the pointer and the flying keys their meaning in the viewport. */
export class Input {
  private press?: Press
  private readonly keys = new Set<string>()
  private isFast = false
  private flight?: number

  constructor(
    private readonly editor: Editor,
    private readonly viewport: Viewport,
  ) {
    const { canvas } = viewport
    const { signal } = viewport.closing
    canvas.addEventListener('pointerdown', (event) => this.down(event), { signal })
    canvas.addEventListener('pointermove', (event) => this.move(event), { signal })
    canvas.addEventListener('pointerup', (event) => this.up(event), { signal })
    canvas.addEventListener('pointerleave', () => viewport.tools.hover(), { signal })
    canvas.addEventListener('lostpointercapture', () => this.release(), { signal })
    canvas.addEventListener('dblclick', (event) => this.selectPart(event), { signal })
    canvas.addEventListener('contextmenu', (event) => event.preventDefault(), { signal })
    canvas.addEventListener('wheel', (event) => this.wheel(event), { signal, passive: false })
    addEventListener('keydown', (event) => this.key(event), { signal, capture: true })
    addEventListener('keyup', (event) => this.key(event), { signal, capture: true })
  }

  private kindOf(event: PointerEvent): Press['kind'] {
    const { editor, viewport } = this
    // A view along an axis is left only on purpose.
    const steering = viewport.side.peek() && !event.altKey ? 'pan' : 'orbit'
    if (event.button !== 0 || event.altKey) return event.shiftKey ? 'pan' : steering
    if (editor.worldTool.peek()) return 'tool'
    if (editor.tool.peek() === 'ruler') return 'ruler'
    if (viewport.resizer.grab(viewport.ray(event))) return 'resize'
    if (viewport.gizmo.grab(viewport.clipPlace(event))) return 'gizmo'
    const selects = editor.canEdit.peek() && editor.tool.peek() !== 'comment'
    return event.shiftKey || (selects && event.pointerType !== 'touch') ? 'box' : steering
  }

  private down(event: PointerEvent) {
    const { viewport } = this
    if (this.press || viewport.walk.peek()) return
    if (event.button === 1) event.preventDefault()
    viewport.canvas.setPointerCapture(event.pointerId)
    viewport.update()
    this.hover(event)
    // What is still being typed lands first, and the handle that was pressed goes on from there.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur()
    viewport.update()
    this.press = { kind: this.kindOf(event), start: event, last: event, hasTravelled: false }
    if (this.press.kind === 'ruler') viewport.ruler.press(...this.aim(event))
    if (this.press.kind === 'tool') viewport.tools.press(event)
    else viewport.tools.hover()
  }

  private aim(event: PointerEvent): [three.Ray, three.Vector3] {
    return [this.viewport.ray(event), new three.Vector3(...this.viewport.surfacePoint(event))]
  }

  /** Lights the handle that a press would take. */
  private hover(event: PointerEvent) {
    const { viewport } = this
    const isTaken = viewport.resizer.hover(viewport.spot(event))
    if (viewport.gizmo.hover(isTaken ? OUTSIDE : viewport.clipPlace(event))) viewport.redraw()
  }

  private move(event: PointerEvent) {
    const { press, viewport } = this
    if (!press) {
      viewport.tools.hover(event)
      return this.hover(event)
    }
    const { start, last, kind } = press
    press.hasTravelled ||=
      Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > CLICK_PIXELS
    if (!press.hasTravelled || event.pointerId !== start.pointerId) return
    const [across, down] = [event.clientX - last.clientX, event.clientY - last.clientY]
    const { height } = viewport.size.peek()
    press.last = event
    if (kind === 'gizmo') viewport.gizmo.move(viewport.clipPlace(event), event.ctrlKey || event.metaKey)
    else if (kind === 'resize') viewport.resizer.move(viewport.ray(event), event.ctrlKey || event.metaKey)
    else if (kind === 'ruler') viewport.ruler.drag(...this.aim(event))
    else if (kind === 'tool') viewport.tools.drag(event)
    else if (kind === 'box') viewport.marquee.value = this.area(start, event)
    else if (kind === 'pan') viewport.steer((view) => pan(view, across / height, down / height))
    else viewport.steer((view) => (kind === 'fly' ? look : orbit)(view, across, down))
  }

  private area(...corners: PointerEvent[]): three.Box2 {
    return new three.Box2().setFromPoints(corners.map((corner) => this.viewport.clipPlace(corner)))
  }

  private up(event: PointerEvent) {
    const { press, viewport, editor } = this
    if (!press) return
    const extendsSelection = event.shiftKey || event.ctrlKey || event.metaKey
    if (press.kind === 'gizmo') viewport.gizmo.end(true)
    if (press.kind === 'tool') viewport.tools.end(true)
    else if (press.kind === 'resize') viewport.resizer.end(true)
    else if (!press.hasTravelled && event.button === 0 && press.kind !== 'ruler')
      this.click(event, extendsSelection ? 'toggle' : 'replace')
    else if (press.kind === 'box') {
      const found = inArea(viewport.scene, viewport.lens.camera, this.area(press.start, event))
      const ids = [...found]
        .filter(({ id }) => viewport.scene.isEdited(id))
        .map(({ id, node }) => node.instance ?? id)
      editor.select(ids, extendsSelection ? 'add' : 'replace')
    }
    this.release()
  }

  private release() {
    this.press = undefined
    this.keys.clear()
    this.viewport.gizmo.end(false)
    this.viewport.resizer.end(false)
    this.viewport.tools.end(false)
    this.viewport.marquee.value = null
  }

  private click(event: PointerEvent, combination: Combination) {
    const { editor } = this
    const hit = this.viewport.hit(event)
    const object = hit?.owner?.node.instance ?? hit?.owner?.id
    if (editor.pick.peek()) return object && editor.choose(object, combination)
    if (hit?.instance && editor.tool.peek() !== 'comment') return editor.selectInstance(hit.instance)
    if (editor.tool.peek() !== 'comment') return editor.select(object ? [object] : [], combination)
    editor.discussion.draft.value = { object, point: this.viewport.surfacePoint(event) }
    editor.panel.value = 'comments'
    editor.tool.value = 'translate'
  }

  /** A click selects a whole instance, and a double click the part of it. */
  private selectPart(event: MouseEvent) {
    if (this.viewport.walk.peek() ?? this.editor.worldTool.peek()) return
    const placed = this.viewport.hit(event)?.owner
    if (placed?.node.instance) this.editor.select([placed.id])
  }

  private wheel(event: WheelEvent) {
    event.preventDefault()
    if (this.viewport.walk.peek()) return
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30)
    // A pinch arrives as small steps of the wheel, with Ctrl.
    const factor = Math.exp(three.MathUtils.clamp(pixels * (event.ctrlKey ? 0.01 : 0.0015), -0.5, 0.5))
    const { viewport } = this
    // Over hills, a target at a fixed depth would end up in the air or under the ground.
    const hit = viewport.scene.landscape.terrains.size > 0 ? viewport.hit(event) : undefined
    viewport.steer((view) => zoom(hit ? refocus(view, hit.point) : view, factor, viewport.ray(event)))
  }

  /** While a button is held, keys belong to the drag and not to the shortcuts. */
  private key(event: KeyboardEvent) {
    const { press } = this
    if (!press) return
    event.stopPropagation()
    this.isFast = event.shiftKey
    if (event.key === 'Escape') return this.release()
    if (press.start.button !== 2 || !FLIGHT[event.code] || this.viewport.side.peek()) return
    event.preventDefault()
    press.kind = 'fly'
    if (event.type === 'keyup') this.keys.delete(event.code)
    else this.keys.add(event.code)
    this.flight ??= requestAnimationFrame((now) => this.fly(now, now))
  }

  private fly(before: number, now: number) {
    const way = new three.Vector3()
    this.keys.forEach((code) => way.add(new three.Vector3(...FLIGHT[code]!)))
    way.multiplyScalar(Math.min(now - before, 200) * (this.isFast ? 0.0024 : 0.0006))
    this.viewport.steer((view) => fly(view, way))
    this.flight = this.keys.size > 0 ? requestAnimationFrame((next) => this.fly(now, next)) : undefined
  }
}
