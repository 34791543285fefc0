import * as icons from 'lucide-preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import {
  copy,
  editPrefabOf,
  operate,
  paste,
  remove,
  removeAll,
  toggleLock,
  toggleVisible,
} from '../model/actions'
import { type Editor, type Tool, settings } from '../model/editor'
import { RADII } from '../model/tool-state'
import { inBackground, showError } from '../model/messages'
import type { Right } from '../model/people'
import { removeInstance } from '../model/world-actions'
import { removeFromRoad } from '../viewport/tools/road'
import type { Side } from '../viewport/navigation'
import { activeViewport } from './active-viewport'
import { Button } from './controls'

interface Action {
  label: string
  icon: icons.LucideIcon
  /** The first is the one that is shown. */
  keys: string[]
  needs?: Right
  isOn?: (editor: Editor) => boolean
  run: (editor: Editor) => unknown
}

function tool(name: Tool, label: string, icon: icons.LucideIcon, key: string, needs: Right = 'edit'): Action {
  const isOn = (editor: Editor) => editor.tool.value === name
  return { label, icon, keys: [key], needs, isOn, run: (editor) => editor.setTool(name) }
}

function toggle(
  label: string,
  icon: icons.LucideIcon,
  key: string,
  of: (editor: Editor) => { value: boolean },
) {
  const run = (editor: Editor) => (of(editor).value = !of(editor).value)
  return { label, icon, keys: [key], isOn: (editor: Editor) => of(editor).value, run }
}

function edit(label: string, icon: icons.LucideIcon, keys: string[], run: Action['run']): Action {
  return { label, icon, keys, needs: 'edit', run }
}

function plain(label: string, icon: icons.LucideIcon, keys: string[], run: Action['run']): Action {
  return { label, icon, keys, run }
}

/** A second press looks from the opposite side. */
function view(label: string, icon: icons.LucideIcon, key: string, side?: Side, opposite?: Side): Action {
  const shown = () => activeViewport.value?.side.value
  const run = () => activeViewport.value?.lookFrom(shown() === side ? opposite : side)
  return { label, icon, keys: [key], isOn: () => shown() === side || shown() === opposite, run }
}

/** Up to date, since keys can come faster than frames. */
function placing() {
  activeViewport.value?.update()
  return activeViewport.value?.placing
}

function escape(editor: Editor) {
  const { toolState } = editor
  const tool = editor.worldTool.value
  if (editor.pick.value) editor.pick.value = null
  else if (editor.following.value !== null) editor.following.value = null
  else if (tool === 'road' && (toolState.road.value ?? toolState.roadStart.value)) {
    toolState.chosen.road.value = toolState.roadStart.value = undefined
  } else if (tool ?? ['comment', 'ruler'].includes(editor.tool.value)) editor.setTool('translate')
  else if (editor.selection.value.size > 0 || toolState.instance.value) editor.select([])
  else if (editor.prefabs.root.value) editor.closePrefabs(editor.prefabs.all.value.length - 1)
  else editor.history.returnToPresent()
}

/** A world tool hides the selection's handles, so it removes only what it shows as selected itself. */
function removeChosen(editor: Editor) {
  const { toolState, level } = editor
  const tool = editor.worldTool.value
  const isStroke = (id: string) => level.get(id)?.kind === 'stroke'
  if (toolState.instance.value) removeInstance(editor, toolState.instance.value)
  else if (tool === 'road' && toolState.road.value) removeFromRoad(editor, toolState.road.value)
  else if (tool) removeAll(editor, editor.selected().filter(isStroke))
  else remove(editor)
}

/** With a brush active, the keys that step through history change its radius. */
function resizeBrush({ toolState, worldTool: { value: tool } }: Editor, key: string): boolean {
  const factor = { '[': 0.8, ']': 1.25 }[key]
  if (!factor || !tool || tool === 'road') return false
  const { radius } = toolState.brushes[tool]
  radius.value = Math.max(RADII.min, Math.min(Number((radius.value * factor).toPrecision(3)), RADII.max))
  return true
}

function play({ history }: Editor) {
  if (history.isPlaying.value) history.isPlaying.value = false
  else inBackground(history.play())
}

