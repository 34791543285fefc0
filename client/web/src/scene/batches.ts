import * as three from 'three'
import { type Appearance, Draw, STRIDE } from './draw'
import type { Shape } from './geometry'
import type { PassView } from './pass-view'
import type { StretchedShape } from './shapes'

/** With more changed instances than this, one upload of all is quicker. */
const SEPARATE_UPLOADS = 64

/** Where one primitive of one owner is drawn. */
export interface Slot<Owner> {
  owner: Owner
  /** In the owner's space. The batch may draw another, stretched to match. */
  shape: Shape
  appearance: Appearance
  batch: Batch<Owner>
  index: number
}

/** Everything with one shape and one way of drawing, as one draw call. An edit rewrites its own instances. */
export class Batch<Owner> extends Draw {
  readonly slots: Slot<Owner>[] = []
  /** Each instance's bounding sphere: centre and radius. */
  spheres = new Float32Array()
  private written: number[] = []
  /** Every instance, while the buffer holds only those in view. */
  private whole?: three.TypedArray
  /** How far its shader can move a vertex out of those spheres. */
  private readonly reach: number

  constructor(
    readonly key: string,
    shape: Shape,
    appearance: Appearance,
    isMirrored: boolean,
  ) {
    super(shape, appearance, isMirrored)
    this.reach = appearance.shader?.reach ?? 0
  }

  add(owner: Owner, shape: StretchedShape, appearance: Appearance, matrix: three.Matrix4): Slot<Owner> {
    this.widen()
    const index = this.slots.length
    const size = shape === this.shape ? undefined : shape.stretch?.size
    this.write(index, size ? stretched.copy(matrix).scale(size) : matrix, appearance.values)
    if (index * 4 === this.spheres.length) {
      const spheres = this.spheres
      this.spheres = new Float32Array(this.buffer.count * 4)
      this.spheres.set(spheres)
    }
    sphere.copy(shape.geometry.boundingSphere!).applyMatrix4(matrix)
    sphere.center.toArray(this.spheres, index * 4)
    this.spheres[index * 4 + 3] = sphere.radius
    this.written.push(index)
    const slot = { owner, shape, appearance, batch: this, index }
    this.slots.push(slot)
    return slot
  }

  remove({ index }: Slot<Owner>) {
    this.widen()
    const last = this.slots.pop()!
    if (last.index === index) return
    this.buffer.array.copyWithin(index * STRIDE, last.index * STRIDE, (last.index + 1) * STRIDE)
    this.spheres.copyWithin(index * 4, last.index * 4, (last.index + 1) * 4)
    last.index = index
    this.slots[index] = last
    this.written.push(index)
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

  isSeen(view: PassView): boolean {
    return this.slots.some((_, index) => this.pixels(view, index) > 0)
  }

  private pixels(view: PassView, index: number): number {
    const { spheres } = this
    const at = 4 * index
    return view.pixels(spheres[at]!, spheres[at + 1]!, spheres[at + 2]!, spheres[at + 3]! + this.reach)
  }

  /** Draws only the instances in view with a radius of `leastPixels`, until the batch is widened or changed. */
  narrow(view: PassView, leastPixels: number) {
    const { slots, buffer } = this
    const array = buffer.array
    this.whole ??= array.slice(0, slots.length * STRIDE)
    const { whole } = this
    let end = 0
    for (let index = 0; index < slots.length; index++) {
      if (this.pixels(view, index) < leastPixels) continue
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
}

const [sphere, stretched] = [new three.Sphere(), new three.Matrix4()]

/** A set of batches that come and go with their instances. */
export class Batches<Owner> extends three.Group {
  readonly all = new Map<string, Batch<Owner>>()
  readonly casters = new three.Scene()
  private readonly touched = new Set<Batch<Owner>>()

  place(owner: Owner, shape: StretchedShape, appearance: Appearance, matrix: three.Matrix4): Slot<Owner> {
    const isMirrored = matrix.determinant() < 0
    // Blockout shapes of every size share a batch, unless their UVs matter.
    const drawn = (!appearance.needsOwnVertices && shape.stretch?.unit) || shape
    const key = `${drawn.geometry.id} ${appearance.material.uuid} ${isMirrored}`
    let batch = this.all.get(key)
    if (!batch) {
      batch = new Batch(key, drawn, appearance, isMirrored)
      if (batch.caster) this.casters.add(batch.caster)
      this.all.set(key, batch)
      this.add(batch.object)
    }
    this.touched.add(batch)
    return batch.add(owner, shape, appearance, matrix)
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
