import { computed, useComputed } from '@preact/signals'
import { ArrowUpToLine, RotateCcw, X } from 'lucide-preact'
import { useEffect, useMemo, useRef } from 'preact/hooks'
import { ApiError } from '../../api/client'
import { same } from '../../api/json'
import { type Blame, type Declaration, type Fields, type Id, LEVEL_ID, type Values } from '../../api/types'
import { WORLD_KINDS } from '../../api/world'
import { setFields } from '../../model/actions'
import type { Editor } from '../../model/editor'
import { TRANSFORM, read, update, written } from '../../model/fields'
import { originOf } from '../../model/libraries'
import { inBackground } from '../../model/messages'
import { formatTime } from '../../model/numbers'
import { applyOverrides, canApply } from '../../model/overrides'
import { colorOf } from '../../model/people'
import type { Seen } from '../../model/session'
import { setImage } from '../../model/transfer'
import { underPresentParent } from '../../scene/scene-node'
import { Button } from '../controls'
import { useLoaded } from '../hooks'
import type { Binding } from './binding'
import { Row } from './row'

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
    if (ids.length > 1 || !isSettled.value || editor.result) return undefined
    const request = { query: { at: history.at.peek() ?? undefined }, signal }
    const lines = await session.api.json<Blame[]>(`/blame/${ids[0]}`, request).catch(noneIfUnwritten)
    return { id: ids[0], lines }
  }
  const blame = useLoaded(loadBlame, [objects, isSettled.value], 150)
  const lines = ids.length === 1 && blame.value?.id === ids[0] ? blame.value?.lines : undefined
  const isReadOnly =
    !editor.canEdit.value || ids.some((id) => editor.lockedBy(id) ?? originOf(editor.level, id))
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
  shownLabel?: string
  field: Declaration
  /** What an object shows where the field is unset, if that comes from elsewhere than the schema. */
  inherited?: (object: Fields) => unknown
  /** Other fields to set in the same edit, when this one gets a value. */
  alongside?: (value: unknown, id: Id) => Values
  /** Whether it is a key of a map, which can be taken out. */
  isRemovable?: boolean
}

export function FieldRow({
  subject,
  path,
  label,
  shownLabel,
  field,
  inherited,
  alongside,
  isRemovable,
}: Props) {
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
  const cancel = () => {
    const before = seen.current
    seen.current = undefined
    if (!before) return
    session.mirror.refresh([...before.objects.keys()])
    editor.world.draft([])
  }
  useEffect(() => cancel, [])

  const preview = (before: Seen['objects'], changed: Map<Id, Values>) => {
    const shown = ([id, object]: [Id, Fields]) => {
      const now = level.get(id) ?? object
      const values = changed.get(id) ?? { [path]: read(object, path) ?? null }
      const placed = isTransform ? underPresentParent(values, object, now) : values
      return { id, object: written(now, placed), sources: level.sources.get(id) }
    }
    const drafted = [...changed].filter(([id]) => WORLD_KINDS.includes(before.get(id)!.kind))
    editor.world.draft(drafted.map(([id, values]) => update(id, before.get(id)!, values)))
    level.apply(Array.from(before, shown))
  }
  const change: Binding['change'] = (make, isPreview) => {
    const before = begin()
    const changed = new Map<Id, Values>()
    for (const [id, object] of before.objects) {
      const value = make(valueOf(object), id)
      const isOwn = read(object, path) !== undefined && !level.sources.get(id)?.[path]
      if (value === null && !isOwn && (read(object, path) ?? inherited?.(object)) !== undefined) {
        const source = object.instance ? 'prefab' : object.base ? 'base material' : 'mesh'
        throw new Error(`${label} comes from the ${source}, so it can be emptied only there.`)
      }
      const isAsItWas = value === null ? !isOwn : same(value, valueOf(object))
      if (!isAsItWas) changed.set(id, { [path]: value, ...alongside?.(value, id) })
    }
    // A colour picker that is closed as it began says no more than that.
    if (isPreview && (changed.size > 0 || field.type !== 'color')) return preview(before.objects, changed)
    setFields(editor, [...changed.keys()], (_, id) => changed.get(id)!, before)
    cancel()
  }
  const takeImage = (file: File) => setImage(editor, file, ids, path)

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
  const isInherited = ids.some((id) => level.sources.get(id)?.[path])
  const tools = !isReadOnly && (
    <>
      {isOverridden && ids.length === 1 && objects[0]!.instance && (
        <Button
          label={`Apply ${label} to prefab`}
          icon={ArrowUpToLine}
          disabled={!canApply(editor)}
          run={() => applyOverrides(editor, ids[0]!, [path])}
        />
      )}
      {isOverridden && <Button label={`Revert ${label}`} icon={RotateCcw} run={unset} />}
      {isRemovable && !isOverridden && !isInherited && (
        <Button label={`Remove ${label}`} icon={X} run={unset} />
      )}
    </>
  )
  const blame = subject.blame.find((line) => line.field === path)
  const mark = blame && (
    <button
      class="blame"
      style={{ color: colorOf(blame.author) }}
      title={`${blame.author} · ${formatTime(blame.time)} · revision ${blame.revision}: ${blame.label}`}
      aria-label={`Set by ${blame.author} in revision ${blame.revision}`}
      onClick={() => inBackground(history.seek(blame.revision))}
    />
  )
  const binding = { label, values: objects.map(valueOf), owners: ids, isReadOnly, change, cancel, takeImage }
  return <Row {...{ editor, field, binding, shownLabel, isOverridden, tools, mark }} onInput={begin} />
}
