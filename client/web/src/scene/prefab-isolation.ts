import * as three from 'three'
import type { Id } from '../api/types'
import { Batches } from './batches'
import type { LevelScene } from './level-scene'
import { fullScreenTriangle } from './shading'

const SHADER = 'void main() { result = vec4(0.2, 0.23, 0.3, 0.62); }'

/** Fades the level around an open prefab: all is covered, and then the prefab is drawn again. */
export class PrefabIsolation {
  private readonly batches = new Batches<null>()
  private readonly prefab = new three.Scene().add(this.batches)
  private readonly cover = fullScreenTriangle(SHADER, { transparent: true, depthTest: false })
  private isShown = false

  set(scene: LevelScene, prefab: Id | undefined) {
    this.isShown = prefab !== undefined
    this.batches.vacateAll()
    scene.walk(prefab ? [prefab] : [], (id) => {
      const placed = scene.nodes.get(id)
      for (const { shape, appearance } of placed?.model?.parts ?? []) {
        this.batches.place(null, shape, appearance, placed!.world)
      }
    })
    this.batches.flush()
  }

  draw(renderer: three.WebGLRenderer, camera: three.Camera) {
    if (!this.isShown) return
    renderer.render(this.cover, camera)
    renderer.render(this.prefab, camera)
  }
}
