import type { Client } from './client'
import { Socket } from './socket'

/**
 * Calls `changed` whenever the account's inbox has changed or, with a `level`, something has happened beside that
 * level's objects. It does so for each new connection too, since nothing is told of the time between two.
 */
export function listen(client: Client, changed: () => void, level?: string): { close(): void } {
  return new Socket(client, { event: changed, closed: () => {} }, { level })
}
