import { signal } from '@preact/signals'
import type { Request } from '../api/client'
import type { Approval, Id, Tag, Thread, Vector, Viewpoint } from '../api/types'
import { loadLatest } from './load-latest'
import type { Session } from './session'

/** These are kept beside the level, and no event announces them. */
const POLL_MS = 4000

export interface Pin {
  object?: Id
  point?: Vector
}

/** Comments, tags and approvals. */
export class Review {
  readonly threads = signal<readonly Thread[]>([])
  readonly tags = signal<readonly Tag[]>([])
  readonly approvals = signal<readonly Approval[]>([])
  readonly openThread = signal<number | null>(null)
  /** Where the comment that is being written will be pinned. */
  readonly draft = signal<Pin | null>(null)
  /** Counts the times that it has asked. */
  readonly round = signal(0)
  private readonly timer = setInterval(() => document.hidden || this.round.value++, POLL_MS)
  private readonly stop: () => void

  constructor(private readonly session: Session) {
    this.stop = loadLatest(
      () => session.status.value === 'online' && this.round.value,
      (round) => (round === false ? Promise.resolve() : this.load()),
    )
  }

  /** A key for `loadLatest`. It changes with each activity whose kind starts with `family`, and is false offline. */
  news(family: 'approval' | 'request' | 'tag' | 'build' | 'level'): string | false {
    return this.session.status.value === 'online' && `${family} ${this.round.value}`
  }

  close() {
    clearInterval(this.timer)
    this.stop()
  }

  private async load() {
    const { api } = this.session
    const [threads, tags, approvals] = await Promise.all([
      api.json<Thread[]>('/comments'),
      api.json<Tag[]>('/tags'),
      api.json<Approval[]>('/approvals'),
    ])
    this.threads.value = threads
    this.tags.value = tags
    this.approvals.value = approvals
  }

  private async change<Result>(path: string, request: Request) {
    const result = await this.session.api.json<Result>(path, request)
    this.round.value++
    return result
  }

  async comment(text: string, revision: number, camera?: Viewpoint) {
    const body = { text, at: String(revision), camera, ...this.draft.peek() }
    this.openThread.value = (await this.change<Thread>('/comments', { body })).id
    this.draft.value = null
  }

  update(thread: Thread, body: { text?: string; resolved?: boolean }) {
    return this.change(`/comments/${thread.id}`, { body })
  }

  tag(name: string, at: number) {
    return this.change(`/tags/${encodeURIComponent(name)}`, { method: 'PUT', query: { at } })
  }

  approve(at: number, note: string) {
    return this.change('/approvals', { body: { at: String(at), note } })
  }
}
