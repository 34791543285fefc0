import type { Conflict } from '../../api/types'
import { link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { errorText } from '../../model/messages'
import { fieldName, plain } from '../../model/wording'
import { Button } from '../controls'
import { titled } from '../inspector/inputs'
import { Value } from '../panels/values'
import '../../styles/requests.css'

interface Props {
  editor: Editor
  clashes: Conflict[]
  /** The names of the level and of the branch. */
  sides: [string, string]
  names?: Record<string, string>
  /** The numbers of those in which the branch's side stands. With none, there is nothing to choose. */
  taken?: number[]
  /** None for someone who only looks. */
  choose?: (clashes: Conflict[], takes: boolean) => void
}

/** Where a level and its branch have both changed, with the value of each. */
export function Clashes({ editor, clashes, sides: [level, branch], names, taken, choose }: Props) {
  return editor.session.reports.changes(clashes).map(({ type, what, why, by, writes }) => {
    const { id, object, name, field, value, theirs } = writes[0]!
    const takes = taken?.includes(id)
    const side = (label: string, isBranch: boolean) =>
      taken && (
        <Button
          label={label}
          pressed={takes === isBranch}
          disabled={!choose}
          run={() => choose?.(writes, isBranch)}
        />
      )
    const title = type === 'field' ? `${plain(name)} · ${titled(fieldName(field))}` : errorText(what)
    return (
      <article key={id} class="conflict clash" aria-label={title}>
        <a href={link({ level, selection: [object] })} target="_blank" title={`Show it in ${level}`}>
          <b>{title}</b>
        </a>
        {type === 'field' && field !== 'order' ? (
          <dl>
            <dt>{by ? `${level} (${by})` : level}</dt>
            <dd>
              <Value editor={editor} field={field} value={theirs} names={names} />
            </dd>
            <dt>{branch}</dt>
            <dd>
              <Value editor={editor} field={field} value={value} names={names} />
            </dd>
          </dl>
        ) : (
          <p class="faint">{errorText(why)}.</p>
        )}
        <div class="buttons">
          {type === 'yielded' ? side('Keep it', false) : side(`Keep ${level}’s`, false)}
          {type === 'yielded' ? side('Delete it', true) : side(`Take ${branch}’s`, true)}
        </div>
      </article>
    )
  })
}
