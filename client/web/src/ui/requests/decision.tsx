import type { RequestAction, Review, ReviewRequest } from '../../api/types'
import { count, errorText } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { STEPS, hasEnded } from '../../model/requests'
import type { Session } from '../../model/session'
import { listed, plain } from '../../model/wording'
import { CommentBox } from '../comment-box'
import { Avatar, Button, Problem, Section } from '../controls'

const NAMED = 12

interface Props {
  session: Session
  request: ReviewRequest
  /** None while it is worked out, or if it cannot be. */
  review?: Review
  /** Whether the choices are new ones that have yet to be sent. */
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
  const mayMerge = request.state === 'approved' && !hasOwnChoices
  const note = (start: string, objects: Record<string, string> = {}) => {
    const names = Object.values(objects).sort()
    return (
      names.length > 0 && (
        <p class="note">
          {start}: {plain(listed(names, { most: NAMED }))}.
        </p>
      )
    )
  }
  const button = (isOffered: unknown, label: string, action: RequestAction, more = {}) =>
    Boolean(isOffered) && <Button label={label} run={() => step(action)} {...more} />
  return (
    <Section title="Decision">
      {request.steps.map(({ action, author, time, text, revision, undecided }, index) => (
        <div key={index} class="step">
          <p>
            <Avatar name={author} /> <b>{author}</b> {STEPS[action]} revision {revision}{' '}
            <span class="faint">{formatTime(time)}</span>
          </p>
          {text && <p class="text">{text}</p>}
          {undecided && (
            <p class="text faint">
              Changed again, and so to be decided anew: {plain(listed(undecided, { most: NAMED }))}.
            </p>
          )}
        </div>
      ))}
      {note(isBranch ? 'Left out' : 'To take back', review?.left_out)}
      {note('Kept from landing by the choices', review?.also_left_out)}
      {note('Only partly landing', review?.partly_left_out)}
      {confirmReading && (
        <p class="problem" role="alert">
          The changes are no longer those that you opened.
          <Button label="I have looked again" run={confirmReading} />
        </p>
      )}
      {review?.obstacle && !hasEnded(request) && <Problem text={`${errorText(plain(review.obstacle))}.`} />}
      {review && request.state === 'outdated' && (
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
            'Approve the request',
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
