import { CircleCheck } from 'lucide-preact'
import type { Conflict } from '../../api/types'
import type { Editor } from '../../model/editor'
import { type HeldChange, heldText } from '../../model/held'
import { count, errorText } from '../../model/messages'
import { fieldName, plain } from '../../model/wording'
import { reveal } from '../active-viewport'
import { Button, Empty, Section } from '../controls'
import { titled } from '../inspector/inputs'
import { RefusedEdits } from './refused'
import { Value } from './values'

const LISTED_PER_EDIT = 50

type OwnChange = HeldChange<Conflict>

/** What waits for the author's decision, edit by edit. */
export function Conflicts({ editor }: { editor: Editor }) {
  const changes = editor.conflicts.changes.value
  if (!changes) return <Empty title="Loading your conflicts" />
  if (editor.conflicts.count.value === 0) {
    return (
      <Empty icon={CircleCheck} title="No conflicts">
        <p>When a colleague gets to something first, your change waits here.</p>
      </Empty>
    )
  }
  const edits = Map.groupBy(changes, ({ writes }) => writes[0]!.revision)
  return (
    <>
      <RefusedEdits editor={editor} />
      {edits.size > 1 && (
        <Section title={count(changes.length, 'conflict')}>
          <ChoicesForMany editor={editor} changes={changes} words={() => 'all '} />
        </Section>
      )}
      {Array.from(edits, ([revision, changes]) => (
        <Section key={revision} title={titleOf(changes[0]!.writes[0]!)}>
          <ChoicesForMany editor={editor} changes={changes} words={(number) => `${number} of `} />
          {changes.slice(0, LISTED_PER_EDIT).map((change) => (
            <Card key={change.writes[0]!.id} editor={editor} change={change} />
          ))}
        </Section>
      ))}
    </>
  )
}

/** An edit that was held whole has no label that says what it was. */
function titleOf({ label, revision }: Conflict): string {
  return label.endsWith('(held)') ? `Revision ${revision}` : plain(label)
}

/** Whose the held values are, and whose those that stand. What a merge brings need not be the merger's own. */
function sidesOf(changes: OwnChange[]): [string, string] {
  if (changes.every(({ isUpdate }) => isUpdate)) return ['the library’s', 'this level’s']
  const [branch, ...others] = new Set(changes.map(({ branch }) => branch))
  return branch && others.length === 0 ? [`${branch}’s`, 'this level’s'] : ['mine', 'theirs']
}

const isLibraryDelete = ({ isUpdate, writes }: OwnChange) =>
  isUpdate && writes.some(({ field, value }) => field === 'deleted' && value)

function Card({ editor, change }: { editor: Editor; change: OwnChange }) {
  const { object, name, field, value, theirs, reason } = change.writes[0]!
  const show = () =>
    reveal(
      editor,
      change.writes.map(({ object }) => object),
    )
  const [mine, theirSide] = sidesOf([change])
  const isGone = reason === 'deleted' && !editor.level.get(object)
  return (
    <article class="conflict">
      {change.type === 'field' ? (
        <>
          <button class="name" onClick={show}>
            <b>{plain(name)}</b> · {titled(fieldName(field))}
          </button>
          <p class="faint">{errorText(change.why)}.</p>
          {field !== 'order' && (
            <dl>
              <dt>{change.branch ? mine : 'Mine'}</dt>
              <dd>
                <Value editor={editor} field={field} value={value} />
              </dd>
              <dt>{change.by && !change.branch ? `${change.by}’s` : errorText(theirSide)}</dt>
              <dd>{isGone ? 'Deleted' : <Value editor={editor} field={field} value={theirs} />}</dd>
            </dl>
          )}
        </>
      ) : (
        <button class="sentence" onClick={show}>
          {heldText(change)}
        </button>
      )}
      <Choices
        editor={editor}
        changes={[change]}
        {...(change.type === 'yielded' && { apply: 'Delete it again', dismiss: 'Keep it' })}
        {...(isLibraryDelete(change) && { apply: 'Delete it here too', dismiss: 'Keep it' })}
      />
    </article>
  )
}

interface ChoicesProps {
  editor: Editor
  changes: OwnChange[]
}

function Choices({
  editor: { session, conflicts },
  changes,
  apply = `Use ${sidesOf(changes)[0]}`,
  dismiss = `Keep ${sidesOf(changes)[1]}`,
}: ChoicesProps & { apply?: string; dismiss?: string }) {
  if (!session.may('edit')) return null
  return (
    <div class="buttons">
      <Button label={apply} run={() => conflicts.settle('apply', changes)} />
      <Button label={dismiss} run={() => conflicts.settle('dismiss', changes)} />
    </div>
  )
}

/** A deletion that gave way is left out: applying it would do what the colleague wanted, and not the author. */
function ChoicesForMany({ editor, changes, words }: ChoicesProps & { words: (number: number) => string }) {
  const own = changes.filter(({ type }) => type !== 'yielded')
  if (own.length < 2) return null
  const many = words(own.length)
  if (own.every(isLibraryDelete)) {
    return (
      <Choices
        editor={editor}
        changes={own}
        apply={`Delete ${own.length} here too`}
        dismiss={`Keep ${own.length}`}
      />
    )
  }
  const [mine, theirs] = sidesOf(own)
  return (
    <Choices editor={editor} changes={own} apply={`Use ${many}${mine}`} dismiss={`Keep ${many}${theirs}`} />
  )
}
