// Giving textures and materials to what the level draws.

import { newId } from '../api/json'
import type { Command, Fields, Id, Values } from '../api/types'
import { addTo } from './collections'
import { update } from './fields'
import type { Level } from './level'

/** What a new material starts with. glTF's default is a rough metal. */
export const PLAIN_MATERIAL = { metallic: 0, roughness: 0.8 }

/** One material slot of a node. */
export interface Surface {
  node: Id
  slot: number
}

/** The slots of a node's own mesh or shape or, for a group or an instance, of all that is below it. */
export function surfacesOf(level: Level, id: Id): Surface[] {
  const own = (node: Id): Surface[] =>
    Array.from({ length: slotCount(level, level.get(node)) }, (_, slot) => ({ node, slot }))
  return own(id).length > 0 ? own(id) : level.descendants(id).flatMap(own)
}

/** Of a node or a mesh. A shape is drawn in the place of a mesh. */
export function slotCount(level: Level, object: Fields | undefined): number {
  return object?.shape ? 1 : ((level.get(object?.mesh) ?? object)?.geometry?.length ?? 0)
}

/** All that a node names, with its mesh's in the slots that it leaves. */
export function materialsOf(level: Level, node: Fields): Id[] {
  return Object.values({ ...level.get(node.mesh)?.materials, ...node.materials })
}

/** The materials that a node's slot names, its own before its mesh's. The first that exists is drawn. */
export function materialChoices(level: Level, node: Fields, slot: number): Id[] {
  const mesh = node.shape ? undefined : level.get(node.mesh)
  return [node.materials?.[slot], mesh?.materials?.[slot]].filter((id) => id !== undefined)
}

function materialOf(level: Level, { node, slot }: Surface): Id | undefined {
  return materialChoices(level, level.get(node)!, slot).find((id) => level.get(id))
}

/** The commands that give each surface a material. */
export function assignments(level: Level, surfaces: Surface[], material: Id): Command[] {
  const slots = new Map<Id, Set<number>>()
  for (const { node, slot } of surfaces) addTo(slots, node, slot)
  return Array.from(slots, ([node, own]) => {
    const set = Object.fromEntries(Array.from(own, (slot) => [`materials.${slot}`, material]))
    return update(node, level.get(node)!, set)
  })
}

/** The fields that make a material show a texture. A plain colour would tint it, and grid lines cross it. */
function showing(material: Fields | undefined, texture: Id): Values {
  const color = material?.base_color
  return {
    base_color_texture: texture,
    ...(color && !material?.base_color_texture && { base_color: [1, 1, 1, color[3]] }),
    ...(Boolean(material?.grid) && { grid: 0 }),
  }
}

export function paintMaterial(level: Level, id: Id, texture: Id): Command[] {
  return [update(id, level.get(id)!, showing(level.get(id), texture))]
}

/** The materials that something else than these surfaces has, or inherits from. */
function materialsOfOthers(level: Level, surfaces: Surface[]): Set<unknown> {
  const own = new Set(surfaces.map(({ node, slot }) => `${node} ${slot}`))
  const used = new Set<unknown>()
  for (const [id, { materials, base, material }] of level.objects) {
    for (const slot in materials) {
      if (!own.has(`${id} ${slot}`)) used.add(materials[slot])
    }
    used.add(base).add(material)
  }
  return used
}

/**
 * The commands that show a texture on these surfaces, and on nothing else. Where others have the same material, the
 * surfaces get a variant of it.
 */
export function paintSurfaces(level: Level, surfaces: Surface[], texture: Id): Command[] {
  const shared = materialsOfOthers(level, surfaces)
  const byMaterial = new Map<Id | undefined, Set<Surface>>()
  for (const surface of surfaces) addTo(byMaterial, materialOf(level, surface), surface)
  return [...byMaterial].flatMap(([base, painted]) => {
    if (level.get(base)?.base_color_texture === texture) return []
    if (base && !shared.has(base)) return paintMaterial(level, base, texture)
    const { id, commands } = materialShowing(level, texture, base)
    return [...commands, ...assignments(level, [...painted], id)]
  })
}

/** A material that shows a texture, and the commands that make it unless an earlier drop has. */
export function materialShowing(level: Level, texture: Id, base?: Id): { id: Id; commands: Command[] } {
  const name = level.get(texture)?.name
  const isSame = (material?: Fields) =>
    material?.base_color_texture === texture && material.base === base && material.name === name
  const earlier = [...level.assets('material')].find((id) => isSame(level.get(id)))
  if (earlier) return { id: earlier, commands: [] }
  const id = newId()
  const set = { name, ...(base ? { base } : PLAIN_MATERIAL), ...showing(level.get(base), texture) }
  return { id, commands: [{ op: 'add', id, kind: 'material', set }] }
}

/** The commands that make a texture a further layer of a terrain. */
export function paintTerrain(level: Level, parent: Id, texture: Id): Command[] {
  const { id: material, commands } = materialShowing(level, texture)
  const set = { name: level.get(texture)?.name, parent, material }
  return [...commands, { op: 'add', id: newId(), kind: 'layer', set }]
}
