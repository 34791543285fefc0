import * as three from 'three'
import type { Id, Schema, Values } from '../api/types'
import { defaultsOf } from '../model/fields'
import type { Level } from '../model/level'
import type { Blobs } from './blobs'
import type { Shape } from './geometry'
import { instanced } from './shading'

/** What a batch shares, and the nine numbers that each instance brings: tint, surface and glow. */
export interface Look {
  material: three.Material
  values: number[]
}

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
}

interface Mapping {
  set?: number
  offset?: [number, number]
  rotation?: number
  scale?: [number, number]
}

const MAPS = {
  base_color: ['map'],
  metallic_roughness: ['metalnessMap', 'roughnessMap'],
  normal: ['normalMap'],
  occlusion: ['aoMap'],
  emissive: ['emissiveMap'],
}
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

export function flatLook(material: three.Material, color: three.ColorRepresentation): Look {
  return { material, values: [...new three.Color(color).toArray(), 1, 0, 0, 0, 0, 0] }
}

/** Makes three.js materials and textures, one for each way of drawing. */
export class Looks {
  private readonly materials = new Map<string, three.Material>()
  private readonly textures = new Map<string, three.Texture>()
  private readonly defaults: Record<'material' | 'texture', Values>

  constructor(
    schema: Schema,
    private readonly blobs: Blobs,
  ) {
    this.defaults = { material: defaultsOf(schema, 'material'), texture: defaultsOf(schema, 'texture') }
  }

  /** `uses` hears of each texture and image that the look depends on. */
  of(level: Level, own: Values, shape: Shape, uses: (key: string) => void): Look {
    const fields = { ...this.defaults.material, ...own } as MaterialFields
    const { attributes } = shape.geometry
    const isUnlit = fields.unlit || (shape.topology !== 'triangles' && !attributes.normal)
    const maps: Record<string, three.Texture> = {}
    for (const [name, targets] of Object.entries(MAPS)) {
      const id = fields[`${name}_texture`] as Id | undefined
      if (!id || !attributes.uv || (isUnlit && name !== 'base_color')) continue
      uses(id)
      const mapping = { ...(fields[`${name}_uv`] as Mapping | undefined), ...(!attributes.uv1 && { set: 0 }) }
      const texture = this.texture(level.get(id), mapping, name === 'base_color' || name === 'emissive', uses)
      if (texture) targets.forEach((target) => (maps[target] = texture))
    }
    const common = {
      side: fields.double_sided ? three.DoubleSide : three.FrontSide,
      transparent: fields.alpha_mode === 'blend',
      depthWrite: fields.alpha_mode !== 'blend',
      alphaTest: fields.alpha_mode === 'mask' ? fields.alpha_cutoff : 0,
      vertexColors: Boolean(attributes.color),
    }
    const lit = { flatShading: !attributes.normal, metalness: 1, aoMapIntensity: fields.occlusion_strength }
    const textureIds = Object.entries(maps).map(([target, texture]) => target + texture.id)
    const key = JSON.stringify([isUnlit, common, lit, fields.normal_scale, textureIds])
    if (!this.materials.has(key)) {
      // glTF's v runs downwards, and the tangents are derived per pixel.
      const normalScale = new three.Vector2(fields.normal_scale, -fields.normal_scale)
      const material = isUnlit
        ? new three.MeshBasicMaterial({ ...common, ...maps, toneMapped: false })
        : new three.MeshStandardMaterial({ ...common, ...lit, ...maps, normalScale })
      this.materials.set(key, instanced(material))
    }
    const glow = fields.emissive.map((channel) => channel * fields.emissive_strength)
    const values = [...fields.base_color, fields.metallic, fields.roughness, ...glow]
    return { material: this.materials.get(key)!, values }
  }

  private texture(own: Values | undefined, mapping: Mapping, isColor: boolean, uses: (key: string) => void) {
    const fields = { ...this.defaults.texture, ...own } as Record<string, string | undefined>
    if (!fields.image) return undefined
    uses(fields.image)
    const source = this.blobs.image(fields.image)
    const sampling = ['wrap_u', 'wrap_v', 'mag_filter', 'min_filter'].map(
      (name) => SAMPLING[fields[name] ?? ''],
    )
    const key = JSON.stringify([fields.image, sampling, mapping, isColor])
    if (source && !this.textures.has(key)) {
      const [wrapS, wrapT, magFilter, minFilter] = sampling
      const texture = Object.assign(new three.Texture(), { source, wrapS, wrapT, magFilter, minFilter })
      texture.colorSpace = isColor ? three.SRGBColorSpace : three.NoColorSpace
      texture.flipY = texture.matrixAutoUpdate = false
      texture.channel = mapping.set ? 1 : 0
      const { offset = [0, 0], rotation = 0, scale = [1, 1] } = mapping
      const [cosine, sine] = [Math.cos(rotation), Math.sin(rotation)]
      const [across, down] = scale
      texture.matrix.set(
        cosine * across,
        sine * down,
        offset[0],
        -sine * across,
        cosine * down,
        offset[1],
        0,
        0,
        1,
      )
      texture.needsUpdate = true
      this.textures.set(key, texture)
    }
    return this.textures.get(key)
  }
}
