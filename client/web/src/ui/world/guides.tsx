// Lines over the viewport for the world tools. Moving them draws nothing of the level again.

import { Vector3 } from 'three'
import type { Fields, Id, Vector } from '../../api/types'
import { BrushStroke, type SurfacePoint } from '../../viewport/tools/brush'
import { curveThrough, pathOf, updatedRoad } from '../../model/road-path'
import { PointDrag } from '../../viewport/tools/road'
import type { OverlayProps } from '../active-viewport'
import { classes } from '../controls'
import { Colleagues } from './colleagues'
import { CORNERS, PathBuilder } from './path-builder'

/** Of strokes that wait or have changed. */
const MOST_TRAILS = 60

export function Guides(props: OverlayProps) {
  const tool = props.editor.worldTool.value
  return (
    <>
      <svg class="guides">
        <Marks {...props} />
        {tool === 'road' ? <Roads {...props} /> : tool && <Cursor {...props} />}
      </svg>
      <Colleagues {...props} />
    </>
  )
}

function Cursor({ editor, viewport }: OverlayProps) {
  const tool = editor.worldTool.value
  const { spot } = viewport.tools.pointed.value
  const { gesture } = viewport.tools
  void viewport.frames.value
  if (!spot || !tool || tool === 'road') return null
  const { radius, falloff, angle, image } = editor.toolState.brushes[tool]
  const [builder, hasImage] = [new PathBuilder(viewport, spot.terrain), editor.level.get(image.value)]
  const ring = ({ point, normal }: SurfacePoint, share: number) =>
    builder.ring(point, normal, radius.value * share, CORNERS.cursor, hasImage && angle.value)
  const centre = builder.place(builder.draped(spot.point.clone()))
  // Until the server has shown it.
  const isAhead = gesture instanceof BrushStroke && editor.session.status.value !== 'online'
  return (
    <g class="cursor" aria-label="Brush">
      {gesture instanceof BrushStroke && (
        <path
          class={isAhead ? 'trail' : 'faint'}
          d={
            isAhead
              ? builder.trail({
                  ...gesture.stroke,
                  points: gesture.spots.map(({ point }) => point.toArray()),
                })
              : builder.line([...gesture.spots, spot].map(({ point }) => builder.draped(point.clone())))
          }
        />
      )}
      <path d={ring(spot, 1)} />
      {!hasImage && falloff.value < 1 && <path class="faint" d={ring(spot, 1 - falloff.value)} />}
      {centre && <circle cx={centre.x} cy={centre.y} r={2} />}
    </g>
  )
}

function Roads({ editor: { toolState, level }, viewport }: OverlayProps) {
  const { spot, roadHit } = viewport.tools.pointed.value
  const { gesture } = viewport.tools
  void viewport.frames.value
  void toolState.terrain.value
  const { terrain } = viewport.tools
  if (!terrain) return null
  const builder = new PathBuilder(viewport, terrain)
  const held = toolState.road.value
  const start = toolState.roadStart.value
  const road = level.get(held)
  const path = pathOf(road && gesture instanceof PointDrag ? updatedRoad(road, gesture.command()) : road)
  const end = start ?? (path[0]?.[0] === toolState.point.value ? path[0] : path.at(-1))?.[1]
  const handle = (key: string, point: Vector, style: unknown) => {
    const place = builder.place(new Vector3(...point))
    return place && <circle key={key} class={classes('handle', style)} cx={place.x} cy={place.y} r={5} />
  }
  return (
    <g aria-label="Roads">
      {toolState.members('road').map((id) => (
        <path
          key={id}
          class={classes(id === held ? 'selected' : id !== roadHit?.road && 'faint')}
          d={builder.line(
            curveThrough((id === held ? path : pathOf(level.get(id))).map(([, point]) => point)),
          )}
        />
      ))}
      {end && spot && !roadHit && !gesture && (
        <path class="next" d={builder.line([new Vector3(...end), spot.point])} />
      )}
      {path.map(([key, point]) =>
        handle(key, point, key === toolState.point.value ? 'selected' : key === roadHit?.key && 'lit'),
      )}
      {held && roadHit?.between && handle('between', roadHit.between.point.toArray(), 'new')}
      {start && handle('start', start, 'selected')}
    </g>
  )
}

/** What has no shape to outline: selected and changed terrains, strokes and roads, and strokes that wait. */
function Marks({ editor, viewport }: OverlayProps) {
  const { session, history, level, selection } = editor
  const { landscape } = viewport.scene
  void viewport.frames.value
  if (level.assets('terrain').size + level.assets('scatter').size === 0) return null
  const isOffline = session.status.value !== 'online' && editor.isLive.value
  const waiting = isOffline ? session.outbox.entries.value.flatMap(({ targets }) => targets) : []
  // Before and after, the ground speaks for itself.
  const difference = history.isComparing.value ? null : history.difference.value
  const marked = [
    ...waiting.map((id) => [id ?? '', 'waiting'] as const),
    ...selection.value
      .values()
      .take(MOST_TRAILS)
      .map((id) => [id, 'selected'] as const),
    ...[...(difference?.marks ?? [])].filter(([id]) => level.get(id)?.kind !== 'node'),
  ]
  const drawn = (id: Id, object: Fields): [string, string] | undefined => {
    const terrain = landscape.terrainOf(object.terrain ?? id)
    const builder = new PathBuilder(viewport, terrain)
    if (object.kind === 'stroke') return ['trail', builder.trail(object)]
    if (object.kind === 'road')
      return ['', builder.line(curveThrough(pathOf(object).map(([, point]) => point)))]
    const own = landscape.terrains.get(viewport.scene.nodes.get(id)!) ?? terrain
    return own && ['', new PathBuilder(viewport, own).border()]
  }
  const isMarkable = (object?: Fields) =>
    object?.terrain ?? ['stroke', 'road', 'terrain'].includes(object?.kind ?? '')
  const found = marked.flatMap(([id, style]) => {
    const object = level.get(id)
    return object && isMarkable(object) ? { id, style, object } : []
  })
  return found.slice(-MOST_TRAILS).map(({ id, style, object }, index) => {
    const [form, d] = drawn(id, object) ?? []
    return d && <path key={index} class={classes(form, style)} d={d} />
  })
}
