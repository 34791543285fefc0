import * as three from 'three'
import type { Shape, Topology } from './geometry'
import type { Look } from './looks'
import type { Sight } from './sight'

const LAYOUT = { row0: 4, row1: 4, row2: 4, tint: 4, surface: 2, glow: 3 }
const STRIDE = 21
/** With more changed instances than this, one upload of all is quicker. */
const SEPARATE_UPLOADS = 64
/** A narrowed batch leaves out what has a smaller radius in the picture. */
const LEAST_PIXELS = 0.6
type Drawable = new (geometry: three.BufferGeometry, material: three.Material) => Batch<never>['object']
const DRAWABLES: Record<Topology, Drawable> = {
  points: three.Points,
  lines: three.LineSegments,
  triangles: three.Mesh,
}

/** Where one primitive of one owner is drawn. */
export interface Slot<Owner> {
  owner: Owner
  batch: Batch<Owner>
  index: number
}

/** Everything with one shape and one way of drawing, as one draw call. An edit rewrites its own instances. */
export class Batch<Owner> {
  readonly slots: Slot<Owner>[] = []
  readonly object: three.Mesh | three.LineSegments | three.Points
  readonly caster?: three.Mesh
  /** Each instance's bounding sphere: centre and radius. */
  spheres = new Float32Array()
  private buffer = new three.InstancedInterleavedBuffer(new Float32Array(), STRIDE)
  private written: number[] = []
  /** Every instance, while the buffer holds only those in sight. */
  private whole?: three.TypedArray

  constructor(
    readonly key: string,
    readonly shape: Shape,
    { material, caster }: Look,
    isMirrored: boolean,
  ) {
    const geometry = new three.InstancedBufferGeometry()
    this.object = new DRAWABLES[shape.topology](geometry, material)
    this.caster = caster && new three.Mesh(geometry, caster)
    for (const object of this.caster ? [this.object, this.caster] : [this.object]) {
      object.frustumCulled = object.matrixAutoUpdate = object.matrixWorldAutoUpdate = false
      // The shader ignores this matrix. three.js reads from it which way the triangles wind.
      object.matrixWorld.makeScale(isMirrored ? -1 : 1, 1, 1)
    }
  }

  add(owner: Owner, matrix: three.Matrix4, values: number[]): Slot<Owner> {
    this.widen()
    const index = this.slots.length
    if (index === this.buffer.count) this.grow()
    const [array, start] = [this.buffer.array, index * STRIDE]
    for (let at = 0; at < 12; at++) array[start + at] = matrix.elements[(at % 4) * 4 + (at >> 2)]!
    array.set(values, start + 12)
    sphere
      .copy(this.shape.geometry.boundingSphere!)
      .applyMatrix4(matrix)
      .center.toArray(this.spheres, index * 4)
    this.spheres[index * 4 + 3] = sphere.radius
    this.written.push(index)
    const slot = { owner, batch: this, index }
    this.slots.push(slot)
    return slot
  }

  remove({ index }: Slot<Owner>) {
    this.widen()
    const last = this.slots.pop()!
    if (last.index === index) return
    this.buffer.array.copyWithin(index * STRIDE, last.index * STRIDE, (last.index + 1) * STRIDE)
    this.spheres.copyWithin(index * 4, last.index * 4, (last.index + 1) * 4)
    this.slots[(last.index = index)] = last
    this.written.push(index)
  }

  private grow() {
    const capacity = Math.max(1, this.buffer.count * 4)
    const [array, spheres] = [new Float32Array(capacity * STRIDE), new Float32Array(capacity * 4)]
    array.set(this.buffer.array)
    spheres.set(this.spheres)
    this.dispose()
    this.spheres = spheres
    this.buffer = new three.InstancedInterleavedBuffer(array, STRIDE).setUsage(three.DynamicDrawUsage)
    const geometry = (this.object.geometry = new three.InstancedBufferGeometry())
    if (this.caster) this.caster.geometry = geometry
    geometry.attributes = { ...this.shape.geometry.attributes }
    geometry.index = this.shape.geometry.index
    // Blended batches are sorted by this.
    geometry.boundingSphere = new three.Sphere()
    let offset = 0
    for (const [name, size] of Object.entries(LAYOUT)) {
      geometry.setAttribute(name, new three.InterleavedBufferAttribute(this.buffer, size, offset))
      offset += size
    }
  }

