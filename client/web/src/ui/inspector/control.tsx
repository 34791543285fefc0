// Chooses the control for each type in the schema, and builds lists, maps and structs from their parts.

import { Plus, X } from 'lucide-preact'
import { useState } from 'preact/hooks'
import { parseExactly } from '../../api/json'
import type { Declaration, Values } from '../../api/types'
import type { Editor } from '../../model/editor'
import { blankOf, memberOf } from '../../model/fields'
import { Button, Prompt } from '../controls'
import { type Binding, MIXED, common, inner } from './binding'
import { Checkbox, Choice, Typed, titled } from './inputs'
import { ColorInput, NumberInput, RotationInput, Slider, VectorInput } from './numbers'
import { Reference } from './reference'

/** A longer list shows the rest on request. */
const ITEMS_SHOWN = 12

interface Props<Value = unknown> {
  editor: Editor
  field: Declaration
  binding: Binding<Value>
}

export function Control({ editor, field, binding }: Props) {
  const as = <Value,>() => binding as Binding<Value>
  switch (field.type) {
    case 'boolean':
      return <Checkbox binding={binding} />
    case 'integer':
    case 'number':
      return ['slider', 'logarithmic'].includes(field.hint ?? '') ? (
        <Slider binding={as()} field={field} />
      ) : (
        <NumberInput binding={as()} field={field} />
      )
    case 'vector':
      return <VectorInput binding={as()} field={field} />
    case 'rotation':
      return <RotationInput binding={as()} />
    case 'color':
      return <ColorInput binding={as()} size={field.size ?? 4} />
    case 'text':
      return <Typed binding={as<string>()} format={String} parse={String} />
    case 'enum':
      return <Choice binding={as()} options={() => field.values ?? []} title={(it) => titled(it || 'None')} />
    case 'reference':
      return <Reference editor={editor} binding={as()} field={field} />
    case 'list':
      return <Items editor={editor} binding={as()} field={field} />
    case 'struct':
    case 'map':
      return <Members editor={editor} binding={as()} field={field} />
    default:
      return <Typed binding={binding} format={(value) => JSON.stringify(value)} parse={parseJson} />
  }
}

function parseJson(text: string): unknown {
  try {
    return text.trim() === '' ? null : parseExactly(text)
  } catch {
    throw new Error(`${text} is not JSON. Text needs quotes, as in "door".`)
  }
}

function Member({ label, isRemovable, ...props }: Props & { label: string; isRemovable?: boolean }) {
  const { binding } = props
  return (
    <div class="member">
      <span class="faint">{label}</span>
      <div class="control">
        <Control {...props} />
      </div>
      {isRemovable && !binding.isReadOnly && (
        <Button label={`Remove ${binding.label}`} icon={X} run={() => binding.change(() => null)} />
      )}
    </div>
  )
}

function Items({ editor, field, binding }: Props<unknown[] | undefined>) {
  const [showsAll, setShowsAll] = useState(false)
  const item = field.of!
  const length = common(binding.values.map((list = []) => list.length))
  if (length === undefined) return <span class="faint">{MIXED}</span>
  const at = (index: number, label: string) => {
    const put = (list: unknown[] = [], value: unknown) =>
      value === null ? list.toSpliced(index, 1) : list.toSpliced(index, 1, value)
    return inner(binding, label, (list) => list?.[index], put)
  }
  const next = at(length, 'new')
  const shown = showsAll ? length : Math.min(length, ITEMS_SHOWN)
  return (
    <div class="members items">
      {Array.from({ length: shown }, (_, index) => String(index + 1)).map((label, index) => (
        <Member key={index} {...{ editor, label }} field={item} binding={at(index, label)} isRemovable />
      ))}
      {shown < length && <Button label={`Show all ${length}`} run={() => setShowsAll(true)} />}
      {binding.isReadOnly ? (
        length === 0 && <span class="faint">None</span>
      ) : item.type === 'reference' ? (
        // A list has no empty places, so a reference is chosen first and then added.
        <Member label="+" editor={editor} field={{ ...item, placeholder: 'Add…' }} binding={next} />
      ) : (
        <Button label={`Add to ${binding.label}`} icon={Plus} run={() => next.change(() => blankOf(item))} />
      )}
    </div>
  )
}

function Members({ editor, field, binding }: Props<Values | undefined>) {
  const [waiting, setWaiting] = useState<string[]>([])
  const isMap = field.type === 'map'
  const held = binding.values.flatMap((map = {}) => Object.keys(map))
  const keys = new Set(isMap ? [...held, ...waiting] : Object.keys(field.members ?? {}))
  const at = (key: string) => {
    const put = (whole: Values | undefined, part: unknown) => {
      const entries = Object.entries({ ...whole, [key]: part }).filter(([, value]) => value !== null)
      return Object.fromEntries(entries)
    }
    return inner(binding, key, (whole) => whole?.[key] ?? memberOf(field, key).default, put)
  }
  const add = (key: string) =>
    field.of!.type === 'reference' ? setWaiting([key]) : at(key).change(() => blankOf(field.of!))
  return (
    <div class="members">
      {Array.from(keys, (key) => (
        <Member
          key={key}
          label={isMap ? key : titled(key)}
          editor={editor}
          field={memberOf(field, key)}
          binding={at(key)}
          isRemovable={isMap && held.includes(key)}
        />
      ))}
      {isMap && !binding.isReadOnly && (
        <NewKey label={`New key of ${binding.label}`} taken={[...keys]} add={add} />
      )}
    </div>
  )
}

export function NewKey({
  label,
  taken,
  add,
}: {
  label: string
  taken: string[]
  add: (key: string) => void
}) {
  const submit = (key: string) =>
    taken.includes(key)
      ? Promise.reject(new Error(`There is a key ${key} already.`))
      : Promise.resolve(add(key))
  return <Prompt label={label} action="Add" submit={submit} />
}
