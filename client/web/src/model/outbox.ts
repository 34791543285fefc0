import { batch, signal } from '@preact/signals'
import { parseExactly } from '../api/json'
import type { Answer, Command, Edit, Fields, Id } from '../api/types'
import { written } from './fields'
import { errorText, showError } from './messages'
import { updatedRoad } from './road-path'
import { storage } from './storage'

/** The order of what is added, until the server gives it one. It shows last, where the server will put it. */
const UNPLACED = '~'

export interface QueuedEdit {
  key: string
  edit: Edit
  /** The object that each command shows on until the server answers. A part has an id of its own. */
  targets: (Id | null)[]
  /** Whether the server may have it, so that it can no longer be withdrawn. */
  isSent: boolean
  /** Whether it is on its way over the present connection. */
  isInFlight?: boolean
  /** Whether it has had to wait for the server, so that its author may no longer have it in mind. */
  hasWaited?: boolean
  /** Why the server would not take it. */
  refusal?: string
  onAnswer?: (answer: Answer) => void
}

export type Refused = QueuedEdit & { refusal: string }

/** The edits that the server has not yet answered. They are kept in the browser until it does. */
export class Outbox {
  readonly entries = signal<readonly QueuedEdit[]>([])
  /** Those that waited and were then refused. They are kept until their author retries or discards them. */
  readonly refused = signal<readonly Refused[]>([])
  /**
   * The nodes with a waiting move that was made under another parent than they have now. Only the server can
   * tell where that puts them, so until it answers they show as it has them, and must not be moved again.
   */
  readonly displaced = new Set<Id>()
  /** Whether some would be lost with this tab. */
  readonly hasUnstored = signal(false)
  private readonly unstored = new Set<QueuedEdit>()
  private scope = ''
  private lastTime = 0

  /** Takes up what this account left unsent in this level. */
  async open(level: Id, account: string) {
    const scope = `${level}/${encodeURIComponent(account)}/`
    if (scope === this.scope) return
    const texts = await storage.startingWith('outbox', scope).catch(warn)
    // Another tab may have sent it.
    const restore = (text: string) => ({
      ...(parseExactly(text) as QueuedEdit),
      isSent: true,
      hasWaited: true,
    })
    const stored = (texts ?? []).map(restore)
    this.scope = scope
    this.entries.value = stored.filter(({ refusal }) => refusal === undefined)
    this.refused.value = stored.filter(({ refusal }) => refusal !== undefined) as Refused[]
  }

  add(edit: Edit, targets: (Id | null)[], onAnswer?: QueuedEdit['onAnswer']): QueuedEdit {
    this.lastTime = Math.max(Date.now(), this.lastTime + 1)
    const key = `${this.scope}${this.lastTime}/${edit.id}`
    const pending = { key, edit, targets, isSent: false, onAnswer }
    this.entries.value = [...this.entries.peek(), pending]
    this.store(pending)
    return pending
  }

  remove(pending: QueuedEdit) {
    this.unlist(pending)
    storage.remove('outbox', pending.key).catch(warn)
  }

  /** Keeps a refused edit, out of the way of those after it. */
  setAside(refused: Refused) {
    batch(() => {
      this.unlist(refused)
      this.refused.value = [...this.refused.peek(), refused]
    })
    this.store(refused)
  }

  private unlist(pending: QueuedEdit) {
    const isOther = (other: QueuedEdit) => other !== pending
    this.entries.value = this.entries.peek().filter(isOther)
    if (pending.refusal !== undefined) this.refused.value = this.refused.peek().filter(isOther)
    if (this.entries.peek().length === 0) this.displaced.clear()
    this.mark(pending, false)
  }

  private store(pending: QueuedEdit) {
    const { key, edit, targets, refusal } = pending
    this.mark(pending, true)
    storage
      .put('outbox', key, JSON.stringify({ key, edit, targets, refusal }))
      .then(() => this.mark(pending, false), warn)
  }

  /** How these objects look once the waiting edits have landed, as far as can be told here. */
  preview(ids: Iterable<Id>, confirmed: (id: Id) => Fields | undefined): Map<Id, Fields | undefined> {
    const objects = new Map(Array.from(ids, (id) => [id, confirmed(id)]))
    for (const id of objects.keys()) this.displaced.delete(id)
    for (const { edit, targets } of this.entries.peek()) {
      targets.forEach((id, index) => {
        if (!id || !objects.has(id)) return
        const [command, object] = [edit.commands[index]!, objects.get(id)]
        const parent = command.expect?.parent
        const isDisplaced = object && parent !== undefined && parent !== (object.parent ?? null)
        if (isDisplaced) this.displaced.add(id)
        // It is a copy, so that the views hear when the node can be moved again.
        objects.set(id, isDisplaced ? { ...object } : after(command, object))
      })
    }
    return objects
  }

  private mark(pending: QueuedEdit, isUnstored: boolean) {
    if (isUnstored) this.unstored.add(pending)
    else this.unstored.delete(pending)
    this.hasUnstored.value = this.unstored.size > 0
  }
}

function after(command: Command, object?: Fields): Fields | undefined {
  const { op, kind, set = {} } = command
  if (op === 'delete') return undefined
  if (op === 'update' && object?.kind === 'road') return updatedRoad(object, command)
  if (op === 'add') return object ?? written({ kind: kind!, order: UNPLACED }, set)
  return object && written(object, set)
}

function warn(error: unknown) {
  showError(`This browser cannot keep unsent edits, so leave the tab open. ${errorText(error)}`)
}
