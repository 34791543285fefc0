import { useState } from 'preact/hooks'
import { useLoaded } from '../hooks'

interface Page<Cursor> {
  next?: Cursor | null
}

/** A list that starts again whenever `keys` change, and grows by a page with each call of `more`. */
export function usePages<Cursor, Loaded extends Page<Cursor>>(
  load: (cursor: Cursor | undefined) => Promise<Loaded>,
  keys: unknown[],
  restMs = 0,
) {
  const first = useLoaded(() => load(undefined), keys, restMs)
  const [later, setLater] = useState<{ first?: Loaded; pages: Loaded[] }>({ pages: [] })
  const following = later.first === first.value ? later.pages : []
  const pages = first.value && [first.value, ...following]
  const next = pages?.at(-1)?.next
  const more = async (cursor: Cursor) =>
    setLater({ first: first.value, pages: [...following, await load(cursor)] })
  return { pages, error: first.error, more: next && !first.isLoading ? () => more(next) : undefined }
}
