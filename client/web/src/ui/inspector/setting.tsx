import { useRef } from 'preact/hooks'
import type { Declaration } from '../../api/types'
import type { Editor } from '../../model/editor'
import { type Binding, Input } from './inputs'

interface Props<Value> {
  editor: Editor
  label: string
  field: Declaration
  value: Value
  /** `isPreview` while a slider or a number is still being dragged. */
  set: (value: Value, isPreview?: boolean) => void
  isReadOnly?: boolean
}

/** A row like a field's, for a value that is not one: a brush's radius, or a plugin's parameter. */
export function Setting<Value>({ editor, label, field, value, set, isReadOnly = false }: Props<Value>) {
  // Each step of a drag counts from where it began.
  const before = useRef<{ value: Value } | undefined>(undefined)
  const change: Binding['change'] = (make, isPreview) => {
    const old = (before.current ??= { value }).value
    if (!isPreview) before.current = undefined
    set((make(old) ?? field.default) as Value, isPreview)
  }
  return (
    <div class="field" role="group" aria-label={`${label} field`}>
      <span class="label" title={field.about ? `${label}: ${field.about}` : label}>
        <span class="name">{label}</span>
      </span>
      <div class="control">
        <Input editor={editor} field={field} binding={{ label, values: [value], isReadOnly, change }} />
      </div>
    </div>
  )
}
