import { useSignal } from '@preact/signals'
import { useMemo, useRef, useState } from 'preact/hooks'
import type { Choices, RequestAction, Review, ReviewQuery, ReviewRequest } from '../../api/types'
import { link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { STATES, type Unsent, hasEnded, unsentKey } from '../../model/requests'
import { loadSetting, saveSetting } from '../../model/storage'
import { listed, plain } from '../../model/wording'
import { Avatar, Button, Empty, Problem, Section } from '../controls'
import { useLoaded } from '../hooks'
import { Decision } from './decision'
import { Checks, Cost, Threads } from './evidence'
import { countsText } from './reviewing'
import { Work } from './work'
import '../../styles/requests.css'

const SUMMARY = { most: 3, comma: '; ', and: '; ' }

/** All that a reviewer needs of one request. */
export function RequestPage({ editor, id }: { editor: Editor; id: number }) {
  const { session } = editor
  const key = unsentKey(session, id)
  const unsent = useSignal(useMemo(() => loadSetting<Unsent | null>(key) ?? { text: '' }, [key]))
  const keep = (change: Partial<Unsent>) => saveSetting(key, (unsent.value = { ...unsent.peek(), ...change }))
  const [author, setAuthor] = useState<string>()
  const [round, setRound] = useState(0)
  /** The listing that the reviewer has had before them. Another is not approved unseen. */
  const [read, setRead] = useState<string>()
  const news = editor.discussion.news('request')
  /** The revision of the work that the page first showed. */
  const seen = useRef<number | undefined>(undefined)
  const wasApproved = useRef(false)
  // The discussion can be read even if the branch has gone. Any edit of the level may outdate an approval.
  const stored = useLoaded(
    () => session.api.json<ReviewRequest>(`/requests/${id}`),
    [round, news, wasApproved.current && editor.history.revision.value],
  )
  wasApproved.current = Boolean(stored.value?.outcome)
  const own = stored.value && hasEnded(stored.value) ? undefined : unsent.value.choices
  const post = (query: ReviewQuery) => session.api.json<Review>(`/requests/${id}/review`, { body: query })
  const load = async () => {
    const review = await post({ choices: own, seen: seen.current, limit: 1 })
    seen.current ??= review.after.revision
    const { revision, outcome, request } = review
    const same = { choices: own ?? request.choices, revision }
    return { review, result: { ...same, outcome }, ask: (query: ReviewQuery) => post({ ...query, ...same }) }
  }
  const loaded = useLoaded(load, [own, round, news, stored.value?.state === 'outdated'])
  const review = loaded.value?.review
  const request = review?.request ?? stored.value
  if (!request) {
    return (
      <div class="request-page">
        {stored.error ? <Problem text={stored.error} /> : <Empty title="Opening the request" />}
      </div>
    )
  }
  if (review && !loaded.isLoading && read === undefined) setRead(review.listing)
  const isUnread = review && read !== undefined && read !== review.listing && !hasEnded(request)
  const choices = own ?? request.choices
  const changeChoices = (change: (latest: Choices) => Choices) =>
    keep({ choices: change(unsent.peek().choices ?? request.choices) })
  const choose = session.may('approve') && !hasEnded(request) ? changeChoices : undefined
  const reviewing = loaded.value && { editor, ...loaded.value, choices, choose, author }
  const step = async (action: RequestAction) => {
    const { text } = unsent.peek()
    const at = review && String(review.after.revision + review.newer)
    try {
      await session.api.json(`/requests/${id}`, {
        body: { action, text, choices, outcome: review?.outcome, at },
      })
      if (unsent.peek().text === text) keep({ text: '' })
      if (action === 'approve' || action === 'want_changes') keep({ choices: undefined })
      if (action === 'update') setRead(undefined)
      // A step marks the request's items in the inbox as read.
      session.inboxChanges.value++
    } finally {
      setRound(round + 1)
    }
  }
  return (
    <div class="request-page">
      <div>
        <header>
          <h2>{request.title}</h2>
          <span class={`chip ${request.state}`} role="status" aria-label="State">
            {STATES[request.state]}
          </span>
          <span class="gap" />
          <a class="button worded" href={link({ level: session.name })}>
            Back to {session.name}
          </a>
        </header>
        {reviewing && <Work {...reviewing} />}
        {!review &&
          (loaded.error ? <Problem text={loaded.error} /> : <Empty title="Working out the changes" />)}
      </div>
      <aside>
        <Decision
          {...{ session, request, review, step }}
          hasOwnChoices={own !== undefined}
          isCurrent={Boolean(review) && !loaded.isLoading && !isUnread}
          confirmReading={isUnread ? () => setRead(review.listing) : undefined}
          text={unsent.value.text}
          onText={(text) => keep({ text })}
        />
        {review && reviewing && (
          <>
            <Cost {...reviewing} />
            <Checks {...reviewing} />
            <Threads {...reviewing} />
            <Section
              title="Authors"
              tools={author && <Button label="Show everyone" run={() => setAuthor(undefined)} />}
            >
              {Object.entries(review.authors).map(([name, work]) => (
                <div key={name}>
                  <button
                    class="request"
                    aria-label={name}
                    aria-pressed={name === author}
                    onClick={() => setAuthor(name === author ? undefined : name)}
                  >
                    <Avatar name={name} />
                    <span class="name">{name}</span>
                    <span class="faint">{countsText(work)}</span>
                  </button>
                  <p class="work">{plain(listed(work.summary, SUMMARY)) || 'All is left out.'}</p>
                </div>
              ))}
            </Section>
          </>
        )}
      </aside>
    </div>
  )
}