/** All that has a key. The buttons, the keyboard and the help all come from here. */
export const ACTIONS = {
  select: tool('select', 'Select', icons.MousePointer2, 'Q'),
  translate: { ...tool('translate', 'Move', icons.Move, 'W'), keys: ['W', 'G'] },
  rotate: tool('rotate', 'Rotate', icons.RotateCw, 'E'),
  scale: tool('scale', 'Scale', icons.Scaling, 'R'),
  sculpt: tool('sculpt', 'Sculpt', icons.MountainSnow, '1'),
  paint: tool('paint', 'Paint layers', icons.Paintbrush, '2'),
  scatter: tool('scatter', 'Scatter', icons.Trees, '3'),
  road: tool('road', 'Draw roads', icons.Route, '4'),
  ruler: { ...tool('ruler', 'Ruler', icons.Ruler, 'M'), needs: undefined },
  comment: tool('comment', 'Pin a comment', icons.MessageCirclePlus, 'C', 'comment'),
  snap: { ...toggle('Snap', icons.Magnet, 'S', () => settings.snaps), needs: 'edit' },
  local: { ...toggle('Local axes', icons.Axis3d, 'X', () => settings.isLocal), needs: 'edit' },
  drop: edit('Drop to surface', icons.ArrowDownToLine, ['End'], () => placing()?.dropToSurface()),
  turnLeft: edit('Quarter turn to the left', icons.RotateCcwSquare, [','], () =>
    placing()?.turn(Math.PI / 2),
  ),
  turnRight: edit('Quarter turn to the right', icons.RotateCwSquare, ['.'], () =>
    placing()?.turn(-Math.PI / 2),
  ),
  frame: plain('Frame the selection', icons.Scan, ['F'], (editor) =>
    activeViewport.value?.frame(editor.selected()),
  ),
  perspective: view('Perspective', icons.Box, '0'),
  top: view('Top', icons.PanelTop, '7', 'top', 'bottom'),
  front: view('Front', icons.Square, '8', 'front', 'back'),
  side: view('Side', icons.PanelRight, '9', 'right', 'left'),
  walk: plain('Play', icons.Gamepad2, ['Shift+P'], (editor) => inBackground(editor.play())),
  exact: toggle('Exact picture', icons.Aperture, 'P', (editor) => editor.showsExactPicture),
  content: {
    ...toggle('Content browser', icons.LayoutGrid, 'B', () => settings.showsContent),
    needs: 'edit',
  },
  undo: edit('Undo', icons.Undo2, ['Ctrl+Z'], ({ session }) => inBackground(session.step('undo'))),
  redo: edit('Redo', icons.Redo2, ['Ctrl+Shift+Z', 'Ctrl+Y'], ({ session }) =>
    inBackground(session.step('redo')),
  ),
  duplicate: edit('Duplicate', icons.Copy, ['Ctrl+D', 'Shift+D'], (editor) => operate(editor, 'duplicate')),
  copy: edit('Copy', icons.ClipboardCopy, ['Ctrl+C'], copy),
  paste: edit('Paste', icons.ClipboardPaste, ['Ctrl+V'], paste),
  group: edit('Group', icons.Group, ['Ctrl+G'], (editor) => operate(editor, 'group')),
  prefab: edit('Edit prefab', icons.Component, ['I'], (editor) =>
    editPrefabOf(editor, editor.selected().at(-1)),
  ),
  remove: edit('Delete', icons.Trash2, ['Delete', 'Backspace'], removeChosen),
  hide: edit('Hide or show', icons.EyeOff, ['H'], (editor) => toggleVisible(editor, editor.selected())),
  lock: edit('Lock or unlock', icons.Lock, ['L'], (editor) => toggleLock(editor, editor.selected())),
  rename: edit(
    'Rename',
    icons.Pencil,
    ['F2'],
    (editor) => (editor.renaming.value = editor.selected().at(-1) ?? null),
  ),
  all: plain('Select all', icons.BoxSelect, ['Ctrl+A'], (editor) =>
    editor.select(editor.level.children(editor.prefabs.root.value)),
  ),
  escape: plain('Deselect, leave a prefab, or return to the present', icons.X, ['Escape'], escape),
  back: plain('Previous revision', icons.StepBack, ['['], ({ history }) => history.step(-1)),
  play: plain('Play or pause', icons.Play, ['K'], play),
  forward: plain('Next revision', icons.StepForward, [']'], ({ history }) => history.step(1)),
  compare: toggle('Before and after', icons.Columns2, 'V', (editor) => editor.history.isComparing),
  help: toggle('Keys and mouse', icons.CircleHelp, '?', (editor) => editor.showsHelp),
} satisfies Record<string, Action>

/** What has no use of its own for the arrow keys. */
const FREE = 'body, button:not(.menu *)'
const NUDGES: Record<string, [number, number, number]> = {
  ArrowRight: [1, 0, 0],
  ArrowLeft: [-1, 0, 0],
  ArrowUp: [0, 1, 0],
  ArrowDown: [0, -1, 0],
  PageUp: [0, 0, 1],
  PageDown: [0, 0, -1],
}

const MOUSE = {
  Orbit: 'Right or middle drag, Alt+drag',
  Pan: 'Shift + the same',
  Zoom: 'Wheel',
  Fly: 'Right button + WASD, Q, E',
  'Add to the selection': 'Shift+click, Shift+drag',
  'Move by one step': 'Arrows, Page Up, Page Down',
  "Select a prefab's part": 'Double click',
  "A brush's opposite": 'Shift+drag',
  "A brush's radius": '[, ]',
}

