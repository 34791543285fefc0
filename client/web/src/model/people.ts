import type { Grant, Role } from '../api/types'

/** In degrees. They leave out orange, which is the colour of one's own selection. */
const [FIRST_HUE, HUES] = [60, 305]
const LIGHTNESSES = [0.62, 0.7, 0.78]
const SATURATION = 0.8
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

/** Whether an account may manage people and purge, which reach past any one level. */
export function managesStudio({ role, levels }: Grant): boolean {
  return role === 'owner' && !levels
}

/** A person's colour. It follows from the name alone, so it is the same in every browser. */
export function colorOf(name: string): string {
  const hash =
    [...name].reduce((hash, letter) => Math.imul(hash ^ letter.codePointAt(0)!, 0x9e3779b1), 0) >>> 0
  const hue = FIRST_HUE + (hash / 2 ** 32) * HUES
  const lightness = LIGHTNESSES[hash % LIGHTNESSES.length]!
  const chroma = SATURATION * Math.min(lightness, 1 - lightness)
  const channel = (offset: number) => {
    const sector = (offset + hue / 30) % 12
    const value = lightness - chroma * Math.max(-1, Math.min(sector - 3, 9 - sector, 1))
    return Math.round(255 * value)
      .toString(16)
      .padStart(2, '0')
  }
  return `#${[0, 8, 4].map(channel).join('')}`
}
