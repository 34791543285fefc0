import { BadgeCheck, Ellipsis, Flag, History, Tag, Undo2, X } from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { Editor } from '../../model/editor'
import { inBackground, count, showMessage } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { plain } from '../../model/wording'
import { Avatar, Button, Menu, Prompt, Section, classes } from '../controls'
import { ActionButton } from '../shortcuts'
import { ChangeList } from './values'

const PAGE = 60

/** What changed, who did it, and whether it may ship. */
export function Changes({ editor }: { editor: Editor }) {
  return (
    <>
      <ApprovalStatus editor={editor} />
      <Difference editor={editor} />
      <Log editor={editor} />
    </>
  )
}

function ApprovalStatus({ editor }: { editor: Editor }) {
  const { session, history, review } = editor
  const revision = history.revision.value
  const approval = review.approvals.value.findLast((approval) => approval.revision <= revision)
  const approve = async (note: string) => {
    await review.approve(revision, note)
    showMessage(`Revision ${revision} is approved.`)
  }
  const tag = session.may('comment') && (
    <Menu label="Tag this revision" icon={Tag} leftward stays>
      <Prompt label="Name of the tag" action="Tag" focuses submit={(name) => review.tag(name, revision)} />
    </Menu>
  )
  return (
    <Section title={`Revision ${revision}`} tools={tag}>
      <p
        class={classes('verdict', approval?.revision === revision && 'approved')}
        title={approval && `Cooked content ${approval.content}`}
      >
        <BadgeCheck />
        {!approval
          ? 'Nothing is approved yet.'
          : approval.revision === revision
            ? `Approved by ${approval.author}, ${formatTime(approval.time)}${approval.note && `: ${approval.note}`}`
            : `${count(revision - approval.revision, 'edit')} since ${approval.author} approved ${approval.revision}.`}
        {approval && approval.revision < revision && (
          <Button label="Show" run={() => (history.since.value = approval.revision)} />
        )}
      </p>
      {session.may('approve') && approval?.revision !== revision && (
        <Prompt label="Note" action={`Approve ${revision}`} isOptional submit={approve} />
      )}
    </Section>
  )
}

function Difference({ editor }: { editor: Editor }) {
  const { difference, since } = editor.history
  if (!difference.value) return null
  const { from, to, objects, next } = difference.value
  const tools = (
    <>
      <ActionButton editor={editor} name="compare" />
      {since.value !== null && <Button label="Stop comparing" icon={X} run={() => (since.value = null)} />}
    </>
  )
  return (
    <Section title={`Changes from ${from} to ${to}`} tools={tools}>
      <ChangeList editor={editor} changes={objects} isCut={next !== null} />
      {objects.length === 0 && <p class="note">These two revisions are alike.</p>}
    </Section>
  )
}

function Log({ editor }: { editor: Editor }) {
  const { session, history, review, level } = editor
  const [limit, setLimit] = useState(PAGE)
  const [author, setAuthor] = useState('')
  const all = history.log.value
  const log = author ? all.filter((entry) => entry.author === author) : all
  const more = async () => {
    if (limit >= log.length) await history.loadOlder()
    setLimit(limit + PAGE)
  }
  const filter = (
    <select aria-label="Author" value={author} onChange={(event) => setAuthor(event.currentTarget.value)}>
      <option value="">Everyone</option>
      {[...new Set(all.map((entry) => entry.author))].sort().map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  )
  const object = editor.selected().at(-1)
  return (
    <Section title="Edits" tools={filter}>
      <ol class="log">
        {log.slice(0, limit).map(({ revision, author, label, time }) => {
          const to = String(revision)
          const revert = (label: string, body: unknown) =>
            session.may('edit') && (
              <Button label={label} icon={Undo2} worded run={() => inBackground(editor.revert(body))} />
            )
          return (
            <li key={revision} aria-current={history.at.value === revision}>
              <button class="entry" onClick={() => inBackground(history.seek(revision))}>
                <Avatar name={author} />
                <span class="name" title={plain(label)}>
                  {plain(label)}
                </span>
                <span class="faint">
                  {revision} · {author} · {formatTime(time)}
                  {review.tags.value.map(
                    (tag) => tag.revision === revision && <span class="chip">{tag.name}</span>,
                  )}
                  {review.approvals.value.some((it) => it.revision === revision) && (
                    <span class="chip approved">approved</span>
                  )}
                </span>
              </button>
              <Menu label={`Actions for revision ${revision}`} icon={Ellipsis} leftward>
                <Button
                  label="Show changes since this"
                  icon={Flag}
                  worded
                  run={() => (history.since.value = revision)}
                />
                {revert('Revert this edit', { edit: to })}
                {revert(`Revert ${author}'s edits from here on`, {
                  author: { name: author, since: String(revision - 1) },
                })}
                {object &&
                  revert(`Restore ${level.title(object)} to this`, {
                    object: { id: object, to, subtree: true },
                  })}
                {session.may('edit') && (
                  <Button
                    label="Restore the level to this"
                    icon={History}
                    worded
                    run={() => inBackground(editor.revert({ level: { to } }))}
                  />
                )}
              </Menu>
            </li>
          )
        })}
      </ol>
      {(limit < log.length || (all.at(-1)?.revision ?? 1) > 1) && (
        <Button label="Show earlier edits" run={more} />
      )}
    </Section>
  )
}
