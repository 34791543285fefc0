// Heightmaps on their way into a terrain, and out of one.

import type { Command, Id, Values } from '../api/types'
import type { Editor } from './editor'
import { update } from './fields'
import { showMessage } from './messages'
import { save } from './transfer'
import { addTerrain, stemOf, uploaded } from './world-actions'

const MAX_SAMPLES = 8193
const PNG_SIGNATURE = '137,80,78,71,13,10,26,10'

/** What a file leaves open. An answer is undefined if the import is called off. */
export interface Questions {
  /** The heights of black and white. `exported` is those of an export of the terrain. */
  range(file: File, exported?: number[]): Promise<number[] | undefined>
  /** Whether its heights include the terrain's sculpting strokes. */
  includesStrokes(file: File, strokes: number): Promise<boolean | undefined>
}

/** What the chunks of a PNG say. An exported one notes how large it is, and which strokes it includes. */
async function headOf(file: File) {
  const bytes = new Uint8Array(await file.arrayBuffer())
  if (bytes.length < 24 || bytes.subarray(0, 8).join() !== PNG_SIGNATURE) {
    throw new Error(`“${file.name}” is not a PNG. Raw heights go in with setdress terrain import.`)
  }
  const word = (at: number) => new DataView(bytes.buffer).getUint32(at)
  const text = (at: number, length: number) =>
    new TextDecoder('latin1').decode(bytes.subarray(at, at + length))
  const side = (at: number) => Math.max(2, Math.min(word(at), MAX_SAMPLES))
  const notes = new Map<string, string[]>()
  for (let at = 8; at + 8 < bytes.length; at += word(at) + 12) {
    const [name, note] = text(at + 4, 4) === 'tEXt' ? text(at + 8, word(at)).split('\0') : []
    if (name && note) notes.set(name, note.split(','))
  }
  const numbers = (name: string, count: number) => {
    const found = notes.get(name)?.map(Number)
    return found?.length === count && found.every(Number.isFinite) ? found : undefined
  }
  const range = numbers('Height range', 2)
  const spacing = range && numbers('Spacing', 1)?.[0]
  const size = { columns: side(16), rows: side(20), ...(spacing && { spacing }) }
  return { size, range, source: notes.get('Exported from') ?? [] }
}

/** Makes a terrain with a sample for each pixel. */
export async function addTerrainFrom(editor: Editor, file: File, ask: Questions) {
  const head = await headOf(file)
  const range = head.range ?? (await ask.range(file))
  if (!range) return
  const heightmap = await uploaded(editor, file)
  addTerrain(editor, { name: stemOf(file), ...head.size, heightmap, height_range: range })
}

/** Gives a terrain its heights before any stroke, and deletes the strokes that those include already. */
export async function importHeightmap(editor: Editor, file: File, terrain: Id, ask: Questions) {
  const { session, level } = editor
  const { base, objects } = session.seen([terrain])
  const [seen, head] = [objects.get(terrain), await headOf(file)]
  if (!seen) return
  const shapes = (id: Id) =>
    !['paint', 'erase'].includes((level.get(id)?.tool as string | undefined) ?? 'paint')
  const strokes = level.members(terrain, 'stroke').filter(shapes)
  const range = head.range ?? (await unstatedRange(editor, file, terrain, ask))
  const included = range && (await includedStrokes(file, head.source, terrain, strokes, ask))
  if (!included) return
  const heights = { heightmap: await uploaded(editor, file), height_range: range }
  const commands: Command[] = [update(terrain, seen, heights)]
  if (included.length > 0) commands.push({ op: 'delete', ids: included })
  session.submit(commands, { targets: [terrain], base, label: `Import ${file.name}` })
}

/** A file that states no range has the terrain's own, if an export of the terrain would have that too. */
async function unstatedRange(editor: Editor, file: File, terrain: Id, ask: Questions) {
  const { response, range } = await fetchExport(editor, terrain)
  await response.body?.cancel()
  const { heightmap, height_range = [0, 100] }: Values = editor.level.get(terrain) ?? {}
  const isSame = (height: number, end: number) => Math.fround(height) === Math.fround(range[end]!)
  return heightmap && (height_range as number[]).every(isSame) ? range : ask.range(file, range)
}

async function includedStrokes(file: File, source: string[], terrain: Id, strokes: Id[], ask: Questions) {
  if (source[0] === terrain || strokes.length === 0) {
    const noted = new Set(source)
    return strokes.filter((id) => noted.has(id))
  }
  const includes = await ask.includesStrokes(file, strokes.length)
  if (includes === undefined) return undefined
  return includes ? strokes : []
}

async function fetchExport({ session, history }: Editor, terrain: Id) {
  await session.caughtUp()
  const query = { at: history.revision.peek() }
  const response = await session.api.fetch(`/terrains/${terrain}/heightmap.png`, { query })
  return { response, range: (response.headers.get('setdress-height-range') ?? '').split(',').map(Number) }
}

export async function exportHeightmap(editor: Editor, terrain: Id) {
  const { response, range } = await fetchExport(editor, terrain)
  save(await response.blob(), `${editor.level.title(terrain)}.png`)
  showMessage(`In this heightmap black is ${range[0]} m, and white is ${range[1]} m.`)
}
