import { BadgeCheck } from 'lucide-preact'
import { useState } from 'preact/hooks'
import { PROFILES, approve, profile } from '../../model/approvals'
import type { Editor } from '../../model/editor'
import { count, inBackground, showMessage } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { Button, Prompt, Select } from '../controls'
import type { LoadedStanding } from '../milestones'

export function ProfileChoice() {
  return (
    <Select
      label="Profile"
      value={profile.value}
      options={PROFILES}
      choose={(name) => (profile.value = name)}
    />
  )
}

interface Props extends LoadedStanding {
  editor: Editor
  revision: number
}

/** Whether a revision may ship in the chosen profile. */
export function ApprovalStatus({ editor, revision, standing, error }: Props) {
  const { history, session } = editor
  if (!standing) {
    return (
      <p class="verdict">
        <BadgeCheck />{' '}
        {error ? `Its approvals could not be loaded: ${error}` : 'Its approvals are not known yet.'}
      </p>
    )
  }
  const { own, earlier, later, purged } = standing
  const withdraw = async (id: number) => {
    await session.api.json(`/approvals/${id}/withdraw`, { body: {} })
    showMessage(`You have withdrawn an approval of revision ${revision} for ${profile.value}.`)
  }
  const since = earlier
    ? `${count(revision - earlier.revision, 'edit')} since ${earlier.author} approved ${earlier.revision}.`
    : ''
  return (
    <>
      {own.map(({ id, author, time, note, content }) => (
        <p key={id} class="verdict approved" title={`Cooked content ${content}`}>
          <BadgeCheck />
          Approved by {author} for {profile.value}, {formatTime(time)}
          {note && `: ${note}`}
          {session.may('approve') && <Button label="Withdraw" run={() => withdraw(id)} />}
        </p>
      ))}
      {own.length === 0 && (
        <p class="verdict">
          <BadgeCheck />
          Not approved for {profile.value}. {since}
          {earlier && <Button label="Show" run={() => (history.since.value = earlier.revision)} />}
        </p>
      )}
      {own.length === 0 && purged && (
        <p class="verdict">{purged} was purged from this revision after it was approved. Approve it again.</p>
      )}
      {later && (
        <p class="verdict">
          The later revision {later.revision} is approved for {profile.value}.
        </p>
      )}
    </>
  )
}

/** Approves the revision that shows. It stops following the present as soon as someone reaches for it. */
export function ApprovalForm({ editor, standing }: LoadedStanding & { editor: Editor }) {
  const { history, session } = editor
  const [pointedAt, setPointedAt] = useState<number>()
  const [hasPaused, setPaused] = useState(false)
  const revision = history.at.value ?? pointedAt ?? history.revision.value
  const name = session.welcome.value?.name
  if (!session.may('approve') || standing?.own.some(({ author }) => author === name)) return null
  const pause = () => {
    if (history.at.peek() !== null) return
    setPaused(true)
    inBackground(history.seek(revision))
  }
  const submit = async (note: string) => {
    const approval = await approve(session, revision, note)
    showMessage(`Revision ${approval.revision} is approved for ${approval.profile}.`)
    if (hasPaused && history.at.peek() === revision) inBackground(history.seek(null))
    setPaused(false)
    setPointedAt(undefined)
  }
  return (
    <div
      onPointerEnter={() => setPointedAt(revision)}
      onPointerLeave={() => setPointedAt(undefined)}
      onFocusIn={pause}
    >
      <Prompt label="Note" action={`Approve ${revision}`} isOptional submit={submit} />
    </div>
  )
}
