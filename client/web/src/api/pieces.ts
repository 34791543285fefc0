// The tiles and instance batches that a manifest names by hash.

import type { Client } from './client'
import { BlobReader } from './blob-reader'

const HASHES_PER_REQUEST = 96
const REQUESTS_AT_ONCE = 3
/** Pieces that nothing shows are kept up to this, for undo and for the timeline. */
const KEPT_BYTES = 192e6

export interface Tile {
  columns: number
  rows: number
  /** Which of the terrain's layers each plane of `weights` is for. */
  layers: number[]
  /** With a border of one sample. */
  heights: Float32Array
  weights: Uint8Array
}

/** Instances that stand near each other, source by source. */
export interface Cluster {
  counts: number[]
  keySize: number
  translations: Float32Array
  rotations: Int16Array
  scales: Float32Array
  keys: Int32Array
}

export function decodeTile(bytes: ArrayBuffer): Tile {
  const reader = new BlobReader(bytes, 'SDTL')
  const [columns, rows, layers] = [reader.word(), reader.word(), reader.list(() => reader.word())]
  const heights = reader.take(Float32Array, (columns + 2) * (rows + 2))
  return { columns, rows, layers, heights, weights: reader.take(Uint8Array, layers.length * columns * rows) }
}

export function decodeCluster(bytes: ArrayBuffer): Cluster {
  const reader = new BlobReader(bytes, 'SDIN')
  const [keySize, counts] = [reader.word(), reader.list(() => reader.word())]
  const count = counts.reduce((sum, count) => sum + count, 0)
  return {
    counts,
    keySize,
    translations: reader.take(Float32Array, 3 * count),
    rotations: reader.take(Int16Array, 4 * count),
    scales: reader.take(Float32Array, count),
    keys: reader.take(Int32Array, keySize * count),
  }
}

export class PieceCache {
  /** The least lately used first. */
  private readonly kept = new Map<string, ArrayBuffer>()
  private keptBytes = 0

  constructor(private readonly api: Client) {}

  /** Puts each piece that `into` lacks there, and calls `arrived` as they come. An old draft's may be gone. */
  async load(hashes: string[], at: number, into: Map<string, ArrayBuffer>, arrived: () => void) {
    const missing: string[] = []
    for (const hash of new Set(hashes)) {
      const bytes = into.get(hash) ?? this.kept.get(hash)
      if (bytes) into.set(hash, this.keep(hash, bytes))
      else missing.push(hash)
    }
    const work = async () => {
      while (missing.length > 0) {
        const hashes = missing.splice(0, HASHES_PER_REQUEST)
        const response = await this.api.fetch('/world/data', { body: { hashes, at: String(at) } })
        const reader = new BlobReader(await response.arrayBuffer())
        for (const hash of hashes) {
          const bytes = reader.take(Uint8Array, reader.word())
          if (bytes.length > 0) into.set(hash, this.keep(hash, bytes.slice().buffer))
        }
        arrived()
      }
    }
    await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work))
  }

  private keep(hash: string, bytes: ArrayBuffer): ArrayBuffer {
    if (!this.kept.delete(hash)) this.keptBytes += bytes.byteLength
    this.kept.set(hash, bytes)
    while (this.keptBytes > KEPT_BYTES) {
      const [oldest, { byteLength }] = this.kept.entries().next().value!
      this.kept.delete(oldest)
      this.keptBytes -= byteLength
    }
    return bytes
  }
}
