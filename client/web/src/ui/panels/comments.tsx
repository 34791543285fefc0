import { Check, History, MessageCircle, RotateCcw, X } from 'lucide-preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import type { Thread } from '../../api/types'
import type { Editor } from '../../model/editor'
import { formatTime } from '../../model/numbers'
import { activeViewport } from '../active-viewport'
import { Avatar, Button, Empty, Prompt, Section, classes } from '../controls'
import { ActionButton } from '../shortcuts'

export function Comments({ editor }: { editor: Editor }) {
  const { review, session, history, level } = editor
  const [showsResolved, setShowsResolved] = useState(false)
  const draft = review.draft.value
  const all = review.threads.value
  const threads = all.filter(({ resolved_by }) => showsResolved || !resolved_by).toReversed()
  const submit = (text: string) => review.comment(text, history.revision.peek(), editor.camera.peek())
  const tools = (
    <>
      {all.some(({ resolved_by }) => resolved_by) && (
        <Button label="Resolved" pressed={showsResolved} run={() => setShowsResolved(!showsResolved)} />
      )}
      <ActionButton editor={editor} name="comment" />
    </>
  )
  return (
    <>
      {draft && (
        <Section
          title={draft.object ? `Comment on ${level.title(draft.object)}` : 'Comment on this spot'}
          tools={<Button label="Cancel" icon={X} run={() => (review.draft.value = null)} />}
        >
          <Prompt key={draft} label="Comment" action="Post" focuses submit={submit} />
        </Section>
      )}
      <Section title="Threads" tools={tools}>
        {threads.map((thread) => (
          <Discussion key={thread.id} editor={editor} thread={thread} />
        ))}
      </Section>
      {threads.length === 0 && !draft && (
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

function Discussion({ editor, thread }: { editor: Editor; thread: Thread }) {
  const { review, session, history, level } = editor
  const { id, object, camera, revision, resolved_by } = thread
  const isOpen = review.openThread.value === id
  const element = useRef<HTMLElement>(null)
  useEffect(() => void (isOpen && element.current?.scrollIntoView({ block: 'nearest' })), [isOpen])
  const visit = () => {
    review.openThread.value = id
    if (camera) activeViewport.peek()?.steer(() => camera)
    if (object) editor.select([object])
  }
  const showThen = () => {
    visit()
    return history.seek(revision)
  }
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
            run={() => review.update(thread, { resolved: !resolved_by })}
          />
        )}
      </header>
      {thread.comments.map(({ author, time, text }, index) => (
        <div class="comment" key={index}>
          <Avatar name={author} />
          <span class="faint">
            {author} · {formatTime(time)}
          </span>
          <p>{text}</p>
        </div>
      ))}
      {isOpen && session.may('comment') && (
        <Prompt label="Reply" action="Send" submit={(text) => review.update(thread, { text })} />
      )}
    </article>
  )
}
