import * as icons from 'lucide-preact'
import { useState } from 'preact/hooks'
import type { Client } from '../../api/client'
import type { Grant, LevelFamily, LevelInfo, LevelSummary } from '../../api/types'
import { link } from '../../model/address'
import { count, showMessage } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { allows, managesStudio } from '../../model/people'
import { Button, Menu } from '../controls'
import { askForText } from '../dialog'
import { useAddress, useLoaded, useSeen } from '../hooks'
import { askToPurge } from './purge'

const BRANCHES_SHOWN = 3

interface Props {
  client: Client
  account: Grant
  onChange: () => void
}

/** Pictures are asked for in turn: a browser has six connections, and each would wait for the worker. */
let turn: Promise<unknown> = Promise.resolve()

interface CardProps extends Props {
  family: LevelFamily
  /** How many edits wait in this browser, by the name of the level. */
  unsent?: Map<string, number>
}

export function LevelCard({ family: { level, branches }, unsent, ...props }: CardProps) {
  const { name, revision, fork } = level.info
  const [element, isSeen] = useSeen<HTMLElement>()
  const [isWhole, setWhole] = useState(false)
  const query = { size: '640x360', at: revision }
  const draw = (signal: AbortSignal) => {
    const api = props.client.level(name)
    const picture = turn.then(() => (isSeen ? api.blob('/preview.png', { query, signal }) : undefined))
    turn = Promise.allSettled([picture])
    return picture
  }
  const picture = useLoaded(draw, [isSeen, revision])
  const address = useAddress(picture.value)
  return (
    <article class="card" ref={element} aria-label={name}>
      <a href={link({ level: name })}>
        <div class="picture" title={picture.error}>
          {address ? (
            <img src={address} alt="" />
          ) : picture.error ? (
            <icons.ImageOff />
          ) : (
            <span class="spinner" />
          )}
        </div>
        <h2>
          {name}
          {fork && (
            <span class="chip">
              <icons.GitBranch /> {level.is_orphan ? 'level deleted' : 'branch'}
            </span>
          )}
          {level.info.protected && (
            <span class="chip">
              <icons.ShieldCheck /> protected
            </span>
          )}
          <Unsent edits={unsent?.get(name)} />
        </h2>
        <p title={activity(level)}>{activity(level)}</p>
        {level.is_orphan && <p>Its level is gone, so it cannot be merged back.</p>}
      </a>
      <LevelMenu level={level.info} {...props} />
      {branches.length > 0 && (
        <ul aria-label={`Branches of ${name}`}>
          {branches.slice(0, isWhole ? undefined : BRANCHES_SHOWN).map((branch) => (
            <li key={branch.info.id}>
              <icons.GitBranch />
              <a href={link({ level: branch.info.name })} title={activity(branch)}>
                <b>{branch.info.name}</b>
                <Unsent edits={unsent?.get(branch.info.name)} /> <span class="faint">{activity(branch)}</span>
              </a>
              <LevelMenu level={branch.info} {...props} />
            </li>
          ))}
          {!isWhole && branches.length > BRANCHES_SHOWN && (
            <li>
              <Button label={`Show ${branches.length - BRANCHES_SHOWN} more`} run={() => setWhole(true)} />
            </li>
          )}
        </ul>
      )}
    </article>
  )
}

export function Unsent({ edits }: { edits?: number }) {
  if (!edits) return null
  return (
    <span class="chip unsent" title="They go out when you open the level with the server there.">
      <icons.CloudOff /> {count(edits, 'unsent edit')}
    </span>
  )
}

function activity({ latest }: LevelSummary): string {
  return latest
    ? `${latest.author} · ${formatTime(latest.time)} · ${latest.label}`
    : 'Its history cannot be read'
}

function LevelMenu({ level, client, account, onChange }: Props & { level: LevelInfo }) {
  if (!allows(account.role, level.protected ? 'manage' : 'edit')) return null
  const { name, archived } = level
  const api = client.level(name).pin(level.id)
  const post = async (path: string, body = {}) => {
    await api.json(path, { body })
    onChange()
  }
  const rename = () => {
    const text =
      'Those who have it open carry on. Old links lead to it until another level takes the old name.'
    const prompt = { label: 'New name', action: 'Rename', focuses: true }
    return askForText(`Rename ${name}`, text, prompt, (name) => post('/rename', { name }))
  }
  const archive = async () => {
    await post('/archive')
    showMessage(`Archived ${name}.`, { actions: [{ label: 'Restore', run: () => post('/unarchive') }] })
  }
  const remove = () => {
    const text =
      `Its ${count(level.revision, 'revision')}, tags, comments and approvals go with it, and only a backup can ` +
      'bring them back. Its branches stay, but can no longer be merged into it.'
    const prompt = { label: `Type ${name} to confirm`, action: 'Delete', focuses: true }
    const submit = (confirm: string) => api.json('', { method: 'DELETE', query: { confirm } }).then(onChange)
    return askForText(`Delete ${name} for good?`, text, prompt, submit)
  }
  return (
    <Menu label={`Actions for ${name}`} icon={icons.Ellipsis}>
      {!archived && <Button label="Rename" icon={icons.Pencil} worded run={() => void rename()} />}
      {!archived && <Button label="Archive" icon={icons.Archive} worded run={archive} />}
      {archived && (
        <Button label="Restore" icon={icons.ArchiveRestore} worded run={() => post('/unarchive')} />
      )}
      {!archived && allows(account.role, 'manage') && (
        <Button
          label={level.protected ? 'End protection' : 'Protect'}
          icon={icons.ShieldCheck}
          worded
          run={() => post(level.protected ? '/unprotect' : '/protect')}
        />
      )}
      {managesStudio(account) && (
        <Button
          label="Purge an asset"
          icon={icons.Eraser}
          worded
          run={() => void askToPurge(api).then(onChange)}
        />
      )}
      {archived && allows(account.role, 'manage') && (
        <Button label="Delete" icon={icons.Trash2} worded run={() => void remove()} />
      )}
    </Menu>
  )
}
