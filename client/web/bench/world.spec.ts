import { type Page, test } from '@playwright/test'
import { ConeGeometry } from 'three'
import type { Vector } from '../src/api/types'
import { glb, paint } from '../tests/gltf'
import { add } from '../tests/meadow'
import { Server } from '../tests/server'
import { User } from '../tests/user'
import { crowd } from './crowd'
import { link, median, open } from './measure'

const FRAMES = 30
const BRUSH_STEPS = 12

const server = new Server()
test.beforeAll(() => server.start('--no-worker'))
test.afterAll(() => server.close())

const summary = (times: number[]) => ({
  'median, ms': median(times),
  'slowest, ms': median([Math.max(...times)]),
})

/** Times each frame's scripts, and the whole of it. With `orbits`, it turns the camera before each. */
async function timeFrames({ count, orbits }: { count: number; orbits: boolean }) {
  const [scripts, whole, plain] = [[] as number[], [] as number[], requestAnimationFrame.bind(window)]
  const {
    editor: { camera },
    viewport,
  } = window.setdress!
  const turn = () => {
    const [x, y, z] = camera.value!.position
    camera.value = {
      ...camera.value!,
      position: [x * Math.cos(0.1) + z * Math.sin(0.1), y, z * Math.cos(0.1) - x * Math.sin(0.1)],
    }
  }
  await new Promise<void>((resolve) => {
    window.requestAnimationFrame = (callback) =>
      plain((time) => {
        const [start, frames] = [window.finish(), viewport.value!.frames.value]
        callback(time)
        if (viewport.value!.frames.value === frames || whole.length === count) return
        scripts.push(performance.now() - start)
        if (whole.push(window.finish() - start) === count) resolve()
        else if (orbits) turn()
      })
    if (orbits) turn()
  })
  window.requestAnimationFrame = plain
  return { scripts, whole }
}

async function frameRows(page: Page, name: string, orbits: boolean) {
  const { scripts, whole } = await page.evaluate(timeFrames, { count: FRAMES, orbits })
  return { [`${name}: scripts`]: summary(scripts), [`${name}: whole frame`]: summary(whole) }
}

/** Starts a walk, and runs and jumps in a circle. */
async function walkRows(page: Page) {
  const start = await page.evaluate(async () => {
    const { editor, viewport } = window.setdress!
    const start = window.finish()
    await editor.play()
    while (!viewport.value!.walk.value?.viewpoint) await new Promise(requestAnimationFrame)
    return { scripts: performance.now() - start, whole: window.finish() - start }
  })
  for (const key of ['Shift', 'w', 'ArrowLeft', 'Space']) await page.keyboard.down(key)
  return {
    'starting a walk: scripts': summary([start.scripts]),
    'starting a walk: first frame': summary([start.whole]),
    ...(await frameRows(page, 'running', false)),
  }
}

test('a walk among 100,000 objects', async ({ page }) => {
  const { file, reach } = crowd(100_000, 3)
  await server.import('crowd', file)
  const floor = add('terrain', { spacing: reach / 256 })
  await server.edit('crowd', [floor, add('node', { terrain: floor.id })])
  await open(page, await link(server, 'crowd', [0, 30, 60]), true)
  console.table(await walkRows(page))
})

