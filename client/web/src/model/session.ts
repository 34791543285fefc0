import { batch, signal } from '@preact/signals'
import { ApiError, type Client, isOffline } from '../api/client'
import { newId, parseExactly, same } from '../api/json'
import { Socket } from '../api/socket'
import type {
  Answer,
  Call,
  Command,
  Fields,
  Id,
  LockInfo,
  Notice,
  PeerPresence,
  Presence,
  Schema,
  ServerEvent,
  Welcome,
} from '../api/types'
import { Downloads } from './downloads'
import { heldChanges, heldText, stayedText, summary } from './held'
import { Level, type Update, updatesOf } from './level'
import { count, inBackground, showError, showMessage } from './messages'
import { Outbox, type QueuedEdit, type Refused } from './outbox'
import { type Right, allows, colorOf } from './people'
import { storage } from './storage'

const PRESENCE_INTERVAL_MS = 40
/** More would pass the server's limit on one message. */
const MAX_COMMANDS = 150_000
const LABEL_LETTERS = 200

interface Snapshot {
  welcome: Welcome
  schema: Schema
  revision: number
  updates: Update[]
}

/** Some objects as the page showed them when a drag or some typing began. */
export interface Seen {
  base: number
  objects: ReadonlyMap<Id, Fields>
}

export interface Submission {
  /** The revision that the author decided on the edit at, if not the one that shows now. */
  base?: number
  /** For each command, the object that shows it at once. */
  targets?: (Id | null)[]
  /** For the log, where the server's own would say too little. */
  label?: string
  onAnswer?: (answer: Answer) => void
}

/** One open level: what the server has said of it, and the edits on their way there. */
export class Session {
  readonly api: Client
  readonly downloads: Downloads
  readonly level = new Level()
  readonly outbox = new Outbox()
  readonly status = signal<'connecting' | 'online' | 'offline'>('connecting')
  readonly refusal = signal<ApiError | null>(null)
  /** What keeps the page offline, if it is not that the server is away. */
  readonly obstacle = signal<ApiError | null>(null)
  readonly isLoaded = signal(false)
  readonly objectsReceived = signal(0)
  readonly welcome = signal<Welcome | null>(null)
  readonly revision = signal(0)
  readonly peers = signal<ReadonlyMap<number, PeerPresence>>(new Map())
  readonly locks = signal<ReadonlyMap<Id, LockInfo>>(new Map())
  readonly conflictCount = signal(0)
  /** Those that have yet to be shown. */
  readonly notices = signal<readonly Notice[]>([])
  readonly lastRefused = signal<Refused | null>(null)
  schema: Schema = { kinds: {} }
  /** Which of the level's histories the revision that shows is in. A restore from a backup starts another. */
  private history?: number

  private readonly socket: Socket
  private confirmed = new Map<Id, Update>()
  /** The level as it arrives, until all of it is here. */
  private joining?: Map<Id, Update>
  private joinedRevision = 0
  /** It is behind `revision` while the page does not follow the present. */
  private shownRevision = 0
  private preparing?: Promise<Schema | undefined>
  /** While the page shows the past: the objects that may differ from the present. */
  private stale?: Set<Id>
  /** While the page is held as it is: the objects that have changed meanwhile. */
  private missed?: Set<Id>
  private withdrawn: QueuedEdit[] = []
  private presence: Presence = {}
  private presenceTimer?: number

  constructor(
    readonly client: Client,
    readonly name: string,
  ) {
    this.api = client.level(name)
    this.downloads = new Downloads(this.api)
    this.socket = new Socket(this.api, {
      event: (event) => this.receive(event),
      closed: (refusal) => this.closed(refusal),
    })
  }

  /** Where the browser keeps the level's terrain and scatter while the server is away. */
  get worldKey(): string {
    return `world/${this.client.token}/${this.name}`
  }

  may(right: Right): boolean {
    return allows(this.welcome.value?.role, right)
  }

  async call(call: Call) {
    const replies = await this.socket.call(call)
    // An edit that was held whole is a revision with no changes. Those of any other come before its answer.
    const revision = replies.answer?.revision ?? 0
    if (!this.joining && revision > this.revision.peek()) this.refresh([], revision)
    return replies
  }

  /** Notes what the page shows now, for an edit that will be made later. */
  seen(ids: Iterable<Id> = []): Seen {
    const objects = new Map<Id, Fields>()
    for (const id of ids) if (this.level.get(id)) objects.set(id, this.level.get(id)!)
    return { base: this.shownRevision, objects }
  }

  /** Waits until the server has this page's edits, and the page has those that went over HTTP. */
  async caughtUp() {
    await this.call('peers')
  }

  close() {
    this.socket.close()
  }

