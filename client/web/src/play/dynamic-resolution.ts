/** Shares of the screen's own resolution. */
const SCALES = [1, 0.7, 0.5]
const SLOW_FRAME_MS = 45
/** So many in a row, since one slow frame may only have compiled a shader. */
const SLOW_FRAMES = 4

/** Gives up sharpness for as long as a walk's frames are slow. It never goes back, which would flicker. */
export class DynamicResolution {
  private step = 0
  private slowFrames = 0

  get scale(): number {
    return SCALES[this.step]!
  }

  recordFrame(frameMs: number) {
    this.slowFrames = frameMs > SLOW_FRAME_MS ? this.slowFrames + 1 : 0
    if (this.slowFrames < SLOW_FRAMES) return
    this.step = Math.min(this.step + 1, SCALES.length - 1)
    this.slowFrames = 0
  }
}
