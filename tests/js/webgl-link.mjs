// Links every pass of an unpacked GLSL ES 3.0 library in Chromium's WebGL 2, and checks that each binding's
// name is found. Usage: node webgl-link.mjs FOLDER. It prints {linked, failures} as JSON.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import process from 'node:process'
import puppeteer from 'puppeteer-core'

const read = (name) => readFileSync(join(process.argv[2], name), 'utf8')
const stage = (id, extension) => ({ code: read(`${id}.${extension}`), ...JSON.parse(read(`${id}.json`)) })
// WebGL wants a fragment stage even where only depth is drawn.
const NO_FRAGMENT = { code: '#version 300 es\nvoid main() {}', bindings: [] }

const programs = readdirSync(process.argv[2])
  .filter((name) => name.endsWith('.json'))
  .map((name) => JSON.parse(read(name)))
  .flatMap(({ shader, keywords, passes = [] }) =>
    passes.map((pass) => ({
      name: `${[shader, ...keywords].join('+')} ${pass.kind}`,
      stages: [stage(pass.vertex, 'vert'), pass.fragment ? stage(pass.fragment, 'frag') : NO_FRAGMENT],
    })),
  )

function linkAll(programs) {
  const gl = new globalThis.OffscreenCanvas(1, 1).getContext('webgl2')
  return programs.flatMap(({ name, stages }) => {
    const program = gl.createProgram()
    const logs = [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].map((kind, index) => {
      const shader = gl.createShader(kind)
      gl.shaderSource(shader, stages[index].code)
      gl.compileShader(shader)
      gl.attachShader(program, shader)
      return gl.getShaderInfoLog(shader)
    })
    gl.linkProgram(program)
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
      return [`${name}: ${logs.join('')}${gl.getProgramInfoLog(program)}`]
    }
    const bound = new Set(stages.flatMap((stage) => stage.bindings.map((binding) => binding.name)))
    const blocks = gl.getProgramParameter(program, gl.ACTIVE_UNIFORM_BLOCKS)
    return Array.from({ length: blocks }, (_, index) => gl.getActiveUniformBlockName(program, index))
      .filter((block) => !bound.has(block))
      .map((block) => `${name}: no binding names the block ${block}`)
  })
}

const browser = await puppeteer.launch({
  executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
  args: ['--no-sandbox', '--use-angle=swiftshader', '--enable-unsafe-swiftshader'],
})
try {
  const failures = await (await browser.newPage()).evaluate(linkAll, programs)
  process.stdout.write(JSON.stringify({ linked: programs.length, failures }))
} finally {
  await browser.close()
}
