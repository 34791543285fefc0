// What people do to a level, as the commands that the server plans and rules on.

import { Vector3 } from 'three'
import { newId } from '../api/json'
import {
  type Command,
  type Fields,
  type Id,
  type Kind,
  LEVEL_ID,
  type Values,
  type Vector,
} from '../api/types'
import { type Editor, isOnGrid, settings, toSteps } from './editor'
import { update } from './fields'
import { ROOT } from './level'
import { PLAIN_MATERIAL } from './materials'
import { count, inBackground, showMessage } from './messages'
import type { Seen } from './session'
import { tidy, worldMatrix } from './transforms'

/** A piece that is put on a floor tile no thicker than this stands on the grid, as the tile does. */
const TILE_METRES = 0.11

export type NewObject = { id: Id; kind: Kind; set: Values }
type ValuesFor = (object: Fields, id: Id) => Values

/** Sets fields of many objects, as one edit. `seen` is how their author last saw them, if not as they are. */
export function setFields(editor: Editor, ids: Id[], valuesFor: ValuesFor, seen?: Seen) {
  // The level itself is always there to write to, though it arrives only once it has a field.
  const objectOf = (id: Id) =>
    seen?.objects.get(id) ?? editor.level.get(id) ?? (id === LEVEL_ID ? { kind: 'level' } : undefined)
  const targets = ids.filter(objectOf)
  const commands = targets.map((id) => update(id, objectOf(id)!, valuesFor(objectOf(id)!, id)))
  editor.session.submit(commands, { targets, base: seen?.base })
}

/** The selected objects that are not parts of a prefab, which can only be changed field by field. */
function withoutPrefabParts(editor: Editor, ids = editor.selected()): Id[] {
  const found = ids.filter((id) => !editor.level.get(id)?.instance && editor.level.get(id)?.kind !== 'level')
  const part = ids.find((id) => editor.level.get(id)?.instance)
  if (part) {
    const actions = [{ label: 'Edit prefab', run: () => editPrefabOf(editor, part) }]
    showMessage(
      `${editor.level.title(part)} is part of a prefab. Edit the prefab, unpack it, or hide the part.`,
      {
        actions,
      },
    )
  }
  return found
}

/** Opens a prefab alone, or in place if this is one of its instances or a part of one. */
export function editPrefabOf(editor: Editor, id: Id | undefined) {
  const { level } = editor
  if (id && level.get(id)?.kind === 'prefab') return editor.openPrefab(id)
  const instance = level.get(id)?.instance ?? id
  const prefab = level.get(instance)?.prefab
  if (prefab && level.get(prefab)) editor.openPrefab(prefab, instance)
  else showMessage('Select a prefab, or one of its instances, to edit it.')
}

/** Sends one operation on the selection, and selects what it makes. */
export function operate(editor: Editor, op: Command['op'], ids = withoutPrefabParts(editor), set?: Values) {
  const before = editor.selection.peek()
  const onCreated = (created: Id[]) => {
    const instances = created.filter((id) => editor.level.get(id)?.prefab)
    const made = op === 'make_prefab' ? instances : op === 'make_variant' ? created.slice(0, 1) : created
    if (made.length > 0 && editor.selection.peek() === before) editor.select(made)
  }
  if (ids.length === 0) return
  const nodes = editor.level.topmost(ids)
  const isOfSeveral = nodes.length > 1 && (op === 'group' || op === 'make_prefab')
  const commands = isOfSeveral ? gathered(editor, op, nodes) : [{ op, ids, set }]
  editor.session.submit(commands, { onCreated })
  // The next key is meant for what this makes, which only the server's answer names.
  if (editor.session.status.peek() === 'online')
    editor.keysWaitFor = editor.session.caughtUp().catch(() => undefined)
}

/** Groups nodes, or makes one prefab of them. Its origin is the lowest one's, so that it stands on the grid as they do. */
function gathered({ level }: Editor, op: Command['op'], ids: Id[]): Command[] {
  const parent = level.get(ids[0])?.parent
  const origins = ids.map((id) => new Vector3().setFromMatrixPosition(worldMatrix(level, id)))
  const lowest = origins.reduce((lowest, origin) => (origin.y < lowest.y ? origin : lowest))
  const translation = tidy(lowest.applyMatrix4(worldMatrix(level, parent ?? ROOT).invert()).toArray())
  if (op === 'group') return [{ op, ids, set: settings.snaps.peek() ? { translation } : undefined }]
  const id = newId()
  return [
    { op: 'add', kind: 'node', id, set: { name: 'Prefab', parent, translation } },
    { op: 'reparent', ids, parent: id },
    { op, id },
  ]
}

export function copy(editor: Editor) {
  const ids = withoutPrefabParts(editor, editor.level.topmost(editor.selected()))
  if (ids.length === 0) return
  editor.copied = ids
  showMessage(`Copied ${count(ids.length, 'node')}.`)
}

/** Duplicates what was copied, into the prefab that is open now or into the level. */
export function paste(editor: Editor) {
  const { level, prefabs } = editor
  const [ids, root] = [editor.copied.filter((id) => level.get(id)), prefabs.root.peek()]
  if (ids.length === 0) return showMessage('Nothing that is still in this level has been copied.')
  operate(editor, 'duplicate', ids, level.home(ids[0]!) === root ? undefined : { parent: root || null })
}

