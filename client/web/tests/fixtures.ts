import { type Locator, type Page, test as base, expect as baseExpect } from '@playwright/test'
import type { Role, Vector } from '../src/api/types'
import { yard } from './gltf'
import type { Link } from './link'
import { WAIT_MS } from './timeout'
import { Server } from './server'

/** Playwright's own `poll` fails at once if a read throws, as one may before the page has what it asks for. */
const poll: typeof baseExpect.poll = (read, options) => {
  const readWhenPossible = async () => {
    let value!: Awaited<ReturnType<typeof read>>
    await baseExpect(async () => void (value = await read())).toPass({ timeout: WAIT_MS })
    return value
  }
  return baseExpect.poll(readWhenPossible, options)
}

export const expect = new Proxy(baseExpect, {
  get: (target, key) => (key === 'poll' ? poll : (Reflect.get(target, key) as unknown)),
})

/** Matches these numbers to within a millimetre. */
export const near = (...numbers: number[]) => numbers.map((number) => expect.closeTo(number, 3) as unknown)

const CAMERA = '0,4,11,0,0.5,0,0.8'

/** Someone at a browser of their own. */
export class User {
  constructor(
    readonly page: Page,
    readonly invite: { id: number; token: string },
  ) {}

  async ready() {
    await expect(this.page.locator('canvas')).toHaveAttribute('data-state', 'drawn')
  }

  row(name: string): Locator {
    return this.page.getByRole('treeitem', { name, exact: true })
  }

  button(name: string | RegExp): Locator {
    return this.page.getByRole('button', { name, exact: true })
  }

  field(name: string): Locator {
    return this.page.getByLabel(name, { exact: true }).first()
  }

  get connection(): Locator {
    return this.page.getByRole('status', { name: 'Connection' })
  }

  get messages(): Locator {
    return this.page.getByRole('log')
  }

  async tab(name: string) {
    await this.page.getByRole('tab', { name }).click()
  }

  async type(name: string, text: string) {
    await this.field(name).fill(text)
    await this.field(name).press('Enter')
  }

  async saved() {
    await expect(this.connection).toHaveText('Saved')
  }

  /** Where a point of the level shows on the page. */
  spot(point: Vector): Promise<[number, number]> {
    return this.page.evaluate((point) => {
      const viewport = window.setdress!.viewport.value!
      viewport.update()
      const [{ x, y }, { left, top }] = [viewport.project(point)!, viewport.canvas.getBoundingClientRect()]
      return [left + x, top + y] as [number, number]
    }, point)
  }

  /** Where the viewport draws a node, drags included. */
  drawnAt(name: string): Promise<number[] | undefined> {
    return this.page.evaluate((name) => {
      const viewport = window.setdress!.viewport.value!
      viewport.update()
      return [...viewport.scene.nodes.values()]
        .find(({ node }) => node.name === name)
        ?.world.elements.slice(12, 15)
    }, name)
  }

  async look(position: readonly number[], target: readonly number[]) {
    const view = { position: position as Vector, target: target as Vector, field_of_view: 0.8 }
    await this.page.evaluate((view) => void (window.setdress!.editor.camera.value = view), view)
  }

  /** Where the walker stands, to a centimetre. */
  feet(): Promise<number[] | undefined> {
    return this.page.evaluate(() => {
      const walk = window.setdress!.viewport.value!.walk.value
      return (
        walk?.start.value && walk.character.feet.toArray().map((metres) => Math.round(metres * 100) / 100 + 0)
      )
    })
  }

  /** Presses on the selection's X handle and pulls it to the right, without letting go. */
  async pull(from: Vector, metres: number) {
    const [[x, y], [end]] = [await this.spot(from), await this.spot([from[0] + metres, from[1], from[2]])]
    await this.page.mouse.move(x + 38, y)
    await this.page.mouse.down()
    await this.page.mouse.move(end + 38, y, { steps: 2 })
  }

  /** Drags from one place on the page to another, and waits until that is saved. */
  async drag(from: [number, number], to: [number, number]) {
    await this.page.mouse.move(...from)
    await this.page.mouse.down()
    await this.page.mouse.move(...to, { steps: 2 })
    await this.page.mouse.up()
    await this.saved()
  }

  /** Chooses from the **Add** menu. */
  async add(what: string) {
    await this.button('Add').click()
    await this.page.locator('.popover').getByRole('button', { name: what, exact: true }).click()
    await this.saved()
  }

