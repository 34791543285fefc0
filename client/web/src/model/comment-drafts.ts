import { type Signal, signal } from '@preact/signals'
import type { Id, Vector } from '../api/types'
import { loadSetting, preference, saveSetting } from './storage'

export interface Pin {
  object?: Id
  point?: Vector
}

/** A reply to the thread with this number, or the start of a new one. */
export type DraftKey = number | 'new'

type Texts = Partial<Record<DraftKey, string>>

/** What one account has typed in one level and not yet sent. It outlives the page. */
export class CommentDrafts {
  readonly pin: Signal<Pin | null>
  private readonly texts: Signal<Texts>
  private readonly setting: string

  constructor(owner: string) {
    this.setting = `drafts.${owner}`
    this.texts = signal(loadSetting<Texts>(this.setting) ?? {})
    this.pin = preference<Pin | null>(`draft-pin.${owner}`, null)
    // Another tab may have posted its own, and so have taken the pin away.
    if (this.texts.peek().new) this.pin.value ??= {}
  }

  text(key: DraftKey): string {
    return this.texts.value[key] ?? ''
  }

  /** The threads that have an unsent reply. */
  threads(): number[] {
    return Object.keys(this.texts.peek()).map(Number).filter(Number.isInteger)
  }

  write(key: DraftKey, text: string) {
    const changed = (texts: Texts) =>
      Object.fromEntries(Object.entries({ ...texts, [key]: text }).filter(([, text]) => text))
    this.texts.value = changed(this.texts.peek())
    // Other tabs keep their drafts in the same place.
    saveSetting(this.setting, changed(loadSetting<Texts>(this.setting) ?? {}))
  }

  /** What was typed while `sent` was on its way. */
  after(key: DraftKey, sent: string): string {
    const text = this.text(key)
    return text.startsWith(sent) ? text.slice(sent.length) : text
  }

  /** Gives up the new thread. */
  discard() {
    this.write('new', '')
    this.pin.value = null
  }
}
