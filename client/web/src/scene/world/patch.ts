// A square of a terrain at one level of detail: a coarse grid of triangles, and finer images for its shading.

import * as three from 'three'
import { Draw } from '../draw'
import type { Appearance } from '../materials'
import { frameUniforms } from '../shading'
import type { Heightfield } from './heightfield'

/** Along each side. */
export const QUADS = 32
export const TEXELS = 128
/** Layers go over the ground before anything else that is blended. */
const FIRST_IN_ORDER = -100

/** A skirt hangs below the edge at these distances along it, where a finer or coarser patch has its corners. */
const SKIRT_STEPS = [-4, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4]

export interface Square {
  column: number
  row: number
  /** In cells. A power of two, and at least `QUADS`. */
  span: number
}

/** How one layer is drawn: as the lowest in a patch, or over others. */
export interface LayerMaterial {
  under: Appearance
  over: Appearance
  tiling: number
}

/** Each layer that the square has is one draw, of only the triangles where it shows. */
export class Patch {
  readonly draws: Draw[] = []
  private readonly layerTextures: three.DataTexture[] = []
  private readonly appearances: Appearance[] = []
  private readonly normalMatrix = new three.Matrix3()

  constructor(
    heightfield: Heightfield,
    readonly square: Square,
    layerMaterial: (layer: number) => LayerMaterial,
    world: three.Matrix4,
  ) {
    const { column, row, span } = square
    const { columns, rows, spacing } = heightfield.outline
    const [step, texelStep] = [span / QUADS, Math.max(1, span / TEXELS)]
    const quads = (cells: number) => Math.ceil(Math.min(span, cells) / step)
    const grid = { across: quads(columns - 1 - column), down: quads(rows - 1 - row), step }
    const width = (grid.across * step) / texelStep + 1
    const height = (grid.down * step) / texelStep + 1
    const position = new three.BufferAttribute(positions(heightfield, square, grid), 3)
    const texel = texelStep * spacing
    const [left, top] = [heightfield.x(column), heightfield.z(row)]
    const place = new three.Vector4(1 / texel, 1 / texel, 0.5 - left / texel, 0.5 - top / texel)
    place.divide(new three.Vector4(width, height, width, height))

    for (const [layer, texels] of layerTextures(heightfield, square, texelStep, width, height)) {
      const { under, over, tiling } = layerMaterial(layer)
      const isLowest = this.draws.length === 0
      const shows = (across: number, down: number) =>
        isLowest || isCovered(texels, width, across, down, step / texelStep)
      const geometry = new three.BufferGeometry().setAttribute('position', position)
      const appearance = isLowest ? under : over
      geometry.setIndex(triangles(grid, shows))
      const draw = new Draw({ geometry, topology: 'triangles' }, appearance, world.determinant() < 0)
      const layerTexture = new three.DataTexture(texels, width, height)
      Object.assign(layerTexture, {
        minFilter: three.LinearFilter,
        magFilter: three.LinearFilter,
        needsUpdate: true,
      })
      draw.object.renderOrder = isLowest ? 0 : FIRST_IN_ORDER + layer
      draw.object.onBeforeRender = () => {
        frameUniforms.layerTexture.value = layerTexture
        frameUniforms.layerPlace.value = place
        frameUniforms.terrainNormalMatrix.value = this.normalMatrix
        frameUniforms.tiling.value = tiling
        ;(appearance.material as three.ShaderMaterial).uniformsNeedUpdate = true
      }
      this.draws.push(draw)
      this.layerTextures.push(layerTexture)
      this.appearances.push(appearance)
    }
    this.place(world)
  }

  /** To a place that is mirrored if the last was. */
  place(world: three.Matrix4) {
    this.normalMatrix.getNormalMatrix(world)
    this.draws.forEach((draw, index) => {
      draw.write(0, world, this.appearances[index]!.values)
      draw.show(1)
    })
  }

  dispose() {
    this.draws.forEach(({ object }) => object.geometry.dispose())
    this.layerTextures.forEach((layerTexture) => layerTexture.dispose())
  }
}

interface SampleGrid {
  across: number
  down: number
  step: number
}

