import { Box3 } from 'three'
import type { Id } from '../api/types'
import { type InstanceName, WORLD_KINDS } from '../api/world'
import type { Difference } from '../model/difference'
import { ghostOf } from '../scene/change-outlines'
import { placedParts } from '../scene/world/scatter'
import type { LevelScene } from '../scene/level-scene'

/** Around these nodes and world objects, what draws with these assets, this instance or else all in `root`. */
export function boundsToFrame(scene: LevelScene, ids: Id[], name: InstanceName | null, root: Id): Box3 {
  const { level, landscape } = scene
  const nodes = ids.flatMap((id) => (scene.nodes.has(id) ? [id] : scene.users(id)))
  const [bounds, instance] = [scene.bounds(nodes), ids.length === 0 && landscape.find(name)]
  for (const id of ids)
    if (WORLD_KINDS.includes(level.get(id)?.kind ?? '')) bounds.union(landscape.bounds(id))
  for (const { shape, world } of instance ? placedParts(instance) : []) {
    bounds.union(shape.geometry.boundingBox!.clone().applyMatrix4(world))
  }
  if (bounds.isEmpty()) return scene.bounds(level.childSet(root))
  // A terrain is its own surroundings.
  const isTerrain = nodes.some((id) => level.get(id)?.terrain)
  return isTerrain ? bounds : bounds.expandByScalar(bounds.min.distanceTo(bounds.max) / 3)
}

/** Around a deleted node, and all that was below it. */
export function boundsOfDeleted(scene: LevelScene, id: Id, difference: Difference | null): Box3 {
  const bounds = new Box3()
  const isBelow = (node?: Id): boolean =>
    node === id || (node !== undefined && isBelow(difference?.earlier.get(node)?.parent))
  for (const node of [...(difference?.earlier.keys() ?? [])].filter(isBelow)) {
    for (const { shape, world } of ghostOf(scene, difference!, node)) {
      bounds.union(shape.geometry.boundingBox!.clone().applyMatrix4(world))
    }
  }
  return bounds.isEmpty() ? bounds : bounds.expandByScalar(bounds.min.distanceTo(bounds.max) / 3)
}
