// Dropping what this browser keeps of levels. Unsent edits always stay.

import type { Client } from '../api/client'
import type { Id } from '../api/types'
import { loadSetting, saveSetting, storage } from './storage'

export async function forgetLevels() {
  await storage.clear('snapshots')
}

/** Drops all if an asset has been purged since the last look, and says whether it did. */
export async function followPurges(client: Client): Promise<boolean> {
  const seen = loadSetting<Id>('purge')
  // The answer empties the browser's own cache too.
  const latest = await client.json<Id | null>('/purges/latest', { query: { seen } })
  if (latest === null || latest === seen) return false
  await forgetLevels().catch(console.warn)
  saveSetting('purge', latest)
  return true
}
