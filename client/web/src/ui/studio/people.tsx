import { ArrowLeft, Copy, KeyRound } from 'lucide-preact'
import { useEffect, useState } from 'preact/hooks'
import type { Client } from '../../api/client'
import type { AuditPage, Invitation, LevelInfo, Role, TokenInfo } from '../../api/types'
import { inviteLink, link } from '../../model/address'
import { errorText, inBackground } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { copyText } from '../clipboard'
import { Avatar, Button, Empty, Problem, Search } from '../controls'
import { ask } from '../dialog'
import { useLoaded } from '../hooks'
import { Webhooks } from '../webhooks'
import { usePages } from './pages'
import '../../styles/studio.css'

const ROLES: Record<Role, string> = {
  viewer: 'Reads levels and their history',
  reviewer: 'Also comments, tags and approves',
  editor: 'Edits, comments and makes levels',
  owner: 'Does everything',
  worker: 'A program that cooks and draws',
}
const DAY_MS = 24 * 60 * 60 * 1000
const TOKENS_SHOWN = 50

interface Props {
  client: Client
  onChange: () => void
}

/** The owner's screen. */
export function People({ client }: { client: Client }) {
  const [round, setRound] = useState(0)
  const [query, setQuery] = useState({ search: '', limit: TOKENS_SHOWN })
  const load = () => client.json<TokenInfo[]>('/tokens', { query })
  const { value: tokens, error } = useLoaded(load, [client, round, query])
  const props = { client, onChange: () => setRound((round) => round + 1) }
  useEffect(() => void (document.title = 'People · Setdress'), [])
  return (
    <main class="levels studio">
      <header>
        <img src="icon.svg" alt="" />
        <h1>People</h1>
        <a class="button worded" href={link({})}>
          <ArrowLeft /> All levels
        </a>
      </header>
      {error && (
        <Empty icon={KeyRound} title="This screen cannot be shown">
          <p>{error}</p>
        </Empty>
      )}
      {tokens && (
        <>
          <Invite {...props} />
          <Tokens
            tokens={tokens}
            {...props}
            onSearch={(search) => setQuery({ search, limit: TOKENS_SHOWN })}
            more={
              tokens.length === query.limit
                ? () => setQuery({ ...query, limit: query.limit + TOKENS_SHOWN })
                : undefined
            }
          />
          <Webhooks client={client} />
          <Audit client={client} round={round} />
        </>
      )}
    </main>
  )
}

function RoleOptions() {
  return Object.entries(ROLES).map(([role, about]) => (
    <option key={role} value={role} title={about}>
      {role}
    </option>
  ))
}

function Invite({ client, onChange }: Props) {
  const [role, setRole] = useState<Role>('editor')
  const [limits, setLimits] = useState<string[]>([])
  const [result, setResult] = useState<{ name?: string; link?: string; error?: string }>({})
  const levels = useLoaded(() => client.json<LevelInfo[]>('/levels'), [client]).value ?? []
  const invite = async (form: HTMLFormElement) => {
    const field = (name: string) => form.elements.namedItem(name) as HTMLInputElement
    const [name, days] = [field('person').value.trim(), Number(field('days').value)]
    const expires = days > 0 ? new Date(Date.now() + days * DAY_MS).toISOString() : null
    try {
      const body = { name, role, expires, levels: limits.length > 0 ? limits : null }
      const { token } = await client.json<Invitation>('/tokens', { body })
      setResult({ name, link: inviteLink(token, limits.length === 1 ? limits[0] : undefined) })
      field('person').value = ''
      onChange()
    } catch (error) {
      setResult({ error: errorText(error) })
    }
  }
  const limit = (select: HTMLSelectElement) => {
    setLimits([...limits, select.value])
    select.value = ''
  }
  return (
    <section aria-label="Invite">
      <h2>Invite</h2>
      <form
        onSubmit={(event) => {
          event.preventDefault()
          void invite(event.currentTarget)
        }}
      >
        <input
          name="person"
          aria-label="Name"
          placeholder="Name, as history will show it"
          required
          autocomplete="off"
        />
        <select
          aria-label="Role"
          value={role}
          onChange={(event) => setRole(event.currentTarget.value as Role)}
        >
          <RoleOptions />
        </select>
        <select aria-label="Limit to a level" onChange={(event) => limit(event.currentTarget)}>
          <option value="">{limits.length > 0 ? 'Add a level' : 'All levels'}</option>
          {levels.map(({ name }) => !limits.includes(name) && <option key={name}>{name}</option>)}
        </select>
        <select name="days" aria-label="Lasts">
          <option value="0">Until revoked</option>
          {[1, 7, 30, 90].map((days) => (
            <option key={days} value={days}>
              {days === 1 ? 'For a day' : `For ${days} days`}
            </option>
          ))}
        </select>
        <button class="button worded primary">Invite</button>
      </form>
      <p class="faint">
        {ROLES[role]}
        {limits.length > 0 ? ', only in' : '.'}
        {limits.map((name) => (
          <button
            key={name}
            class="chip"
            title="Remove"
            onClick={() => setLimits(limits.filter((it) => it !== name))}
          >
            {name} ×
          </button>
        ))}
      </p>
      {result.error && <Problem text={result.error} />}
      {result.link && (
        <div class="invitation">
          <span>Send {result.name} this link. It is shown only now.</span>
          <input
            aria-label="Invite link"
            readOnly
            value={result.link}
            onFocus={(event) => event.currentTarget.select()}
          />
          <Button
            label="Copy"
            icon={Copy}
            worded
            run={() => copyText(result.link!, 'The invite link:', 'Copied the link.')}
          />
        </div>
      )}
    </section>
  )
}