  /** Presses at the first of these points of the level and goes through the rest, without letting go. */
  async brush(...points: Vector[]) {
    for (const [index, point] of points.entries()) {
      await this.page.mouse.move(...(await this.spot(point)))
      if (index === 0) await this.page.mouse.down()
    }
  }

  /** The same, and lets go. */
  async stroke(...points: Vector[]) {
    await this.brush(...points)
    await this.page.mouse.up()
    await this.saved()
    await this.ready()
  }

  /** The drawn terrain's height at a place, to a decimetre. */
  height(x: number, z: number): Promise<number | undefined> {
    const measure = ([x, z]: number[]) => {
      const viewport = window.setdress!.viewport.value!
      viewport.update()
      const [terrain] = viewport.scene.landscape.terrains.values()
      return terrain && Math.round(terrain.heightfield.heightAt(x!, z!) * 10) / 10 + 0
    }
    return this.page.evaluate(measure, [x, z])
  }

  /** Where each scattered instance stands, by key. */
  instances(): Promise<Record<string, Vector>> {
    return this.page.evaluate(() => {
      const viewport = window.setdress!.viewport.value!
      viewport.update()
      const everywhere = { intersectsBox: () => true, intersectsSphere: () => true }
      const all = [...viewport.scene.landscape.scatters.values()].flatMap((scatter) =>
        scatter.search(everywhere),
      )
      return Object.fromEntries(all.map(({ key, world }) => [key, world.elements.slice(12, 15) as Vector]))
    })
  }

  /** The picture's red, green and blue at a point of the level. */
  async colorAt(point: Vector): Promise<number[]> {
    const [x, y] = await this.spot(point)
    const file = await this.page.screenshot({ clip: { x, y, width: 1, height: 1 } })
    return this.page.evaluate(
      async (bytes) => {
        const pen = new OffscreenCanvas(1, 1).getContext('2d')!
        pen.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0)
        return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)]
      },
      [...file],
    )
  }

  /** Clicks a button that asks for a file. */
  async choose(button: string, name: string, buffer: Buffer, mimeType = 'image/png') {
    const [chooser] = await Promise.all([this.page.waitForEvent('filechooser'), this.button(button).click()])
    await chooser.setFiles({ name, mimeType, buffer })
  }

  /** Drops files as if from the desktop. */
  async dropFiles(target: Locator, files: Record<string, Buffer>, [clientX, clientY] = [300, 300]) {
    const contents = Object.entries(files).map(([name, bytes]) => ({ name, bytes: [...bytes] }))
    const dataTransfer = await this.page.evaluateHandle((contents) => {
      const transfer = new DataTransfer()
      contents.forEach(({ name, bytes }) => transfer.items.add(new File([new Uint8Array(bytes)], name)))
      return transfer
    }, contents)
    await target.dispatchEvent('drop', { dataTransfer, clientX, clientY })
  }
}

interface Fixtures {
  server: Server
  /** Opens an invite link in a new browser profile. An empty `level` opens the list. */
  join: (name: string, role: Role, level?: string, link?: Link) => Promise<User>
}

/** Every test has a server with the level `yard`, and fails on a script error or a broken policy. */
export const test = base.extend<Fixtures>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  server: async ({}, use) => {
    const server = new Server()
    try {
      await server.start()
      await server.import('yard', yard())
      await use(server)
    } finally {
      await server.close()
    }
  },
  join: async ({ browser, server }, use) => {
    const [pages, faults] = [[] as Page[], [] as string[]]
    await use(async (name, role, level = 'yard', link) => {
      const root = `${server.publicUrl ?? server.url}/`
      const context = await browser.newContext()
      await link?.attach(context)
      const page = await context.newPage()
      const user = new User(page, await server.invite(name, role))
      pages.push(page)
      page.on('pageerror', (error) => faults.push(error.stack ?? error.message))
      page.on('console', (line) => {
        if (/Content Security Policy|THREE\.|INVALID_/.test(line.text())) faults.push(line.text())
      })
      page.on('request', (request) => {
        const url = request.url()
        if (!/^(data:|blob:)/.test(url) && !url.startsWith(root)) faults.push(url)
      })
      await page.goto(`${root}#token=${user.invite.token}${level && `&level=${level}&camera=${CAMERA}`}`)
      if (level) await user.ready()
      return user
    })
    for (const page of pages) await page.context().close()
    expect(faults).toEqual([])
  },
})
