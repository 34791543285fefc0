// The server's messages. `npm run types` generates them from its OpenAPI description. This file adds what that
// leaves open because the level's schema decides it, and a name declared here replaces the generated one.

import type * as api from '../../generated/openapi'

export type * from '../../generated/openapi'

export const LEVEL_ID = '00000000-0000-0000-0000-000000000000'

export type Vector = [number, number, number]
export type Values = Record<string, unknown>
export type Transform = Omit<api.Drag, 'object'>
/** The object that each inherited field comes from. */
export type Sources = Record<string, api.Id>
export type Changes = Omit<api.Changes, 'objects'> & { objects: Record<api.Id, Fields> }
/** The server fills in all that a client leaves out, but the camera. */
export type PeerPresence = api.Presence & Required<Omit<api.Presence, 'camera'>>

/** The variants of an enum as optional members of one object, so that they can be destructured. */
type Variants<Enum> = {
  [Name in Enum extends object ? keyof Enum : never]?: Extract<Enum, Record<Name, unknown>>[Name]
}
export type Replies = Variants<api.Reply>
export type ServerEvent = Omit<Variants<api.Event>, 'changes'> & { changes?: Changes }
export type Welcome = NonNullable<ServerEvent['welcome']>

/** An object with all that it inherits. It lacks the fields that have their default. */
export interface Fields extends Transform, Values {
  kind: api.Kind
  name?: string
  parent?: api.Id
  order?: string
  visible?: boolean
  editor_only?: boolean
  mesh?: api.Id
  light?: api.Id
  camera?: api.Id
  terrain?: api.Id
  skin?: api.Id
  prefab?: api.Id
  base?: api.Id
  instance?: api.Id
  part?: api.Id[]
  geometry?: string[]
  weights?: number[]
  materials?: Record<string, api.Id>
  parameters?: Values
  components?: Values
  shape?: 'box' | 'ramp' | 'stairs' | 'cylinder' | 'plane'
  size?: Vector
  steps?: number
  sides?: number
  collider?: 'box' | 'sphere' | 'capsule' | 'convex' | 'mesh'
  collider_size?: Vector
  collider_radius?: number
  collider_height?: number
  collider_offset?: Vector
  collider_mesh?: api.Id
  trigger?: boolean
  marker?: 'spawn' | 'point'
}

/** A field of a kind, or a property of a component. */
export interface Declaration {
  type: string
  number?: number
  about?: string
  default?: unknown
  unit?: string
  hint?: string
  min?: number
  max?: number
  size?: number
  values?: string[]
  kind?: string
  /** Set by the page: the only objects that a reference is offered. */
  among?: readonly api.Id[]
  /** Set by the page: what shows while it is unset. */
  placeholder?: string
  /** It means something only while each of these fields has one of its values, or with none listed, any. */
  when?: Record<string, string[]>
  of?: Declaration
  members?: Record<string, Declaration>
}

export interface Schema {
  kinds: Record<string, { extends?: string; fields: Record<string, Declaration> }>
}
