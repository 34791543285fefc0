import { parseChanges } from '../api/json'
import type { Changes, ResultQuery, Review, ReviewRequest } from '../api/types'
import { Difference } from './difference'
import { updatesOf } from './level'
import { type Unsent, hasEnded, unsentKey } from './requests'
import type { Session } from './session'
import { loadSetting } from './storage'

/** What a review request would make of the level. It is no revision, and a page shows it in the place of any. */
export interface RequestResult {
  request: ReviewRequest
  /** Names just this result. */
  query: ResultQuery
  difference: Difference
}

/** Has the session's level show a result from now on. It fails unless this browser's choices give that `outcome`. */
export async function showResult(
  session: Session,
  id: number,
  revision: number,
  outcome: string,
): Promise<RequestResult> {
  const { api, mirror, level } = session
  const request = await api.json<ReviewRequest>(`/requests/${id}`)
  const own = hasEnded(request) ? undefined : loadSetting<Unsent>(unsentKey(session, id))?.choices
  const choices = own ?? request.choices
  const query = { choices, revision, outcome }
  const read = async (response: Promise<Response>) =>
    parseChanges<Changes>(await (await response).text(), (changes) => changes)
  const [changes, { after }] = await Promise.all([
    read(api.fetch(`/requests/${id}/changes`, { body: query })),
    api.json<Review>(`/requests/${id}/review`, { body: { choices, revision, limit: 1 } }),
  ])
  const from = mirror.freeze()
  mirror.showPast(updatesOf(await read(api.fetch('/changes', { query: { from, to: changes.revision } }))))
  const updates = updatesOf(changes)
  const back = updates.map(({ id }) => ({ id, object: level.get(id) }))
  session.downloads.branch = session.client.level(after.name)
  mirror.showPast(updates)
  return { request, query, difference: Difference.unlisted(api, changes.revision, level, back) }
}
