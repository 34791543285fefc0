// The server's messages, as `/api/openapi.json` describes them.

export type Id = string
export type Vector = [number, number, number]
export type Rotation = [number, number, number, number]
export type Role = 'viewer' | 'reviewer' | 'editor' | 'owner' | 'worker'
export type Values = Record<string, unknown>

export const LEVEL_ID = '00000000-0000-0000-0000-000000000000'

export interface Transform {
  translation?: Vector
  rotation?: Rotation
  scale?: Vector
}

/** An object with all that it inherits. It lacks the fields that have their default. */
export interface Fields extends Transform, Values {
  kind: string
  name?: string
  parent?: Id
  order?: string
  visible?: boolean
  editor_only?: boolean
  mesh?: Id
  light?: Id
  camera?: Id
  terrain?: Id
  skin?: Id
  prefab?: Id
  base?: Id
  instance?: Id
  part?: Id[]
  geometry?: string[]
  weights?: number[]
  materials?: Record<string, Id>
  parameters?: Values
}

/** The object that each inherited field comes from. */
export type Sources = Record<string, Id>

export interface Changes {
  revision: number
  objects: Record<Id, Fields>
  from?: Record<Id, Sources>
  removed?: Id[]
}

export interface Command {
  op:
    | 'add'
    | 'update'
    | 'delete'
    | 'duplicate'
    | 'group'
    | 'reorder'
    | 'reparent'
    | 'make_prefab'
    | 'make_variant'
    | 'revert'
    | 'unpack'
    | 'edit_instance'
  id?: Id
  ids?: Id[]
  part?: Id[]
  kind?: string
  set?: Values
  expect?: Values
  parent?: Id
  before?: Id
  after?: string
}

export interface Edit {
  id: Id
  label?: string
  commands: Command[]
}

export interface Held {
  object: Id
  field: string
  detail: string
}

export interface Answer {
  revision: number
  held: Held[]
  skipped?: Held[]
  created?: Id[]
  label?: string
}

export interface Conflict extends Held {
  id: number
  name: string
  value: unknown
  theirs: unknown
  author: string
  revision: number
  label: string
}

export interface Notice {
  revision: number
  text: string
}

export interface Lock {
  object: Id
  holder: string
  subtree: boolean
}

export interface Viewpoint {
  position: Vector
  target: Vector
  field_of_view?: number
}

export interface Drag extends Transform {
  object: Id
}

export interface Presence {
  name: string
  color: string
  camera?: Viewpoint
  selection: Id[]
  drags: Drag[]
}

export interface Problem {
  code: string
  error: string
}

export interface Account {
  name: string
  role: Role
}

export interface Welcome extends Account {
  level: Id
  peer: number
}

export type Reply =
  'done' | { answer?: Answer; conflicts?: Conflict[]; notices?: Notice[]; refused?: Problem }

export interface ServerEvent {
  welcome?: Welcome
  changes?: Changes
  ready?: { revision: number }
  reply?: { id: number | null; reply: Reply }
  presence?: { peer: number; presence: Presence | null }[]
  locks?: Lock[]
  conflicts?: number
  notice?: Notice
}

export interface LevelInfo {
  id: Id
  name: string
  revision: number
  fork: { level: Id; revision: number } | null
}

export interface LogEntry {
  revision: number
  author: string
  time: string
  label: string
}

export interface Blame extends LogEntry {
  field: string
}

export interface ObjectChange {
  object: Id
  name: string
  kind: string | null
  change: 'added' | 'changed' | 'deleted'
  fields: { field: string; before: unknown; after: unknown }[]
}

export interface Merge {
  answer: Answer
  changed: number
  objects: ObjectChange[]
}

export interface Thread {
  id: number
  revision: number
  object: Id | null
  point: Vector | null
  camera: Viewpoint | null
  resolved_by: string | null
  comments: { author: string; time: string; text: string }[]
}

export interface Tag {
  name: string
  revision: number
}

export interface Approval {
  revision: number
  author: string
  time: string
  content: string
  note: string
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
  among?: readonly Id[]
  of?: Declaration
  members?: Record<string, Declaration>
}

export interface Schema {
  kinds: Record<string, { extends?: string; fields: Record<string, Declaration> }>
}
