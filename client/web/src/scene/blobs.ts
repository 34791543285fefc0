import { signal } from '@preact/signals'
import { type BufferAttribute, TextureSource } from 'three'
import { type Client, isOffline } from '../api/client'
import type { Downloads } from '../model/downloads'
import { errorText, showError } from '../model/messages'
import { type Shape, decodeArray, decodeShape } from './geometry'

/** Browsers fail requests once a thousand or so are open. */
const AT_ONCE = 24

/** A texture's image in a form that browsers decode. */
export async function imageFile(api: Client, hash: string): Promise<Blob> {
  const file = await api.blob(`/blobs/${hash}`)
  const isKtx2 = (await file.slice(1, 7).text()) === 'KTX 20'
  return isKtx2 ? api.blob(`/blobs/${hash}/transcoded.png`) : file
}

/** Geometry and images, each fetched once. A getter gives nothing until `listeners` have heard of its hash. */
export class Blobs {
  readonly pending = signal(0)
  readonly listeners = new Set<(hash: string) => void>()
  private readonly loaded = new Map<string, unknown>()
  private readonly queue: (() => Promise<void>)[] = []
  private missed: (() => Promise<void>)[] = []
  private running = 0

  constructor(private readonly downloads: Downloads) {}

  shape(hash: string): Shape | undefined {
    const early = this.downloads.take(hash)
    try {
      if (early) this.loaded.set(`geometry${hash}`, decodeShape(early))
    } catch {
      // It is fetched again below, where a failure is shown.
    }
    return this.get('geometry', hash, async () => decodeShape(await this.downloads.bytes(hash)))
  }

  array(hash: string): BufferAttribute | undefined {
    return this.get('skin', hash, async () => decodeArray(await this.downloads.bytes(hash)))
  }

  image(hash: string): TextureSource<ImageBitmap> | undefined {
    const options = { premultiplyAlpha: 'none', colorSpaceConversion: 'none' } as const
    const load = async () =>
      new TextureSource(await createImageBitmap(await imageFile(this.downloads.api, hash), options))
    return this.get('image', hash, load)
  }

  /** Asks again for what could not be had while the server was away. */
  retry() {
    this.queue.push(...this.missed.splice(0))
    this.advance()
  }

  close() {
    this.queue.length = 0
  }

  private get<Value>(what: string, hash: string, load: () => Promise<Value>): Value | undefined {
    const key = what + hash
    if (this.loaded.has(key)) return this.loaded.get(key) as Value | undefined
    const task = async () => {
      try {
        this.loaded.set(key, await load())
        this.listeners.forEach((listener) => listener(hash))
      } catch (error) {
        if (isOffline(error)) this.missed.push(task)
        else showError(`Some ${what} data cannot be shown. ${errorText(error)}`)
      }
    }
    this.loaded.set(key, undefined)
    this.queue.push(task)
    this.advance()
    return undefined
  }

  private advance() {
    for (; this.running < AT_ONCE && this.queue.length > 0; this.running++) {
      void this.queue.shift()!().finally(() => {
        this.running--
        this.advance()
      })
    }
    this.pending.value = this.running + this.queue.length
  }
}
