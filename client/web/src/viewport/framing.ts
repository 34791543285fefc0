import type { Box3 } from 'three'
import type { Id } from '../api/types'
import { WORLD_KINDS } from '../api/world'
import { ROOT } from '../model/level'
import { type InstanceName, piecesOf } from '../world/stand'
import type { Stage } from './stage'

/** Around these nodes and world objects, what draws with these assets, this instance or else the whole level. */
export function boundsToFrame(stage: Stage, ids: Id[], name: InstanceName | null): Box3 {
  const { level, landscape } = stage
  const nodes = ids.flatMap((id) => (stage.placed.has(id) ? [id] : stage.users(id)))
  const [bounds, instance] = [stage.bounds(nodes), ids.length === 0 && landscape.find(name)]
  for (const id of ids)
    if (WORLD_KINDS.includes(level.get(id)?.kind ?? '')) bounds.union(landscape.bounds(id))
  for (const { shape, world } of instance ? piecesOf(instance) : []) {
    bounds.union(shape.geometry.boundingBox!.clone().applyMatrix4(world))
  }
  if (bounds.isEmpty()) return stage.bounds(level.family(ROOT))
  // A terrain is its own surroundings.
  const isTerrain = nodes.some((id) => level.get(id)?.terrain)
  return isTerrain ? bounds : bounds.expandByScalar(bounds.min.distanceTo(bounds.max) / 3)
}
