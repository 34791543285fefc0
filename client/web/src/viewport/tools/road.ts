import { Line3, type Ray, Vector3 } from 'three'
import type { Command, Fields, Id, Vector } from '../../api/types'
import { MAX_POINTS } from '../../api/world'
import { removeAll, setFields } from '../../model/actions'
import type { Editor } from '../../model/editor'
import { read, update } from '../../model/fields'
import { count, showMessage } from '../../model/messages'
import { addRoad } from '../../model/world-actions'
import type { Gesture, ToolHost } from './gesture'
import { type SurfacePoint, draggedTo, toMillimetres } from './brush'
import type { Heightfield } from '../../scene/world/heightfield'
import { SAMPLES_PER_SPAN, curveThrough, isPointTag, newPointTag, pathOf } from '../../model/road-path'
import type { Terrain } from '../../scene/world/terrain'

const GRAB_PIXELS = 9

/** A road under the pointer, and the point of it, or else the place on its line. */
export interface RoadHit {
  road: Id
  key?: string
  between?: { after: string; point: Vector3 }
}

/** Points go before lines, and the chosen road before others. */
export function roadAt(
  editor: Editor,
  viewport: ToolHost,
  terrain: Terrain,
  event: MouseEvent,
): RoadHit | undefined {
  const { toolState, level } = editor
  const { left, top } = viewport.canvas.getBoundingClientRect()
  const pointer = new Vector3(event.clientX - left, event.clientY - top, 0)
  const shown = (point: Vector3) => {
    const place = viewport.project(point.clone().applyMatrix4(terrain.world).toArray(), Infinity)
    return new Vector3(place?.x ?? NaN, place?.y ?? NaN, 0)
  }
  const held = toolState.road.peek()
  // While a road is being drawn, it may cross or join the others.
  for (const road of held ? [held] : toolState.roadStart.peek() ? [] : toolState.members('road')) {
    const path = pathOf(level.get(road))
    const key = path.find(([, point]) => shown(new Vector3(...point)).distanceTo(pointer) < GRAB_PIXELS)?.[0]
    if (key) return { road, key }
    const curve = curveThrough(path.map(([, point]) => point))
    const places = curve.map(shown)
    for (let index = 0; index + 1 < curve.length; index++) {
      const line = new Line3(places[index], places[index + 1])
      const share = line.closestPointToPointParameter(pointer, true)
      if (!(line.at(share, new Vector3()).distanceTo(pointer) < GRAB_PIXELS)) continue
      const span = Math.floor(index / SAMPLES_PER_SPAN)
      const point = curve[index]!.lerp(curve[index + 1]!, share)
      return { road, between: { after: path[span]![0], point } }
    }
  }
  return undefined
}

/** Begins what a press with the road tool means, if that is more than a click. */
export function pressRoad(
  editor: Editor,
  terrain: Terrain,
  roadHit?: RoadHit,
  spot?: SurfacePoint,
): Gesture | undefined {
  const { toolState, level } = editor
  const held = toolState.road.peek()
  const keys = pathOf(level.get(roadHit?.road ?? held)).map(([key]) => key)
  const drag = (point: Vector3, after = '', key = newPointTag()) => {
    if (!keys.includes(key) && keys.length >= MAX_POINTS)
      throw new Error(`A road has at most ${count(MAX_POINTS, 'point')}.`)
    return new PointDrag(editor, terrain, roadHit?.road ?? held!, key, after, point)
  }
  if (roadHit && roadHit.road !== held) {
    toolState.chosen.road.value = roadHit.road
    toolState.chosen.point.value = undefined
  }
  if (roadHit?.key) {
    const point = new Vector3(...(read(level.get(roadHit.road), `path.${roadHit.key}`) as Vector))
    return drag(point, keys[keys.indexOf(roadHit.key) - 1], roadHit.key)
  }
  if (roadHit?.between) return held ? drag(roadHit.between.point, roadHit.between.after) : undefined
  if (!spot) return undefined
  if (held) return drag(spot.point, toolState.point.peek() === keys[0] ? '' : keys.at(-1))

  const [start, point] = [toolState.roadStart.peek(), toMillimetres(spot.point)]
  toolState.roadStart.value = start ? undefined : point
  if (!start) return undefined
  toolState.chosen.road.value = addRoad(editor, toolState.terrain.peek()!, [start, point])
  toolState.chosen.point.value = 'a1'
  return undefined
}

/** Removes the selected point. The road itself goes only if it was chosen as a whole. */
export function removeFromRoad(editor: Editor, road: Id) {
  const { level, toolState } = editor
  const keys = pathOf(level.get(road)).map(([key]) => key)
  const index = keys.indexOf(toolState.point.peek())
  if (toolState.chosen.point.peek() === undefined) return removeAll(editor, [road])
  if (index < 0 || keys.length <= 2) {
    // An undo or a colleague may have taken the point away.
    const why = index < 0 ? 'No point is selected.' : 'A road needs two points.'
    const run = () => editor.canEdit.peek() && level.get(road) && removeAll(editor, [road])
    return showMessage(why, { actions: [{ label: `Delete ${level.title(road)}`, run }] })
  }
  setFields(editor, [road], () => ({ [`path.${keys[index]}`]: null }))
  toolState.chosen.point.value = keys[index - 1] ?? keys[1]
}

/** Moves one point over the ground or, with Shift, up and down. */
export class PointDrag implements Gesture {
  private readonly seen: Fields
  private readonly base: number
  private readonly heightfield: Heightfield
  private hasChanged: boolean

  constructor(
    private readonly editor: Editor,
    private readonly terrain: Terrain,
    readonly road: Id,
    private readonly key: string,
    private readonly after: string,
    private point: Vector3,
  ) {
    this.seen = editor.level.get(road)!
    this.base = editor.session.seen().base
    this.heightfield = terrain.heightfield
    this.hasChanged = !read(this.seen, `path.${key}`)
    editor.toolState.chosen.point.value = key
    if (this.hasChanged) editor.world.draft([this.command()])
  }

  move(ray: Ray, { shiftKey }: PointerEvent) {
    const { terrain, point } = this
    if (shiftKey) {
      const reach = new Vector3(0, 10 * ray.origin.distanceTo(point.clone().applyMatrix4(terrain.world)), 0)
      const own = ray.clone().applyMatrix4(terrain.inverse)
      own.distanceSqToSegment(point.clone().sub(reach), point.clone().add(reach), undefined, point)
    } else this.point = draggedTo(terrain, this.heightfield, ray, point) ?? point
    this.hasChanged = true
    this.editor.world.draft([this.command()])
  }

  end(writes: boolean) {
    const { editor, road, seen, base, key } = this
    const label = `${read(seen, `path.${key}`) ? 'Move a point of' : 'Add a point to'} ${editor.level.title(road)}`
    if (writes && this.hasChanged) editor.session.submit([this.command()], { targets: [road], label, base })
    editor.world.draft([])
  }

  command(): Command {
    const command = update(this.road, this.seen, { [`path.${this.key}`]: toMillimetres(this.point) })
    return isPointTag(this.key) ? { ...command, after: this.after } : command
  }
}
