// The server's messages. `npm run types` generates its OpenAPI description and the level's schema as types. This
// file joins the two, and a name declared here replaces the generated one.

import type * as api from '../../generated/openapi'
import type schema from '../../generated/schema'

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

interface SimpleTypes {
  boolean: boolean
  integer: number
  number: number
  text: string
  order: string
  blob: string
  reference: api.Id
  rotation: [...Vector, number]
  vector: number[]
  color: number[]
}
/** What a field holds, by its declaration in the schema. */
type ValueOf<Field> = Field extends { values: readonly (infer Name)[] }
  ? Name
  : Field extends { type: infer Type; of: infer Item }
    ? Type extends 'list'
      ? ValueOf<Item>[]
      : Record<string, ValueOf<Item>>
    : Field extends { size: 3 }
      ? Vector
      : Field extends { type: infer Type extends keyof SimpleTypes }
        ? SimpleTypes[Type]
        : unknown
type Declared = Required<Variants<(typeof schema.kinds)[keyof typeof schema.kinds]['fields']>>

/** An object with all that it inherits. It lacks the fields that have their default. */
export type Fields = { [Name in keyof Declared]?: ValueOf<Declared[Name]> } & { kind: api.Kind } & Values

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
