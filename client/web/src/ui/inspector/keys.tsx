// Maps and structs whose keys are fields of their own, so that each merges and is overridden by itself.

import { useState } from 'preact/hooks'
import type { Declaration, Fields, Values } from '../../api/types'
import { setFields } from '../../model/actions'
import { settings } from '../../model/editor'
import { blankOf, memberOf, read } from '../../model/fields'
import { Section } from '../controls'
import { NewKey } from './control'
import { FieldRow, type Subject } from './field'
import { titled } from './inputs'
import { shaderProperties } from './materials'

export function keysOf(objects: Fields[], path: string): string[] {
  return [...new Set(objects.flatMap((object) => Object.keys(read(object, path) ?? {})))]
}

interface Props {
  subject: Subject
  path: string
  field: Declaration
}

/** A component's map or struct. */
export function KeyRows({ subject, path, label, field }: Props & { label: string }) {
  const { editor, ids, objects, isReadOnly } = subject
  // A map has no empty places, so a reference's key waits here until it has a value.
  const [waiting, setWaiting] = useState<string[]>([])
  const isMap = field.type === 'map'
  const given = Object.keys((field.default as Values | undefined) ?? {})
  const keys = isMap
    ? [...new Set([...given, ...keysOf(objects, path), ...waiting])]
    : Object.keys(field.members!)
  const add = (key: string) => {
    if (field.of!.type === 'reference') setWaiting([key])
    else setFields(editor, ids, () => ({ [`${path}.${key}`]: blankOf(field.of!) }))
  }
  return (
    <div class="keys">
      <h4>{label}</h4>
      {keys.map((key) => (
        <FieldRow
          key={key}
          subject={subject}
          path={`${path}.${key}`}
          label={`${label} ${key}`}
          shownLabel={isMap ? key : titled(key)}
          field={memberOf(field, key)}
          isRemovable={isMap && objects.some((object) => read(object, `${path}.${key}`) !== undefined)}
        />
      ))}
      {isMap && !isReadOnly && <NewKey label={`New key of ${label}`} taken={keys} add={add} />}
    </div>
  )
}

/** A built-in map, such as `extras`. */
export function Entries({ subject, path, field }: Props) {
  const { editor, ids, objects, isReadOnly } = subject
  const shown = new Set(shaderProperties(editor, objects).map(({ path }) => path))
  const keys = keysOf(objects, path).filter((key) => !shown.has(`${path}.${key}`))
  // A road's keys only put its points in order.
  if (path === 'path') keys.sort()
  const canAdd = !isReadOnly && settings.isAdvanced.value && path === 'extras'
  if (keys.length === 0 && !canAdd) return null
  return (
    <Section title={titled(path)}>
      {keys.map((key, index) => (
        <FieldRow
          key={key}
          subject={subject}
          path={`${path}.${key}`}
          label={path === 'path' ? `Point ${index + 1}` : key}
          field={field.of!}
          isRemovable
        />
      ))}
      {canAdd && (
        <NewKey
          label="New key"
          taken={keys}
          add={(key) => setFields(editor, ids, () => ({ [`${path}.${key}`]: '' }))}
        />
      )}
    </Section>
  )
}
