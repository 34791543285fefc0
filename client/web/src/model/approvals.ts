import type { Approval } from '../api/types'
import type { Session } from './session'
import { preference } from './storage'

export const PROFILES = ['desktop', 'mobile', 'web']
/** The platform that the page builds and approves for. */
export const profile = preference('profile', 'desktop')

/** Whether a revision may ship in one profile. */
export interface Standing {
  own: Approval[]
  /** The nearest one that is of an earlier revision. */
  earlier?: Approval
  /** The one of the newest revision, if that is a later one. */
  later?: Approval
  /** An asset that was purged from the revision after it was approved. */
  purged?: string
}

/** `approvals` are those around the revision. */
export function standingOf(revision: number, approvals: Approval[]): Standing {
  const whole = approvals.filter((it) => !it.purged).toSorted((a, b) => a.revision - b.revision)
  return {
    own: whole.filter((it) => it.revision === revision),
    earlier: whole.findLast((it) => it.revision < revision),
    later: whole.findLast((it) => it.revision > revision),
    purged: approvals.find((it) => it.revision === revision)?.purged ?? undefined,
  }
}

export function approve({ api }: Session, revision: number, note: string): Promise<Approval> {
  return api.json<Approval>('/approvals', { body: { at: String(revision), profile: profile.peek(), note } })
}