  private receive({ welcome, changes, ready, presence, locks, conflicts, notice }: ServerEvent) {
    if (welcome) {
      this.welcome.value = welcome
      this.joining = new Map()
      this.preparing = this.prepare(welcome)
    }
    if (changes) {
      const updates = updatesOf(changes)
      const objects = this.joining ?? this.confirmed
      for (const update of updates) {
        if (update.object) objects.set(update.id, update)
        else objects.delete(update.id)
      }
      this.joinedRevision = changes.revision
      if (!this.isLoaded.peek())
        this.downloads.fetchAhead(updates.flatMap(({ object }) => object?.geometry ?? []))
      const ids = updates.map(({ id }) => id)
      if (this.joining) this.objectsReceived.value = objects.size
      else this.refresh(ids, changes.revision)
    }
    if (ready) {
      this.joinedRevision = ready.revision
      inBackground(this.finishJoining())
    }
    if (presence) {
      const peers = new Map(this.peers.peek())
      for (const { peer, presence: sent } of presence) {
        if (peer === this.welcome.peek()?.peer) continue
        const shown = sent as PeerPresence | null
        if (shown) peers.set(peer, { ...shown, color: colorOf(shown.name, shown.color) })
        else peers.delete(peer)
      }
      if (presence.some(({ peer }) => peer !== this.welcome.peek()?.peer)) this.peers.value = peers
    }
    if (locks) this.locks.value = new Map(locks.map((lock) => [lock.object, lock]))
    if (conflicts !== undefined) this.conflictCount.value = conflicts
    if (notice) this.notices.value = [...this.notices.peek(), notice]
  }

  /** Gets the schema and the stored edits while the level arrives. A failure drops the connection. */
  private async prepare({ level, name }: Welcome): Promise<Schema | undefined> {
    try {
      const [schema] = await Promise.all([this.client.json<Schema>('/schema'), this.outbox.open(level, name)])
      return schema
    } catch (error) {
      this.socket.drop()
      if (!isOffline(error)) showError(error)
    }
  }

  private async finishJoining() {
    const objects = this.joining
    const schema = await this.preparing
    if (!schema || !objects || objects !== this.joining) return
    this.joining = undefined
    batch(() => {
      this.adopt(schema, objects, this.joinedRevision)
      this.status.value = 'online'
      this.obstacle.value = null
    })
    this.outbox.entries.peek().forEach((pending) => this.send(pending))
    this.show({ color: colorOf(this.welcome.peek()?.name ?? '') })
  }

  private adopt(schema: Schema, objects: Map<Id, Update>, revision: number) {
    const old = this.confirmed
    const changed = [...old.keys()].filter((id) => !objects.has(id))
    for (const [id, update] of objects) if (!old.has(id) || !same(old.get(id), update)) changed.push(id)
    this.schema = schema
    this.history = this.welcome.peek()?.history
    this.confirmed = objects
    this.refresh(changed.concat(this.previewed()), revision)
    this.isLoaded.value = true
  }

  private closed(refusal?: ApiError) {
    const wasOnline = this.status.peek() === 'online'
    this.joining = undefined
    this.outbox.entries
      .peek()
      .forEach((pending) => Object.assign(pending, { isInFlight: false, hasWaited: true }))
    batch(() => {
      this.status.value = 'offline'
      this.refusal.value = refusal ?? null
      this.peers.value = new Map()
      this.locks.value = new Map()
    })
    const key = `${this.client.token}/${this.name}/`
    if (refusal) [key, this.worldKey].forEach((key) => inBackground(storage.remove('snapshots', key)))
    else if (wasOnline) inBackground(storage.put('snapshots', key, JSON.stringify(this.snapshot())))
    else if (!this.isLoaded.peek()) inBackground(this.restore(key))
    if (!refusal) inBackground(this.findObstacle())
  }

  private async findObstacle() {
    const obstacle = await this.socket.obstacle()
    if (this.status.peek() === 'offline') this.obstacle.value = obstacle
  }

  private snapshot(): Snapshot {
    const updates = [...this.confirmed.values()]
    return { welcome: this.welcome.peek()!, schema: this.schema, revision: this.revision.peek(), updates }
  }

  /** Shows the level as it was when the link last dropped. */
  private async restore(key: string) {
    const [text] = await storage.startingWith('snapshots', key)
    if (!text) return
    const { welcome, schema, revision, updates } = parseExactly(text) as Snapshot
    await this.outbox.open(welcome.level, welcome.name)
    if (this.isLoaded.peek() || this.joining) return
    this.welcome.value = welcome
    this.adopt(schema, new Map(updates.map((update) => [update.id, update])), revision)
  }

  private previewed(entries = this.outbox.entries.peek()): Id[] {
    return entries.flatMap(({ targets }) => targets.filter((id) => id !== null))
  }

  /** Shows these objects as the server has them, with the waiting edits laid over. */
  refresh(ids: Id[], revision = this.revision.peek()) {
    batch(() => {
      this.revision.value = revision
      const later = this.stale ?? this.missed
      if (later) return ids.forEach((id) => later.add(id))
      this.shownRevision = revision
      const waits = this.outbox.entries.peek().length > 0
      const previews = waits ? this.outbox.preview(ids, (id) => this.confirmed.get(id)?.object) : undefined
      const shown = (id: Id) => {
        const update = this.confirmed.get(id) ?? { id }
        return previews ? { ...update, object: previews.get(id) } : update
      }
      this.level.apply(ids.map(shown))
    })
  }

