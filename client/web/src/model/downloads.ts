import { ApiError, type Client } from '../api/client'
import type { Fields } from '../api/types'
import { sleep } from './sleep'
import { BLOBS, keysFrom, storage } from './storage'

const EARLY_BLOBS = 64
/** What the viewport needs comes first. */
const REST_MS = 2000
/** How EXR and HDR files begin. */
const HDR_SIGNATURES = ['v/1\x01', '#?RADIANCE', '#?RGBE']

/** A level's geometry and images. The browser keeps them, so that the level opens whole without the server. */
export class Downloads {
  /** The EXR and HDR images among those that have been asked for. */
  readonly hdrImages = new Set<string>()
  /** Has what the level lacks, while a review request's result shows. */
  branch?: Client
  /** The first few are fetched while the rest of the level is still arriving. */
  private readonly early = new Map<string, ArrayBuffer | Promise<unknown>>()
  private readonly prefix: string
  /** The paths that the storage has. */
  private readonly kept = new Set<string>()
  private readonly opening: Promise<unknown>
  /** The blobs that have yet to be kept, and whether each is an image. */
  private readonly wanted = new Map<string, boolean>()
  private isKeeping = false

  constructor(
    readonly api: Client,
    name: string,
  ) {
    this.prefix = `${BLOBS}${api.token}/${name}/`
    const note = (keys: string[]) => keys.forEach((key) => this.kept.add(key.slice(this.prefix.length)))
    this.opening = storage.keys('snapshots', this.prefix).then(note, console.warn)
  }

  close() {
    this.wanted.clear()
  }

  fetchAhead(hashes: string[]) {
    for (const hash of hashes) {
      if (this.early.size >= EARLY_BLOBS || this.early.has(hash)) continue
      const arriving = this.fetch(hash).then((bytes) => this.early.set(hash, bytes))
      // What fails is asked for again once it is needed, and that failure is shown.
      this.early.set(hash, Promise.allSettled([arriving]))
    }
  }

  /** Hands over a blob that is here already. */
  take(hash: string): ArrayBuffer | undefined {
    const early = this.early.get(hash)
    return early instanceof ArrayBuffer && this.early.delete(hash) ? early : undefined
  }

  async bytes(hash: string): Promise<ArrayBuffer> {
    await Promise.all([this.early.get(hash), this.opening])
    return this.take(hash) ?? this.fetch(hash)
  }

  /** A texture's image in a form that browsers decode. Only an EXR or HDR differs if it is read as data. */
  async image(hash: string, isData = false): Promise<Blob> {
    const bytes = await this.bytes(hash)
    const start = String.fromCharCode(...new Uint8Array(bytes.slice(0, 12)))
    const isHdr = HDR_SIGNATURES.some((signature) => start.startsWith(signature))
    if (isHdr) this.hdrImages.add(hash)
    else if (start.slice(1, 7) !== 'KTX 20') return new Blob([bytes])
    return new Blob([await this.fetch(`${hash}/transcoded.png${isHdr && isData ? '?data=true' : ''}`)])
  }

  /** Fetches what these objects name, in the background, so that an asset can be placed offline too. */
  keep(objects: Iterable<Fields | undefined>) {
    for (const object of objects) {
      if (object && object.kind !== 'node')
        blobsOf(object).forEach((it) => this.wanted.set(it, it === object.image))
    }
    if (!this.isKeeping && this.wanted.size > 0) void this.keepWanted()
  }

  /** The same for a whole level. What it no longer names is dropped. */
  keepOnly(objects: Iterable<Fields | undefined>) {
    this.keep(objects)
    const named = new Set(this.wanted.keys())
    void this.opening.then(() => {
      for (const path of this.kept) {
        if (named.has(path.split('/')[0]!)) continue
        this.kept.delete(path)
        storage.remove('snapshots', this.prefix + path).catch(console.warn)
      }
    })
  }

  async remove() {
    this.wanted.clear()
    this.kept.clear()
    await storage.remove('snapshots', keysFrom(this.prefix))
  }

  private async keepWanted() {
    this.isKeeping = true
    await sleep(REST_MS)
    for (const [hash, isImage] of this.wanted) {
      this.wanted.delete(hash)
      // The next connection asks again for what fails, and the viewport says so if it needs it.
      if (!this.kept.has(hash)) await Promise.allSettled([isImage ? this.image(hash) : this.fetch(hash)])
    }
    this.isKeeping = false
  }

  private async fetch(path: string): Promise<ArrayBuffer> {
    const key = this.prefix + path
    const stored =
      this.kept.has(path) && (await storage.get<ArrayBuffer>('snapshots', key).catch(console.warn))
    if (stored) return stored
    const response = await this.api.fetch(`/blobs/${path}`).catch((error: unknown) => {
      if (!this.branch || !(error instanceof ApiError) || error.code !== 'not_found') throw error
      return this.branch.fetch(`/blobs/${path}`)
    })
    const bytes = await response.arrayBuffer()
    storage.put('snapshots', key, bytes).then(() => this.kept.add(path), console.warn)
    return bytes
  }
}

function blobsOf({ geometry = [], image, inverse_bind_matrices }: Fields): string[] {
  return [...geometry, image, inverse_bind_matrices].filter((hash) => typeof hash === 'string')
}
