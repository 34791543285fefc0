import { GitBranch, GitMerge } from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { LevelInfo, Merge } from '../../api/types'
import { go, link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { count, showMessage } from '../../model/messages'
import { Button, Problem, Prompt, Section } from '../controls'
import { useLoaded } from '../hooks'
import { Clashes } from '../requests/clashes'
import { ChangeList } from './changes'

/** The other levels that descend from the same first one. */
function relatives(levels: LevelInfo[], name: string): LevelInfo[] {
  const root = (level: LevelInfo): string => {
    const source = levels.find(({ id }) => id === level.fork?.level)
    return source ? root(source) : (level.fork?.level ?? level.id)
  }
  const own = levels.find((level) => level.name === name)
  return levels.filter((level) => own && level !== own && root(level) === root(own))
}

export function Branches({ editor }: { editor: Editor }) {
  const { session, history } = editor
  const levels = useLoaded(() => session.client.json<LevelInfo[]>('/levels'), [])
  const [dryRun, setDryRun] = useState<Merge & { from: string }>()
  const others = levels.value && relatives(levels.value, session.name)
  const merge = (from: string, dry_run: boolean, seen?: Merge) =>
    session.api.json<Merge>('/merge', {
      body: { from, dry_run, at: seen && String(seen.source), outcome: seen?.outcome },
    })
  const branch = async (name: string) => {
    await session.api.json('/branches', { body: { name, at: String(history.revision.peek()) } })
    go({ level: name, camera: editor.camera.peek() })
  }
  const confirm = async (from: string, seen: Merge) => {
    const { answer, changed } = await merge(from, false, seen)
    session.report(answer)
    history.returnToPresent()
    showMessage(
      answer.changed
        ? `Merged ${count(changed, 'change')} from ${from}.`
        : `Nothing from ${from} was merged.`,
    )
    setDryRun(undefined)
  }
  return (
    <div class="branches">
      <Section title="Branches">
        {levels.error && <Problem text={levels.error} />}
        {others?.length === 0 && <p class="note">This level has no branches.</p>}
        {others?.map(({ name }) => (
          <div class="branch" key={name}>
            <GitBranch />
            <a class="name" href={link({ level: name, camera: editor.camera.peek() })}>
              {name}
            </a>
            <Button
              label={`Compare ${name}`}
              icon={GitMerge}
              run={async () => setDryRun({ from: name, ...(await merge(name, true)) })}
            />
          </div>
        ))}
        {session.mayBranch && (
          <Prompt
            label="Name of a new branch"
            action={`Branch from ${history.revision.value}`}
            submit={branch}
          />
        )}
      </Section>
      {dryRun && (
        <Section title={`${dryRun.from} at ${dryRun.source} would bring ${count(dryRun.changed, 'change')}`}>
          <ChangeList editor={editor} changes={dryRun.objects} />
          {dryRun.changed > dryRun.objects.length && (
            <p class="note">
              These are the first {count(dryRun.objects.length, 'change')}. A review request lists them all.
            </p>
          )}
          {dryRun.conflicts.length > 0 && (
            <Problem
              text={`Where both have changed, ${session.name} stays as it is, and you get a conflict to settle:`}
            />
          )}
          <Clashes editor={editor} clashes={dryRun.conflicts} sides={[session.name, dryRun.from]} />
          {session.may('edit') && dryRun.changed + dryRun.answer.held.length > 0 && (
            <Button label={`Merge into ${session.name}`} primary run={() => confirm(dryRun.from, dryRun)} />
          )}
        </Section>
      )}
    </div>
  )
}
