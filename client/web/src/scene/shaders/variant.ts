// One compiled variant of a level's shader, and how a material's fields become its block and its textures.

import * as three from 'three'
import type { Id, Values } from '../../api/types'
import type { ViewportShader } from '../../api/worker'
import { getOrInsert } from '../../model/collections'
import { read } from '../../model/fields'
import type { Appearance } from '../draw'
import type { Shape } from '../geometry'
import { type Mapping, transformOf } from '../texture-mapping'
import { Blocks } from './blocks'
import type { FrameResources } from './frame'
import { Pipeline, PipelineMaterial, type Resources, type UniformBuffer, inputName } from './pipeline'

/** The attribute at each location of `Inputs` in `wesl/viewport/passes.wesl`. */
const INPUTS = ['position', 'normal', 'uv', 'uv1', 'color', 'row0', 'row1', 'row2', 'tint', 'surface', 'glow']
const ALIASES = Object.fromEntries(INPUTS.map((name, location) => [name, inputName(location)]))
/** The picture's Y runs upwards in GL, and downwards where the shader was written for. */
const DEFINES = { 'dFdy(value)': '(-dFdy(value))' }

/** What stands in for an image that is on its way. */
const [WHITE, FLAT] = [Uint8Array.of(255, 255, 255, 255), Uint8Array.of(128, 128, 255, 255)].map((texel) =>
  Object.assign(new three.DataTexture(texel, 1, 1), { needsUpdate: true }),
)

/** How a material is drawn, apart from its shader. */
export interface DrawState {
  drawing: three.ShaderMaterialParameters
  /** Unset if it casts no shadow. */
  casting?: three.ShaderMaterialParameters
  alphaCutoff: number
}

interface Materials {
  material: PipelineMaterial
  caster?: PipelineMaterial
  outline?: PipelineMaterial
}

export class ShaderVariant {
  private readonly pipelines: Record<'forward' | 'sunlit' | 'shadow' | 'outline', Pipeline>
  private readonly blocks: Blocks
  private readonly materials = new Map<UniformBuffer, Map<string, Materials>>()
  private hasLights = false

  constructor(
    private readonly compiled: ViewportShader,
    private readonly frame: FrameResources,
    readonly isTerrainLayer: boolean,
  ) {
    const { stages } = compiled
    const pipeline = (vertex: string, fragment: string) =>
      new Pipeline(stages[vertex]!, stages[fragment]!, DEFINES)
    this.pipelines = {
      forward: pipeline('surface_vertex', 'forward_fragment'),
      sunlit: pipeline('surface_vertex', 'sunlit_fragment'),
      shadow: pipeline('surface_vertex', 'shadow_fragment'),
      outline: pipeline('outline_vertex', 'outline_fragment'),
    }
    this.blocks = new Blocks(compiled.clock_offsets)
  }

  /** Throws if WebGL refuses any pass. */
  async link(renderer: three.WebGLRenderer) {
    await Promise.all(Object.values(this.pipelines).map((pipeline) => pipeline.link(renderer)))
  }

  /** Chooses the pass that has the loop over local lights, or the cheaper one. */
  light(hasLights: boolean) {
    if (hasLights === this.hasLights) return
    this.hasLights = hasLights
    for (const { material } of this.allMaterials()) material.use(this.litPipeline)
  }

  dispose() {
    for (const { material, caster, outline } of this.allMaterials()) {
      for (const one of [material, caster, outline]) one?.dispose()
    }
    for (const pipeline of Object.values(this.pipelines)) pipeline.dispose()
  }

