import { Copy, Send, Trash2 } from 'lucide-preact'
import { useEffect, useState } from 'preact/hooks'
import type { Client } from '../api/client'
import type { AddedWebhook, Delivery, Topic, Webhook } from '../api/types'
import { count } from '../model/messages'
import { formatTime } from '../model/numbers'
import { copyText } from './clipboard'
import { Button, Menu, Problem, Prompt, Section } from './controls'
import { useLoaded } from './hooks'
import '../styles/webhooks.css'

const TOPICS: Record<Topic, string> = {
  edits: 'Edits',
  comments: 'Comments',
  requests: 'Review requests',
  approvals: 'Approvals',
  builds: 'Failed builds',
  tags: 'Tags',
  levels: 'Levels',
}
const ALL_TOPICS = Object.keys(TOPICS) as Topic[]
const REFRESH_MS = 3000

/** For an owner of the whole server. */
export function Webhooks({ client }: { client: Client }) {
  const [round, setRound] = useState(0)
  const [topics, setTopics] = useState(ALL_TOPICS)
  const [level, setLevel] = useState('')
  const [added, setAdded] = useState<AddedWebhook>()
  const { value: webhooks, error } = useLoaded(() => client.json<Webhook[]>('/webhooks'), [client, round])
  const add = async (url: string) => {
    if (topics.length === 0) throw new Error('Choose what it is to hear of.')
    setAdded(await client.json('/webhooks', { body: { url, topics, level: level.trim() || undefined } }))
    setRound(round + 1)
  }
  const remove = async ({ id }: Webhook) => {
    await client.json(`/webhooks/${id}`, { method: 'DELETE' })
    setRound(round + 1)
  }
  const toggle = (topic: Topic) =>
    setTopics(topics.includes(topic) ? topics.filter((it) => it !== topic) : [...topics, topic])
  return (
    <div class="webhooks">
      <Section title="Webhooks">
        <p class="faint">
          The server posts signed JSON to each address, and tries again for a day if that fails.
        </p>
        <div class="topics">
          {ALL_TOPICS.map((topic) => (
            <label key={topic}>
              <input type="checkbox" checked={topics.includes(topic)} onChange={() => toggle(topic)} />
              {TOPICS[topic]}
            </label>
          ))}
          <input
            aria-label="Only this level"
            placeholder="Only this level"
            onInput={(event) => setLevel(event.currentTarget.value)}
          />
        </div>
        <Prompt label="URL of the webhook" action="Add webhook" submit={add} />
        {error && <Problem text={error} />}
        {webhooks?.map((webhook) => (
          <Card
            key={webhook.id}
            client={client}
            webhook={webhook}
            secret={added?.webhook.id === webhook.id ? added.secret : undefined}
            remove={() => remove(webhook)}
          />
        ))}
      </Section>
    </div>
  )
}

interface CardProps {
  client: Client
  webhook: Webhook
  secret?: string
  remove: () => Promise<void>
}

function Card({ client, webhook, secret, remove }: CardProps) {
  const { id, url, topics, level, author, stopped } = webhook
  const [isOpen, setOpen] = useState(false)
  const [round, setRound] = useState(0)
  const test = async () => {
    await client.json(`/webhooks/${id}/test`, { method: 'POST' })
    setOpen(true)
    setRound(round + 1)
  }
  return (
    <article>
      <header>
        <b class="name">{url}</b>
        <Button label="Deliveries" pressed={isOpen} run={() => setOpen(!isOpen)} />
        <Button label="Send a test" icon={Send} worded run={test} />
        <Menu label="Remove" icon={Trash2} leftward>
          <Button label="Remove it, and all that waits for it" run={remove} />
        </Menu>
      </header>
      <p class="faint">
        {topics.length === ALL_TOPICS.length ? 'Everything' : topics.map((it) => TOPICS[it]).join(', ')} ·{' '}
        {level ?? 'all levels'} · added by {author}
      </p>
      {stopped && (
        <Problem
          text={`Stopped ${formatTime(stopped)}, because ${author} is no longer an owner. Add it again if it is still wanted.`}
        />
      )}
      {secret && (
        <p class="secret">
          Its secret, which is not shown again: <code>{secret}</code>
          <Button
            label="Copy the secret"
            icon={Copy}
            run={() => copyText(secret, 'The secret:', 'Copied.')}
          />
        </p>
      )}
      {isOpen && <Deliveries key={round} client={client} id={id} />}
    </article>
  )
}

function Deliveries({ client, id }: { client: Client; id: number }) {
  const [round, setRound] = useState(0)
  const { value, error } = useLoaded(() => client.json<Delivery[]>(`/webhooks/${id}/deliveries`), [round])
  useEffect(() => {
    const timer = setInterval(() => setRound((round) => round + 1), REFRESH_MS)
    return () => clearInterval(timer)
  }, [])
  if (error) return <Problem text={error} />
  return (
    <ol aria-label="Deliveries">
      {value?.length === 0 && <li class="faint">None yet.</li>}
      {value?.map(({ id, time, summary, state, attempts, outcome, next_attempt }) => (
        <li key={id}>
          <span class="faint">{formatTime(time)}</span>
          <span class="name">{summary}</span>
          <span class={state}>
            {outcome ?? 'Waiting'}
            {attempts > 1 && ` after ${count(attempts, 'attempt')}`}
            {next_attempt && attempts > 0 && `, again at ${formatTime(next_attempt)}`}
          </span>
        </li>
      ))}
    </ol>
  )
}
