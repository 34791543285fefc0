import { batch, computed, effect, signal } from '@preact/signals'
import type { Vector3 } from 'three'
import type { Answer, Id, LockInfo, Viewpoint } from '../api/types'
import { PieceCache } from '../api/pieces'
import type { InstanceName } from '../api/world'
import { type Place, link } from './address'
import { Conflicts } from './conflicts'
import { ToolState, WORLD_TOOLS, type WorldTool } from './tool-state'
import { History } from './history'
import { Libraries } from './libraries'
import { inBackground } from './messages'
import { OpenPrefabs } from './open-prefabs'
import { Plugins } from './plugins'
import type { RequestResult } from './request-result'
import { Requests } from './requests'
import { Discussion } from './discussion'
import type { Session } from './session'
import { preference, saveSetting, loadSetting } from './storage'
import { Visits } from './visits'
import { World } from './world'

export type Tool = 'select' | 'translate' | 'rotate' | 'scale' | 'ruler' | 'comment' | WorldTool
export type Panel = 'inspect' | 'history' | 'comments' | 'build' | 'plugins' | 'conflicts' | 'libraries'
export type SnapTarget = 'grid' | 'vertex' | 'surface'
export type Combination = 'replace' | 'add' | 'toggle'

/** More than this of a selection is not shown to colleagues. */
export const SHARED_OBJECTS = 2000

export const settings = {
  snaps: preference('snaps', false),
  snapMetres: preference('snap-metres', 0.5),
  snapTarget: preference<SnapTarget>('snap-target', 'grid'),
  isLocal: preference('local', false),
  shadows: preference('shadows', true),
  animates: preference('animation', !matchMedia('(prefers-reduced-motion)').matches),
  showsGrid: preference('grid', true),
  showsGameplay: preference('gameplay', true),
  isAdvanced: preference('advanced', false),
  showsContent: preference('content', true),
}

export const isOnGrid = () => settings.snaps.peek() && settings.snapTarget.peek() === 'grid'

/** Rounds to the grid's step. */
export function toSteps(vector: Vector3): Vector3 {
  const step = settings.snapMetres.peek()
  return vector.divideScalar(step).round().multiplyScalar(step)
}

/** One user's selection, tool and camera in one loaded level. Views read it, and act through it. */
export class Editor {
  readonly history: History
  readonly discussion: Discussion
  readonly requests: Requests
  readonly visits: Visits
  readonly plugins: Plugins
  readonly libraries: Libraries
  readonly conflicts: Conflicts
  readonly world: World
  readonly toolState: ToolState
  readonly prefabs: OpenPrefabs
  readonly tool = signal<Tool>('translate')
  readonly panel = signal<Panel>('inspect')
  /** Nodes or assets. The last is the active one. It may name objects that are not in the shown revision. */
  readonly selection = signal<ReadonlySet<Id>>(new Set())
  readonly renaming = signal<Id | null>(null)
  /** While it is set, the next node that is clicked goes to this, and is not selected. */
  readonly pick = signal<((node: Id) => void) | null>(null)
  readonly following = signal<number | null>(null)
  readonly showsExactPicture = signal(false)
  readonly showsHelp = signal(false)
  /** Where the slider between before and after stands, from 0 to 1. */
  readonly split = signal(0.5)
  /** None until it is first framed. */
  readonly camera = signal<Viewpoint | undefined>(undefined)
  /** Whether the camera looks along an axis, with no perspective. */
  readonly isOrthographic = signal(false)
  /** A node to frame once its new terrain is drawn, since only then is its size known. */
  nodeToFrame?: Id
  /** While it is out, keys wait, since the selection that they are meant for has yet to come. */
  keysWaitFor?: Promise<unknown>
  /** The nodes that a paste duplicates. */
  copied: Id[] = []
  /** The revision that is being walked through. */
  readonly played = signal<number | null>(null)
  /** Whether the page shows the level as it is now, and so also what colleagues are doing in it. */
  readonly isLive = computed(
    () => !this.result && this.history.at.value === null && this.played.value === null,
  )
  readonly canEdit = computed(() => this.session.may('edit') && this.isLive.value)
  readonly worldTool = computed(() =>
    WORLD_TOOLS.find((tool) => this.canEdit.value && tool === this.tool.value),
  )
  private release?: () => void
  private readonly stops: (() => void)[]

  constructor(
    readonly session: Session,
    /** What the level shows for as long as this is open, if it is no revision. */
    readonly result?: RequestResult,
  ) {
    this.history = new History(session)
    if (result) this.history.difference.value = result.difference
    this.discussion = new Discussion(session)
    this.requests = new Requests(session, this.discussion)
    this.visits = new Visits(session)
    this.plugins = new Plugins(session)
    this.libraries = new Libraries(session)
    this.conflicts = new Conflicts(session, () => this.panel.value === 'conflicts')
    const shown = () =>
      result?.query.revision ??
      this.played.peek() ??
      (this.history.at.peek() === null ? null : this.history.revision.peek())
    this.world = new World(session, session.level, shown, new PieceCache(session.api), result)
    this.toolState = new ToolState(session.level)
    this.prefabs = new OpenPrefabs(session.level)
    const cameraKey = `camera.${session.welcome.peek()?.level}`
    const leave = () => saveSetting(cameraKey, this.camera.peek() ?? null)
    this.camera.value = loadSetting(cameraKey)
    if (!session.may('edit')) this.panel.value = 'history'
    addEventListener('pagehide', leave)
    this.stops = [
      leave,
      this.world.follow(this.isLive),
      () => removeEventListener('pagehide', leave),
      effect(() => session.show({ selection: [...this.selection.value.values().take(SHARED_OBJECTS)] })),
      effect(() => session.show({ camera: this.camera.value })),
    ]
  }

