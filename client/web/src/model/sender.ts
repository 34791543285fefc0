import { signal } from '@preact/signals'
import { ApiError } from '../api/client'
import { newId } from '../api/json'
import type { CallError } from '../api/socket'
import type { Answer, Call, Command, Id, Replies } from '../api/types'
import { count, inBackground, showError, showMessage } from './messages'
import type { Mirror } from './mirror'
import type { Outbox, QueuedEdit, Refused } from './outbox'
import { withoutEstimates } from './prediction'

/** More would pass the server's limit on one message. */
const MAX_COMMANDS = 150_000
const LABEL_LETTERS = 200

export interface Submission {
  /** The revision that the author decided on the edit at, if not the one that shows now. */
  base?: number
  /** For each command, the object that shows it at once. */
  targets?: (Id | null)[]
  /** For the log, where the server's own would say too little. */
  label?: string
  onAnswer?: (answer: Answer) => void
  /** Gets what the edit makes, once that shows. While the server is away, that is at once. */
  onCreated?: (ids: Id[]) => void
}

/** The way to the server. */
export interface Connection {
  isOnline(): boolean
  call(call: Call): Promise<Replies>
  drop(refusal?: ApiError): void
  report(answer: Answer): void
}

/** Takes edits through the outbox to the server, in order and each once. */
export class Sender {
  readonly lastRefused = signal<Refused | null>(null)
  /** Which of the level's histories the revision that shows is in. A restore from a backup starts another. */
  history?: number
  private claiming?: Promise<unknown>

  constructor(
    private readonly outbox: Outbox,
    private readonly mirror: Mirror,
    private readonly connection: Connection,
  ) {}

  submit(
    commands: Command[],
    { base = this.mirror.shownRevision, targets = [], label, ...callbacks }: Submission,
  ) {
    if (commands.length === 0) return
    if (commands.length > MAX_COMMANDS) {
      return showError(`One edit may change ${count(MAX_COMMANDS, 'object')}. Group them, or take fewer.`)
    }
    this.forgetUndone()
    label &&= [...label].slice(0, LABEL_LETTERS).join('')
    const edit = { id: newId(), base, history: this.history, label, commands: commands.map(withoutEstimates) }
    this.post({ edit, targets, ...callbacks })
  }

  /** Sends a refused edit again, or another in its place. Its base stays, since its author has seen no more. */
  retry(refused: Refused, edit = refused.edit) {
    const { targets, hasWaited, onAnswer, onCreated } = refused
    this.post({ edit, targets, hasWaited, onAnswer, onCreated })
    this.outbox.remove(refused)
  }

  private post(entry: Omit<QueuedEdit, 'key' | 'state'>) {
    const isOnline = this.connection.isOnline()
    const state = isOnline ? 'sent' : 'queued'
    const pending = this.outbox.add({ ...entry, state, hasWaited: entry.hasWaited === true || !isOnline })
    const created = this.mirror.show(pending)
    if (created) this.announce(pending, created)
    if (isOnline) inBackground(this.flush())
    else if (!created) showMessage('That will show when the server is back.')
  }

  /** Sends what waits. An edit is first marked as sent in the storage, so that no tab can undo it any more. */
  async flush() {
    const { outbox, connection } = this
    while (connection.isOnline()) {
      const queued = outbox.entries.peek().filter(({ state }) => state === 'queued')
      if (!this.claiming && queued.length === 0) return outbox.entries.peek().forEach((it) => this.send(it))
      await (this.claiming ??= outbox.move(queued, 'sent').finally(() => (this.claiming = undefined)))
    }
  }

  /** What was on its way when the link dropped now waits, and any tab may send it. */
  interrupt() {
    const entries = this.outbox.entries.peek()
    const fresh = entries.filter(({ hasWaited }) => !hasWaited)
    const wereInFlight = entries.some(({ isInFlight }) => isInFlight)
    entries.forEach((pending) => Object.assign(pending, { isInFlight: false, hasWaited: true }))
    if (fresh.length > 0) this.outbox.tell(fresh)
    if (wereInFlight || fresh.length > 0) this.mirror.predict()
  }

  private send(pending: QueuedEdit) {
    if (pending.isInFlight) return
    pending.isInFlight = true
    const { connection, outbox, mirror } = this
    const answered = ({ answer }: Replies) => {
      outbox.remove(pending)
      mirror.hide(pending, answer?.held.length === 0)
      if (!answer) return
      connection.report(answer)
      this.announce(pending, answer.created ?? [])
      pending.onAnswer?.(answer)
    }
    connection.call({ edit: pending.edit }).then(answered, (error: CallError) => {
      // It may have landed. A new connection sends it again, in order and under the same id.
      if (['unavailable', 'too_fast'].includes(error.code)) connection.drop()
      // It is the token that is refused. The edit waits for a new one.
      else if (error.code === 'unauthorized') connection.drop(error)
      else if (error.code !== 'offline') {
        this.refuse(Object.assign(pending, { refusal: error.message, parts: error.parts }))
      }
    })
  }

  private announce(pending: QueuedEdit, created: Id[]) {
    const { onCreated } = pending
    pending.onCreated = undefined
    onCreated?.(created)
  }

  private refuse(refused: Refused) {
    if (refused.hasWaited) this.outbox.setAside(refused)
    else this.outbox.remove(refused)
    this.mirror.hide(refused, false)
    this.lastRefused.value = refused
  }

  /** The server undoes what it has. An edit that never left is taken back here, and then there is no answer. */
  async step(direction: 'undo' | 'redo'): Promise<Answer | undefined> {
    const { outbox, connection } = this
    const pending = direction === 'undo' ? outbox.entries.peek().at(-1) : outbox.undone[0]
    if (pending?.state === 'queued' || pending?.state === 'undone') {
      const moving = outbox.move([pending], direction === 'undo' ? 'undone' : 'queued')
      this.mirror.predict()
      if (await moving) return void (await this.flush())
      // Another tab has undone, redone or sent it meanwhile.
      if (direction === 'redo' || outbox.undone.includes(pending)) return
    }
    if (!connection.isOnline()) {
      throw new ApiError({ code: 'offline', error: `That can be ${direction}ne when the server is back.` })
    }
    this.forgetUndone()
    await this.flush()
    return (await connection.call(direction)).answer
  }

  private forgetUndone() {
    inBackground(this.outbox.move(this.outbox.undone, undefined))
  }
}
