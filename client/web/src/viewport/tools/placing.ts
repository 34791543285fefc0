// Moves of the selection that take one key, and no drag.

import * as three from 'three'
import type { Id, Transform } from '../../api/types'
import { setFields } from '../../model/actions'
import { type Editor, isOnGrid, settings } from '../../model/editor'
import { showMessage } from '../../model/messages'
import { movedBy } from '../../model/transforms'
import type { LevelScene } from '../../scene/level-scene'
import type { Lens } from '../lens'
import type { NodeDrag } from './node-drag'
import { groundUnder, pivotOf, subtrees } from './snapping'

const UP = three.Object3D.DEFAULT_UP
/** With no grid to snap to. */
const NUDGE_METRES = 0.1

export class Placing {
  constructor(
    private readonly editor: Editor,
    private readonly scene: LevelScene,
    private readonly lens: Lens,
    private readonly drag: NodeDrag,
  ) {}

  /** Lets each node fall, or rise, until it rests on what is below its middle. */
  dropToSurface() {
    const ids = this.drag.movable()
    const [falling, changes] = [subtrees(this.scene, ids), new Map<Id, three.Matrix4>()]
    for (const id of ids) {
      const bounds = this.scene.bounds([id])
      const hit = groundUnder(this.scene, bounds, falling)
      if (hit) changes.set(id, new three.Matrix4().makeTranslation(0, hit.point.y - bounds.min.y, 0))
    }
    if (changes.size < ids.length) showMessage('There is no surface below to drop onto.')
    const hasMoved = this.write(changes)
    if (!hasMoved && changes.size === ids.length && ids.length > 0)
      showMessage('It rests on a surface already.')
  }

  /** One step along the level's axes that are nearest to the picture's right, to its top or far side, and up. */
  nudge(right: number, away: number, up: number) {
    const { camera } = this.lens
    const across = nearestAxis(new three.Vector3().setFromMatrixColumn(camera.matrixWorld, 0))
    const isFlat = camera instanceof three.OrthographicCamera
    const along = isFlat
      ? nearestAxis(new three.Vector3().setFromMatrixColumn(camera.matrixWorld, 1))
      : UP.clone().cross(across)
    const way = across.multiplyScalar(right).addScaledVector(along, away).addScaledVector(UP, up)
    way.multiplyScalar(isOnGrid() ? settings.snapMetres.peek() : NUDGE_METRES)
    this.changeAll(new three.Matrix4().makeTranslation(way))
  }

  /** About the upright through the gizmo. */
  turn(radians: number) {
    const pivot = pivotOf(this.scene, this.drag.movable())
    const change = new three.Matrix4()
      .makeTranslation(pivot)
      .multiply(new three.Matrix4().makeRotationY(radians))
    this.changeAll(change.multiply(new three.Matrix4().makeTranslation(pivot.negate())))
  }

  private changeAll(change: three.Matrix4) {
    this.write(new Map(this.drag.movable().map((id) => [id, change])))
  }

  /** Says whether anything moved. */
  private write(changes: Map<Id, three.Matrix4>): boolean {
    const { editor, scene } = this
    const moves = new Map<Id, Transform>()
    for (const [id, change] of changes) {
      const node = editor.level.get(id)!
      const move = movedBy(node, scene.nodes.get(node.parent ?? '')?.world ?? new three.Matrix4(), change)
      if (Object.keys(move).length > 0) moves.set(id, move)
    }
    setFields(editor, [...moves.keys()], (_, id) => ({ ...moves.get(id) }))
    return moves.size > 0
  }
}

function nearestAxis(direction: three.Vector3): three.Vector3 {
  const sizes = direction.toArray().map(Math.abs)
  const axis = sizes.indexOf(Math.max(...sizes))
  return new three.Vector3().setComponent(axis, Math.sign(direction.getComponent(axis)))
}
