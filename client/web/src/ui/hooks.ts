import { useEffect, useMemo, useRef, useState } from 'preact/hooks'
import { errorText } from '../model/messages'
import type { Session } from '../model/session'

export interface Loaded<Value> {
  /** The last that arrived. */
  value?: Value
  error?: string
  isLoading: boolean
}

/** Loads whenever `keys` have changed and then rested for `restMs`. What is overtaken is abandoned. */
export function useLoaded<Value>(load: (signal: AbortSignal) => Promise<Value>, keys: unknown[], restMs = 0) {
  const round = useMemo(() => Symbol(), keys)
  const [result, setResult] = useState<{ round?: symbol; value?: Value; error?: string }>({})
  useEffect(() => {
    const controller = new AbortController()
    const finish = (outcome: typeof result) => controller.signal.aborted || setResult({ round, ...outcome })
    const start = () =>
      load(controller.signal).then(
        (value) => finish({ value }),
        (error: unknown) => finish({ error: errorText(error) }),
      )
    const timer = setTimeout(() => void start(), restMs)
    return () => {
      clearTimeout(timer)
      controller.abort()
    }
  }, [round])
  return { ...result, isLoading: result.round !== round } as Loaded<Value>
}

/** Something that is made for these keys, and closed when they change. */
export function useOpened<Value extends { close(): void }>(open: () => Value, keys: unknown[]): Value {
  const value = useMemo(open, keys)
  useEffect(() => () => value.close(), [value])
  return value
}

/** A reference for an element, and whether it has been scrolled into view or, with `isNow`, is in view. */
export function useSeen<Kind extends Element>({ isNow = false } = {}) {
  const element = useRef<Kind>(null)
  const [isSeen, setSeen] = useState(false)
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      if (isNow) setSeen(entries.at(-1)!.isIntersecting)
      else if (entries.some((it) => it.isIntersecting)) setSeen(true)
    })
    observer.observe(element.current!)
    return () => observer.disconnect()
  }, [])
  return [element, isSeen] as const
}

/** An address for a picture, which is freed when another replaces it. */
export function useAddress(picture: Blob | string | undefined): string | undefined {
  const address = useMemo(() => (picture instanceof Blob ? URL.createObjectURL(picture) : picture), [picture])
  useEffect(() => () => void (address?.startsWith('blob:') && URL.revokeObjectURL(address)), [address])
  return address
}

/** An address for one of the level's images. */
export function useImage({ downloads }: Session, hash: string | undefined): string | undefined {
  return useAddress(useLoaded(async () => (hash ? downloads.image(hash) : undefined), [hash]).value)
}

/** Whether a form is being sent, and why it last failed. */
export function useSending() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({})
  const send = (work: () => Promise<unknown>) => {
    setState({ isBusy: true })
    work().then(
      () => setState({}),
      (error: unknown) => setState({ error: errorText(error) }),
    )
  }
  return { ...state, send }
}
