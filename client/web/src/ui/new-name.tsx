import { useMemo } from 'preact/hooks'
import type { Id } from '../api/types'
import { setFields } from '../model/actions'
import type { Editor } from '../model/editor'
import { TextInput } from './inspector/inputs'

/** Takes the place of an object's name while it is being renamed. */
export function NewName({ editor, id }: { editor: Editor; id: Id }) {
  const seen = useMemo(() => editor.session.seen([id]), [id])
  return (
    <TextInput
      label="New name"
      text={seen.objects.get(id)?.name ?? ''}
      focuses
      commit={(name) => setFields(editor, [id], () => ({ name }), seen)}
      left={() => (editor.renaming.value = null)}
    />
  )
}
