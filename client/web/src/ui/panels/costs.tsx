import type { Costs } from '../../api/types'
import { formatBytes, formatInteger } from '../../model/numbers'
import { Problem } from '../controls'

export const COSTS: [keyof Costs, string, (amount: number) => string][] = [
  ['draw_calls', 'Draws', formatInteger],
  ['triangles', 'Triangles', formatInteger],
  ['variants', 'Shaders', formatInteger],
  ['texture_bytes', 'Textures', formatBytes],
  ['patch_bytes', 'Patch', formatBytes],
]

export function OverBudget({ excesses = [] }: { excesses?: string[] }) {
  return excesses.map((text) => <Problem key={text} text={`Over budget: ${text}`} />)
}
