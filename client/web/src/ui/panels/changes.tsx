import type { ComponentChildren } from 'preact'
import { useState } from 'preact/hooks'
import type { ObjectChange } from '../../api/types'
import { CHANGE_KINDS, type Difference } from '../../model/difference'
import type { Editor } from '../../model/editor'
import { TRANSFORM } from '../../model/fields'
import { formatInteger, formatNumber } from '../../model/numbers'
import { fieldName, plain } from '../../model/wording'
import { activeViewport, reveal } from '../active-viewport'
import { Button } from '../controls'
import { titled } from '../inspector/inputs'
import { Value } from './values'

const FIELDS_AT_FIRST = 6
/** What says which object a new variant or override is, and not how it differs. */
const IDENTITY = ['kind', 'name', 'folder', 'base', 'instance', 'part']

/** All of a difference, a page at a time. Deletions come first. */
export function DifferenceList({ editor, difference }: { editor: Editor; difference: Difference }) {
  return CHANGE_KINDS.map((kind) => {
    const { objects, counts, next } = difference.lists.value[kind]
    if (counts[kind] === 0) return null
    return (
      <details key={kind} open>
        <summary>
          {formatInteger(counts[kind])} {kind}
        </summary>
        <ChangeList editor={editor} changes={objects} names={difference.names.value} />
        {next && <Button label={`Show more that were ${kind}`} run={() => difference.loadMore(kind)} />}
      </details>
    )
  })
}

interface Props {
  editor: Editor
  /** Of the objects that the values refer to. */
  names?: Record<string, string>
  /** A control to put before each. */
  choice?: (change: ObjectChange) => ComponentChildren
  /** What a click does, if not to show it in the viewport. */
  show?: (change: ObjectChange) => unknown
}

export function ChangeList({ changes, ...props }: Props & { changes: ObjectChange[] }) {
  return (
    <ul class="changes">
      {changes.map((change) => (
        <Change key={change.object} change={change} {...props} />
      ))}
    </ul>
  )
}

function Change({ editor, names, choice, show, change: changed }: Props & { change: ObjectChange }) {
  const { object, name, within, change, kind, authors = [], stayed, distance, restored, variant_of } = changed
  const [showsAll, setShowsAll] = useState(false)
  // A new parent brings a new transform, whose numbers are in another space than the old ones.
  const isRegrouped = changed.fields.some(({ field }) => field === 'parent')
  const hidden = stayed ? [...TRANSFORM, 'order'] : isRegrouped ? ['translation', 'order'] : []
  // Of a new object, only what it has in the place of another's values.
  const inherits = Boolean(variant_of) || kind === 'override'
  const isOverride = (field: string) =>
    inherits ? !IDENTITY.includes(field) : /^(materials|parameters)\./.test(field)
  const fields = changed.fields.filter(({ field }) =>
    change === 'added' ? isOverride(field) : !hidden.includes(field),
  )
  const deed = stayed ? 'regrouped' : restored ? 'brought back' : change
  const shown = showsAll ? fields : fields.slice(0, FIELDS_AT_FIRST)
  const inViewport = () =>
    change === 'deleted' ? activeViewport.peek()?.frameDeleted(object) : reveal(editor, [object])
  const value = (field: string, value: unknown) => (
    <Value editor={editor} field={field} value={value} names={names} />
  )
  return (
    <li>
      {choice?.(changed)}
      <button onClick={() => (show ?? inViewport)(changed)}>
        <span class={`dot ${change}`} />
        <span class="name">{plain(within ? `${name} in ${within}` : name)}</span>
        <span class="faint name">
          {kind && !['node', 'override', 'level'].includes(kind) && `${kind.replace('_', ' ')} `}
          {variant_of && `variant of ${plain(variant_of)} `}
          {deed}
          {authors.length > 0 && ` by ${authors.join(', ')}`}
          {!stayed && distance
            ? `, ${formatNumber(Number(distance.toPrecision(2)))} m from where it was`
            : ''}
        </span>
      </button>
      {shown.map(({ field, before, after, author }) => (
        <p key={field}>
          <span class="faint">{titled(fieldName(field))}</span>
          {field === 'order' ? (
            'changed'
          ) : change === 'added' ? (
            value(field, after)
          ) : (
            <>
              {value(field, before)}→{value(field, after)}
            </>
          )}
          {authors.length > 1 && author && <span class="faint">({author})</span>}
        </p>
      ))}
      {shown.length < fields.length && (
        <Button label={`Show all ${fields.length} fields`} run={() => setShowsAll(true)} />
      )}
    </li>
  )
}
