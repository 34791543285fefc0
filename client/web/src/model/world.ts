import { type ReadonlySignal, batch, computed, signal } from '@preact/signals'
import { ApiError, isTransient } from '../api/client'
import type { Command, Fields, Id, WorldManifest } from '../api/types'
import { WORLD_KINDS } from '../api/world'
import type { PieceCache } from '../api/pieces'
import { LiveStrokes } from './live-strokes'
import { written } from './fields'
import { loadLatest } from './load-latest'
import type { Change, Level } from './level'
import { inBackground } from './messages'
import type { RequestResult } from './request-result'
import type { Session } from './session'
import { type Evaluation, hashesOf, restoreWorld, storeWorld } from './stored-world'

export const NOTHING: Evaluation = {
  manifest: { revision: 0, warnings: [], terrains: [], scatters: [] },
  pieces: new Map(),
}
/** What scatters and strokes name. */
const USED_KINDS = ['mesh', 'prefab', 'texture']
const PROGRESS_MS = 700
const RETRY_MS = 2000
/** The browser's copy is this far behind at most. */
const STORE_MS = 2000

/** A level's terrain and scatter. The server evaluates them, and only pieces that are new are fetched. */
export class World {
  readonly shown = signal(NOTHING)
  readonly liveStrokes: LiveStrokes
  /** The last that was shown of the present, with no draft in it. */
  private readonly settled = signal(NOTHING)
  /** Counts what calls for a new manifest. */
  private readonly wanted = signal(0)
  /** The last of those that was not for a colleague's draft, which nobody has to wait for. */
  private readonly needed = signal(0)
  private readonly reached = signal(0)
  readonly isBusy = computed(
    () => this.session.status.value === 'online' && this.reached.value < this.needed.value,
  )
  private readonly stops: (() => void)[]

  constructor(
    private readonly session: Session,
    private readonly level: Level,
    /** The revision that `level` is, or none for the present. */
    private readonly revision: () => number | null,
    readonly pieces: PieceCache,
    /** What `level` is instead, if it is no revision. */
    private readonly result?: RequestResult,
  ) {
    this.liveStrokes = new LiveStrokes(session)
    if (this.exists()) this.reload()
    // An edit on its way is in no revision yet, so its draft stays until it has landed.
    const isDue = () =>
      session.status.value === 'online' &&
      this.reached.value !== this.wanted.value &&
      session.outbox.entries.value.length === 0
    this.stops = [
      level.listen((changes) => changes.some((change) => this.matters(change)) && this.reload()),
      loadLatest(
        () => isDue() && this.wanted.value,
        (round) => (round === false ? Promise.resolve() : this.load(round)),
      ),
    ]
  }

  close() {
    this.stops.forEach((stop) => stop())
  }

  /** For the editor's own world: exchanges drafts with colleagues, and keeps a copy for when the server is away. */
  follow(isLive: ReadonlySignal<boolean>): () => void {
    const stops = [
      this.liveStrokes.exchange(() => this.wanted.value++),
      isLive.subscribe((isLive) => {
        // A walk or a past revision must not begin on a colleague's draft.
        if (!isLive && this.liveStrokes.theirs.peek().size > 0) this.reload()
        this.liveStrokes.isShown.value = isLive
      }),
      this.keepOffline(isLive),
    ]
    return () => stops.forEach((stop) => stop())
  }

  private keepOffline(isLive: ReadonlySignal<boolean>): () => void {
    const { session, settled } = this
    let timer: number | undefined
    let stored = NOTHING
    const store = () => {
      clearTimeout(timer)
      timer = undefined
      if (settled.peek() === stored || session.refusal.peek()) return
      inBackground(storeWorld(session.offlineKey, (stored = settled.peek())))
    }
    const restore = async () => {
      const kept = await restoreWorld(session.offlineKey)
      if (kept && settled.peek() === NOTHING) this.shown.value = settled.value = stored = kept
    }
    const isOffline = computed(
      () => session.status.value === 'offline' && !session.refusal.value && isLive.value,
    )
    const stops = [
      () => clearTimeout(timer),
      settled.subscribe((now) => {
        if (now !== stored) timer ??= window.setTimeout(store, stored === NOTHING ? 0 : STORE_MS)
      }),
      isOffline.subscribe((isOffline) => {
        if (!isOffline || !this.exists()) return
        // What shows meanwhile may be behind.
        this.reload()
        if (settled.peek() === NOTHING) return inBackground(restore())
        this.shown.value = settled.peek()
        store()
      }),
    ]
    return () => stops.forEach((stop) => stop())
  }