  /** `fields` are the material's own, with no defaults: an unset one takes the shader's initial value. */
  appearance(
    fields: Values,
    shape: Shape,
    state: DrawState,
    textureOf: (id: Id, isColor: boolean) => three.Texture | undefined,
  ): Appearance {
    const { compiled } = this
    const block = this.blocks.of(this.floatsOf(fields, state.alphaCutoff))
    const textures = compiled.textures.map(({ field, is_color, is_normal }) => {
      const id = read(fields, field) as Id | undefined
      return (id && textureOf(id, is_color)) || (is_normal ? FLAT : WHITE)!
    })
    const key = JSON.stringify([textures.map(({ id }) => id), state.drawing, state.casting])
    const onPage = getOrInsert(this.materials, block.page, () => new Map<string, Materials>())
    const materials = getOrInsert(onPage, key, () => this.materialsOf(block.page, textures, state))
    const { normal, uv, uv1, color } = shape.geometry.attributes
    const isUnlit = shape.topology !== 'triangles' && !normal
    const sets = [normal ? 1 : 0, uv1 ? 2 : uv ? 1 : 0, color ? 1 : 0]
    return {
      ...materials,
      values: [1, 1, 1, 1, block.row, Number(isUnlit), ...sets],
      needsOwnVertices: compiled.reads_uvs || compiled.reach > 0,
      shader: { block, aliases: ALIASES, reach: compiled.reach },
    }
  }

  private get litPipeline(): Pipeline {
    return this.hasLights ? this.pipelines.forward : this.pipelines.sunlit
  }

  private allMaterials(): Materials[] {
    return [...this.materials.values()].flatMap((onPage) => [...onPage.values()])
  }

  /** The block, as `block.rs` lays it out. */
  private floatsOf(fields: Values, alphaCutoff: number): number[] {
    const floats: number[] = []
    const put = (offset: number, values: number[]) =>
      values.forEach((value, index) => (floats[offset + index] = value))
    for (const { field, offset, initial } of this.compiled.properties) {
      const given = [read(fields, field) ?? initial].flat() as number[]
      // It may have been set for another version of the shader.
      put(offset, given.length === initial.length && given.every(Number.isFinite) ? given : initial)
    }
    put(this.compiled.alpha_cutoff_offset, [alphaCutoff])
    for (const { field, offset } of this.compiled.textures) {
      const mapping = (fields[field.replace('_texture', '_uv')] ?? {}) as Mapping
      const matrix = transformOf(mapping)
      put(offset, [
        ...matrix.slice(0, 2),
        ...matrix.slice(3, 5),
        ...matrix.slice(6, 8),
        mapping.set ? 1 : 0,
        0,
      ])
    }
    return Array.from(floats, (value: number | undefined) => value ?? 0)
  }

  private materialsOf(
    page: UniformBuffer,
    textures: three.Texture[],
    { drawing, casting }: DrawState,
  ): Materials {
    const { compiled, pipelines, frame } = this
    const resources: Resources = { ...frame.all, '0.1': page }
    compiled.textures.forEach(({ slot }, index) => (resources[`2.${2 * slot}`] = { value: textures[index]! }))
    const beforeDraw = (camera: three.Camera) => {
      frame.writePass(camera)
      if (this.isTerrainLayer) frame.writeLayer()
      this.blocks.setTime(frame.seconds)
    }
    const make = (pipeline: Pipeline, state: three.ShaderMaterialParameters, isAnimated = false) =>
      new PipelineMaterial(pipeline, resources, { ...state, userData: { isAnimated } }, beforeDraw)
    // Another program draws the terrain's other layers, and need not find the very same depth.
    const bias = drawing.transparent ? -1 : 1
    const layering = {
      polygonOffset: this.isTerrainLayer,
      polygonOffsetFactor: bias,
      polygonOffsetUnits: bias,
    }
    return {
      material: make(this.litPipeline, { ...drawing, ...layering }, compiled.clock_offsets.length > 0),
      caster: casting && make(pipelines.shadow, casting, compiled.shadow_moves),
      outline: compiled.reach > 0 ? make(pipelines.outline, { side: three.DoubleSide }) : undefined,
    }
  }
}

/** Whether it looks different as time passes. */
export function isAnimated(object: three.Object3D): boolean {
  return (
    (object as Partial<three.Mesh<three.BufferGeometry, three.Material>>).material?.userData.isAnimated ===
    true
  )
}
