import { useSignal } from '@preact/signals'
import { useMemo, useState } from 'preact/hooks'
import type { Choices, RequestAction, Review, ReviewQuery } from '../../api/types'
import { link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { count } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { STATES, STEPS, withTaken } from '../../model/requests'
import { loadSetting, saveSetting } from '../../model/storage'
import { listed, plain } from '../../model/wording'
import { CommentBox } from '../comment-box'
import { Avatar, Button, Empty, Problem, Section } from '../controls'
import { useLoaded } from '../hooks'
import { AreaCard, countsText } from './areas'
import { Clashes } from './clashes'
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
  const ask = (query: ReviewQuery) => session.api.json<Review>(`/requests/${id}/review`, { body: query })
  const own = unsent.value.choices
  const loaded = useLoaded(() => ask({ choices: own, limit: 1 }), [own, round, editor.review.news('request')])
  // An update while the page is open is not approved unseen.
  const [read, setRead] = useState<number>()
  const review = loaded.value
  if (!review) {
    return (
      <div class="request-page">
        {loaded.error ? <Problem text={loaded.error} /> : <Empty title="Working out the changes" />}
      </div>
    )
  }
  const { request, after, clashes, names } = review
  if (read === undefined) setRead(request.revision)
  const isUnread = (read ?? request.revision) !== request.revision
  const hasEnded = request.state === 'done' || request.state === 'closed'
  const mayJudge = session.may('approve') && !hasEnded
  const choices = (mayJudge && own) || request.choices
  const choose = mayJudge ? (choices: Choices) => keep({ choices }) : undefined
  const isBranch = 'branch' in request.subject
  const step = async (action: RequestAction) => {
    const body = {
      action,
      text: unsent.peek().text,
      choices,
      outcome: review.outcome,
      at: String(after.revision + review.newer),
    }
    try {
      const { revision } = await session.api.json<Review['request']>(`/requests/${id}`, { body })
      keep({ text: '', choices: action === 'comment' ? own : undefined })
      if (action === 'update') setRead(revision)
    } finally {
      setRound(round + 1)
    }
  }
  const isOwn = request.steps[0]?.author === name
  const isStale = request.state === 'approved' && !own && request.outcome !== review.outcome
  const leftOut = (choices.leave_out?.length ?? 0) + Object.keys(review.also_left_out).length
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
        <p class="faint">
          Request {id}:{' '}
          {isBranch
            ? `${after.name} up to revision ${after.revision}, into ${session.name}`
            : `revisions ${review.before.revision + 1} to ${after.revision}`}
          . {countsText(review.counts)}.
        </p>
        {loaded.error && <Problem text={loaded.error} />}
        {isUnread && (
          <p class="problem" role="alert">
            It has been updated to revision {request.revision} since you opened it.
            <Button label="I have looked again" run={() => setRead(request.revision)} />
          </p>
        )}
        {isStale && (
          <Problem
            text={`${session.name} has changed where this would since it was approved. It must be approved again.`}
          />
        )}
        {clashes.length > 0 && (
          <Section
            title="Changed on both sides"
            tools={
              choose &&
              clashes.length > 1 && (
                <>
                  <Button
                    label={`Keep all of ${session.name}’s`}
                    run={() => choose(withTaken(choices, clashes, false))}
                  />
                  <Button
                    label={`Take all of ${after.name}’s`}
                    run={() => choose(withTaken(choices, clashes, true))}
                  />
                </>
              )
            }
          >
            <div class="clashes">
              <Clashes {...{ editor, clashes, names, choices, choose }} sides={[session.name, after.name]} />
            </div>
          </Section>
        )}
        {review.areas.map(
          (area, index) =>
            (!author || area.authors.includes(author)) && (
              <AreaCard
                key={`${index} ${after.revision}`}
                {...{ editor, review, ask, choices, choose, author, index }}
              />
            ),
        )}
      </div>
      <aside>
        <Section title="Decision">
          {request.steps.map(({ action, author, time, text, revision }, index) => (
            <div key={index} class="step">
              <p>
                <Avatar name={author} /> <b>{author}</b> {STEPS[action]} {revision}{' '}
                <span class="faint">{formatTime(time)}</span>
              </p>
              {text && <p class="text">{text}</p>}
            </div>
          ))}
          {leftOut > 0 && (
            <p class="note">
              {count(leftOut, 'change')} {isBranch ? 'left out' : 'to take back'}
              {Object.keys(review.also_left_out).length > 0 &&
                `, with ${plain(listed(Object.values(review.also_left_out)))}`}
              .
            </p>
          )}
          {session.may('comment') && (
            <CommentBox
              api={session.api}
              label="Your note"
              action="Comment"
              text={unsent.value.text}
              onText={(text) => keep({ text })}
              submit={() => step('comment')}
            />
          )}
          {session.may('comment') && !hasEnded && (
            <div class="buttons">
              {request.state === 'approved' && !isStale && !own && (
                <Button
                  label={isBranch ? `Merge into ${session.name}` : 'Take them back'}
                  primary
                  run={() => step('merge')}
                />
              )}
              {mayJudge &&
                (!isOwn || session.may('manage')) &&
                (request.state !== 'approved' || isStale || own) && (
                  <Button
                    label={`Approve ${request.revision}`}
                    primary
                    disabled={loaded.isLoading || isUnread}
                    run={() => step('approve')}
                  />
                )}
              {mayJudge && <Button label="Ask for changes" run={() => step('want_changes')} />}
              {review.newer > 0 && (
                <Button label={`Add the ${count(review.newer, 'later edit')}`} run={() => step('update')} />
              )}
              {(mayJudge || isOwn) && <Button label="Close" run={() => step('close')} />}
            </div>
          )}
        </Section>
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
        <Checks client={session.client} review={review} />
        <Threads client={session.client} review={review} />
      </aside>
    </div>
  )
}