  /** Shows what an edit would make, to colleagues too, until it is written or `draft` is called with no commands. */
  draft(commands: Command[]) {
    if (commands.length + this.liveStrokes.own.peek().length === 0) return
    this.liveStrokes.own.value = commands
    this.reload()
  }

  private reload() {
    batch(() => (this.needed.value = this.wanted.value = this.wanted.peek() + 1))
  }

  private exists(): boolean {
    return this.level.assets('terrain').size + this.level.assets('scatter').size > 0
  }

  private matters({ before, after }: Change): boolean {
    const { kind } = (before ?? after)!
    if (kind === 'node') return before?.terrain !== after?.terrain
    return WORLD_KINDS.includes(kind) || (USED_KINDS.includes(kind) && this.exists())
  }

  private async load(round: number) {
    const at = this.revision()
    const peers = at === null ? [...this.liveStrokes.theirs.peek().keys()] : []
    const commands = this.liveStrokes.own.peek()
    try {
      const evaluation = this.exists() ? await this.evaluate(commands, peers, at) : NOTHING
      batch(() => {
        if (evaluation && commands.length + peers.length === 0 && at === null) this.settled.value = evaluation
        if (evaluation) this.shown.value = evaluation
        this.reached.value = round
      })
    } catch (error) {
      if (isTransient(error)) {
        setTimeout(() => this.wanted.value++, RETRY_MS)
      } else this.reached.value = round
      throw error
    }
  }

  private scattersAfter(commands: Command[]): Map<Id, Fields> {
    const { level } = this
    const scatters = new Map(Array.from(level.assets('scatter'), (id) => [id, level.get(id)!]))
    for (const { id, set = {} } of commands) {
      if (id && scatters.has(id)) scatters.set(id, written(scatters.get(id)!, set))
    }
    return scatters
  }

  private savedManifest(at: number | null): Promise<WorldManifest> {
    const { session, result } = this
    if (result) return session.api.json(`/requests/${result.request.id}/world`, { body: result.query })
    return session.api.json('/world', { query: { at: at ?? session.revision.peek() } })
  }

  /** Gives nothing for a draft that the server has forgotten. */
  private async evaluate(
    commands: Command[],
    peers: number[],
    at: number | null,
  ): Promise<Evaluation | undefined> {
    const { api } = this.session
    const isDraft = commands.length + peers.length > 0
    const theirs = peers.flatMap((peer) => this.liveStrokes.theirs.peek().get(peer)?.draft ?? [])
    const scatters = this.scattersAfter([...theirs, ...commands])
    const body = commands.length > 0 ? { commands } : undefined
    const manifest = await (isDraft
      ? api.json<WorldManifest>('/world/draft', { query: { peers: peers.join() || undefined }, body })
      : this.savedManifest(at))
    const hashes = hashesOf(manifest)
    const [old, pieces] = [this.shown.peek(), new Map<string, ArrayBuffer>()]
    for (const hash of hashes) if (old.pieces.has(hash)) pieces.set(hash, old.pieces.get(hash)!)

    // The first shows as it arrives. A later one replaces it whole, so that no seam opens.
    let shownAt = performance.now()
    await this.pieces.load(hashes, manifest.revision, pieces, () => {
      if (old.pieces.size > 0 || performance.now() - shownAt < PROGRESS_MS) return
      this.shown.value = { manifest, scatters, pieces: new Map(pieces) }
      shownAt = performance.now()
    })
    if (hashes.every((hash) => pieces.has(hash))) return { manifest, scatters, pieces }
    if (isDraft) return undefined
    // The server keeps a request's result only for a while, and works it out again when it is asked.
    throw new ApiError({
      code: 'unavailable',
      error: 'The server left out some of the terrain or the scatter.',
    })
  }
}
