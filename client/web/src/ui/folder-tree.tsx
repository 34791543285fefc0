import { ChevronDown, ChevronRight, Folder, FolderPlus, Pencil } from 'lucide-preact'
import { useMemo, useState } from 'preact/hooks'
import type { Asset } from '../api/types'
import type { Editor } from '../model/editor'
import {
  foldersOf,
  isWithin,
  joinPath,
  listFolders,
  moveFolder,
  moveToFolder,
  nameOf,
  parentOf,
} from '../model/folders'
import { Button, Glyph, classes } from './controls'
import { accept, startDrag } from './dragging'
import { TextInput } from './inspector/inputs'

const MOVABLE = ['folder', 'prefab', 'mesh', 'material', 'texture']

/**
 * The folders of the level or, given its `foreign` assets, of another, and which of them is open. A new one is only on
 * this page until an asset is put in it.
 */
export function useFolders(editor: Editor, foreign?: Asset[]) {
  const [drafts, setDrafts] = useState<string[]>([])
  const [chosen, setOpen] = useState('')
  const [renamed, setRenamed] = useState<string>()
  const paths = useMemo(
    () => listFolders(foreign?.map(({ folder }) => folder) ?? [...foldersOf(editor.level), ...drafts]),
    [editor.level.assetVersion.value, drafts, foreign],
  )
  const open = paths.includes(chosen) ? chosen : ''
  const add = () => {
    let path = joinPath(open, 'New folder')
    for (let number = 2; paths.includes(path); number++) path = joinPath(open, `New folder ${number}`)
    setDrafts([...drafts, path])
    setRenamed(path)
  }
  const move = (from: string, to: string) => {
    if (isWithin(to, from)) return
    const moved = (path: string) => (isWithin(path, from) ? joinPath(to, path.slice(from.length)) : path)
    moveFolder(editor, from, to)
    setDrafts(drafts.map(moved))
    setOpen(moved(open))
  }
  return { paths, open, setOpen, renamed, setRenamed, add, move, isOwn: !foreign }
}

interface Props {
  editor: Editor
  folders: ReturnType<typeof useFolders>
}

export function NewFolderButton({ folders }: Pick<Props, 'folders'>) {
  return <Button label="New folder" icon={FolderPlus} run={folders.add} />
}

export function FolderTree({ editor, folders }: Props) {
  const [folded, setFolded] = useState<string[]>([])
  const { paths, renamed = '' } = folders
  if (paths.length === 0) return null
  const isShown = (path: string) =>
    isWithin(renamed, path) || !folded.some((above) => path !== above && isWithin(path, above))
  const parents = new Set(paths.map(parentOf))
  const fold = (path: string) =>
    setFolded(folded.includes(path) ? folded.filter((other) => other !== path) : [...folded, path])
  return (
    <nav class="folders" aria-label="Folders">
      {['', ...paths].filter(isShown).map((path) => (
        <FolderRow
          key={path}
          {...{ editor, folders, path }}
          isFolded={folded.includes(path)}
          fold={path && parents.has(path) ? () => fold(path) : undefined}
        />
      ))}
    </nav>
  )
}

function FolderRow(props: Props & { path: string; isFolded: boolean; fold?: () => void }) {
  const { editor, folders, path, isFolded, fold } = props
  const [isOver, setOver] = useState(false)
  const name = nameOf(path) || 'All assets'
  const level = editor.session.name
  const canChange = editor.canEdit.value && folders.isOwn && !!path
  const dragged = (event: DragEvent) => (folders.isOwn ? accept(editor, event, ...MOVABLE) : undefined)
  const drop = (event: DragEvent) => {
    setOver(false)
    const what = dragged(event)
    if (what?.level !== level) return
    const first = what.ids[0]!
    if (what.kind === 'folder') folders.move(first, joinPath(path, nameOf(first)))
    else moveToFolder(editor, editor.selection.peek().has(first) ? editor.selected() : what.ids, path)
  }
  const rename = () => canChange && folders.setRenamed(path)
  return (
    <div
      class={classes('folder', isOver && 'over', folders.open === path && 'open')}
      style={{ paddingLeft: `${12 * (path.split('/').length - 1)}px` }}
      onDragOver={(event) => setOver(dragged(event) !== undefined)}
      onDragLeave={() => setOver(false)}
      onDrop={drop}
    >
      {fold ? (
        <Button
          label={`${isFolded ? 'Unfold' : 'Fold'} ${name}`}
          icon={isFolded ? ChevronRight : ChevronDown}
          run={fold}
        />
      ) : (
        <Glyph icon={Folder} />
      )}
      {folders.renamed === path ? (
        <TextInput
          label="Folder name"
          text={name}
          focuses
          commit={(text) => joinPath(text) && folders.move(path, joinPath(parentOf(path), text))}
          left={() => folders.setRenamed(undefined)}
        />
      ) : (
        <button
          class="name"
          title={path}
          aria-current={folders.open === path}
          draggable={canChange}
          onDragStart={(event) => startDrag(event, { level, kind: 'folder', ids: [path] })}
          onClick={() => folders.setOpen(path)}
          onDblClick={rename}
        >
          {name}
        </button>
      )}
      {canChange && folders.renamed !== path && (
        <span class="tools">
          <Button label={`Rename ${name}`} icon={Pencil} run={rename} />
        </span>
      )}
    </div>
  )
}
