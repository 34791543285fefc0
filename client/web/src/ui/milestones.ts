// A level may have very many tags and approvals, so each view asks for just those that it shows.

import { useState } from 'preact/hooks'
import type { Approval, Tag } from '../api/types'
import { type Standing, profile, standingOf } from '../model/approvals'
import type { Editor } from '../model/editor'
import { useLoaded } from './hooks'

/** The newest `limit` of the revisions after `since`. */
export function useTags({ session, discussion }: Editor, since: number | undefined, limit: number): Tag[] {
  const load = (signal: AbortSignal) => session.api.json<Tag[]>('/tags', { query: { since, limit }, signal })
  return useLoaded(load, [discussion.news('tag'), since, limit]).value ?? []
}

/** The same for the approvals that stand, of every profile. */
export function useApprovals({ session, discussion }: Editor, since: number, limit: number): Approval[] {
  const load = (signal: AbortSignal) =>
    session.api.json<Approval[]>('/approvals', { query: { since, limit }, signal })
  return useLoaded(load, [discussion.news('approval'), since, limit]).value ?? []
}

interface Around {
  revision: number
  profile: string
  approvals: Approval[]
}

export interface LoadedStanding {
  /** None until it is known. */
  standing?: Standing
  error?: string
}

/** In the chosen profile. */
export function useStanding({ session, discussion }: Editor, revision: number): LoadedStanding {
  // What is around a revision that no approval comes after is around later ones too, so an edit asks nothing.
  const covers = (known?: Around): known is Around =>
    known?.profile === profile.value &&
    (known.revision === revision ||
      (known.revision < revision && known.approvals.every((it) => it.revision <= known.revision)))
  const [last, setLast] = useState<Around>()
  const query = { around: covers(last) ? last.revision : revision, profile: profile.value }
  const load = async (signal: AbortSignal) => ({
    revision: query.around,
    profile: query.profile,
    approvals: await session.api.json<Approval[]>('/approvals', { query, signal }),
  })
  const { value, error } = useLoaded(load, [discussion.news('approval'), query.around, query.profile])
  if (value && value !== last) setLast(value)
  // What was known before may have been withdrawn since.
  return covers(last) && !error ? { standing: standingOf(revision, last.approvals) } : { error }
}
