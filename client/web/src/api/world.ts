// Terrain and scatter as the server has evaluated them.

import type { Id, Vector } from './types'

export interface TerrainOutline {
  id: Id
  columns: number
  rows: number
  spacing: number
  tile_cells: number
  layers: Id[]
  /** Row by row. */
  tiles: { hash: string; low: number; high: number }[]
}

export interface ScatterOutline {
  id: Id
  terrain: Id | null
  sources: Id[]
  /** The bounds are around the instances' origins. */
  batches: { hash: string; count: number; min: Vector; max: Vector }[]
}

export interface Manifest {
  revision: number
  warnings: string[]
  terrains: TerrainOutline[]
  scatters: ScatterOutline[]
}

/** Names one scattered instance. The key stays the same for as long as the instance exists. */
export interface InstanceName {
  scatter: Id
  key: string
}

/** What was done by hand to one instance, from where it grew. */
export interface Exception {
  removed?: boolean
  offset?: Vector
  /** The order of the scatter's last stroke when it was moved. */
  after?: string
  turn?: number
  resize?: number
}

export const WORLD_KINDS = ['terrain', 'layer', 'stroke', 'road', 'scatter']
export const MAX_LAYERS = 16
/** Of a stroke, and of a road. */
export const MAX_POINTS = 1024
