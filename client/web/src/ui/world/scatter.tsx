import * as icons from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { Declaration, Id } from '../../api/types'
import type { Exception, InstanceName } from '../../api/world'
import { setFields } from '../../model/actions'
import { count } from '../../model/messages'
import { formatInteger } from '../../model/numbers'
import { instanceCount } from '../../model/scatter-hints'
import {
  addScatter,
  editInstances,
  exceptionOf,
  removeInstance,
  setException,
} from '../../model/world-actions'
import { activeViewport } from '../active-viewport'
import { Button, Glyph, Menu, Problem, Search, Section } from '../controls'
import { accept, withAsset } from '../dragging'
import { iconOf } from '../icons'
import { Setting } from '../inspector/setting'
import { ScatterHints } from './hints'
import { Brush, Fields, List, type Props, Strokes } from './parts'

const SOURCES_LISTED = 60
const CHANGES: [keyof Exception, string, Declaration][] = [
  ['offset', 'Offset', { type: 'vector', size: 3, default: [0, 0, 0], about: 'From where it grew.' }],
  ['turn', 'Turn', { type: 'number', unit: 'radians', default: 0 }],
  ['resize', 'Resize', { type: 'number', min: 0.001, max: 1000, default: 1 }],
]

export function Scatters({ editor }: Props) {
  const { toolState, level, world } = editor
  const [terrain, scatter] = [toolState.terrain.value, toolState.scatter.value]
  const add = (
    <Menu label="Add a scatter" icon={icons.Plus} leftward>
      {terrain && (
        <Button
          label="On the terrain"
          icon={icons.MountainSnow}
          worded
          run={() => addScatter(editor, terrain)}
        />
      )}
      <Button label="On any surface" icon={icons.Box} worded run={() => addScatter(editor)} />
    </Menu>
  )
  const tally = (id: Id) => {
    const isHidden = level.get(id)?.visible === false
    return (
      <>
        <span class="faint" title="Instances">
          {!isHidden && formatInteger(instanceCount(world.shown.value.manifest, id))}
        </span>
        <Button
          label={`${isHidden ? 'Show' : 'Hide'} ${level.title(id)}`}
          icon={isHidden ? icons.EyeOff : icons.Eye}
          run={() => setFields(editor, [id], () => ({ visible: isHidden }))}
        />
      </>
    )
  }
  return (
    <>
      <Section title="Scatters" tools={add}>
        <List
          editor={editor}
          label="Scatters"
          ids={toolState.scatters()}
          chosen={scatter}
          choose={(id) => (toolState.chosen.scatter.value = id)}
          before={(id) => <Glyph icon={level.get(id)?.parent ? icons.Trees : icons.Box} />}
          after={tally}
        />
        {!scatter && <p class="note">A scatter paints meshes and prefabs by the thousand. Add one with +.</p>}
      </Section>
      {scatter && <Scatter editor={editor} id={scatter} />}
    </>
  )
}

function Scatter({ editor, id }: Props & { id: Id }) {
  const { level } = editor
  void level.assetVersion.value
  const { parent, exceptions = {} } = level.get(id) as { parent?: Id; exceptions?: Record<string, Exception> }
  const removed = Object.keys(exceptions).filter((key) => exceptions[key]!.removed)
  const restore = () =>
    editor.session.submit([editInstances(id, level.get(id)!, removed, null)], { targets: [id] })
  const onTerrain = <Name,>(...names: Name[]) => (parent ? names : [])
  return (
    <>
      <ScatterHints key={id} editor={editor} id={id} />
      <Sources editor={editor} id={id} />
      <Brush editor={editor} tool="scatter" />
      <Section title="How it grows">
        <Fields
          editor={editor}
          id={id}
          names={[
            'name',
            ['density', 'Density per m²'],
            ...onTerrain('coverage'),
            ...[
              'gap',
              'min_scale',
              'max_scale',
              'height_offset',
              'spin',
              'tilt',
              'alignment',
              'solid',
              'seed',
            ],
          ]}
        />
      </Section>
      <Section title="Rules">
        <Fields
          editor={editor}
          id={id}
          names={[
            ...['min_slope', 'max_slope', 'min_height', 'max_height'],
            ...onTerrain<[string, string]>(
              ['layer', 'Only on layer'],
              ['avoid_layer', 'Not on layer'],
              ['min_road_distance', 'Clear of roads'],
              ['max_road_distance', 'Near roads'],
            ),
          ]}
        />
        {removed.length > 0 && (
          <Button
            label={`Bring back ${count(removed.length, 'removed instance')}`}
            icon={icons.RotateCcw}
            worded
            run={restore}
          />
        )}
      </Section>
      <Strokes editor={editor} parent={id} />
    </>
  )
}