export function revertOverrides(editor: Editor) {
  const revert = (id: Id): Command => {
    const { instance = id, part } = editor.level.get(id)!
    return { op: 'revert', id: instance, part }
  }
  editor.session.submit(editor.selected().map(revert))
}

export function remove(editor: Editor) {
  const ids = withoutPrefabParts(editor)
  const assets = ids.filter((id) => editor.level.get(id)?.kind !== 'node')
  removeAll(editor, [...editor.level.topmost(ids), ...assets])
  if (assets.length > 0) editor.libraries.warnOfUsers(assets)
}

export function removeAll(editor: Editor, targets: Id[]) {
  const commands = targets.map((id): Command => ({ op: 'delete', id }))
  editor.session.submit(commands, { targets })
}

export function toggleVisible(editor: Editor, ids: Id[]) {
  const nodes = ids.filter((id) => editor.level.get(id)?.kind === 'node')
  const visible = nodes.every((id) => editor.level.get(id)?.visible === false)
  setFields(editor, nodes, () => ({ visible }))
}

/** Locks objects with all below them, or frees them. An owner breaks a colleague's lock. */
export function toggleLock(editor: Editor, ids: Id[]) {
  const { session, level } = editor
  // Whoever locks a terrain's node means its ground too.
  const meant = (id: Id) => [level.get(id)?.instance ?? id, level.get(id)?.terrain ?? []].flat()
  const objects = ids.flatMap(meant)
  if (objects.length === 0) return
  const force = session.may('manage') && objects.some((id) => editor.lockedBy(id))
  const areLocked = objects.every((id) => session.locks.peek().has(id))
  const lock = { objects, subtree: true, seconds: 8 * 60 * 60 }
  inBackground(session.call(areLocked ? { unlock: { objects, force } } : { lock }))
}

/** Moves nodes under `parent`, to just before `before` or to the end. `base` is from when they were picked up. */
export function move(
  editor: Editor,
  moved: Id[],
  parent: Id,
  { before, base }: { before?: Id; base?: number },
) {
  const ids = withoutPrefabParts(editor, editor.level.topmost(moved))
  if (ids.length === 0 || (before && ids.includes(before))) return
  editor.session.submit(
    [
      { op: 'reparent', ids, parent: parent === ROOT ? undefined : parent },
      { op: 'reorder', ids, before },
    ],
    { base },
  )
}

/** As one edit. Gives the last one's id. */
export function addObjects(editor: Editor, objects: NewObject[], label?: string): Id {
  const commands = objects.map((object): Command => ({ op: 'add', ...object }))
  editor.session.submit(commands, { targets: objects.map(({ id }) => id), label })
  return objects.at(-1)!.id
}

/** Selects what is new, with a tool that can move it. */
export function showAdded(editor: Editor, ids: Id[]) {
  editor.select(ids)
  if (editor.worldTool.peek()) editor.setTool('translate')
  editor.panel.value = 'inspect'
}

function addAll(editor: Editor, objects: NewObject[]) {
  showAdded(editor, [addObjects(editor, objects)])
}

/** For work that ends later: gives a test of whether the user has since chosen another selection, tool or panel. */
export function watchChoices({ selection, tool, panel }: Editor): () => boolean {
  const choices = () => [selection.peek(), tool.peek(), panel.peek()]
  const before = choices()
  return () => choices().some((choice, index) => choice !== before[index])
}

/** The fields that put a new node at a point of the viewport: in the open prefab, and on the grid with Snap. */
export function placedAt({ prefabs }: Editor, point: Vector): { parent?: Id; translation: Vector } {
  const place = new Vector3(...point).applyMatrix4(prefabs.space().invert())
  if (isOnGrid()) {
    const { x, y, z } = toSteps(place.clone())
    place.set(x, place.y >= y - 0.001 && place.y - y < TILE_METRES ? y : place.y, z)
  }
  return { parent: prefabs.root.peek() || undefined, translation: tidy(place.toArray()) }
}

/** Adds a node that shows a mesh or a prefab, and gives its id. */
export function place(editor: Editor, asset: Id, placement: Values): Id {
  const { kind = '', name } = editor.level.get(asset) ?? {}
  return addObjects(editor, [{ id: newId(), kind: 'node', set: { name, ...placement, [kind]: asset } }])
}

/** Adds an empty node, or one that carries a new light or camera. */
export function addNode(
  editor: Editor,
  name: string,
  point: Vector,
  set: Values = {},
  attached?: { kind: Kind; set: Values },
) {
  const asset = attached && { id: newId(), kind: attached.kind, set: { name, ...attached.set } }
  const node: NewObject = {
    id: newId(),
    kind: 'node',
    set: { name, ...placedAt(editor, point), ...set, ...(asset && { [asset.kind]: asset.id }) },
  }
  addAll(editor, asset ? [asset, node] : [node])
}

export function addMaterial(editor: Editor) {
  addAll(editor, [{ id: newId(), kind: 'material', set: { name: 'Material', ...PLAIN_MATERIAL } }])
}
