import { ApiError, Client, type Request, isOffline, unreachable } from './client'
import { parseChanges } from './json'
import type { Call, Code, Problem, Refusal, Replies, ServerEvent } from './types'

const FIRST_RETRY_MS = 200
const LAST_RETRY_MS = 4000
const HEARTBEAT_MS = 10_000
const SILENT_BEATS = 3
/** The server ends the connection for more, and whatever waits behind such a message would never arrive. */
const MAX_MESSAGE_BYTES = 64 << 20
const TRY_AGAIN_LATER = 1013
const FINAL_CODES: Record<number, Code> = { 4401: 'unauthorized', 4403: 'forbidden', 4404: 'not_found' }

interface Listener {
  event(event: ServerEvent): void
  /** With a refusal, the socket does not try again. */
  closed(refusal?: ApiError): void
}

/** The server's refusal of a call. */
export class CallError extends ApiError {
  /** For an edit: the command that is at fault, and why. */
  readonly parts?: Refusal

  constructor(problem: Problem) {
    super(problem)
    this.parts = problem.refusal
  }
}

/** A level's thin websocket or, for a client of no level, the one that only tells of activity. It opens again by itself. */
export class Socket {
  /** When the server last said anything. A link may have died long before it is found dead. */
  heardAt = 0
  private socket?: WebSocket
  private hasOpened = false
  /** When this connection had all that it came for. */
  private readyAt?: number
  /** Why the server ended this connection, if it is to be tried again. */
  private closeReason = ''
  private readonly calls = new Map<number, { resolve(reply: Replies): void; reject(error: ApiError): void }>()
  private lastCall = 0
  private silentBeats = 0
  private retryMs = FIRST_RETRY_MS
  private retry?: number
  private readonly heartbeat = window.setInterval(() => this.beat(), HEARTBEAT_MS)

  constructor(
    private readonly client: Client,
    private readonly listener: Listener,
    private readonly query: Request['query'] = { activity: true },
  ) {
    this.open()
  }

  private open() {
    const url = this.client.url('/live', this.query).href.replace('http', 'ws')
    // Proxies log addresses, so the token goes as a subprotocol. A mistyped one may hold what those cannot.
    const token = this.client.token.replace(/[^\w.-]/g, '~')
    this.silentBeats = 0
    this.hasOpened = false
    this.readyAt = undefined
    this.closeReason = ''
    this.socket = new WebSocket(url, ['setdress', `token.${token}`])
    this.socket.onopen = () => (this.hasOpened = true)
    this.socket.onmessage = ({ data }: MessageEvent<string>) => this.receive(data)
    this.socket.onclose = ({ code, reason }) => {
      if (code === TRY_AGAIN_LATER) this.closeReason = reason
      const final = FINAL_CODES[code]
      this.drop(final ? new ApiError({ code: final, error: reason }) : undefined)
    }
  }

  private receive(text: string) {
    const event = parseChanges<ServerEvent>(text, (event) => event.changes)
    this.silentBeats = 0
    this.heardAt = Date.now()
    if (event.ready ?? event.inbox) this.readyAt ??= Date.now()
    if (!event.reply) return this.listener.event(event)
    const { id } = event.reply
    const reply: Replies = event.reply.reply === 'done' ? {} : event.reply.reply
    const call = this.calls.get(id ?? 0)
    this.calls.delete(id ?? 0)
    if (!reply.refused) call?.resolve(reply)
    else if (call) call.reject(new CallError(reply.refused))
    else console.warn(reply.refused.error)
  }

  /** A page never sees the server's pings, so it asks something to learn that the link is dead. */
  private beat() {
    if (!this.socket) return
    if (++this.silentBeats > SILENT_BEATS) this.drop()
    else if (this.socket.readyState === WebSocket.OPEN) {
      this.socket.send(JSON.stringify({ id: ++this.lastCall, call: 'peers' }))
    }
  }

  /** Ends this connection, and makes another unless it was refused. */
  drop(refusal?: ApiError) {
    if (!this.socket) return
    this.hangUp()
    this.listener.closed(refusal)
    if (refusal) return
    // A server that has no room for an edit sends the whole level, and closes again at once.
    if (this.readyAt && Date.now() - this.readyAt > LAST_RETRY_MS) this.retryMs = FIRST_RETRY_MS
    this.retry = window.setTimeout(() => this.open(), this.retryMs * (0.5 + Math.random()))
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS)
  }

  /** Why the last try failed, unless the server is just away. */
  async obstacle(): Promise<ApiError | null> {
    if (this.closeReason) return new ApiError({ code: 'unavailable', error: this.closeReason })
    if (this.hasOpened) return null
    // Only HTTP tells a page why a websocket did not open.
    try {
      await new Client(this.client.token).fetch('/me')
    } catch (error) {
      if (isOffline(error)) return null
      return error as ApiError
    }
    const error = 'The server answers, but its websocket does not open. A proxy must pass websockets on.'
    return new ApiError({ code: 'offline', error })
  }

  private hangUp() {
    if (this.socket) this.socket.onmessage = this.socket.onclose = null
    this.socket?.close()
    this.socket = undefined
    this.calls.forEach((call) => call.reject(unreachable()))
    this.calls.clear()
  }

  async call(call: Call): Promise<Replies> {
    if (this.socket?.readyState !== WebSocket.OPEN) throw unreachable()
    const id = ++this.lastCall
    const text = JSON.stringify({ id, call })
    // No character takes more than three bytes.
    if (text.length * 3 > MAX_MESSAGE_BYTES && new Blob([text]).size > MAX_MESSAGE_BYTES) {
      const error = `it is over the server's limit of ${MAX_MESSAGE_BYTES >> 20} MiB`
      throw new ApiError({ code: 'too_large', error })
    }
    this.socket.send(text)
    return new Promise((resolve, reject) => this.calls.set(id, { resolve, reject }))
  }

  /** Sends what needs no answer, and is of no use later. */
  notify(call: Call) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify({ call }))
  }

  close() {
    clearInterval(this.heartbeat)
    clearTimeout(this.retry)
    this.hangUp()
  }
}
