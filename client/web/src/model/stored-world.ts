// A level's terrain and scatter as the browser keeps them, for when the server is away. Each piece is a record of
// its own, so that a stroke writes only the tiles that it changed.

import type { Fields, Id, WorldManifest } from '../api/types'
import { storage } from './storage'

/** A manifest, and the pieces of it that are here. */
export interface Evaluation {
  manifest: WorldManifest
  pieces: ReadonlyMap<string, ArrayBuffer>
  /** The scatters that it was made from. The level's may be ahead of them. */
  scatters?: ReadonlyMap<Id, Fields>
}

export function hashesOf({ terrains, scatters }: WorldManifest): string[] {
  const named = [...terrains.flatMap(({ tiles }) => tiles), ...scatters.flatMap(({ batches }) => batches)]
  return named.map(({ hash }) => hash)
}

/** Tabs take turns, since one may remove the pieces that another counts on. */
async function inTurn<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
  return navigator.locks ? navigator.locks.request(key, work) : work()
}

export function storeWorld(key: string, { manifest, pieces, scatters }: Evaluation) {
  return inTurn(key, async () => {
    const old = await storage.get<Evaluation>('snapshots', key)
    const stored = new Set(old ? hashesOf(old.manifest).filter((hash) => !old.pieces.has(hash)) : [])
    for (const [hash, bytes] of pieces) {
      if (!stored.delete(hash)) await storage.put('snapshots', `${key}/${hash}`, bytes)
    }
    await storage.put('snapshots', key, { manifest, scatters, pieces: new Map() })
    for (const hash of stored) await storage.remove('snapshots', `${key}/${hash}`)
  })
}

/** A record of version 1 has its pieces in it. */
export function restoreWorld(key: string): Promise<Evaluation | undefined> {
  return inTurn(key, async () => {
    const kept = await storage.get<Evaluation>('snapshots', key)
    if (!kept) return undefined
    const pieces = new Map(kept.pieces)
    const load = async (hash: string) => {
      const bytes = pieces.get(hash) ?? (await storage.get<ArrayBuffer>('snapshots', `${key}/${hash}`))
      if (bytes) pieces.set(hash, bytes)
    }
    await Promise.all(hashesOf(kept.manifest).map(load))
    return { ...kept, pieces }
  })
}
