import { signal } from '@preact/signals'
import { newId, same } from '../api/json'
import type { Answer, Declaration, Id, Values } from '../api/types'
import type { Editor } from './editor'
import { latest } from './latest'

export interface PluginAction {
  name: string
  title: string
  about: string
  /** The least number of selected objects. */
  selection: number
  parameters: Record<string, Declaration>
}

export interface Offer {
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
  readonly offers = signal<readonly Offer[]>([])
  readonly report = signal<CheckReport | null>(null)
  /** The parameters that were last chosen, by plugin and action. */
  readonly chosen = signal<Record<string, Values>>({})
  readonly close: () => void

  constructor(private readonly editor: Editor) {
    const { session, review } = editor
    this.close = latest(
      () => session.status.value === 'online' && review.round.value,
      async (round) => {
        if (round === false) return
        const offers = await session.api.json<Offer[]>('/plugins')
        if (!same(offers, this.offers.peek())) this.offers.value = offers
      },
    )
  }

  /** The selection as a plugin gets it: a part of a prefab stands for its instance. */
  selection(): Id[] {
    const { editor } = this
    return [...new Set(editor.selected().map((id) => editor.level.get(id)?.instance ?? id))]
  }

  /** Gives what the plugin had to say. Aborting ends its program, and changes nothing. */
  async run(plugin: string, action: string, parameters: Values, signal: AbortSignal): Promise<string> {
    const { session } = this.editor
    const body = { id: newId(), selection: this.selection(), parameters }
    const path = `/plugins/${encodeURIComponent(plugin)}/actions/${encodeURIComponent(action)}`
    await session.caughtUp()
    const answer = await session.api.json<Answer & { message?: string }>(path, { body, signal })
    session.report(answer)
    return answer.message ?? answer.label ?? 'There was nothing to change.'
  }

  async check() {
    const { session, history } = this.editor
    await session.caughtUp()
    this.report.value = await session.api.json('/checks', { query: { at: history.revision.peek() } })
  }
}
