// Reads the blob forms of `docs/blobs.md`.

import { BufferAttribute, BufferGeometry } from 'three'

export type Topology = 'points' | 'lines' | 'triangles'
export type Attributes = Map<string, BufferAttribute>

/** One primitive, with its strips and fans unrolled. */
export interface Shape {
  geometry: BufferGeometry
  topology: Topology
  /** All attributes under their glTF names, and what each morph target adds to them. */
  attributes?: Attributes
  targets?: Attributes[]
}

const VERSION = 1
const WIDTHS = [1, 2, 3, 4, 4, 9, 16]
const ARRAYS = {
  5120: Int8Array,
  5121: Uint8Array,
  5122: Int16Array,
  5123: Uint16Array,
  5125: Uint32Array,
  5126: Float32Array,
}
const DRAWN = {
  POSITION: 'position',
  NORMAL: 'normal',
  TEXCOORD_0: 'uv',
  TEXCOORD_1: 'uv1',
  COLOR_0: 'color',
}

interface ArrayKind<Numbers> {
  new (blob: ArrayBuffer, start: number, length: number): Numbers
  BYTES_PER_ELEMENT: number
}

export class Reader {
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

  numbers(component: keyof typeof ARRAYS) {
    const kind: ArrayKind<InstanceType<(typeof ARRAYS)[typeof component]>> = ARRAYS[component]
    return this.take(kind, this.word() / kind.BYTES_PER_ELEMENT)
  }

  /** So many numbers, and the padding after them. */
  take<Numbers>(kind: ArrayKind<Numbers>, count: number): Numbers {
    const start = this.offset
    this.offset += Math.ceil((count * kind.BYTES_PER_ELEMENT) / 4) * 4
    return new kind(this.blob, start, count)
  }

  array(): BufferAttribute {
    const [component, shape, normalized] = [this.word(), this.word(), this.word()]
    return new BufferAttribute(
      this.numbers(component as keyof typeof ARRAYS),
      WIDTHS[shape]!,
      normalized === 1,
    )
  }

  list<Item>(item: () => Item): Item[] {
    const items = []
    for (let left = this.word(); left > 0; left--) items.push(item())
    return items
  }

  attributes(): Attributes {
    return new Map(this.list(() => [new TextDecoder().decode(this.numbers(5121)), this.array()] as const))
  }
}

/** The vertices of glTF's loops, strips and fans, as plain lists. */
function unrolled(mode: number, order: ArrayLike<number>): number[] {
  const list: number[] = []
  const add = (...positions: number[]) => positions.forEach((position) => list.push(order[position]!))
  for (let at = 0; at + (mode < 4 ? 1 : 2) < order.length; at++) {
    if (mode < 4) add(at, at + 1)
    else if (mode === 5) add(at, at + 1 + (at % 2), at + 2 - (at % 2))
    else add(at + 1, at + 2, 0)
  }
  if (mode === 2 && order.length > 1) add(order.length - 1, 0)
  return list
}

export function decodeShape(blob: ArrayBuffer): Shape {
  const reader = new Reader(blob, 'SDGE')
  const [mode, attributes, targets] = [
    reader.word(),
    reader.attributes(),
    reader.list(() => reader.attributes()),
  ]
  const vertices = attributes.get('POSITION')?.count ?? 0
  const indices =
    reader.word() === 1 && vertices > 0 ? reader.numbers(vertices <= 0xffff ? 5123 : 5125) : undefined
  const geometry = new BufferGeometry().setAttribute('position', new BufferAttribute(new Float32Array(), 3))
  for (const [name, ours] of Object.entries(DRAWN)) {
    const attribute = attributes.get(name)
    if (attribute) geometry.setAttribute(ours, attribute)
  }
  if (![0, 1, 4].includes(mode)) geometry.setIndex(unrolled(mode, indices ?? [...Array(vertices).keys()]))
  else if (indices) geometry.setIndex(new BufferAttribute(indices, 1))
  const topology = mode === 0 ? 'points' : mode < 4 ? 'lines' : 'triangles'
  return { ...shapeOf(geometry, topology), attributes, targets }
}

export function decodeArray(blob: ArrayBuffer): BufferAttribute {
  return new Reader(blob, 'SDAR').array()
}

export function shapeOf(geometry: BufferGeometry, topology: Topology = 'triangles'): Shape {
  geometry.computeBoundingBox()
  geometry.computeBoundingSphere()
  return { geometry, topology }
}
