import { signal } from '@preact/signals'
import type { Choices, Conflict, Id, RequestAction, RequestState, ReviewRequest } from '../api/types'
import { loadLatest } from './load-latest'
import type { Discussion } from './discussion'
import type { Session } from './session'

export const STATES: Record<RequestState, string> = {
  open: 'Waits for review',
  changes_wanted: 'Changes wanted',
  approved: 'Approved',
  outdated: 'Approval outdated',
  done: 'Done',
  closed: 'Closed',
}
export const STEPS: Record<RequestAction, string> = {
  ask: 'asked for review of',
  comment: 'commented on',
  update: 'updated it to',
  approve: 'approved',
  want_changes: 'wants changes to',
  merge: 'merged',
  close: 'closed it at',
}

/** What a reviewer has chosen and typed, and has yet to send. It outlives a look around the level, and a reload. */
export interface Unsent {
  text: string
  choices?: Choices
}

export function unsentKey({ welcome }: Session, request: number): string {
  const { level, name } = welcome.peek()!
  return `request.${level}.${request}.${name}`
}

/** The level's review requests that have yet to end. */
export class Requests {
  readonly underWay = signal<readonly ReviewRequest[]>([])
  readonly close: () => void

  constructor({ api }: Session, discussion: Discussion) {
    this.close = loadLatest(
      () => discussion.news('request'),
      async (news) => void (news && (this.underWay.value = await api.json<ReviewRequest[]>('/requests'))),
    )
  }
}

export function withLeftOut(choices: Choices, objects: Id[], isLeftOut: boolean): Choices {
  const changed = new Set(objects)
  const others = (choices.leave_out ?? []).filter((id) => !changed.has(id))
  return { ...choices, leave_out: isLeftOut ? [...others, ...objects] : others }
}

export const hasEnded = ({ state }: ReviewRequest) => state === 'done' || state === 'closed'

export function withTaken(choices: Choices, clashes: Conflict[], takes: boolean): Choices {
  const changed = clashes.map(({ object, field }) => ({ object, field }))
  const keys = new Set(changed.map(({ object, field }) => `${object} ${field}`))
  const others = (choices.take ?? []).filter(({ object, field }) => !keys.has(`${object} ${field}`))
  return { ...choices, take: takes ? [...others, ...changed] : others }
}
