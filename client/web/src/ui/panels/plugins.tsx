import { CircleCheck, CircleX, ListChecks, Plug, TriangleAlert } from 'lucide-preact'
import { useLayoutEffect, useState } from 'preact/hooks'
import type { CheckReport, Declaration, Finding, PluginAction } from '../../api/types'
import type { Editor } from '../../model/editor'
import { blankOf } from '../../model/fields'
import { count, inBackground, showMessage } from '../../model/messages'
import { actionKey } from '../../model/plugins'
import { plain } from '../../model/wording'
import { reveal } from '../active-viewport'
import { Button, Empty, Problem, Section } from '../controls'
import { titled } from '../inspector/inputs'
import { Setting } from '../inspector/setting'

const FINDINGS_PAGE = 200

export function PluginPanel({ editor }: { editor: Editor }) {
  const plugins = editor.plugins.available.value
  useLayoutEffect(() => {
    editor.plugins.isShown.value = true
    return () => void (editor.plugins.isShown.value = false)
  }, [])
  if (plugins.length === 0) {
    return (
      <Empty icon={Plug} title="No plugins">
        <p>
          An owner adds one with <code>setdress plugin install</code>.
        </p>
      </Empty>
    )
  }
  return (
    <>
      {editor.session.may('edit') &&
        plugins.map(({ name, actions }) =>
          actions.map((action) => (
            <Action key={`${name} ${action.name}`} editor={editor} plugin={name} action={action} />
          )),
        )}
      {plugins.some(({ checks }) => checks.length > 0) ? (
        <Checks editor={editor} />
      ) : (
        <p class="note">No plugin checks this level.</p>
      )}
    </>
  )
}

/** What a control shows when it has no value, which is then what is sent. */
function shownAtFirst(field: Declaration): unknown {
  return ['boolean', 'vector', 'color', 'rotation'].includes(field.type) ? blankOf(field) : field.default
}

function Action({ editor, plugin, action }: { editor: Editor; plugin: string; action: PluginAction }) {
  const { plugins } = editor
  const key = actionKey(plugin, action.name)
  const { stop, said, error } = plugins.runs.value[key] ?? {}
  const { title = '', selection: needed = 0, parameters = {} } = action
  const fields = Object.entries(parameters) as [string, Declaration][]
  const values = Object.fromEntries(
    fields.map(([name, field]) => [name, plugins.chosen.value[key]?.[name] ?? shownAtFirst(field)]),
  )
  const choose = (name: string, value: unknown) =>
    (plugins.chosen.value = { ...plugins.chosen.value, [key]: { ...values, [name]: value } })
  const run = () => inBackground(plugins.run(plugin, action, editor.selectedWhole(), values))
  const selected = editor.selectedWhole().length
  const obstacle = !editor.canEdit.value
    ? 'Return to the present first'
    : editor.session.status.value !== 'online'
      ? 'Plugins run on the server'
      : selected < needed && `Select at least ${count(needed, 'object')}`
  return (
    <Section title={title} tools={<span class="chip name">{plugin}</span>}>
      {action.about && <p class="note">{action.about}</p>}
      {fields.map(([name, field]) => (
        <Setting
          key={name}
          {...{ editor, field }}
          label={titled(name)}
          value={values[name]}
          set={(value) => choose(name, value)}
        />
      ))}
      <div class="buttons">
        <Button label="Run" primary disabled={Boolean(obstacle || stop)} run={run} />
        {stop && <Button label="Stop" run={stop} />}
        <span class="verdict faint">
          {stop && <span class="spinner" />}
          {obstacle || (needed > 0 && `on ${count(selected, 'object')}`)}
        </span>
      </div>
      {said && (
        <p class="said" role="status">
          {said}
        </p>
      )}
      {error && <Problem text={error} />}
    </Section>
  )
}

function Checks({ editor }: { editor: Editor }) {
  const { plugins, history } = editor
  const [limit, setLimit] = useState(FINDINGS_PAGE)
  const report = plugins.report.value
  const check = (
    <Button
      label="Check"
      icon={ListChecks}
      worded
      run={() => plugins.check(editor.history.revision.peek())}
    />
  )
  return (
    <Section title="Checks" tools={check}>
      {!report &&
        plugins.available.value.map(({ name: plugin, checks }) =>
          checks.map(({ name, about }) => (
            <p key={`${plugin} ${name}`} class="note">
              {plugin}: {about || name}
            </p>
          )),
        )}
      {report && <CheckSummary report={report} />}
      {report && report.revision !== history.revision.value && (
        <p class="note">The page now shows revision {history.revision.value}.</p>
      )}
      <ol class="findings">
        {report?.findings.slice(0, limit).map((finding, index) => (
          <FindingRow key={index} editor={editor} finding={finding} />
        ))}
      </ol>
      {report && report.findings.length > limit && (
        <Button label="Show more" run={() => setLimit(limit + FINDINGS_PAGE)} />
      )}
    </Section>
  )
}

function CheckSummary({ report: { revision, passed, findings } }: { report: CheckReport }) {
  const errors = findings.filter(({ severity }) => severity === 'error').length
  const warnings = count(findings.length - errors, 'warning')
  return passed ? (
    <p class="verdict approved" role="status">
      <CircleCheck /> Revision {revision} passes{findings.length > 0 && `, with ${warnings}`}
    </p>
  ) : (
    <Problem
      text={`Revision ${revision} has ${count(errors, 'error')} and ${warnings}. Errors stop cooks and approvals.`}
    />
  )
}

function FindingRow({ editor, finding }: { editor: Editor; finding: Finding }) {
  const { plugin, check, severity, message, object, name } = finding
  const Icon = severity === 'error' ? CircleX : TriangleAlert
  const show = (id: string) =>
    editor.level.get(id)
      ? reveal(editor, [id])
      : showMessage('That object is not in the revision that shows.')
  return (
    <li class={severity}>
      <button disabled={!object} onClick={() => object && show(object)}>
        <Icon aria-label={severity} />
        <span class="said">{message}</span>
        <span class="faint name">
          {[name && plain(name), `${plugin} ${check}`].filter(Boolean).join(' · ')}
        </span>
      </button>
    </li>
  )
}
