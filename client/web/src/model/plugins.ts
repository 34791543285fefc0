import { signal } from '@preact/signals'
import { newId, same } from '../api/json'
import type { ActionAnswer, CheckReport, Id, Offer, PluginAction, Values } from '../api/types'
import { loadLatest } from './load-latest'
import { count, dismiss, errorText, pin, showMessage } from './messages'
import type { Session } from './session'

/** Plugins belong to the server and not to a level, so no event announces them. */
const POLL_MS = 4000

/** An action while it runs, or else what came of it. */
interface ActionRun {
  stop?: () => void
  said?: string
  error?: string
}

export const actionKey = (plugin: string, action: string) => `${plugin} ${action}`

/** What the server's plugins offer on this level. They run there, and the page only asks. */
export class Plugins {
  readonly available = signal<readonly Offer[]>([])
  readonly report = signal<CheckReport | null>(null)
  /** The parameters that were last chosen, by plugin and action. */
  readonly chosen = signal<Record<string, Values>>({})
  /** The last run of each, by the same key. */
  readonly runs = signal<Record<string, ActionRun>>({})
  /** Whether the Plugins tab is open. */
  readonly isShown = signal(false)
  private readonly round = signal(0)
  private readonly timer = setInterval(() => document.hidden || this.round.value++, POLL_MS)
  private readonly stop: () => void

  constructor(private readonly session: Session) {
    this.stop = loadLatest(
      () => session.status.value === 'online' && this.round.value,
      async (round) => {
        if (round === false) return
        const available = await session.api.json<Offer[]>('/plugins')
        if (!same(available, this.available.peek())) this.available.value = available
      },
    )
  }

  close() {
    clearInterval(this.timer)
    this.stop()
  }

  /** Does nothing while the same action is running. The run outlives the Plugins tab, and then shows as a message. */
  async run(plugin: string, { name, title }: PluginAction, selection: Id[], parameters: Values) {
    const key = actionKey(plugin, name)
    if (this.runs.peek()[key]?.stop) return
    const note = (run: ActionRun) => (this.runs.value = { ...this.runs.peek(), [key]: run })
    const running = new AbortController()
    const stop = () => running.abort()
    const progress = { text: `Running ${title ?? name}…`, actions: [{ label: 'Stop', run: stop }] }
    const unsubscribe = this.isShown.subscribe((isShown) => (isShown ? dismiss(progress) : pin(progress)))
    note({ stop })
    const path = `/plugins/${encodeURIComponent(plugin)}/actions/${encodeURIComponent(name)}`
    const body = { id: newId(), selection, parameters }
    const outcome: ActionRun = await this.send(path, body, running.signal).then(
      (answer) => ({ said: outcomeOf(answer) }),
      (error: unknown) => (running.signal.aborted ? { said: 'Stopped.' } : { error: errorText(error) }),
    )
    unsubscribe()
    dismiss(progress)
    note(outcome)
    if (this.isShown.peek()) return
    showMessage(`${title ?? name}: ${outcome.error ?? outcome.said}`, {
      isError: outcome.error !== undefined,
    })
  }

  /** Aborting ends the program, and changes nothing. */
  private async send(path: string, body: unknown, signal: AbortSignal): Promise<ActionAnswer> {
    const { session } = this
    await session.caughtUp()
    const answer = await session.api.json<ActionAnswer>(path, { body, signal })
    session.report(answer)
    return answer
  }

  async check(at: number) {
    const { session } = this
    await session.caughtUp()
    this.report.value = await session.api.json('/checks', { query: { at } })
  }
}

/** A program speaks before its edits are merged with the level, so the answer has the last word. */
function outcomeOf({ message, changed, held }: ActionAnswer): string {
  const done = changed ? `Changed ${count(changed, 'object')}.` : 'Nothing changed.'
  if (held.length > 0) return `${done} ${changed ? 'The rest' : 'What the plugin did'} waits under Conflicts.`
  return message ? `${message}\n${done}` : done
}
