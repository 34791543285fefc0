import { effect, signal } from '@preact/signals'
import type { Session } from './session'
import { loadSetting, saveSetting } from './storage'

/** A level that is opened again this soon is still on the same visit. */
const PAUSE_MS = 30 * 60 * 1000

/** The news that a visit began with: the revision before it, and when the page was last open. */
interface LastVisit {
  since: number
  time: number
}

/** Remembers how far this browser has seen a level. */
export class Visits {
  /** The newest revision of the visit before this one. */
  readonly last = signal<number | undefined>(undefined)
  /** The newest revision that any page had shown before this one opened, even on the same visit. */
  readonly seenBefore?: number
  readonly close: () => void

  constructor(private readonly session: Session) {
    const { level, name } = session.welcome.peek()!
    const [seenKey, newsKey] = [`visit.${level}.${name}`, `news.${level}.${name}`]
    const news = loadSetting<LastVisit | null>(newsKey)
    this.seenBefore = loadSetting(seenKey)
    this.last.value = news && Date.now() - news.time < PAUSE_MS ? news.since : this.seenBefore
    const opened = session.revision.peek()
    const save = () => {
      const since = this.last.value
      saveSetting(seenKey, session.revision.value)
      saveSetting(newsKey, since !== undefined && since < opened ? { since, time: Date.now() } : null)
    }
    const stop = effect(save)
    addEventListener('pagehide', save)
    this.close = () => {
      save()
      stop()
      removeEventListener('pagehide', save)
    }
  }

  markAsSeen() {
    this.last.value = this.session.revision.peek()
  }
}
