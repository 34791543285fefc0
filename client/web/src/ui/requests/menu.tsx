import { GitPullRequest } from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { LevelInfo, ReviewRequest } from '../../api/types'
import { go, link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { STATES } from '../../model/requests'
import { Button, Menu, Problem, Prompt, Section } from '../controls'
import { useLoaded } from '../hooks'
import { usePages } from '../studio/pages'

const PAGE = 30

export function RequestsMenu({ editor }: { editor: Editor }) {
  const waiting = editor.requests.underWay.value.length
  return (
    <Menu
      label="Review requests"
      text={waiting > 0 ? String(waiting) : undefined}
      icon={GitPullRequest}
      stays
    >
      <Requests editor={editor} />
    </Menu>
  )
}

function Requests({ editor }: { editor: Editor }) {
  const { session, history, requests } = editor
  const { client, info } = session
  const [showsEnded, setShowsEnded] = useState(false)
  // What is sent for review is what showed when the menu was opened.
  const [[since, at]] = useState([history.since.peek(), history.revision.peek()] as const)
  const loadParent = async () => {
    const fork = info.peek()?.fork
    const parent = fork && (await client.json<LevelInfo[]>('/levels')).find(({ id }) => id === fork.level)
    if (!parent) return undefined
    const query = { branch: info.peek()?.id }
    return {
      ...parent,
      requests: await client.level(parent.name).json<ReviewRequest[]>('/requests', { query }),
    }
  }
  const { value: parent, error, isLoading } = useLoaded(loadParent, [])
  // An edit of the level may have outdated an approval since the requests were last told of.
  const loadPage = async (before?: number) => {
    const query = { ended: showsEnded, before, limit: PAGE }
    const listed = await session.api.json<ReviewRequest[]>('/requests', { query })
    return { listed, next: listed.length === PAGE ? listed[0]!.id : undefined }
  }
  const { pages, more } = usePages(loadPage, [showsEnded, requests.underWay.value])
  const own = pages?.toReversed().flatMap(({ listed }) => listed) ?? requests.underWay.value.slice(-PAGE)
  const ask = (level: string, subject: object) => async (title: string) => {
    const body = { title, at: String(at), ...subject }
    go({ level, request: (await client.level(level).json<ReviewRequest>('/requests', { body })).id })
  }
  const rows = (level: string, listed: readonly ReviewRequest[]) =>
    listed.toReversed().map(({ id, title, state, steps }) => (
      <a key={`${level} ${id}`} class="request" href={link({ level, request: id })}>
        <span class="name">{title}</span>
        <span class="faint">
          {steps[0]?.author} · {STATES[state]}
        </span>
      </a>
    ))
  const mayAsk = session.may('comment') && !isLoading
  return (
    <div class="branches">
      <Section
        title="Review requests"
        tools={<Button label="Ended too" pressed={showsEnded} run={() => setShowsEnded(!showsEnded)} />}
      >
        {parent && rows(parent.name, parent.requests)}
        {rows(session.name, own)}
        {more && <Button label="Show earlier requests" run={more} />}
        {own.length + (parent?.requests.length ?? 0) === 0 && <p class="note">Nothing waits for review.</p>}
        {error && <Problem text={error} />}
      </Section>
      {mayAsk && parent?.requests.length === 0 && (
        <Section title={`Ask to merge this branch into ${parent.name}`}>
          <Prompt
            label="Title"
            action={`Ask for review of ${at}`}
            submit={ask(parent.name, { branch: session.name })}
          />
        </Section>
      )}
      {mayAsk && since !== null && since < at && (
        <Section title={`Ask for review of the edits from ${since} to ${at}`}>
          <Prompt
            label="Title of the range"
            action="Ask"
            submit={ask(session.name, { from: String(since) })}
          />
        </Section>
      )}
      {mayAsk && !parent && since === null && (
        <p class="note">
          To ask for review, open a branch, or choose Show changes since this on an edit in History.
        </p>
      )}
    </div>
  )
}
