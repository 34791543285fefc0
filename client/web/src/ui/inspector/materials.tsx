// The inspector's rows for material slots, shaders and images.

import type { Declaration, Fields } from '../../api/types'
import type { Editor } from '../../model/editor'
import { fieldsOf } from '../../model/fields'
import { materialChoices, slotCount } from '../../model/materials'
import { replaceImage } from '../../model/transfer'
import { inBackground } from '../../model/messages'
import { acceptFiles } from '../dragging'
import { useImage } from '../hooks'
import { common } from './binding'
import { FieldRow, type Subject } from './field'
import { titled } from './inputs'
import { ImageButton } from './reference'

interface Props {
  subject: Subject
}

export function Slots({ subject }: Props) {
  const { level } = subject.editor
  const slots = subject.objects.reduce((least, object) => Math.min(least, slotCount(level, object)), Infinity)
  return Array.from({ length: slots }, (_, slot) => (
    <FieldRow
      key={slot}
      subject={subject}
      path={`materials.${slot}`}
      label={slots > 1 ? `Material ${slot + 1}` : 'Material'}
      field={{ type: 'reference', kind: 'material' }}
      inherited={(object) => materialChoices(level, { ...object, materials: {} }, slot)[0]}
    />
  ))
}

/** The properties of the shader that all these materials have, each with the field that holds its value. */
export function shaderProperties({ level, session }: Editor, objects: Fields[]) {
  const shader = level.get(common(objects.map(({ shader }) => shader)))
  if (!shader) return []
  const builtIn = new Set(fieldsOf(session.schema, 'material').map(([name]) => name))
  return Object.entries((shader.properties ?? {}) as Record<string, Declaration>)
    .filter(([name]) => !builtIn.has(name))
    .map(([name, field]) => {
      const map = { boolean: 'keywords', reference: 'textures' }[field.type] ?? 'values'
      return { path: `${map}.${name}`, label: titled(name), field }
    })
}

export function ShaderProperties({ subject }: Props) {
  return shaderProperties(subject.editor, subject.objects)
    .filter(({ field }) => field.hint !== 'hidden')
    .map((row) => <FieldRow key={row.path} subject={subject} {...row} />)
}

/** A texture's picture, which a file from disk replaces. */
export function Picture({ subject: { editor, ids, objects, isReadOnly } }: Props) {
  const hash = common(objects.map(({ image }) => image))
  const address = useImage(editor.session, hash)
  const take = (file: File) => replaceImage(editor, file, ids)
  const takes = (event: DragEvent) => !isReadOnly && acceptFiles(editor, event)
  const drop = (event: DragEvent) => {
    const file = event.dataTransfer?.files[0]
    if (file && takes(event)) inBackground(take(file))
  }
  return (
    <div class="field" role="group" aria-label="Image field">
      <span class="label">Image</span>
      <div class="reference image" onDragOver={takes} onDrop={drop}>
        {address && <img src={address} alt="The texture's image" />}
        {!isReadOnly && <ImageButton label="Replace the image" take={take} worded />}
      </div>
    </div>
  )
}
