import * as icons from 'lucide-preact'
import { useEffect, useRef } from 'preact/hooks'
import type { WorldTool } from '../../model/tool-state'
import { addTerrainFrom } from '../../model/heightmap'
import { addTerrain } from '../../model/world-actions'
import { Button, Empty, Glyph, Problem, Select } from '../controls'
import { chooseFile } from '../files'
import { ACTIONS } from '../shortcuts'
import { SharedTerrain } from './hints'
import type { Props } from './parts'
import { QUESTIONS } from './questions'
import { Scatters } from './scatter'
import { Paint, Roads, Sculpt } from './terrain'

const ON_TERRAIN = { sculpt: Sculpt, paint: Paint, road: Roads }
const WARNINGS_SHOWN = 3

/** The settings of the active world tool, in the inspector's place. */
export function WorldPanel({ editor, tool }: Props & { tool: WorldTool }) {
  const { toolState, level, world } = editor
  const [terrains, terrain] = [toolState.terrains.value, toolState.terrain.value]
  const Body = tool !== 'scatter' && ON_TERRAIN[tool]
  useSelectedTerrain({ editor })
  return (
    <div class="inspector">
      <header>
        <Glyph icon={ACTIONS[tool].icon} />
        <h2 class="name">{ACTIONS[tool].label}</h2>
        {terrains.length > 1 && (
          <Select
            label="Terrain"
            value={terrain}
            options={terrains}
            title={(id) => level.title(id)}
            choose={(id) => (toolState.chosen.terrain.value = id)}
          />
        )}
      </header>
      {world.shown.value.manifest.warnings.slice(0, WARNINGS_SHOWN).map((text) => (
        <Problem key={text} text={text} />
      ))}
      {terrain && <SharedTerrain editor={editor} id={terrain} />}
      {!Body ? (
        <Scatters editor={editor} />
      ) : terrain ? (
        <Body editor={editor} terrain={terrain} />
      ) : (
        <Empty icon={icons.MountainSnow} title="This level has no terrain">
          <NewTerrain editor={editor} />
        </Empty>
      )}
    </div>
  )
}

/** A terrain that is selected, or duplicated, while a tool is in hand becomes the one to work on. */
function useSelectedTerrain({ editor }: Props) {
  const selected = editor.level.get(editor.selected().at(-1))?.terrain
  const last = useRef(selected)
  useEffect(() => {
    if (selected && selected !== last.current) editor.toolState.chosen.terrain.value = selected
    last.current = selected
  }, [selected])
}

export function NewTerrain({ editor }: Props) {
  const upload = () => chooseFile((file) => addTerrainFrom(editor, file, QUESTIONS))
  return (
    <>
      <Button label="Flat terrain" icon={icons.MountainSnow} worded run={() => addTerrain(editor)} />
      <Button label="Terrain from a heightmap" icon={icons.Upload} worded run={upload} />
    </>
  )
}
