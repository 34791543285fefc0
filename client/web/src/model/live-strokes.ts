// Strokes, road points and instances that are still being dragged, as they travel between colleagues.

import { computed, effect, signal } from '@preact/signals'
import type { Command, PeerPresence } from '../api/types'
import type { Session } from './session'

/** A draft is sent, and those of others are looked at, no more often than this. */
const INTERVAL_MS = 200
/** The server's limits on one request and one presence. */
const MAX_PEERS = 8
const MAX_COMMANDS = 4

/** Runs `work` soon, and then at most once in each interval. */
function throttled(work: () => void) {
  let timer: number | undefined
  let last = -Infinity
  const run = () => {
    ;[timer, last] = [undefined, performance.now()]
    work()
  }
  return {
    call: () => void (timer ??= window.setTimeout(run, last + INTERVAL_MS - performance.now())),
    cancel: () => clearTimeout(timer),
  }
}

/** Shows this page's draft to colleagues, and tells when theirs change. */
export class LiveStrokes {
  readonly own = signal<Command[]>([])
  /** By peer. There are none unless the page shows the present. */
  readonly theirs = computed(() => {
    const peers = this.isShown.value ? [...this.session.peers.value] : []
    return new Map<number, PeerPresence>(peers.filter(([, { draft }]) => draft?.length).slice(0, MAX_PEERS))
  })
  readonly isShown = signal(false)

  constructor(private readonly session: Session) {}

  /** Goes on until what it gives is called. */
  exchange(theirsChanged: () => void): () => void {
    const { session } = this
    let shared: Command[] = []
    const share = throttled(() => session.show({ draft: shared.slice(-MAX_COMMANDS) }))
    const watch = throttled(theirsChanged)
    // Presence comes whole, with each move of a camera.
    const text = computed(() =>
      Array.from(this.theirs.value.values(), ({ draft }) => JSON.stringify(draft)).join(),
    )
    let watched = ''
    const stops = [
      share.cancel,
      watch.cancel,
      effect(() => {
        const commands = this.own.value
        // One that was released stays until it has landed, so that the ground does not jump back meanwhile.
        const isLanding = session.status.value === 'online' && session.outbox.entries.value.length > 0
        if (commands.length === 0 && (isLanding || shared.length === 0)) return
        shared = commands
        share.call()
      }),
      text.subscribe((now) => {
        if (now !== watched) watch.call()
        watched = now
      }),
    ]
    return () => stops.forEach((stop) => stop())
  }
}