test('a terrain of 4,097 by 4,097 with 10,000 strokes and a million trees', async ({ page }) => {
  const geometry = new ConeGeometry(1.5, 7, 32, 8).translate(0, 3.5, 0)
  const tree = { name: 'Fir', geometry, material: 0 }
  await server.import(
    'world',
    glb({ nodes: [{ mesh: 0 }], meshes: [tree], materials: [paint('Needles', [0.03, 0.14, 0.04])] }),
  )
  let seed = 7
  const random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff
  const terrain = add('terrain', { columns: 4097, rows: 4097 })
  const materials = [
    [0.15, 0.25, 0.06],
    [0.25, 0.15, 0.08],
    [0.3, 0.3, 0.3],
  ].map((color) => add('material', { base_color: [...color, 1], metallic: 0 }))
  const layers = materials.map(({ id }) => add('layer', { parent: terrain.id, material: id }))
  const strokes = Array.from({ length: 10_000 }, (_, index) => {
    const [x, z] = [4096 * (random() - 0.5), 4096 * (random() - 0.5)]
    const tool =
      index % 5
        ? { tool: 'raise', height: 12 * random() }
        : { tool: 'paint', layer: layers[1 + (index % 2)]!.id }
    const points = [
      [x, 0, z],
      [x + 60 * random(), 0, z + 60 * random()],
    ]
    return add('stroke', { parent: terrain.id, ...tool, points, radius: 15 + 45 * random(), hardness: 0 })
  })
  const sources = [(await server.find('world', 'Fir', 'mesh'))!.id]
  const wood = add('scatter', {
    parent: terrain.id,
    sources,
    coverage: 1,
    density: 0.06,
    min_scale: 0.7,
    max_scale: 1.3,
  })
  await server.edit('world', [
    terrain,
    ...materials,
    ...layers,
    ...strokes,
    wood,
    add('node', { terrain: terrain.id }),
  ])
  const { value } = await server.call<{ scatters: [{ batches: { count: number }[] }] }>('/levels/world/world')
  console.log(`${value.scatters[0].batches.reduce((sum, { count }) => sum + count, 0)} trees`)

  const rows = {
    'opening the level': summary([await open(page, await link(server, 'world', [0, 2500, 3500]), true)]),
  }
  const ada = new User(page, { id: 0, token: '' })
  Object.assign(rows, await frameRows(page, 'orbiting all of it', true))
  await ada.look([0, 120, 160], [0, 0, 0])
  Object.assign(rows, await frameRows(page, 'orbiting at 200 m', true))

  await ada.look([0, 120, 160], [0, 0, 0])
  await page.keyboard.press('1')
  let bytes = 0
  page.on('response', (response) => {
    if (response.url().endsWith('/world/data')) bytes += Number(response.headers()['content-length'])
  })
  /** From an event of the pointer until the frame with its outcome is done. */
  const timed = async (type: string, act: () => Promise<void>) => {
    const watch = (type: string) => ({
      outcome: new Promise<number[]>((resolve) => {
        const {
          editor: { world },
          viewport,
        } = window.setdress!
        const begin = async () => {
          const [start, before] = [performance.now(), world.shown.value]
          await new Promise((resolve) => world.shown.subscribe((now) => now !== before && resolve(now)))
          const [arrived, frames] = [performance.now(), viewport.value!.frames.value]
          while (viewport.value!.frames.value === frames) await new Promise(requestAnimationFrame)
          resolve([arrived - start, window.finish() - start])
        }
        addEventListener(type, () => void begin(), { once: true, capture: true })
      }),
    })
    const watcher = await page.evaluateHandle(watch, type)
    await act()
    return watcher.evaluate(({ outcome }) => outcome)
  }
  const along = (step: number): Vector => [-60 + 10 * step, 0, 0]
  await ada.brush(along(0))
  await ada.ready()
  const steps = []
  for (let step = 1; step <= BRUSH_STEPS; step++) {
    const place = await ada.spot(along(step))
    steps.push(await timed('pointermove', () => page.mouse.move(...place)))
  }
  const release = await timed('pointerup', () => page.mouse.up())
  Object.assign(rows, {
    "a brush's move: its tiles are here": summary(steps.map(([arrived]) => arrived!)),
    "a brush's move: it is drawn": summary(steps.map(([, drawn]) => drawn!)),
    'a release: saved and drawn': summary([release[1]!]),
  })
  console.log(
    `A move of the brush fetched ${Math.round(bytes / (BRUSH_STEPS + 1) / 1000)} kB of tiles and trees.`,
  )
  console.table({ ...rows, ...(await walkRows(page)) })
})
