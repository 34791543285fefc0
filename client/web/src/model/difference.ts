import { computed, signal } from '@preact/signals'
import type { Client } from '../api/client'
import { same } from '../api/json'
import type { ChangeKind, Diff, Fields, Id } from '../api/types'
import type { Level, Update } from './level'

export const CHANGE_KINDS = ['deleted', 'changed', 'added'] as const
const PAGE = 100

/** What differs between an earlier revision and the one that shows. */
export class Difference {
  /** The first pages of each sort of change, so that many of one sort never hide another. */
  readonly lists = signal<Record<ChangeKind, Diff>>(undefined!)
  readonly objects = computed(() => CHANGE_KINDS.flatMap((kind) => this.lists.value[kind].objects))
  readonly names = computed(
    () => Object.assign({}, ...CHANGE_KINDS.map((kind) => this.lists.value[kind].names)) as Diff['names'],
  )
  /** What became of each object and each part of an instance. */
  readonly marks = new Map<Id, ChangeKind>()
  /** Those that were there before, as they were. */
  readonly earlier = new Map<Id, Fields>()

  private constructor(
    private readonly api: Client,
    readonly from: number,
    readonly to: number,
  ) {}

  /** `back` gives the updates that lead from `to`, which `level` shows, to `from`. */
  static async load(api: Client, from: number, to: number, level: Level, back: () => Promise<Update[]>) {
    const difference = new Difference(api, from, to)
    // Against the empty level everything is new, and marking it all says nothing.
    const [updates, ...pages] = await Promise.all([
      from > 0 ? back() : [],
      ...CHANGE_KINDS.map((kind) => difference.page(kind)),
    ])
    difference.lists.value = Object.fromEntries(CHANGE_KINDS.map((kind, at) => [kind, pages[at]])) as Record<
      ChangeKind,
      Diff
    >
    difference.mark(level, updates)
    return difference
  }

  /** Only the marks, for a `level` that is no revision. `back` leads from it to `from`. */
  static unlisted(api: Client, from: number, level: Level, back: Update[]) {
    const difference = new Difference(api, from, from)
    if (from > 0) difference.mark(level, back)
    return difference
  }

  private mark(level: Level, back: Update[]) {
    for (const { id, object: before } of back) {
      const after = level.get(id)
      if (before) this.earlier.set(id, before)
      if (!same(before, after)) this.marks.set(id, !before ? 'added' : after ? 'changed' : 'deleted')
    }
  }

  private page(change: ChangeKind, after?: Id): Promise<Diff> {
    return this.api.json<Diff>('/diff', {
      query: { from: this.from, to: this.to, change, after, limit: PAGE },
    })
  }

  async loadMore(kind: ChangeKind) {
    const { objects, names, next } = this.lists.peek()[kind]
    if (!next) return
    const page = await this.page(kind, next)
    const list = { ...page, objects: objects.concat(page.objects), names: { ...names, ...page.names } }
    this.lists.value = { ...this.lists.peek(), [kind]: list }
  }
}
