// Drag and drop of the level's own things, and of files from disk.

import { newId } from '../api/json'
import type { Id, Values, Vector } from '../api/types'
import { MAX_LAYERS } from '../api/world'
import { addAll, place, placedAt } from '../model/actions'
import type { Editor } from '../model/editor'
import {
  type Surface,
  assignments,
  paintMaterial,
  paintSurfaces,
  paintTerrain,
  surfacesOf,
} from '../model/images'
import { IMPORTED, type Uses } from '../model/importing'
import { inBackground, showMessage } from '../model/messages'
import { copyAsset, importFiles, instanceWith } from '../model/transfer'
import { addLayer } from '../model/world-actions'
import type { Viewport } from '../viewport/viewport'
import { activeViewport } from './active-viewport'
import { droppedFiles } from './files'

export interface DragData {
  level: string
  kind: string
  ids: Id[]
  /** For nodes: the revision that showed when they were picked up. */
  base?: number
}

/** A drop target must know what is coming before the drop, which the browser's own data does not allow. */
let dragData: DragData | undefined

export function startDrag(event: DragEvent, what: DragData) {
  dragData = what
  event.dataTransfer?.setData('application/x-setdress', what.kind)
  event.currentTarget?.addEventListener('dragend', () => (dragData = undefined), { once: true })
}

/** What is being dragged, if it is of one of these kinds. The event's target then takes it. */
export function accept(
  editor: Editor,
  event: DragEvent,
  ...kinds: (string | undefined)[]
): DragData | undefined {
  const isOurs = event.dataTransfer?.types.includes('application/x-setdress')
  if (!isOurs || !dragData || !kinds.includes(dragData.kind) || !editor.canEdit.peek()) return undefined
  event.preventDefault()
  return dragData
}

/** Whether files from disk are being dragged. The event's target then takes them. */
export function acceptFiles(editor: Editor, event: DragEvent): boolean {
  if (!event.dataTransfer?.types.includes('Files') || !editor.canEdit.peek()) return false
  event.preventDefault()
  return true
}

/** Uses a dragged asset, once it is in this level. */
export function withAsset(editor: Editor, { level, ids }: DragData, use: (asset: Id) => void) {
  inBackground(copyAsset(editor, level, ids[0]!).then(use))
}

export function dropAt(editor: Editor, what: DragData, point: Vector) {
  withAsset(editor, what, (asset) => place(editor, asset, point))
}

/** What a drop has landed on. */
interface DropTarget {
  /** The fields that put a new node there. */
  placement: Values
  surfaces: Surface[]
  terrain?: Id
}

const ASSETS = ['mesh', 'prefab', 'material', 'texture']

function dropOn(editor: Editor, event: DragEvent, { placement, surfaces, terrain }: DropTarget) {
  const { level } = editor
  const paint = (texture: Id) => {
    if (!terrain) return paintSurfaces(level, surfaces, texture)
    return level.members(terrain, 'layer').length < MAX_LAYERS ? paintTerrain(level, terrain, texture) : []
  }
  if (acceptFiles(editor, event))
    return importDrop(editor, event, { prefab: instanceWith(placement), texture: paint(IMPORTED) })
  const what = accept(editor, event, ...ASSETS)
  if (!what) return
  if (what.kind === 'mesh' || what.kind === 'prefab') {
    return withAsset(editor, what, (asset) => {
      const set = { name: level.get(asset)?.name, ...placement, [what.kind]: asset }
      addAll(editor, [{ id: newId(), kind: 'node', set }])
    })
  }
  if (!terrain && surfaces.length === 0) return showMessage(`Drop a ${what.kind} on something that is drawn.`)
  withAsset(editor, what, (asset) => {
    if (terrain && what.kind === 'material') return addLayer(editor, terrain, asset)
    const commands = what.kind === 'texture' ? paint(asset) : assignments(level, surfaces, asset)
    // A part's command names its instance, but shows on the part.
    const keyOf = (id?: Id | null, part?: Id[]) => [id, part].join()
    const nodes = new Map(
      surfaces.map(({ node }) => [keyOf(level.get(node)?.instance, level.get(node)?.part), node]),
    )
    const targets = commands.map(({ id, part }) => (part ? nodes.get(keyOf(id, part)) : id) ?? null)
    editor.session.submit(commands, { targets, label: `Apply ${level.title(asset)}` })
  })
}

export function importDrop(editor: Editor, event: DragEvent, uses?: Uses) {
  inBackground(droppedFiles(event).then((files) => importFiles(editor, files, uses)))
}

export function acceptOnViewport(editor: Editor, event: DragEvent): boolean {
  return acceptFiles(editor, event) || accept(editor, event, ...ASSETS) !== undefined
}

export function dropOnViewport(editor: Editor, viewport: Viewport, event: DragEvent) {
  if (!acceptOnViewport(editor, event)) return
  const { slot, owner } = viewport.hit(event) ?? {}
  const part = slot?.owner.model?.parts[slot.owner.slots.indexOf(slot)]
  const drawn = slot && part ? surfacesOf(editor.level, slot.owner.id) : []
  dropOn(editor, event, {
    placement: placedAt(editor, viewport.surfacePoint(event)),
    surfaces: drawn.filter((surface) => surface.node === slot?.owner.id && surface.slot === part?.slot),
    terrain: slot ? undefined : owner?.node.terrain,
  })
}

/** Whether an outliner row takes what is being dragged, if that is not nodes. */
export const acceptOnRow = acceptOnViewport

/** `node` is the editor's root for a drop below the last row. */
export function dropOnRow(editor: Editor, event: DragEvent, node: Id) {
  const object = editor.level.get(node)
  if (object?.kind !== 'node') {
    return dropOn(editor, event, {
      placement: placedAt(editor, activeViewport.peek()?.middle() ?? [0, 0, 0]),
      surfaces: [],
    })
  }
  // Nothing can hang from a part, so its instance takes the child.
  const placement = { parent: object.instance ?? node }
  dropOn(editor, event, { placement, surfaces: surfacesOf(editor.level, node), terrain: object.terrain })
}

/** A material's tile takes an image or a texture for its base colour. */
export function dropOnMaterial(editor: Editor, event: DragEvent, material: Id) {
  const paint = (texture: Id) => paintMaterial(editor.level, material, texture)
  const what = accept(editor, event, 'texture')
  if (what)
    withAsset(editor, what, (texture) => editor.session.submit(paint(texture), { targets: [material] }))
  else if (acceptFiles(editor, event)) importDrop(editor, event, { texture: paint(IMPORTED) })
}
