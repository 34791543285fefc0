import { batch, computed, signal } from '@preact/signals'
import { parseChanges } from '../api/json'
import type { Changes, LevelInfo, LogEntry, LogPage } from '../api/types'
import { Difference } from './difference'
import { loadLatest } from './load-latest'
import { Level, updatesOf } from './level'
import { inBackground } from './messages'
import type { Session } from './session'
import { sleep } from './sleep'

const LOG_PAGE = 2000
const PLAY_STEP_MS = 450

/** The log, the revision that the page shows, and the one that it is compared with. */
export class History {
  /** Newest first, and with no gaps. */
  readonly log = signal<readonly LogEntry[]>([])
  /** The revision that is asked for, or none for the present. */
  readonly at = signal<number | null>(null)
  /** The revision that changes are counted from, or none for the one before. */
  readonly since = signal<number | null>(null)
  readonly isPlaying = signal(false)
  readonly difference = signal<Difference | null>(null)
  readonly isComparing = signal(false)
  /** The level at `baseline`, while it is compared. */
  readonly before = signal<Level | null>(null)
  private readonly reached = signal<number | null>(null)
  readonly revision = computed(() => this.reached.value ?? this.session.revision.value)
  readonly baseline = computed(() => this.since.value ?? Math.max(0, this.revision.value - 1))
  private playing?: symbol
  private seeking?: Promise<void>
  private readonly stops: (() => void)[]

  constructor(private readonly session: Session) {
    this.stops = [
      loadLatest(
        () => session.status.value === 'online' && session.revision.value,
        () => this.loadNewer(),
      ),
      loadLatest(
        () => (this.at.value ?? this.since.value) !== null && `${this.baseline.value}-${this.revision.value}`,
        (isWanted) => this.loadDifference(Boolean(isWanted)),
      ),
      loadLatest(
        () => this.isComparing.value && this.baseline.value,
        (baseline) => this.loadBefore(baseline),
      ),
    ]
  }

  close() {
    this.isPlaying.value = false
    this.stops.forEach((stop) => stop())
  }

  private async page(query: { since?: number; until?: number }): Promise<LogEntry[]> {
    const request = { query: { ...query, limit: LOG_PAGE } }
    return (await this.session.api.json<LogPage>('/log', request)).entries
  }

  private async loadNewer() {
    const [newest, head] = [this.log.peek()[0]?.revision ?? 0, this.session.revision.peek()]
    if (this.session.status.peek() !== 'online' || newest === head) return
    // A server that was restored from a backup may be behind the log.
    const entries = await this.page({ since: newest < head ? newest : undefined, until: head })
    this.log.value = entries.at(-1)?.revision === newest + 1 ? entries.concat(this.log.peek()) : entries
  }

  async loadOlder() {
    const oldest = this.log.peek().at(-1)
    const entries = await this.page({ until: (oldest?.revision ?? 1) - 1 })
    if (this.log.peek().at(-1) === oldest) this.log.value = this.log.peek().concat(entries)
  }

  entry(revision: number): LogEntry | undefined {
    const log = this.log.value
    return log[(log[0]?.revision ?? 0) - revision]
  }

  private async loadDifference(isWanted: boolean) {
    const { api, level } = this.session
    const [from, to] = [this.baseline.peek(), this.revision.peek()]
    this.difference.value = isWanted
      ? await Difference.load(api, from, to, level, () => this.changes(to, from))
      : null
  }

  private async changes(from: number, to: number) {
    const response = await this.session.api.fetch('/changes', { query: { from, to } })
    return updatesOf(parseChanges<Changes>(await response.text(), (changes) => changes))
  }

  private async loadBefore(baseline: number | false) {
    let before = null
    if (baseline !== false) {
      before = new Level()
      before.apply(await this.changes(0, baseline))
    }
    this.before.value = before
  }

  /** Shows a revision, or the present. While one is on its way, only the last asked for is fetched. */
  seek(revision: number | null): Promise<void> {
    const head = this.session.revision.peek()
    batch(() => {
      this.at.value = revision === null ? null : Math.max(1, Math.min(revision, head))
      if (revision !== null) this.reached.value ??= this.session.mirror.freeze()
    })
    this.seeking ??= this.followSeeks().finally(() => (this.seeking = undefined))
    return this.seeking
  }

  private async followSeeks() {
    for (let to = this.at.peek(); to !== this.reached.peek(); to = this.at.peek()) {
      const from = this.reached.peek()!
      const updates = await (to === null ? Promise.resolve([]) : this.changes(from, to)).catch((error) => {
        this.at.value = from
        throw error
      })
      batch(() => {
        if (to === null) this.session.mirror.thaw()
        else this.session.mirror.showPast(updates)
        this.reached.value = to
      })
    }
  }

  /** Shows the state that a number, a tag or a time names. */
  async find(at: string) {
    await this.seek((await this.session.api.json<LevelInfo>('/info', { query: { at } })).revision)
  }

  step(by: number) {
    this.isPlaying.value = false
    const next = (this.at.peek() ?? this.session.revision.peek()) + by
    inBackground(this.seek(next > this.session.revision.peek() ? null : next))
  }

  returnToPresent() {
    batch(() => {
      this.isPlaying.value = this.isComparing.value = false
      this.since.value = null
    })
    inBackground(this.seek(null))
  }

  async play() {
    const playing = (this.playing = Symbol())
    this.isPlaying.value = true
    const isOn = () => this.isPlaying.peek() && this.playing === playing
    try {
      let next = this.at.peek() ?? this.since.peek() ?? this.log.peek().at(-1)?.revision ?? 1
      for (; isOn() && next <= this.session.revision.peek(); next = (this.at.peek() ?? Infinity) + 1) {
        await Promise.all([this.seek(next), sleep(PLAY_STEP_MS)])
      }
      if (isOn()) await this.seek(null)
    } finally {
      if (isOn()) this.isPlaying.value = false
    }
  }
}
