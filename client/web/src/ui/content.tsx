import { useComputed } from '@preact/signals'
import { useMemo, useState } from 'preact/hooks'
import type { Client } from '../api/client'
import type { Asset, Id, Kind, LevelInfo } from '../api/types'
import { thumbnails } from '../api/worker'
import { getOrInsert } from '../model/collections'
import type { Editor } from '../model/editor'
import type { Level } from '../model/level'
import { imageFile } from '../scene/blobs'
import { activeViewport } from './active-viewport'
import { Button, Problem, Search, classes } from './controls'
import { startDrag, dropAt } from './dragging'
import { type Loaded, useAddress, useLoaded, useSeen } from './hooks'
import { iconOf } from './icons'

type Category = 'Models' | 'Materials' | 'Textures'

const CATEGORIES: Record<Category, Kind[]> = {
  Models: ['prefab', 'mesh'],
  Materials: ['material'],
  Textures: ['texture'],
}
const PAGE = 120
const THUMBNAIL_PIXELS = 128
const THUMBNAILS_AT_ONCE = 6

/** Asks the worker for thumbnails a few at a time, and remembers them. */
class Thumbnails {
  private readonly known = new Map<Id, { version: string; picture: Promise<string> }>()
  private readonly waiting: { id: Id; settle: (picture: Promise<string>) => void }[] = []
  private isBusy = false

  constructor(readonly api: Client) {}

  /** `version` changes whenever the picture would. */
  get(id: Id, version: string): Promise<string> {
    if (this.known.get(id)?.version !== version) {
      this.known.set(id, { version, picture: new Promise((settle) => this.waiting.push({ id, settle })) })
      setTimeout(() => void this.work())
    }
    return this.known.get(id)!.picture
  }

  private async work() {
    if (this.isBusy) return
    this.isBusy = true
    while (this.waiting.length > 0) {
      const turn = this.waiting.splice(0, THUMBNAILS_AT_ONCE)
      const ids = turn.map(({ id }) => id)
      const pictures = thumbnails(this.api, ids, THUMBNAIL_PIXELS)
      turn.forEach(({ settle }, index) => settle(pictures.then((all) => all[index]!)))
      await pictures.catch(() => turn.forEach(({ id }) => this.known.delete(id)))
    }
    this.isBusy = false
  }
}

function thumbnailVersion(level: Level, id: Id): string {
  const object = level.get(id)
  const materials = Object.values(object?.materials ?? {}).map((material) => level.get(material))
  return JSON.stringify([object, materials])
}

/** The assets of this level or of another. */
export function Content({ editor }: { editor: Editor }) {
  const { session, level } = editor
  const [source, setSource] = useState(session.name)
  const [category, setCategory] = useState<Category>('Models')
  const [search, setSearch] = useState('')
  const [limit, setLimit] = useState(PAGE)
  const isOwn = source === session.name
  const status = session.status.value
  const caches = useMemo(() => new Map<string, Thumbnails>(), [])
  const pictures = getOrInsert(caches, source, () => new Thumbnails(session.client.level(source)))
  const levels = useLoaded(() => session.client.json<LevelInfo[]>('/levels'), [status]).value
  const theirs = useLoaded(async () => (isOwn ? [] : pictures.api.json<Asset[]>('/assets')), [source, status])
  // Thumbnails wait until the viewport has had its turn.
  const isDrawn = useComputed(() => Boolean(activeViewport.value?.frames.value)).value
  const hasTurn = !useLoaded(() => Promise.resolve(), [], 3000).isLoading || isDrawn
  const assets = useMemo(() => {
    if (!hasTurn) return []
    const own = (kind: Kind) => Array.from(level.assets(kind), (id) => ({ id, kind, name: level.title(id) }))
    const other = (kind: Kind) =>
      theirs.isLoading ? [] : (theirs.value ?? []).filter((it) => it.kind === kind)
    const { compare } = new Intl.Collator(undefined, { numeric: true })
    const sorted = (kind: Kind) => (isOwn ? own : other)(kind).sort((a, b) => compare(a.name, b.name))
    return CATEGORIES[category].flatMap(sorted).filter(({ name }) => name.toLowerCase().includes(search))
  }, [level.assetVersion.value, source, category, search, theirs.value, theirs.isLoading, hasTurn])
  const isWaiting = !hasTurn || (!isOwn && theirs.isLoading)
  return (
    <section class="content" aria-label="Content">
      <header>
        {(Object.keys(CATEGORIES) as Category[]).map((name) => (
          <Button key={name} label={name} pressed={name === category} run={() => setCategory(name)} />
        ))}
        <span class="gap" />
        <select
          aria-label="Level to browse"
          value={source}
          onChange={(event) => setSource(event.currentTarget.value)}
        >
          {(levels ?? [{ name: session.name }]).map(({ name }) => (
            <option key={name} value={name}>
              {name === session.name ? 'This level' : name}
            </option>
          ))}
        </select>
        <Search label="Search assets" onInput={setSearch} />
      </header>
      <div class="tiles">
        {assets.slice(0, limit).map((asset) => (
          <Tile
            key={source + asset.id}
            {...{ editor, asset, source, pictures }}
            version={isOwn ? thumbnailVersion(level, asset.id) : ''}
          />
        ))}
        {assets.length > limit && <Button label="Show more" run={() => setLimit(limit + PAGE)} />}
        {theirs.error && <Problem text={theirs.error} />}
        {assets.length === 0 && !theirs.error && (
          <p class="note">
            {isWaiting
              ? 'Loading'
              : `No ${category.toLowerCase()} here. Drop a glTF file on the viewport, or browse another level.`}
          </p>
        )}
      </div>
    </section>
  )
}

interface TileProps {
  editor: Editor
  asset: Omit<Asset, 'users'>
  source: string
  pictures: Thumbnails
  version: string
}

function Tile({ editor, asset: { id, kind, name }, source, pictures, version }: TileProps) {
  const [element, isSeen] = useSeen<HTMLButtonElement>()
  const isOwn = source === editor.session.name
  const isWanted =
    isSeen && editor.session.status.value === 'online' && (!isOwn || editor.history.at.value === null)
  const load = async () => {
    if (!isWanted) return picture.value
    const image = isOwn && (editor.level.get(id)?.image as string | undefined)
    return kind !== 'texture' ? pictures.get(id, version) : image ? imageFile(pictures.api, image) : undefined
  }
  // A slider that is being dragged comes to rest first.
  const picture: Loaded<Blob | string | undefined> = useLoaded(load, [isWanted, version], 300)
  const address = useAddress(picture.value)
  const isSelected = useComputed(() => isOwn && editor.selection.value.has(id)).value
  const Icon = iconOf({ kind })
  const what = { level: source, kind, ids: [id] }
  const inspect = () => {
    if (!isOwn) return
    editor.select([id])
    editor.panel.value = 'inspect'
  }
  const place = () => {
    const target = activeViewport.peek()?.view().viewpoint.target
    if (target && editor.canEdit.peek() && CATEGORIES.Models.includes(kind)) dropAt(editor, what, target)
  }
  return (
    <button
      class={classes('tile', kind)}
      ref={element}
      title={`${name}: drag it to ${CATEGORIES.Models.includes(kind) ? 'place' : 'assign'} it`}
      aria-label={name}
      aria-pressed={isSelected}
      draggable
      onDragStart={(event) => startDrag(event, what)}
      onClick={inspect}
      onDblClick={place}
    >
      <span class="picture" title={picture.error}>
        {address ? <img src={address} alt="" draggable={false} /> : <Icon />}
      </span>
      <span class="name">{name}</span>
    </button>
  )
}
