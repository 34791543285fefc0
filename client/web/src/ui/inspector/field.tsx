import { RotateCcw, X } from 'lucide-preact'
import { useRef } from 'preact/hooks'
import { same } from '../../api/json'
import type { Blame, Declaration, Fields, Id } from '../../api/types'
import { setFields } from '../../model/actions'
import type { Editor } from '../../model/editor'
import { read, written } from '../../model/fields'
import { attempt } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { colorOf } from '../../model/people'
import { Button, classes } from '../controls'
import { type Binding, Input } from './inputs'

/** The objects that a group of fields edits together. */
export interface Subject {
  editor: Editor
  ids: Id[]
  objects: Fields[]
  isReadOnly: boolean
  blame: Blame[]
}

interface Props {
  subject: Subject
  path: string
  label: string
  field: Declaration
  /** What an object shows where the field is unset, if that comes from elsewhere than the schema. */
  inherited?: (object: Fields) => unknown
  /** Whether it is a key of a map, which can be taken out. */
  isRemovable?: boolean
}

export function FieldRow({ subject, path, label, field, inherited, isRemovable }: Props) {
  const { editor, ids, objects, isReadOnly } = subject
  const { level, session, history } = editor
  const valueOf = (object: Fields) => read(object, path) ?? inherited?.(object) ?? field.default

  // The objects as they were when the author began to type or slide. A colleague's change since then
  // is one that the author has not seen, and makes a conflict.
  const seen = useRef<Map<Id, Fields> | undefined>(undefined)
  const begin = () => (seen.current ??= new Map(ids.map((id, index) => [id, objects[index]!])))
  const end = () => {
    if (seen.current) session.refresh([...seen.current.keys()])
    seen.current = undefined
  }
  const change: Binding['change'] = (make, isTrial) => {
    const before = begin()
    const values = (object: Fields) => ({ [path]: make(valueOf(object)) })
    if (isTrial) {
      const trial = ([id, object]: [Id, Fields]) => ({
        id,
        object: written(object, values(object)),
        sources: level.sources.get(id),
      })
      return level.apply(Array.from(before, trial))
    }
    const changed = [...before.keys()].filter(
      (id) => !same(values(before.get(id)!)[path], valueOf(before.get(id)!)),
    )
    setFields(editor, changed, values, before)
    end()
  }

  const overrides = (object: Fields, index: number) =>
    (object.instance ?? object.base ?? inherited?.(object)) !== undefined &&
    !['base', ...(object.base ? ['name'] : [])].includes(path) &&
    read(object, path) !== undefined &&
    !level.sources.get(ids[index]!)?.[path]
  const isOverridden = objects.some(overrides)
  const unset = () =>
    setFields(
      editor,
      ids.filter((_, index) => read(objects[index], path) !== undefined),
      () => ({ [path]: null }),
    )
  const blame = subject.blame.find((line) => line.field === path)
  return (
    <div class={classes('field', isOverridden && 'overridden')} role="group" aria-label={`${label} field`}>
      <span class="label" title={field.about ? `${label}: ${field.about}` : label}>
        <span class="name">{label}</span>
        {isOverridden && !isReadOnly && <Button label={`Revert ${label}`} icon={RotateCcw} run={unset} />}
        {isRemovable && !isOverridden && !isReadOnly && (
          <Button label={`Remove ${label}`} icon={X} run={unset} />
        )}
      </span>
      <div class="control" onInputCapture={begin} onFocusOut={end} onPointerCancel={end}>
        <Input
          editor={editor}
          field={field}
          binding={{ label, values: objects.map(valueOf), isReadOnly, change }}
        />
      </div>
      {blame && (
        <button
          class="blame"
          style={{ color: colorOf(blame.author) }}
          title={`${blame.author} · ${formatTime(blame.time)} · revision ${blame.revision}: ${blame.label}`}
          aria-label={`Set by ${blame.author} in revision ${blame.revision}`}
          onClick={() => attempt(history.seek(blame.revision))}
        />
      )}
    </div>
  )
}
