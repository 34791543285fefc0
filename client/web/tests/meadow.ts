import { randomUUID } from 'node:crypto'
import type { Command, Id, Kind, Values } from '../src/api/types'
import type { Server } from './server'

/** A camera that has the middle of the meadow in view. */
export const ABOVE = [
  [0, 70, 45],
  [0, 0, 0],
] as const

export function add(kind: Kind, set: Values): Command & { id: string } {
  return { op: 'add', id: randomUUID(), kind, set }
}

/** Puts a flat green terrain of two tiles by two in the place of the yard's nodes. */
export async function meadow(server: Server) {
  const nodes = await server.all('yard', 'node')
  const terrain = add('terrain', { name: 'Meadow' })
  const material = add('material', { name: 'Grass', base_color: [0.1, 0.4, 0.05, 1], metallic: 0 })
  await server.edit('yard', [
    { op: 'delete', ids: nodes.map(({ id }) => id) },
    terrain,
    material,
    add('layer', { name: 'Grass', parent: terrain.id, material: material.id }),
    add('node', { name: 'Meadow', terrain: terrain.id }),
  ])
  return { terrain: terrain.id, cube: (await server.find('yard', 'Cube', 'mesh'))!.id }
}

/** A round hill with a flat top, in the middle of a terrain. */
export function plateau(parent: Id, radius: number, height: number) {
  return add('stroke', { parent, tool: 'raise', points: [[0, 0, 0]], radius, hardness: 1, height })
}

/** Instances all over a terrain, which stand in the same places every time. */
export function forest(parent: Id, source: Id, set: Values) {
  return add('scatter', { parent, sources: [source], coverage: 1, seed: 1, ...set })
}
