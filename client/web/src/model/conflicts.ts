import { computed, signal } from '@preact/signals'
import type { Conflict } from '../api/types'
import type { HeldChange } from './held'
import { loadLatest } from './load-latest'
import type { Session } from './session'

/** The user's own conflicts. */
export class Conflicts {
  /** None until they have loaded. */
  readonly changes = signal<HeldChange<Conflict>[] | undefined>(undefined)
  /** How much waits for the user's decision, refused edits included. */
  readonly count = computed(
    () => (this.changes.value?.length ?? 0) + this.session.outbox.refused.value.length,
  )
  readonly close: () => void
  private readonly round = signal(0)

  /** While they are shown they follow every revision, since any may change what they are up against. */
  constructor(
    private readonly session: Session,
    areShown: () => boolean,
  ) {
    const { status, conflictCount, revision } = session
    this.close = loadLatest(
      () => [status.value, conflictCount.value, this.round.value, areShown() && revision.value].join(),
      async () => {
        const { conflicts = [] } = conflictCount.peek() > 0 ? await session.call('conflicts') : {}
        const mine = conflicts.filter(({ author }) => author === session.welcome.peek()?.name)
        this.changes.value = session.reports.changes(mine)
      },
    )
  }

  /** `apply` writes the held values, and `dismiss` gives them up. */
  async settle(choice: 'apply' | 'dismiss', changes: HeldChange<Conflict>[]) {
    const which = { ids: changes.flatMap(({ writes }) => writes.map(({ id }) => id)) }
    const { answer } = await this.session.call(
      choice === 'apply' ? { apply_conflicts: which } : { dismiss_conflicts: which },
    )
    if (answer) this.session.report(answer)
    this.round.value++
  }
}
