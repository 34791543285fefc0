import { signal } from '@preact/signals'
import * as three from 'three'
import { isOnGrid, toSteps } from '../../model/editor'
import type { LevelScene } from '../../scene/level-scene'
import type { Lens } from '../lens'
import { vertexNear } from './snapping'

const SNAP_PIXELS = 10

/** Measures from a press to its release. Each end takes a vertex that is near, or else the grid with Snap. */
export class Ruler {
  readonly line = signal<three.Line3 | undefined>(undefined)

  constructor(
    private readonly scene: LevelScene,
    private readonly lens: Lens,
  ) {}

  /** `point` is where the pointer's ray meets the level. */
  private end(ray: three.Ray, point: three.Vector3): three.Vector3 {
    return vertexNear(this.scene, this.lens, ray, SNAP_PIXELS) ?? (isOnGrid() ? toSteps(point) : point)
  }

  press(ray: three.Ray, point: three.Vector3) {
    const start = this.end(ray, point)
    this.line.value = new three.Line3(start, start)
  }

  drag(ray: three.Ray, point: three.Vector3) {
    const { camera } = this.lens
    const start = this.line.peek()?.start
    if (!start) return
    const span = this.end(ray, point).sub(start)
    // A plan or an elevation has no depth.
    if (camera instanceof three.OrthographicCamera)
      span.projectOnPlane(camera.getWorldDirection(new three.Vector3()).round())
    this.line.value = new three.Line3(start, span.add(start))
  }
}
