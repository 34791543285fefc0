import { signal } from '@preact/signals'
import type { Answer, Clash, Held } from '../api/types'
import { type HeldChange, heldChanges, heldText, stayedText, summary } from './held'
import type { Level } from './level'
import { showMessage } from './messages'
import { plain } from './wording'

/** Tells an author what came of an edit, from the server's answer. */
export class Reports {
  /** Counts the times that the author has asked to see the conflicts. */
  readonly conflictsAsked = signal(0)

  constructor(
    private readonly level: Level,
    private readonly author: () => string | undefined,
  ) {}

  changes<Write extends Held>(
    writes: Write[],
    clashes?: Clash[],
    label?: Answer['label'],
  ): HeldChange<Write>[] {
    return heldChanges({ level: this.level, author: this.author(), label }, writes, clashes)
  }

  /** Says what did not land. */
  held({ held, clashes, label }: Pick<Answer, 'held' | 'clashes' | 'label'>) {
    if (held.length > 0) this.warn(summary(this.changes(held, clashes, label), heldText), true)
  }

  /** Says what an undo or a revert did or, if it could not do all, what stayed and why. */
  takenBack({ held, skipped = [], clashes, changed, label }: Answer, otherwise: string) {
    const stayed = [held, skipped].flatMap((writes) => this.changes(writes, clashes))
    if (stayed.length > 0) this.warn(summary(stayed, stayedText), held.length > 0)
    else if (!label) showMessage(otherwise)
    else if (changed) showMessage(plain(label))
    else showMessage(`“${plain(label)}” changed nothing. The level was that way already.`)
  }

  private warn(text: string, hasConflicts: boolean) {
    const actions = hasConflicts ? [{ label: 'See conflicts', run: () => this.conflictsAsked.value++ }] : []
    showMessage(text, { isError: true, actions })
  }
}