function Sources({ editor, id }: Props & { id: Id }) {
  const { level } = editor
  const sourcesOf = (scatter = level.get(id)) => scatter?.sources ?? []
  const change = (make: (old: Id[]) => Id[]) =>
    setFields(editor, [id], (scatter) => ({ sources: make(sourcesOf(scatter)) }))
  const add = (source: Id) => change((old) => (old.includes(source) ? old : [...old, source]))
  const drop = (event: DragEvent) => {
    const what = accept(editor, event, 'mesh', 'prefab')
    if (what) withAsset(editor, what, add)
  }
  const tools = (
    <Menu label="Add a mesh or a prefab" icon={icons.Plus} leftward>
      <Models editor={editor} choose={add} />
    </Menu>
  )
  return (
    <div class="section-holder" onDragOver={(event) => accept(editor, event, 'mesh', 'prefab')} onDrop={drop}>
      <Section title="What it scatters" tools={tools}>
        <List
          editor={editor}
          label="Sources"
          ids={[...new Set(sourcesOf())]}
          choose={(source) => editor.select([source])}
          before={(source) => <Glyph icon={iconOf(level.get(source))} />}
          remove={(source) => change((old) => old.filter((other) => other !== source))}
        />
        {sourcesOf().length === 0 && (
          <p class="note target">Drag meshes or prefabs here from the content browser.</p>
        )}
      </Section>
    </div>
  )
}

function Models({ editor: { level }, choose }: Props & { choose: (id: Id) => void }) {
  const [search, setSearch] = useState('')
  const found = [...level.assets('prefab'), ...level.assets('mesh')].filter((id) =>
    level.title(id).toLowerCase().includes(search),
  )
  return (
    <>
      <Search label="Search models" onInput={setSearch} />
      {found.slice(0, SOURCES_LISTED).map((id) => (
        <Button key={id} label={level.title(id)} icon={iconOf(level.get(id))} worded run={() => choose(id)} />
      ))}
      {found.length === 0 && <p class="note">None here. Drop a model on the viewport.</p>}
    </>
  )
}

/** One scattered instance, in the inspector's place. */
export function InstancePanel({ editor, instance }: Props & { instance: InstanceName }) {
  const { level, toolState } = editor
  void level.assetVersion.value
  void activeViewport.value?.frames.value
  const [scatter, lockHolder] = [level.get(instance.scatter), editor.lockedBy(instance.scatter)]
  const [preview, setPreview] = useState<Exception>()
  const exception = preview ?? exceptionOf(scatter, instance.key)
  const isReadOnly = !editor.canEdit.value || Boolean(lockHolder) || !scatter
  const set = (changed: Exception, isPreview?: boolean) => {
    setPreview(isPreview ? changed : undefined)
    setException(editor, instance, changed, { isPreview })
  }
  const cancel = () => {
    setPreview(undefined)
    editor.world.draft([])
  }
  const open = () => {
    if (!editor.canEdit.value) return editor.select([instance.scatter])
    toolState.chosen.terrain.value = scatter?.parent ?? toolState.terrain.value
    toolState.chosen.scatter.value = instance.scatter
    editor.setTool('scatter')
  }
  return (
    <div class="inspector">
      <header>
        <Glyph icon={icons.TreePine} />
        <h2 class="name">One of {level.title(instance.scatter)}</h2>
        <Button label="Its scatter" icon={icons.Trees} worded run={open} />
      </header>
      {lockHolder && <Problem text={`${lockHolder} has this locked. It can be edited when they let go.`} />}
      {!activeViewport.value?.scene.landscape.find(instance) && (
        <p class="note">It does not grow here: the place is erased, on a road or past the terrain's edge.</p>
      )}
      <Section title="Instance">
        {CHANGES.map(([name, label, field]) => (
          <Setting
            key={name}
            {...{ editor, label, field, isReadOnly, cancel }}
            value={exception[name] ?? field.default}
            set={(value, isPreview) => set({ ...exception, [name]: value }, isPreview)}
          />
        ))}
        {!isReadOnly && (
          <div class="buttons">
            <Button label="Remove" icon={icons.Trash2} worded run={() => removeInstance(editor, instance)} />
            {Object.keys(exception).length > 0 && (
              <Button
                label="Put back"
                icon={icons.RotateCcw}
                worded
                run={() => setException(editor, instance, null)}
              />
            )}
          </div>
        )}
      </Section>
    </div>
  )
}
