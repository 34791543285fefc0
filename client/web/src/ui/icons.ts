import * as icons from 'lucide-preact'
import type { Fields } from '../api/types'

const KINDS: Record<string, icons.LucideIcon> = {
  prefab: icons.Component,
  mesh: icons.Box,
  light: icons.Lightbulb,
  camera: icons.Video,
  material: icons.Palette,
  texture: icons.Image,
  shader: icons.FileCode,
  terrain: icons.MountainSnow,
  layer: icons.Layers,
  stroke: icons.Brush,
  road: icons.Route,
  scatter: icons.Trees,
  level: icons.Mountain,
}

/** A node takes the icon of what it carries. */
export function iconOf(object: Fields | undefined, hasChildren = false): icons.LucideIcon {
  const kind = object?.kind === 'node' ? Object.keys(KINDS).find((field) => object[field]) : object?.kind
  return KINDS[kind ?? ''] ?? (hasChildren ? icons.Folder : icons.CircleDot)
}
