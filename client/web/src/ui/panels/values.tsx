import { Color } from 'three'
import type { ObjectChange } from '../../api/types'
import type { Editor } from '../../model/editor'
import { declarationOf, fieldName, plain, valueText } from '../../model/wording'
import { reveal } from '../active-viewport'
import { titled } from '../inspector/inputs'

const LISTED = 200
const FIELDS_LISTED = 6

/** A field's value in a few characters. */
export function Value({ editor, field, value }: { editor: Editor; field: string; value: unknown }) {
  const declared = declarationOf(editor.level, editor.session.schema, field)
  value ??= declared?.default
  const text = field === 'parent' && !value ? 'the top level' : valueText(editor.level, value, declared)
  const isColor = Array.isArray(value) && declared?.type === 'color'
  const color = isColor ? `#${new Color().fromArray(value as number[]).getHexString()}` : undefined
  return (
    <span class="value" title={text.slice(0, 2000)}>
      {color && <span class="swatch" style={{ background: color }} />}
      {color ?? text.slice(0, 200)}
    </span>
  )
}

function FieldChange({
  editor,
  change: { field, before, after },
}: {
  editor: Editor
  change: ObjectChange['fields'][0]
}) {
  return (
    <p>
      <span class="faint">{titled(fieldName(field))}</span>
      {field === 'order' ? (
        'changed'
      ) : (
        <>
          <Value editor={editor} field={field} value={before} />→
          <Value editor={editor} field={field} value={after} />
        </>
      )}
    </p>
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
            <span class="name">{plain(name)}</span>
            <span class="faint">{change}</span>
          </button>
          {change === 'changed' &&
            fields
              .slice(0, FIELDS_LISTED)
              .map((it) => <FieldChange key={it.field} editor={editor} change={it} />)}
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
