import { Archive, ShieldCheck } from 'lucide-preact'
import { useEffect } from 'preact/hooks'
import { link, place } from '../../model/address'
import type { Editor } from '../../model/editor'
import { inBackground, showMessage } from '../../model/messages'
import '../../styles/studio.css'

const LOOK_AGAIN_MS = 300

/** Says that the level is archived or protected, and moves the page to its new name after a rename. */
export function LevelStatus({ editor }: { editor: Editor }) {
  const { session } = editor
  const { name = session.name, archived } = session.info.value ?? {}
  useEffect(() => {
    if (name === session.name) return
    // The level opens afresh, so that waits until nothing is being dragged, typed or sent.
    const timer = setInterval(() => {
      const isBusy = document.querySelector(':active, input:focus, textarea:focus, dialog[open]')
      if (isBusy || session.outbox.entries.peek().length > 0 || session.status.peek() !== 'online') return
      clearInterval(timer)
      inBackground(session.forget())
      showMessage(`${session.name} has been renamed to ${name}.`)
      const view = { camera: editor.camera.peek() ?? undefined, selection: [...editor.selection.peek()] }
      location.replace(link({ ...place.peek(), ...view, level: name }))
    }, LOOK_AGAIN_MS)
    return () => clearInterval(timer)
  }, [name])
  if (!archived && session.info.value?.protected) {
    return (
      <span class="chip archived" title="Make a branch, and ask for a review of it.">
        <ShieldCheck /> Protected, so it changes only by approved merges
      </span>
    )
  }
  if (!archived) return null
  return (
    <span class="chip archived" title="Restore it under Archived, in the list of levels, to edit it again.">
      <Archive /> Archived, so it can only be read
    </span>
  )
}
