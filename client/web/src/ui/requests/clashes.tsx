import { Eye } from 'lucide-preact'
import { Vector3 } from 'three'
import type { Conflict } from '../../api/types'
import { link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { errorText } from '../../model/messages'
import { formatNumber } from '../../model/numbers'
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
  /** The number of the one whose picture shows, and how to choose another. */
  pictured?: [number | undefined, (clash: number | undefined) => void]
}

function metresApart(...[a, b]: unknown[]): string {
  const [from, to] = [a, b].map((value) => new Vector3(...((value ?? []) as number[])))
  return formatNumber(Number(from!.distanceTo(to!).toPrecision(2)))
}

/** Where a level and its branch have both changed, with the value of each. */
export function Clashes({ editor, clashes, sides: [level, branch], names, taken, choose, pictured }: Props) {
  return editor.session.reports.changes(clashes).map(({ type, what, why, by, writes }) => {
    const { id, object, name, field, value, theirs, author, clash } = writes[0]!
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
    // A dry run's conflicts would be the caller's own, so only a review knows who wrote the branch's side.
    const artist = taken && author
    const named = (side: string, person?: string | null) => (person ? `${side} (${person})` : side)
    const [ours, branchSide] = [named(level, by ?? clash?.by), named(branch, artist)]
    const titles = {
      field: `${plain(name)} · ${titled(fieldName(field))}`,
      structure: errorText(what),
      yielded: `${plain(name)} comes back`,
    }
    const title = titles[type]
    const cause =
      type === 'yielded'
        ? `Deleted in ${ours}, and changed or used in ${branchSide}`
        : `In ${branchSide}. But in ${level}, ${why}`
    const apart = field === 'translation' && metresApart(value, theirs)
    return (
      <article key={id} class="conflict clash" aria-label={title}>
        <a href={link({ level, selection: [object] })} target="_blank" title={`Show it in ${level}`}>
          <b>{title}</b>
        </a>
        {type === 'field' && field !== 'order' ? (
          <dl>
            <dt>{ours}</dt>
            <dd>
              <Value editor={editor} field={field} value={theirs} names={names} />
            </dd>
            <dt>{branchSide}</dt>
            <dd>
              <Value editor={editor} field={field} value={value} names={names} />
            </dd>
            {apart && <dt>{apart} m apart</dt>}
          </dl>
        ) : (
          <p class="faint">{cause}.</p>
        )}
        <div class="buttons">
          {type === 'yielded' ? side('Keep it', false) : side(`Keep ${level}’s`, false)}
          {type === 'yielded' ? side('Delete it', true) : side(`Take ${branch}’s`, true)}
          {pictured && (
            <Button
              label="Show its picture"
              icon={Eye}
              pressed={pictured[0] === id}
              run={() => pictured[1](pictured[0] === id ? undefined : id)}
            />
          )}
        </div>
      </article>
    )
  })
}
