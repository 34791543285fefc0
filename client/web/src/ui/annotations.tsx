// Lines and handles over the viewport: references, the faces of a shape, the ruler and what a drag snaps to.

import { useMemo } from 'preact/hooks'
import { Vector3 } from 'three'
import type { Id } from '../api/types'
import { settings } from '../model/editor'
import { formatNumber } from '../model/numbers'
import type { LevelScene } from '../scene/level-scene'
import type { Spot } from '../viewport/lens'
import type { OverlayProps } from './active-viewport'
import { classes } from './controls'

/** Of those that have nothing to do with the selection. */
const MOST_REFERENCES = 300
const AXES = ['x', 'y', 'z']

const metres = (length: number) => `${formatNumber(Number(length.toFixed(3)))} m`
const ends = ([from, to]: [Spot, Spot]) => ({ x1: from.x, y1: from.y, x2: to.x, y2: to.y })

export function Annotations(props: OverlayProps) {
  const { viewport } = props
  void viewport.frames.value
  const snapped = viewport.gizmo.snappedTo.value
  const spot = snapped && viewport.lens.project(snapped)
  return (
    <svg class="annotations">
      <marker id="arrow" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="6" markerHeight="6" orient="auto">
        <path d="M0 0L6 3L0 6z" />
      </marker>
      {settings.showsGameplay.value && <References {...props} />}
      <Handles {...props} />
      <Measure {...props} />
      {spot && <circle class="snapped" cx={spot.x} cy={spot.y} r="6" />}
    </svg>
  )
}

/** Each node that a component names, with the name of the property. */
function referencesIn(scene: LevelScene): { from: Id; to: Id; label: string }[] {
  const found: ReturnType<typeof referencesIn> = []
  const search = (from: Id, value: unknown, path: string[]) => {
    if (typeof value === 'string' && value !== from && scene.nodes.has(value)) {
      found.push({ from, to: value, label: path[1] ?? '' })
    } else if (typeof value === 'object' && value) {
      for (const [key, inner] of Object.entries(value)) search(from, inner, [...path, key])
    }
  }
  for (const { id, node } of scene.gameplay) search(id, node.components, [])
  return found
}

function References({ editor, viewport: { scene, lens, frames } }: OverlayProps) {
  void frames.value
  const all = useMemo(() => referencesIn(scene), [scene.version])
  const selection = editor.selection.value
  const isChosen = ({ from, to }: (typeof all)[number]) =>
    [from, to].some((id) => selection.has(id) || selection.has(editor.level.get(id)?.instance ?? ''))
  const shown = new Set([...all.filter(isChosen).slice(0, MOST_REFERENCES), ...all.slice(0, MOST_REFERENCES)])
  const origin = (id: Id) => new Vector3().setFromMatrixPosition(scene.nodes.get(id)!.world)
  return [...shown].map((reference, index) => {
    const { from, to, label } = reference
    const line = scene.nodes.has(from) && scene.nodes.has(to) && lens.projectLine(origin(from), origin(to))
    if (!line) return null
    const name = `${editor.level.title(from)}: ${label} is ${editor.level.title(to)}`
    return (
      <g
        key={index}
        class={classes('reference', isChosen(reference) && 'chosen')}
        role="img"
        aria-label={name}
      >
        <line {...ends(line)} marker-end="url(#arrow)" />
        {isChosen(reference) && <Label line={line} text={label} />}
      </g>
    )
  })
}

function Label({ line: [from, to], text, down = -8 }: { line: [Spot, Spot]; text: string; down?: number }) {
  return (
    <text x={(from.x + to.x) / 2} y={(from.y + to.y) / 2 + down}>
      {text}
    </text>
  )
}

function Handles({ viewport: { resizer, lens, frames } }: OverlayProps) {
  void frames.value
  const active = resizer.active.value
  return resizer.handles().map(({ axis, sign, point, metres: size }) => {
    const spot = lens.project(point)
    const isActive = axis === active?.axis && sign === active.sign
    const name = `${sign < 0 ? '-' : '+'}${AXES[axis]!.toUpperCase()} face`
    return (
      spot && (
        <g key={name} class={classes('face', AXES[axis])}>
          <circle cx={spot.x} cy={spot.y} r={isActive ? 7 : 5} role="img" aria-label={name} />
          {isActive && <Label line={[spot, spot]} text={metres(size)} down={-14} />}
        </g>
      )
    )
  })
}

function Measure({ viewport: { ruler, lens, frames } }: OverlayProps) {
  void frames.value
  const measured = ruler.line.value
  const line = measured && lens.projectLine(measured.start, measured.end)
  if (!line) return null
  const parts = measured.delta(new Vector3()).toArray().map(Math.abs)
  const along = parts.flatMap((part, axis) =>
    part < 0.0005 ? [] : `${AXES[axis]!.toUpperCase()} ${metres(part)}`,
  )
  return (
    <g class="ruler" role="status" aria-label="Distance">
      <line {...ends(line)} />
      {line.map(({ x, y }, index) => (
        <circle key={index} cx={x} cy={y} r="3.5" />
      ))}
      <Label line={line} text={metres(measured.distance())} />
      {along.length > 1 && <Label line={line} text={along.join(' · ')} down={18} />}
    </g>
  )
}
