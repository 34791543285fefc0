import type { RequestAction, Review, ReviewRequest } from '../../api/types'
import { count, errorText } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { STEPS, hasEnded } from '../../model/requests'
import type { Session } from '../../model/session'
import { listed, plain } from '../../model/wording'
import { CommentBox } from '../comment-box'
import { Avatar, Button, Problem, Section } from '../controls'

interface Props {
  session: Session
  request: ReviewRequest
  /** None while it is worked out, or if it cannot be. */
  review?: Review
  /** How many changes are unticked, and whether the choices are new ones that have yet to be sent. */
  leftOut: number
  hasOwnChoices: boolean
  /** Whether the page shows just what an approval would stand for. */
  isCurrent: boolean
  /** There is one while the changes are no longer those that the reviewer opened. */
  confirmReading?: () => void
  text: string
  onText: (text: string) => void
  step: (action: RequestAction) => Promise<void>
}

/** The discussion so far, and the steps that this person can take. */
export function Decision({
  session,
  request,
  review,
  leftOut,
  hasOwnChoices,
  isCurrent,
  confirmReading,
  text,
  onText,
  step,
}: Props) {
  const isBranch = 'branch' in request.subject
  const isOwn = request.steps[0]?.author === session.welcome.value?.name
  const mayJudge = session.may('approve')
  const isStale =
    request.state === 'approved' && !hasOwnChoices && review && review.outcome !== request.outcome
  const mayMerge = request.state === 'approved' && !hasOwnChoices && !isStale
  const dependants = Object.values(review?.also_left_out ?? {})
  const partly = Object.values(review?.partly_left_out ?? {})
  const button = (isOffered: unknown, label: string, action: RequestAction, more = {}) =>
    Boolean(isOffered) && <Button label={label} run={() => step(action)} {...more} />
  return (
    <Section title="Decision">
      {request.steps.map(({ action, author, time, text, revision }, index) => (
        <div key={index} class="step">
          <p>
            <Avatar name={author} /> <b>{author}</b> {STEPS[action]} revision {revision}{' '}
            <span class="faint">{formatTime(time)}</span>
          </p>
          {text && <p class="text">{text}</p>}
        </div>
      ))}
      {leftOut > 0 && (
        <p class="note">
          {count(leftOut + dependants.length, 'change')} {isBranch ? 'left out' : 'to take back'}
          {dependants.length > 0 && `, with ${plain(listed(dependants))}`}.
        </p>
      )}
      {partly.length > 0 && (
        <p class="note">Some of the change to {plain(listed(partly))} cannot land either.</p>
      )}
      {confirmReading && (
        <p class="problem" role="alert">
          The changes are no longer those that you opened.
          <Button label="I have looked again" run={confirmReading} />
        </p>
      )}
      {review?.obstacle && !hasEnded(request) && <Problem text={`${errorText(plain(review.obstacle))}.`} />}
      {isStale && (
        <Problem
          text={`Since the approval, ${session.name} has changed in the same places. It must be approved again.`}
        />
      )}
      {session.may('comment') && (
        <CommentBox
          api={session.api}
          label="Your note"
          action="Comment"
          text={text}
          onText={onText}
          submit={() => step('comment')}
        />
      )}
      {session.may('comment') && !hasEnded(request) && (
        <div class="buttons">
          {button(review && mayMerge, isBranch ? `Merge into ${session.name}` : 'Take them back', 'merge', {
            primary: true,
          })}
          {button(
            mayJudge && !mayMerge && (!isOwn || session.may('manage')),
            `Approve ${request.revision}`,
            'approve',
            {
              primary: true,
              disabled: !isCurrent,
            },
          )}
          {button(mayJudge, 'Ask for changes', 'want_changes')}
          {button(
            (mayJudge || isOwn) && review?.newer,
            `Add the ${count(review?.newer ?? 0, 'later edit')}`,
            'update',
          )}
          {button(mayJudge || isOwn, 'Close', 'close')}
        </div>
      )}
    </Section>
  )
}
