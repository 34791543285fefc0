// Files and folders from disk. Each file comes with its relative path for a name.

import { count, errorText, inBackground, showError } from '../model/messages'

/** The server takes no more, and a folder that was dropped by mistake may have millions. */
const MAX_FILES = 10_000

/** Such as `.git`, which may be larger than all the rest. */
const isHidden = (name: string) => name.startsWith('.')

const withPath = (file: File, path: string) => new File([file], path, { type: file.type })

function checkCount(files: unknown[]) {
  if (files.length > MAX_FILES) throw new Error(`One import takes at most ${count(MAX_FILES, 'file')}.`)
}

async function addFolder(folder: FileSystemDirectoryEntry, files: File[]) {
  const reader = folder.createReader()
  const next = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject))
  // A reader gives a hundred entries at a time.
  for (let entries = await next(); entries.length > 0; entries = await next()) {
    const shown = entries.filter(({ name }) => !isHidden(name))
    const read = async (entry: FileSystemEntry) => {
      const path = entry.fullPath.slice(1)
      const file = new Promise<File>((resolve, reject) =>
        (entry as FileSystemFileEntry).file(resolve, reject),
      )
      await file.then(
        (file) => files.push(withPath(file, path)),
        (error: unknown) => showError(`${path} cannot be read. ${errorText(error)}`),
      )
    }
    await Promise.all(shown.filter(({ isFile }) => isFile).map(read))
    checkCount(files)
    for (const entry of shown)
      if (entry.isDirectory) await addFolder(entry as FileSystemDirectoryEntry, files)
  }
}

/** Call it during the event, since the browser withdraws the files afterwards. */
export async function droppedFiles({ dataTransfer }: DragEvent): Promise<File[]> {
  const items = [...(dataTransfer?.items ?? [])].filter(({ kind }) => kind === 'file')
  const dropped = items.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }))
  const files: File[] = []
  for (const { entry, file } of dropped) {
    if (entry?.isDirectory) await addFolder(entry as FileSystemDirectoryEntry, files)
    else if (file) files.push(file)
  }
  return files
}

type PickerOptions = Partial<Pick<HTMLInputElement, 'accept' | 'multiple' | 'webkitdirectory'>>

export function chooseFiles(chosen: (files: File[]) => Promise<unknown>, options: PickerOptions = {}) {
  const input = Object.assign(
    document.createElement('input'),
    { type: 'file', multiple: true, hidden: true },
    options,
  )
  input.onchange = () => {
    input.remove()
    inBackground(chosen([...(input.files ?? [])]))
  }
  input.oncancel = () => input.remove()
  // WebDriver can only reach one that is in the page.
  document.body.append(input)
  input.click()
}

export function chooseFile(chosen: (file: File) => Promise<unknown>, options: PickerOptions = {}) {
  chooseFiles(async ([file]) => file && chosen(file), { ...options, multiple: false })
}

export function chooseFolder(chosen: (files: File[]) => Promise<unknown>) {
  const take = async (all: File[]) => {
    const files = all.filter((file) => !file.webkitRelativePath.split('/').some(isHidden))
    checkCount(files)
    await chosen(files.map((file) => withPath(file, file.webkitRelativePath)))
  }
  chooseFiles(take, { webkitdirectory: true })
}
