import { Check, History, MapPin, MessageCircle, RotateCcw, X } from 'lucide-preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import type { Thread } from '../../api/types'
import type { Pin } from '../../model/comment-drafts'
import type { Editor } from '../../model/editor'
import { count } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { activeViewport } from '../active-viewport'
import { CommentBox } from '../comment-box'
import { Avatar, Button, Empty, Section, Toggle, classes } from '../controls'
import { ActionButton } from '../shortcuts'

/** A closed thread shows its first comment and this many of its last. */
const LAST_SHOWN = 3

export function Comments({ editor }: { editor: Editor }) {
  const { discussion, session } = editor
  const { showsResolved } = discussion
  const draft = discussion.draft.value
  const { open, resolved } = discussion.counts.value
  const older = open + (showsResolved.value ? resolved : 0) - discussion.limit.value
  const tools = (
    <>
      {resolved > 0 && <Toggle label="Resolved" of={showsResolved} />}
      <ActionButton editor={editor} name="comment" />
    </>
  )
  return (
    <>
      {draft && <NewThread editor={editor} pin={draft} />}
      <Section title="Threads" tools={tools}>
        {discussion.threads.value.toReversed().map((thread) => (
          <Discussion key={thread.id} editor={editor} thread={thread} />
        ))}
        {older > 0 && (
          <Button label={`Show more of ${count(older, 'older thread')}`} run={() => discussion.showMore()} />
        )}
      </Section>
      {open === 0 && !draft && !showsResolved.value && (
        <Empty icon={MessageCircle} title="No open comments">
          <p>
            {session.may('comment')
              ? 'Press C, and click the spot that you want to talk about.'
              : 'Comments from editors and reviewers will show here.'}
          </p>
        </Empty>
      )}
    </>
  )
}

function NewThread({ editor, pin }: { editor: Editor; pin: Pin }) {
  const { discussion, session, history, level, tool } = editor
  const tools = (
    <>
      <Button
        label="Move the pin"
        icon={MapPin}
        pressed={tool.value === 'comment'}
        run={() => (tool.value = 'comment')}
      />
      <Button label="Cancel" icon={X} run={() => discussion.drafts.discard()} />
    </>
  )
  return (
    <Section
      title={pin.object ? `Comment on ${level.title(pin.object)}` : 'Comment on this spot'}
      tools={tools}
    >
      <CommentBox
        api={session.api}
        label="Comment"
        action="Post"
        text={discussion.drafts.text('new')}
        onText={(text) => discussion.drafts.write('new', text)}
        focusKey={pin}
        submit={(text) => discussion.comment(text, history.revision.peek(), editor.camera.peek())}
      />
    </Section>
  )
}

function Discussion({ editor, thread }: { editor: Editor; thread: Thread }) {
  const { discussion, session, history, level } = editor
  const { id, object, camera, revision, resolved_by, comments } = thread
  const isOpen = discussion.openThread.value === id
  const element = useRef<HTMLElement>(null)
  useEffect(() => void (isOpen && element.current?.scrollIntoView({ block: 'nearest' })), [isOpen])
  const visit = () => {
    discussion.openThread.value = id
    if (camera) activeViewport.peek()?.steer(() => camera)
    if (object) editor.select([object])
  }
  const showThen = () => {
    visit()
    return history.seek(revision)
  }
  const resolve = () => {
    // The button would keep the keyboard from a reply that is half typed.
    if (discussion.drafts.text(id)) element.current?.querySelector('textarea')?.focus()
    return discussion.resolve(thread, !resolved_by)
  }
  const folded = isOpen ? 0 : Math.max(0, comments.length - 1 - LAST_SHOWN)
  return (
    <article
      class={classes('thread', isOpen && 'open', resolved_by && 'resolved')}
      ref={element}
      onClick={() => isOpen || visit()}
    >
      <header>
        <button class="name" onClick={visit}>
          <b>{id}</b> {object && level.title(object)}
        </button>
        {resolved_by && <span class="faint">Resolved by {resolved_by}</span>}
        <Button label={`See it as it was in revision ${revision}`} icon={History} run={showThen} />
        {session.may('comment') && (
          <Button
            label={resolved_by ? 'Reopen' : 'Resolve'}
            icon={resolved_by ? RotateCcw : Check}
            run={resolve}
          />
        )}
      </header>
      {comments.toSpliced(1, folded).map(({ author, time, text, mentions = [] }, index) => (
        <div class="comment" key={index}>
          <Avatar name={author} />
          <span class="faint">
            {author} · {formatTime(time)}
            {mentions.length > 0 && ` · to ${mentions.join(', ')}`}
            {index === 1 && folded > 0 && ` · after ${count(folded, 'other comment')}`}
          </span>
          <p>{text}</p>
        </div>
      ))}
      {session.may('comment') && <Reply editor={editor} thread={thread} isOpen={isOpen} />}
    </article>
  )
}

function Reply({ editor, thread, isOpen }: { editor: Editor; thread: Thread; isOpen: boolean }) {
  const { discussion, session } = editor
  const text = discussion.drafts.text(thread.id)
  const [wasBeingTyped] = useState(isOpen && text !== '' && !discussion.draft.peek())
  if (!isOpen && !text) return null
  return (
    <CommentBox
      api={session.api}
      label="Reply"
      action="Send"
      text={text}
      onText={(text) => discussion.drafts.write(thread.id, text)}
      focusKey={wasBeingTyped && isOpen}
      submit={(text) => discussion.reply(thread, text)}
    />
  )
}
