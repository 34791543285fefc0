import { useComputed } from '@preact/signals'
import { FolderUp, Pencil, Replace, Upload } from 'lucide-preact'
import { useEffect, useMemo, useState } from 'preact/hooks'
import type { Asset, Id, Kind, LevelInfo } from '../api/types'
import { linkedId } from '../model/derived-ids'
import type { Editor } from '../model/editor'
import { compare, folderOf, isWithin } from '../model/folders'
import type { Level } from '../model/level'
import { Thumbnails } from '../model/thumbnails'
import { importFiles } from '../model/transfer'
import { activeViewport } from './active-viewport'
import { Button, Problem, Search, Select, classes } from './controls'
import { accept, acceptFiles, dropAt, dropOnMaterial, importDrop, startDrag } from './dragging'
import { chooseFiles, chooseFolder } from './files'
import { FolderTree, NewFolderButton, useFolders } from './folder-tree'
import { type Loaded, useAddress, useLoaded, useOpened, useSeen } from './hooks'
import { iconOf } from './icons'
import { LinkBadge } from './inspector/links'
import { NewName } from './new-name'
import { askToReplace } from './replace'
import '../styles/content.css'

type Category = 'Models' | 'Materials' | 'Textures'

const CATEGORIES: Record<Category, Kind[]> = {
  Models: ['prefab', 'mesh'],
  Materials: ['material'],
  Textures: ['texture'],
}
const SHELVES = Object.keys(CATEGORIES) as Category[]
const PAGE = 120

type Listed = Pick<Asset, 'id' | 'kind' | 'name' | 'prefab' | 'library'>

/** The prefab of each mesh that only the nodes of one prefab show. */
function prefabsOfMeshes(level: Level): Map<Id, Id | undefined> {
  const prefabs = new Map<Id, Id | undefined>()
  for (const [id, { mesh, instance }] of level.objects) {
    if (!mesh || instance) continue
    const home = level.home(id)
    prefabs.set(mesh, !prefabs.has(mesh) || prefabs.get(mesh) === home ? home : undefined)
  }
  return prefabs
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
  const [isOver, setOver] = useState(false)
  const ownPictures = useOpened(() => new Thumbnails(session.api, level), [])
  const pictures = useMemo(
    () => (isOwn ? ownPictures : new Thumbnails(session.client.level(source))),
    [source],
  )
  const levels = useLoaded(() => session.client.json<LevelInfo[]>('/levels'), [status]).value
  const theirs = useLoaded(async () => (isOwn ? [] : pictures.api.json<Asset[]>('/assets')), [source, status])
  const folders = useFolders(editor, isOwn ? undefined : (theirs.value ?? []))
  // Thumbnails wait until the viewport has had its turn.
  const isDrawn = useComputed(() => Boolean(activeViewport.value?.frames.value)).value
  const hasTurn = !useLoaded(() => Promise.resolve(), [], 3000).isLoading || isDrawn
  const found = useMemo(() => {
    if (!hasTurn) return []
    const prefabs = isOwn && category === 'Models' ? prefabsOfMeshes(level) : undefined
    const own = (kind: Kind): Listed[] =>
      [...level.assets(kind)]
        .filter((id) => isWithin(folderOf(level, id), folders.open))
        .map((id) => ({ id, kind, name: level.title(id), prefab: prefabs?.get(id) }))
    const other = (kind: Kind): Listed[] =>
      theirs.isLoading
        ? []
        : (theirs.value ?? []).filter((it) => it.kind === kind && isWithin(it.folder, folders.open))
    const sorted = (kind: Kind) => (isOwn ? own : other)(kind).sort((a, b) => compare(a.name, b.name))
    return CATEGORIES[category].flatMap(sorted).filter(({ name }) => name.toLowerCase().includes(search))
  }, [
    level.assetVersion.value,
    source,
    category,
    search,
    folders.open,
    theirs.value,
    theirs.isLoading,
    hasTurn,
  ])
  const isWaiting = !hasTurn || (!isOwn && theirs.isLoading)

  // An asset that is selected or renamed elsewhere, or has just been imported, comes into sight.
  const activeAsset = useComputed(() => {
    const id = editor.renaming.value ?? [...editor.selection.value].at(-1)
    return level.get(id)?.kind === 'node' ? undefined : id
  }).value
  const renaming = editor.renaming.value
  useEffect(() => {
    const kind = level.get(activeAsset)?.kind
    const shelf = kind && SHELVES.find((name) => CATEGORIES[name].includes(kind))
    if (!shelf) return
    setSource(session.name)
    setCategory(shelf)
    if (!isWithin(folderOf(level, activeAsset!), folders.open)) folders.setOpen('')
  }, [activeAsset, renaming === activeAsset])
  // A piece's mesh is left out beside its prefab, unless it is searched for.
  const assets = useMemo(() => {
    const listed = new Set(found.map(({ id }) => id))
    return found.filter(({ id, prefab }) => !prefab || !listed.has(prefab) || search || id === activeAsset)
  }, [found, activeAsset])
  const sourceId = levels?.find(({ name }) => name === source)?.id
  const idHere = ({ id, library }: Listed) => (isOwn || library || !sourceId ? id : linkedId(sourceId, id))
  const shown = assets.filter(({ id }, index) => index < limit || id === activeAsset)
  const take = (files: File[]) => importFiles(editor, files)
  const drop = (event: DragEvent) => {
    setOver(false)
    if (!event.defaultPrevented && acceptFiles(editor, event)) importDrop(editor, event)
  }
  return (
    <section
      class={classes('content', isOver && 'over')}
      aria-label="Content"
      onDragOver={(event) => setOver(!event.defaultPrevented && acceptFiles(editor, event))}
      onDragLeave={() => setOver(false)}
      onDrop={drop}
    >
      <header>
        {SHELVES.map((name) => (
          <Button key={name} label={name} pressed={name === category} run={() => setCategory(name)} />
        ))}
        <span class="gap" />
        {editor.canEdit.value && (
          <>
            {isOwn && <NewFolderButton folders={folders} />}
            <Button label="Replace an asset" icon={Replace} run={() => void askToReplace(editor)} />
            <Button label="Import files" icon={Upload} run={() => chooseFiles(take)} />
            <Button label="Import a folder" icon={FolderUp} run={() => chooseFolder(take)} />
          </>
        )}
        <Select
          label="Level to browse"
          value={source}
          options={levels?.map(({ name }) => name) ?? [session.name]}
          title={(name) => (name === session.name ? 'This level' : name)}
          choose={setSource}
        />
        <Search label="Search assets" onInput={setSearch} />
      </header>
      <div class="shelf">
        <FolderTree editor={editor} folders={folders} />
        <div class="tiles">
          {shown.map((asset) => (
            <Tile
              key={source + asset.id}
              {...{ editor, asset, source, pictures }}
              idHere={idHere(asset)}
              isActive={isOwn && asset.id === activeAsset}
            />
          ))}
          {assets.length > limit && <Button label="Show more" run={() => setLimit(limit + PAGE)} />}
          {theirs.error && <Problem text={theirs.error} />}
          {assets.length === 0 && !theirs.error && (
            <p class="note">
              {isWaiting
                ? 'Loading'
                : isOwn && folders.open
                  ? `No ${category.toLowerCase()} in this folder. Drag some onto its name.`
                  : `No ${category.toLowerCase()} here. Drop files or a folder here, or browse another level.`}
            </p>
          )}
        </div>
      </div>
    </section>
  )
}

