import * as icons from 'lucide-preact'
import { Color } from 'three'
import type { Id } from '../../api/types'
import { setFields } from '../../model/actions'
import { exportHeightmap, importHeightmap } from '../../model/heightmap'
import { IMPORTED } from '../../model/importing'
import { paintMaterial } from '../../model/materials'
import { formatNumber } from '../../model/numbers'
import { importFiles } from '../../model/transfer'
import { addLayer, hasAllLayers, paintWith, removeTerrain } from '../../model/world-actions'
import { pathOf } from '../../model/road-path'
import { removeFromRoad } from '../../viewport/tools/road'
import { Button, Menu, Section } from '../controls'
import { chooseFile } from '../files'
import { FieldRow, useSubject } from '../inspector/field'
import { RoadHint } from './hints'
import { Brush, Fields, SignalSetting, List, type Props, Strokes } from './parts'
import { QUESTIONS } from './questions'

type TerrainProps = Props & { terrain: Id }

const METRES = { type: 'number', min: -100_000, max: 100_000, unit: 'metres' }

export function Sculpt({ editor, terrain }: TerrainProps) {
  const { toolState, level } = editor
  void level.assetVersion.value
  const { columns = 257, rows = 257, spacing = 1, heightmap } = level.get(terrain) as Record<string, number>
  const sculptMode = toolState.sculptMode.value
  const upload = () => chooseFile((file) => importHeightmap(editor, file, terrain, QUESTIONS))
  const more = (
    <Menu label="Terrain actions" icon={icons.Ellipsis} leftward>
      {heightmap && (
        <Button
          label="Remove the heightmap"
          icon={icons.ImageOff}
          worded
          run={() => setFields(editor, [terrain], () => ({ heightmap: null }))}
        />
      )}
      <Button
        label="Delete the terrain"
        icon={icons.Trash2}
        worded
        run={() => removeTerrain(editor, terrain)}
      />
    </Menu>
  )
  return (
    <>
      <Brush editor={editor} tool="sculpt">
        {['raise', 'lower'].includes(sculptMode) && (
          <SignalSetting
            editor={editor}
            label="Height"
            of={toolState.height}
            field={{
              ...METRES,
              min: 0.01,
              max: 1000,
              hint: 'logarithmic',
              default: 1,
              about: 'How far one stroke goes.',
            }}
          />
        )}
        {sculptMode === 'flatten' && (
          <SignalSetting
            editor={editor}
            label="To height"
            of={toolState.flattenHeight}
            field={{ ...METRES, about: 'With none, the height where the stroke begins.' }}
          />
        )}
      </Brush>
      <Section
        title={`Terrain · ${formatNumber((columns - 1) * spacing)} × ${formatNumber((rows - 1) * spacing)} m`}
        tools={more}
      >
        <Fields
          editor={editor}
          id={terrain}
          names={['name', 'columns', 'rows', 'spacing', ...(heightmap ? ['height_range'] : [])]}
        />
        <div class="buttons">
          <Button label="Import heights" icon={icons.Upload} worded run={upload} />
          <Button
            label="Export heights"
            icon={icons.Download}
            worded
            run={() => exportHeightmap(editor, terrain)}
          />
        </div>
      </Section>
      <Strokes editor={editor} parent={terrain} />
    </>
  )
}

export function Paint({ editor, terrain }: TerrainProps) {
  const { toolState, level, session } = editor
  const [layers, layer] = [toolState.members('layer'), toolState.layer.value]
  const materialOf = (id?: Id) => level.get(id)?.material
  const swatch = (id: Id) => {
    const color = level.get(materialOf(id))?.base_color ?? [1, 1, 1]
    return <span class="swatch" style={{ background: `#${new Color().fromArray(color).getHexString()}` }} />
  }
  const makeBase = (id: Id) =>
    id === layers[0] ? (
      <span class="chip" title="It covers all that is not painted">
        base
      </span>
    ) : (
      <Button
        label={`Make ${level.title(id)} the base`}
        icon={icons.ArrowUpToLine}
        run={() => session.submit([{ op: 'reorder', id, before: layers[0] }])}
      />
    )
  const add = (
    <Button
      label="Add a layer"
      icon={icons.Plus}
      disabled={hasAllLayers(editor, terrain)}
      run={() => paintWith(editor, terrain, addLayer(editor, terrain))}
    />
  )
  const material = level.get(materialOf(layer)) && materialOf(layer)
  const upload = (material: Id) =>
    chooseFile((file) => importFiles(editor, [file], { texture: paintMaterial(level, material, IMPORTED) }))
  return (
    <>
      <Section title="Layers" tools={add}>
        <List
          editor={editor}
          label="Layers"
          ids={layers}
          chosen={layer}
          choose={(id) => (toolState.chosen.layer.value = id)}
          before={swatch}
          after={makeBase}
        />
        {layers.length < 2 && (
          <p class="note">The first layer covers everything. Add another to paint with.</p>
        )}
      </Section>
      <Brush editor={editor} tool="paint" />
      {layer && (
        <Section
          title={`Layer · ${level.title(layer)}`}
          tools={
            material && (
              <Button label="Texture from an image" icon={icons.ImagePlus} run={() => upload(material)} />
            )
          }
        >
          <Fields editor={editor} id={layer} names={['name', 'material', 'tiling']} />
          {material && (
            <Fields
              editor={editor}
              id={material}
              names={[['base_color', 'Color'], ['base_color_texture', 'Texture'], 'roughness']}
            />
          )}
        </Section>
      )}
      <Strokes editor={editor} parent={terrain} />
    </>
  )
}

export function Roads({ editor }: TerrainProps) {
  const { toolState } = editor
  const road = toolState.road.value
  const choose = (id?: Id) => {
    toolState.chosen.road.value = id
    toolState.chosen.point.value = toolState.roadStart.value = undefined
  }
  return (
    <>
      <Section title="Roads" tools={<Button label="New road" icon={icons.Plus} run={() => choose()} />}>
        <List editor={editor} label="Roads" ids={toolState.members('road')} chosen={road} choose={choose} />
        <p class="note">
          {road
            ? 'Click the ground to go on, or the line to add a point. Drag a point to move it, and with Shift to raise it. Escape ends the road.'
            : toolState.roadStart.value
              ? 'Click where the road goes next.'
              : 'Click the ground where a new road begins, or click a road to change it.'}
        </p>
      </Section>
      {road && (
        <Section title="This road">
          <Fields editor={editor} id={road} names={['name', 'width', 'shoulder', 'layer']} />
          <RoadHint editor={editor} id={road} />
        </Section>
      )}
      {road && <Point editor={editor} road={road} />}
    </>
  )
}

function Point({ editor, road }: Props & { road: Id }) {
  const { subject } = useSubject(editor, [road])
  const [path, key] = [pathOf(subject.objects[0]), editor.toolState.point.value]
  const index = path.findIndex(([own]) => own === key)
  if (index < 0) return null
  const remove = (
    <Button
      label="Remove the point"
      keys="Delete"
      icon={icons.Trash2}
      run={() => removeFromRoad(editor, road)}
    />
  )
  return (
    <Section title={`Point ${index + 1} of ${path.length}`} tools={remove}>
      <FieldRow subject={subject} path={`path.${key}`} label="Place" field={{ type: 'vector', size: 3 }} />
    </Section>
  )
}
