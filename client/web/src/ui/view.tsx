import * as icons from 'lucide-preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Values } from '../api/types'
import { addMaterial, addNode } from '../model/actions'
import { type Editor, settings } from '../model/editor'
import { WORLD_TOOLS } from '../model/tool-state'
import { errorText } from '../model/messages'
import { addProps } from '../model/transfer'
import { Input } from '../viewport/input'
import { orientation } from '../viewport/navigation'
import { Viewport } from '../viewport/viewport'
import { activeViewport } from './active-viewport'
import { Button, Empty, Menu, chooseFiles, classes } from './controls'
import { acceptOnViewport, dropOnViewport } from './dragging'
import { Overlay } from './overlay'
import { Playing } from './playing'
import { ActionButton } from './shortcuts'
import { NewTerrain } from './world/panel'

const SNAP_STEPS = [0.01, 0.1, 0.25, 0.5, 1, 2, 4, 10]
const DOWNWARD = [-Math.SQRT1_2, 0, 0, Math.SQRT1_2]

export function View({ editor }: { editor: Editor }) {
  const holder = useRef<HTMLDivElement>(null)
  const [failure, setFailure] = useState<string>()
  useLayoutEffect(() => {
    try {
      const opened = new Viewport(holder.current!, editor)
      new Input(editor, opened)
      activeViewport.value = opened
    } catch (error) {
      setFailure(errorText(error))
    }
    return () => {
      activeViewport.peek()?.close()
      activeViewport.value = null
    }
  }, [])
  const viewport = activeViewport.value
  const walk = viewport?.walk.value

  return (
    <section
      class={classes('view', walk && 'played', editor.worldTool.value && 'worked')}
      aria-label="Viewport"
      data-tool={editor.tool.value}
      onDragOver={(event) => acceptOnViewport(editor, event)}
      onDrop={(event) => viewport && dropOnViewport(editor, viewport, event)}
    >
      <div ref={holder} />
      {walk && <Playing editor={editor} walk={walk} />}
      {viewport && !walk && <Overlay editor={editor} viewport={viewport} />}
      {failure && (
        <Empty icon={icons.MonitorX} title="The viewport cannot be drawn">
          <p>{failure}</p>
        </Empty>
      )}
      {viewport && !walk && <Tools editor={editor} viewport={viewport} />}
    </section>
  )
}

function Tools({ editor, viewport }: { editor: Editor; viewport: Viewport }) {
  const buttons = (...names: Parameters<typeof ActionButton>[0]['name'][]) =>
    names.map((name) => <ActionButton key={name} editor={editor} name={name} />)
  const { snapMetres, shadows } = settings
  return (
    <div class="tools">
      {editor.canEdit.value && (
        <>
          <div class="toolbar">
            <Add editor={editor} viewport={viewport} />
            {buttons('select', 'translate', 'rotate', 'scale')}
          </div>
          <div class="toolbar">{buttons(...WORLD_TOOLS)}</div>
          <div class="toolbar">
            {buttons('local', 'snap')}
            {settings.snaps.value && (
              <select
                aria-label="Snap step"
                value={snapMetres.value}
                onChange={(event) => (snapMetres.value = Number(event.currentTarget.value))}
              >
                {SNAP_STEPS.map((step) => (
                  <option key={step} value={step}>
                    {step} m
                  </option>
                ))}
              </select>
            )}
            {buttons('drop')}
          </div>
        </>
      )}
      <span class="gap" />
      <div class="toolbar">
        {buttons('comment', 'frame')}
        <Button
          label="Shadows"
          icon={icons.Sun}
          pressed={shadows.value}
          run={() => (shadows.value = !shadows.value)}
        />
        {buttons('exact')}
      </div>
    </div>
  )
}

function Add({ editor, viewport }: { editor: Editor; viewport: Viewport }) {
  const target = () => viewport.view().viewpoint.target
  const light = (name: string, icon: icons.LucideIcon, set: Values, rotation?: number[]) => {
    const [x, y, z] = target()
    const run = () => addNode(editor, name, { translation: [x, y + 2, z], rotation }, { kind: 'light', set })
    return <Button label={name} icon={icon} worded run={run} />
  }
  const camera = () => {
    const { viewpoint } = viewport.view()
    const place = { translation: viewpoint.position, rotation: orientation(viewpoint) }
    addNode(editor, 'Camera', place, { kind: 'camera', set: { field_of_view: viewpoint.field_of_view } })
  }
  const prop = () => chooseFiles((files) => addProps(editor, files, target()))
  return (
    <Menu label="Add" icon={icons.Plus}>
      <Button label="Prop from a glTF file" icon={icons.Upload} worded run={prop} />
      <Button
        label="Empty node"
        icon={icons.CircleDot}
        worded
        run={() => addNode(editor, 'Empty', { translation: target() })}
      />
      <NewTerrain editor={editor} />
      {light('Point light', icons.Lightbulb, { intensity: 20 })}
      {light('Spot light', icons.LampCeiling, { light_type: 'spot', intensity: 40 }, DOWNWARD)}
      {light('Sun', icons.Sun, { light_type: 'directional', intensity: 3 }, [-0.41, -0.34, -0.16, 0.83])}
      <Button label="Camera from this view" icon={icons.Video} worded run={camera} />
      <Button label="Material" icon={icons.Palette} worded run={() => addMaterial(editor)} />
    </Menu>
  )
}
