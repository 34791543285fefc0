// The folders that assets are sorted into. A folder is only a path in their `folder` field.

import type { Id } from '../api/types'
import { setFields } from './actions'
import type { Editor } from './editor'
import type { Level } from './level'

const KINDS = ['prefab', 'mesh', 'material', 'texture', 'shader']

export const { compare } = new Intl.Collator(undefined, { numeric: true })

/** As the server spells it. */
export function joinPath(...paths: string[]): string {
  const names = paths.flatMap((path) => path.split(/[/\\]/)).map((name) => name.trim())
  return names.filter(Boolean).join('/')
}

export const nameOf = (path: string) => path.slice(path.lastIndexOf('/') + 1)
export const parentOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf('/')))
export const folderOf = (level: Level, asset: Id) => level.get(asset)?.folder ?? ''

/** Whether `path` is the folder or lies below it. All do at the top, whose path is empty. */
export function isWithin(path: string, folder: string): boolean {
  return !folder || path === folder || path.startsWith(`${folder}/`)
}

const assetsOf = (level: Level) => KINDS.flatMap((kind) => [...level.assets(kind)])

export const foldersOf = (level: Level) => assetsOf(level).map((id) => folderOf(level, id))

/** These folders, with all above them. Each comes right before those that it holds. */
export function listFolders(folders: string[]): string[] {
  const found = new Set<string>()
  for (const folder of folders) {
    for (let path = folder; path && !found.has(path); path = parentOf(path)) found.add(path)
  }
  const byNames = (first: string[], second: string[]) => {
    const at = first.findIndex((name, index) => name !== second[index])
    if (at < 0 || at >= second.length) return first.length - second.length
    return compare(first[at]!, second[at]!) || (first[at]! < second[at]! ? -1 : 1)
  }
  const sorted = Array.from(found, (path) => path.split('/')).sort(byNames)
  return sorted.map((names) => names.join('/'))
}

export function moveToFolder(editor: Editor, assets: Id[], folder: string) {
  const moved = assets.filter((id) => KINDS.includes(editor.level.get(id)?.kind ?? ''))
  setFields(editor, moved, () => ({ folder: folder || null }))
}

/** Gives a folder another path, with all that is below it. */
export function moveFolder(editor: Editor, from: string, to: string) {
  const inside = assetsOf(editor.level).filter((id) => isWithin(folderOf(editor.level, id), from))
  setFields(editor, inside, ({ folder = '' }) => ({
    folder: joinPath(to, folder.slice(from.length)) || null,
  }))
}
