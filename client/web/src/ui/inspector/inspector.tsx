import * as icons from 'lucide-preact'
import { type Declaration, type Fields, type Id, LEVEL_ID } from '../../api/types'
import { operate, revertOverrides } from '../../model/actions'
import { type Editor, settings } from '../../model/editor'
import { applies, defaultsOf, fieldsOf } from '../../model/fields'
import { materialsOf } from '../../model/materials'
import { count } from '../../model/messages'
import { activeViewport } from '../active-viewport'
import { Button, Glyph, Menu, Problem, Section, Toggle } from '../controls'
import { iconOf } from '../icons'
import { REPLACEABLE_KINDS, askToReplace } from '../replace'
import { ActionButton } from '../shortcuts'
import { PURGEABLE_KINDS, askToPurge } from '../studio/purge'
import { SharedTerrain } from '../world/hints'
import { Components, componentOf } from './components'
import { FieldRow, useSubject } from './field'
import { titled } from './inputs'
import { Entries } from './keys'
import { LinkedBy, LinkedFrom } from './links'
import { Picture, ShaderProperties, Slots } from './materials'
import { Parameters } from './parameters'
import { PrefabTools } from './prefab'

/** A node's slots whose materials show below it. */
const MATERIALS_SHOWN = 4
/** In basic mode these show only once they are set. */
const OPTIONAL = ['light', 'camera', 'prefab', 'base', 'shader', 'editor_only', 'budget', 'terrain']
/** A node with one of these is offered no mesh in basic mode. */
const IN_PLACE_OF_MESH = ['shape', 'prefab', 'light', 'camera', 'terrain']
/** The maps that have controls of their own. */
const SPECIAL = ['materials', 'parameters', 'components']

/** The selection's fields or, with nothing selected, those of the open prefab or the level. */
export function Inspector({ editor }: { editor: Editor }) {
  const { level } = editor
  void level.treeVersion.value
  void level.assetVersion.value
  const [chosen, open] = [editor.selected(), editor.prefabs.root.value]
  const selected = chosen.length === 0 && level.get(open) ? [open] : chosen
  const active = level.get(selected.at(-1))
  const ids = active ? selected.filter((id) => level.get(id)?.kind === active.kind) : [LEVEL_ID]
  const lockHolder = ids.map((id) => editor.lockedBy(id)).find(Boolean)
  return (
    <div class="inspector">
      <header>
        <Glyph icon={iconOf(active ?? { kind: 'level' })} />
        <h2 class="name">
          {!active
            ? editor.session.name
            : ids.length > 1
              ? count(ids.length, 'object')
              : level.title(ids[0]!)}
        </h2>
        <Toggle label="Advanced" of={settings.isAdvanced} />
        {chosen.length > 0 && active && <Operations editor={editor} id={ids.at(-1)!} active={active} />}
      </header>
      {lockHolder && <Problem text={`${lockHolder} has this locked. It can be edited when they let go.`} />}
      {ids.length === 1 && (active?.prefab ?? active?.instance ?? active?.kind === 'prefab') && (
        <PrefabTools editor={editor} id={ids[0]!} />
      )}
      {ids.length === 1 && active?.terrain && (
        <SharedTerrain editor={editor} id={active.terrain} node={ids[0]} />
      )}
      <Group editor={editor} ids={ids} title={active ? titled(active.kind) : 'Level'} withLinks />
      {ids.length === 1 && active && active.kind !== 'node' && <LinkedBy editor={editor} id={ids[0]!} />}
      {chosen.length === 0 && (
        <p class="note">Click something in the viewport or the outliner to inspect it.</p>
      )}
    </div>
  )
}

