import { CircleCheck, Download, RefreshCw } from 'lucide-preact'
import type { RenderableProps } from 'preact'
import { useState } from 'preact/hooks'
import type { Costs } from '../../api/types'
import { type CostReport, type Stats, draw, order } from '../../api/worker'
import { profile as chosenProfile } from '../../model/approvals'
import type { Editor } from '../../model/editor'
import { count } from '../../model/messages'
import { formatInteger } from '../../model/numbers'
import { save } from '../../model/transfer'
import { activeViewport } from '../active-viewport'
import { Avatar, Button, Problem, Section } from '../controls'
import { type Loaded, useLoaded } from '../hooks'
import { useStanding } from '../milestones'
import { ApprovalStatus, ProfileChoice } from './approval'
import { COSTS, OverBudget } from './costs'

/** Each revision of a cost report is a cook, so with nothing to start from it covers the latest. */
const COSTED_REVISIONS = 200
const BATCHES_LISTED = 100

const signed = (amount: number, format: (amount: number) => string) =>
  amount === 0 ? '–' : (amount > 0 ? '+' : '') + format(amount)

/** What the worker makes of one revision. It stays on that one until asked, however fast the team edits. */
export function Build({ editor }: { editor: Editor }) {
  const { session, history } = editor
  const [head, setHead] = useState(session.revision.peek())
  const profile = chosenProfile.value
  const revision = history.at.value ?? head
  const approvals = useStanding(editor, revision)
  // A patch is only of use on a pack that players may have.
  const shipped = history.since.value ?? approvals.standing?.earlier?.revision
  const base = Math.min(revision, shipped ?? Math.max(1, revision - COSTED_REVISIONS))
  const [round, setRound] = useState(0)

  const job = (body: object, at: number, signal?: AbortSignal) =>
    session.api.blob('/jobs', { query: { at }, body, signal })
  const loadHash = async (signal: AbortSignal) =>
    (await job({ content: { profile } }, revision, signal)).text()
  const cook = useLoaded(loadHash, [revision, profile, round], 200)
  const explain = async (signal: AbortSignal) => {
    const view = activeViewport.peek()?.view()
    return view && (await draw(session.api, view, revision, true, signal)).stats
  }
  const frame = useLoaded(explain, [revision, round], 200)
  const loadCost = (signal: AbortSignal) =>
    order<CostReport>(session.api, { cost: { since: base } }, revision, signal)
  const cost = useLoaded(loadCost, [revision, base, round], 300)

  const refresh = () => {
    setHead(session.revision.peek())
    setRound(round + 1)
  }
  const download = async (base: number | null, at: number) => {
    const name = [session.name, profile, base, at].filter((part) => part !== null).join('-')
    save(await job({ pack: { profile, base } }, at), `${name}.pack`)
  }
  const behind = history.at.value === null ? session.revision.value - head : 0
  const tools = (
    <>
      <ProfileChoice />
      <Button label="Build again" icon={RefreshCw} run={refresh} />
    </>
  )
  return (
    <>
      <Section title={`Cook of revision ${revision}`} tools={tools}>
        <Outcome of={cook} waiting="Cooking">
          <p class="verdict approved" title={cook.value}>
            <CircleCheck /> Cooked <code>{cook.value?.slice(0, 16)}</code>
          </p>
        </Outcome>
        <ApprovalStatus editor={editor} revision={revision} {...approvals} />
        {!frame.isLoading && frame.value?.warnings.map((warning) => <Problem key={warning} text={warning} />)}
        {behind > 0 && <Button label={`Build the ${count(behind, 'newer edit')}`} run={refresh} />}
        <div class="buttons">
          <Button label="Whole pack" icon={Download} worded primary run={() => download(null, revision)} />
        </div>
        {shipped !== undefined && base > 0 && base < revision && (
          <>
            <p class="note">For players who have revision {base}:</p>
            <div class="buttons">
              <Button
                label={`Patch from ${base}`}
                icon={Download}
                worded
                run={() => download(base, revision)}
              />
              <Button label={`Pack of ${base}`} icon={Download} worded run={() => download(null, base)} />
            </div>
          </>
        )}
      </Section>
      <Section title={`Cost since revision ${base}`}>
        <Outcome of={cost} waiting="Measuring each edit">
          {cost.value && <Cost report={cost.value} />}
        </Outcome>
      </Section>
      <Section title="Batches from this camera">
        <Outcome of={frame} waiting="Drawing">
          {frame.value ? <Frame stats={frame.value} /> : <Problem text="There is no camera." />}
        </Outcome>
      </Section>
    </>
  )
}

function Outcome({ of, waiting, children }: RenderableProps<{ of: Loaded<unknown>; waiting: string }>) {
  if (!of.isLoading) return of.error ? <Problem text={of.error} /> : children
  return (
    <p class="verdict">
      <span class="spinner" /> {waiting}
    </p>
  )
}

function Cost({ report }: { report: CostReport }) {
  const cells = (costs: Costs, show: typeof signed) =>
    COSTS.map(([name, , format]) => <td key={name}>{show(costs[name], format)}</td>)
  return (
    <>
      <OverBudget excesses={report.over_budget} />
      {report.broken.length > 0 && (
        <p class="note">
          From {report.broken[0]} on, {count(report.broken.length, 'revision')} could not ship, and had
          stand-ins for what was broken.
        </p>
      )}
      <table>
        <thead>
          <tr>
            <th />
            {COSTS.map(([name, label]) => (
              <th key={name}>{label}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {report.authors.map(({ author, added }) => (
            <tr key={author} aria-label={author}>
              <th>
                <Avatar name={author} />
              </th>
              {cells(added, signed)}
            </tr>
          ))}
          <tr class="total">
            <th>All</th>
            {cells(report.total, (amount, format) => format(amount))}
          </tr>
        </tbody>
      </table>
    </>
  )
}

function Frame({ stats }: { stats: Stats }) {
  const figures = {
    Objects: stats.objects_drawn,
    'Draw calls': stats.draw_calls,
    Binds: stats.pipeline_binds,
    Triangles: stats.triangles,
  }
  return (
    <>
      <dl class="figures" title={stats.adapter}>
        {Object.entries(figures).map(([name, amount]) => (
          <div key={name}>
            <dd>{formatInteger(amount)}</dd>
            <dt>{name}</dt>
          </div>
        ))}
      </dl>
      {stats.passes?.map(({ name, batches }, index, all) => (
        <details key={index} open={index === all.length - 1}>
          <summary>
            {name} <span class="faint">{count(batches.length, 'draw')}</span>
          </summary>
          <ol class="batches">
            {batches.slice(0, BATCHES_LISTED).map(({ node, objects, variant, reason }, index) => (
              <li key={index} title={variant}>
                <span class="name">{node}</span>
                <span>×{formatInteger(objects)}</span>
                <span class="faint">{reason}</span>
              </li>
            ))}
          </ol>
        </details>
      ))}
    </>
  )
}
