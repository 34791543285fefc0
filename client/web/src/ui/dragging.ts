// Drag and drop of the level's own things, and of files from disk.

import { ApiError } from '../api/client'
import type { Id, Values, Vector } from '../api/types'
import { place, placedAt, showAdded, watchChoices } from '../model/actions'
import type { Editor } from '../model/editor'
import {
  type Surface,
  assignments,
  paintMaterial,
  paintSurfaces,
  paintTerrain,
  surfacesOf,
} from '../model/materials'
import { IMPORTED, type Uses } from '../model/importing'
import { errorText, inBackground, showMessage } from '../model/messages'
import { importFiles, instanceWith } from '../model/transfer'
import { addLayer, hasAllLayers, paintWith, showLayerLimit } from '../model/world-actions'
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
  const offerCopy = (error: unknown) => {
    // The other level links this one, and a link back would close a circle.
    if (!(error instanceof ApiError) || error.code !== 'conflict') throw error
    const run = () => editor.libraries.copy(level, ids[0]!).then(use)
    showMessage(errorText(error), { actions: [{ label: 'Copy it instead', run }] })
  }
  inBackground(editor.libraries.link(level, ids[0]!).then(use, offerCopy))
}

export function dropAt(editor: Editor, what: DragData, point: Vector) {
  dropModel(editor, what, placedAt(editor, point))
}

function dropModel(editor: Editor, what: DragData, placement: Values) {
  const hasMovedOn = watchChoices(editor)
  withAsset(editor, what, (asset) => {
    const node = place(editor, asset, placement)
    if (!hasMovedOn()) showAdded(editor, [node])
  })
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
  const isFull = terrain !== undefined && hasAllLayers(editor, terrain)
  const paint = (texture: Id) =>
    terrain ? paintTerrain(level, terrain, texture) : paintSurfaces(level, surfaces, texture)
  if (acceptFiles(editor, event)) {
    // Only the importer can tell whether the files are a model or an image.
    const uses = { prefab: instanceWith(placement), texture: isFull ? [] : paint(IMPORTED) }
    const imported = importFiles(editor, droppedFiles(event), uses).then((assets) => {
      if (isFull && assets.length === 1 && level.get(assets[0])?.kind === 'texture') showLayerLimit()
    })
    return inBackground(imported)
  }
  const what = accept(editor, event, ...ASSETS)
  if (!what) return
  if (what.kind === 'mesh' || what.kind === 'prefab') return dropModel(editor, what, placement)
  if (isFull) return showLayerLimit()
  if (!terrain && surfaces.length === 0) return showMessage(`Drop a ${what.kind} on something that is drawn.`)
  const hasMovedOn = watchChoices(editor)
  withAsset(editor, what, (asset) => {
    if (terrain && what.kind === 'material') {
      const layer = addLayer(editor, terrain, asset)
      if (!hasMovedOn()) paintWith(editor, terrain, layer)
      return
    }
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
  inBackground(importFiles(editor, droppedFiles(event), uses))
}

/** Whether the viewport or an outliner row takes what is being dragged, if that is not nodes. */
export function acceptDrop(editor: Editor, event: DragEvent): boolean {
  return acceptFiles(editor, event) || accept(editor, event, ...ASSETS) !== undefined
}

export function dropOnViewport(editor: Editor, viewport: Viewport, event: DragEvent) {
  if (!acceptDrop(editor, event)) return
  const { slot, owner } = viewport.hit(event) ?? {}
  const part = slot?.owner.model?.parts[slot.owner.slots.indexOf(slot)]
  const drawn = slot && part ? surfacesOf(editor.level, slot.owner.id) : []
  dropOn(editor, event, {
    placement: placedAt(editor, viewport.surfacePoint(event)),
    surfaces: drawn.filter((surface) => surface.node === slot?.owner.id && surface.slot === part?.slot),
    terrain: slot ? undefined : owner?.node.terrain,
  })
}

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
