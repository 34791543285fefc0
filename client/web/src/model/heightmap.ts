// Heightmaps on their way into a terrain, and out of one.

import type { Answer, HeightmapImport, HeightmapPlan, Id } from '../api/types'
import type { Editor } from './editor'
import { count, showMessage } from './messages'
import { save, uploaded } from './transfer'
import { addTerrain } from './world-actions'

const MAX_SAMPLES = 8193
const PNG_SIGNATURE = '137,80,78,71,13,10,26,10'

/** What a file leaves open. An answer is undefined if the import is called off. */
export interface Questions {
  /** The heights of black and white. `exported` is those of an export of the terrain. */
  range(file: File, exported?: number[]): Promise<[number, number] | undefined>
  /** Whether its heights include the terrain's sculpting strokes. */
  includesStrokes(file: File, strokes: number): Promise<boolean | undefined>
  /** The same for an export of a state that the level does not have. */
  replacesStrokes(file: File, strokes: number): Promise<boolean | undefined>
}

/** What the chunks of a PNG say. An exported one notes how large it is. */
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
  return { size, range }
}

/** Makes a terrain with a sample for each pixel. */
export async function addTerrainFrom(editor: Editor, file: File, ask: Questions) {
  const head = await headOf(file)
  const range = head.range ?? (await ask.range(file))
  if (!range) return
  const heightmap = await uploaded(editor, file)
  addTerrain(editor, { name: file.name.replace(/\.\w+$/, ''), ...head.size, heightmap, height_range: range })
}

/** Gives a terrain its heights before any stroke, and deletes the strokes that those include already. */
export async function importHeightmap(editor: Editor, file: File, terrain: Id, ask: Questions) {
  const { session } = editor
  await headOf(file)
  const body: HeightmapImport = { heightmap: await uploaded(editor, file) }
  for (;;) {
    await session.caughtUp()
    const plan = await session.api.json<HeightmapPlan>(`/terrains/${terrain}/heightmap-plan`, { body })
    if ('edit' in plan) {
      const { base, commands, warning } = plan.edit
      const onAnswer = (answer: Answer) => reportImport(editor, file, terrain, answer, warning)
      return session.submit(commands, { targets: [terrain], base, label: `Import ${file.name}`, onAnswer })
    } else if ('needs_range' in plan) {
      body.range = await ask.range(file, plan.needs_range.exported ?? undefined)
      if (!body.range) return
    } else {
      const { strokes, is_from_elsewhere } = plan.needs_clear
      body.clear = await ask[is_from_elsewhere ? 'replacesStrokes' : 'includesStrokes'](file, strokes)
      if (body.clear === undefined) return
    }
  }
}

/** The session has already said what was held. */
function reportImport({ level }: Editor, file: File, terrain: Id, answer: Answer, warning?: string | null) {
  if (answer.held.length > 0) return
  const name = level.title(terrain)
  if (!answer.changed)
    return showMessage(`${name} has the heights of “${file.name}” already, so nothing changed.`)
  const sculpts = (id: Id) => !['paint', 'erase', undefined].includes(level.get(id)?.tool)
  const strokes = level.members(terrain, 'stroke').filter(sculpts).length
  const under = strokes > 0 ? `, under ${count(strokes, 'sculpting stroke')}` : ''
  showMessage(`${name} now has the heights of “${file.name}”${under}.`)
  if (warning) showMessage(warning)
}

export async function exportHeightmap(editor: Editor, terrain: Id) {
  await editor.session.caughtUp()
  const query = { at: editor.history.revision.peek() }
  const response = await editor.session.api.fetch(`/terrains/${terrain}/heightmap.png`, { query })
  const range = (response.headers.get('setdress-height-range') ?? '').split(',').map(Number)
  save(await response.blob(), `${editor.level.title(terrain)}.png`)
  showMessage(`In this heightmap black is ${range[0]} m, and white is ${range[1]} m.`)
}
