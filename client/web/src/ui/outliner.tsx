import { computed, useSignal } from '@preact/signals'
import { ArrowLeft, ChevronRight, ChevronsRight, Component, Eye, EyeOff, Lock, LockOpen } from 'lucide-preact'
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import type { Id } from '../api/types'
import { editPrefabOf, move, toggleLock, toggleVisible } from '../model/actions'
import type { Editor } from '../model/editor'
import { type Level, ROOT } from '../model/level'
import { count } from '../model/messages'
import { formatInteger } from '../model/numbers'
import { colorOf } from '../model/people'
import { Rows } from '../model/rows'
import { activeViewport } from './active-viewport'
import { Button, Glyph, Search, classes } from './controls'
import { accept, acceptDrop, dropOnRow, startDrag } from './dragging'
import { iconOf } from './icons'
import { NewName } from './new-name'

const ROW_PIXELS = 24
const MAX_INDENT = 12

type Zone = 'before' | 'inside' | 'after'

/** Exporters wrap a scene in nodes that each hold one other. Those start open. */
function wrappers(level: Level): Set<Id> {
  const found = new Set<Id>()
  for (let nodes = level.children(ROOT); nodes.length === 1 && found.size < MAX_INDENT;) {
    found.add(nodes[0]!)
    nodes = level.children(nodes[0]!)
  }
  return found
}

/** The tree. Only the rows in view exist. */
export function Outliner({ editor }: { editor: Editor }) {
  const { level, selection } = editor
  const [search, setSearch] = useState('')
  const [top, setTop] = useState(0)
  const [target, setTarget] = useState<{ id: Id; zone: Zone }>()
  const open = useSignal<ReadonlySet<Id>>(useMemo(() => wrappers(level), []))
  const list = useRef<HTMLDivElement>(null)
  const root = editor.prefabs.root.value
  const tree = level.treeVersion.value
  const rows = useMemo(
    () => (search ? Rows.matching(level, search, root) : Rows.unfolded(level, open.value, root)),
    [tree, root, search, open.value],
  )
  const active = useMemo(() => [...selection.value].at(-1), [selection.value])

  const revealed = useRef<Id | undefined>(undefined)
  useLayoutEffect(() => {
    if (!active || revealed.current === active) return
    const closed = level
      .ancestors(active)
      .filter((id) => level.get(id)?.kind === 'node' && !open.value.has(id))
    if (closed.length > 0) {
      open.value = new Set([...open.value, ...closed])
      return
    }
    const [element, offset] = [list.current!, rows.indexOf(active) * ROW_PIXELS]
    const isHidden =
      offset < element.scrollTop || offset + ROW_PIXELS > element.scrollTop + element.clientHeight
    if (offset >= 0 && isHidden) element.scrollTop = offset - element.clientHeight / 2
    revealed.current = active
  }, [active, rows])

  const fold = (id: Id, opens = !open.value.has(id)) => {
    const next = new Set(open.value)
    open.value = (opens ? next.add(id) : next.delete(id)) ? next : open.value
  }
  const click = (event: MouseEvent, id: Id, index: number) => {
    const from = event.shiftKey && active ? rows.indexOf(active) : -1
    if (from < 0) return editor.choose(id, event.ctrlKey || event.metaKey ? 'toggle' : 'replace')
    const range = rows.slice(Math.min(from, index), Math.max(from, index) + 1)
    editor.select([...range.map((row) => row.id), id], 'add')
  }
  const key = (event: KeyboardEvent) => {
    if (event.target !== list.current || !event.key.startsWith('Arrow')) return
    event.preventDefault()
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key]
    const next = step && rows.at(rows.indexOf(active ?? '') + step)
    if (next) editor.select([next], event.shiftKey ? 'add' : 'replace')
    else if (active && !step) fold(active, event.key === 'ArrowRight')
  }
  const dropTargetOf = (event: DragEvent) => {
    const what = accept(editor, event, 'node')
    const element = list.current!
    const place = (event.clientY - element.getBoundingClientRect().top + element.scrollTop) / ROW_PIXELS
    const zone: Zone = !what ? 'inside' : place % 1 < 0.25 ? 'before' : place % 1 > 0.75 ? 'after' : 'inside'
    const id = rows.at(Math.floor(place)) ?? root
    const isInItself = [id, ...level.ancestors(id)].some((above) => what?.ids.includes(above))
    if (isInItself) event.dataTransfer!.dropEffect = 'none'
    return (what ? !isInItself : acceptDrop(editor, event)) ? { what, zone, id } : undefined
  }
  const drop = (event: DragEvent) => {
    const { what, id = root, zone } = dropTargetOf(event) ?? {}
    setTarget(undefined)
    if (!zone) return
    if (!what) return dropOnRow(editor, event, id)
    if (zone === 'inside' || id === root) return move(editor, what.ids, id, { base: what.base })
    const parent = level.get(id)?.parent ?? ROOT
    const siblings = level.children(parent).filter((sibling) => !what.ids.includes(sibling))
    const before = zone === 'before' ? id : siblings[siblings.indexOf(id) + 1]
    move(editor, what.ids, parent, { before, base: what.base })
  }

  // A taller window has room for more rows, and the viewport is the first to know of one.
  void activeViewport.value?.size.value
  const first = Math.max(0, Math.floor(top / ROW_PIXELS) - 2)
  const capacity = Math.ceil(innerHeight / ROW_PIXELS)
  const visible = rows.slice(first, first + capacity)
  return (
    <aside class="outliner">
      <header>
        <Search label="Search objects" onInput={setSearch} />
      </header>
      {root && (
        <div class="prefab-root">
          <Button
            label="Leave the prefab"
            icon={ArrowLeft}
            run={() => editor.closePrefabs(editor.prefabs.all.value.length - 1)}
          />
          <Component />
          <b class="name">{(level.assetVersion.value, level.title(root))}</b>
        </div>
      )}
      <div
        class="rows"
        role="tree"
        aria-label="Outliner"
        aria-multiselectable
        tabIndex={0}
        ref={list}
        onScroll={(event) => setTop(event.currentTarget.scrollTop)}
        onKeyDown={key}
        onDragOver={(event) => setTarget(dropTargetOf(event))}
        onDragLeave={() => setTarget(undefined)}
        onDrop={drop}
      >
        <div style={{ height: `${(rows.length + 1) * ROW_PIXELS}px`, paddingTop: `${first * ROW_PIXELS}px` }}>
          {visible.map(({ id, depth }, index) => (
            <Row
              // Scrolling reuses the elements. The one that is being typed in stays with its node.
              key={editor.renaming.value === id ? id : (first + index) % capacity}
              {...{ editor, id, depth, fold }}
              isOpen={search || level.childSet(id).size === 0 ? undefined : open.value.has(id)}
              zone={target?.id === id ? target.zone : undefined}
              click={(event) => click(event, id, first + index)}
            />
          ))}
          {search && rows.length === 0 && <p class="note">No object has “{search}” in its name.</p>}
        </div>
      </div>
      <Count editor={editor} />
    </aside>
  )
}

