import { Box3, MathUtils, type Ray, Triangle, Vector3 } from 'three'
import type { TerrainManifest } from '../../api/types'
import { type Tile, decodeTile } from '../../api/pieces'
import { getOrInsert } from '../../model/collections'

const BISECTIONS = 16
/** Finer ground than this many cells across a box is given in coarser triangles. */
const CELLS_PER_BOX = 12

const [box, point, triangle] = [new Box3(), new Vector3(), new Triangle()]
const tiles = new WeakMap<ArrayBuffer, Tile>()

/** One evaluation of a terrain, as a surface in its own space. It never changes. */
export class Heightfield {
  /** Tiles in a row. */
  readonly across: number
  readonly tiles: (Tile | undefined)[]
  readonly bounds: Box3
  private readonly down: number

  constructor(
    readonly outline: TerrainManifest,
    pieces: ReadonlyMap<string, ArrayBuffer>,
  ) {
    const { columns, rows, tile_cells } = outline
    this.across = Math.ceil((columns - 1) / tile_cells)
    this.down = Math.ceil((rows - 1) / tile_cells)
    this.tiles = outline.tiles.map(({ hash }) => {
      const bytes = pieces.get(hash)
      return bytes && getOrInsert(tiles, bytes, () => decodeTile(bytes))
    })
    this.bounds = this.around(0, 0, Math.max(columns, rows), new Box3())
  }

  x(column: number): number {
    return (column - (this.outline.columns - 1) / 2) * this.outline.spacing
  }

  z(row: number): number {
    return (row - (this.outline.rows - 1) / 2) * this.outline.spacing
  }

  private column(x: number): number {
    const { columns, spacing } = this.outline
    return MathUtils.clamp(x / spacing + (columns - 1) / 2, 0, columns - 1)
  }

  private row(z: number): number {
    const { rows, spacing } = this.outline
    return MathUtils.clamp(z / spacing + (rows - 1) / 2, 0, rows - 1)
  }

  /** Visits each tile with a cell in a square of `span` cells. */
  eachTile(column: number, row: number, span: number, visit: (index: number) => void) {
    const { tile_cells: cells } = this.outline
    const firstDown = Math.max(0, Math.floor(row / cells))
    const firstAcross = Math.max(0, Math.floor(column / cells))
    for (let down = firstDown; down < this.down && down * cells < row + span; down++) {
      for (let across = firstAcross; across < this.across && across * cells < column + span; across++) {
        visit(down * this.across + across)
      }
    }
  }

  /** The bounds of a square of cells. */
  around(column: number, row: number, span: number, bounds: Box3): Box3 {
    const { columns, rows, tiles } = this.outline
    bounds.min.set(this.x(column), Infinity, this.z(row))
    const [lastColumn, lastRow] = [Math.min(column + span, columns - 1), Math.min(row + span, rows - 1)]
    bounds.max.set(this.x(lastColumn), -Infinity, this.z(lastRow))
    this.eachTile(column, row, span, (index) => {
      bounds.min.y = Math.min(bounds.min.y, tiles[index]!.low)
      bounds.max.y = Math.max(bounds.max.y, tiles[index]!.high)
    })
    return bounds
  }

  /** A sample's height. With `weigh`, also the weight of each layer that its tile has. */
  sample(column: number, row: number, weigh?: (layer: number, weight: number) => void): number {
    const { columns, rows, tile_cells: cells } = this.outline
    column = Math.max(0, Math.min(column, columns - 1))
    row = Math.max(0, Math.min(row, rows - 1))
    const across = Math.min((column / cells) | 0, this.across - 1)
    const down = Math.min((row / cells) | 0, this.down - 1)
    const tile = this.tiles[down * this.across + across]
    if (!tile) return this.outline.tiles[down * this.across + across]!.low
    column -= across * cells
    row -= down * cells
    for (let plane = 0; weigh && plane < tile.layers.length; plane++) {
      weigh(tile.layers[plane]!, tile.weights[(plane * tile.rows + row) * tile.columns + column]!)
    }
    return tile.heights[(row + 1) * (tile.columns + 2) + column + 1]!
  }

