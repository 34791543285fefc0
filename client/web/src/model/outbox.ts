import { signal } from '@preact/signals'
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
  onAnswer?: (answer: Answer) => void
}

/** The edits that the server has not yet answered. They are kept in the browser until it does. */
export class Outbox {
  readonly entries = signal<readonly QueuedEdit[]>([])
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
    const restore = (text: string) => ({ ...(parseExactly(text) as QueuedEdit), isSent: true })
    this.scope = scope
    this.entries.value = (texts ?? []).map(restore)
  }

  add(edit: Edit, targets: (Id | null)[], onAnswer?: QueuedEdit['onAnswer']): QueuedEdit {
    this.lastTime = Math.max(Date.now(), this.lastTime + 1)
    const key = `${this.scope}${this.lastTime}/${edit.id}`
    const pending = { key, edit, targets, isSent: false, onAnswer }
    this.entries.value = [...this.entries.peek(), pending]
    this.mark(pending, true)
    storage
      .put('outbox', key, JSON.stringify({ key, edit, targets }))
      .then(() => this.mark(pending, false), warn)
    return pending
  }

  remove(pending: QueuedEdit) {
    this.entries.value = this.entries.peek().filter((other) => other !== pending)
    this.mark(pending, false)
    storage.remove('outbox', pending.key).catch(warn)
  }

  /** How these objects look once the waiting edits have landed, as far as can be told here. */
  preview(ids: Iterable<Id>, confirmed: (id: Id) => Fields | undefined): Map<Id, Fields | undefined> {
    const objects = new Map(Array.from(ids, (id) => [id, confirmed(id)]))
    for (const { edit, targets } of this.entries.peek()) {
      targets.forEach((id, index) => {
        if (id && objects.has(id)) objects.set(id, after(edit.commands[index]!, objects.get(id)))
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