interface TokensProps extends Props {
  /** The newest that were found, oldest first. */
  tokens: TokenInfo[]
  onSearch: (text: string) => void
  more?: () => void
}

function Tokens({ tokens, client, onChange, onSearch, more }: TokensProps) {
  const confirm = (title: string, text: string, label: string) =>
    ask<boolean>(title, (answer) => (
      <>
        <p>{text}</p>
        <div class="buttons">
          <Button label={label} primary run={() => answer(true)} />
        </div>
      </>
    ))
  const setRole = async ({ id, grant }: TokenInfo, role: string) => {
    const text = 'If that is you, only another owner can give it back.'
    if (
      grant.role === 'owner' &&
      !(await confirm(`Take the owner’s role from ${grant.name}?`, text, 'Change the role'))
    )
      return
    await client.json(`/tokens/${id}/role`, { method: 'PUT', body: { role } })
  }
  const revoke = async ({ id, grant }: TokenInfo) => {
    const text =
      'It stops working at once. Their unsent edits stay with them, and land if you invite that name again.'
    if (!(await confirm(`Revoke ${grant.name}’s invite?`, text, 'Revoke'))) return
    await client.json(`/tokens/${id}`, { method: 'DELETE' }).finally(onChange)
  }
  return (
    <section aria-label="Invites">
      <header>
        <h2>Invites</h2>
        <Search label="Search people" onInput={onSearch} />
      </header>
      <table>
        {tokens.toReversed().map((token) => {
          const { name, role, levels, expires } = token.grant
          const hasEnded = expires && new Date(expires) <= new Date()
          return (
            <tr key={token.id}>
              <th>
                <Avatar name={name} /> {name}
              </th>
              <td>
                <select
                  aria-label={`Role of ${name}`}
                  value={role}
                  onChange={(event) =>
                    inBackground(setRole(token, event.currentTarget.value).finally(onChange))
                  }
                >
                  <RoleOptions />
                </select>
              </td>
              <td>{levels ? levels.join(', ') || 'No level' : 'All levels'}</td>
              <td>
                <span class="faint">
                  No. {token.id}, made {formatTime(token.created)}
                  {expires && `, ${hasEnded ? 'ended' : 'ends'} ${formatTime(expires)}`}
                </span>
              </td>
              <td>
                <Button label="Revoke" run={() => revoke(token)} />
              </td>
            </tr>
          )
        })}
      </table>
      {more && <Button label="Show more" run={more} />}
    </section>
  )
}

function Audit({ client, round }: { client: Client; round: number }) {
  const load = (before?: number) => client.json<AuditPage>('/audit', { query: { before } })
  const { pages, error, more } = usePages(load, [client, round])
  const entries = pages?.flatMap((page) => page.entries)
  return (
    <section aria-label="Log">
      <h2>Log</h2>
      {error && <Problem text={error} />}
      {entries?.length === 0 && (
        <p class="faint">Invites, changed roles, renames, deletions and purges show here.</p>
      )}
      <ol>
        {entries?.map(({ id, time, by, text }) => (
          <li key={id}>
            <time class="faint" dateTime={time}>
              {formatTime(time)}
            </time>
            <span>
              <b>{by}</b> {text}
            </span>
          </li>
        ))}
      </ol>
      {more && <Button label="Show earlier" run={more} />}
    </section>
  )
}
