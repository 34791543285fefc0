import { computed, useComputed } from '@preact/signals'
import { RotateCcw, X } from 'lucide-preact'
import { useMemo, useRef } from 'preact/hooks'
import { ApiError } from '../../api/client'
import { same } from '../../api/json'
import { type Blame, type Declaration, type Fields, type Id, LEVEL_ID } from '../../api/types'
import { WORLD_KINDS } from '../../api/world'
import { setFields } from '../../model/actions'
import type { Editor } from '../../model/editor'
import { TRANSFORM, read, update, written } from '../../model/fields'
import { inBackground } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { colorOf } from '../../model/people'
import type { Seen } from '../../model/session'
import { underPresentParent } from '../../scene/scene-node'
import { Button, classes } from '../controls'
import { useLoaded } from '../hooks'
import { type Binding, Input } from './inputs'

/** The objects that a group of fields edits together. */
export interface Subject {
  editor: Editor
  ids: Id[]
  objects: Fields[]
  isReadOnly: boolean
  blame: Blame[]
}

/** `error` says why it has no blame. */
export function useSubject(editor: Editor, ids: Id[]): { subject: Subject; error?: string } {
  const { session, history } = editor
  const objects = useObjects(editor, ids)
  const isSettled = useComputed(
    () => session.status.value === 'online' && session.outbox.entries.value.length === 0,
  )
  const loadBlame = async (signal: AbortSignal) => {
    if (ids.length > 1 || !isSettled.value) return undefined
    const request = { query: { at: history.at.peek() ?? undefined }, signal }
    const lines = await session.api.json<Blame[]>(`/blame/${ids[0]}`, request).catch(noneIfUnwritten)
    return { id: ids[0], lines }
  }
  const blame = useLoaded(loadBlame, [objects, isSettled.value], 150)
  const lines = ids.length === 1 && blame.value?.id === ids[0] ? blame.value?.lines : undefined
  const isReadOnly = !editor.canEdit.value || ids.some((id) => editor.lockedBy(id))
  const subject: Subject = { editor, ids, objects, isReadOnly, blame: lines ?? [] }
  return { subject, error: blame.error }
}

/** The objects as they stand. Edits to others do not draw the inspector again. */
function useObjects({ level }: Editor, ids: Id[]): Fields[] {
  const current = () => ids.map((id) => level.get(id) ?? ({ kind: id === LEVEL_ID ? 'level' : '' } as Fields))
  const watched = useMemo(() => {
    let last: (Fields | undefined)[] = []
    return computed(() => {
      void level.version.value
      if (ids.some((id, index) => level.get(id) !== last[index])) last = ids.map((id) => level.get(id))
      return last
    })
  }, [ids.join()])
  return useMemo(current, [watched.value, watched])
}

/** A part that overrides nothing, and a level with no settings, have never been written. */
function noneIfUnwritten(error: unknown): Blame[] {
  if (error instanceof ApiError && ['not_found', 'offline'].includes(error.code)) return []
  throw error
}

interface Props {
  subject: Subject
  path: string
  label: string
  field: Declaration
  /** What an object shows where the field is unset, if that comes from elsewhere than the schema. */
  inherited?: (object: Fields) => unknown
  /** Whether it is a key of a map, which can be taken out. */
  isRemovable?: boolean
}

export function FieldRow({ subject, path, label, field, inherited, isRemovable }: Props) {
  const { editor, ids, objects } = subject
  const { level, session, history } = editor
  const isTransform = TRANSFORM.includes(path)
  const isReadOnly = subject.isReadOnly || (isTransform && ids.some((id) => session.outbox.displaced.has(id)))
  const valueOf = (object: Fields) => read(object, path) ?? inherited?.(object) ?? field.default

  // The objects as they were when the author began to type or slide. A colleague's change since then
  // is one that the author has not seen, and makes a conflict.
  const seen = useRef<Seen | undefined>(undefined)
  const begin = () =>
    (seen.current ??= { ...session.seen(), objects: new Map(ids.map((id, index) => [id, objects[index]!])) })
  const end = () => {
    if (seen.current) session.refresh([...seen.current.objects.keys()])
    if (seen.current) editor.world.draft([])
    seen.current = undefined
  }
  const change: Binding['change'] = (make, isPreview) => {
    const before = begin().objects
    const values = (object: Fields) => ({ [path]: make(valueOf(object)) })
    if (isPreview) {
      const preview = ([id, object]: [Id, Fields]) => {
        const now = level.get(id) ?? object
        const shown = isTransform ? underPresentParent(values(object), object, now) : values(object)
        return { id, object: written(now, shown), sources: level.sources.get(id) }
      }
      const drafted = [...before].filter(([, { kind }]) => WORLD_KINDS.includes(kind))
      editor.world.draft(drafted.map(([id, object]) => update(id, object, values(object))))
      return level.apply(Array.from(before, preview))
    }
    const changed = [...before.keys()].filter(
      (id) => !same(values(before.get(id)!)[path], valueOf(before.get(id)!)),
    )
    setFields(editor, changed, values, begin())
    end()
  }

  const overrides = (object: Fields, index: number) =>
    (object.instance ?? object.base ?? inherited?.(object)) !== undefined &&
    !['base', ...(object.base ? ['name'] : [])].includes(path) &&
    read(object, path) !== undefined &&
    !level.sources.get(ids[index]!)?.[path]
  const isOverridden = objects.some(overrides)
  const unset = () => {
    const withValue = ids.filter((_, index) => read(objects[index], path) !== undefined)
    setFields(editor, withValue, () => ({ [path]: null }))
  }
  const blame = subject.blame.find((line) => line.field === path)
  return (
    <div class={classes('field', isOverridden && 'overridden')} role="group" aria-label={`${label} field`}>
      <span class="label" title={field.about ? `${label}: ${field.about}` : label}>
        <span class="name">{label}</span>
        {isOverridden && !isReadOnly && <Button label={`Revert ${label}`} icon={RotateCcw} run={unset} />}
        {isRemovable && !isOverridden && !isReadOnly && (
          <Button label={`Remove ${label}`} icon={X} run={unset} />
        )}
      </span>
      <div class="control" onInputCapture={begin} onFocusOut={end} onPointerCancel={end}>
        <Input
          editor={editor}
          field={field}
          binding={{ label, values: objects.map(valueOf), isReadOnly, change }}
        />
      </div>
      {blame && (
        <button
          class="blame"
          style={{ color: colorOf(blame.author) }}
          title={`${blame.author} · ${formatTime(blame.time)} · revision ${blame.revision}: ${blame.label}`}
          aria-label={`Set by ${blame.author} in revision ${blame.revision}`}
          onClick={() => inBackground(history.seek(blame.revision))}
        />
      )}
    </div>
  )
}
