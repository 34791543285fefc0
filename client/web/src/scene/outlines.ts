import * as three from 'three'
import type { Id } from '../api/types'
import { type Instance, placedParts } from './world/scatter'
import { Batches } from './batches'
import type { Shape } from './geometry'
import { matrixOf } from './markers'
import { flatAppearance, outlineAppearance } from './materials'
import { fullScreenTriangle, surfaceMaterial } from './shading'
import type { LevelScene } from './level-scene'

export interface Outline {
  /** Nodes, each with all below it, or assets, each with all that draws with it. */
  objects: Iterable<Id>
  color: string
  /** Leaves out what is below the nodes. */
  isShallow?: boolean
  instance?: Instance
  /** What is not in the scene. */
  ghosts?: { shape: Shape; world: three.Matrix4 }[]
}

const EDGES = /* glsl */ `
  uniform sampler2D mask; uniform vec2 reach;
  void main() {
    vec4 own = texture(mask, place), edge = vec4(0.0);
    for (int corner = 0; corner < 4; corner++) {
      vec4 near = texture(mask, place + reach * (vec2(corner & 1, corner >> 1) * 2.0 - 1.0));
      if (near.a > edge.a) edge = near;
    }
    if (edge.a == 0.0) discard;
    result = vec4(edge.rgb / edge.a, mix(edge.a, 0.1, own.a));
  }`

/** Coloured outlines, which show through what stands in front of them. */
export class Outlines {
  private readonly batches = new Batches<null>()
  private readonly overlay = new three.Scene().add(this.batches)
  private readonly flat = surfaceMaterial({}, {}, { side: three.DoubleSide })
  private readonly mask = new three.WebGLRenderTarget(1, 1)
  private readonly uniforms = { mask: { value: this.mask.texture }, reach: { value: new three.Vector2() } }
  private readonly edges = fullScreenTriangle(EDGES, {
    uniforms: this.uniforms,
    transparent: true,
    depthTest: false,
  })

  /** A node that has several marks shows the first. */
  set(scene: LevelScene, outlined: Outline[]) {
    const marked = new Set<Id>()
    this.batches.vacateAll()
    for (const { objects, color, isShallow, instance, ghosts = [] } of outlined) {
      const flat = flatAppearance(this.flat, color)
      for (const { shape, appearance, world } of instance ? placedParts(instance) : [])
        this.batches.place(null, shape, outlineAppearance(appearance, flat), world)
      for (const { shape, world } of ghosts) this.batches.place(null, shape, flat, world)
      const mark = (id: Id) => {
        const placed = scene.nodes.get(id)
        if (!placed || marked.has(id)) return
        marked.add(id)
        for (const { shape, appearance } of placed.slots)
          this.batches.place(null, shape, outlineAppearance(appearance, flat), matrixOf(placed, shape))
      }
      const ids = [...objects]
      if (isShallow) ids.forEach(mark)
      else scene.walk(scene.level.topmost(ids), mark)
      for (const id of ids) if (!scene.nodes.has(id)) scene.users(id).forEach(mark)
    }
    this.batches.flush()
  }

  compile(renderer: three.WebGLRenderer, camera: three.Camera) {
    const sample = new three.Mesh(this.edges.geometry, this.flat)
    for (const object of [sample, this.edges]) renderer.compile(object, camera)
  }

  dispose() {
    this.batches.vacateAll()
    this.batches.flush()
    this.mask.dispose()
  }

  draw(renderer: three.WebGLRenderer, camera: three.Camera) {
    if (this.batches.all.size === 0) return
    const { x: width, y: height } = renderer.getDrawingBufferSize(new three.Vector2())
    this.mask.setSize(width, height)
    this.uniforms.reach.value.set(1 / width, 1 / height).multiplyScalar(1.6 * renderer.getPixelRatio())
    renderer.setRenderTarget(this.mask)
    renderer.clear()
    renderer.render(this.overlay, camera)
    renderer.setRenderTarget(null)
    renderer.render(this.edges, camera)
  }
}
