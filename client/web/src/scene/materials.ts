import * as three from 'three'
import { same } from '../api/json'
import type { Id, Schema, Values } from '../api/types'
import { defaultsOf } from '../model/fields'
import type { Level } from '../model/level'
import type { Blobs } from './blobs'
import type { Appearance } from './draw'
import type { Shape } from './geometry'
import type { ShaderLibrary } from './shaders/library'
import type { DrawState } from './shaders/variant'
import { surfaceMaterial } from './shading'
import { type Mapping, transformOf } from './texture-mapping'

export type { Appearance }

interface MaterialFields extends Values {
  base_color: number[]
  metallic: number
  roughness: number
  emissive: number[]
  emissive_strength: number
  alpha_mode: string
  alpha_cutoff: number
  double_sided: boolean
  unlit: boolean
  normal_scale: number
  occlusion_strength: number
  grid?: number
}

const MAPS = ['base_color', 'metallic_roughness', 'normal', 'occlusion', 'emissive']
const SAMPLING: Record<string, number> = {
  repeat: three.RepeatWrapping,
  clamp_to_edge: three.ClampToEdgeWrapping,
  mirrored_repeat: three.MirroredRepeatWrapping,
  nearest: three.NearestFilter,
  linear: three.LinearFilter,
  nearest_mipmap_nearest: three.NearestMipmapNearestFilter,
  linear_mipmap_nearest: three.LinearMipmapNearestFilter,
  nearest_mipmap_linear: three.NearestMipmapLinearFilter,
  linear_mipmap_linear: three.LinearMipmapLinearFilter,
}

/** Stands for any patch of terrain, whose shader makes its UVs. */
const GROUND: Shape = {
  geometry: new three.BufferGeometry().setAttribute('uv', new three.Float32BufferAttribute([], 2)),
  topology: 'triangles',
}

export function flatAppearance(material: three.Material, color: three.ColorRepresentation): Appearance {
  return { material, values: [...new three.Color(color).toArray(), 1, 0, 0, 0, 0, 0] }
}

/** How to outline what has the appearance `own`: as `flat`, but wherever its shader moves it. */
export function outlineAppearance(own: Appearance, flat: Appearance): Appearance {
  if (!own.outline) return flat
  const values = [...flat.values.slice(0, 4), ...own.values.slice(4)]
  return { ...own, material: own.outline, caster: undefined, values }
}

function drawStateOf(fields: MaterialFields, shape: Shape): DrawState {
  const side = fields.double_sided ? three.DoubleSide : three.FrontSide
  const isBlended = fields.alpha_mode === 'blend'
  const casts = shape.topology === 'triangles' && !(isBlended && shape === GROUND)
  return {
    drawing: { side, transparent: isBlended, depthWrite: !isBlended },
    // Ground that faces the sun would shade itself wherever the shadow was drawn in other detail.
    casting: casts ? { side: shape === GROUND ? three.BackSide : side, colorWrite: false } : undefined,
    alphaCutoff: fields.alpha_cutoff,
  }
}

/** Makes three.js materials and textures, one for each way of drawing. */
export class MaterialCache {
  private readonly materials = new Map<string, { material: three.ShaderMaterial; caster?: three.Material }>()
  private lighting: Record<string, boolean> = {}
  private readonly textures = new Map<string, three.Texture>()
  private readonly defaults: Record<'material' | 'texture', Values>

  constructor(
    schema: Schema,
    private readonly blobs: Blobs,
    readonly shaders: ShaderLibrary,
  ) {
    this.defaults = { material: defaultsOf(schema, 'material'), texture: defaultsOf(schema, 'texture') }
  }

  /** A terrain's layer: the lowest, or one that is blended over others. */
  forTerrain(level: Level, own: Values, isOver: boolean, uses: (key: string) => void): Appearance {
    const fields = { ...own, alpha_mode: isOver ? 'blend' : 'opaque', double_sided: false }
    return this.of(level, fields, GROUND, uses)
  }

