// Orders for the worker, which cooks and draws.

import type { Client } from './client'
import type { Costs, Id, Viewpoint } from './types'

export interface Stats {
  adapter: string
  objects: number
  objects_drawn: number
  draw_calls: number
  pipeline_binds: number
  triangles: number
  warnings: string[]
  passes?: {
    name: string
    batches: { objects: number; triangles: number; node: string; variant: string; reason: string }[]
  }[]
}

export interface CostReport {
  total: Costs
  authors: { author: string; added: Costs }[]
  over_budget: string[]
  broken: number[]
}

interface RenderedView {
  png: string
  stats: Stats
}

export interface View {
  viewpoint: Viewpoint
  width: number
  height: number
}

export interface ShaderCode {
  name?: string
  source: string
  modules: Record<string, string>
}

/** Those of a material's fields that choose a shader's variant. */
export interface VariantChoice {
  keywords: string[]
  /** The fields that hold one. */
  textures: string[]
  alpha_mode: string
  terrain_layer: boolean
}

/** A variant's stages by entry point, and its material block, with offsets in floats. */
export interface ViewportShader {
  stages: Record<
    string,
    { code: string; bindings: { group: number; binding: number; name: string; slot: number }[] }
  >
  properties: { field: string; offset: number; initial: number[] }[]
  textures: { field: string; slot: number; offset: number; is_color: boolean; is_normal: boolean }[]
  alpha_cutoff_offset: number
  clock_offsets: number[]
  shadow_moves: boolean
  reach: number
  reads_uvs: boolean
}

export interface ShaderAnswer {
  compiled?: ViewportShader
  error?: string
}

export const FIELD_OF_VIEW = (50 * Math.PI) / 180

export function order<Result>(level: Client, order: unknown, at?: number, signal?: AbortSignal) {
  const body = { picture: { request: JSON.stringify(order) } }
  return level.json<Result>('/jobs', { query: { at }, body, signal })
}

const pictureOf = (shot: RenderedView) => `data:image/png;base64,${shot.png}`

/** The worker's picture of one revision from one camera. */
export async function draw(level: Client, view: View, at: number, explain: boolean, signal: AbortSignal) {
  const { position, target, field_of_view = FIELD_OF_VIEW } = view.viewpoint
  const forward = target.map((coordinate, axis) => coordinate - position[axis]!)
  const camera = {
    position,
    forward,
    up: [0, 1, 0],
    projection: { perspective: { vertical_field_of_view: field_of_view, aspect_ratio: null } },
    near: Math.hypot(...forward) / 200,
    far: null,
  }
  const size = { width: Math.max(1, Math.round(view.width)), height: Math.max(1, Math.round(view.height)) }
  const request = { size, camera: { at: camera }, explain, redraw: explain ? 'everything' : 'changes' }
  const [shot] = await order<[RenderedView]>(level, { views: [request] }, at, signal)
  return { picture: pictureOf(shot), stats: shot.stats }
}

export async function thumbnails(level: Client, objects: Id[], side: number): Promise<string[]> {
  const size = { width: side, height: side }
  return (await order<RenderedView[]>(level, { thumbnails: { objects, size } })).map(pictureOf)
}

/** The server keeps answers by revision. This one does not depend on it, so it is always asked of the first. */
export function compileShader(level: Client, request: ShaderCode & VariantChoice) {
  return level.json<ShaderAnswer>('/orders', { query: { at: 0 }, body: { viewport_shader: request } })
}