function Operations({ editor, id, active }: { editor: Editor; id: Id; active: Fields }) {
  const isNode = active.kind === 'node'
  const offer = (isOffered: unknown, label: string, icon: icons.LucideIcon, run: () => void) =>
    Boolean(isOffered) && <Button label={label} icon={icon} worded run={run} />
  const edits = editor.canEdit.value
  const inherits = active.instance ?? active.prefab ?? active.base
  return (
    <Menu label="Actions" icon={icons.Ellipsis} leftward>
      <ActionButton editor={editor} name="frame" worded />
      {offer(active.camera, 'Look through it', icons.Video, () => activeViewport.value?.lookThrough(id))}
      {offer(!isNode, 'Select what uses it', icons.MousePointerClick, () =>
        editor.select(activeViewport.value?.scene.users(id) ?? []),
      )}
      {offer(active.part, "Select the prefab's own node", icons.Component, () =>
        editor.select(active.part?.slice(-1) ?? []),
      )}
      <ActionButton editor={editor} name="duplicate" worded />
      {isNode && <ActionButton editor={editor} name="group" worded />}
      {offer(edits && isNode && !active.part, 'Make a prefab', icons.Component, () =>
        operate(editor, 'make_prefab'),
      )}
      {offer(edits && ['material', 'prefab'].includes(active.kind), 'Make a variant', icons.GitFork, () =>
        operate(editor, 'make_variant'),
      )}
      {offer(
        edits && (isNode || REPLACEABLE_KINDS.includes(active.kind)),
        isNode ? 'Replace an asset in it' : 'Replace with another',
        icons.Replace,
        () => void askToReplace(editor),
      )}
      {offer(edits && active.prefab && !active.part, 'Unpack', icons.PackageOpen, () =>
        operate(editor, 'unpack'),
      )}
      {offer(
        edits && (inherits ?? (isNode && active.materials)),
        'Revert all overrides',
        icons.RotateCcw,
        () => revertOverrides(editor),
      )}
      <ActionButton editor={editor} name="remove" worded />
      {offer(
        editor.session.may('manage') && PURGEABLE_KINDS.includes(active.kind),
        'Purge from history',
        icons.Eraser,
        () => void askToPurge(editor.session.api, id),
      )}
    </Menu>
  )
}

interface GroupProps {
  editor: Editor
  ids: Id[]
  title: string
  /** Also shows the light, the camera and the materials that the objects name. */
  withLinks?: boolean
}

function Group({ editor, ids, title, withLinks }: GroupProps) {
  const { level, session } = editor
  const { subject, error } = useSubject(editor, ids)
  const { objects } = subject
  const kind = objects[0]?.kind ?? ''

  const isSet = (name: string) => objects.some((object) => object[name] !== undefined)
  const isShape = objects.every(({ shape }) => shape)
  const defaults = defaultsOf(session.schema, kind)
  const isOptional = (name: string) =>
    OPTIONAL.includes(name) || (name === 'mesh' && IN_PLACE_OF_MESH.some(isSet))
  const isBasic = (name: string, { hint }: Declaration) =>
    hint !== 'advanced' && (isSet(name) || !isOptional(name))
  const isShown = ([name, field]: [string, Declaration]) =>
    field.hint !== 'hidden' &&
    field.type !== 'blob' &&
    objects.some((object) => applies(field, object, defaults)) &&
    (settings.isAdvanced.value || isBasic(name, field)) &&
    !(name === 'prefab' && isSet('part'))
  const fields = fieldsOf(session.schema, kind).filter(isShown)

  const ofMesh = ({ mesh }: Fields) => level.get(mesh)?.weights

  const named = (pick: (object: Fields) => (Id | undefined)[]) =>
    [...new Set(objects.flatMap(pick))].filter((id) => level.get(id)) as Id[]
  const materials = named((node) => materialsOf(level, node))
  const links = [
    named(({ light }) => [light]),
    named(({ camera }) => [camera]),
    named(({ terrain }) => [terrain]),
    ...(materials.length > MATERIALS_SHOWN ? [] : materials.map((id) => [id])),
  ]
  return (
    <>
      <Section title={title}>
        <LinkedFrom editor={editor} ids={ids} />
        {fields
          .filter(([name, field]) => field.type !== 'map' && !componentOf(name, field))
          .map(([name, field]) => (
            <FieldRow
              key={name}
              subject={subject}
              path={name}
              label={titled(name)}
              field={field}
              inherited={name === 'weights' && kind === 'node' ? ofMesh : undefined}
            />
          ))}
        {kind === 'texture' && <Picture subject={subject} />}
        {!isShape && <Slots subject={subject} />}
        <ShaderProperties subject={subject} />
        {error && <Problem text={`Who set these fields cannot be shown. ${error}`} />}
      </Section>
      {kind === 'node' && <Components subject={subject} fields={fields} />}
      {kind === 'node' && <Parameters subject={subject} />}
      {fields
        .filter(([name, { type }]) => type === 'map' && !SPECIAL.includes(name))
        .map(([name, field]) => (
          <Entries key={name} subject={subject} path={name} field={field} />
        ))}
      {withLinks &&
        links
          .filter((group) => group.length > 0)
          .map((group, index) => (
            <Group
              key={index}
              editor={editor}
              ids={group}
              title={`${titled(level.get(group[0])!.kind)} · ${group.length > 1 ? group.length : level.title(group[0]!)}`}
            />
          ))}
    </>
  )
}
