import { computed, signal } from '@preact/signals'
import { ignoreOffline } from '../api/client'
import {
  type Answer,
  type AssetLink,
  type Copied,
  type Id,
  LEVEL_ID,
  type LibraryStatus,
  type Linked,
  type Updated,
} from '../api/types'
import type { Level } from './level'
import { loadLatest } from './load-latest'
import { inBackground, showMessage } from './messages'
import type { Session } from './session'
import { listed } from './wording'

/** A linked asset, and the library that it came from. */
export interface AssetOrigin {
  asset: Id
  library: Id
}

/** The linked asset that an object is, or is in. A part is where its instance is, and so can be overridden. */
export function originOf(level: Level, id: Id): AssetOrigin | undefined {
  const own = level.get(id)?.instance ?? id
  for (const asset of [own, ...level.ancestors(own)]) {
    const link = level.get(asset)?.library as { through: Id } | undefined
    if (link) return { asset, library: link.through }
  }
}

/** The levels that this one links assets of, and the updates that wait. */
export class Libraries {
  readonly all = signal<readonly LibraryStatus[]>([])
  readonly waiting = computed(() => this.all.value.filter(({ update }) => update))
  private readonly round = signal(0)
  private readonly stop: () => void

  constructor(private readonly session: Session) {
    const { level } = session
    // Every link, update and undo of one changes the level's entries or which of its assets are linked.
    const links = computed(() => {
      void level.assetVersion.value
      const assets = Object.keys(session.schema.kinds).flatMap((kind) => [...level.assets(kind)])
      const linked = assets.flatMap((id) => level.get(id)?.library ?? [])
      const entries = Object.entries(level.get(LEVEL_ID)?.libraries ?? {})
      return linked.length + entries.length > 0 ? JSON.stringify([entries, linked]) : ''
    })
    this.stop = loadLatest(
      () =>
        session.status.value === 'online' &&
        links.value &&
        `${session.libraryChanges.value} ${this.round.value} ${links.value}`,
      async (key) => {
        if (key !== false) this.all.value = key ? await session.api.json<LibraryStatus[]>('/libraries') : []
      },
    )
  }

  close() {
    this.stop()
  }

  /** What an update would hold depends on the level's own objects too, and nothing announces who follows. */
  refresh() {
    this.round.value++
  }

  /** The name of the library that an object is linked from, if it is. */
  linkedFrom(id: Id): string | undefined {
    const library = originOf(this.session.level, id)?.library
    if (!library) return undefined
    const known = this.session.level.get(LEVEL_ID)?.libraries?.[library] as { name: string } | undefined
    return this.all.value.find(({ id }) => id === library)?.name ?? known?.name ?? 'a library'
  }

  /** An asset's id in this level, after linking it if it is another level's. */
  async link(library: string, asset: Id): Promise<Id> {
    if (library === this.session.name) return asset
    const { answer, assets } = await this.send<Linked>('/libraries/link', { library, assets: [asset] })
    this.session.report(answer)
    return assets[0]!
  }

  /** For an asset that cannot be linked. */
  async copy(from: string, asset: Id): Promise<Id> {
    const { answer, copies } = await this.send<Copied>('/assets/copy', { from, assets: [asset] })
    this.session.report(answer)
    return copies[0]!
  }

  /** Takes just the update that is shown. */
  async update({ id, name, update }: LibraryStatus) {
    const { answer } = await this.send<Updated>('/libraries/update', {
      library: id,
      at: update && String(update.revision),
    })
    this.session.report(answer!)
    showMessage(answer!.label ? `Updated from ${name}.` : 'There was nothing left to update.')
  }

  async follow({ id }: LibraryStatus, follow: boolean) {
    await this.send('/libraries/follow', { library: id, follow })
  }

  async unlink({ id, name }: LibraryStatus) {
    this.session.report(await this.send<Answer>('/libraries/unlink', { library: id }))
    showMessage(`The assets from ${name} are now this level’s own.`)
  }

  async makeLocal(assets: Id[]) {
    this.session.report(await this.send<Answer>('/libraries/unlink', { assets }))
  }

  /** Says which other levels use these assets. It is for an edit that has just deleted them. */
  warnOfUsers(assets: Id[]) {
    const warn = (links: AssetLink[]) => {
      const levels = links
        .filter(({ asset, users }) => users > 0 && assets.includes(asset))
        .map(({ level }) => level)
      if (levels.length === 0) return
      showMessage(
        `That is in use in ${listed([...new Set(levels)])}, where the next update will be a conflict.`,
        { seconds: 12 },
      )
    }
    inBackground(
      this.session.api
        .json<AssetLink[]>('/assets/links', { query: { at: this.session.revision.peek() } })
        .then(warn, ignoreOffline),
    )
  }

  /** It goes after the edits that are on their way, and ends once the page shows what it did. */
  private async send<Result>(path: string, body: unknown): Promise<Result> {
    await this.session.caughtUp()
    const result = await this.session.api.json<Result>(path, { body })
    await this.session.caughtUp()
    this.refresh()
    return result
  }
}
