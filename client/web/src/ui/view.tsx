import * as icons from 'lucide-preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { type Editor, type SnapTarget, settings } from '../model/editor'
import { WORLD_TOOLS } from '../model/tool-state'
import { errorText } from '../model/messages'
import { Input } from '../viewport/input'
import { Viewport } from '../viewport/viewport'
import { type OverlayProps, activeViewport } from './active-viewport'
import { AddMenu } from './add-menu'
import { Empty, Menu, Toggle, classes } from './controls'
import { acceptDrop, dropOnViewport } from './dragging'
import { titled } from './inspector/inputs'
import { Overlay } from './overlay'
import { Playing } from './playing'
import { PrefabBar } from './prefab-bar'
import { ActionButton, type ActionName } from './shortcuts'
import '../styles/viewport.css'

const SNAP_STEPS = [0.01, 0.1, 0.25, 0.5, 1, 2, 4, 10]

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
      class={classes(
        'view',
        walk && 'played',
        (editor.worldTool.value ?? editor.pick.value ?? editor.tool.value === 'ruler') && 'worked',
        editor.prefabs.root.value && 'in-prefab',
      )}
      aria-label="Viewport"
      data-tool={editor.tool.value}
      onDragOver={(event) => acceptDrop(editor, event)}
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

function Tools({ editor, viewport }: OverlayProps) {
  const buttons = (names: readonly ActionName[], worded = false) =>
    names.map((name) => <ActionButton key={name} editor={editor} name={name} worded={worded} />)
  const side = viewport.side.value
  return (
    <div class="tools">
      {editor.canEdit.value && (
        <>
          <div class="toolbar">
            <AddMenu editor={editor} viewport={viewport} />
            {buttons(['select', 'translate', 'rotate', 'scale'])}
          </div>
          {!editor.prefabs.root.value && <div class="toolbar">{buttons(WORLD_TOOLS)}</div>}
          <div class="toolbar">
            {buttons(['local', 'snap'])}
            {settings.snaps.value && <SnapChoice />}
            {buttons(['drop'])}
          </div>
        </>
      )}
      <span class="gap" />
      <div class="toolbar">
        {buttons(editor.result ? ['ruler', 'frame'] : ['ruler', 'comment', 'frame', 'exact'])}
        <Menu label="View" text={side && titled(side)} icon={icons.Eye} leftward>
          {buttons(['perspective', 'top', 'front', 'side'], true)}
          <hr />
          <Toggle label="Grid" icon={icons.Grid3x3} worded of={settings.showsGrid} />
          <Toggle
            label="Colliders and markers"
            icon={icons.SquareDashed}
            worded
            of={settings.showsGameplay}
          />
          <Toggle label="Shadows" icon={icons.Sun} worded of={settings.shadows} />
          <Toggle label="Animate shaders" icon={icons.Wind} worded of={settings.animates} />
        </Menu>
      </div>
      <PrefabBar editor={editor} />
    </div>
  )
}

/** One list holds the grid's steps and the other things to snap to. */
function SnapChoice() {
  const { snapMetres, snapTarget } = settings
  const choose = (choice: string) => {
    const metres = Number(choice)
    if (metres) snapMetres.value = metres
    snapTarget.value = metres ? 'grid' : (choice as SnapTarget)
  }
  return (
    <select
      aria-label="Snap to"
      value={snapTarget.value === 'grid' ? snapMetres.value : snapTarget.value}
      onChange={({ currentTarget }) => {
        choose(currentTarget.value)
        // The next key is a shortcut, and not the first letter of a choice.
        currentTarget.blur()
      }}
    >
      {SNAP_STEPS.map((step) => (
        <option key={step} value={step}>
          {step} m
        </option>
      ))}
      <option value="vertex">Vertices</option>
      <option value="surface">Surfaces</option>
    </select>
  )
}
