import { computed, signal } from '@preact/signals'
import type { Approval } from '../api/types'
import { loadLatest } from './load-latest'
import type { Discussion } from './discussion'
import type { Session } from './session'
import { preference } from './storage'

export const PROFILES = ['desktop', 'mobile', 'web']
/** The platform that the page builds and approves for. */
export const profile = preference('profile', 'desktop')

/** Which revisions may ship. */
export class Approvals {
  /** Those that stand, for every profile. */
  readonly all = signal<readonly Approval[]>([])
  /** Those for the chosen profile, in the order of their revisions, whenever each was given. */
  private readonly own = computed(() =>
    this.all.value
      .filter((it) => it.profile === profile.value && !it.purged)
      .toSorted((a, b) => a.revision - b.revision),
  )
  readonly close: () => void

  constructor(
    private readonly session: Session,
    discussion: Discussion,
  ) {
    this.close = loadLatest(
      () => discussion.news('approval'),
      (news) => (news ? this.load() : Promise.resolve()),
    )
  }

  private async load() {
    this.all.value = await this.session.api.json<Approval[]>('/approvals')
  }

  of(revision: number): Approval[] {
    return this.own.value.filter((approval) => approval.revision === revision)
  }

  /** The nearest one that is of an earlier revision. */
  before(revision: number): Approval | undefined {
    return this.own.value.findLast((approval) => approval.revision < revision)
  }

  /** The one of the newest revision, if that is a later one. */
  after(revision: number): Approval | undefined {
    return this.own.value.findLast((approval) => approval.revision > revision)
  }

  async approve(revision: number, note: string): Promise<Approval> {
    const body = { at: String(revision), profile: profile.peek(), note }
    const approval = await this.session.api.json<Approval>('/approvals', { body })
    await this.load()
    return approval
  }

  async withdraw(id: number) {
    await this.session.api.json(`/approvals/${id}/withdraw`, { body: {} })
    await this.load()
  }
}
