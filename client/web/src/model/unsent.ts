// What this browser holds of each level, for the list of them.

import { type Client, isOffline } from '../api/client'
import type { Grant, LevelInfo } from '../api/types'
import { keptLevels } from './offline-copy'
import { countUnsent } from './outbox'

/** How many of the signed-in person's edits wait in this browser, by the name of the level. */
export async function unsentEdits(client: Client): Promise<Map<string, number>> {
  const counts = new Map<string, number>()
  for (const [name, level, account] of await levelsOf(client)) {
    const count = await countUnsent(level, account)
    if (count > 0) counts.set(name, count)
  }
  return counts
}

/** The name and the id of each, with the account's name. */
async function levelsOf(client: Client): Promise<[string, string, string][]> {
  try {
    const [account, levels] = await Promise.all([
      client.json<Grant>('/me'),
      client.json<LevelInfo[]>('/levels', { query: { archived: true } }),
    ])
    return levels.map(({ name, id }) => [name, id, account.name])
  } catch (error) {
    if (!isOffline(error)) throw error
    return (await keptLevels(client.token)).map(({ name, welcome }) => [name, welcome.level, welcome.name])
  }
}
