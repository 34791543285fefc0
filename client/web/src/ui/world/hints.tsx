// What the world tools say when something will not look as its author expects, each with a way out.

import type { ComponentChildren } from 'preact'
import type { Id, Values } from '../../api/types'
import { setFields } from '../../model/actions'
import { count } from '../../model/messages'
import { type Hint, fieldHints, instanceCount, ruleHints } from '../../model/scatter-hints'
import { paintRoad, unshareTerrain } from '../../model/world-actions'
import { activeViewport } from '../active-viewport'
import { Button } from '../controls'
import { useLoaded } from '../hooks'
import type { Editor } from '../../model/editor'

/** The world rests this long before the server is asked why a scatter is empty. */
const REST_MS = 300
const NODES_NAMED = 4

interface Props {
  editor: Editor
  id: Id
}

function Caution({ text, children }: { text: string; children?: ComponentChildren }) {
  return (
    <div class="caution" role="note">
      <p>{text}</p>
      {children && <div class="buttons">{children}</div>}
    </div>
  )
}

/** Says that several nodes place a terrain. With `node`, only that one is offered a copy. */
export function SharedTerrain({ editor, id, node }: Props & { node?: Id }) {
  const { level, toolState } = editor
  void level.version.value
  const isInLevel = (node: Id) => level.get(level.ancestors(node).at(-1) ?? node)?.kind === 'node'
  const nameOf = (node: Id) => level.title(level.get(node)?.instance ?? node)
  const nodes = toolState
    .nodesOf(id)
    .filter(isInLevel)
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b)))
  if (nodes.length < 2) return null
  const named = nodes.slice(0, NODES_NAMED).map(nameOf)
  const names = new Intl.ListFormat('en').format(
    nodes.length > NODES_NAMED ? [...named, count(nodes.length - NODES_NAMED, 'other')] : named,
  )
  const own = (node ? [node] : nodes).filter((node) => !level.get(node)?.instance)
  const advice = own.length === 0 ? ' Unpack an instance to give it a copy of its own.' : ''
  return (
    <Caution
      text={`${names} share the terrain ${level.title(id)}, so a stroke on one changes them all.${advice}`}
    >
      {editor.canEdit.value &&
        own.length > 0 &&
        own
          .slice(0, NODES_NAMED)
          .map((node) => (
            <Button
              key={node}
              label={`Give ${level.title(node)} its own copy`}
              run={() => unshareTerrain(editor, node)}
            />
          ))}
    </Caution>
  )
}

export function ScatterHints({ editor, id }: Props) {
  const { level, world, session } = editor
  void level.version.value
  const [scatter, shown] = [level.get(id)!, world.shown.value]
  const isPainted = Boolean(scatter.coverage) || level.members(id, 'stroke').length > 0
  const isGrown = instanceCount(shown.manifest, id) > 0
  const known = [...fieldHints(editor, scatter), ...(isGrown ? drawingHints({ editor, id }) : [])]
  const isSettled = session.status.value === 'online' && !world.isBusy.value
  // The panel itself says when there is nothing to scatter, and when a limit is passed.
  const isExplained =
    !scatter.sources?.length ||
    shown.manifest.warnings.length > 0 ||
    known.some(({ isHarmless }) => !isHarmless)
  const asks = isPainted && !isGrown && !isExplained && isSettled
  const asked = useLoaded(
    async (signal) => (asks ? ruleHints(editor, id, signal) : []),
    [asks, scatter, shown.manifest.revision],
    REST_MS,
  )
  return [...known, ...(asks && !asked.isLoading ? (asked.value ?? []) : [])].map(({ text, fix }) => (
    <Caution key={text} text={text}>
      {fix && <Button label={fix.label} run={() => setFields(editor, [id], () => fix.set)} />}
    </Caution>
  ))
}

/** Why instances that have grown cannot be seen. */
function drawingHints({ editor: { level }, id }: Props): Hint[] {
  const viewport = activeViewport.value
  void viewport?.frames.value
  if (!viewport || viewport.isLoading.value) return []
  const { parent, height_offset: offset = 0, max_scale: scale = 1 } = level.get(id) as Values
  const placed = [...viewport.scene.landscape.scatters.values()].find(({ outline }) => outline.id === id)
  if (!placed) return parent ? [{ text: 'Its terrain is hidden.' }] : []
  const models = placed.models.filter(({ parts }) => parts.length > 0)
  if (models.length === 0) return [{ text: 'What it scatters has no mesh or shape that is visible.' }]
  if (Number(offset) >= 0 || models.some(({ top }) => Number(offset) + top * Number(scale) > 0)) return []
  const fix = { label: 'Clear the offset', set: { height_offset: null } }
  return [{ text: 'Its height offset puts every instance below the surface.', fix }]
}

export function RoadHint({ editor, id }: Props) {
  const { level, toolState } = editor
  const layer = level.get(id)?.layer
  if (toolState.members('layer').indexOf(layer ?? '') > 0) return null
  return (
    <Caution text="This road has no layer of its own, so it may look like the ground around it.">
      <Button label="Give it a surface" run={() => paintRoad(editor, id)} />
    </Caution>
  )
}
