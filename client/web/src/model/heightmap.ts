// Heightmaps on their way into a terrain, and out of one.

import type { Id } from '../api/types'
import { removeAll, setFields } from './actions'
import type { Editor } from './editor'
import { count, showMessage } from './messages'
import { save } from './transfer'
import { addTerrain, stemOf, uploaded } from './world-actions'

const MAX_SAMPLES = 8193
const PNG_SIGNATURE = '137,80,78,71,13,10,26,10'
const HEAD_BYTES = 1 << 16

/** What the chunks before a PNG's pixels say. */
async function headOf(file: File) {
  const bytes = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer())
  if (bytes.length < 24 || bytes.subarray(0, 8).join() !== PNG_SIGNATURE) {
    throw new Error(`“${file.name}” is not a PNG. Raw heights go in with setdress terrain import.`)
  }
  const word = (at: number) => new DataView(bytes.buffer).getUint32(at)
  const side = (at: number) => Math.max(2, Math.min(word(at), MAX_SAMPLES))
  // An exported heightmap has notes that say how large it is.
  const notes = new Map<string, number[]>()
  for (let at = 8; at + 8 < bytes.length; at += word(at) + 12) {
    const chunk = new TextDecoder('latin1').decode(bytes.subarray(at + 4, at + 8 + word(at)))
    const [name, text] = chunk.split('\0')
    if (chunk.startsWith('tEXt') && text) notes.set(name!.slice(4), text.split(',').map(Number))
  }
  const note = (name: string, count: number) => {
    const numbers = notes.get(name)
    return numbers?.length === count && numbers.every(Number.isFinite) ? numbers : undefined
  }
  const range = note('Height range', 2)
  const spacing = range && note('Spacing', 1)?.[0]
  return { columns: side(16), rows: side(20), ...(spacing && { spacing }), range }
}

/** Gives a terrain its heights before any stroke or, with none, makes a terrain with a sample for each pixel. */
export async function importHeightmap(editor: Editor, file: File, terrain?: Id) {
  const seen = editor.session.seen(terrain ? [terrain] : [])
  const { range, ...size } = await headOf(file)
  const heights = { heightmap: await uploaded(editor, file), ...(range && { height_range: range }) }
  if (!terrain) return addTerrain(editor, { name: stemOf(file), ...size, ...heights })
  setFields(editor, [terrain], () => heights, seen)
  const { level } = editor
  const shapes = (id: Id) =>
    !['paint', 'erase'].includes((level.get(id)?.tool as string | undefined) ?? 'paint')
  const strokes = level.members(terrain, 'stroke').filter(shapes)
  const action = { label: 'Remove them', run: () => editor.canEdit.peek() && removeAll(editor, strokes) }
  if (strokes.length > 0)
    showMessage(`The new heights lie under ${count(strokes.length, 'sculpting stroke')}.`, {
      actions: [action],
    })
}

export async function exportHeightmap(editor: Editor, terrain: Id) {
  const { session, history, level } = editor
  await session.caughtUp()
  const query = { at: history.revision.peek() }
  const response = await session.api.fetch(`/terrains/${terrain}/heightmap.png`, { query })
  const [low, high] = (response.headers.get('setdress-height-range') ?? '').split(',')
  save(await response.blob(), `${level.title(terrain)}.png`)
  showMessage(`In this heightmap black is ${low} m, and white is ${high} m.`)
}
