import { ExternalLink, LibraryBig, Unlink } from 'lucide-preact'
import { useEffect } from 'preact/hooks'
import type { LibraryStatus, WaitingUpdate } from '../../api/types'
import { go } from '../../model/address'
import type { Editor } from '../../model/editor'
import { count, errorText, inBackground } from '../../model/messages'
import { plain } from '../../model/wording'
import { Button, Empty, Problem, Section } from '../controls'
import { ChangeList } from './changes'
import '../../styles/libraries.css'

const LISTED_CONFLICTS = 10

/** For the top bar of a level that links any library. */
export function LibrariesButton({ editor }: { editor: Editor }) {
  const { all, waiting } = editor.libraries
  if (all.value.length === 0) return null
  const waits = waiting.value.length
  return (
    <Button
      label={waits === 0 ? 'Libraries' : waits === 1 ? 'An update waits' : `${waits} updates wait`}
      icon={LibraryBig}
      worded={waits > 0}
      primary={waits > 0}
      run={() => (editor.panel.value = 'libraries')}
    />
  )
}

export function LibrariesPanel({ editor }: { editor: Editor }) {
  useEffect(() => editor.libraries.refresh(), [])
  const all = editor.libraries.all.value
  if (all.length > 0) return all.map((library) => <Library key={library.id} {...{ editor, library }} />)
  return (
    <Empty icon={LibraryBig} title="No libraries">
      <p>Choose another level in the content browser, and drag one of its assets in.</p>
    </Empty>
  )
}

function Library({ editor, library }: { editor: Editor; library: LibraryStatus }) {
  const { name, assets, all, revision, follower, paused, problem, update } = library
  const { libraries } = editor
  const edits = editor.canEdit.value
  const tools = (
    <>
      {!problem && <Button label={`Open ${name}`} icon={ExternalLink} run={() => go({ level: name })} />}
      {edits && <Button label={`Unlink ${name}`} icon={Unlink} run={() => libraries.unlink(library)} />}
    </>
  )
  return (
    <Section title={name} tools={tools}>
      <p class="note">
        {all ? `All of it, ${count(assets, 'asset')}` : count(assets, 'asset')}, from revision {revision}.
        {!problem && !update && ' Up to date.'}
      </p>
      {problem && <Problem text={`${errorText(problem.error)}. Its assets stay as they are.`} />}
      {update && <Update {...{ editor, library, update }} />}
      {(!problem || follower) && (
        <label class="follows">
          <input
            type="checkbox"
            checked={Boolean(follower)}
            disabled={!edits}
            onChange={(event) => inBackground(libraries.follow(library, event.currentTarget.checked))}
          />
          Take updates automatically
        </label>
      )}
      {paused && <Problem text={`That is paused: ${paused}.`} />}
    </Section>
  )
}

function Update({
  editor,
  library,
  update,
}: {
  editor: Editor
  library: LibraryStatus
  update: WaitingUpdate
}) {
  const { revision, counts, objects, names, held } = update
  const total = counts.added + counts.changed + counts.deleted
  const causes = [...new Set(held.map(({ detail }) => errorText(plain(detail))))]
  return (
    <div class="library-update">
      <p>
        <b>Revision {revision} waits</b>
        {total > 0 && `, with ${count(total, 'change')}`}
      </p>
      <ChangeList editor={editor} changes={objects} names={names} />
      {total > objects.length && <p class="note">These are the first {count(objects.length, 'change')}.</p>}
      {causes.length > 0 && (
        <div class="problem">
          These would become conflicts, and stay as they are until you decide:
          <ul>
            {causes.slice(0, LISTED_CONFLICTS).map((cause) => (
              <li key={cause}>{cause}</li>
            ))}
            {causes.length > LISTED_CONFLICTS && <li>and {causes.length - LISTED_CONFLICTS} more</li>}
          </ul>
        </div>
      )}
      {editor.canEdit.value && (
        <Button label={`Update from ${library.name}`} primary run={() => editor.libraries.update(library)} />
      )}
    </div>
  )
}