  /** Stops following the present. Gives the revision that the page then shows. */
  freeze(): number {
    this.stale = new Set()
    this.showPast(this.previewed().map((id) => this.confirmed.get(id) ?? { id }))
    return this.revision.peek()
  }

  showPast(updates: Update[]) {
    updates.forEach(({ id }) => this.stale?.add(id))
    this.level.apply(updates)
  }

  thaw() {
    const stale = [...(this.stale ?? [])]
    this.stale = undefined
    this.refresh(stale)
  }

  /** Keeps the shown level as it is, whatever lands, until what this gives is called. */
  hold(): () => void {
    const missed = (this.missed = new Set<Id>())
    return () => {
      this.missed = undefined
      this.refresh([...missed])
    }
  }

  submit(commands: Command[], { base = this.shownRevision, targets = [], label, onAnswer }: Submission = {}) {
    if (commands.length === 0) return
    if (commands.length > MAX_COMMANDS) {
      return showError(`One edit may change ${count(MAX_COMMANDS, 'object')}. Group them, or take fewer.`)
    }
    this.withdrawn = []
    label &&= [...label].slice(0, LABEL_LETTERS).join('')
    const edit = { id: newId(), base, history: this.history, label, commands }
    this.post(this.outbox.add(edit, targets, onAnswer))
  }

  /** Sends a refused edit again, or another in its place. Its base stays, since its author has seen no more. */
  retry(refused: Refused, edit = refused.edit) {
    const pending = this.outbox.add(edit, refused.targets, refused.onAnswer)
    pending.hasWaited = refused.hasWaited
    this.outbox.remove(refused)
    this.post(pending)
  }

  private post(pending: QueuedEdit) {
    this.refresh(this.previewed([pending]))
    if (this.status.peek() === 'online') return this.send(pending)
    pending.hasWaited = true
    if (this.previewed([pending]).length === 0) showMessage('That will show when the server is back.')
  }

  private send(pending: QueuedEdit) {
    if (pending.isInFlight) return
    pending.isSent = pending.isInFlight = true
    const answered = ({ answer }: { answer?: Answer }) => {
      this.settle(pending)
      if (!answer) return
      this.report(answer)
      pending.onAnswer?.(answer)
    }
    this.call({ edit: pending.edit }).then(answered, (error: ApiError) => {
      // It may have landed. A new connection sends it again, in order and under the same id.
      if (['unavailable', 'too_fast'].includes(error.code)) this.socket.drop()
      // It is the token that is refused. The edit waits for a new one.
      else if (error.code === 'unauthorized') this.socket.drop(error)
      else if (error.code !== 'offline') this.refuse(Object.assign(pending, { refusal: error.message }))
    })
  }

  private settle(pending: QueuedEdit) {
    this.outbox.remove(pending)
    this.refresh(this.previewed([pending]))
  }

  private refuse(refused: Refused) {
    if (refused.hasWaited) this.outbox.setAside(refused)
    else this.outbox.remove(refused)
    this.refresh(this.previewed([refused]))
    this.lastRefused.value = refused
  }

  /** Tells the author what did not land. */
  report({ held }: Pick<Answer, 'held'>) {
    if (held.length > 0) showError(`${summary(heldChanges(this.level, held), heldText)} See Conflicts.`)
  }

  /** Tells the author what an undo or a revert did or, if it could not do all, what stayed and why. */
  reportUndo({ held, skipped = [], label }: Answer, otherwise: string) {
    const stayed = [held, skipped].flatMap((writes) => heldChanges(this.level, writes))
    if (stayed.length === 0) showMessage(label ?? otherwise)
    else showError(summary(stayed, stayedText) + (held.length > 0 ? ' See Conflicts.' : ''))
  }

  /** The server undoes. While it is away, edits that never left can still be taken back. */
  async step(direction: 'undo' | 'redo') {
    if (this.status.peek() === 'online') {
      const { answer } = await this.call(direction)
      return this.reportUndo(answer!, `There is nothing to ${direction}.`)
    }
    const pending = direction === 'undo' ? this.outbox.entries.peek().at(-1) : this.withdrawn.pop()
    if (!pending || pending.isSent) {
      throw new ApiError({ code: 'offline', error: `That can be ${direction}ne when the server is back.` })
    }
    if (direction === 'redo')
      return this.post(this.outbox.add(pending.edit, pending.targets, pending.onAnswer))
    this.withdrawn.push(pending)
    this.settle(pending)
  }

  /** Changes what colleagues see of this page. */
  show(presence: Presence) {
    Object.assign(this.presence, presence)
    this.presenceTimer ??= window.setTimeout(() => {
      this.presenceTimer = undefined
      this.socket.notify({ presence: this.presence })
    }, PRESENCE_INTERVAL_MS)
  }
}
