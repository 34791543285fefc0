// Who is shaping the world, and where.

import { Fragment } from 'preact'
import { Vector3 } from 'three'
import type { Command, Id, Vector } from '../../api/types'
import type { Editor } from '../../model/editor'
import type { Landscape } from '../../scene/world/landscape'
import type { OverlayProps } from '../active-viewport'
import { CORNERS, PathBuilder } from './path-builder'

const VERBS: Record<string, string> = {
  raise: 'raising',
  lower: 'lowering',
  smooth: 'smoothing',
  flatten: 'flattening',
  paint: 'painting',
  erase: 'erasing',
}

/** A draft is a colleague's word, which the server passes on unchecked. */
const vectorOf = (value: unknown) =>
  Array.isArray(value) && value.length === 3 && value.every(Number.isFinite)
    ? new Vector3(...(value as Vector))
    : undefined
const lastOf = (list: unknown) => vectorOf(Array.isArray(list) && list.at(-1))

/** Where the hand is that drags this, and what it is doing. */
function handOf({ level }: Editor, landscape: Landscape, { op, id, set = {} }: Command) {
  const [field = '', value] = Object.entries(set)[0] ?? []
  if (op === 'edit_instance' && id) {
    const instance = landscape.find({ scatter: id, key: field.slice('exceptions.'.length) })
    const point = instance && new Vector3().setFromMatrixPosition(instance.world)
    return { point, doing: `moving one of ${level.title(id)}` }
  }
  if (op === 'update' && id) {
    return { point: vectorOf(value), terrain: landscape.terrainOf(id), doing: `laying ${level.title(id)}` }
  }
  const parent = set.parent as Id
  const what = level.get(parent)?.kind === 'scatter' ? parent : ((set.layer as Id | undefined) ?? parent)
  return {
    point: lastOf(set.points),
    normal: lastOf(set.normals),
    radius: Number(set.radius) || undefined,
    terrain: landscape.terrainOf(parent),
    doing: `${VERBS[set.tool as string] ?? 'changing'} ${level.title(what)}`,
  }
}

export function Colleagues({ editor, viewport }: OverlayProps) {
  const drafts = [...editor.world.liveStrokes.theirs.value]
  if (drafts.length > 0) void viewport.frames.value
  return drafts.map(([peer, { name, color, draft }]) => {
    const { point, normal, radius, terrain, doing } = handOf(editor, viewport.scene.landscape, draft.at(-1)!)
    const builder = new PathBuilder(viewport, terrain)
    const place = point && builder.place(radius ? builder.draped(point) : point)
    if (!place) return null
    return (
      <Fragment key={peer}>
        {radius && (
          <svg class="guides" style={{ color }}>
            <path d={builder.ring(point, normal ?? new Vector3(0, 1, 0), radius, CORNERS.cursor)} />
          </svg>
        )}
        <div class="anchor" style={{ translate: `${Math.round(place.x)}px ${Math.round(place.y)}px` }}>
          <span class="peer dragging" style={{ background: color }}>
            {name} is {doing}
          </span>
        </div>
      </Fragment>
    )
  })
}