  close() {
    this.stops.forEach((stop) => stop())
    this.history.close()
    this.discussion.close()
    this.requests.close()
    this.visits.close()
    this.plugins.close()
    this.libraries.close()
    this.conflicts.close()
    this.world.close()
    this.toolState.close()
  }

  get level() {
    return this.session.level
  }

  /** The selected objects that are there. */
  selected(): Id[] {
    return [...this.selection.value].filter((id) => this.level.objects.has(id))
  }

  /** The same, with a part of a prefab standing for its instance. */
  selectedWhole(): Id[] {
    return [...new Set(this.selected().map((id) => this.level.get(id)?.instance ?? id))]
  }

  /** Also opens the prefab that the last of them is in, or leaves the one that it is not in. */
  select(ids: Iterable<Id>, combination: Combination = 'replace') {
    const selection = new Set(combination === 'replace' ? [] : this.selection.peek())
    for (const id of ids) {
      // Deleting first moves it to the end, where the active one is.
      const wasSelected = selection.delete(id)
      if (!wasSelected || combination !== 'toggle') selection.add(id)
    }
    const active = [...selection].at(-1)
    batch(() => {
      if (active && this.level.get(active)?.kind === 'node') this.prefabs.goTo(active)
      this.selection.value = selection
      this.toolState.instance.value = null
      this.pick.value = null
    })
  }

  /** What a click on a node does. */
  choose(node: Id, combination: Combination) {
    const pick = this.pick.peek()
    if (!pick) return this.select([node], combination)
    this.pick.value = null
    pick(node)
  }

  /** Edits a prefab's own nodes: in the place of an instance, or else alone. A selected part stays selected. */
  openPrefab(prefab: Id, instance?: Id) {
    const sources = this.selected().flatMap((id) => this.level.get(id)?.part ?? [])
    batch(() => {
      if (this.worldTool.peek()) this.setTool('translate')
      this.prefabs.open(prefab, instance)
      this.select(sources.filter((id) => this.level.home(id) === prefab))
    })
  }

  /** Leaves the outermost `depth` prefabs open, and selects the instance that the next was opened at. */
  closePrefabs(depth: number) {
    const instance = this.prefabs.all.peek()[depth]?.instance
    batch(() => {
      this.prefabs.closeTo(depth)
      this.select(instance ? [instance] : [])
    })
  }

  /** Selects one scattered instance, which is no object, and nothing else. */
  selectInstance({ scatter, key, node }: InstanceName) {
    batch(() => {
      this.select([])
      this.toolState.instance.value = { scatter, key, node }
      if (this.canEdit.peek()) this.panel.value = 'inspect'
    })
  }

  /** A world tool brings up its settings, and works on the selected terrain. */
  setTool(tool: Tool) {
    const { toolState } = this
    batch(() => {
      this.tool.value = tool
      toolState.roadStart.value = undefined
      if (!this.worldTool.value) return
      if (this.prefabs.root.value) this.closePrefabs(0)
      toolState.chosen.terrain.value =
        this.level.get(this.selected().at(-1))?.terrain ?? toolState.chosen.terrain.value
      toolState.instance.value = null
      this.panel.value = 'inspect'
    })
  }

  /** The lock that covers an object, whoever holds it. */
  lockOn(id: Id): LockInfo | undefined {
    const locks = this.session.locks.value
    if (locks.size === 0) return undefined
    const above = this.level.ancestors(id).map((ancestor) => locks.get(ancestor))
    return locks.get(id) ?? above.find((lock) => lock?.subtree)
  }

  /** The colleague whose lock covers an object. */
  lockedBy(id: Id): string | undefined {
    const holder = this.lockOn(id)?.holder
    return holder === this.session.welcome.value?.name ? undefined : holder
  }

  /** Walks through what the page shows. Edits that land meanwhile wait until the walk is over. */
  async play() {
    const { history, session } = this
    history.isPlaying.value = false
    await history.seek(history.at.peek())
    if (this.played.peek() !== null) return
    this.release = session.mirror.hold()
    batch(() => {
      if (this.prefabs.root.value) this.closePrefabs(0)
      this.following.value = null
      this.played.value = history.revision.peek()
    })
  }

  stopPlaying() {
    batch(() => {
      this.played.value = null
      this.release?.()
      this.release = undefined
    })
  }

  async revert(body: unknown) {
    const answer = await this.session.api.json<Answer>('/revert', { body })
    this.history.returnToPresent()
    this.session.reports.takenBack(answer, 'There was nothing left to take back.')
  }

  visit({ at, since, isSplit, camera, selection, thread, tab }: Place) {
    this.stopPlaying()
    if (selection) this.select(selection)
    if (camera) this.camera.value = camera
    if (this.result) return
    this.history.since.value = since ?? null
    this.history.isComparing.value = isSplit ?? false
    if (since !== undefined) this.panel.value = 'history'
    if (at) inBackground(this.history.find(at))
    else inBackground(this.history.seek(null))
    if (tab === 'history' || tab === 'build' || tab === 'conflicts' || tab === 'libraries')
      this.panel.value = tab
    if (thread) inBackground(this.visitThread(thread))
  }

  private async visitThread(id: number) {
    const { camera, object } = await this.discussion.open(id)
    if (object) this.select([object])
    if (camera) this.camera.value = camera
    this.panel.value = 'comments'
  }

  /** To just what shows now, whatever is edited later. */
  link(): string {
    const { revision, since, isComparing } = this.history
    return link({
      level: this.session.name,
      at: String(revision.peek()),
      since: since.peek() ?? undefined,
      isSplit: isComparing.peek(),
      camera: this.camera.peek(),
      selection: this.selected(),
    })
  }
}