const shown = (keys: string) => (navigator.userAgent.includes('Mac') ? keys.replace('Ctrl+', '⌘') : keys)

function isOpenTo(editor: Editor, { needs }: Action): boolean {
  return needs === 'edit' ? editor.canEdit.value : !needs || editor.session.may(needs)
}

/** The others would edit, or put a revision in the place of a review request's result. */
const FOR_LOOKING: Action[] = [
  ACTIONS.ruler,
  ACTIONS.frame,
  ACTIONS.perspective,
  ACTIONS.top,
  ACTIONS.front,
  ACTIONS.side,
]

export function onKey(editor: Editor, event: KeyboardEvent, isOnlyLooking: boolean) {
  const target = event.target as Element
  const isCommand = (event.ctrlKey && !event.getModifierState('AltGraph')) || event.metaKey
  const isTyping = target.matches('textarea, input:not([type=checkbox], [type=range], [type=color])')
  // A list that still has the keyboard's focus takes letters, but has no use for commands.
  if ((target.matches('select') && !isCommand) || editor.showsHelp.value) return
  // On a keyboard with no Latin letters, the key's place stands in for its letter.
  const isForeign = /^\P{ASCII}$/u.test(event.key) && event.code.startsWith('Key')
  const key = isForeign ? event.code.slice(3) : event.key.length === 1 ? event.key.toUpperCase() : event.key
  const isLetter = /^[A-Z]$/.test(key)
  if ((isLetter || NUDGES[key]) && event.altKey) return
  const pressed = `${isCommand ? 'Ctrl+' : ''}${event.shiftKey && isLetter ? 'Shift+' : ''}${key}`
  // A field that Tab has only just reached has no typing of its own to undo.
  const isStep = [...ACTIONS.undo.keys, ...ACTIONS.redo.keys].includes(pressed)
  if (isTyping && !(isStep && target.matches('[data-untouched=true]'))) return
  if (resizeBrush(editor, pressed)) return
  // Lists and sliders have their own use for these keys, and a walk does too.
  if (
    NUDGES[pressed] &&
    target.matches(pressed.startsWith('Page') ? `${FREE}, [role=tree]` : FREE) &&
    editor.canEdit.value
  ) {
    event.preventDefault()
    return inTurn(editor, () => placing()?.nudge(...NUDGES[pressed]!))
  }
  const action = Object.values<Action>(ACTIONS).find(({ keys }) => keys.includes(pressed))
  if (!action || !isOpenTo(editor, action) || (isOnlyLooking && !FOR_LOOKING.includes(action))) return
  if (action === ACTIONS.copy && getSelection()?.isCollapsed === false) return
  event.preventDefault()
  inTurn(editor, () => action.run(editor))
}

const waiting: (() => unknown)[] = []

/** Runs what a key does after those before it, and once the selection that it is meant for is there. */
function inTurn(editor: Editor, run: () => unknown) {
  const runAll = async () => {
    while (waiting.length > 0) {
      for (let wait = editor.keysWaitFor; wait; wait = editor.keysWaitFor) {
        await wait
        if (editor.keysWaitFor === wait) editor.keysWaitFor = undefined
      }
      try {
        waiting[0]!()
      } catch (error) {
        showError(error)
      }
      waiting.shift()
    }
  }
  if (waiting.push(run) === 1) inBackground(runAll())
}

export type ActionName = keyof typeof ACTIONS

interface Props {
  editor: Editor
  name: ActionName
  worded?: boolean
  icon?: icons.LucideIcon
}

/** An action's button, for those who may use it. */
export function ActionButton({ editor, name, worded, icon }: Props) {
  const action: Action = ACTIONS[name]
  if (!isOpenTo(editor, action)) return null
  const { label, keys, isOn, run } = action
  return (
    <Button
      {...{ label, worded }}
      icon={icon ?? action.icon}
      keys={shown(keys[0]!)}
      pressed={isOn?.(editor)}
      run={() => run(editor)}
    />
  )
}

export function Help({ editor }: { editor: Editor }) {
  const dialog = useRef<HTMLDialogElement>(null)
  useLayoutEffect(() => dialog.current?.showModal(), [editor.showsHelp.value])
  if (!editor.showsHelp.value) return null
  const actions = Object.values<Action>(ACTIONS).filter((action) => isOpenTo(editor, action))
  const rows = [
    ...Object.entries(MOUSE),
    ...actions.map(({ label, keys }) => [label, keys.map(shown).join(', ')]),
  ]
  const close = () => (editor.showsHelp.value = false)
  return (
    <dialog class="help" ref={dialog} aria-label="Keys and mouse" onClose={close} onClick={close}>
      <h2>Keys and mouse</h2>
      <dl>
        {rows.map(([label, keys]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{keys}</dd>
          </div>
        ))}
      </dl>
    </dialog>
  )
}
