// What people do to terrains and scatters, other than with a brush.

import { batch } from '@preact/signals'
import { newId } from '../api/json'
import type { Command, Fields, Id, Values, Vector } from '../api/types'
import { type Exception, type InstanceName, MAX_LAYERS } from '../api/world'
import { type NewObject, addObjects, removeAll } from './actions'
import type { Editor } from './editor'
import { read, update } from './fields'
import { count, showError } from './messages'

/** New layers take these in turn. */
const LAYER_PRESETS = {
  Grass: [0.13, 0.25, 0.06],
  Dirt: [0.24, 0.15, 0.08],
  Rock: [0.22, 0.21, 0.2],
  Sand: [0.62, 0.5, 0.29],
  Snow: [0.85, 0.87, 0.9],
}
const ROAD_COLOR = [0.3, 0.25, 0.18]

/** A name that none of these has. */
export function unusedName({ level }: Editor, stem: string, siblings: Iterable<Id>): string {
  const taken = new Set(Array.from(siblings, (id) => level.title(id)))
  let name = stem
  for (let number = 2; taken.has(name); number++) name = `${stem} ${number}`
  return name
}

function layerObjects(editor: Editor, parent: Id, look?: [string, number[]]): NewObject[] {
  const [layers, presets] = [editor.level.members(parent, 'layer'), Object.entries(LAYER_PRESETS)]
  const [preset, color] = look ?? presets[layers.length % presets.length]!
  const [name, material] = [unusedName(editor, preset, layers), newId()]
  return [
    { id: material, kind: 'material', set: { name, base_color: [...color, 1], metallic: 0, roughness: 1 } },
    { id: newId(), kind: 'layer', set: { name, parent, material } },
  ]
}

export function addTerrain(editor: Editor, set: Values = {}) {
  const [terrain, node] = [newId(), newId()]
  const stem = (set.name as string | undefined) ?? 'Terrain'
  const name = unusedName(editor, stem, editor.level.assets('terrain'))
  addObjects(editor, [
    { id: terrain, kind: 'terrain', set: { ...set, name } },
    ...layerObjects(editor, terrain),
    { id: node, kind: 'node', set: { name, terrain } },
  ])
  editor.toolState.chosen.terrain.value = terrain
  editor.select([])
  editor.setTool('sculpt')
  editor.nodeToFrame = node
}

export function removeTerrain(editor: Editor, terrain: Id) {
  const nodes = editor.toolState.nodesOf(terrain).filter((id) => !editor.level.get(id)?.instance)
  removeAll(editor, [...nodes, terrain])
}

/** Gives a node a copy of the terrain that it shares with others, which the tools then work on. */
export function unshareTerrain({ session, level, toolState }: Editor, node: Id) {
  const onAnswer = () => (toolState.chosen.terrain.value = level.get(node)?.terrain)
  session.submit([{ op: 'unshare', id: node }], {
    label: `Give ${level.title(node)} its own terrain`,
    onAnswer,
  })
}

/** The layer that sets a road off from the ground: that of the latest road, or else one called Road. */
function roadLayer(editor: Editor, terrain: Id): { layer: Id; added: NewObject[] } {
  const { level } = editor
  // The first layer covers everything.
  const [base, ...others] = level.members(terrain, 'layer')
  const used = level.members(terrain, 'road').map((road) => level.get(road)?.layer as Id)
  const layer =
    used.findLast((id) => others.includes(id)) ??
    others.find((id) => level.title(id) === 'Road') ??
    others[MAX_LAYERS - 2]
  if (layer) return { layer, added: [] }
  const ground: NewObject = { id: newId(), kind: 'layer', set: { name: 'Ground', parent: terrain } }
  const added = [...(base ? [] : [ground]), ...layerObjects(editor, terrain, ['Road', ROAD_COLOR])]
  return { layer: added.at(-1)!.id, added }
}

