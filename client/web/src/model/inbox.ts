import { signal } from '@preact/signals'
import { listen } from '../api/activity'
import { ApiError, type Client } from '../api/client'
import type { InboxPage, MarkRead } from '../api/types'
import { loadLatest } from './load-latest'
import type { Session } from './session'

const PAGE = 30

/** What waits for the account, in every level. */
export class Inbox {
  readonly page = signal<InboxPage | null>(null)
  readonly showsRead = signal(false)
  /** Where each page that has been turned to starts. */
  readonly starts = signal<readonly number[]>([])
  private readonly round = signal(0)
  private readonly socket?: { close(): void }
  private readonly stop: () => void
  private readonly refresh = () => void (document.hidden || this.round.value++)

  constructor(
    private readonly client: Client,
    session?: Session,
  ) {
    if (!session) this.socket = listen(client, this.refresh)
    // Another tab may have read some.
    document.addEventListener('visibilitychange', this.refresh)
    const news = () => [session?.status.value, session?.inboxChanges.value, this.round.value]
    this.stop = loadLatest(
      () => [...news(), this.showsRead.value, this.starts.value].join(),
      () => this.load(),
    )
  }

  close() {
    this.socket?.close()
    document.removeEventListener('visibilitychange', this.refresh)
    this.stop()
  }

  private async load() {
    const query = { limit: PAGE, unread: !this.showsRead.peek(), before: this.starts.peek().at(-1) }
    try {
      this.page.value = await this.client.json<InboxPage>('/inbox', { query })
    } catch (error) {
      // The page around it says so when the server is away or the token is refused.
      if (!(error instanceof ApiError)) throw error
    }
  }

  async markRead(body: Partial<MarkRead>) {
    await this.client.json('/inbox/read', { body })
    this.round.value++
  }
}
