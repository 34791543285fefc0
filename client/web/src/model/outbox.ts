// The edits that the server has not yet answered. The browser's storage has them, for all of its tabs. A tab
// changes an edit's state only from the state that is stored, so that one tab cannot send what another has undone.

import { batch, signal } from '@preact/signals'
import { parseExactly } from '../api/json'
import type { Answer, Edit, Id, Refusal } from '../api/types'
import { errorText, showError } from './messages'
import { BLOBS, NAMESPACE, askToPersist, keysFrom, storage } from './storage'

/** Only a `queued` edit can be undone here. The server may have one that is `sent`. */
type State = 'queued' | 'sent' | 'undone' | 'refused'

export interface QueuedEdit {
  key: string
  state: State
  edit: Edit
  /** The object that each command shows on until the server answers. A part has an id of its own. */
  targets: (Id | null)[]
  /** Whether it is on its way over the present connection. */
  isInFlight?: boolean
  /** Whether it has had to wait for the server, so that its author may no longer have it in mind. */
  hasWaited?: boolean
  /** Why the server would not take it, in words and in parts. */
  refusal?: string
  parts?: Refusal
  onAnswer?: (answer: Answer) => void
  onCreated?: (ids: Id[]) => void
}

export type Refused = QueuedEdit & { refusal: string }

interface Stored {
  key: string
  state: State
  text: string
}

/** Release 0.1 stored only the text, and did not note whether the edit had left. */
function upgraded(stored: Stored | string): Stored {
  if (typeof stored !== 'string') return stored
  const { key, refusal } = JSON.parse(stored) as QueuedEdit
  return { key, state: refusal === undefined ? 'sent' : 'refused', text: stored }
}

const scopeOf = (level: Id, account: string) => `${level}/${encodeURIComponent(account)}/`

/** How many of an account's edits to a level wait in this browser, to be sent or because they were refused. */
export async function countUnsent(level: Id, account: string): Promise<number> {
  const stored = await storage.startingWith<Stored | string>('outbox', scopeOf(level, account))
  return stored.filter((it) => upgraded(it).state !== 'undone').length
}

export class Outbox {
  /** Those that are to land, in order. */
  readonly entries = signal<readonly QueuedEdit[]>([])
  /** Those that waited and were then refused. They are kept until their author retries or discards them. */
  readonly refused = signal<readonly Refused[]>([])
  /** Those that can be redone, the next one first. */
  undone: readonly QueuedEdit[] = []
  /**
   * The nodes with a waiting move that was made under another parent than they have now. Only the server can
   * tell where that puts them, so until it answers they show as it has them, and must not be moved again.
   */
  readonly displaced = new Set<Id>()
  /** Whether something would be lost with this tab. */
  readonly hasUnstored = signal(false)
  private readonly all = new Map<string, QueuedEdit>()
  /** The keys of each write that is under way, or has failed. What is read of those is out of date. */
  private readonly writes = new Set<string[]>()
  private readonly tabs = new BroadcastChannel(`${NAMESPACE}.outbox`)
  private scope = ''
  private isClosed = false

  /** `heard` is called when another tab has changed the queue, with the edits that it has had answers to. */
  constructor(private readonly heard: (answered: QueuedEdit[]) => void) {
    this.tabs.onmessage = ({ data }: MessageEvent<string[]>) => {
      const keys = data.filter((key) => this.scope && key.startsWith(this.scope))
      if (keys.length > 0) void this.read(keys)
    }
  }

  close() {
    this.isClosed = true
    this.tabs.close()
  }

  /** Takes up what this account has left unsent in this level, in any tab. */
  async open(level: Id, account: string) {
    const scope = scopeOf(level, account)
    if (scope !== this.scope) this.all.clear()
    this.scope = scope
    await this.read([scope])
    this.publish()
  }

  /** Other tabs are not told of an edit that goes straight out, since they get it from the server. */
  add(entry: Omit<QueuedEdit, 'key'>): QueuedEdit {
    const times = Array.from(this.all.keys(), (key) => parseInt(key.slice(this.scope.length)))
    const time = times.reduce((latest, time) => Math.max(latest, time + 1), Date.now())
    const added = { ...entry, key: `${this.scope}${time}/${entry.edit.id}` }
    this.all.set(added.key, added)
    this.publish()
    askToPersist()
    void this.store(added).then(() => entry.state !== 'sent' && this.tell([added]))
    return added
  }

