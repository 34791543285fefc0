import { signal } from '@preact/signals'
import { type BufferAttribute, TextureSource } from 'three'
import { ApiError, Client, isOffline } from '../api/client'
import type { Fields } from '../api/types'
import type { Downloads } from '../model/downloads'
import { errorText } from '../model/messages'
import { type Shape, decodeArray, decodeShape } from './geometry'
import { placeholderImage, placeholderShape } from './placeholders'

/** Browsers fail requests once a thousand or so are open. */
const AT_ONCE = 24
/** How PNG, JPEG and WebP begin. A browser decodes more, but the worker does not. */
const IMAGE_SIGNATURE = /^(\x89PNG|\xff\xd8\xff|RIFF.{4}WEBP)/s

async function decodeImage(file: Blob): Promise<TextureSource<ImageBitmap>> {
  const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 12).arrayBuffer()))
  if (!IMAGE_SIGNATURE.test(start)) throw new Error('its image is not PNG, JPEG, WebP or KTX2')
  const options = { premultiplyAlpha: 'none', colorSpaceConversion: 'none' } as const
  return new TextureSource(await createImageBitmap(file, options))
}

/** Geometry and images, each fetched once. A getter gives nothing until `listeners` have heard of its hash. */
export class Blobs {
  readonly pending = signal(0)
  /** How many could not be had or read. */
  readonly problemCount = signal(0)
  readonly listeners = new Set<(hash: string) => void>()
  private readonly loaded = new Map<string, unknown>()
  private readonly problems = new Map<string, string>()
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
    const load = async () => decodeShape(await this.downloads.bytes(hash))
    return this.get('geometry', hash, load, placeholderShape)
  }

  /** A blockout shape at one metre, by its path in the API. */
  unitShape(path: string): Shape | undefined {
    const load = async () => {
      const response = await new Client(this.downloads.api.token).fetch(path)
      return decodeShape(await response.arrayBuffer())
    }
    return this.get('shape', path, load)
  }

  array(hash: string): BufferAttribute | undefined {
    return this.get('skin', hash, async () => decodeArray(await this.downloads.bytes(hash)))
  }

  image(hash: string, isColor: boolean): TextureSource<ImageBitmap> | undefined {
    const load = (isData: boolean) => async () => decodeImage(await this.downloads.image(hash, isData))
    const image = this.get('image', hash, load(false), placeholderImage)
    if (!image || isColor || !this.downloads.hdrImages.has(hash)) return image
    return this.get('data', hash, load(true), placeholderImage)
  }

  /** Does other loading in turn with the blobs', and counts it as pending. */
  enqueue(task: () => Promise<void>) {
    this.queue.push(task)
    this.advance()
  }

  announce(hash: string) {
    this.listeners.forEach((listener) => listener(hash))
  }

  /** Asks again for what could not be had from the server. */
  retry() {
    this.queue.push(...this.missed.splice(0))
    this.advance()
  }

  close() {
    this.queue.length = 0
  }

  /** Why an asset shows as a placeholder, if it does. */
  problemOf({ geometry = [], image, inverse_bind_matrices }: Fields): string | undefined {
    const keys = [`image${image as string}`, `skin${inverse_bind_matrices as string}`]
    return [...keys, ...geometry.map((hash) => `geometry${hash}`)]
      .map((key) => this.problems.get(key))
      .find(Boolean)
  }

  private get<Value>(
    what: string,
    hash: string,
    load: () => Promise<Value>,
    placeholder?: () => Value | Promise<Value>,
  ): Value | undefined {
    const key = what + hash
    if (this.loaded.has(key)) return this.loaded.get(key) as Value | undefined
    const task = async () => {
      try {
        this.loaded.set(key, await load())
        this.problems.delete(key)
      } catch (error) {
        if (error instanceof ApiError) this.missed.push(task)
        if (isOffline(error) || this.problems.has(key)) return
        // The browser's own words for bytes that end too soon say nothing to an artist.
        const isDamaged = error instanceof RangeError || error instanceof DOMException
        this.problems.set(key, errorText(isDamaged ? `its ${what} is cut off or damaged` : error))
        this.loaded.set(key, await placeholder?.())
      }
      this.problemCount.value = this.problems.size
      this.announce(hash)
    }
    this.loaded.set(key, undefined)
    this.enqueue(task)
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
