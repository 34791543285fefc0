import type { Command } from '../../api/types'
import type { Editor } from '../../model/editor'
import { count } from '../../model/messages'
import { causeOf, forced } from '../../model/refusals'
import { fieldName } from '../../model/wording'
import { copyEdits } from '../clipboard'
import { Button, Section } from '../controls'
import { titled } from '../inspector/inputs'

const LISTED = 50

/** Edits that waited for the server, and that it then refused. */
export function RefusedEdits({ editor }: { editor: Editor }) {
  const { session } = editor
  const all = session.outbox.refused.value
  if (all.length === 0) return null
  return (
    <Section title={count(all.length, 'refused edit')}>
      {all.length > 1 && (
        <div class="buttons">
          <Button label="Retry all" run={() => all.forEach((refused) => session.sender.retry(refused))} />
          <Button label="Copy all" run={() => copyEdits(all)} />
        </div>
      )}
      {all.slice(0, LISTED).map((refused) => {
        const { key, edit } = refused
        const { text, users } = causeOf(editor.level, refused)
        return (
          <article class="conflict" key={key}>
            <p>
              <b>{edit.label ?? describe(editor, edit.commands)}</b>
            </p>
            <p class="faint">{text}</p>
            <div class="buttons">
              {users && (
                <Button label="Delete anyway" run={() => session.sender.retry(refused, forced(edit))} />
              )}
              <Button label="Retry" run={() => session.sender.retry(refused)} />
              <Button label="Copy" run={() => copyEdits([refused])} />
              <Button label="Discard" run={() => session.outbox.remove(refused)} />
            </div>
          </article>
        )
      })}
      {all.length > LISTED && <p class="note">More show as these are settled.</p>}
    </Section>
  )
}

function describe({ level }: Editor, commands: Command[]): string {
  const { op, id, ids = [], kind, set = {} } = commands[0]!
  const objects = new Set(commands.flatMap(({ id, ids = [] }) => (id ? [id, ...ids] : ids)))
  const name = op === 'add' ? ((set.name as string | undefined) ?? `a ${kind}`) : level.title(id ?? ids[0]!)
  const verb =
    op === 'update' ? `Change ${[...new Set(Object.keys(set).map(fieldName))].join(', ')} of` : titled(op)
  return `${verb} ${name}${objects.size > 1 ? ` and ${count(objects.size - 1, 'other')}` : ''}`
}
