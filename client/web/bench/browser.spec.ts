import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test } from '@playwright/test'
import { build, preview } from 'vite'
import type { Vector } from '../src/api/types'
import { Server } from '../tests/server'
import { crowd } from './crowd'
import { link, median, open } from './measure'

const LOADS = 5
const ORBIT_FRAMES = 8
const OPERATIONS = 7

const around = (reach: number, step: number): Vector => [
  reach * Math.sin(step / 10),
  0.6 * reach,
  reach * Math.cos(step / 10),
]

async function orbit(positions: Vector[]): Promise<number[]> {
  const times = []
  for (const position of positions) {
    const start = window.finish()
    if (window.setdress)
      window.setdress.editor.camera.value = { position, target: [0, 0, 0], field_of_view: 0.8 }
    // The viewport draws in the next animation frame, ahead of this.
    await new Promise((resolve) => requestAnimationFrame(() => resolve(window.drawFrom?.(position))))
    times.push(window.finish() - start)
  }
  return times
}

async function frameAfter(frames: number) {
  const rest = () => new Promise((resolve) => setTimeout(resolve, 250))
  while (window.setdress!.viewport.value!.frames.value === frames) await rest()
  await rest()
}

/** The processor time of scripts, of what they call and of garbage collection, in milliseconds. */
function scriptTime(trace: Buffer): number {
  const { traceEvents } = JSON.parse(trace.toString()) as {
    traceEvents: { name: string; tid: number; ts: number; dur?: number; tdur?: number }[]
  }
  const thread = traceEvents.find(({ name }) => name === 'FireAnimationFrame')?.tid
  if (thread === undefined) throw new Error('The trace holds no frame.')
  const spans = traceEvents.filter(
    ({ name, tid }) => tid === thread && /^(FunctionCall|RunMicrotasks|M..orGC)$/.test(name),
  )
  let [total, end] = [0, 0]
  for (const { ts, dur = 0, tdur = dur } of spans.sort((first, second) => first.ts - second.ts)) {
    if (ts >= end) [total, end] = [total + tdur, ts + dur]
  }
  return total / 1000
}

const server = new Server()
// The worker's thumbnails would take processor time from one side only.
test.beforeAll(() => server.start('--no-worker'))
test.afterAll(() => server.close())

test('10,000 objects beside three.js', async ({ browser }) => {
  const { file, reach } = crowd(10_000, 12)
  await server.import('small', file)
  const options = { root: import.meta.dirname, configFile: false, logLevel: 'error' } as const
  const outDir = await mkdtemp(join(tmpdir(), 'setdress-three-'))
  await build({ ...options, build: { outDir } })
  await writeFile(join(outDir, 'level.glb'), file)
  const plain = await preview({ ...options, build: { outDir }, preview: { port: 0, host: '127.0.0.1' } })
  const steps = Array.from({ length: ORBIT_FRAMES }, (_, step) => around(reach, step + 1))
  const from = around(reach, 0)
  const rows: Record<string, object> = {}
  for (const shadows of [true, false]) {
    const times = {
      Setdress: { first: [] as number[], frames: [] as number[] },
      'three.js': { first: [] as number[], frames: [] as number[] },
    }
    let canvas = {}
    for (let load = 0; load < LOADS; load++) {
      for (const [name, { first, frames }] of Object.entries(times)) {
        const query = new URLSearchParams({
          ...canvas,
          reach: `${reach}`,
          shadows: `${shadows}`,
          from: from.join(),
        })
        const page = await browser.newPage()
        first.push(
          await open(
            page,
            name === 'Setdress'
              ? await link(server, 'small', from)
              : `${plain.resolvedUrls?.local[0]}?${query}`,
            shadows,
          ),
        )
        frames.push(...(await page.evaluate(orbit, steps)))
        canvas = await page.locator('canvas').evaluate((it: HTMLCanvasElement) => {
          return {
            width: it.width,
            height: it.height,
            antialias: it.getContext('webgl2')?.getContextAttributes()?.antialias,
          }
        })
        await page.close()
      }
    }
    for (const [name, { first, frames }] of Object.entries(times)) {
      rows[`${name}, shadows ${shadows ? 'on' : 'off'}`] = {
        'first frame, ms': median(first),
        'orbit frame, ms': median(frames),
      }
    }
  }
  console.table(rows)
  await plain.close()
  await rm(outDir, { recursive: true })
})

test('100,000 objects, in script time', async ({ browser, page }) => {
  const { file, reach } = crowd(100_000, 3)
  await server.import('large', file)
  const nodes = (await server.objects('large')).filter(({ kind }) => kind === 'node')
  const first = await open(page, await link(server, 'large', around(reach / 2, 0)), true)

  /** From the operation to a little after its frame. */
  const measure = async (operation: (round: number) => Promise<unknown>) => {
    const times = []
    for (let round = 0; round < OPERATIONS; round++) {
      await page.evaluate(() => window.finish())
      await page.waitForTimeout(500)
      const frames = await page.evaluate(
        () => (window.finish(), window.setdress!.viewport.value!.frames.value),
      )
      await browser.startTracing(page, { categories: ['devtools.timeline', 'v8.execute'] })
      await operation(round)
      await page.evaluate(frameAfter, frames)
      times.push(scriptTime(await browser.stopTracing()))
    }
    return { 'median, ms': median(times), 'worst, ms': median([Math.max(...times)]) }
  }
  const { mouse, keyboard } = page
  const spots = await page.evaluate((count) => {
    const viewport = window.setdress!.viewport.value!
    const row = Array.from({ length: 10 * count }, (_, step) => ({
      clientX: 300 + 90 * (step % count) + 9 * Math.floor(step / count),
      clientY: 330,
    }))
    return row.filter((spot) => viewport.hit(spot)).map((it) => ({ x: it.clientX, y: it.clientY }))
  }, OPERATIONS)
  console.table({
    'a remote move': await measure((round) =>
      server.edit('large', [{ op: 'update', id: nodes[round]!.id, set: { translation: [round, 5, 0] } }]),
    ),
    'a remote add': await measure((round) =>
      server.edit('large', [{ op: 'duplicate', id: nodes[round]!.id }]),
    ),
    'a click that selects': await measure((round) => mouse.click(spots[round]!.x, spots[round]!.y)),
    'a scrub step': await measure(() => keyboard.press('[')),
  })
  console.log(`The first frame took ${Math.round(first)} ms.`)
})
