import { computed, signal } from '@preact/signals'
import type { Id, Kind, Vector } from '../api/types'
import type { InstanceName } from '../api/world'
import { type Level, ROOT } from './level'
import { pointKey } from './road-path'
import { preference } from './storage'

export const WORLD_TOOLS = ['sculpt', 'paint', 'scatter', 'road'] as const
export type WorldTool = (typeof WORLD_TOOLS)[number]
export type SculptMode = 'raise' | 'lower' | 'smooth' | 'flatten'
export const RADII = { min: 0.05, max: 2000 }

/** What each tool's next stroke is made with. */
function brush(tool: WorldTool, radius: number, hardness: number) {
  return {
    radius: preference(`${tool}.radius`, radius),
    strength: preference(`${tool}.strength`, 1),
    falloff: preference(`${tool}.falloff`, 1 - hardness),
    angle: preference(`${tool}.angle`, 0),
    /** A texture, or none for the round brush. */
    image: signal<Id | undefined>(undefined),
  }
}

/** What the world tools work on, and with. A choice that the shown level lacks gives way to one that it has. */
export class ToolState {
  readonly brushes = {
    sculpt: brush('sculpt', 20, 0),
    paint: brush('paint', 8, 0.5),
    scatter: brush('scatter', 15, 0.7),
  }
  readonly sculptMode = signal<SculptMode>('raise')
  readonly erases = signal(false)
  /** How far a stroke raises or lowers. */
  readonly height = preference('sculpt.height', 6)
  /** The height to flatten to, or none for where the stroke begins. */
  readonly flattenHeight = signal<number | undefined>(undefined)
  readonly chosen = {
    terrain: signal<Id | undefined>(undefined),
    layer: signal<Id | undefined>(undefined),
    scatter: signal<Id | undefined>(undefined),
    road: signal<Id | undefined>(undefined),
    /** The key or the tag of the road's selected point. */
    point: signal<string | undefined>(undefined),
  }
  /** The first point of a road that has no second yet. */
  readonly roadStart = signal<Vector | undefined>(undefined)
  readonly instance = signal<InstanceName | null>(null)

  private readonly terrainNodes = new Set<Id>()
  /** Those that a node places. */
  readonly terrains = computed(() => {
    const { level } = this
    void level.version.value
    const placed = new Set(Array.from(this.terrainNodes, (id) => level.get(id)?.terrain))
    return [...level.assets('terrain')].filter((id) => placed.has(id))
  })
  readonly terrain = computed(() => this.among(this.terrains.value, 'terrain') ?? this.terrains.value[0])
  readonly layer = computed(() => this.among(this.members('layer'), 'layer') ?? this.members('layer').at(-1))
  readonly scatter = computed(() => this.among(this.scatters(), 'scatter') ?? this.scatters()[0])
  readonly road = computed(() => this.among(this.members('road'), 'road'))
  readonly point = computed(() => {
    void this.level.assetVersion.value
    return pointKey(this.level.get(this.road.value), this.chosen.point.value ?? '')
  })
  readonly close: () => void

  constructor(private readonly level: Level) {
    if (level.assets('terrain').size > 0)
      for (const [id, { terrain }] of level.objects) if (terrain) this.terrainNodes.add(id)
    this.close = level.listen((changes) => {
      for (const { id, before, after } of changes) {
        if (after?.terrain) this.terrainNodes.add(id)
        else if (before?.terrain) this.terrainNodes.delete(id)
      }
    })
  }

  /** The nodes that place a terrain. */
  nodesOf(terrain: Id): Id[] {
    return [...this.terrainNodes].filter((id) => this.level.get(id)?.terrain === terrain)
  }

  /** What is on the chosen terrain. */
  members(kind: Kind): readonly Id[] {
    void this.level.assetVersion.value
    return this.terrain.value ? this.level.members(this.terrain.value, kind) : []
  }

  /** Those on the chosen terrain, and then those on none. */
  scatters(): Id[] {
    return [...this.members('scatter'), ...this.level.members(ROOT, 'scatter')]
  }

  private among(ids: readonly Id[], kind: keyof ToolState['chosen']): Id | undefined {
    const chosen = this.chosen[kind].value
    return ids.find((id) => id === chosen)
  }
}
