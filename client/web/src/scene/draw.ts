import * as three from 'three'
import type { Shape, Topology } from './geometry'

/** What a batch shares, and the nine numbers that each instance brings: tint, surface and glow. */
export interface Appearance {
  material: three.Material
  /** Draws its shadow, if it casts one. */
  caster?: three.Material
  /** Draws it in its tint alone, if its shader moves vertices. */
  outline?: three.Material
  values: number[]
  /** Whether it reads a shape's UVs or local positions, which stretching another would get wrong. */
  needsOwnVertices?: boolean
  /** Of a custom shader. */
  shader?: {
    /** Held here so that its place is not given to another. */
    block: object
    /** The shader's own name for each attribute. */
    aliases: Record<string, string>
    /** How far it can move a vertex. */
    reach: number
  }
}

const LAYOUT = { row0: 4, row1: 4, row2: 4, tint: 4, surface: 2, glow: 3 }
export const STRIDE = 21
type Drawable = new (geometry: three.BufferGeometry, material: three.Material) => Draw['object']
const DRAWABLES: Record<Topology, Drawable> = {
  points: three.Points,
  lines: three.LineSegments,
  triangles: three.Mesh,
}

/** One draw call: a shape, once for each instance that is written. */
export class Draw {
  readonly object: three.Mesh | three.LineSegments | three.Points
  readonly caster?: three.Mesh
  protected buffer = new three.InstancedInterleavedBuffer(new Float32Array(), STRIDE)
  private readonly aliases: [string, string][]

  constructor(
    readonly shape: Shape,
    { material, caster, shader }: Appearance,
    isMirrored: boolean,
  ) {
    this.aliases = Object.entries(shader?.aliases ?? {})
    const geometry = new three.InstancedBufferGeometry()
    this.object = new DRAWABLES[shape.topology](geometry, material)
    this.caster = caster && new three.Mesh(geometry, caster)
    for (const object of this.caster ? [this.object, this.caster] : [this.object]) {
      object.frustumCulled = object.matrixAutoUpdate = object.matrixWorldAutoUpdate = false
      // The shader ignores this matrix. three.js reads from it which way the triangles wind.
      object.matrixWorld.makeScale(isMirrored ? -1 : 1, 1, 1)
    }
  }

  /** `index` is at most one past the last that was written. */
  write(index: number, matrix: three.Matrix4, values: number[]) {
    if (index === this.buffer.count) this.grow()
    const [array, start] = [this.buffer.array, index * STRIDE]
    for (let at = 0; at < 12; at++) array[start + at] = matrix.elements[(at % 4) * 4 + (at >> 2)]!
    for (let at = 12; at < STRIDE; at++) array[start + at] = values[at - 12]!
  }

  /** Draws the first so many instances, all of which have changed. */
  show(count: number): this {
    ;(this.object.geometry as three.InstancedBufferGeometry).instanceCount = count
    this.buffer.clearUpdateRanges()
    this.buffer.addUpdateRange(0, Math.max(count, 1) * STRIDE)
    this.buffer.needsUpdate = true
    return this
  }

  private grow() {
    const array = new Float32Array(Math.max(1, this.buffer.count * 4) * STRIDE)
    array.set(this.buffer.array)
    this.dispose()
    this.buffer = new three.InstancedInterleavedBuffer(array, STRIDE).setUsage(three.DynamicDrawUsage)
    const geometry = (this.object.geometry = new three.InstancedBufferGeometry())
    if (this.caster) this.caster.geometry = geometry
    geometry.attributes = { ...this.shape.geometry.attributes }
    geometry.index = this.shape.geometry.index
    // Blended draws are sorted by this.
    geometry.boundingSphere = new three.Sphere()
    let offset = 0
    for (const [name, size] of Object.entries(LAYOUT)) {
      geometry.setAttribute(name, new three.InterleavedBufferAttribute(this.buffer, size, offset))
      offset += size
    }
    for (const [name, alias] of this.aliases) {
      if (geometry.hasAttribute(name)) geometry.setAttribute(alias, geometry.getAttribute(name))
    }
  }

  /** Frees the instances. The shape's own buffers are shared with other draws, and stay. */
  dispose() {
    const { geometry } = this.object
    Object.keys(this.shape.geometry.attributes).forEach((name) => geometry.deleteAttribute(name))
    for (const [, alias] of this.aliases) geometry.deleteAttribute(alias)
    geometry.setIndex(null).dispose()
  }
}
