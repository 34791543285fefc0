import type { Client } from '../api/client'

const EARLY_BLOBS = 64

/** A level's blobs. The first few are fetched while the rest of the level is still arriving. */
export class Downloads {
  private readonly early = new Map<string, ArrayBuffer | Promise<unknown>>()

  constructor(readonly api: Client) {}

  fetchAhead(hashes: string[]) {
    for (const hash of hashes) {
      if (this.early.size >= EARLY_BLOBS || this.early.has(hash)) continue
      const arriving = this.fetch(hash).then((bytes) => this.early.set(hash, bytes))
      // What fails is asked for again once it is needed, and that failure is shown.
      this.early.set(hash, Promise.allSettled([arriving]))
    }
  }

  /** Hands over a blob that is here already. */
  take(hash: string): ArrayBuffer | undefined {
    const early = this.early.get(hash)
    return early instanceof ArrayBuffer && this.early.delete(hash) ? early : undefined
  }

  async bytes(hash: string): Promise<ArrayBuffer> {
    await this.early.get(hash)
    return this.take(hash) ?? this.fetch(hash)
  }

  private async fetch(hash: string): Promise<ArrayBuffer> {
    return (await this.api.fetch(`/blobs/${hash}`)).arrayBuffer()
  }
}
