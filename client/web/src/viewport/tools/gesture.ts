import type { Ray } from 'three'
import type { Vector } from '../../api/types'
import type { LevelScene } from '../../scene/level-scene'

/** From a press to its release. */
export interface Gesture {
  move(ray: Ray, event: PointerEvent): void
  end(writes: boolean): void
}

/** What a tool needs of the viewport: the way from the pointer into the scene, and back. */
export interface ToolHost {
  canvas: HTMLCanvasElement
  scene: LevelScene
  ray(pointer: MouseEvent): Ray
  project(point: Vector, reach?: number): { x: number; y: number } | undefined
}
