// Messages that offer to do something: word of a colleague's change, and the cause of a refusal.

import { effect } from '@preact/signals'
import { ignoreOffline } from '../api/client'
import type { Notice } from '../api/types'
import type { Editor } from '../model/editor'
import { inBackground, showMessage } from '../model/messages'
import type { Refused } from '../model/outbox'
import { causeOf, forced } from '../model/refusals'
import { plain } from '../model/wording'
import { reveal } from './active-viewport'

/** A notice comes unasked, while its reader is busy with something else. */
const NOTICE_SECONDS = 60

/** Shows them until what this gives is called. */
export function showNotices(editor: Editor): () => void {
  const { session } = editor
  let toldUpTo = editor.visits.seenBefore ?? session.revision.peek()
  const fetchMissed = async () => {
    const [since, until] = [toldUpTo, session.revision.peek()]
    if (since === until) return
    const { notices = [] } = await session.call('notices')
    const missed = notices.filter(({ revision }) => revision > since && revision <= until)
    session.notices.value = [...missed, ...session.notices.peek()]
  }
  let wasOnline = false
  const stops = [
    session.status.subscribe((status) => {
      if (status === 'online') inBackground(fetchMissed().catch(ignoreOffline))
      else if (wasOnline) toldUpTo = session.revision.peek()
      wasOnline = status === 'online'
    }),
    effect(() => {
      const notices = session.notices.value
      if (notices.length === 0 || editor.played.value !== null) return
      session.notices.value = []
      notices.forEach((notice) => showNotice(editor, notice))
    }),
    session.sender.lastRefused.subscribe((refused) => refused && showRefusal(editor, refused)),
    session.reports.conflictsAsked.subscribe((times) => times > 0 && (editor.panel.value = 'conflicts')),
  ]
  return () => stops.forEach((stop) => stop())
}

function showNotice(editor: Editor, { kind = 'deleted', text, objects }: Notice) {
  const show = { label: 'Show', run: () => reveal(editor, objects) }
  const restore = { label: 'Bring it back', run: () => inBackground(editor.revert({ restore: objects })) }
  const actions = kind !== 'deleted' ? [show] : editor.session.may('edit') ? [restore] : []
  showMessage(`${plain(text)}.`, { actions, seconds: NOTICE_SECONDS })
}

function showRefusal(editor: Editor, refused: Refused) {
  const { text, users } = causeOf(editor.level, refused)
  if (refused.hasWaited) {
    const actions = [{ label: 'See it', run: () => (editor.panel.value = 'conflicts') }]
    return showMessage('The server refused an edit that had waited. It is kept.', { isError: true, actions })
  }
  if (!users) return showMessage(`That edit was refused. ${text}`, { isError: true })
  const actions = [
    { label: 'Show', run: () => reveal(editor, users) },
    { label: 'Delete anyway', run: () => editor.session.sender.retry(refused, forced(refused.edit)) },
  ]
  showMessage(text, { isError: true, actions })
}