  /** Readies what was written for the next draw. */
  flush() {
    const geometry = this.object.geometry as three.InstancedBufferGeometry
    geometry.instanceCount = this.slots.length
    geometry.boundingSphere?.center.fromArray(this.spheres).applyMatrix4(this.object.matrixWorld)
    if (this.written.length === 0) return
    if (this.written.length > SEPARATE_UPLOADS) this.buffer.addUpdateRange(0, this.slots.length * STRIDE)
    else this.written.forEach((index) => this.buffer.addUpdateRange(index * STRIDE, STRIDE))
    this.buffer.needsUpdate = true
    this.written = []
  }

  /** Draws only the instances that are in sight, until the batch is widened or changed. */
  narrow(sight: Sight) {
    const { spheres, slots, buffer } = this
    const [array, whole] = [buffer.array, (this.whole ??= buffer.array.slice(0, slots.length * STRIDE))]
    let end = 0
    for (let index = 0, at = 0; index < slots.length; index++, at += 4) {
      if (sight.pixels(spheres[at]!, spheres[at + 1]!, spheres[at + 2]!, spheres[at + 3]!) < LEAST_PIXELS)
        continue
      for (let from = index * STRIDE, stop = from + STRIDE; from < stop;) array[end++] = whole[from++]!
    }
    this.show(end / STRIDE)
  }

  widen() {
    if (!this.whole) return
    this.buffer.array.set(this.whole)
    this.show(this.whole.length / STRIDE)
    this.whole = undefined
  }

  private show(count: number) {
    ;(this.object.geometry as three.InstancedBufferGeometry).instanceCount = count
    this.buffer.clearUpdateRanges()
    this.buffer.addUpdateRange(0, Math.max(count, 1) * STRIDE)
    this.buffer.needsUpdate = true
  }

  /** Frees the instances. The shape's own buffers are shared with other batches, and stay. */
  dispose() {
    const { geometry } = this.object
    Object.keys(this.shape.geometry.attributes).forEach((name) => geometry.deleteAttribute(name))
    geometry.setIndex(null).dispose()
  }
}

const sphere = new three.Sphere()

/** A set of batches that come and go with their instances. */
export class Batches<Owner> extends three.Group {
  readonly all = new Map<string, Batch<Owner>>()
  readonly casters = new three.Scene()
  private readonly touched = new Set<Batch<Owner>>()

  place(owner: Owner, shape: Shape, look: Look, matrix: three.Matrix4): Slot<Owner> {
    const isMirrored = matrix.determinant() < 0
    const key = `${shape.geometry.id} ${look.material.uuid} ${isMirrored}`
    let batch = this.all.get(key)
    if (!batch) {
      batch = new Batch(key, shape, look, isMirrored)
      if (batch.caster) this.casters.add(batch.caster)
      this.all.set(key, batch)
      this.add(batch.object)
    }
    this.touched.add(batch)
    return batch.add(owner, matrix, look.values)
  }

  vacate(slot: Slot<Owner>) {
    slot.batch.remove(slot)
    this.touched.add(slot.batch)
  }

  vacateAll() {
    for (const batch of this.all.values()) {
      batch.slots.length = 0
      this.touched.add(batch)
    }
  }

  flush() {
    for (const batch of this.touched) {
      batch.flush()
      if (batch.slots.length > 0) continue
      batch.dispose()
      batch.object.removeFromParent()
      batch.caster?.removeFromParent()
      this.all.delete(batch.key)
    }
    this.touched.clear()
  }
}
