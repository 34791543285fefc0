// What the worker, the plugins and the team's comments say of a request's result.

import { useState } from 'preact/hooks'
import { listen } from '../../api/activity'
import type { CheckReport, ResultCost, Thread } from '../../api/types'
import { link } from '../../model/address'
import { count } from '../../model/messages'
import { plain } from '../../model/wording'
import { Problem, Section } from '../controls'
import { type Loaded, useLoaded, useOpened } from '../hooks'
import { COSTS, OverBudget } from '../panels/costs'
import { REST_MS, type Reviewing, linkToResult } from './reviewing'

const LISTED = 10
const THREADS = 100

function Pending({ loaded }: { loaded: Loaded<unknown> }) {
  return loaded.isLoading ? (
    <span class="spinner" />
  ) : loaded.error ? (
    <Problem text={plain(loaded.error)} />
  ) : null
}

/** What the server says of just the result that the page shows. */
function useResult<Answer>(part: string, { editor, review, result }: Reviewing) {
  const load = (signal: AbortSignal) =>
    editor.session.api.json<Answer>(`/requests/${review.request.id}/${part}`, { body: result, signal })
  const loaded = useLoaded(load, [result.outcome, result.revision], REST_MS)
  return { ...loaded, value: loaded.isLoading ? undefined : loaded.value }
}

export function Cost(reviewing: Reviewing) {
  const loaded = useResult<ResultCost>('cost', reviewing)
  const cost = loaded.value
  return (
    <Section title="Cost">
      <Pending loaded={loaded} />
      <OverBudget excesses={cost?.over_budget} />
      {cost && (
        <table>
          <tr>
            <th />
            <th>Before</th>
            <th>After</th>
          </tr>
          {COSTS.map(([name, label, format]) => (
            <tr key={name}>
              <th>{label}</th>
              <td>{name === 'patch_bytes' ? '–' : format(cost.before[name])}</td>
              <td>{format(cost.after[name])}</td>
            </tr>
          ))}
        </table>
      )}
    </Section>
  )
}

export function Checks(reviewing: Reviewing) {
  const checks = useResult<CheckReport>('checks', reviewing)
  const findings = checks.value?.findings ?? []
  return (
    <Section title="Checks">
      <Pending loaded={checks} />
      {checks.value && (
        <p class="note">{findings.length ? count(findings.length, 'finding') : 'No check found anything.'}</p>
      )}
      {findings.slice(0, LISTED).map(({ severity, name, message, object }, index) => (
        <a
          key={index}
          class={severity === 'error' ? 'problem' : 'request'}
          href={linkToResult(reviewing, undefined, object ? [object] : undefined)}
          target="_blank"
        >
          {plain(name ? `${name}: ${message}` : message)}
        </a>
      ))}
    </Section>
  )
}

export function Threads({ editor, review: { before, after } }: Reviewing) {
  const { client } = editor.session
  const [news, setNews] = useState(0)
  useOpened(() => listen(client, () => setNews((count) => count + 1), after.name), [after.name])
  const load = () =>
    client.level(after.name).json<Thread[]>('/comments', { query: { resolved: false, limit: THREADS } })
  const loaded = useLoaded(load, [after.name, news])
  const threads = (loaded.value ?? []).filter(
    ({ revision }) => before.level !== after.level || revision > before.revision,
  )
  return (
    <Section title="Open comments">
      <Pending loaded={loaded} />
      {loaded.value && threads.length === 0 && <p class="note">There are none on this work.</p>}
      {loaded.value?.length === THREADS && (
        <p class="note">These are among the newest {THREADS}. The Comments tab has all.</p>
      )}
      {threads.map(({ id, comments: [first] }) => (
        <a key={id} class="request" href={link({ level: after.name, thread: id })}>
          <span class="name">{first?.text}</span>
          <span class="faint">{first?.author}</span>
        </a>
      ))}
    </Section>
  )
}
