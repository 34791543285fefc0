// Draws the compiler's GLSL ES 3.0 stages with three.js. Like `blocks.ts`, it knows nothing of the editor.

import * as three from 'three'
import { sleep } from '../../model/sleep'

/** One entry point, as `docs/pack-format.md` describes it. */
export interface Stage {
  code: string
  bindings: { group: number; binding: number; name: string; slot: number }[]
}

/** What stages read, by group and binding, as in `1.0`. */
export type Resources = Record<string, UniformBuffer | three.IUniform<three.Texture | null>>

const LINK_POLL_MS = 10

/** The name of the vertex attribute at a `@location`. */
export const inputName = (location: number) => `_p2vs_location${location}`

/** What three.js keeps for an object on the GPU. It forgets all of it when the context is lost. */
const gpuState = <State>(renderer: three.WebGLRenderer, object: object) =>
  renderer.properties.get(object) as Partial<State>

const contextOf = (renderer: three.WebGLRenderer) => renderer.getContext() as WebGL2RenderingContext

/** A uniform block of floats. three.js's own take a binding point each for good, and WebGL has only 24. */
export class UniformBuffer {
  private readonly floats: Float32Array
  /** The floats before this one may differ from the GPU's. */
  private changedEnd = 0

  constructor(length: number) {
    this.floats = new Float32Array(length)
  }

  write(offset: number, values: readonly number[]) {
    if (values.every((value, index) => Math.fround(value) === this.floats[offset + index])) return
    this.floats.set(values, offset)
    this.changedEnd = Math.max(this.changedEnd, offset + values.length)
  }

  bind(renderer: three.WebGLRenderer, slot: number) {
    const gl = contextOf(renderer)
    const state = gpuState<{ buffer: WebGLBuffer }>(renderer, this)
    const isNew = !state.buffer
    gl.bindBufferBase(gl.UNIFORM_BUFFER, slot, (state.buffer ??= gl.createBuffer()))
    if (isNew) gl.bufferData(gl.UNIFORM_BUFFER, this.floats, gl.DYNAMIC_DRAW)
    else if (this.changedEnd > 0) gl.bufferSubData(gl.UNIFORM_BUFFER, 0, this.floats, 0, this.changedEnd)
    this.changedEnd = 0
  }
}

/** A vertex stage and a fragment stage. It must be linked before its materials draw. */
export class Pipeline {
  readonly bindings: Stage['bindings']
  readonly parameters: three.ShaderMaterialParameters
  /** three.js shares a program among materials with equal code, for as long as one of them has it. */
  private readonly holder: three.RawShaderMaterial

  constructor(vertex: Stage, fragment: Stage, defines: Record<string, string> = {}) {
    this.bindings = [...vertex.bindings, ...fragment.bindings]
    // three.js writes the first line, which is the version, itself.
    const body = ({ code }: Stage) => code.slice(code.indexOf('\n'))
    this.parameters = {
      glslVersion: three.GLSL3,
      vertexShader: body(vertex),
      fragmentShader: body(fragment),
      defines,
    }
    this.holder = new three.RawShaderMaterial(this.parameters)
  }

  /** Throws WebGL's words if it refuses the code. A restored context needs this again. */
  async link(renderer: three.WebGLRenderer) {
    const gl = contextOf(renderer)
    if (gl.isContextLost()) return
    renderer.compile(new three.Mesh(undefined, this.holder), new three.Camera())
    const { currentProgram } = gpuState<{ currentProgram: three.WebGLProgram }>(renderer, this.holder)
    const program = currentProgram!.program as WebGLProgram
    const parallel = gl.getExtension('KHR_parallel_shader_compile')
    while (parallel && !gl.getProgramParameter(program, parallel.COMPLETION_STATUS_KHR)) {
      await sleep(LINK_POLL_MS)
    }
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
      if (gl.isContextLost()) return
      const logs = gl.getAttachedShaders(program)?.map((shader) => gl.getShaderInfoLog(shader)) ?? []
      throw new Error([...logs, gl.getProgramInfoLog(program)].join('\n').trim().split('\n')[0])
    }
    for (const { name, slot } of this.bindings) {
      const block = gl.getUniformBlockIndex(program, name)
      if (block !== gl.INVALID_INDEX) gl.uniformBlockBinding(program, block, slot)
    }
  }

  dispose() {
    this.holder.dispose()
  }
}

/** A pipeline with its resources. */
export class PipelineMaterial extends three.RawShaderMaterial {
  private buffers: { buffer: UniformBuffer; slot: number }[] = []

  /** `beforeDraw` may write to the resources. */
  constructor(
    pipeline: Pipeline,
    private readonly resources: Resources,
    state: three.ShaderMaterialParameters,
    private readonly beforeDraw?: (camera: three.Camera) => void,
  ) {
    super(state)
    this.use(pipeline)
  }

  use(pipeline: Pipeline) {
    this.setValues(pipeline.parameters)
    this.needsUpdate = true
    this.buffers = []
    for (const { group, binding, name, slot } of pipeline.bindings) {
      const resource = this.resources[`${group}.${binding}`]
      if (resource instanceof UniformBuffer) this.buffers.push({ buffer: resource, slot })
      else if (resource) this.uniforms[name] = resource
    }
  }

  override onBeforeRender(renderer: three.WebGLRenderer, _: three.Scene, camera: three.Camera) {
    this.beforeDraw?.(camera)
    for (const { buffer, slot } of this.buffers) buffer.bind(renderer, slot)
  }
}
