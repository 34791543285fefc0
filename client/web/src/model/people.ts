import type { Role } from '../api/types'

const COLORS = ['#4aa8ff', '#4cc38a', '#f472b6', '#a78bfa', '#2dd4cf', '#f87171', '#d9c84a', '#c2916a']
const RIGHTS = {
  edit: ['editor', 'owner'],
  comment: ['reviewer', 'editor', 'owner'],
  approve: ['reviewer', 'owner'],
  manage: ['owner'],
}

export type Right = keyof typeof RIGHTS

/** Decides which controls to show. The server decides what is allowed. */
export function allows(role: Role | undefined, right: Right): boolean {
  return RIGHTS[right].includes(role ?? '')
}

const colors = new Map<string, string>()

/** Orange is the colour of one's own selection. */
function isOrange(color: string): boolean {
  const [red = 0, green = 0, blue = 0] = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16))
  return red > 200 && green > 90 && green < 190 && blue < 70
}

/** One colour for each person, everywhere on the page: their own, unless another has it here. */
export function colorOf(name: string, own?: string): string {
  let color = colors.get(name)
  if (!color) {
    const hash = [...name].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) >>> 0, 0)
    const choices = COLORS.map((_, index) => COLORS[(hash + index) % COLORS.length]!)
    const taken = new Set(colors.values())
    color =
      [own && !isOrange(own) ? own : undefined, ...choices].find((choice) => choice && !taken.has(choice)) ??
      choices[0]!
    colors.set(name, color)
  }
  return color
}
