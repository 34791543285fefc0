import { useSignal } from '@preact/signals'
import { useMemo, useState } from 'preact/hooks'
import type { Choices, RequestAction, Review, ReviewQuery, ReviewRequest } from '../../api/types'
import { link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { STATES, hasEnded, withTaken } from '../../model/requests'
import { loadSetting, saveSetting } from '../../model/storage'
import { Avatar, Button, Empty, Problem, Section } from '../controls'
import { useLoaded } from '../hooks'
import { AreaCard, type Reviewing, countsText } from './areas'
import { Clashes } from './clashes'
import { Decision } from './decision'
import { Checks, Cost, Threads } from './evidence'
import '../../styles/requests.css'

/** What a reviewer has chosen and typed, and has yet to send. It outlives a look around the level, and a reload. */
interface Unsent {
  text: string
  choices?: Choices
}

/** All that a reviewer needs of one request. */
export function RequestPage({ editor, id }: { editor: Editor; id: number }) {
  const { session } = editor
  const { level, name } = session.welcome.peek()!
  const key = `request.${level}.${id}.${name}`
  const unsent = useSignal(useMemo(() => loadSetting<Unsent | null>(key) ?? { text: '' }, [key]))
  const keep = (change: Partial<Unsent>) => saveSetting(key, (unsent.value = { ...unsent.peek(), ...change }))
  const [author, setAuthor] = useState<string>()
  const [round, setRound] = useState(0)
  /** The listing that the reviewer has had before them. Another is not approved unseen. */
  const [read, setRead] = useState<string>()
  const news = editor.discussion.news('request')
  // The discussion can be read even if the branch has gone.
  const stored = useLoaded(() => session.api.json<ReviewRequest>(`/requests/${id}`), [round, news])
  const own = stored.value && hasEnded(stored.value) ? undefined : unsent.value.choices
  const ask = (query: ReviewQuery) => session.api.json<Review>(`/requests/${id}/review`, { body: query })
  const loaded = useLoaded(() => ask({ choices: own, limit: 1 }), [own, round, news])
  const review = loaded.value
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
  const choose =
    session.may('approve') && !hasEnded(request) ? (choices: Choices) => keep({ choices }) : undefined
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
        {review && <Work {...{ editor, review, ask, choices, choose, author }} />}
        {!review &&
          (loaded.error ? <Problem text={loaded.error} /> : <Empty title="Working out the changes" />)}
      </div>
      <aside>
        <Decision
          {...{ session, request, review, step }}
          leftOut={choices.leave_out?.length ?? 0}
          hasOwnChoices={own !== undefined}
          isCurrent={Boolean(review) && !loaded.isLoading && !isUnread}
          confirmReading={isUnread ? () => setRead(review.listing) : undefined}
          text={unsent.value.text}
          onText={(text) => keep({ text })}
        />
        {review && (
          <>
            <Section title="Authors">
              {Object.entries(review.authors).map(([name, counts]) => (
                <button
                  key={name}
                  class="request"
                  aria-label={name}
                  aria-pressed={name === author}
                  onClick={() => setAuthor(name === author ? undefined : name)}
                >
                  <Avatar name={name} />
                  <span class="name">{name}</span>
                  <span class="faint">{countsText(counts)}</span>
                </button>
              ))}
            </Section>
            <Cost client={session.client} review={review} />
            <Checks api={session.api} review={review} choices={choices} />
            <Threads client={session.client} review={review} />
          </>
        )}
      </aside>
    </div>
  )
}

/** The clashes, and then the changes area by area. */
function Work(reviewing: Reviewing) {
  const { editor, review, choices, choose, author } = reviewing
  const { request, before, after, clashes, names, taken } = review
  const level = editor.session.name
  const all = choose && clashes.length > 1 && (
    <>
      <Button label={`Keep all of ${level}’s`} run={() => choose(withTaken(choices, clashes, false))} />
      <Button label={`Take all of ${after.name}’s`} run={() => choose(withTaken(choices, clashes, true))} />
    </>
  )
  const subject =
    'branch' in request.subject
      ? `${after.name} up to revision ${after.revision}, into ${level}`
      : `revisions ${before.revision + 1} to ${after.revision}`
  return (
    <>
      <p class="faint">
        Request {request.id}: {subject}. {countsText(review.counts)}.
      </p>
      {clashes.length > 0 && (
        <Section title="Changed on both sides" tools={all}>
          <div class="clashes">
            <Clashes
              {...{ editor, clashes, names, taken }}
              sides={[level, after.name]}
              choose={choose && ((clashes, takes) => choose(withTaken(choices, clashes, takes)))}
            />
          </div>
        </Section>
      )}
      {review.areas.map(
        (area, index) =>
          (!author || area.authors.includes(author)) && (
            <AreaCard key={`${index} ${review.listing}`} {...reviewing} index={index} />
          ),
      )}
    </>
  )
}