  remove({ key }: QueuedEdit) {
    if (!this.all.delete(key)) return
    this.publish()
    void this.write([key], storage.remove('outbox', key)).then(() => this.tell([{ key }]))
  }

  /** Keeps a refused edit, out of the way of those after it. */
  setAside(refused: Refused) {
    this.all.set(refused.key, Object.assign(refused, { state: 'refused' }))
    this.publish()
    void this.store(refused).then(() => this.tell([refused]))
  }

  /**
   * Gives edits a new state or, with none, drops them. That shows at once. It is taken back for any that another
   * tab got to first, and the result then says no.
   */
  async move(edits: readonly QueuedEdit[], to: State | undefined): Promise<boolean> {
    if (edits.length === 0) return true
    const [keys, from] = [edits.map(({ key }) => key), edits[0]!.state]
    for (const edit of edits) {
      if (to) edit.state = to
      else this.all.delete(edit.key)
    }
    this.publish()
    const missed: string[] = []
    const moving = storage.revise<Stored>('outbox', keys, (records, store) => {
      for (const [index, key] of keys.entries()) {
        const record = records[index]
        if (record?.state !== from) missed.push(key)
        else if (to) store.put({ ...record, state: to }, key)
        else store.delete(key)
      }
    })
    await this.write(keys, moving)
    this.tell(edits)
    // One that could not be stored is this tab's alone.
    const unstored = this.unstoredKeys()
    const lost = missed.filter((key) => !unstored.has(key))
    await this.read(lost)
    return lost.length === 0
  }

  /** Has the other tabs look at these edits. */
  tell(edits: readonly { key: string }[]) {
    if (!this.isClosed) this.tabs.postMessage(edits.map(({ key }) => key))
  }

  private store({ key, state, edit, targets, refusal, parts }: QueuedEdit) {
    const record: Stored = { key, state, text: JSON.stringify({ edit, targets, refusal, parts }) }
    const put = () => storage.put('outbox', key, record)
    // Geometry and images can be fetched again, so they make room.
    const retry = () => storage.remove('snapshots', keysFrom(BLOBS)).then(put)
    return this.write([key], put().catch(retry))
  }

  private async write(keys: string[], writing: Promise<unknown>) {
    this.writes.add(keys)
    this.publishUnstored()
    try {
      await writing
      this.writes.delete(keys)
    } catch (error) {
      warn(error)
    }
    this.publishUnstored()
  }

  private unstoredKeys(): Set<string> {
    return new Set([...this.writes].flat())
  }

  /** Takes from the storage the edits whose keys start with these. */
  private async read(prefixes: string[]) {
    const reading = prefixes.map((prefix) => storage.startingWith<Stored | string>('outbox', prefix))
    const found = await Promise.all(reading).catch(warn)
    if (!found || this.isClosed) return
    const stored = found.flat().map(upgraded)
    const records = new Map(stored.map((record) => [record.key, record]))
    const known = prefixes[0] === this.scope ? [...this.all.keys()] : prefixes
    const [unstored, answered] = [this.unstoredKeys(), [] as QueuedEdit[]]
    let hasChanged = false
    for (const key of new Set([...known, ...records.keys()])) {
      const [old, record] = [this.all.get(key), records.get(key)]
      if (unstored.has(key) || old?.state === record?.state || !key.startsWith(this.scope)) continue
      hasChanged = true
      if (record) {
        const edit = old && record.state !== 'refused' ? old : (parseExactly(record.text) as QueuedEdit)
        this.all.set(key, Object.assign(edit, { key, state: record.state, hasWaited: true }))
      } else {
        this.all.delete(key)
        if (old?.state === 'sent') answered.push(old)
      }
    }
    if (!hasChanged) return
    this.publish()
    this.heard(answered)
  }

  private publish() {
    const all = [...this.all.values()].sort((first, second) => (first.key < second.key ? -1 : 1))
    const refused = all.filter(({ state }) => state === 'refused') as Refused[]
    this.undone = all.filter(({ state }) => state === 'undone')
    batch(() => {
      this.entries.value = all.filter(({ state }) => state === 'queued' || state === 'sent')
      if (refused.length + this.refused.peek().length > 0) this.refused.value = refused
      if (this.entries.peek().length === 0) this.displaced.clear()
      this.publishUnstored()
    })
  }

  private publishUnstored() {
    this.hasUnstored.value = [...this.writes].some((keys) => keys.some((key) => this.all.has(key)))
  }
}

function warn(error: unknown) {
  showError(`This browser cannot keep unsent edits, so leave the tab open. ${errorText(error)}`)
}
