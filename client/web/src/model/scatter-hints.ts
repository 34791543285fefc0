// Why a scatter that has been painted grows nothing.

import type { Fields, Id, Values, WorldManifest } from '../api/types'
import type { Editor } from './editor'
import { defaultsOf, update } from './fields'
import { formatInteger } from './numbers'

export interface Hint {
  text: string
  /** Whether instances grow and show in spite of it. */
  isHarmless?: boolean
  /** A way out, as the values to give the scatter. */
  fix?: { label: string; set: Values }
}

/** The two fields of each, with the labels that the panel gives them. */
const RANGES = [
  ['min_slope', 'max_slope', 'Min slope', 'Max slope'],
  ['min_height', 'max_height', 'Min height', 'Max height'],
  ['min_road_distance', 'max_road_distance', 'Clear of roads', 'Near roads'],
  ['min_scale', 'max_scale', 'Min scale', 'Max scale'],
] as const

const RULES: Record<string, string[]> = {
  'the slope rule': ['min_slope', 'max_slope'],
  'the height rule': ['min_height', 'max_height'],
  'Only on layer': ['layer'],
  'Not on layer': ['avoid_layer'],
  'Clear of roads': ['min_road_distance'],
  'Near roads': ['max_road_distance'],
}

export function instanceCount({ scatters }: WorldManifest, id: Id): number {
  const batches = scatters.find((outline) => outline.id === id)?.batches ?? []
  return batches.reduce((sum, { count }) => sum + count, 0)
}

/** What is wrong with a scatter's own fields. */
export function fieldHints({ level, session }: Editor, scatter: Fields): Hint[] {
  const values: Values = { ...defaultsOf(session.schema, 'scatter'), ...scatter }
  const hints = RANGES.flatMap(([min, max, minLabel, maxLabel]): Hint[] => {
    if (!(Number(values[min]) > Number(values[max] ?? Infinity))) return []
    const isHarmless = min === 'min_scale'
    const effect = isHarmless ? '' : ', so nothing can grow'
    const fix = { label: 'Swap them', set: { [min]: values[max], [max]: values[min] } }
    return [{ text: `${minLabel} is more than ${maxLabel}${effect}.`, isHarmless, fix }]
  })
  if (scatter.visible === false) {
    hints.push({ text: 'This scatter is hidden.', fix: { label: 'Show it', set: { visible: null } } })
  }
  const sources = scatter.sources ?? []
  if (sources.length > 0 && !sources.some((source) => level.get(source))) {
    hints.push({ text: 'All that it scatters has been deleted. Give it another mesh or prefab.' })
  }
  return hints
}

/** For a scatter with no instances: asks the server what would grow without each of its rules. */
export async function ruleHints(editor: Editor, id: Id, signal: AbortSignal): Promise<Hint[]> {
  const scatter = editor.level.get(id)!
  const without = async (rule: string, fields: string[]): Promise<Hint[]> => {
    const set = Object.fromEntries(fields.map((field) => [field, null]))
    const body = { commands: [update(id, scatter, set)] }
    const manifest = await editor.session.api.json<WorldManifest>('/world/draft', { body, signal })
    const count = instanceCount(manifest, id)
    const text = `Nothing grows where it is painted. Without ${rule}, ${formatInteger(count)} would.`
    return count > 0 ? [{ text, fix: { label: `Clear ${rule}`, set } }] : []
  }
  const rules = Object.entries(RULES).filter(([, fields]) => fields.some((field) => field in scatter))
  const hints: Hint[] = []
  for (const [rule, fields] of rules) hints.push(...(await without(rule, fields)))
  if (hints.length === 0 && rules.length > 1) {
    hints.push(...(await without('its rules', Object.values(RULES).flat())))
  }
  const causes = 'erased, on a road, past the terrain’s edge, or too little for its density and gap'
  return hints.length > 0
    ? hints
    : [{ text: `Nothing grows, though no rule forbids it. All that is painted is ${causes}.` }]
}
