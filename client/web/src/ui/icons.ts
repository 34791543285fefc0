import * as icons from 'lucide-preact'
import type { Fields, Kind } from '../api/types'

type Plain = 'node' | 'skin' | 'animation' | 'scene' | 'override' | 'component_type'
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
} satisfies Record<Exclude<Kind, Plain>, icons.LucideIcon>

const SHAPES = {
  box: icons.Cuboid,
  ramp: icons.TriangleRight,
  stairs: icons.ChartNoAxesColumnIncreasing,
  cylinder: icons.Cylinder,
  plane: icons.Square,
}
const MARKERS = { spawn: icons.PersonStanding, point: icons.MapPin }

/** A node takes the icon of what it carries. */
export function iconOf(object: Fields | undefined, hasChildren = false): icons.LucideIcon {
  const kind = object?.kind === 'node' ? Object.keys(KINDS).find((field) => object[field]) : object?.kind
  if (object?.shape) return SHAPES[object.shape]
  if (!kind && object?.marker) return MARKERS[object.marker]
  if (!kind && object?.collider) return object.trigger ? icons.Zap : icons.SquareDashed
  return KINDS[kind ?? ''] ?? (hasChildren ? icons.Folder : icons.CircleDot)
}
