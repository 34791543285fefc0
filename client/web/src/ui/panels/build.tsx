import { CircleCheck, Download, RefreshCw } from 'lucide-preact'
import { useState } from 'preact/hooks'
import { type CostReport, type Costs, type Stats, draw, order } from '../../api/worker'
import { profile as chosenProfile } from '../../model/approvals'
import type { Editor } from '../../model/editor'
import { count } from '../../model/messages'
import { formatBytes, formatInteger } from '../../model/numbers'
import { save } from '../../model/transfer'
import { activeViewport } from '../active-viewport'
import { Avatar, Button, Problem, Section } from '../controls'
import { useLoaded } from '../hooks'
import { ApprovalStatus, ProfileChoice } from './approval'

/** Each revision of a cost report is a cook, so with nothing to start from it covers the latest. */
const COSTED_REVISIONS = 200
const BATCHES_LISTED = 100

const signed = (amount: number, format = formatInteger) =>
  amount === 0 ? '–' : (amount > 0 ? '+' : '') + format(amount)

/** What the worker makes of one revision. It stays on that one until asked, however fast the team edits. */
export function Build({ editor }: { editor: Editor }) {
  const { session, history, approvals } = editor
  const [head, setHead] = useState(session.revision.peek())
  const profile = chosenProfile.value
  const revision = history.at.value ?? head
  // A patch is only of use on a pack that players may have.
  const shipped = history.since.value ?? approvals.before(revision)?.revision
  const base = Math.min(revision, shipped ?? Math.max(1, revision - COSTED_REVISIONS))
  const [round, setRound] = useState(0)

  const loadHash = async (signal: AbortSignal) =>
    (
      await session.api.blob('/jobs', { query: { at: revision }, body: { content: { profile } }, signal })
    ).text()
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
    save(
      await session.api.blob('/jobs', { query: { at }, body: { pack: { profile, base } } }),
      `${name}.pack`,
    )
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
        {cook.isLoading ? (
          <Waiting text="Cooking" />
        ) : cook.error ? (
          <Problem text={cook.error} />
        ) : (
          <p class="verdict approved" title={cook.value}>
            <CircleCheck /> Cooked <code>{cook.value?.slice(0, 16)}</code>
          </p>
        )}
        <ApprovalStatus editor={editor} revision={revision} />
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
        {cost.isLoading ? (
          <Waiting text="Measuring each edit" />
        ) : cost.value ? (
          <Cost report={cost.value} />
        ) : (
          <Problem text={cost.error ?? ''} />
        )}
      </Section>
      <Section title="Batches from this camera">
        {frame.isLoading ? (
          <Waiting text="Drawing" />
        ) : frame.value ? (
          <Frame stats={frame.value} />
        ) : (
          <Problem text={frame.error ?? 'There is no camera.'} />
        )}
      </Section>
    </>
  )
}

function Waiting({ text }: { text: string }) {
  return (
    <p class="verdict">
      <span class="spinner" /> {text}
    </p>
  )
}

function Cost({ report }: { report: CostReport }) {
  const cells = (costs: Costs, format: typeof signed) =>
    [
      format(costs.draw_calls),
      format(costs.triangles),
      format(costs.variants),
      format(costs.texture_bytes, formatBytes),
      format(costs.patch_bytes, formatBytes),
    ].map((text, index) => <td key={index}>{text}</td>)
  return (
    <>
      {report.over_budget.map((text) => (
        <Problem key={text} text={`Over budget: ${text}`} />
      ))}
      {report.broken.length > 0 && (
        <p class="note">
          From {report.broken[0]} on, {count(report.broken.length, 'revision')} could not ship, and had
          stand-ins for what was broken.
        </p>
      )}
      <table>
        <thead>
          <tr>
            {['', 'Draws', 'Triangles', 'Shaders', 'Textures', 'Patch'].map((heading) => (
              <th key={heading}>{heading}</th>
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
            {cells(report.total, (amount, format = formatInteger) => format(amount))}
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