  /** On the triangles that are drawn. Past an edge, it is the edge's. */
  heightAt(x: number, z: number): number {
    const [column, row] = [Math.floor(this.column(x)), Math.floor(this.row(z))]
    const [right, below] = [this.column(x) - column, this.row(z) - row]
    const [upper, lower] = [this.sample(column + 1, row), this.sample(column, row + 1)]
    return right + below <= 1
      ? this.sample(column, row) * (1 - right - below) + upper * right + lower * below
      : this.sample(column + 1, row + 1) * (right + below - 1) + upper * (1 - below) + lower * (1 - right)
  }

  normalAt(x: number, z: number): Vector3 {
    const { spacing } = this.outline
    const fall = (alongX: number, alongZ: number) =>
      this.heightAt(x - alongX, z - alongZ) - this.heightAt(x + alongX, z + alongZ)
    return new Vector3(fall(spacing, 0), 2 * spacing, fall(0, spacing)).normalize()
  }

  /** Where a ray first goes into the ground from above. */
  castRay(ray: Ray): Vector3 | undefined {
    const { spacing, tile_cells: cells } = this.outline
    const spans = this.tiles.flatMap((_, index) => {
      this.around((index % this.across) * cells, Math.floor(index / this.across) * cells, cells, box)
      box.min.y -= spacing
      box.max.y += spacing
      const span = spanIn(box, ray)
      return span ? [span] : []
    })
    const above = (distance: number) => ray.at(distance, point).y - this.heightAt(point.x, point.z)
    const stride = spacing / 2 / Math.hypot(ray.direction.x, ray.direction.z)
    for (const [entry, exit] of spans.sort(([first], [second]) => first - second)) {
      for (let near = entry; near < exit; near += stride) {
        let far = Math.min(near + stride, exit)
        if (above(far) > 0 || above(near) < 0) continue
        for (let round = 0; round < BISECTIONS; round++) {
          if (above((near + far) / 2) > 0) near = (near + far) / 2
          else far = (near + far) / 2
        }
        const found = ray.at(far, new Vector3())
        return found.setY(this.heightAt(found.x, found.z))
      }
    }
    return undefined
  }

  /** Visits the triangles above and below a box. */
  triangles({ min, max }: Box3, visit: (triangle: Triangle) => void) {
    const [right, bottom] = [this.column(max.x), this.row(max.z)]
    const step =
      2 ** Math.max(0, Math.ceil(Math.log2((max.x - min.x) / this.outline.spacing / CELLS_PER_BOX)))
    const corner = (into: Vector3, column: number, row: number) => {
      column = Math.min(column, this.outline.columns - 1)
      row = Math.min(row, this.outline.rows - 1)
      into.set(this.x(column), this.sample(column, row), this.z(row))
    }
    for (let row = Math.floor(this.row(min.z) / step) * step; row < bottom; row += step) {
      for (let column = Math.floor(this.column(min.x) / step) * step; column < right; column += step) {
        for (const far of [0, step]) {
          corner(triangle.a, column + far, row + far)
          corner(triangle.b, column, row + step)
          corner(triangle.c, column + step, row)
          visit(triangle)
        }
      }
    }
  }
}

/** From where to where a ray is inside a box. */
function spanIn({ min, max }: Box3, { origin, direction }: Ray): [number, number] | undefined {
  let [entry, exit] = [0, Infinity]
  for (const axis of ['x', 'y', 'z'] as const) {
    const along = direction[axis] || Number.EPSILON
    const [first, second] = [(min[axis] - origin[axis]) / along, (max[axis] - origin[axis]) / along]
    entry = Math.max(entry, Math.min(first, second))
    exit = Math.min(exit, Math.max(first, second))
  }
  return entry < exit ? [entry, exit] : undefined
}
