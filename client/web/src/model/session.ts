import { batch, signal } from '@preact/signals'
import { ApiError, type Client, isOffline } from '../api/client'
import { Socket } from '../api/socket'
import type {
  Activity,
  Answer,
  Call,
  Command,
  Id,
  Grant,
  LevelInfo,
  LockInfo,
  Notice,
  PeerPresence,
  Presence,
  Schema,
  ServerEvent,
  Welcome,
} from '../api/types'
import { Downloads } from './downloads'
import { type Update, updatesOf } from './level'
import { inBackground, showError, showMessage } from './messages'
import { Mirror, type Seen } from './mirror'
import { OfflineCopy } from './offline-copy'
import { Outbox, type QueuedEdit } from './outbox'
import { type Right, allows, colorOf } from './people'
import { followPurges } from './purges'
import { Reports } from './reports'
import { Sender, type Submission } from './sender'
import { keysFrom, storage } from './storage'

export type { Seen, Submission }

const PRESENCE_INTERVAL_MS = 40

/** One open level: the connection to it, and who else is there. */
export class Session {
  readonly api: Client
  readonly downloads: Downloads
  readonly outbox: Outbox = new Outbox((answered) => this.followOtherTab(answered))
  readonly mirror = new Mirror(this.outbox)
  readonly level = this.mirror.level
  readonly revision = this.mirror.revision
  readonly sender: Sender = new Sender(this.outbox, this.mirror, {
    isOnline: () => this.status.peek() === 'online',
    call: (call) => this.call(call),
    drop: (refusal) => this.socket.drop(refusal),
    report: (answer) => this.report(answer),
  })
  readonly status = signal<'connecting' | 'online' | 'offline'>('connecting')
  readonly refusal = signal<ApiError | null>(null)
  /** What keeps the page offline, if it is not that the server is away. */
  readonly obstacle = signal<ApiError | null>(null)
  readonly isLoaded = signal(false)
  /** While offline: when the level was last known to be as it shows. */
  readonly seenAt = signal<number | undefined>(undefined)
  readonly objectsReceived = signal(0)
  /** What the level is called now, and whether it is archived or protected. A change to any of that ends the connection. */
  readonly info = signal<LevelInfo | null>(null)
  readonly welcome = signal<Welcome | null>(null)
  readonly reports = new Reports(this.level, () => this.welcome.peek()?.name)
  readonly peers = signal<ReadonlyMap<number, PeerPresence>>(new Map())
  readonly locks = signal<ReadonlyMap<Id, LockInfo>>(new Map())
  readonly conflictCount = signal(0)
  /** Those that have yet to be shown. */
  readonly notices = signal<readonly Notice[]>([])
  /** The last that happened beside the level's objects, such as a comment. */
  readonly activity = signal<Activity | null>(null)
  readonly inboxChanges = signal(0)
  readonly libraryChanges = signal(0)

  /** In a protected level, everyone is welcomed as a viewer. */
  private readonly roleDespiteProtection = signal<Grant['role'] | undefined>(undefined)
  private readonly socket: Socket
  private readonly copy: OfflineCopy
  /** The level as it arrives, until all of it is here. */
  private joining?: Map<Id, Update>
  private joinedRevision = 0
  private preparing?: Promise<Schema | undefined>
  private presence: Presence = {}
  private presenceTimer?: number

  constructor(
    readonly client: Client,
    readonly name: string,
  ) {
    this.api = client.level(name)
    this.downloads = new Downloads(this.api, name)
    this.copy = new OfflineCopy(client.token, name)
    this.socket = new Socket(this.api, {
      event: (event) => this.receive(event),
      closed: (refusal) => this.closed(refusal),
    })
  }

  get schema(): Schema {
    return this.mirror.schema
  }

  /** Where the browser keeps the level's terrain, scatter and shaders for when the server is away. */
  get offlineKey(): string {
    return `world/${this.client.token}/${this.name}`
  }

