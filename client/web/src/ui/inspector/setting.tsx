import { useRef } from 'preact/hooks'
import type { Declaration } from '../../api/types'
import type { Editor } from '../../model/editor'
import type { Binding } from './binding'
import { Row } from './row'

interface Props<Value> {
  editor: Editor
  label: string
  field: Declaration
  value: Value
  /** `isPreview` while a slider or a number is still being dragged. */
  set: (value: Value, isPreview?: boolean) => void
  /** Takes back the previews of a drag that is given up. Without it, the value from before is set again. */
  cancel?: () => void
  isReadOnly?: boolean
}

/** A row like a field's, for a value that is not one: a brush's radius, or a plugin's parameter. */
export function Setting<Value>({
  editor,
  label,
  field,
  value,
  set,
  cancel,
  isReadOnly = false,
}: Props<Value>) {
  // Each step of a drag counts from where it began.
  const before = useRef<{ value: Value } | undefined>(undefined)
  const change: Binding['change'] = (make, isPreview) => {
    const old = (before.current ??= { value }).value
    if (!isPreview) before.current = undefined
    set((make(old, '') ?? field.default) as Value, isPreview)
  }
  const giveUp = () => {
    const old = before.current
    before.current = undefined
    if (old && cancel) cancel()
    else if (old) set(old.value)
  }
  const binding = { label, values: [value], owners: [''], isReadOnly, change, cancel: giveUp }
  return <Row {...{ editor, field, binding }} />
}
