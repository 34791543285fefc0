import { type ReadonlySignal, batch, computed, signal } from '@preact/signals'
import { ApiError } from '../api/client'
import type { Command, WorldManifest } from '../api/types'
import { WORLD_KINDS } from '../api/world'
import type { PieceCache } from '../api/pieces'
import { loadLatest } from './load-latest'
import type { Change, Level } from './level'
import { inBackground } from './messages'
import type { Session } from './session'
import { storage } from './storage'

/** A manifest, and the pieces of it that are here. */
export interface Evaluation {
  manifest: WorldManifest
  pieces: ReadonlyMap<string, ArrayBuffer>
}

export const NOTHING: Evaluation = {
  manifest: { revision: 0, warnings: [], terrains: [], scatters: [] },
  pieces: new Map(),
}
/** What scatters and strokes name. */
const USED_KINDS = ['mesh', 'prefab', 'texture']
const PROGRESS_MS = 700
const TRANSIENT_ERRORS = ['offline', 'proxy', 'unavailable', 'too_fast']
const RETRY_MS = 2000

/** A level's terrain and scatter. The server evaluates them, and only pieces that are new are fetched. */
export class World {
  readonly shown = signal(NOTHING)
  /** The last that was shown of the present, with no draft in it. */
  private settled = NOTHING
  /** Counts what calls for a new manifest. */
  private readonly wanted = signal(0)
  private readonly reached = signal(0)
  readonly isBusy = computed(
    () => this.session.status.value === 'online' && this.reached.value !== this.wanted.value,
  )
  private commands: Command[] = []
  private readonly stops: (() => void)[]

  constructor(
    private readonly session: Session,
    private readonly level: Level,
    /** The revision that `level` is, or none for the present. */
    private readonly revision: () => number | null,
    readonly pieces: PieceCache,
  ) {
    if (this.exists()) this.wanted.value++
    this.stops = [
      level.listen((changes) => changes.some((change) => this.matters(change)) && this.wanted.value++),
      // An edit on its way is in no revision yet, so its draft stays until it has landed.
      loadLatest(
        () => this.isBusy.value && session.outbox.entries.value.length === 0 && this.wanted.value,
        (round) => (round === false ? Promise.resolve() : this.load(round)),
      ),
    ]
  }

  close() {
    this.stops.forEach((stop) => stop())
  }

  /** While the server is away, shows the world as it last was, and keeps that for a reload. */
  keepOffline(isLive: ReadonlySignal<boolean>): () => void {
    const { session } = this
    const restore = async () => {
      const kept = await storage.get<Evaluation>('snapshots', session.worldKey)
      if (kept && this.settled === NOTHING) this.shown.value = this.settled = kept
    }
    const isOffline = computed(
      () => session.status.value === 'offline' && !session.refusal.value && isLive.value,
    )
    return isOffline.subscribe((isOffline) => {
      if (!isOffline || !this.exists()) return
      // What shows meanwhile may be behind.
      this.wanted.value++
      if (this.settled === NOTHING) return inBackground(restore())
      this.shown.value = this.settled
      inBackground(storage.put('snapshots', session.worldKey, this.settled))
    })
  }

  /** Shows what an edit would make, until it is written or `draft` is called with no commands. */
  draft(commands: Command[]) {
    if (commands.length + this.commands.length === 0) return
    this.commands = commands
    this.wanted.value = this.wanted.peek() + 1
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
    const { commands } = this
    const at = this.revision()
    try {
      const evaluation = this.exists() ? await this.evaluate(commands, at) : NOTHING
      if (evaluation && commands.length === 0 && at === null) this.settled = evaluation
      batch(() => {
        if (evaluation) this.shown.value = evaluation
        this.reached.value = round
      })
    } catch (error) {
      if (error instanceof ApiError && TRANSIENT_ERRORS.includes(error.code)) {
        setTimeout(() => this.wanted.value++, RETRY_MS)
      } else this.reached.value = round
      throw error
    }
  }

  /** Gives nothing for a draft that the server has forgotten. */
  private async evaluate(commands: Command[], at: number | null): Promise<Evaluation | undefined> {
    const { api } = this.session
    const manifest = await (commands.length > 0
      ? api.json<WorldManifest>('/world/draft', { body: { commands } })
      : api.json<WorldManifest>('/world', { query: { at: at ?? this.session.revision.peek() } }))
    const named = [
      ...manifest.terrains.flatMap(({ tiles }) => tiles),
      ...manifest.scatters.flatMap(({ batches }) => batches),
    ]
    const hashes = named.map(({ hash }) => hash)
    const [old, pieces] = [this.shown.peek(), new Map<string, ArrayBuffer>()]
    for (const hash of hashes) if (old.pieces.has(hash)) pieces.set(hash, old.pieces.get(hash)!)

    // The first shows as it arrives. A later one replaces it whole, so that no seam opens.
    let shownAt = performance.now()
    await this.pieces.load(hashes, manifest.revision, pieces, () => {
      if (old.pieces.size > 0 || performance.now() - shownAt < PROGRESS_MS) return
      this.shown.value = { manifest, pieces: new Map(pieces) }
      shownAt = performance.now()
    })
    if (hashes.every((hash) => pieces.has(hash))) return { manifest, pieces }
    if (commands.length === 0) throw new Error('The server left out some of the terrain or the scatter.')
    return undefined
  }
}
