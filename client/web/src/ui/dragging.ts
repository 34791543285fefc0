// Drag and drop of the level's own things.

import type { Id, Vector } from '../api/types'
import { place, setFields } from '../model/actions'
import type { Editor } from '../model/editor'
import { inBackground } from '../model/messages'
import { addProps, copyAsset } from '../model/transfer'
import { addLayer } from '../model/world-actions'
import type { Viewport } from '../viewport/viewport'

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

/** Gives a node the material, in one slot or in all. */
function assign(editor: Editor, what: DragData, node: Id, slot?: number) {
  const all = editor.level.get(editor.level.get(node)?.mesh)?.geometry?.keys() ?? []
  const slots = slot === undefined ? [...all] : [slot]
  const values = (material: Id) => Object.fromEntries(slots.map((slot) => [`materials.${slot}`, material]))
  if (slots.length > 0)
    withAsset(editor, what, (material) => setFields(editor, [node], () => values(material)))
}

export function acceptOnViewport(editor: Editor, event: DragEvent) {
  return accept(editor, event, 'mesh', 'prefab', 'material')
}

export function dropOnViewport(editor: Editor, viewport: Viewport, event: DragEvent) {
  if (!editor.canEdit.peek()) return
  const what = acceptOnViewport(editor, event)
  const files = [...(event.dataTransfer?.files ?? [])]
  if (what?.kind === 'material') {
    const { slot, owner } = viewport.hit(event) ?? {}
    const terrain = slot ? undefined : owner?.node.terrain
    if (terrain) withAsset(editor, what, (material) => addLayer(editor, terrain, material))
    const part = slot?.owner.model?.parts[slot.owner.slots.indexOf(slot)]
    if (slot && part) assign(editor, what, slot.owner.id, part.slot)
  } else if (what) dropAt(editor, what, viewport.surfacePoint(event))
  else if (files.length > 0) inBackground(addProps(editor, files, viewport.surfacePoint(event)))
}

/** Whether an outliner row takes what is being dragged, if that is not nodes. */
export function acceptOnRow(editor: Editor, event: DragEvent): boolean {
  return accept(editor, event, 'material') !== undefined
}

/** `node` is the editor's root for a drop below the last row. */
export function dropOnRow(editor: Editor, event: DragEvent, node: Id) {
  const what = accept(editor, event, 'material')
  if (what) assign(editor, what, node)
}
