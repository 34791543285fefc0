import { batch, signal } from '@preact/signals'
import type { Thread, ThreadCounts, Viewpoint } from '../api/types'
import { CommentDrafts } from './comment-drafts'
import { loadLatest } from './load-latest'
import type { Session } from './session'

const PAGE = 100

type ActivityGroup = 'comment' | 'thread' | 'approval' | 'request' | 'tag' | 'build' | 'level'

/** Comments, and word of all else that happens beside the level. */
export class Discussion {
  /** Oldest first: the newest pages, the open thread and those with an unsent reply. */
  readonly threads = signal<readonly Thread[]>([])
  readonly counts = signal<ThreadCounts>({ open: 0, resolved: 0 })
  readonly showsResolved = signal(false)
  readonly limit = signal(PAGE)
  readonly openThread = signal<number | null>(null)
  readonly drafts: CommentDrafts
  /** Where the comment that is being written will be pinned. */
  readonly draft
  /** How many events of each family have come. */
  private readonly heard = signal<Record<string, number>>({})
  private readonly connections = signal(0)
  private readonly stops: (() => void)[]

  constructor(private readonly session: Session) {
    const { level, name } = session.welcome.peek()!
    this.drafts = new CommentDrafts(`${level}.${name}`)
    this.draft = this.drafts.pin
    this.openThread.value = this.drafts.threads().at(-1) ?? null
    const threadsKey = () =>
      this.news('comment') &&
      [this.news('comment'), this.news('thread'), this.showsResolved.value, this.limit.value].join()
    this.stops = [
      session.activity.subscribe((activity) => activity && this.hear(activity.kind.split('_')[0]!)),
      session.status.subscribe((status) => status === 'online' && this.connections.value++),
      loadLatest(threadsKey, async (key) => void (key && (await this.loadThreads()))),
    ]
  }

  close() {
    this.stops.forEach((stop) => stop())
  }

  /** A key for `loadLatest`. It changes with each activity whose kind starts with `family`, and is false offline. */
  news(family: ActivityGroup): string | false {
    const isOnline = this.session.status.value === 'online'
    return isOnline && `${this.connections.value} ${this.heard.value[family] ?? 0}`
  }

  private hear(family: string) {
    const heard = this.heard.peek()
    this.heard.value = { ...heard, [family]: (heard[family] ?? 0) + 1 }
  }

  private async loadThreads() {
    const { api } = this.session
    const query = { limit: this.limit.peek(), resolved: this.showsResolved.peek() ? undefined : false }
    const [threads, counts] = await Promise.all([
      api.json<Thread[]>('/comments', { query }),
      api.json<ThreadCounts>('/comments/counts'),
    ])
    // Asked for last, so that a thread which was opened meanwhile does not go from under its reader.
    const isListed = (id: number) => threads.some((thread) => thread.id === id)
    const kept = new Set([this.openThread.peek() ?? 0, ...this.drafts.threads()])
    const missing = [...kept].filter((id) => id > 0 && id <= counts.open + counts.resolved && !isListed(id))
    threads.push(...(await Promise.all(missing.map((id) => api.json<Thread>(`/comments/${id}`)))))
    const open = this.threads.peek().filter(({ id }) => id === this.openThread.peek() && !isListed(id))
    batch(() => {
      this.threads.value = [...threads, ...open].sort((a, b) => a.id - b.id)
      this.counts.value = counts
    })
  }

  showMore() {
    this.limit.value += PAGE
  }

  /** Opens a thread, whichever page it is on. */
  async open(id: number): Promise<Thread> {
    return this.show(await this.session.api.json<Thread>(`/comments/${id}`))
  }

  private show(thread: Thread): Thread {
    const others = this.threads.peek().filter(({ id }) => id !== thread.id)
    batch(() => {
      this.threads.value = [...others, thread].sort((a, b) => a.id - b.id)
      this.openThread.value = thread.id
    })
    return thread
  }

  async comment(text: string, revision: number, camera?: Viewpoint) {
    const body = { text: text.trim(), at: String(revision), camera, ...this.draft.peek() }
    const thread = await this.session.api.json<Thread>('/comments', { body })
    batch(() => {
      this.drafts.write(this.show(thread).id, this.drafts.after('new', text))
      this.drafts.discard()
    })
  }

  async reply({ id }: Thread, text: string) {
    await this.session.api.json(`/comments/${id}`, { body: { text: text.trim() } })
    this.drafts.write(id, this.drafts.after(id, text))
  }

  resolve({ id }: Thread, resolved: boolean) {
    return this.session.api.json(`/comments/${id}`, { body: { resolved } })
  }

  tag(name: string, at: number) {
    return this.session.api.json(`/tags/${encodeURIComponent(name)}`, { method: 'PUT', query: { at } })
  }
}
