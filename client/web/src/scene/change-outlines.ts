import * as three from 'three'
import type { ChangeKind, Fields, Id } from '../api/types'
import type { Difference } from '../model/difference'
import { localMatrix } from '../model/transforms'
import type { LevelScene } from './level-scene'
import type { Outline } from './outlines'
import { partsOf } from './scene-node'

const COLORS = { added: '#3ddc84', changed: '#ffe14d', deleted: '#ff5560' }

/** Marks what a difference has added, changed and deleted, in the scene of either of its two revisions. */
export function changeOutlines(scene: LevelScene, difference: Difference): Outline[] {
  const marked: Record<ChangeKind, Id[]> = { added: [], changed: [], deleted: [] }
  for (const [id, change] of difference.marks) marked[change].push(id)
  const gone = marked.deleted.filter((id) => !scene.level.get(id))
  const isNode = (id: Id) => scene.nodes.has(id)
  return [
    // Each new node is listed itself, and a new group does not make its members new.
    { objects: marked.added.filter(isNode), isShallow: true, color: COLORS.added },
    {
      objects: marked.deleted.filter(isNode),
      isShallow: true,
      color: COLORS.deleted,
      ghosts: gone.flatMap((id) => ghostOf(scene, difference, id)),
    },
    { objects: marked.changed, color: COLORS.changed },
  ]
}

/** What a deleted node drew, and where. */
export function ghostOf(scene: LevelScene, { earlier }: Difference, id: Id): NonNullable<Outline['ghosts']> {
  const before = (id: Id | undefined): Fields | undefined => earlier.get(id ?? '') ?? scene.level.get(id)
  const node = before(id)
  if (node?.kind !== 'node') return []
  const world = new three.Matrix4()
  for (let above: Fields | undefined = node; above; above = before(above.parent)) {
    if (above.kind !== 'node') return []
    world.premultiply(localMatrix(above))
  }
  const shapes = node.shape
    ? partsOf(scene.assets, node, [], () => undefined).map(({ shape }) => shape)
    : (before(node.mesh)?.geometry ?? []).flatMap((hash) => scene.assets.blobs.shape(hash) ?? [])
  return shapes.map((shape) => ({ shape, world }))
}
