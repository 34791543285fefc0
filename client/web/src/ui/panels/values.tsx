import { Color } from 'three'
import type { ObjectChange } from '../../api/types'
import type { Editor } from '../../model/editor'
import { formatNumber } from '../../model/numbers'
import { reveal } from '../active-viewport'
import { titled } from '../inspector/inputs'

const LISTED = 200
const FIELDS_LISTED = 6

/** A field's value in a few characters. */
export function Value({ editor, field, value }: { editor: Editor; field: string; value: unknown }) {
  const brief = (value: unknown): string => {
    if (value === null || value === undefined) return 'unset'
    if (typeof value === 'number') return formatNumber(value)
    if (typeof value === 'string') return editor.level.objects.has(value) ? editor.level.title(value) : value
    return Array.isArray(value) ? value.map(brief).join(', ') : JSON.stringify(value)
  }
  const kinds = Object.values(editor.session.schema.kinds)
  const isColor = Array.isArray(value) && kinds.some(({ fields }) => fields[field]?.type === 'color')
  const color = isColor ? `#${new Color().fromArray(value as number[]).getHexString()}` : undefined
  return (
    <span class="value" title={brief(value).slice(0, 2000)}>
      {color && <span class="swatch" style={{ background: color }} />}
      {color ?? brief(value).slice(0, 200)}
    </span>
  )
}

export function ChangeList({
  editor,
  changes,
  isCut,
}: {
  editor: Editor
  changes: ObjectChange[]
  isCut?: boolean
}) {
  return (
    <ul class="changes">
      {changes.slice(0, LISTED).map(({ object, name, change, fields }) => (
        <li key={object}>
          <button onClick={() => reveal(editor, [object])}>
            <span class={`dot ${change}`} />
            <span class="name">{name}</span>
            <span class="faint">{change}</span>
          </button>
          {change === 'changed' &&
            fields.slice(0, FIELDS_LISTED).map(({ field, before, after }) => (
              <p key={field}>
                <span class="faint">{titled(field)}</span>
                <Value editor={editor} field={field} value={before} />→
                <Value editor={editor} field={field} value={after} />
              </p>
            ))}
        </li>
      ))}
      {(isCut || changes.length > LISTED) && (
        <li class="note">
          There are more. <code>setdress diff</code> lists them all.
        </li>
      )}
    </ul>
  )
}
