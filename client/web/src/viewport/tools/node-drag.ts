import { Matrix4 } from 'three'
import { type ApiError, isOffline } from '../../api/client'
import type { Drag, Fields, Id, Vector } from '../../api/types'
import { setFields } from '../../model/actions'
import { type Editor, SHARED_OBJECTS } from '../../model/editor'
import { originOf } from '../../model/libraries'
import { inBackground, showError } from '../../model/messages'
import type { Seen } from '../../model/session'
import type { LevelScene } from '../../scene/level-scene'
import { underPresentParent } from '../../scene/scene-node'

export type Moves = Map<Id, Partial<Fields>>

/** A node as it was when it was picked up. */
export interface DraggedNode {
  id: Id
  node: Fields
  /** Where in the world its parent was. */
  space: Matrix4
}

interface DragState {
  seen: Seen
  /** What is to be written. */
  moves: Moves
  /** The locks that the drag took, and gives back. */
  locks: Id[]
  stopListening: () => void
  giveUp: () => void
}

/** A drag of nodes locks them, travels as presence, and is written once, on release. */
export class NodeDrag {
  /** What the dragged nodes show now, under the parents that they have now. */
  shown: Moves = new Map()
  /** Those of drags that ended while the server was away. */
  private unreturnedLocks: Id[] = []
  private state?: DragState

  constructor(
    private readonly editor: Editor,
    private readonly scene: LevelScene,
    private readonly changed: () => void,
  ) {}

  /** The selected nodes that this user may move. */
  movable(): Id[] {
    const { editor, scene } = this
    const ids = editor.canEdit.peek() ? editor.level.topmost(editor.selection.peek()) : []
    const { displaced } = editor.session.outbox
    return ids.filter(
      (id) =>
        scene.nodes.has(id) &&
        scene.isEdited(id) &&
        !editor.lockedBy(id) &&
        !originOf(editor.level, id) &&
        !displaced.has(id),
    )
  }

  /** Picks up these nodes. `giveUp` is called if a colleague's lock came first. */
  begin(ids: Id[], giveUp: () => void): DraggedNode[] {
    const { editor } = this
    const seen = editor.session.seen(ids)
    const lockable = new Set(Array.from(seen.objects, ([id, node]) => node.instance ?? id))
    const locks = [...lockable].filter((id) => !editor.lockOn(id))
    const stopListening = editor.level.listen((changes) => {
      if (changes.some(({ id }) => seen.objects.has(id))) this.share()
    })
    this.state = { seen, moves: new Map(), locks, stopListening, giveUp }
    this.lock()
    return Array.from(seen.objects, ([id, node]) => {
      return { id, node, space: this.scene.nodes.get(node.parent ?? '')?.world.clone() ?? new Matrix4() }
    })
  }

  move(moves: Moves) {
    if (!this.state) return
    const isSound = (move: Partial<Fields>) => {
      const numbers = Object.values(move).flat()
      return numbers.length > 0 && numbers.every(Number.isFinite)
    }
    this.state.moves = new Map([...moves].filter(([, move]) => isSound(move)))
    this.share()
  }

  /** Writes the drag, or gives it up. */
  end(writes: boolean) {
    const { state } = this
    if (!state) return
    this.state = undefined
    state.stopListening()
    if (writes)
      setFields(this.editor, [...state.moves.keys()], (_, id) => ({ ...state.moves.get(id) }), state.seen)
    this.share()
    this.unlock(state.locks)
  }

  /** Locks end with a lost connection, but outlive a restart of the server. */
  reconnected() {
    this.unlock(this.unreturnedLocks.splice(0).filter((id) => !this.editor.lockedBy(id)))
    this.lock()
  }

  private lock() {
    const { state } = this
    if (!state?.locks.length || this.editor.session.status.peek() !== 'online') return
    this.editor.session.call({ lock: { objects: state.locks } }).catch((error: ApiError) => {
      // Whatever else went wrong, the edit itself is still ruled on.
      if (error.code !== 'conflict' || this.state !== state) return
      state.locks = []
      state.giveUp()
      showError(error)
    })
  }

  private unlock(objects: Id[]) {
    if (objects.length === 0) return
    const keep = (error: unknown) => {
      if (!isOffline(error)) throw error
      this.unreturnedLocks = this.unreturnedLocks.concat(objects)
    }
    inBackground(this.editor.session.call({ unlock: { objects } }).catch(keep))
  }

  private share() {
    const { state, editor } = this
    const drags: Drag[] = []
    this.shown = new Map()
    for (const [id, move] of state?.moves ?? []) {
      const seen = state!.seen.objects.get(id)!
      const shown = { ...move, ...underPresentParent(move, seen, editor.level.get(id)) }
      this.shown.set(id, shown)
      if (drags.length < SHARED_OBJECTS) drags.push(asDrag(id, shown, seen))
    }
    editor.session.show({ drags })
    this.changed()
  }
}

/** Presence holds only transforms, so colleagues see a shape's new size as a scale. */
function asDrag(object: Id, { translation, rotation, scale, size }: Partial<Fields>, seen: Fields): Drag {
  const stretch = (metres: number, axis: number) =>
    ((seen.scale?.[axis] ?? 1) * metres) / (seen.size?.[axis] ?? 1)
  const stretched = size?.map((metres, axis) =>
    Number.isFinite(stretch(metres, axis)) ? stretch(metres, axis) : 1,
  )
  return { object, translation, rotation, scale: scale ?? (stretched as Vector | undefined) }
}
