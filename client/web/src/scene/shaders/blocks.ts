// Material blocks, end to end in uniform buffers. Each instance names its block's first row, so materials that
// differ only in their values share a draw.

import { getOrInsert } from '../../model/collections'
import { WeakCache } from '../weak-cache'
import { UniformBuffer } from './pipeline'

/** The length of `blocks` in `frame.wesl`. */
const PAGE_ROWS = 1024

/** It keeps its place for as long as something holds it. */
export interface Block {
  page: UniformBuffer
  row: number
}

/** The blocks of one variant, which all have one length. */
export class Blocks {
  private readonly blocks = new WeakCache<Block>()
  private readonly taken = new Map<Block, number[]>()
  private readonly free: Block[] = []
  private readonly collected = new FinalizationRegistry<Block>((place) => {
    this.taken.delete(place)
    this.free.push(place)
  })
  private seconds = 0

  /** Time is added to the floats at `clockOffsets`. */
  constructor(private readonly clockOffsets: number[]) {}

  of(floats: number[]): Block {
    return getOrInsert(this.blocks, floats.join(), () => {
      if (this.free.length === 0) this.addPage(Math.ceil(floats.length / 4))
      const place = this.free.pop()!
      this.taken.set(place, floats)
      place.page.write(4 * place.row, floats)
      this.writeClocks(place, floats)
      const block = { ...place }
      this.collected.register(block, place)
      return block
    })
  }

  setTime(seconds: number) {
    if (seconds === this.seconds || this.clockOffsets.length === 0) return
    this.seconds = seconds
    for (const [place, floats] of this.taken) this.writeClocks(place, floats)
  }

  private writeClocks({ page, row }: Block, floats: number[]) {
    for (const offset of this.clockOffsets) page.write(4 * row + offset, [floats[offset]! + this.seconds])
  }

  private addPage(blockRows: number) {
    const page = new UniformBuffer(4 * PAGE_ROWS)
    for (let index = Math.floor(PAGE_ROWS / blockRows) - 1; index >= 0; index--) {
      this.free.push({ page, row: index * blockRows })
    }
  }
}
