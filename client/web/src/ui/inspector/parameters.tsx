import { Plus } from 'lucide-preact'
import type { Declaration, Fields } from '../../api/types'
import { setFields } from '../../model/actions'
import { settings } from '../../model/editor'
import { blankOf, fieldsOf, read } from '../../model/fields'
import { materialsOf } from '../../model/materials'
import { Button, Menu, Section } from '../controls'
import { FieldRow, type Subject } from './field'
import { titled } from './inputs'
import { keysOf } from './keys'
import { shaderProperties } from './materials'

const OFFERED = ['number', 'color', 'vector']

/** The fields of its materials, and the values of their shaders, that a node overrides for itself alone. */
export function Parameters({ subject }: { subject: Subject }) {
  const { editor, ids, objects, isReadOnly } = subject
  const { level, session } = editor
  const keys = keysOf(objects, 'parameters')
  const canAdd = !isReadOnly && settings.isAdvanced.value
  if (keys.length === 0 && !canAdd) return null

  const existing = (node: Fields) => materialsOf(level, node).flatMap((id) => level.get(id) ?? [])
  const own = existing(objects.at(-1)!).flatMap((material) => shaderProperties(editor, [material]))
  const declared = new Map([
    ...fieldsOf(session.schema, 'material'),
    ...own.map((it) => [it.path, it.field] as const),
  ])
  const others = [...declared].filter(([name, { type }]) => OFFERED.includes(type) && !keys.includes(name))
  const labelOf = (name: string) => titled(name.replace(/^values\./, ''))
  // It starts as the material has it, so that nothing changes until it is edited.
  const add = (name: string, field: Declaration) =>
    setFields(editor, ids, (node) => ({
      [`parameters.${name}`]: read(existing(node)[0], name) ?? blankOf(field),
    }))
  const menu = canAdd && (
    <Menu label="Add a parameter" icon={Plus} leftward>
      {others.map(([name, field]) => (
        <Button key={name} label={labelOf(name)} run={() => add(name, field)} />
      ))}
    </Menu>
  )
  return (
    <Section title="Material parameters" tools={menu}>
      {keys.map((key) => {
        const [, slot, name = key] = /^(\d+)\.(.*)/.exec(key) ?? []
        return (
          <FieldRow
            key={key}
            subject={subject}
            path={`parameters.${key}`}
            label={`${labelOf(name)} ${slot ? `of material ${Number(slot) + 1}` : 'here'}`}
            field={declared.get(name) ?? { type: 'json' }}
            isRemovable
          />
        )
      })}
    </Section>
  )
}
