import { signal } from '@preact/signals'
import { formatInteger } from './numbers'

export interface Message {
  text: string
  isError?: boolean
  /** How long it shows, if not as long as others like it. */
  seconds?: number
  /** The share of some work that is done, or `null` while that is not known. */
  progress?: number | null
  actions?: { label: string; run: () => unknown }[]
}

const SHOWN = 4

export const messages = signal<Message[]>([])

export function dismiss(message: Message) {
  messages.value = messages.peek().filter((other) => other !== message)
}

/** Shows a message until it is dismissed. */
export function pin(message: Message) {
  messages.value = [...messages.peek().filter((other) => other.text !== message.text), message].slice(-SHOWN)
}

export function showMessage(text: string, more: Omit<Message, 'text'> = {}) {
  const message = { text, ...more }
  pin(message)
  const { seconds = more.isError || more.actions?.length ? 12 : 3.5 } = more
  setTimeout(() => dismiss(message), 1000 * seconds)
}

export function errorText(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error)
  return text.charAt(0).toUpperCase() + text.slice(1)
}

export function showError(error: unknown) {
  showMessage(errorText(error), { isError: true })
}

/** Lets work go on by itself, and shows why if it fails. */
export function inBackground(work: Promise<unknown>) {
  work.catch(showError)
}

export function count(number: number, noun: string): string {
  return `${formatInteger(number)} ${noun}${number === 1 ? '' : 's'}`
}