/** The grid, in a skirt that hangs from its edges and hides the gaps beside a patch of other detail. */
function positions(
  heightfield: Heightfield,
  square: Square,
  { across, down, step }: SampleGrid,
): Float32Array {
  const { columns, rows, spacing } = heightfield.outline
  const values = new Float32Array((across + 3) * (down + 3) * 3)
  for (let j = -1, at = 0; j <= down + 1; j++) {
    const row = Math.min(square.row + three.MathUtils.clamp(j, 0, down) * step, rows - 1)
    for (let i = -1; i <= across + 1; i++) {
      const column = Math.min(square.column + three.MathUtils.clamp(i, 0, across) * step, columns - 1)
      const [isBeside, isBeyond] = [i < 0 || i > across, j < 0 || j > down]
      const isInterior = column % (columns - 1) > 0 && row % (rows - 1) > 0
      const along = (steps: number) => {
        const cells = Math.round(steps * step)
        return heightfield.sample(column + (isBeyond ? cells : 0), row + (isBeside ? cells : 0))
      }
      const isSkirt = isInterior && isBeside !== isBeyond
      values[at++] = heightfield.x(column)
      values[at++] = isSkirt
        ? Math.min(...SKIRT_STEPS.map(along)) - (step * spacing) / 4
        : heightfield.sample(column, row)
      values[at++] = heightfield.z(row)
    }
  }
  return values
}

function triangles({ across, down }: SampleGrid, shows: (across: number, down: number) => boolean): number[] {
  const indices = []
  for (let j = 0; j < down + 2; j++) {
    for (let i = 0; i < across + 2; i++) {
      if (!shows(three.MathUtils.clamp(i - 1, 0, across - 1), three.MathUtils.clamp(j - 1, 0, down - 1)))
        continue
      const corner = j * (across + 3) + i
      const below = corner + across + 3
      indices.push(corner, below, corner + 1, corner + 1, below, below + 1)
    }
  }
  return indices
}

function isCovered(texels: Uint8Array, width: number, across: number, down: number, side: number): boolean {
  for (let j = down * side; j <= (down + 1) * side; j++) {
    for (let i = across * side; i <= (across + 1) * side; i++)
      if (texels[(j * width + i) * 4 + 2]! > 0) return true
  }
  return false
}

/** For each layer in the square, texels of the normal's X and Z, and of how much it hides the layers below. */
function layerTextures(
  heightfield: Heightfield,
  { column, row }: Square,
  step: number,
  width: number,
  height: number,
) {
  const [heights, weights] = [new Float32Array((width + 2) * (height + 2)), [] as Uint8Array[]]
  let texel = 0
  const weigh = (layer: number, weight: number) => {
    if (weight > 0) (weights[layer] ??= new Uint8Array(width * height))[texel] = weight
  }
  for (let j = -1, at = 0; j <= height; j++) {
    for (let i = -1; i <= width; i++) {
      const isInside = i >= 0 && j >= 0 && i < width && j < height
      texel = j * width + i
      heights[at++] = heightfield.sample(column + i * step, row + j * step, isInside ? weigh : undefined)
    }
  }
  const [normals, run] = [new Uint8Array(width * height * 4), 2 * step * heightfield.outline.spacing]
  for (let j = 0; j < height; j++) {
    for (let i = 0, at = (j + 1) * (width + 2) + 1; i < width; i++, at++) {
      const x = heights[at - 1]! - heights[at + 1]!
      const z = heights[at - width - 2]! - heights[at + width + 2]!
      const scale = 127 / Math.sqrt(x * x + run * run + z * z)
      normals[(j * width + i) * 4] = 127.5 + x * scale
      normals[(j * width + i) * 4 + 1] = 127.5 + z * scale
    }
  }
  const [found, sums] = [new Map<number, Uint8Array>(), new Uint16Array(width * height)]
  weights.forEach((own, layer) => {
    const texels = normals.slice()
    for (let at = 0; at < own.length; at++) {
      sums[at]! += own[at]!
      texels[at * 4 + 2] = (255 * own[at]!) / (sums[at]! || 1)
    }
    found.set(layer, texels)
  })
  return found.size > 0 ? found : found.set(0, normals)
}
