// How much of the world one pass draws: near instances as meshes and the rest as sprites, each within a budget.

import type * as three from 'three'
import type { Draw } from '../draw'
import type { PassView } from '../pass-view'
import { spriteUniforms } from './sprites'
import type { PlacedScatter } from './scatter'

export interface Detail {
  /** The largest that a quad of terrain may show. */
  quadPixels: number
  /** An instance whose reach takes fewer pixels is always a sprite. */
  meshPixels: number
  /** During a walk, a node whose radius takes fewer is left out. */
  nodePixels: number
  triangles: number
  sprites: number
}

export const GPU_DETAIL: Detail = {
  quadPixels: 8,
  meshPixels: 8,
  nodePixels: 0.5,
  triangles: 6e6,
  sprites: 2e6,
}
export const SOFTWARE_DETAIL: Detail = {
  quadPixels: 16,
  meshPixels: 12,
  nodePixels: 2,
  triangles: 150_000,
  sprites: 80_000,
}
/** The processor's share of drawing an instance's part, counted in triangles. */
const PART_COST = 1 / 40_000
/** Sizes are counted in steps of a quarter of an octave. */
const STEPS_PER_OCTAVE = 4
const STEPS = 48
/** Sprites cast no shadows, so a shadow's meshes go down to smaller sizes. */
const SHADOW_SHARE = 1 / 4
/** An instance that shows this large is a mesh, whatever that costs. */
const LARGEST_SPRITE_PIXELS = 256

/** Gives the draws of the largest instances in view, as many as the budget allows. */
export function chooseMeshes(scatters: PlacedScatter[], view: PassView, detail: Detail): Draw[] {
  const smallest = detail.meshPixels * (view.isShadow ? SHADOW_SHARE : 1)
  const costs = new Float64Array(STEPS)
  for (const scatter of scatters) {
    scatter.eachLarge(view, smallest, ({ triangles, parts }, pixels) => {
      const step = Math.min(Math.floor(Math.log2(pixels / smallest) * STEPS_PER_OCTAVE), STEPS - 1)
      costs[step]! += Math.max(triangles / detail.triangles, parts.length * PART_COST)
    })
  }
  // From the largest size down, for as long as the budget lasts.
  let step = STEPS
  for (let spent = 0; step > 0 && spent + costs[step - 1]! <= 1; step--) spent += costs[step - 1]!
  const least = Math.min(smallest * 2 ** (step / STEPS_PER_OCTAVE), LARGEST_SPRITE_PIXELS)
  spriteUniforms.meshPixels.value = least

  for (const scatter of scatters) {
    const isMirrored = scatter.world.determinant() < 0
    scatter.eachLarge(view, least, (model, _, cluster, index) =>
      model.add(scatter.matrixOf(cluster, index), isMirrored),
    )
  }
  return [...new Set(scatters.flatMap(({ models }) => models))].flatMap((model) => model.take())
}

/** Gives the sprites in view. Over the budget, the smallest give way to fewer and wider ones. */
export function chooseSprites(
  renderer: three.WebGLRenderer,
  scatters: PlacedScatter[],
  view: PassView,
  detail: Detail,
) {
  const seen = scatters.flatMap((scatter) =>
    [...scatter.cells.values()].flatMap((cell) => {
      const pixels = scatter.pixels(cell, view)
      return scatter.models
        .map((model, source) => ({ scatter, cell, model, source, width: 2 * model.radius * pixels }))
        .filter(({ source, width }) => width > 0 && cell.counts[source]! > 0)
    }),
  )
  const share = (width: number, least: number) => Math.min((width / least) ** 2, 1)
  const total = (least: number) =>
    seen.reduce((sum, { cell, source, width }) => sum + cell.counts[source]! * share(width, least), 0)
  let least = 1
  while (total(least) > detail.sprites && least < spriteUniforms.meshPixels.value / 2) least *= 1.2
  spriteUniforms.leastPixels.value = least
  spriteUniforms.focal.value = view.focal
  for (const model of new Set(seen.map(({ model }) => model))) model.renderImpostor(renderer, view.camera)
  return seen.map(({ scatter, cell, source, width }) => {
    const own = scatter.spritesOf(cell, source)
    own.thin(share(width, least))
    return own.object
  })
}
