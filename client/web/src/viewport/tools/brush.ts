import { Plane, type Ray, Vector3 } from 'three'
import { newId } from '../../api/json'
import type { Command, Id, Values, Vector } from '../../api/types'
import { MAX_POINTS } from '../../api/world'
import type { Editor } from '../../model/editor'
import type { ToolState } from '../../model/tool-state'
import { castRay, isSurface } from '../../scene/picking'
import type { LevelScene } from '../../scene/level-scene'
import type { Heightfield } from '../../scene/world/heightfield'
import type { Terrain } from '../../scene/world/terrain'
import type { Gesture } from './gesture'

export type BrushTool = keyof ToolState['brushes']

/** A place on a terrain, in its space, or else on any surface, in the level's. */
export interface SurfacePoint {
  terrain?: Terrain
  point: Vector3
  normal: Vector3
}

/** Points are this share of the radius apart, for the round brush and for an image. */
const SPACING = { round: 0.25, image: 0.6 }
const OPPOSITES: Record<string, string> = { raise: 'lower', lower: 'raise', paint: 'erase', erase: 'paint' }
/** How much nearer the chosen terrain counts as. */
const LEAD_METRES = { chosen: 0.01, kept: 1e9 }
const UP = new Vector3(0, 1, 0)

export const toMillimetres = (point: Vector3) =>
  point.toArray().map((metres) => Number(metres.toFixed(3))) as Vector

/**
 * The nearest place along a ray on any terrain. What stands on it is looked through. The `chosen` one goes before
 * another in the same place, as its original is, and with `isKept` before any.
 */
export function pointOnTerrain(
  scene: LevelScene,
  ray: Ray,
  chosen?: Id,
  isKept = false,
): SurfacePoint | undefined {
  const spots = [...scene.landscape.terrains.values()].flatMap((terrain) => {
    const point = terrain.castRay(ray)
    return point ? { terrain, point, normal: UP } : []
  })
  const distance = ({ terrain, point }: Required<SurfacePoint>) =>
    point.clone().applyMatrix4(terrain.world).distanceTo(ray.origin) -
    (terrain.id !== chosen ? 0 : isKept ? LEAD_METRES.kept : LEAD_METRES.chosen)
  return spots.sort((first, second) => distance(first) - distance(second))[0]
}

export function pointOnSurface(scene: LevelScene, ray: Ray): SurfacePoint | undefined {
  return castRay(scene, ray, (target) => isSurface(target) && !target.instance)
}

/** Where a drag has got to on the ground as it was at the press, or level with `last` once it is past the edge. */
export function draggedTo(
  terrain: Terrain,
  heightfield: Heightfield,
  ray: Ray,
  last: Vector3,
): Vector3 | undefined {
  const point = terrain.castRay(ray, heightfield)
  if (point) return point
  const beyond = ray
    .clone()
    .applyMatrix4(terrain.inverse)
    .intersectPlane(new Plane(UP, -last.y), new Vector3())
  const size = heightfield.bounds.min.distanceTo(heightfield.bounds.max)
  const isPastEdge =
    beyond && !heightfield.bounds.containsPoint(beyond.clone().setY(heightfield.bounds.min.y))
  return isPastEdge && heightfield.bounds.distanceToPoint(beyond) < size / 4 ? beyond : undefined
}

/** The stroke that the active tool would make, but for its points. Shift does the opposite, and Ctrl smooths. */
export function strokeOf({ toolState, level }: Editor, tool: BrushTool, keys: MouseEvent): Values {
  const { radius, strength, falloff, angle, image } = toolState.brushes[tool]
  const chosen = tool === 'sculpt' ? toolState.sculptMode.peek() : toolState.erases.peek() ? 'erase' : 'paint'
  const smooths = tool === 'sculpt' && (keys.ctrlKey || keys.metaKey)
  const action = smooths ? 'smooth' : keys.shiftKey ? (OPPOSITES[chosen] ?? chosen) : chosen
  return {
    parent: (tool === 'scatter' ? toolState.scatter : toolState.terrain).peek(),
    tool: action,
    radius: radius.peek(),
    strength: strength.peek(),
    hardness: Number((1 - falloff.peek()).toFixed(4)),
    ...(level.get(image.peek()) && { brush: image.peek(), angle: angle.peek() }),
    ...(['raise', 'lower'].includes(action) && { height: toolState.height.peek() }),
    ...(action === 'flatten' && { height: toolState.flattenHeight.peek() }),
    ...(tool === 'paint' && { layer: toolState.layer.peek() }),
  }
}

/** One stroke. The server shows it as it grows, and it is written once, on release. */
export class BrushStroke implements Gesture {
  readonly spots: SurfacePoint[]
  /** Where the pointer is, which may not yet be far enough on for a point. */
  tip: SurfacePoint
  private readonly ids: Id[] = []
  private readonly base: number
  /** What the stroke itself raises must not come between the pointer and the ground. */
  private readonly heightfield?: Heightfield

  constructor(
    private readonly editor: Editor,
    private readonly scene: LevelScene,
    readonly stroke: Values,
    first: SurfacePoint,
  ) {
    this.spots = [(this.tip = first)]
    this.base = editor.session.seen().base
    this.heightfield = first.terrain?.heightfield
    if (stroke.tool === 'flatten') stroke.height ??= toMillimetres(first.point)[1]
    editor.world.draft(this.commands())
  }

  move(ray: Ray) {
    const { terrain } = this.tip
    const last = this.spots.at(-1)!
    const point = terrain && draggedTo(terrain, this.heightfield!, ray, last.point)
    const spot = terrain ? point && { ...last, point } : pointOnSurface(this.scene, ray)
    if (!spot) return
    this.tip = spot
    const spacing = (this.stroke.radius as number) * SPACING[this.stroke.brush ? 'image' : 'round']
    const steps = last.point.distanceTo(spot.point) / spacing
    if (steps < 1) return
    // The round brush is swept from point to point, but an image is stamped at each.
    if (!this.stroke.brush) this.spots.push(spot)
    for (let step = 1; this.stroke.brush && step <= Math.min(steps, MAX_POINTS); step++) {
      this.spots.push({ ...spot, point: last.point.clone().lerp(spot.point, step / steps) })
    }
    this.editor.world.draft(this.commands())
  }

  end(writes: boolean) {
    if (!this.stroke.brush && this.tip !== this.spots.at(-1)) this.spots.push(this.tip)
    const commands = this.commands()
    if (writes) this.editor.session.submit(commands, { targets: this.ids, base: this.base })
    this.editor.world.draft([])
  }

  /** More points than a stroke may have go on in another, in the same edit. */
  private commands(): Command[] {
    return Array.from({ length: Math.ceil(this.spots.length / MAX_POINTS) }, (_, index) => {
      const spots = this.spots.slice(index * MAX_POINTS, (index + 1) * MAX_POINTS)
      const points = spots.map(({ point }) => toMillimetres(point))
      const normals = this.heightfield ? undefined : spots.map(({ normal }) => toMillimetres(normal))
      return {
        op: 'add',
        id: (this.ids[index] ??= newId()),
        kind: 'stroke',
        set: { ...this.stroke, points, normals },
      }
    })
  }
}
