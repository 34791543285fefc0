// Reads the blob forms of `docs/blobs.md`.

import { BufferAttribute, BufferGeometry } from 'three'
import { BlobReader, type ComponentType } from '../api/blob-reader'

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

const WIDTHS = [1, 2, 3, 4, 4, 9, 16]
const DRAWN = {
  POSITION: 'position',
  NORMAL: 'normal',
  TEXCOORD_0: 'uv',
  TEXCOORD_1: 'uv1',
  COLOR_0: 'color',
}

function readArray(reader: BlobReader): BufferAttribute {
  const [component, shape, normalized] = [reader.word(), reader.word(), reader.word()]
  return new BufferAttribute(reader.numbers(component as ComponentType), WIDTHS[shape]!, normalized === 1)
}

function readAttributes(reader: BlobReader): Attributes {
  const readName = () => new TextDecoder().decode(reader.numbers(5121))
  return new Map(reader.list(() => [readName(), readArray(reader)] as const))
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
  const reader = new BlobReader(blob, 'SDGE')
  const mode = reader.word()
  const attributes = readAttributes(reader)
  const targets = reader.list(() => readAttributes(reader))
  const vertices = attributes.get('POSITION')?.count ?? 0
  const indices =
    reader.word() === 1 && vertices > 0 ? reader.numbers(vertices <= 0xffff ? 5123 : 5125) : undefined
  if (indices?.some((index) => index >= vertices)) throw new RangeError('an index names no vertex')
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
  return readArray(new BlobReader(blob, 'SDAR'))
}

export function shapeOf(geometry: BufferGeometry, topology: Topology = 'triangles'): Shape {
  geometry.computeBoundingBox()
  geometry.computeBoundingSphere()
  return { geometry, topology }
}
