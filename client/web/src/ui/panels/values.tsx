import { Color } from 'three'
import type { Editor } from '../../model/editor'
import { declarationOf, valueText } from '../../model/wording'

interface Props {
  editor: Editor
  field: string
  value: unknown
  /** For objects that the shown level may lack. */
  names?: Record<string, string>
}

/** A field's value in a few characters. */
export function Value({ editor, field, value, names }: Props) {
  const declared = declarationOf(editor.level, editor.session.schema, field)
  value ??= declared?.default
  const name = typeof value === 'string' && names && Object.hasOwn(names, value) ? names[value] : undefined
  const text =
    field === 'parent' && !value ? 'the top level' : (name ?? valueText(editor.level, value, declared))
  const isColor = Array.isArray(value) && declared?.type === 'color'
  const color = isColor ? `#${new Color().fromArray(value as number[]).getHexString()}` : undefined
  return (
    <span class="value" title={text.slice(0, 2000)}>
      {color && <span class="swatch" style={{ background: color }} />}
      {color ?? text.slice(0, 200)}
    </span>
  )
}
