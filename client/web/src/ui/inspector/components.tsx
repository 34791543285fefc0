// What a node can be given: the built-in shape, collider and marker, and the level's own components.

import * as icons from 'lucide-preact'
import { newId } from '../../api/json'
import type { Declaration, Fields, Id, Values } from '../../api/types'
import { setFields } from '../../model/actions'
import { fieldsOf, read, update } from '../../model/fields'
import { showMessage } from '../../model/messages'
import { drawnBounds, fittedCollider } from '../../scene/fitting'
import { activeViewport } from '../active-viewport'
import { Button, Menu, Section } from '../controls'
import { FieldRow, type Subject } from './field'
import { titled } from './inputs'
import { KeyRows, keysOf } from './keys'
import { Slots } from './materials'

/** Each is a field of the node, and its section has the fields whose `when` names it. */
const BUILT_IN = ['shape', 'collider', 'marker']
const PLACEHOLDERS: Record<string, string> = { steps: 'Automatic', collider_mesh: 'What it draws' }

/** The built-in component that a node's field belongs to. */
export function componentOf(name: string, { when = {} }: Declaration): string | undefined {
  return BUILT_IN.find((component) => component === name || component in when)
}

function boundsOf(id: Id) {
  const viewport = activeViewport.peek()
  viewport?.update()
  return viewport ? drawnBounds(viewport.scene.assets, id) : undefined
}

function fitted(type: unknown, id: Id): Values {
  const bounds = boundsOf(id)
  return bounds ? fittedCollider(type, bounds) : {}
}

/** A component that comes from the prefab can only be taken out there. */
function canRemove({ editor, ids, isReadOnly }: Subject, path: string): boolean {
  const isInherited = (id: Id) =>
    Object.keys(editor.level.sources.get(id) ?? {}).some((it) => it === path || it.startsWith(`${path}.`))
  return !isReadOnly && !ids.some(isInherited)
}

interface Props {
  subject: Subject
  /** The node's fields that are to be shown. */
  fields: [string, Declaration][]
}

export function Components({ subject, fields }: Props) {
  const { editor, objects, isReadOnly } = subject
  const { level, plugins } = editor
  const isHeld = (path: string) => objects.every((object) => read(object, path))
  const types = new Map(Array.from(level.assets('component_type'), (id) => [level.title(id), level.get(id)!]))
  const offered = new Map(plugins.available.value.flatMap(({ components }) => Object.entries(components)))
  const held = keysOf(objects, 'components').filter((name) => isHeld(`components.${name}`))
  const others = [...new Set([...types.keys(), ...offered.keys()])].filter((name) => !held.includes(name))

  const lacking = (path: string) => subject.ids.filter((_, index) => !read(objects[index], path))
  const addCollider = (collider: string, more?: Values) =>
    setFields(editor, lacking('collider'), (_, id) => ({ collider, ...fitted(collider, id), ...more }))
  const addMarker = (marker: string) => setFields(editor, lacking('marker'), () => ({ marker }))
  const add = (name: string) => {
    const [ids, values] = [lacking(`components.${name}`), { [`components.${name}`]: {} }]
    if (types.has(name)) return setFields(editor, ids, () => values)
    // A plugin's type is copied into the level with its first use.
    const type = {
      id: newId(),
      kind: 'component_type' as const,
      set: { name, properties: offered.get(name) },
    }
    const updates = ids.map((id) => update(id, level.get(id)!, values))
    editor.session.submit([{ op: 'add', ...type }, ...updates], { targets: [type.id, ...ids] })
  }
  const declared = new Map(fieldsOf(editor.session.schema, 'node'))
  const choices = (name: string) => (isHeld(name) ? [] : (declared.get(name)?.values ?? []))
  const additions: (readonly [string, () => void])[] = [
    ...choices('collider').map((type) => [`${titled(type)} collider`, () => addCollider(type)] as const),
    ...(isHeld('collider') ? [] : [['Trigger volume', () => addCollider('box', { trigger: true })] as const]),
    ...choices('marker').map((type) => [`${titled(type)} marker`, () => addMarker(type)] as const),
    ...others.map((name) => [titled(name), () => add(name)] as const),
  ]
  return (
    <>
      {BUILT_IN.filter(isHeld).map((name) => (
        <BuiltIn key={name} {...{ subject, fields, name }} />
      ))}
      {held.map((name) => (
        <Declared key={name} {...{ subject, name }} type={types.get(name)} />
      ))}
      {!isReadOnly && additions.length > 0 && (
        <div class="section adding">
          <Menu label="Add a component" text="Add a component" icon={icons.Plus}>
            {additions.map(([label, run], index) => (
              <Button key={index} {...{ label, run }} />
            ))}
          </Menu>
        </div>
      )}
    </>
  )
}

function BuiltIn({ subject, fields, name }: Props & { name: string }) {
  const { editor, ids, objects, isReadOnly } = subject
  const isOwn = ([other, field]: [string, Declaration]) => componentOf(other, field) === name
  const remove = () => {
    const own = fieldsOf(editor.session.schema, 'node').filter(isOwn)
    const unset = (object: Fields) => own.filter(([it]) => it in object).map(([it]) => [it, null] as const)
    setFields(editor, ids, (object) => Object.fromEntries(unset(object)))
  }
  const fit = () => {
    const drawn = ids.filter((id) => boundsOf(id)?.isEmpty() === false)
    if (drawn.length < ids.length)
      showMessage('There is nothing to fit to: the object is hidden, or draws nothing.')
    setFields(editor, drawn, ({ collider }, id) => fitted(collider, id))
  }
  const canFit =
    name === 'collider' && objects.some(({ collider }) => collider !== 'convex' && collider !== 'mesh')
  const tools = (
    <>
      {canFit && !isReadOnly && <Button label="Fit" icon={icons.Shrink} worded run={fit} />}
      {canRemove(subject, name) && <Button label={`Remove ${name}`} icon={icons.X} run={remove} />}
    </>
  )
  return (
    <Section title={titled(name)} tools={tools}>
      {fields.filter(isOwn).map(([path, field]) => (
        <FieldRow
          key={path}
          {...{ subject, path }}
          label={titled(path)}
          shownLabel={path === name ? 'Type' : titled(path.replace(`${name}_`, ''))}
          field={{ ...field, placeholder: PLACEHOLDERS[path] }}
          alongside={path === 'collider' ? fitted : undefined}
        />
      ))}
      {name === 'shape' && <Slots subject={subject} />}
    </Section>
  )
}

function Declared({ subject, name, type }: { subject: Subject; name: string; type?: Fields }) {
  const path = `components.${name}`
  const remove = () => setFields(subject.editor, subject.ids, () => ({ [path]: null }))
  const tools = canRemove(subject, path) && <Button label={`Remove ${name}`} icon={icons.X} run={remove} />
  const properties = Object.entries((type?.properties ?? {}) as Record<string, Declaration>)
  return (
    <Section title={titled(name)} tools={tools}>
      {properties.map(([property, field]) => {
        const row = { subject, field, path: `${path}.${property}`, label: titled(property) }
        const hasKeys = field.type === 'struct' || field.type === 'map'
        return hasKeys ? (
          <KeyRows key={property + subject.ids[0]} {...row} />
        ) : (
          <FieldRow key={property} {...row} />
        )
      })}
    </Section>
  )
}
