import { CloudOff, FolderUp, GitBranch, ImageOff, LogOut, Mountain, Plus, Upload } from 'lucide-preact'
import type { ComponentChildren } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { type Client, ApiError } from '../api/client'
import type { Grant, LevelInfo, LogPage } from '../api/types'
import { go, link, signIn } from '../model/address'
import { count, inBackground, errorText } from '../model/messages'
import { formatTime } from '../model/numbers'
import { keptLevels } from '../model/offline-copy'
import { allows } from '../model/people'
import { storage } from '../model/storage'
import { makeLevel } from '../model/importing'
import { unsentEdits } from '../model/unsent'
import { Avatar, Button, Empty, Menu, Prompt, Search, chooseFiles, classes } from './controls'
import { chooseFolder, droppedFiles } from './files'
import { useAddress, useLoaded, useSeen } from './hooks'
import '../styles/levels.css'

interface Props {
  client: Client
  refused: (reason: string) => ComponentChildren
}

export function Levels({ client, refused }: Props) {
  const [round, setRound] = useState(0)
  const [search, setSearch] = useState('')
  const [isOver, setOver] = useState(false)
  const load = () =>
    Promise.all([client.json<Grant>('/me'), client.json<LevelInfo[]>('/levels')]).catch((error: unknown) => {
      if (error instanceof ApiError && error.code === 'unauthorized') return errorText(error)
      throw error
    })
  const { value, error } = useLoaded(load, [client, round])
  const unsent = useLoaded(() => unsentEdits(client), [client, round]).value ?? new Map<string, number>()
  const kept = useLoaded(async () => (error ? keptLevels(client.token) : []), [client, error]).value
  useEffect(() => void (document.title = 'Setdress'), [])
  if (typeof value === 'string') return refused(value)

  const [account, levels] = value ?? []
  const canMake = allows(account?.role, 'edit')
  const upload = async (files: File[]) => {
    go({ level: await makeLevel(client, files) })
  }
  const create = async (name: string) => {
    await client.level(name).json('', { method: 'PUT' })
    go({ level: name })
  }
  const signOut = async () => {
    signIn(null)
    await storage.clear('snapshots')
  }
  const drop = (event: DragEvent) => {
    setOver(false)
    if (canMake && event.dataTransfer?.types.includes('Files')) inBackground(droppedFiles(event).then(upload))
  }
  return (
    <main
      class={classes('levels', isOver && 'over')}
      onDragOver={({ dataTransfer }) => setOver(canMake && Boolean(dataTransfer?.types.includes('Files')))}
      onDragLeave={() => setOver(false)}
      onDrop={drop}
    >
      <header>
        <img src="icon.svg" alt="" />
        <h1>Setdress</h1>
        <Search label="Search levels" onInput={setSearch} />
        {canMake && <Button label="Import files" icon={Upload} worded run={() => chooseFiles(upload)} />}
        {canMake && (
          <Button label="Import a folder" icon={FolderUp} worded run={() => chooseFolder(upload)} />
        )}
        {canMake && (
          <Menu label="New level" text="New level" icon={Plus} stays>
            <Prompt label="Name of the level" action="Create" focuses submit={create} />
          </Menu>
        )}
        {account && <Avatar name={account.name} />}
        <Button label="Sign out" icon={LogOut} run={signOut} />
      </header>
      {error && (
        <Empty icon={CloudOff} title="The levels cannot be listed">
          <p>{error}</p>
          <Button label="Try again" primary run={() => setRound(round + 1)} />
        </Empty>
      )}
      {!error && !levels && <Empty title="Loading the levels" />}
      {levels?.length === 0 && (
        <Empty icon={Mountain} title="No levels yet">
          <p>
            {canMake
              ? 'Start an empty one, or drop a model or a folder anywhere on this page.'
              : 'Ask an editor to make one.'}
          </p>
          {canMake && <Prompt label="Name of your first level" action="Create" submit={create} />}
        </Empty>
      )}
      <div class="cards">
        {error &&
          kept?.map(({ name, seenAt }) => (
            <a key={name} class="card" href={link({ level: name })}>
              <h2>
                {name}
                <Unsent edits={unsent.get(name)} />
              </h2>
              <p>
                {seenAt
                  ? `Opens as it was at ${formatTime(new Date(seenAt).toISOString())}`
                  : 'Opens as it was last seen'}
              </p>
            </a>
          ))}
        {levels
          ?.filter(({ name }) => name.toLowerCase().includes(search))
          .map((level) => (
            <Card
              key={level.id}
              api={client.level(level.name)}
              level={level}
              unsent={unsent.get(level.name)}
              source={levels.find(({ id }) => id === level.fork?.level)}
            />
          ))}
      </div>
      {canMake && Boolean(levels?.length) && (
        <footer>
          Drop a model or a folder anywhere to make a level of it, or work live from Blender with{' '}
          <a href="setdress-blender.zip">the add-on</a>.
        </footer>
      )}
    </main>
  )
}

function Unsent({ edits }: { edits?: number }) {
  if (!edits) return null
  return (
    <span class="chip unsent" title="They go out when you open the level with the server there.">
      <CloudOff /> {count(edits, 'unsent edit')}
    </span>
  )
}

/** Pictures are asked for in turn: a browser has six connections, and each would wait for the worker. */
let turn: Promise<unknown> = Promise.resolve()

interface CardProps {
  api: Client
  level: LevelInfo
  source?: LevelInfo
  unsent?: number
}

function Card({ api, level, source, unsent }: CardProps) {
  const [element, isSeen] = useSeen<HTMLAnchorElement>()
  const query = { size: '640x360', at: level.revision }
  const draw = (signal: AbortSignal) => {
    const picture = turn.then(() => (isSeen ? api.blob('/preview.png', { query, signal }) : undefined))
    turn = Promise.allSettled([picture])
    return picture
  }
  const picture = useLoaded(draw, [isSeen, level.revision])
  const address = useAddress(picture.value)
  const readLog = async () => (isSeen ? api.json<LogPage>('/log', { query: { limit: 1 } }) : null)
  const last = useLoaded(readLog, [isSeen, level.revision]).value?.entries[0]
  return (
    <a class="card" ref={element} href={link({ level: level.name })}>
      <div class="picture" title={picture.error}>
        {address ? <img src={address} alt="" /> : picture.error ? <ImageOff /> : <span class="spinner" />}
      </div>
      <h2>
        {level.name}
        {level.fork && (
          <span class="chip">
            <GitBranch /> {source?.name ?? 'branch'}
          </span>
        )}
        <Unsent edits={unsent} />
      </h2>
      <p>
        {last ? `${last.author} · ${formatTime(last.time)} · ${last.label}` : `Revision ${level.revision}`}
      </p>
    </a>
  )
}
