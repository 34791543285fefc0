import { type ReadonlySignal, signal } from '@preact/signals'
import { newId, same } from '../api/json'
import type { ActionAnswer, CheckReport, Id, Offer, Values } from '../api/types'
import { loadLatest } from './load-latest'
import type { Session } from './session'

/** What the server's plugins offer on this level. They run there, and the page only asks. */
export class Plugins {
  readonly available = signal<readonly Offer[]>([])
  readonly report = signal<CheckReport | null>(null)
  /** The parameters that were last chosen, by plugin and action. */
  readonly chosen = signal<Record<string, Values>>({})
  readonly close: () => void

  /** The list is fetched again whenever `polls` changes. */
  constructor(
    private readonly session: Session,
    polls: ReadonlySignal<number>,
  ) {
    this.close = loadLatest(
      () => session.status.value === 'online' && polls.value,
      async (round) => {
        if (round === false) return
        const available = await session.api.json<Offer[]>('/plugins')
        if (!same(available, this.available.peek())) this.available.value = available
      },
    )
  }

  /** Gives what the plugin had to say. Aborting ends its program, and changes nothing. */
  async run(
    plugin: string,
    action: string,
    selection: Id[],
    parameters: Values,
    signal: AbortSignal,
  ): Promise<string> {
    const { session } = this
    const body = { id: newId(), selection, parameters }
    const path = `/plugins/${encodeURIComponent(plugin)}/actions/${encodeURIComponent(action)}`
    await session.caughtUp()
    const answer = await session.api.json<ActionAnswer>(path, { body, signal })
    session.report(answer)
    return answer.message ?? answer.label ?? 'There was nothing to change.'
  }

  async check(at: number) {
    const { session } = this
    await session.caughtUp()
    this.report.value = await session.api.json('/checks', { query: { at } })
  }
}
