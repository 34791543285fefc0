import { Check, Ellipsis, Flag, History, Tag, Undo2, X } from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { LogEntry } from '../../api/types'
import type { Editor } from '../../model/editor'
import { inBackground } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { plain } from '../../model/wording'
import { Avatar, Button, Menu, Prompt, Section, Select } from '../controls'
import { useApprovals, useStanding, useTags } from '../milestones'
import { ActionButton } from '../shortcuts'
import { ApprovalForm, ApprovalStatus, ProfileChoice } from './approval'
import { DifferenceList } from './changes'

const PAGE = 60
const TAGS_PAGE = 20
/** Of the tags, and of the approvals, that the listed edits have. */
const MOST_CHIPS = 10_000

/** What changed, who did it, and whether it may ship. */
export function Changes({ editor }: { editor: Editor }) {
  return (
    <>
      <Revision editor={editor} />
      <Comparison editor={editor} />
      <Log editor={editor} />
    </>
  )
}

function Revision({ editor }: { editor: Editor }) {
  const { session, history } = editor
  const revision = history.revision.value
  const approvals = useStanding(editor, revision)
  const tools = (
    <>
      <ProfileChoice />
      {session.may('comment') && (
        <Menu label="Tag this revision" icon={Tag} leftward stays>
          <NewTag editor={editor} />
          <Tags editor={editor} />
        </Menu>
      )}
    </>
  )
  return (
    <Section title={`Revision ${revision}`} tools={tools}>
      <ApprovalStatus editor={editor} revision={revision} {...approvals} />
      <ApprovalForm editor={editor} {...approvals} />
    </Section>
  )
}

function Tags({ editor }: { editor: Editor }) {
  const { session } = editor
  const [limit, setLimit] = useState(TAGS_PAGE)
  const tags = useTags(editor, undefined, limit)
  const remove = (name: string) => session.api.json(`/tags/${encodeURIComponent(name)}`, { method: 'DELETE' })
  return (
    <>
      {tags.toReversed().map(({ name, revision }) => (
        <Button
          key={name}
          label={`Remove the tag ${name} from ${revision}`}
          icon={X}
          worded
          run={() => remove(name)}
        />
      ))}
      {tags.length === limit && <Button label="Show earlier tags" run={() => setLimit(limit + TAGS_PAGE)} />}
    </>
  )
}

/** For the revision that showed when the menu opened. */
function NewTag({ editor: { history, discussion } }: { editor: Editor }) {
  const [revision] = useState(history.revision.peek())
  return (
    <Prompt
      label="Name of the tag"
      action={`Tag ${revision}`}
      focuses
      submit={(name) => discussion.tag(name, revision)}
    />
  )
}

function Comparison({ editor }: { editor: Editor }) {
  const { history, visits } = editor
  const [difference, { since }] = [history.difference.value, history]
  if (!difference) return null
  const seen = () => {
    visits.markAsSeen()
    since.value = null
  }
  const tools = (
    <>
      {since.value === visits.last.value && <Button label="Mark as seen" icon={Check} run={seen} />}
      <ActionButton editor={editor} name="compare" />
      {since.value !== null && <Button label="Stop comparing" icon={X} run={() => (since.value = null)} />}
    </>
  )
  return (
    <Section title={`Changes from ${difference.from} to ${difference.to}`} tools={tools}>
      <DifferenceList editor={editor} difference={difference} />
      {difference.objects.value.length === 0 && <p class="note">These two revisions are alike.</p>}
    </Section>
  )
}

const peopleOf = ({ author, contributors = [] }: LogEntry) => [author, ...contributors]

function Log({ editor }: { editor: Editor }) {
  const { session, history, level } = editor
  const [limit, setLimit] = useState(PAGE)
  const [author, setAuthor] = useState('')
  const all = history.log.value
  const log = author ? all.filter((entry) => peopleOf(entry).includes(author)) : all
  const shown = log.slice(0, limit)
  // In steps, so that not every edit asks again.
  const since = PAGE * Math.floor(Math.max(0, (shown.at(-1)?.revision ?? session.revision.value) - 1) / PAGE)
  const tags = Map.groupBy(useTags(editor, since, MOST_CHIPS), ({ revision }) => revision)
  const approvals = Map.groupBy(useApprovals(editor, since, MOST_CHIPS), ({ revision }) => revision)
  const more = async () => {
    if (limit >= log.length) await history.loadOlder()
    setLimit(limit + PAGE)
  }
  const people = ['', ...new Set(all.flatMap(peopleOf))].sort()
  const filter = (
    <Select
      label="Author"
      value={author}
      options={people}
      title={(it) => it || 'Everyone'}
      choose={setAuthor}
    />
  )
  const object = editor.selected().at(-1)
  return (
    <Section title="Edits" tools={filter}>
      <ol class="log">
        {shown.map(({ revision, author, label, time, contributors }) => {
          const to = String(revision)
          const revert = (label: string, body: unknown, icon = Undo2) =>
            session.may('edit') && (
              <Button label={label} icon={icon} worded run={() => inBackground(editor.revert(body))} />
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
                  {contributors && ` · work by ${contributors.join(', ')}`}
                  {tags.get(revision)?.map(({ name }) => (
                    <span key={name} class="chip">
                      {name}
                    </span>
                  ))}
                  {[...new Set(approvals.get(revision)?.map((it) => it.profile))].map((profile) => (
                    <span key={profile} class="chip approved">
                      approved for {profile}
                    </span>
                  ))}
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
                {revert('Restore the level to this', { level: { to } }, History)}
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
