// The level's shaders, as the worker compiles them. Each variant is asked for when a material first needs it.

import { signal } from '@preact/signals'
import type { WebGLRenderer } from 'three'
import { isTransient } from '../../api/client'
import type { Fields, Id, Values } from '../../api/types'
import type { ShaderCode, VariantChoice } from '../../api/worker'
import { getOrInsert } from '../../model/collections'
import { VERSIONS_KEPT, compiledShader } from '../../model/compiled-shaders'
import type { Level } from '../../model/level'
import { errorText } from '../../model/messages'
import type { Session } from '../../model/session'
import type { Blobs } from '../blobs'
import { FrameResources } from './frame'
import { sleep } from '../../model/sleep'
import { ShaderVariant } from './variant'

const RETRY_MS = 2000
/** Frames are few while anything is pending, so a busy worker counts for no longer than this. */
const PENDING_MS = 1500

/** One variant of one version of a shader. */
interface Entry {
  /** What `Blobs` announces when it has changed. */
  key: string
  variant?: ShaderVariant
  problem?: string
  /** Whether it has an answer that will not change. */
  isSettled: boolean
  isDropped?: boolean
  /** When a material last took it. */
  usedAt: number
}

/** By the JSON of their code, oldest first. They go when the browser's storage lets them go. */
type Versions = Map<string, Entry>

const codes = new WeakMap<Fields, { current: string; lastGood?: string }>()

function codesOf(shader: Fields) {
  const json = ({ source = '', modules = {} }: Values) =>
    JSON.stringify({ name: shader.name, source, modules })
  return getOrInsert(codes, shader, () => ({
    current: json(shader),
    lastGood: shader.last_good ? json(shader.last_good as Values) : undefined,
  }))
}

function choiceOf(fields: Values, isTerrainLayer: boolean): VariantChoice {
  const setKeys = (map: unknown) =>
    Object.entries((map ?? {}) as Values).flatMap(([key, value]) => (value ? key : []))
  const builtIn = setKeys(fields).filter((field) => field.endsWith('_texture'))
  return {
    keywords: setKeys(fields.keywords).sort(),
    textures: [...builtIn, ...setKeys(fields.textures).map((name) => `textures.${name}`)].sort(),
    alpha_mode: (fields.alpha_mode as string | undefined) ?? 'opaque',
    terrain_layer: isTerrainLayer,
  }
}

export class ShaderLibrary {
  readonly frame: FrameResources
  /** Counts the answers that have come. */
  private readonly answers = signal(0)
  /** By shader, and then by the JSON of the variant's choice. */
  private readonly shaders = new Map<Id, Map<string, Versions>>()
  private entryCount = 0
  private hasLights = false

  constructor(
    private readonly renderer: WebGLRenderer,
    private readonly blobs: Blobs,
    private readonly session: Session,
    private readonly closing: AbortSignal,
  ) {
    this.frame = new FrameResources(renderer)
    renderer.domElement.addEventListener('webglcontextrestored', () => this.dropAll(), { signal: closing })
  }

  get isEmpty(): boolean {
    return this.shaders.size === 0
  }

  /** What draws a material that has a shader. With nothing, the built-in one does. */
  variantOf(level: Level, fields: Values, isTerrainLayer: boolean, uses: (key: string) => void) {
    const id = fields.shader as Id
    uses(id)
    const shader = level.get(id)
    if (shader?.kind !== 'shader') return undefined
    const choice = JSON.stringify(choiceOf(fields, isTerrainLayer))
    const variants = getOrInsert(this.shaders, id, () => new Map<string, Versions>())
    const versions = getOrInsert(variants, choice, (): Versions => new Map())
    const { current, lastGood } = codesOf(shader)
    for (const code of lastGood ? [current, lastGood] : [current]) {
      const entry = this.entryOf(versions, code, choice)
      uses(entry.key)
      entry.usedAt = performance.now()
      if (entry.variant) return entry.variant
      if (entry.isSettled) continue
      // Until it comes, the likest that has been drawn stands in, so that an edit does not flash.
      const byUse = (other: Versions) =>
        [...other.values()].sort((first, second) => first.usedAt - second.usedAt)
      const others = [...variants.values(), versions].flatMap(byUse)
      const standIn = others.findLast(({ variant }) => variant?.isTerrainLayer === isTerrainLayer)
      if (standIn) uses(standIn.key)
      return standIn?.variant
    }
    return undefined
  }

  light(hasShadow: boolean, hasLights: boolean) {
    this.frame.hasShadow = hasShadow
    this.hasLights = hasLights
    for (const { variant } of this.allEntries()) variant?.light(hasLights)
  }

  /** A sentence or two for each of the level's shaders that is not drawn as it stands. */
  warnings(level: Level): string[] {
    void this.answers.value
    return [...level.assets('shader')].flatMap((id) => {
      const { current, lastGood = '' } = codesOf(level.get(id)!)
      const versions = [...(this.shaders.get(id)?.values() ?? [])].find((one) => one.get(current)?.problem)
      if (!versions) return []
      const { problem, isSettled } = versions.get(current)!
      const instead = versions.get(lastGood)?.variant ? 'its last good version' : 'the built-in shader'
      const what = isSettled ? `is broken, so ${instead} is drawn` : 'cannot be compiled for now'
      return `The shader ${level.title(id)} ${what}. ${problem}`
    })
  }

  private allEntries(): Entry[] {
    const versions = [...this.shaders.values()].flatMap((variants) => [...variants.values()])
    return versions.flatMap((entries) => [...entries.values()])
  }

  private entryOf(versions: Versions, code: string, choice: string): Entry {
    const known = versions.get(code)
    if (known) return known
    const entry = { key: `shader ${this.entryCount++}`, isSettled: false, usedAt: 0 }
    const load = () => this.load(entry, JSON.parse(code) as ShaderCode, JSON.parse(choice) as VariantChoice)
    this.blobs.enqueue(() => Promise.race([load(), sleep(PENDING_MS)]))
    versions.set(code, entry)
    for (const [oldCode, old] of [...versions].slice(0, -VERSIONS_KEPT)) {
      versions.delete(oldCode)
      // Not while a scene is in the middle of being built.
      queueMicrotask(() => this.drop(old))
    }
    return entry
  }

  private async load(entry: Entry, code: ShaderCode, choice: VariantChoice) {
    if (entry.isDropped || this.closing.aborted) return
    const earlier = entry.problem
    try {
      const { compiled, error } = await compiledShader(this.session, code, choice)
      entry.problem = error
      if (compiled) await this.link(entry, new ShaderVariant(compiled, this.frame, choice.terrain_layer))
      entry.isSettled = true
    } catch (error) {
      entry.problem = errorText(error)
      entry.isSettled = !isTransient(error)
      if (!entry.isSettled) setTimeout(() => void this.load(entry, code, choice), RETRY_MS)
      if (entry.problem === earlier) return
    }
    this.answers.value++
    this.blobs.announce(entry.key)
  }

  private async link(entry: Entry, variant: ShaderVariant) {
    try {
      await variant.link(this.renderer)
      variant.light(this.hasLights)
      if (!entry.isDropped) entry.variant = variant
    } catch (error) {
      entry.problem = `This browser's WebGL refuses it: ${errorText(error)}`
    }
    if (!entry.variant) variant.dispose()
  }

  /** What still draws with it asks again. */
  private drop(entry: Entry) {
    entry.isDropped = true
    entry.variant?.dispose()
    this.blobs.announce(entry.key)
  }

  private dropAll() {
    const entries = this.allEntries()
    this.shaders.clear()
    for (const entry of entries) this.drop(entry)
  }
}
