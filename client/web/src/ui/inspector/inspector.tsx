import * as icons from 'lucide-preact'
import { newId } from '../../api/json'
import { type Declaration, type Fields, type Id, LEVEL_ID, type Values } from '../../api/types'
import { operate, revertOverrides, setFields } from '../../model/actions'
import { type Editor, settings } from '../../model/editor'
import { fieldsOf, read, update } from '../../model/fields'
import { count } from '../../model/messages'
import { activeViewport } from '../active-viewport'
import { Button, Glyph, Menu, Problem, Prompt, Section } from '../controls'
import { iconOf } from '../icons'
import { ActionButton } from '../shortcuts'
import { FieldRow, type Subject, useSubject } from './field'
import { titled } from './inputs'

/** A node's slots whose materials show below it. */
const MATERIALS_SHOWN = 4
/** In basic mode these show only once they are set. */
const OPTIONAL = ['light', 'camera', 'prefab', 'base', 'shader', 'editor_only', 'budget', 'terrain']

const keysOf = (objects: Fields[], path: string) => [
  ...new Set(objects.flatMap((object) => Object.keys(read(object, path) ?? {}))),
]

/** The selection's fields or, with nothing selected, the level's own. */
export function Inspector({ editor }: { editor: Editor }) {
  const { level } = editor
  void level.treeVersion.value
  void level.assetVersion.value
  const selected = editor.selected()
  const active = level.get(selected.at(-1))
  const ids = active ? selected.filter((id) => level.get(id)?.kind === active.kind) : [LEVEL_ID]
  const lockHolder = ids.map((id) => editor.lockedBy(id)).find(Boolean)
  const { isAdvanced } = settings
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
        <Button
          label="Advanced"
          pressed={isAdvanced.value}
          run={() => (isAdvanced.value = !isAdvanced.value)}
        />
        {active && <Operations editor={editor} id={ids.at(-1)!} active={active} />}
      </header>
      {lockHolder && <Problem text={`${lockHolder} has this locked. It can be edited when they let go.`} />}
      <Group editor={editor} ids={ids} title={active ? titled(active.kind) : 'Level'} withLinks />
      {!active && <p class="note">Click something in the viewport or the outliner to inspect it.</p>}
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
  const isBasic = (name: string, { hint, kind }: Declaration) =>
    hint !== 'advanced' &&
    (isSet(name) || !(OPTIONAL.includes(name) || (kind === 'texture' && name !== 'base_color_texture')))
  const isShown = ([name, field]: [string, Declaration]) =>
    field.hint !== 'hidden' &&
    (settings.isAdvanced.value || isBasic(name, field)) &&
    !(name === 'prefab' && isSet('part'))
  const fields = fieldsOf(session.schema, kind).filter(isShown)

  const linked = (pick: (object: Fields) => (Id | undefined)[]) =>
    [...new Set(objects.flatMap(pick))].filter((id) => level.get(id)) as Id[]
  const materials = linked((node) => Object.values({ ...level.get(node.mesh)?.materials, ...node.materials }))
  const links = [
    linked(({ light }) => [light]),
    linked(({ camera }) => [camera]),
    linked(({ terrain }) => [terrain]),
    ...(materials.length > MATERIALS_SHOWN ? [] : materials.map((id) => [id])),
  ]
  return (
    <>
      <Section title={title}>
        {fields
          .filter(([, { type }]) => type !== 'map')
          .map(([name, field]) => (
            <FieldRow key={name} subject={subject} path={name} label={titled(name)} field={field} />
          ))}
        <Slots subject={subject} />
        <ShaderProperties subject={subject} />
        {error && <Problem text={`Who set these fields cannot be shown. ${error}`} />}
      </Section>
      {kind === 'node' && <Components subject={subject} />}
      {fields
        .filter(([name, { type }]) => type === 'map' && !['materials', 'components'].includes(name))
        .map(([name, field]) => (
          <Entries key={name} subject={subject} name={name} field={field} />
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

function Slots({ subject }: { subject: Subject }) {
  const { level } = subject.editor
  const meshOf = (object: Fields) => (object.kind === 'mesh' ? object : level.get(object.mesh))
  const slots = subject.objects.reduce(
    (least, object) => Math.min(least, meshOf(object)?.geometry?.length ?? 0),
    Infinity,
  )
  return Array.from({ length: slots }, (_, slot) => (
    <FieldRow
      key={slot}
      subject={subject}
      path={`materials.${slot}`}
      label={slots > 1 ? `Material ${slot + 1}` : 'Material'}
      field={{ type: 'reference', kind: 'material' }}
      inherited={(object) => level.get(object.mesh)?.materials?.[slot]}
    />
  ))
}

function ShaderProperties({ subject }: { subject: Subject }) {
  const { level, session } = subject.editor
  const shaders = new Set(subject.objects.map(({ shader }) => shader as Id | undefined))
  const properties = (shaders.size === 1 && level.get([...shaders][0])?.properties) || {}
  const builtIn = new Set(fieldsOf(session.schema, 'material').map(([name]) => name))
  return Object.entries(properties as Record<string, Declaration>)
    .filter(([name, { hint }]) => hint !== 'hidden' && !builtIn.has(name))
    .map(([name, field]) => {
      const map = { boolean: 'keywords', reference: 'textures' }[field.type] ?? 'values'
      return (
        <FieldRow key={name} subject={subject} path={`${map}.${name}`} label={titled(name)} field={field} />
      )
    })
}

function Components({ subject }: { subject: Subject }) {
  const { editor, ids, objects, isReadOnly } = subject
  const types = new Map(
    Array.from(editor.level.assets('component_type'), (id) => [editor.level.title(id), editor.level.get(id)]),
  )
  const held = keysOf(objects, 'components').filter((name) =>
    objects.every((object) => read(object, `components.${name}`)),
  )
  const offered = new Map(
    editor.plugins.available.value.flatMap(({ components }) => Object.entries(components)),
  )
  const others = [...new Set([...types.keys(), ...offered.keys()])].filter((name) => !held.includes(name))
  const set = (name: string, value: Values | null) => {
    const lacking = ids.filter((_, index) => !value || !read(objects[index], `components.${name}`))
    const values = { [`components.${name}`]: value }
    if (!value || types.has(name)) return setFields(editor, lacking, () => values)
    // A plugin's type is copied into the level with its first use.
    const type = {
      id: newId(),
      kind: 'component_type' as const,
      set: { name, properties: offered.get(name) },
    }
    const updates = lacking.map((id) => update(id, editor.level.get(id)!, values))
    editor.session.submit([{ op: 'add', ...type }, ...updates], { targets: [type.id, ...lacking] })
  }
  return (
    <>
      {held.map((name) => (
        <Section
          key={name}
          title={titled(name)}
          tools={
            !isReadOnly && <Button label={`Remove ${name}`} icon={icons.X} run={() => set(name, null)} />
          }
        >
          {Object.entries((types.get(name)?.properties ?? {}) as Record<string, Declaration>).map(
            ([property, field]) => (
              <FieldRow
                key={property}
                subject={subject}
                path={`components.${name}.${property}`}
                label={titled(property)}
                field={field}
              />
            ),
          )}
        </Section>
      ))}
      {!isReadOnly && others.length > 0 && (
        <div class="section">
          <Menu label="Add a component" text="Add a component" icon={icons.Plus}>
            {others.map((name) => (
              <Button key={name} label={titled(name)} run={() => set(name, {})} />
            ))}
          </Menu>
        </div>
      )}
    </>
  )
}

/** A map field, key by key. */
function Entries({ subject, name, field }: { subject: Subject; name: string; field: Declaration }) {
  const { editor, ids, objects, isReadOnly } = subject
  const keys = keysOf(objects, name)
  const material = new Map(fieldsOf(editor.session.schema, 'material'))
  // A node's parameters are material fields, and have their types.
  const declared = (key: string) =>
    name === 'parameters' ? material.get(key.replace(/^\d+\./, '')) : undefined
  const add = (key: string) => {
    if (keys.includes(key)) return Promise.reject(new Error(`There is a key ${key} already.`))
    setFields(editor, ids, () => ({ [`${name}.${key}`]: declared(key)?.default ?? '' }))
    return Promise.resolve()
  }
  const canAdd = !isReadOnly && settings.isAdvanced.value && ['extras', 'parameters'].includes(name)
  if (keys.length === 0 && !canAdd) return null
  return (
    <Section title={titled(name)}>
      {keys.map((key) => (
        <FieldRow
          key={key}
          subject={subject}
          path={`${name}.${key}`}
          label={key}
          field={{ ...(declared(key) ?? field.of!), default: undefined }}
          isRemovable
        />
      ))}
      {canAdd && (
        <Prompt
          label={name === 'parameters' ? 'Material field, such as roughness' : 'New key'}
          action="Add"
          submit={add}
        />
      )}
    </Section>
  )
}