export function addRoad(editor: Editor, parent: Id, [start, end]: [Vector, Vector]): Id {
  const { layer, added } = roadLayer(editor, parent)
  const name = unusedName(editor, 'Road', editor.level.members(parent, 'road'))
  const set = { name, parent, path: { a0: start, a1: end }, layer }
  return addObjects(editor, [...added, { id: newId(), kind: 'road', set }], `Add ${name}`)
}

export function paintRoad(editor: Editor, id: Id) {
  const road = editor.level.get(id)!
  const { layer, added } = roadLayer(editor, road.parent!)
  const commands = [
    ...added.map((object): Command => ({ op: 'add', ...object })),
    update(id, road, { layer }),
  ]
  const label = `Give ${editor.level.title(id)} a surface`
  editor.session.submit(commands, { targets: commands.map(({ id }) => id!), label })
}

export const hasAllLayers = ({ level }: Editor, terrain: Id) =>
  level.members(terrain, 'layer').length >= MAX_LAYERS

export const showLayerLimit = () => showError(`A terrain has at most ${count(MAX_LAYERS, 'layer')}.`)

/** With a new material, unless one is given. */
export function addLayer(editor: Editor, parent: Id, material?: Id): Id {
  const objects: NewObject[] = material
    ? [{ id: newId(), kind: 'layer', set: { name: editor.level.title(material), parent, material } }]
    : layerObjects(editor, parent)
  return addObjects(editor, objects, `Add the layer ${objects.at(-1)!.set.name as string}`)
}

export function paintWith(editor: Editor, terrain: Id, layer: Id) {
  editor.toolState.chosen.layer.value = layer
  editor.setTool('paint')
  editor.toolState.chosen.terrain.value = terrain
}

/** On a terrain or, with none, for any surface. It starts with the selected asset, or with what a node shows. */
export function addScatter(editor: Editor, parent?: Id) {
  const { level, toolState } = editor
  const sourceOf = (id: Id, { kind, prefab, mesh }: Fields) =>
    ['mesh', 'prefab'].includes(kind) ? id : (prefab ?? mesh)
  const sources = [...new Set(editor.selected().flatMap((id) => sourceOf(id, level.get(id)!) ?? []))]
  const name = unusedName(editor, sources[0] ? level.title(sources[0]) : 'Scatter', toolState.scatters())
  const set = { name, parent, sources, density: parent ? 0.03 : 0.5, min_scale: 0.8, max_scale: 1.2 }
  toolState.chosen.scatter.value = addObjects(editor, [{ id: newId(), kind: 'scatter', set }])
}

export function exceptionOf(scatter: Fields | undefined, key: string): Exception {
  return read(scatter, `exceptions.${key}`) ?? {}
}

export function editInstances(
  scatter: Id,
  seen: Fields,
  keys: string[],
  exception: Exception | null,
): Command {
  const set = Object.fromEntries(keys.map((key) => [`exceptions.${key}`, exception]))
  return { ...update(scatter, seen, set), op: 'edit_instance' }
}

/** With no exception, the instance goes back to where it grew. A preview shows, and is not written. */
export function setException(
  { session, level, world }: Editor,
  { scatter, key }: InstanceName,
  exception: Exception | null,
  { seen = session.seen([scatter]), isPreview = false } = {},
) {
  const old = seen.objects.get(scatter)
  const commands = old ? [editInstances(scatter, old, [key], exception)] : []
  const label = `${!exception ? 'Put back' : exception.removed ? 'Remove' : 'Move'} one of ${level.title(scatter)}`
  batch(() => {
    if (!isPreview) session.submit(commands, { targets: [scatter], label, base: seen.base })
    world.draft(isPreview ? commands : [])
  })
}

export function removeInstance(editor: Editor, instance: InstanceName) {
  const old = exceptionOf(editor.level.get(instance.scatter), instance.key)
  setException(editor, instance, { ...old, removed: true })
  editor.select([])
}
