import type { Changes } from './types'

declare global {
  interface JSON {
    rawJSON?(text: string): unknown
  }
}

/** A number that would not be written again as it was read: a long integer, or one such as `1.0`. */
const INEXACT = /[:,[]-?(\d{16,}|\d+\.0[,}\]])/

/** Parses JSON so that `JSON.stringify` gives each number back as it was written. */
export function parseExactly(text: string): unknown {
  const keep = (_: string, value: unknown, context?: { source?: string }) =>
    typeof value === 'number' && context?.source && context.source !== String(value)
      ? (JSON.rawJSON?.(context.source) ?? value)
      : value
  return JSON.parse(text, keep)
}

/** Parses objects that the page stored. Only a studio's `extras` need their numbers exact, which is slow. */
export function parseStored<Value>(text: string): Value {
  return (text.includes('"extras') ? parseExactly(text) : JSON.parse(text)) as Value
}

/** Parses a message that may hold changes. A studio's `extras` keep their exact numbers. */
export function parseChanges<Message>(text: string, changesOf: (message: Message) => Changes | undefined) {
  const message = JSON.parse(text) as Message
  const changes = changesOf(message)
  if (changes && text.includes('"extras":') && INEXACT.test(text)) {
    const exact = changesOf(parseExactly(text) as Message)?.objects
    for (const [id, object] of Object.entries(changes.objects)) {
      if (object.extras) object.extras = exact?.[id]?.extras
    }
  }
  return message
}

export function same(first: unknown, second: unknown): boolean {
  return first === second || JSON.stringify(first) === JSON.stringify(second)
}

/** A random uuid. `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function newId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16))
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('')
  return hex.replace(/(.{8})(.{4}).(.{3}).(.{3})/, '$1-$2-4$3-8$4-')
}
