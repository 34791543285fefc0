import { signal } from '@preact/signals'
import type { Id } from '../api/types'
import type { Editor } from '../model/editor'
import type { Viewport } from '../viewport/viewport'

/** The open level's viewport, for the panels and shortcuts that act on it. There is none without WebGL. */
export const activeViewport = signal<Viewport | null>(null)

/** Selects objects, and frames those that are in the scene. */
export function reveal(editor: Editor, ids: Id[]) {
  editor.select(ids)
  const nodes = editor.level.topmost(ids)
  if (nodes.length > 0) activeViewport.peek()?.frame(nodes)
}

/** Of all that is laid over the viewport. */
export interface OverlayProps {
  editor: Editor
  viewport: Viewport
}