  /** `uses` hears of each texture and image that the appearance depends on. */
  of(level: Level, own: Values, shape: Shape, uses: (key: string) => void): Appearance {
    const fields = { ...this.defaults.material, ...own } as MaterialFields
    const variant = own.shader ? this.shaders.variantOf(level, own, shape === GROUND, uses) : undefined
    if (!variant) return this.builtIn(level, fields, shape, uses)
    return variant.appearance(own, shape, drawStateOf(fields, shape), (id, isColor) => {
      uses(id)
      return this.texture(level.get(id), isColor, uses)
    })
  }

  private builtIn(
    level: Level,
    fields: MaterialFields,
    shape: Shape,
    uses: (key: string) => void,
  ): Appearance {
    const { attributes } = shape.geometry
    const isUnlit = fields.unlit || (shape.topology !== 'triangles' && !attributes.normal)
    const macros: Record<string, string | boolean> = {
      LIT: !isUnlit,
      NORMALS: Boolean(attributes.normal),
      COLORS: Boolean(attributes.color),
      GROUND: shape === GROUND,
      POINTS: shape.topology === 'points',
      MASK: fields.alpha_mode === 'mask',
      BLEND: fields.alpha_mode === 'blend',
      GRID: Boolean(fields.grid) && shape.topology === 'triangles',
    }
    const uniforms: Values = {
      cutoff: fields.alpha_cutoff,
      normalScale: fields.normal_scale,
      occlusionStrength: fields.occlusion_strength,
      grid: fields.grid,
    }
    for (const name of attributes.uv ? MAPS : []) {
      const id = fields[`${name}_texture`] as Id | undefined
      if (!id) continue
      uses(id)
      const texture = this.texture(level.get(id), name === 'base_color' || name === 'emissive', uses)
      if (!texture) continue
      const mapping = (fields[`${name}_uv`] ?? {}) as Mapping
      Object.assign(macros, { MAPS: true, [name.toUpperCase()]: mapping.set && attributes.uv1 ? 'zw' : 'xy' })
      Object.assign(uniforms, { [name]: texture, [`${name}_uv`]: transformOf(mapping) })
    }
    const named = Object.values(uniforms).map((value) => (value instanceof three.Texture ? value.id : value))
    const key = JSON.stringify([macros, named, fields.double_sided, shape.topology])
    if (!this.materials.has(key)) {
      const { drawing, casting } = drawStateOf(fields, shape)
      const cutOut = macros.MASK ? { ...macros, LIT: false, GRID: false } : {}
      this.materials.set(key, {
        material: surfaceMaterial({ ...macros, ...this.lighting }, uniforms, drawing),
        caster: casting && !macros.BLEND ? surfaceMaterial(cutOut, uniforms, casting) : undefined,
      })
    }
    const glow = fields.emissive.map((channel) => channel * fields.emissive_strength)
    const values = [...fields.base_color, fields.metallic, fields.roughness, ...glow]
    return { ...this.materials.get(key)!, values, needsOwnVertices: Boolean(macros.MAPS) }
  }

  /** Leaves what no light needs out of the shaders. */
  light(macros: { SHADOWS: boolean; LIGHTS: boolean }) {
    if (same(macros, this.lighting)) return
    this.lighting = macros
    this.shaders.light(macros.SHADOWS, macros.LIGHTS)
    for (const { material } of this.materials.values()) {
      Object.assign(material.defines, macros)
      material.needsUpdate = true
    }
  }

  private texture(own: Values | undefined, isColor: boolean, uses: (key: string) => void) {
    const fields = { ...this.defaults.texture, ...own } as Record<string, string | undefined>
    if (!fields.image) return undefined
    uses(fields.image)
    const source = this.blobs.image(fields.image, isColor)
    const sampling = ['wrap_u', 'wrap_v', 'mag_filter', 'min_filter'].map(
      (name) => SAMPLING[fields[name] ?? ''],
    )
    const key = JSON.stringify([source?.uuid, sampling, isColor])
    if (source && !this.textures.has(key)) {
      const [wrapS, wrapT, magFilter, minFilter] = sampling
      const texture = Object.assign(new three.Texture(), { source, wrapS, wrapT, magFilter, minFilter })
      texture.colorSpace = isColor ? three.SRGBColorSpace : three.NoColorSpace
      texture.flipY = false
      texture.needsUpdate = true
      this.textures.set(key, texture)
    }
    return this.textures.get(key)
  }
}
