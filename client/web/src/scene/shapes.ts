// Blockout shapes. The server makes each at a size of one metre, and it is stretched here.

import { BufferAttribute, BufferGeometry, Triangle, Vector3 } from 'three'
import type { Fields, Values, Vector } from '../api/types'
import { getOrInsert } from '../model/collections'
import type { Blobs } from './blobs'
import { type Shape, shapeOf } from './geometry'
import { WeakCache } from './weak-cache'

const KINDS = ['box', 'ramp', 'stairs', 'cylinder', 'plane'] as const
const STEP_METRES = 0.2
export const MAX_STEPS = 256
/** A shape of no thickness would have no normals. */
const LEAST_METRES = 0.001

/** A blockout shape, with the one of a metre that it was stretched from. */
export interface StretchedShape extends Shape {
  stretch?: { unit: Shape; size: Vector3 }
}

/** What a shape with no material is drawn with. */
export const GRID_MATERIAL: Values = { base_color: [0.5, 0.5, 0.5, 1], metallic: 0, roughness: 0.9, grid: 1 }

const stretchedShapes = new WeakCache<Shape>()

const sizeOf = (node: Fields): Vector => node.size ?? [1, 1, 1]

/** In single precision, as on the server, since heights such as 0.3 m lie just between two numbers of steps. */
function usualSteps(height: number): number {
  const steps = Math.fround(Math.fround(height) / Math.fround(STEP_METRES))
  return Math.min(Math.max(1, Math.round(steps)), MAX_STEPS)
}

function pathOf(node: Fields): string {
  const { shape, steps, sides } = node
  if (shape === 'stairs') return `/shapes/stairs?steps=${steps ?? usualSteps(sizeOf(node)[1])}`
  if (shape === 'cylinder' && sides) return `/shapes/cylinder?sides=${sides}`
  return `/shapes/${shape}`
}

/** Fetches the shapes that **Add** makes, so that they are there without the server. */
export function fetchDefaultShapes(blobs: Blobs) {
  for (const shape of KINDS) blobs.unitShape(pathOf({ kind: 'node', shape }))
}

/** A node's shape at its size. `uses` hears of what it waits for. */
export function shapeGeometry(blobs: Blobs, node: Fields, uses: (source: string) => void): Shape | undefined {
  const path = pathOf(node)
  uses(path)
  let unit = blobs.unitShape(path)
  if (!unit) {
    // Until the right number of steps or sides is here, the default stands in.
    const standIn = pathOf({ kind: 'node', shape: node.shape })
    uses(standIn)
    unit = blobs.unitShape(standIn)
  }
  if (!unit) return undefined
  const size = new Vector3(...sizeOf(node)).clampScalar(LEAST_METRES, Infinity)
  return getOrInsert(stretchedShapes, [unit.geometry.id, ...size].join(), () => stretched(unit, size))
}

function stretched(unit: Shape, size: Vector3): StretchedShape {
  const { attributes, index } = unit.geometry
  const { count } = attributes.position!
  const floats = (width: number) => new Float32Array(width * count)
  const [positions, normals, uvs] = [floats(3), floats(3), floats(2)]
  const [position, normal] = [new Vector3(), new Vector3()]
  for (let vertex = 0; vertex < count; vertex++) {
    position.fromBufferAttribute(attributes.position!, vertex).multiply(size)
    normal.fromBufferAttribute(attributes.normal!, vertex).divide(size).normalize()
    position.toArray(positions, 3 * vertex)
    normal.toArray(normals, 3 * vertex)
  }
  // Faces share no vertices.
  const face = new Triangle()
  for (let at = 0; at < index!.count; at += 3) {
    const corners = [index!.getX(at), index!.getX(at + 1), index!.getX(at + 2)] as const
    face
      .setFromAttributeAndIndices(attributes.position!, ...corners)
      .getNormal(normal)
      .divide(size)
    for (const vertex of corners)
      uvs.set(projected(position.fromArray(positions, 3 * vertex), normal), 2 * vertex)
  }
  const geometry = new BufferGeometry()
    .setAttribute('position', new BufferAttribute(positions, 3))
    .setAttribute('normal', new BufferAttribute(normals, 3))
    .setAttribute('uv', new BufferAttribute(uvs, 2))
    .setIndex(index)
  return { ...shapeOf(geometry), stretch: { unit, size } }
}

/** A UV in metres, as seen along the normal's main axis. */
function projected({ x, y, z }: Vector3, normal: Vector3): [number, number] {
  const [across, up, along] = [Math.abs(normal.x), Math.abs(normal.y), Math.abs(normal.z)]
  if (up >= Math.max(across, along)) return [x, z * Math.sign(normal.y)]
  return across > along ? [-z * Math.sign(normal.x), -y] : [x * Math.sign(normal.z), -y]
}
