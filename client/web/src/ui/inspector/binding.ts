// What connects a control to the values that it shows and changes.

import { useEffect, useRef } from 'preact/hooks'
import { same } from '../../api/json'

export const MIXED = 'Mixed'

/** A value of each selected object, and the way to change them all. */
export interface Binding<Value = unknown> {
  label: string
  values: Value[]
  /** Whose each value is. */
  owners: string[]
  isReadOnly: boolean
  /** With `isPreview`, the change shows on this page and is not sent. `null` unsets. */
  change: (make: (old: Value, owner: string) => Value | null, isPreview?: boolean) => void
  /** Takes back what has only been previewed. */
  cancel: () => void
  /** Says beside the field why a value was not taken. */
  refuse: (error: unknown) => void
  /** For a texture's field: makes a texture of an image file, and sets it. */
  takeImage?: (file: File) => Promise<unknown>
}

/** The value that all have, if they agree. */
export function common<Value>(values: Value[]): Value | undefined {
  return values.every((value) => same(value, values[0])) ? values[0] : undefined
}

/** Changes when other objects are selected. It is quick for a selection of any size. */
export function selectionOf({ owners }: Pick<Binding, 'owners'>): string {
  return `${owners.length} ${owners.at(-1)}`
}

/** The binding of one part of a value, such as an axis of a vector. */
export function inner<Whole, Part>(
  binding: Binding<Whole>,
  label: string,
  get: (whole: Whole) => Part,
  put: (whole: Whole, part: Part) => Whole | null,
): Binding<Part> {
  const change: Binding<Part>['change'] = (make, isPreview) =>
    binding.change((old, owner) => put(old, make(get(old), owner) as Part), isPreview)
  const values = binding.values.map((whole) => get(whole))
  return { ...binding, label: `${binding.label} ${label}`.trim(), values, change, takeImage: undefined }
}

/** A drag that previews a value. No shortcut acts while it lasts, and Escape gives it up. */
export function useDrag(binding: Pick<Binding, 'cancel'>) {
  const current = useRef<AbortController | undefined>(undefined)
  /** Says whether there was one. */
  const end = () => {
    const wasOn = current.current !== undefined
    current.current?.abort()
    current.current = undefined
    return wasOn
  }
  const giveUp = () => end() && binding.cancel()
  const key = (event: KeyboardEvent) => {
    event.stopPropagation()
    if (event.key === 'Escape') giveUp()
  }
  const begin = () => {
    giveUp()
    current.current = new AbortController()
    addEventListener('keydown', key, { capture: true, signal: current.current.signal })
  }
  useEffect(() => () => void giveUp(), [])
  return { begin, end, giveUp, isOn: () => current.current !== undefined }
}
