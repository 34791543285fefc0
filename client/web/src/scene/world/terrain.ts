import * as three from 'three'
import type { Id } from '../../api/types'
import type { Draw } from '../draw'
import type { PassView } from '../pass-view'
import type { SceneNode } from '../scene-node'
import type { Heightfield } from './heightfield'
import { type LayerMaterial, Patch, QUADS, type Square, TEXELS } from './patch'

/** Patches that were not drawn lately are kept up to this many. */
const KEPT_PATCHES = 600

const box = new three.Box3()

/** A terrain where one node places it. Patches are made when first seen, and again when their tiles change. */
export class Terrain {
  readonly world = new three.Matrix4()
  readonly inverse = new three.Matrix4()
  /** The least lately drawn first. */
  private readonly patches = new Map<string, Patch>()

  constructor(
    readonly owner: SceneNode,
    public heightfield: Heightfield,
    private readonly layerMaterial: (heightfield: Heightfield, layer: number) => LayerMaterial,
  ) {}

  get id(): Id {
    return this.heightfield.outline.id
  }

  get bounds(): three.Box3 {
    return this.heightfield.bounds.clone().applyMatrix4(this.world)
  }

  update(heightfield: Heightfield) {
    const old = this.heightfield
    const { world } = this.owner
    const form = ({ outline }: Heightfield) =>
      [outline.id, outline.columns, outline.rows, outline.spacing, outline.layers].join()
    if (form(old) !== form(heightfield) || world.determinant() * this.world.determinant() <= 0) this.dispose()
    this.heightfield = heightfield
    for (const [key, { square }] of old === heightfield ? [] : this.patches) {
      // Normals at its edge come from one texel beyond.
      const margin = Math.max(1, square.span / TEXELS) + 1
      heightfield.eachTile(square.column - margin, square.row - margin, square.span + 2 * margin, (index) => {
        if (heightfield.tiles[index] !== old.tiles[index]) this.forget(key)
      })
    }
    if (world.equals(this.world)) return
    this.inverse.copy(this.world.copy(world)).invert()
    this.patches.forEach((patch) => patch.place(world))
  }

  dispose() {
    for (const key of this.patches.keys()) this.forget(key)
  }

  private forget(key: string) {
    this.patches.get(key)?.dispose()
    this.patches.delete(key)
  }

  /** The draws for one pass, with no quad larger than `quadPixels` unless it is a single cell. */
  draws(view: PassView, quadPixels: number): Draw[] {
    const { heightfield, world } = this
    const { columns, rows, spacing } = heightfield.outline
    const cell =
      spacing * Math.max(...[0, 2].map((axis) => box.min.setFromMatrixColumn(world, axis).length()))
    const chosen: Patch[] = []
    const visit = (column: number, row: number, span: number) => {
      if (column >= columns - 1 || row >= rows - 1) return
      if (!view.frustum.intersectsBox(heightfield.around(column, row, span, box).applyMatrix4(world))) return
      const pixels = ((span / QUADS) * cell * view.focal) / box.distanceToPoint(view.eye)
      if (span === QUADS || pixels <= quadPixels) {
        chosen.push(this.patch({ column, row, span }))
        return
      }
      const half = span / 2
      for (const down of [0, half]) for (const across of [0, half]) visit(column + across, row + down, half)
    }
    visit(0, 0, Math.max(QUADS, three.MathUtils.ceilPowerOfTwo(Math.max(columns, rows) - 1)))
    const spare = this.patches.size - chosen.length - KEPT_PATCHES
    if (spare > 0) [...this.patches.keys()].slice(0, spare).forEach((key) => this.forget(key))
    return chosen.flatMap(({ draws }) => draws)
  }

  private patch(square: Square): Patch {
    const key = `${square.column} ${square.row} ${square.span}`
    const patch =
      this.patches.get(key) ??
      new Patch(this.heightfield, square, (layer) => this.layerMaterial(this.heightfield, layer), this.world)
    this.patches.delete(key)
    this.patches.set(key, patch)
    return patch
  }

  /** Where a ray in the world meets the ground, in the terrain's space. */
  castRay(ray: three.Ray, heightfield = this.heightfield): three.Vector3 | undefined {
    return heightfield.castRay(ray.clone().applyMatrix4(this.inverse))
  }

  triangles(area: three.Box3, visit: (triangle: three.Triangle) => void) {
    if (!box.copy(area).applyMatrix4(this.inverse).intersectsBox(this.heightfield.bounds)) return
    this.heightfield.triangles(box, (triangle) => {
      for (const corner of [triangle.a, triangle.b, triangle.c]) corner.applyMatrix4(this.world)
      visit(triangle)
    })
  }
}
