import { type ReadonlySignal, signal } from '@preact/signals'
import { newId, same } from '../api/json'
import type { Answer, Declaration, Id, Values } from '../api/types'
import { loadLatest } from './load-latest'
import type { Session } from './session'

export interface PluginAction {
  name: string
  title: string
  about: string
  /** The least number of selected objects. */
  selection: number
  parameters: Record<string, Declaration>
}

export interface PluginInfo {
  name: string
  about: string
  actions: PluginAction[]
  checks: { name: string; about: string }[]
  /** Each component type's properties. */
  components: Record<string, Record<string, Declaration>>
}

export interface Finding {
  plugin: string
  check: string
  severity: 'error' | 'warning'
  message: string
  object: Id | null
  name: string | null
}

export interface CheckReport {
  revision: number
  passed: boolean
  findings: Finding[]
}

/** What the server's plugins offer on this level. They run there, and the page only asks. */
export class Plugins {
  readonly available = signal<readonly PluginInfo[]>([])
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
        const available = await session.api.json<PluginInfo[]>('/plugins')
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
    const answer = await session.api.json<Answer & { message?: string }>(path, { body, signal })
    session.report(answer)
    return answer.message ?? answer.label ?? 'There was nothing to change.'
  }

  async check(at: number) {
    const { session } = this
    await session.caughtUp()
    this.report.value = await session.api.json('/checks', { query: { at } })
  }
}
