import { Matrix4, Quaternion, Vector3 } from 'three'
import { same } from '../api/json'
import type { Id, Transform } from '../api/types'
import type { Level } from './level'

const [position, rotation, scale] = [new Vector3(), new Quaternion(), new Vector3()]

/** In the parent's space. What `drag` has goes before the node's own. */
export function localMatrix(node: Transform, into = new Matrix4(), drag?: Transform): Matrix4 {
  position.fromArray(drag?.translation ?? node.translation ?? [0, 0, 0])
  rotation.fromArray(drag?.rotation ?? node.rotation ?? [0, 0, 0, 1])
  return into.compose(position, rotation, scale.fromArray(drag?.scale ?? node.scale ?? [1, 1, 1]))
}

/** In the space of the level, or of the prefab that the node is in. */
export function worldMatrix(level: Level, id: Id): Matrix4 {
  const matrix = new Matrix4()
  for (const node of [id, ...level.ancestors(id)]) matrix.premultiply(localMatrix(level.get(node) ?? {}))
  return matrix
}

/** The place and the rotation that differ once a node, whose parent is at `space`, is moved by `change` in the world. */
export function movedBy(node: Transform, space: Matrix4, change: Matrix4): Transform {
  const local = space.clone().invert().multiply(change).multiply(space)
  const [before, turn] = [new Vector3(...(node.translation ?? [])), new Quaternion()]
  const own = new Quaternion(...(node.rotation ?? [])).normalize()
  const after = before.clone().applyMatrix4(local)
  local.decompose(position, turn, scale)
  const turned = tidy(turn.multiply(own).normalize().toArray())
  return {
    ...(after.distanceTo(before) > 1e-6 * (1 + before.length()) && { translation: tidy(after.toArray()) }),
    ...(turned.every(Number.isFinite) && !same(turned, tidy(own.toArray())) && { rotation: turned }),
  }
}

/** As many digits as the level keeps, and no noise from the arithmetic. */
export function tidy<Numbers extends number[]>(numbers: Numbers): Numbers {
  return numbers.map((number) => Number(Number(number.toFixed(7)).toPrecision(7)) + 0) as Numbers
}
