import { computed, signal } from '@preact/signals'
import { Matrix4 } from 'three'
import { same } from '../api/json'
import type { Id } from '../api/types'
import { type Level, ROOT } from './level'
import { worldMatrix } from './transforms'

export interface OpenPrefab {
  prefab: Id
  /** The instance in whose place it shows. With none it shows alone. */
  instance?: Id
}

/** The prefabs that are open for editing. Each was opened from inside the one before it. */
export class OpenPrefabs {
  private readonly asked = signal<readonly OpenPrefab[]>([])
  private last: readonly OpenPrefab[] = []

  /** A prefab that the shown level lacks is left out, and one whose instance has gone shows alone. */
  readonly all = computed(() => {
    const { level } = this
    if (this.asked.value.length > 0) void level.version.value
    const open: OpenPrefab[] = []
    for (const { prefab, instance } of this.asked.value) {
      if (!level.get(prefab)) continue
      const around = open.at(-1)?.prefab ?? ROOT
      const isInPlace = instance && level.get(instance)?.prefab === prefab && level.home(instance) === around
      open.push(isInPlace ? { prefab, instance } : { prefab })
    }
    if (!same(open, this.last)) this.last = open
    return this.last
  })
  /** What new nodes go into: the prefab that is being edited, or the level. */
  readonly root = computed(() => this.all.value.at(-1)?.prefab ?? ROOT)
  /** Whether the level is out of sight. */
  readonly isAlone = computed(() => this.all.value.some(({ instance }) => !instance))

  constructor(private readonly level: Level) {}

  open(prefab: Id, instance?: Id) {
    const open = this.all.peek()
    const depth = open.findIndex((other) => other.prefab === prefab)
    this.asked.value = [...(depth < 0 ? open : open.slice(0, depth)), { prefab, instance }]
  }

  /** Leaves the outermost `depth` open. */
  closeTo(depth: number) {
    this.asked.value = this.all.peek().slice(0, depth)
  }

  /** Opens or closes prefabs until a node can be edited. */
  goTo(node: Id) {
    const home = this.level.home(node)
    if (home === this.root.peek()) return
    const depth = this.all.peek().findIndex(({ prefab }) => prefab === home)
    if (depth >= 0 || this.level.get(home)?.kind !== 'prefab') this.closeTo(depth + 1)
    else this.asked.value = [{ prefab: home }]
  }

  /** From the root's space to the viewport's. */
  space(): Matrix4 {
    const space = new Matrix4()
    for (const { instance } of this.all.peek()) {
      if (instance) space.multiply(worldMatrix(this.level, instance))
      else space.identity()
    }
    return space
  }
}
