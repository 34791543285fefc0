import { type Signal, signal } from '@preact/signals'
import type { Client } from '../api/client'
import { type Id, LEVEL_ID } from '../api/types'
import { thumbnails } from '../api/worker'
import { getOrInsert } from './collections'
import type { Change, Level } from './level'

const PIXELS = 128
const AT_ONCE = 6

/** Some objects and all that they show: what is below them, and the assets that any of those name. */
export function shownBy(level: Level, ids: Id[]): Set<Id> {
  const found = new Set(ids)
  // An id counts even if its asset is deleted, since that may come back.
  const addNamed = (value: unknown) => {
    if (typeof value === 'object' && value) Object.values(value).forEach(addNamed)
    else if (
      typeof value === 'string' &&
      value.length === LEVEL_ID.length &&
      level.get(value)?.kind !== 'node'
    )
      found.add(value)
  }
  for (const id of found) {
    addNamed(level.get(id))
    for (const child of level.childSet(id)) found.add(child)
  }
  return found
}

/** Asks the worker for thumbnails a few at a time, and remembers each until what it shows changes. */
export class Thumbnails {
  private readonly known = new Map<Id, { picture: Promise<string>; shown?: Set<Id> }>()
  private readonly versions = new Map<Id, Signal<number>>()
  private readonly waiting: { id: Id; settle: (picture: Promise<string>) => void }[] = []
  private isBusy = false
  private readonly stop?: () => void

  /** There is a `level` to follow only for the one that is open. */
  constructor(
    readonly api: Client,
    private readonly level?: Level,
  ) {
    this.stop = level?.listen((changes) => this.forget(changes))
  }

  close() {
    this.stop?.()
  }

  /** It changes whenever the picture would. */
  version(id: Id): Signal<number> {
    return getOrInsert(this.versions, id, () => signal(0))
  }

  get(id: Id): Promise<string> {
    if (!this.known.has(id)) {
      const picture = new Promise<string>((settle) => this.waiting.push({ id, settle }))
      this.known.set(id, { picture, shown: this.level && shownBy(this.level, [id]) })
      setTimeout(() => void this.work())
    }
    return this.known.get(id)!.picture
  }

  private forget(changes: Change[]) {
    for (const [asset, { shown }] of this.known) {
      const shows = ({ id, after }: Change) => shown?.has(id) || shown?.has(after?.parent ?? '')
      if (!changes.some(shows)) continue
      this.known.delete(asset)
      this.version(asset).value++
    }
  }

  private async work() {
    if (this.isBusy) return
    this.isBusy = true
    while (this.waiting.length > 0) {
      const turn = this.waiting.splice(0, AT_ONCE)
      const ids = turn.map(({ id }) => id)
      const pictures = thumbnails(this.api, ids, PIXELS)
      turn.forEach(({ settle }, index) => settle(pictures.then((all) => all[index]!)))
      await pictures.catch(() => turn.forEach(({ id }) => this.known.delete(id)))
    }
    this.isBusy = false
  }
}
