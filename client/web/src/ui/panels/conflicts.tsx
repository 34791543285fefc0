import { CircleCheck } from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { Conflict } from '../../api/types'
import type { Editor } from '../../model/editor'
import { count, errorText } from '../../model/messages'
import { Button, Empty, Problem, Section } from '../controls'
import { useLoaded } from '../hooks'
import { titled } from '../inspector/inputs'
import { Value } from './values'

const LISTED_PER_EDIT = 50

/** The author's own held writes, edit by edit. */
export function Conflicts({ editor }: { editor: Editor }) {
  const { session } = editor
  const [round, setRound] = useState(0)
  const keys = [session.conflictCount.value, session.revision.value, session.status.value, round]
  const { value, error } = useLoaded(() => session.call('conflicts'), keys)
  const mine = value?.conflicts?.filter(({ author }) => author === session.welcome.value?.name)
  if (error) return <Problem text={error} />
  if (!mine) return <Empty title="Loading your conflicts" />
  if (mine.length === 0) {
    return (
      <Empty icon={CircleCheck} title="No conflicts">
        <p>When a colleague gets to a field first, your value waits here.</p>
      </Empty>
    )
  }
  const settle = async (keep: 'mine' | 'theirs', chosen: Conflict[]) => {
    const which = { ids: chosen.map(({ id }) => id) }
    const { answer } = await session.call(
      keep === 'mine' ? { apply_conflicts: which } : { dismiss_conflicts: which },
    )
    if (answer) session.report(answer)
    setRound(round + 1)
  }
  const choices = (chosen: Conflict[], many = '') =>
    session.may('edit') && (
      <div class="buttons">
        <Button label={`Use ${many}mine`} run={() => settle('mine', chosen)} />
        <Button label={`Keep ${many}theirs`} run={() => settle('theirs', chosen)} />
      </div>
    )
  const edits = Map.groupBy(mine, ({ revision }) => revision)
  return (
    <>
      {edits.size > 1 && <Section title={count(mine.length, 'held value')}>{choices(mine, 'all ')}</Section>}
      {Array.from(edits, ([revision, conflicts]) => (
        <Section key={revision} title={conflicts[0]!.label}>
          {conflicts.length > 1 && choices(conflicts, `${conflicts.length} of `)}
          {conflicts.slice(0, LISTED_PER_EDIT).map((conflict) => (
            <article class="conflict" key={conflict.id}>
              <button class="name" onClick={() => editor.select([conflict.object])}>
                <b>{conflict.name}</b> · {titled(conflict.field)}
              </button>
              <p class="faint">{errorText(conflict.detail)}</p>
              <dl>
                <dt>Mine</dt>
                <dd>
                  <Value editor={editor} field={conflict.field} value={conflict.value} />
                </dd>
                <dt>Theirs</dt>
                <dd>
                  <Value editor={editor} field={conflict.field} value={conflict.theirs} />
                </dd>
              </dl>
              {choices([conflict])}
            </article>
          ))}
        </Section>
      ))}
    </>
  )
}
