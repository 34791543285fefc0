import { count, showMessage } from '../model/messages'
import type { QueuedEdit } from '../model/outbox'

/** `what` introduces the text where it has to be copied by hand, and `done` says that it is copied. */
export async function copyText(text: string, what: string, done: string) {
  // Pages that are served over plain HTTP have no clipboard.
  if (!isSecureContext) return prompt(what, text)
  await navigator.clipboard.writeText(text)
  showMessage(done)
}

/** One on each line, as the API takes them. */
export function copyEdits(edits: readonly QueuedEdit[]) {
  const text = edits.map(({ edit }) => JSON.stringify(edit)).join('\n')
  return copyText(text, 'As JSON:', `Copied ${count(edits.length, 'edit')} as JSON.`)
}
