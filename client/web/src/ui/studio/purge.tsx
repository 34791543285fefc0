import { useState } from 'preact/hooks'
import type { Client } from '../../api/client'
import type { Id, PurgeableAsset, PurgeReport } from '../../api/types'
import { count, showMessage } from '../../model/messages'
import { Problem, Prompt, Search } from '../controls'
import { ask } from '../dialog'
import { useLoaded } from '../hooks'
import '../../styles/studio.css'

export const PURGEABLE_KINDS = ['mesh', 'texture', 'shader', 'animation', 'skin', 'terrain']
const LISTED = 100
const CONFIRMATION = 'purge'

/** Shows what a purge would touch, and then does it. Without an asset, it first asks for one. */
export function askToPurge(api: Client, asset?: Id) {
  return ask('Purge an asset', (close) => <Purge api={api} given={asset} close={close} />)
}

function Purge({ api, given, close }: { api: Client; given?: Id; close: () => void }) {
  const [asset, choose] = useState(given)
  return (
    <div class="purge">
      {asset ? <Confirmation api={api} asset={asset} close={close} /> : <Assets api={api} choose={choose} />}
    </div>
  )
}

function Assets({ api, choose }: { api: Client; choose: (asset: Id) => void }) {
  const [search, setSearch] = useState('')
  const { value, error } = useLoaded(() => api.json<PurgeableAsset[]>('/purge'), [])
  const found = value?.filter(({ name }) => name.toLowerCase().includes(search))
  return (
    <>
      <p>
        Choose the asset whose data must not be kept. You will see what that touches before anything is
        erased.
      </p>
      <Search label="Search assets" onInput={setSearch} />
      {error && <Problem text={error} />}
      <ul class="choices">
        {found?.slice(0, LISTED).map(({ id, kind, name, deleted }) => (
          <li key={id}>
            <button onClick={() => choose(id)}>
              {name} <span class="faint">{deleted ? `deleted ${kind}` : kind}</span>
            </button>
          </li>
        ))}
      </ul>
      {found?.length === 0 && <p class="faint">No such asset.</p>}
      {found && found.length > LISTED && (
        <p class="faint">Search to see the other {found.length - LISTED}.</p>
      )}
    </>
  )
}

function Confirmation({ api, asset, close }: { api: Client; asset: Id; close: () => void }) {
  const [round, setRound] = useState(0)
  const { value: report, error } = useLoaded(
    () => api.json<PurgeReport>('/purge', { body: { asset } }),
    [round],
  )
  if (!report) return error ? <Problem text={error} /> : <p>Searching the history of every level…</p>
  const submit = async (text: string) => {
    if (text.toLowerCase() !== CONFIRMATION) throw new Error(`Type ${CONFIRMATION} to go on.`)
    try {
      await api.json('/purge', { body: { asset, confirm: true, scope: report.scope } })
    } catch (error) {
      setRound(round + 1)
      throw error
    }
    showMessage(`Purged ${report.title}.`)
    close()
  }
  const prompt = <Prompt label={`Type ${CONFIRMATION} to confirm`} action="Purge" focuses submit={submit} />
  if (report.levels.length === 0)
    return (
      <>
        <p>
          A purge of <b>{report.title}</b> was interrupted. This finishes it.
        </p>
        {prompt}
      </>
    )
  return (
    <>
      <p>
        This erases every version of <b>{report.title}</b> ({count(report.files, 'file')},{' '}
        {count(Math.ceil(report.bytes / 1000), 'kilobyte')}) from:
      </p>
      <ul class="touched">
        {report.levels.map(({ name, since, shared_with, approvals }) => (
          <li key={name}>
            <b>{name}</b>, from revision {since} on
            {shared_with.map((other, index) => (
              <p key={index}>With {other}, which shares its data.</p>
            ))}
            {approvals.map((revision) => (
              <p key={revision}>Approved revision {revision} will no longer cook the same.</p>
            ))}
          </li>
        ))}
      </ul>
      {report.module_users.map((user) => (
        <p key={user}>A module stays in {user}, which imports it too.</p>
      ))}
      <p>It cannot be undone. Earlier backups, exports and packs still have it.</p>
      {prompt}
    </>
  )
}
