import type { Id, Vector } from './types'

/** Names one scattered instance. The key stays the same for as long as the instance exists. */
export interface InstanceName {
  scatter: Id
  key: string
  /** Which of the nodes that place its terrain it is seen at. */
  node?: Id
}

/** What was done by hand to one instance, from where it grew. */
export interface Exception {
  removed?: boolean
  offset?: Vector
  /** The order of the scatter's last stroke when it was moved. */
  after?: string
  turn?: number
  resize?: number
  /** The mesh or prefab that it was when this was done. */
  source?: Id
  /** What the scatter had when this was done, which decides the instance that it is about. */
  layout?: { density?: number; gap?: number; seed?: number }
}

export const WORLD_KINDS = ['terrain', 'layer', 'stroke', 'road', 'scatter']
export const MAX_LAYERS = 16
/** Of a stroke, and of a road. */
export const MAX_POINTS = 1024
