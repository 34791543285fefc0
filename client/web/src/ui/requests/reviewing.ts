// What the parts of a request's page share.

import { Box3, Vector3 } from 'three'
import type { ChangeCounts, Choices, Id, ResultQuery, Review, ReviewQuery } from '../../api/types'
import { link } from '../../model/address'
import { CHANGE_KINDS } from '../../model/difference'
import type { Editor } from '../../model/editor'
import { formatInteger } from '../../model/numbers'
import { FIRST_VIEW, framing } from '../../viewport/navigation'

/** What takes a worker or a plugin waits until the reviewer has stopped ticking. */
export const REST_MS = 500
/** Around a change, so that a small one is seen in its place. */
const MARGIN_METRES = 2

export interface Reviewing {
  editor: Editor
  review: Review
  /** Names just the result that `review` is of. */
  result: ResultQuery
  /** Lists the changes of the same review. */
  ask: (query: ReviewQuery) => Promise<Review>
  /** The latest, which `review` may have yet to catch up with. */
  choices: Choices
  /** Changes them. There is none for someone who only looks. */
  choose?: (change: (latest: Choices) => Choices) => void
  author?: string
}

export function countsText(counts: ChangeCounts): string {
  const parts = CHANGE_KINDS.flatMap((kind) => (counts[kind] ? `${formatInteger(counts[kind])} ${kind}` : []))
  return parts.join(', ') || 'No changes'
}

/** To just the result that a review is of, with a box in view. */
export function linkToResult(
  { editor, review }: Reviewing,
  corners?: number[][] | null,
  selection?: Id[],
): string {
  const box = corners && new Box3(new Vector3(...corners[0]!), new Vector3(...corners[1]!))
  return link({
    level: editor.session.name,
    request: review.request.id,
    at: String(review.revision),
    outcome: review.outcome,
    camera: box ? framing(FIRST_VIEW, box.expandByScalar(MARGIN_METRES), 16 / 9) : undefined,
    selection,
  })
}
