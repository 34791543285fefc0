const VERSION = 1
/** By glTF's component type. */
const ARRAYS = {
  5120: Int8Array,
  5121: Uint8Array,
  5122: Int16Array,
  5123: Uint16Array,
  5125: Uint32Array,
  5126: Float32Array,
}

export type ComponentType = keyof typeof ARRAYS

interface ArrayKind<Numbers> {
  new (blob: ArrayBuffer, start: number, length: number): Numbers
  BYTES_PER_ELEMENT: number
}

/** Reads the tagged binary forms that the server sends, without copying their arrays. */
export class BlobReader {
  private readonly view: DataView
  private offset = 0

  constructor(
    private readonly blob: ArrayBuffer,
    tag?: string,
  ) {
    this.view = new DataView(blob)
    if (tag && (new TextDecoder().decode(this.take(Uint8Array, 4)) !== tag || this.word() !== VERSION)) {
      throw new Error('it is in a form that this page does not know')
    }
  }

  word(): number {
    return this.view.getUint32((this.offset += 4) - 4, true)
  }

  numbers(component: ComponentType) {
    const kind: ArrayKind<InstanceType<(typeof ARRAYS)[typeof component]>> = ARRAYS[component]
    return this.take(kind, this.word() / kind.BYTES_PER_ELEMENT)
  }

  /** So many numbers, and the padding after them. */
  take<Numbers>(kind: ArrayKind<Numbers>, count: number): Numbers {
    const start = this.offset
    this.offset += Math.ceil((count * kind.BYTES_PER_ELEMENT) / 4) * 4
    return new kind(this.blob, start, count)
  }

  list<Item>(item: () => Item): Item[] {
    const items = []
    for (let left = this.word(); left > 0; left--) items.push(item())
    return items
  }
}
