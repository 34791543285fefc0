import { Archive, CloudOff, FolderUp, LogOut, Mountain, Plus, SearchX, Upload, Users } from 'lucide-preact'
import type { ComponentChildren } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { type Client, ApiError } from '../api/client'
import type { Grant, Overview } from '../api/types'
import { signOut } from '../model/account'
import { go, link } from '../model/address'
import { makeLevel } from '../model/importing'
import { inBackground, errorText } from '../model/messages'
import { formatTime } from '../model/numbers'
import { keptLevels } from '../model/offline-copy'
import { allows, managesStudio } from '../model/people'
import { followPurges } from '../model/purges'
import { unsentEdits } from '../model/unsent'
import { Avatar, Button, Empty, Menu, Prompt, Search, classes } from './controls'
import { chooseFiles, chooseFolder, droppedFiles } from './files'
import { useLoaded } from './hooks'
import { InboxButton } from './inbox'
import { LevelCard, Unsent } from './studio/level-card'
import { usePages } from './studio/pages'
import '../styles/studio.css'

const PAGE = 24
const TYPING_MS = 150

interface Props {
  client: Client
  refused: (reason: string) => ComponentChildren
}

export function Levels({ client, refused }: Props) {
  const [round, setRound] = useState(0)
  const [search, setSearch] = useState('')
  const [archived, setArchived] = useState(false)
  const [isOver, setOver] = useState(false)
  const reload = () => setRound((round) => round + 1)
  const loadAccount = async () => {
    try {
      const [account] = await Promise.all([client.json<Grant>('/me'), followPurges(client)])
      return account
    } catch (error) {
      if (error instanceof ApiError && error.code === 'unauthorized') return errorText(error)
      throw error
    }
  }
  const signedIn = useLoaded(loadAccount, [client, round])
  const loadPage = (after?: string) =>
    client.json<Overview>('/overview', { query: { search, archived, after, limit: PAGE } })
  const { pages, more, ...list } = usePages(
    loadPage,
    [client, round, search, archived],
    search ? TYPING_MS : 0,
  )
  const [account, error] = [signedIn.value, signedIn.error ?? list.error]
  const unsent = useLoaded(() => unsentEdits(client), [client, round]).value
  const kept = useLoaded(async () => (error ? keptLevels(client.token) : []), [client, error]).value
  useEffect(() => void (document.title = 'Setdress'), [])
  if (typeof account === 'string') return refused(account)

  const families = account && !error ? pages?.flatMap((page) => page.families) : undefined
  const canMake = allows(account?.role, 'edit')
  const upload = async (files: File[]) => {
    go({ level: await makeLevel(client, files) })
  }
  const create = async (name: string) => {
    await client.level(name).json('', { method: 'PUT' })
    go({ level: name })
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
        <Button
          label="Archived"
          icon={Archive}
          worded
          pressed={archived}
          run={() => setArchived(!archived)}
        />
        {canMake && <Button label="Import files" icon={Upload} worded run={() => chooseFiles(upload)} />}
        {canMake && (
          <Button label="Import a folder" icon={FolderUp} worded run={() => chooseFolder(upload)} />
        )}
        {canMake && (
          <Menu label="New level" text="New level" icon={Plus} stays>
            <Prompt label="Name of the level" action="Create" focuses submit={create} />
          </Menu>
        )}
        {account && managesStudio(account) && (
          <a class="button worded" href={link({ screen: 'people' })}>
            <Users /> People
          </a>
        )}
        {account && <InboxButton client={client} />}
        {account && <Avatar name={account.name} />}
        <Button label="Sign out" icon={LogOut} run={signOut} />
      </header>
      {error && (
        <Empty icon={CloudOff} title="The levels cannot be listed">
          <p>{error}</p>
          <Button label="Try again" primary run={reload} />
        </Empty>
      )}
      {!error && !families && <Empty title="Loading the levels" />}
      {families?.length === 0 &&
        (search || archived ? (
          <Empty icon={SearchX} title={search ? 'No level has that in its name' : 'Nothing is archived'} />
        ) : (
          <Empty icon={Mountain} title="No levels yet">
            <p>
              {canMake
                ? 'Start an empty one, or drop a model or a folder anywhere on this page.'
                : 'Ask an editor to make one.'}
            </p>
            {canMake && <Prompt label="Name of your first level" action="Create" submit={create} />}
          </Empty>
        ))}
      <div class="cards">
        {error &&
          kept?.map(({ name, seenAt }) => (
            <a key={name} class="card" href={link({ level: name })}>
              <h2>
                {name}
                <Unsent edits={unsent?.get(name)} />
              </h2>
              <p>{seenAt ? `Opens as it was at ${formatTime(seenAt)}` : 'Opens as it was last seen'}</p>
            </a>
          ))}
        {families?.map((family) => (
          <LevelCard
            key={family.level.info.id}
            {...{ client, family, unsent }}
            account={account!}
            onChange={reload}
          />
        ))}
      </div>
      {families && more && (
        <div class="buttons">
          <Button label="Show more" run={more} />
        </div>
      )}
      {canMake && Boolean(families?.length) && (
        <footer>
          Drop a model or a folder anywhere to make a level of it, or work live from Blender with{' '}
          <a href="setdress-blender.zip">the add-on</a>.
        </footer>
      )}
    </main>
  )
}