  may(right: Right): boolean {
    const role = right === 'edit' ? undefined : this.roleDespiteProtection.value
    return allows(role ?? this.welcome.value?.role, right)
  }

  /** A protected level can be branched by those who could otherwise edit it. */
  get mayBranch(): boolean {
    return allows(this.roleDespiteProtection.value ?? this.welcome.value?.role, 'edit')
  }

  async call(call: Call) {
    const replies = await this.socket.call(call)
    // An edit that was held whole is a revision with no changes. Those of any other come before its answer.
    const revision = replies.answer?.revision ?? 0
    if (!this.joining && revision > this.revision.peek()) this.mirror.refresh([], revision)
    return replies
  }

  /** Waits until the server has this page's edits, and the page has those that went over HTTP. */
  async caughtUp() {
    await this.sender.flush()
    await this.call('peers')
  }

  close() {
    this.outbox.tell(this.outbox.entries.peek())
    for (const part of [this.socket, this.outbox, this.downloads]) part.close()
    this.copy.stop()
  }

  submit(commands: Command[], submission: Submission = {}) {
    this.sender.submit(commands, submission)
  }

  async step(direction: 'undo' | 'redo') {
    try {
      const answer = await this.sender.step(direction)
      if (answer) this.reports.takenBack(answer, `There is nothing to ${direction}.`)
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 'conflict')) throw error
      showMessage(`There is nothing to ${direction}.`)
    }
  }

  /** Notes what the page shows now, for an edit that will be made later. */
  seen(ids: Iterable<Id> = []): Seen {
    return this.mirror.seen(ids)
  }

  /** Tells the author what did not land. */
  report(answer: Pick<Answer, 'held' | 'clashes' | 'label'>) {
    this.reports.held(answer)
  }

  /** Changes what colleagues see of this page. */
  show(presence: Presence) {
    Object.assign(this.presence, presence)
    this.presenceTimer ??= window.setTimeout(() => {
      this.presenceTimer = undefined
      this.socket.notify({ presence: this.presence })
    }, PRESENCE_INTERVAL_MS)
  }

  private receive({
    welcome,
    changes,
    ready,
    presence,
    locks,
    conflicts,
    notice,
    activity,
    inbox,
    library,
  }: ServerEvent) {
    if (welcome) {
      this.api.pin(welcome.level)
      this.welcome.value = welcome
      this.joining = new Map()
      this.preparing = this.prepare(welcome)
    }
    if (changes) this.takeChanges(updatesOf(changes), changes.revision)
    if (ready) {
      this.joinedRevision = ready.revision
      inBackground(this.finishJoining())
    }
    if (presence) {
      const peers = new Map(this.peers.peek())
      for (const { peer, presence: sent } of presence) {
        if (peer === this.welcome.peek()?.peer) continue
        const shown = sent as PeerPresence | null
        if (shown) peers.set(peer, { ...shown, color: colorOf(shown.name) })
        else peers.delete(peer)
      }
      if (presence.some(({ peer }) => peer !== this.welcome.peek()?.peer)) this.peers.value = peers
    }
    if (locks) this.locks.value = new Map(locks.map((lock) => [lock.object, lock]))
    if (conflicts !== undefined) this.conflictCount.value = conflicts
    if (notice) this.notices.value = [...this.notices.peek(), notice]
    if (activity) this.activity.value = activity
    if (inbox) this.inboxChanges.value++
    if (library) this.libraryChanges.value++
  }

  private takeChanges(updates: Update[], revision: number) {
    if (!this.joining) {
      this.mirror.receive(updates, revision)
      this.copy.note(updates.map(({ id }) => id))
      return this.downloads.keep(updates.map(({ object }) => object))
    }
    for (const update of updates) {
      if (update.object) this.joining.set(update.id, update)
      else this.joining.delete(update.id)
    }
    this.joinedRevision = revision
    this.objectsReceived.value = this.joining.size
    if (!this.isLoaded.peek())
      this.downloads.fetchAhead(updates.flatMap(({ object }) => object?.geometry ?? []))
  }

  /** Gets the schema and the stored edits while the level arrives. A failure drops the connection. */
  private async prepare({ level, name }: Welcome): Promise<Schema | undefined> {
    try {
      const [schema, info, hasPurged] = await Promise.all([
        this.client.json<Schema>('/schema'),
        this.api.json<LevelInfo>('/info'),
        followPurges(this.client),
        this.outbox.open(level, name),
      ])
      if (hasPurged) await this.forget()
      const account = info.protected && !info.archived ? await this.client.json<Grant>('/me') : undefined
      this.roleDespiteProtection.value = account?.role
      this.info.value = info
      return schema
    } catch (error) {
      this.socket.drop()
      if (!isOffline(error)) showError(error)
    }
  }

  private async finishJoining() {
    const [objects, welcome] = [this.joining, this.welcome.peek()!]
    const schema = await this.preparing
    if (!schema || !objects || objects !== this.joining) return
    this.joining = undefined
    batch(() => {
      this.adopt(schema, objects, this.joinedRevision)
      this.status.value = 'online'
      this.obstacle.value = null
    })
    const seenAt = () => (this.status.peek() === 'online' ? this.socket.heardAt : this.seenAt.peek()!)
    this.copy.follow({ welcome, schema, objects, seenAt, revision: () => this.revision.peek() })
    this.downloads.keepOnly(objects.values().map(({ object }) => object))
    this.show({ color: colorOf(welcome.name) })
    await this.sender.flush()
  }

  private adopt(schema: Schema, objects: Map<Id, Update>, revision: number) {
    this.sender.history = this.welcome.peek()?.history
    this.mirror.replace(schema, objects, revision)
    this.isLoaded.value = true
  }

  private followOtherTab(answered: QueuedEdit[]) {
    if (!this.isLoaded.peek()) return
    if (this.status.peek() !== 'online') this.mirror.landedElsewhere.push(...answered)
    this.mirror.predict(answered.flatMap(({ targets }) => targets.filter((id) => id !== null)))
    inBackground(this.sender.flush())
  }

  private closed(refusal?: ApiError) {
    const wasOnline = this.status.peek() === 'online'
    this.joining = undefined
    batch(() => {
      if (wasOnline) this.seenAt.value = this.socket.heardAt
      this.status.value = 'offline'
      this.refusal.value = refusal ?? null
      this.peers.value = new Map()
      this.locks.value = new Map()
      this.sender.interrupt()
    })
    if (refusal) inBackground(this.forget())
    if (wasOnline) this.copy.stop()
    if (refusal) return
    if (!this.isLoaded.peek()) inBackground(this.restore())
    inBackground(this.findObstacle())
  }

  /** Someone who may no longer open the level keeps no copy of it. Their unsent edits stay. */
  async forget() {
    const kept = [this.offlineKey, keysFrom(`${this.offlineKey}/`)].map((key) =>
      storage.remove('snapshots', key),
    )
    await Promise.all([this.copy.remove(), this.downloads.remove(), ...kept])
  }

  private async findObstacle() {
    const obstacle = await this.socket.obstacle()
    if (this.status.peek() === 'offline') this.obstacle.value = obstacle
  }

  /** Shows the level as this browser last saw it. */
  private async restore() {
    const snapshot = await this.copy.load()
    if (!snapshot || this.isLoaded.peek() || this.joining) return
    const { welcome, schema, revision, updates, seenAt } = snapshot
    await this.outbox.open(welcome.level, welcome.name)
    if (this.isLoaded.peek() || this.joining) return
    this.api.pin(welcome.level)
    this.welcome.value = welcome
    this.seenAt.value = seenAt
    this.adopt(schema, new Map(updates.map((update) => [update.id, update])), revision)
  }
}
