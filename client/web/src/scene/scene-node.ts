import * as three from 'three'
import type { Fields, Id, Transform, Values } from '../api/types'
import { written } from '../model/fields'
import type { Level } from '../model/level'
import { materialChoices } from '../model/materials'
import { localMatrix } from '../model/transforms'
import type { Slot } from './batches'
import type { Blobs } from './blobs'
import type { Shape } from './geometry'
import type { Appearance, MaterialCache } from './materials'
import { posed } from './pose'
import { GRID_MATERIAL, shapeGeometry } from './shapes'

/** Where a scene gets its objects, geometry and materials. */
export interface Assets {
  level: Level
  blobs: Blobs
  materials: MaterialCache
}

/** What all nodes with one mesh and the same overrides draw. */
export interface Model {
  key: string
  parts: { slot: number; shape: Shape; appearance: Appearance }[]
  users: Set<SceneNode>
  /** The objects and blobs that it was made from. */
  sources: string[]
}

/** A node of the main scene. */
export interface SceneNode {
  id: Id
  node: Fields
  world: three.Matrix4
  isVisible: boolean
  model?: Model
  slots: Slot<SceneNode>[]
}

const [position, rotation, scale] = [new three.Vector3(), new three.Quaternion(), new three.Vector3()]

/**
 * How to show a gesture's `transform` of a node that was `seen` at its start, if the node has had a new parent
 * since. Such a node stays in its place, so its two transforms tell how the two spaces differ.
 */
export function underPresentParent(transform: Transform, seen: Fields, now = seen): Transform {
  if (now.parent === seen.parent) return transform
  const matrix = localMatrix(now)
    .multiply(localMatrix(seen).invert())
    .multiply(localMatrix(seen, new three.Matrix4(), transform))
  if (!matrix.determinant()) return {}
  matrix.decompose(position, rotation, scale)
  return { translation: position.toArray(), rotation: rotation.toArray(), scale: scale.toArray() }
}

/** What a node draws. `uses` hears of each object and blob that this depends on. */
export function partsOf(
  { level, blobs, materials }: Assets,
  node: Fields,
  joints: three.Matrix4[],
  uses: (source: string) => void,
): Model['parts'] {
  const mesh = node.shape ? undefined : level.get(node.mesh)
  const part = (slot: number, shape: Shape | undefined, plain?: Values) => {
    const choices = materialChoices(level, node, slot)
    for (const id of choices) uses(id)
    if (!shape) return []
    const material = choices.map((id) => level.get(id)).find(Boolean) ?? plain
    const fields = written({ ...material, kind: 'material' }, parametersOf(node, slot))
    return [{ slot, shape, appearance: materials.of(level, fields, shape, uses) }]
  }
  if (node.shape) return part(0, shapeGeometry(blobs, node, uses), GRID_MATERIAL)
  const weights = node.weights ?? mesh?.weights ?? []
  const isPosed = joints.length > 0 || weights.some(Boolean)
  return (mesh?.geometry ?? []).flatMap((hash, slot) => {
    uses(hash)
    const still = blobs.shape(hash)
    return part(slot, still && isPosed ? posed(still, weights, joints) : still)
  })
}

/** A node's overrides of one slot's material: those for every slot, and then that slot's own. */
function parametersOf({ parameters = {} }: Fields, slot: number): Values {
  const own = Object.entries(parameters).filter(([key]) => key.startsWith(`${slot}.`))
  return {
    ...parameters,
    ...Object.fromEntries(own.map(([key, value]) => [key.replace(/^\d+\./, ''), value])),
  }
}
