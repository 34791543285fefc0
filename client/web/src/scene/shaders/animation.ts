// The clock of shaders that read time. It asks for frames only while one of them is in view.

import type { ReadonlySignal } from '@preact/signals'
import type { WebGLRenderer } from 'three'
import type { LevelScene } from '../level-scene'
import type { PassView } from '../pass-view'
import type { ShaderLibrary } from './library'
import { sleep } from '../../model/sleep'
import { isAnimated } from './variant'

const LEAST_PERIOD_MS = 1000 / 30
/** A frame that takes longer than this is followed by a rest of three times the excess. */
const QUICK_FRAME_MS = 16
const REST_FACTOR = 3
const FENCE_POLL_MS = 4
/** Slow frames slow the animation instead of making it jump, and after a pause it goes on from where it was. */
const LONGEST_STEP_SECONDS = 0.25

function showsAnimation({ batches, landscape }: LevelScene, view: PassView): boolean {
  // The landscape holds only what is in view.
  if (landscape.drawn.children.some(isAnimated)) return true
  return [...batches.all.values()].some((batch) => isAnimated(batch.object) && batch.isSeen(view))
}

export class ShaderAnimation {
  readonly close: () => void
  private isWaiting = false
  private lastTick = 0

  /** While it is not on, time is zero, as in the worker's pictures. */
  constructor(
    private readonly renderer: WebGLRenderer,
    private readonly shaders: ShaderLibrary,
    private readonly isOn: ReadonlySignal<boolean>,
    private readonly redraw: () => void,
  ) {
    this.close = isOn.subscribe(() => {
      shaders.frame.seconds = 0
      if (!shaders.isEmpty) redraw()
    })
  }

  /** Hears of each frame, and of when it began. A hidden tab draws none, so the animation rests there. */
  drawn(scene: LevelScene, view: PassView, started: number) {
    if (this.isWaiting || this.shaders.isEmpty || !this.isOn.peek() || !showsAnimation(scene, view)) return
    this.isWaiting = true
    void this.tickAfterRest(started)
  }

  private async tickAfterRest(started: number) {
    await this.finished()
    const cost = performance.now() - started
    await sleep(Math.max(LEAST_PERIOD_MS - QUICK_FRAME_MS - cost, REST_FACTOR * (cost - QUICK_FRAME_MS)))
    this.isWaiting = false
    if (!this.isOn.peek()) return
    const now = performance.now()
    this.shaders.frame.seconds += Math.min((now - this.lastTick) / 1000, LONGEST_STEP_SECONDS)
    this.lastTick = now
    this.redraw()
  }

  /** Waits until the frame is really drawn. In software, that is most of its cost. */
  private async finished() {
    const gl = this.renderer.getContext() as WebGL2RenderingContext
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0)
    gl.flush()
    while (fence && gl.isSync(fence) && gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED) {
      await sleep(FENCE_POLL_MS)
    }
    if (fence && gl.isSync(fence)) gl.deleteSync(fence)
  }
}
