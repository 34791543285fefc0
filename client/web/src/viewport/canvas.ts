// Making a WebGL context takes a while, and needs none of three.js, so it is done while the level arrives.

let spare: HTMLCanvasElement | undefined
let isAccelerated = false

/** Multisampling triples a frame's cost where there is no GPU, and is chosen before the context is made. */
function hasGpu(): boolean {
  const probe = new OffscreenCanvas(1, 1).getContext('webgl2', { antialias: false, depth: false })
  if (!probe) return false
  const name = probe.getExtension('WEBGL_debug_renderer_info')?.UNMASKED_RENDERER_WEBGL ?? probe.RENDERER
  const isSoftware = /swiftshader|llvmpipe|basic render/i.test(probe.getParameter(name) as string)
  probe.getExtension('WEBGL_lose_context')?.loseContext()
  return !isSoftware
}

export function prepareCanvas() {
  if (spare) return
  spare = document.createElement('canvas')
  isAccelerated = hasGpu()
  spare.getContext('webgl2', { alpha: false, antialias: isAccelerated, powerPreference: 'high-performance' })
}

export function takeCanvas() {
  prepareCanvas()
  const [canvas, context] = [spare!, spare!.getContext('webgl2')]
  spare = undefined
  if (!context) throw new Error('This browser has no WebGL 2. Turn on its hardware acceleration, and reload.')
  return { canvas, context, isAccelerated }
}
