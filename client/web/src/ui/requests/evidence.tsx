// What the worker, the plugins and the team's comments say of the state that is under review.

import type { Client } from '../../api/client'
import type { CheckReport, Choices, NamedState, Review, Thread } from '../../api/types'
import { type CostReport, type Costs, order } from '../../api/worker'
import { link } from '../../model/address'
import { count } from '../../model/messages'
import { formatBytes, formatInteger } from '../../model/numbers'
import { plain } from '../../model/wording'
import { Problem, Section } from '../controls'
import { type Loaded, useLoaded } from '../hooks'

const LISTED = 10
const THREADS = 100
/** Checks run programs, so they wait until the reviewer has stopped ticking. */
const REST_MS = 800
const COSTS: [keyof Costs, string, (amount: number) => string][] = [
  ['draw_calls', 'Draws', formatInteger],
  ['triangles', 'Triangles', formatInteger],
  ['variants', 'Shaders', formatInteger],
  ['texture_bytes', 'Textures', formatBytes],
]

interface Props {
  client: Client
  review: Review
}

function Pending({ loaded }: { loaded: Loaded<unknown> }) {
  return loaded.isLoading ? (
    <span class="spinner" />
  ) : loaded.error ? (
    <Problem text={plain(loaded.error)} />
  ) : null
}

function useCost(client: Client, { name, revision }: NamedState) {
  const load = (signal: AbortSignal) =>
    order<CostReport>(client.level(name), { cost: { since: revision } }, revision, signal)
  return useLoaded(load, [name, revision])
}

export function Cost({ client, review }: Props) {
  const [before, after] = [useCost(client, review.before), useCost(client, review.after)]
  return (
    <Section title="Cost">
      <Pending loaded={after} />
      {after.value?.over_budget.map((text) => (
        <Problem key={text} text={`Over budget: ${text}`} />
      ))}
      {after.value && (
        <table>
          <tr>
            <th />
            <th>Before</th>
            <th>After</th>
          </tr>
          {COSTS.map(([name, label, format]) => (
            <tr key={name}>
              <th>{label}</th>
              <td>{before.value ? format(before.value.total[name]) : '–'}</td>
              <td>{format(after.value!.total[name])}</td>
            </tr>
          ))}
        </table>
      )}
    </Section>
  )
}

export function Checks({ api, review, choices }: { api: Client; review: Review; choices: Choices }) {
  const { request, after, outcome } = review
  const load = (signal: AbortSignal) =>
    api.json<CheckReport>(`/requests/${request.id}/checks`, { body: choices, signal })
  const checks = useLoaded(load, [outcome], REST_MS)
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
          href={link({
            level: after.name,
            at: String(after.revision),
            selection: object ? [object] : undefined,
          })}
        >
          {plain(name ? `${name}: ${message}` : message)}
        </a>
      ))}
    </Section>
  )
}

export function Threads({ client, review: { before, after } }: Props) {
  const load = () =>
    client.level(after.name).json<Thread[]>('/comments', { query: { resolved: false, limit: THREADS } })
  const loaded = useLoaded(load, [after.name])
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