interface TileProps {
  editor: Editor
  asset: Listed
  /** The id that it has in this level, or would have if it were linked. */
  idHere: Id
  source: string
  pictures: Thumbnails
  isActive: boolean
}

function Tile({ editor, asset: { id, kind, name }, idHere, source, pictures, isActive }: TileProps) {
  const [element, isSeen] = useSeen<HTMLButtonElement>()
  const isOwn = source === editor.session.name
  const isWanted =
    isSeen && editor.session.status.value === 'online' && (!isOwn || editor.history.at.value === null)
  const image = isOwn && editor.level.get(id)?.image
  const version = pictures.version(id).value
  const load = async () => {
    if (!isWanted) return picture.value
    return kind !== 'texture' ? pictures.get(id) : image ? editor.session.downloads.image(image) : undefined
  }
  // A slider that is being dragged comes to rest first.
  const picture: Loaded<Blob | string | undefined> = useLoaded(load, [isWanted, version, image], 300)
  const address = useAddress(picture.value)
  const isSelected = useComputed(() => isOwn && editor.selection.value.has(id)).value
  const Icon = iconOf({ kind })
  const what = { level: source, kind, ids: [id] }
  const inspect = ({ ctrlKey, metaKey, shiftKey }: MouseEvent) => {
    if (!isOwn) return
    editor.select([id], ctrlKey || metaKey || shiftKey ? 'toggle' : 'replace')
    editor.panel.value = 'inspect'
  }
  const place = () => {
    const target = activeViewport.peek()?.middle()
    if (target && editor.canEdit.peek() && CATEGORIES.Models.includes(kind)) dropAt(editor, what, target)
  }
  const isRenamed = isActive && editor.renaming.value === id
  const takesImages = isOwn && kind === 'material'
  useEffect(() => void (isActive && element.current?.scrollIntoView({ block: 'nearest' })), [isActive])
  return (
    <div
      class="tile-holder"
      onDragOver={(event) => takesImages && (acceptFiles(editor, event) || accept(editor, event, 'texture'))}
      onDrop={(event) => takesImages && dropOnMaterial(editor, event, id)}
    >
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
        <LinkBadge editor={editor} id={idHere} />
        <span class="name">{name}</span>
      </button>
      {isRenamed && <NewName editor={editor} id={id} />}
      {isOwn && kind === 'prefab' && (
        <Button label={`Edit prefab ${name}`} icon={Pencil} run={() => editor.openPrefab(id)} />
      )}
    </div>
  )
}