function Count({ editor }: { editor: Editor }) {
  const { level } = editor
  void level.version.value
  const { length } = editor.selected()
  const selected = length > 0 && ` · ${formatInteger(length)} selected`
  return (
    <footer>
      {count(level.objects.size, 'object')}
      {selected}
    </footer>
  )
}

interface RowProps {
  editor: Editor
  id: Id
  depth: number
  /** None for a row that cannot open. */
  isOpen?: boolean
  zone?: Zone
  fold: (id: Id) => void
  click: (event: MouseEvent) => void
}

function Row({ editor, id, depth, isOpen, zone, fold, click }: RowProps) {
  const { level, session, selection, renaming } = editor
  // A row is drawn again only when its own node, or who has it selected, changes.
  const [shown, selector] = useMemo(() => {
    const peers = () => [...session.peers.value.values()]
    return [
      computed(() => (level.version.value, level.get(id))),
      computed(() => peers().find((peer) => peer.selection.includes(id))?.name),
    ]
  }, [id])
  const [node, watcher] = [shown.value, selector.value]
  const isSelected = selection.value.has(id)
  const canEdit = editor.canEdit.value
  const lock = session.locks.value.get(id)
  const lockHolder = lock && editor.lockedBy(id)
  const [isPointedAt, setPointedAt] = useState(false)
  const isHidden = node?.visible === false
  const affected = () => (isSelected ? editor.selected() : [id])
  const change = editor.history.difference.value?.marks.get(id)
  return (
    <div
      class={classes('row', zone, isHidden && 'hidden', (node?.instance ?? node?.prefab) && 'reused')}
      role="treeitem"
      aria-label={level.title(id)}
      aria-level={depth + 1}
      aria-selected={isSelected}
      aria-expanded={isOpen}
      style={{ paddingLeft: `${4 + 12 * Math.min(depth, MAX_INDENT)}px` }}
      draggable={canEdit && renaming.value !== id}
      onDragStart={(event) =>
        startDrag(event, { level: session.name, kind: 'node', ids: affected(), base: session.seen().base })
      }
      onClick={click}
      onPointerEnter={() => setPointedAt(true)}
      onPointerLeave={() => setPointedAt(false)}
      onDblClick={(event) =>
        (event.target as Element).closest('button, input') ?? activeViewport.value?.frame([id])
      }
    >
      <span class="twist">
        {isOpen !== undefined && (
          <Button label={isOpen ? 'Collapse' : 'Expand'} icon={ChevronRight} run={() => fold(id)} />
        )}
      </span>
      <Glyph icon={iconOf(node, level.childSet(id).size > 0)} />
      {renaming.value === id ? (
        <NewName editor={editor} id={id} />
      ) : (
        <span class="name">{level.title(id)}</span>
      )}
      {canEdit && isPointedAt && node?.prefab && !node.part && (
        <span class="flag">
          <Button label="Open its prefab" icon={ChevronsRight} run={() => editPrefabOf(editor, id)} />
        </span>
      )}
      {change && <span class={`dot ${change}`} title={change} />}
      {watcher && (
        <span class="dot" style={{ background: colorOf(watcher) }} title={`Selected by ${watcher}`} />
      )}
      <span class="flag" style={{ color: lockHolder ? colorOf(lockHolder) : undefined }}>
        {canEdit && (isPointedAt || lock) && (!lockHolder || session.may('manage')) ? (
          <Button
            label={lockHolder ? `Break the lock of ${lockHolder}` : lock ? 'Unlock' : 'Lock'}
            icon={lock ? Lock : LockOpen}
            run={() => toggleLock(editor, affected())}
          />
        ) : (
          lock && (
            <span title={`Locked by ${lock.holder}`}>
              <Lock />
            </span>
          )
        )}
      </span>
      <span class="flag">
        {canEdit && (isPointedAt || isHidden) ? (
          <Button
            label={isHidden ? 'Show' : 'Hide'}
            icon={isHidden ? EyeOff : Eye}
            run={() => toggleVisible(editor, affected())}
          />
        ) : (
          isHidden && <EyeOff />
        )}
      </span>
    </div>
  )
}
