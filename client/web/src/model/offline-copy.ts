// A level as this browser last saw it. Its objects are stored in buckets by id, and a change rewrites only those
// that it touches. The head says which revision they add up to, and is written in the same transaction.

import { parseExactly, parseStored } from '../api/json'
import type { Id, Schema, Welcome } from '../api/types'
import { addTo } from './collections'
import type { Update } from './level'
import { errorText, showError } from './messages'
import { sleep } from './sleep'
import { keysFrom, storage } from './storage'

/** That makes 4,096 buckets, of 25 objects in a level of 100,000. */
const BUCKET_DIGITS = 3
/** The first frames come first. */
const FIRST_SAVE_MS = 1000
/** How often it notes that a level in which nothing happens is still the same. */
const CONFIRM_MS = 30_000
const SLICE_MS = 8

interface CopyHeader {
  welcome: Welcome
  revision: number
  /** When the server last vouched for it. Release 0.1 did not note that. */
  seenAt?: number
}

export interface Snapshot extends CopyHeader {
  schema: Schema
  updates: Update[]
}

/** The level as the server has it. */
interface ServerLevel {
  welcome: Welcome
  schema: Schema
  objects: ReadonlyMap<Id, Update>
  revision(): number
  seenAt(): number
}

/** The levels that this browser can open without the server. */
export async function keptLevels(token: string): Promise<(CopyHeader & { name: string })[]> {
  return storage.startingWith('snapshots', `head/${token}/`)
}

export class OfflineCopy {
  private readonly headKey: string
  private readonly schemaKey: string
  private readonly bucketPrefix: string
  private readonly oldKey: string
  private level?: ServerLevel
  private buckets?: Map<string, Set<Id>>
  private dirty = new Set<string>()
  /** The revision that `dirty` counts from, or none if it has every bucket. */
  private since?: number
  private isDue = false
  private isSaving = false
  private hasSaved = false
  private hasWarned = false
  private timer?: number

  constructor(
    token: string,
    private readonly name: string,
  ) {
    this.headKey = `head/${token}/${name}`
    this.schemaKey = `level/${token}/${name}/schema`
    this.bucketPrefix = `level/${token}/${name}/objects/`
    this.oldKey = `${token}/${name}/`
  }

  async load(): Promise<Snapshot | undefined> {
    // In one transaction, since another tab may be writing.
    let found: [CopyHeader, Schema, string[]] | undefined
    await storage.revise<unknown>('snapshots', [this.headKey, this.schemaKey], ([head, schema], store) => {
      const reading = store.getAll(keysFrom(this.bucketPrefix))
      reading.onsuccess = () =>
        (found = head ? [head as CopyHeader, schema as Schema, reading.result as string[]] : undefined)
    })
    if (found) {
      const [head, schema, buckets] = found
      return { ...head, schema, updates: buckets.flatMap((text) => parseStored<Update[]>(text)) }
    }
    // Release 0.1 stored it as one text.
    const text = await storage.get<string>('snapshots', this.oldKey)
    return text ? (parseExactly(text) as Snapshot) : undefined
  }

  async remove() {
    this.level = undefined
    const keys = [this.headKey, this.schemaKey, keysFrom(this.bucketPrefix), this.oldKey]
    await Promise.all(keys.map((key) => storage.remove('snapshots', key)))
  }

  /** Keeps up with a level that has just arrived. */
  follow(level: ServerLevel) {
    this.level = level
    this.buckets = undefined
    this.dirty = new Set()
    this.hasSaved = false
    this.since = level.revision()
    this.saveIn(FIRST_SAVE_MS)
  }

  /** These objects have changed. */
  note(ids: Id[]) {
    for (const id of ids) {
      if (this.buckets) addTo(this.buckets, bucketOf(id), id)
      this.dirty.add(bucketOf(id))
    }
    void this.save()
  }

  /** The link is gone, or the level is closed. */
  stop() {
    clearTimeout(this.timer)
    void this.save()
  }

  private saveIn(delay: number) {
    clearTimeout(this.timer)
    this.timer = window.setTimeout(() => {
      this.saveIn(CONFIRM_MS)
      void this.save()
    }, delay)
  }

  private async save() {
    this.isDue = true
    if (this.isSaving) return
    this.isSaving = true
    try {
      while (this.isDue && this.level) {
        this.isDue = false
        await this.write(this.level)
      }
    } catch (error) {
      // What it could not write is lost track of. The next connection starts afresh.
      this.level = undefined
      if (!this.hasWarned)
        showError(`This browser cannot keep ${this.name} for working offline. ${errorText(error)}`)
      this.hasWarned = true
    }
    this.isSaving = false
  }

  private async write(level: ServerLevel) {
    const texts = new Map<string, string>()
    let sliceStart = performance.now()
    // The page draws between slices. A bucket that changes meanwhile comes up again.
    for (const bucket of this.dirty) {
      this.dirty.delete(bucket)
      const ids = [...(this.bucketsOf(level).get(bucket) ?? [])]
      texts.set(bucket, JSON.stringify(ids.flatMap((id) => level.objects.get(id) ?? [])))
      if (performance.now() - sliceStart < SLICE_MS) continue
      await sleep(0)
      if (level !== this.level) return
      sliceStart = performance.now()
    }
    const { welcome } = level
    const head = { name: this.name, welcome, revision: level.revision(), seenAt: level.seenAt() }
    const { since } = this
    let isBehind = false
    this.since = head.revision
    await storage.revise<CopyHeader>('snapshots', [this.headKey], ([old], store) => {
      const isSameHistory = old?.welcome.level === welcome.level && old.welcome.history === welcome.history
      const stored = isSameHistory ? old.revision : -1
      // Another tab may have stored a later revision, or this one.
      if (stored > head.revision) return
      isBehind = since !== undefined && stored < since
      if (isBehind) return
      if (stored < head.revision) {
        if (since === undefined)
          [keysFrom(this.bucketPrefix), this.oldKey].forEach((key) => store.delete(key))
        for (const [bucket, text] of texts) store.put(text, this.bucketPrefix + bucket)
      }
      if (!this.hasSaved) store.put(level.schema, this.schemaKey)
      store.put(head, this.headKey)
    })
    if (level !== this.level) return
    this.hasSaved = !isBehind
    if (!isBehind) return
    this.since = undefined
    this.dirty = new Set(this.bucketsOf(level).keys())
    this.isDue = true
  }

  private bucketsOf({ objects }: ServerLevel): Map<string, Set<Id>> {
    if (!this.buckets) {
      this.buckets = new Map()
      for (const id of objects.keys()) addTo(this.buckets, bucketOf(id), id)
    }
    return this.buckets
  }
}

const bucketOf = (id: Id) => id.slice(-BUCKET_DIGITS)
