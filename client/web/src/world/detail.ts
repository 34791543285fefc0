// How much of the world one pass draws: near instances as meshes and the rest as sprites, each within a budget.

import type * as three from 'three'
import type { Draw } from '../viewport/draw'
import type { Sight } from '../viewport/sight'
import type { Species } from './species'
import { spriting } from './sprites'
import type { Stand } from './stand'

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

export const WITH_GPU: Detail = {
  quadPixels: 8,
  meshPixels: 8,
  nodePixels: 0.5,
  triangles: 6e6,
  sprites: 2e6,
}
export const IN_SOFTWARE: Detail = {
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

/** Gives the draws of the largest instances in sight, as many as the budget allows. */
export function meshes(stands: Stand[], sight: Sight, detail: Detail): Draw[] {
  const smallest = detail.meshPixels * (sight.isShadow ? SHADOW_SHARE : 1)
  const costs = new Float64Array(STEPS)
  for (const stand of stands) {
    stand.eachLarge(sight, smallest, ({ triangles, parts }, pixels) => {
      const step = Math.min(Math.floor(Math.log2(pixels / smallest) * STEPS_PER_OCTAVE), STEPS - 1)
      costs[step]! += Math.max(triangles / detail.triangles, parts.length * PART_COST)
    })
  }
  let [step, spent] = [STEPS, 0]
  while (step > 0 && (spent += costs[step - 1]!) <= 1) step--
  const least = Math.min(smallest * 2 ** (step / STEPS_PER_OCTAVE), LARGEST_SPRITE_PIXELS)
  spriting.meshPixels.value = least

  for (const stand of stands) {
    const isMirrored = stand.world.determinant() < 0
    stand.eachLarge(sight, least, (species, _, cluster, index) =>
      species.add(stand.matrixOf(cluster, index), isMirrored),
    )
  }
  return [...new Set(stands.flatMap(({ species }) => species))].flatMap((species) => species.take())
}

/** Gives the sprites in sight. Over the budget, the smallest give way to fewer and wider ones. */
export function sprites(renderer: three.WebGLRenderer, stands: Stand[], sight: Sight, detail: Detail) {
  const seen = stands.flatMap((stand) =>
    [...stand.groves.values()].flatMap((grove) => {
      const pixels = stand.pixels(grove, sight)
      return stand.species
        .map((species, source) => ({ stand, grove, species, source, width: 2 * species.radius * pixels }))
        .filter(({ source, width }) => width > 0 && grove.counts[source]! > 0)
    }),
  )
  const share = (width: number, least: number) => Math.min((width / least) ** 2, 1)
  const total = (least: number) =>
    seen.reduce((sum, { grove, source, width }) => sum + grove.counts[source]! * share(width, least), 0)
  let least = 1
  while (total(least) > detail.sprites && least < spriting.meshPixels.value / 2) least *= 1.2
  spriting.leastPixels.value = least
  spriting.focal.value = sight.focal
  new Set<Species>(seen.map(({ species }) => species)).forEach((species) =>
    species.portray(renderer, sight.camera),
  )
  return seen.map(({ stand, grove, source, width }) => {
    const own = stand.spritesOf(grove, source)
    own.thin(share(width, least))
    return own.object
  })
}
