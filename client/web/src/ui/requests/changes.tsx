// A request's changes: folded into groups, and one by one.

import { ChevronDown, ChevronRight } from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { ChangeGroup, ObjectChange, Review, ReviewQuery } from '../../api/types'
import { inBackground } from '../../model/messages'
import { formatInteger } from '../../model/numbers'
import { withLeftOut } from '../../model/requests'
import { listed, plain } from '../../model/wording'
import { Button, Problem } from '../controls'
import { useLoaded } from '../hooks'
import { ChangeList } from '../panels/changes'
import { type Reviewing, linkToResult } from './reviewing'

const PAGE = 100
/** The server's limit on one page. */
const MOST = 100_000

export const everyone = (names: string[]) => listed(names, { most: names.length })
export const groupText = ({ authors, text }: ChangeGroup) =>
  plain(`${everyone(authors) || 'Someone'} ${text}`)

/** One line for like changes, with one tick. It opens into the changes themselves. */
export function Group({ area, index, ...reviewing }: Reviewing & { area: number; index: number }) {
  const { review, ask, choose } = reviewing
  const group = review.areas[area]!.groups[index]!
  const total = group.counts.added + group.counts.changed + group.counts.deleted
  const [isOpen, setOpen] = useState(false)
  /** What the reviewer has ticked shows until the review has caught up. */
  const [ticked, setTicked] = useState<{ isKept: boolean; review: Review }>()
  const query = { area, group: index }
  const chooseAll = async (isKept: boolean) => {
    setTicked({ isKept, review })
    const objects = (await ask({ ...query, limit: MOST })).changes.map(({ object }) => object)
    choose?.((latest) => withLeftOut(latest, objects, !isKept))
  }
  const isPending = ticked?.review === review
  const Chevron = isOpen ? ChevronDown : ChevronRight
  return (
    <li>
      <div class="group">
        <input
          type="checkbox"
          aria-label={`Keep: ${groupText(group)}`}
          checked={isPending ? ticked.isKept : group.left_out < total}
          indeterminate={!isPending && group.left_out > 0 && group.left_out < total}
          disabled={!choose}
          onChange={(event) => inBackground(chooseAll(event.currentTarget.checked))}
        />
        <button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Chevron />
          <span>{groupText(group)}</span>
          {group.left_out > 0 && (
            <span class="chip">
              {group.left_out < total && `${formatInteger(group.left_out)} more`} left out
            </span>
          )}
        </button>
      </div>
      {isOpen && <FoundChanges {...reviewing} query={query} />}
    </li>
  )
}

/** Those that a query finds, a page at a time. */
export function FoundChanges({ query, ...reviewing }: Reviewing & { query: ReviewQuery }) {
  const [limit, setLimit] = useState(PAGE)
  const page = useLoaded(
    () => reviewing.ask({ ...query, limit }),
    [JSON.stringify(query), limit, reviewing.review.outcome],
  )
  if (!page.value) return page.error ? <Problem text={page.error} /> : <span class="spinner" />
  const { changes, total } = page.value
  return (
    <>
      <Changes {...reviewing} changes={changes} page={page.value} />
      {total === 0 && <p class="note">No change has that name.</p>}
      {changes.length < total && (
        <Button
          label={`Show more of ${formatInteger(total)}`}
          run={() => setLimit(Math.min(4 * limit, MOST))}
        />
      )}
    </>
  )
}

/** Each with its tick. `page` has their names and places. */
export function Changes({
  changes,
  page,
  ...reviewing
}: Reviewing & { changes: ObjectChange[]; page: Review }) {
  const { editor, review, choices, choose } = reviewing
  const { names, places } = page
  const leftOut = new Set(choices.leave_out)
  const choice = ({ object, name }: ObjectChange) => (
    <input
      type="checkbox"
      aria-label={`Keep the change to ${plain(name)}`}
      title={object in review.also_left_out ? 'Your other choices keep it from landing' : 'Keep this change'}
      checked={!leftOut.has(object) && !(object in review.also_left_out)}
      disabled={!choose || object in review.also_left_out}
      onChange={({ currentTarget: { checked } }) =>
        choose?.((latest) => withLeftOut(latest, [object], !checked))
      }
    />
  )
  const show = ({ object }: ObjectChange) => open(linkToResult(reviewing, places[object], [object]))
  return <ChangeList {...{ editor, changes, names, choice, show }} />
}
