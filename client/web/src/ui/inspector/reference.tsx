// The control for a reference to a node or an asset.

import { ArrowUpRight, Crosshair, ImagePlus } from 'lucide-preact'
import { useEffect, useMemo, useRef } from 'preact/hooks'
import type { Declaration, Id } from '../../api/types'
import type { Editor } from '../../model/editor'
import { inBackground } from '../../model/messages'
import { reveal } from '../active-viewport'
import { Button } from '../controls'
import { accept, acceptFiles, withAsset } from '../dragging'
import { chooseFile } from '../files'
import { type Binding, common, selectionOf } from './binding'
import { Choice } from './inputs'

/** Any other can still be picked, or dragged from the outliner. */
const NODES_LISTED = 2000
const IMAGES = {
  accept: 'image/png,image/jpeg,image/webp,.ktx2,.tga,.tif,.tiff,.bmp,.exr,.hdr',
  multiple: false,
}

interface Props {
  editor: Editor
  binding: Binding<Id>
}

export function Reference({ editor, binding, field }: Props & { field: Declaration }) {
  const { kind = 'node', among, placeholder = 'None' } = field
  const { level } = editor
  const options = () => {
    const nodes = () =>
      [...level.objects].filter(([, { kind, part }]) => kind === 'node' && !part).map(([id]) => id)
    const ids = kind === 'node' ? nodes().slice(0, NODES_LISTED) : [...level.assets(kind)]
    const byTitle = (first: Id, second: Id) => level.title(first).localeCompare(level.title(second))
    return ['', ...(among ?? ids.sort(byTitle))]
  }
  const title = (id: Id) => {
    const instance = level.get(id)?.instance
    return instance ? `${level.title(id)}, in ${level.title(instance)}` : id ? level.title(id) : placeholder
  }
  const takeImage = kind === 'texture' && !binding.isReadOnly ? binding.takeImage : undefined
  const dragged = (event: DragEvent) => (binding.isReadOnly ? undefined : accept(editor, event, kind))
  const drop = (event: DragEvent) => {
    const [what, file] = [dragged(event), event.dataTransfer?.files[0]]
    if (what) withAsset(editor, what, (id) => binding.change(() => id))
    else if (file && takeImage && acceptFiles(editor, event)) inBackground(takeImage(file))
  }
  const target = common(binding.values)
  return (
    <span
      class="reference"
      onDragOver={(event) => dragged(event) ?? (takeImage && acceptFiles(editor, event))}
      onDrop={drop}
    >
      <Choice binding={binding} options={options} title={title} />
      {kind === 'node' && !binding.isReadOnly && <Picker editor={editor} binding={binding} />}
      {takeImage && <ImageButton label="Choose an image" take={takeImage} />}
      {target && level.get(target) && !among && (
        <Button label={`Go to ${binding.label}`} icon={ArrowUpRight} run={() => reveal(editor, [target])} />
      )}
    </span>
  )
}

export function ImageButton({
  label,
  take,
  worded,
}: {
  label: string
  take: (file: File) => Promise<unknown>
  worded?: boolean
}) {
  const choose = () => chooseFile((file) => take(file), IMAGES)
  return <Button {...{ label, worded }} icon={ImagePlus} run={choose} />
}

/** While it is pressed, the next click in the viewport or the outliner sets the reference. */
function Picker({ editor: { pick }, binding }: Props) {
  const latest = useRef(binding)
  latest.current = binding
  const picked = useMemo(() => (id: Id) => latest.current.change(() => id), [selectionOf(binding)])
  useEffect(() => () => void (pick.peek() === picked && (pick.value = null)), [picked])
  const isPicking = pick.value === picked
  return (
    <Button
      label={`Pick ${binding.label}`}
      icon={Crosshair}
      pressed={isPicking}
      run={() => (pick.value = isPicking ? null : picked)}
    />
  )
}
