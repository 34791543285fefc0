import { readFile } from 'node:fs/promises'
import { type Locator, type Page, expect } from '@playwright/test'
import type { Vector } from '../src/api/types'

/** Runs in the page. */
export function spotOf(point: Vector): [number, number] {
  const viewport = window.setdress!.viewport.value!
  viewport.update()
  const [{ x, y }, { left, top }] = [viewport.project(point)!, viewport.canvas.getBoundingClientRect()]
  return [left + x, top + y]
}

/** Runs in the page, on a picture in base 64. */
export async function pixelOf([picture, x, y]: readonly [string, number, number]) {
  const bytes = Uint8Array.from(atob(picture), (letter) => letter.charCodeAt(0))
  const pen = new OffscreenCanvas(1, 1).getContext('2d')!
  pen.drawImage(await createImageBitmap(new Blob([bytes])), -Math.round(x), -Math.round(y))
  return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)]
}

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

  /** In the content browser. */
  tile(name: string): Locator {
    return this.page.getByRole('region', { name: 'Content' }).getByRole('button', { name, exact: true })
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

  async select(first: string, ...others: string[]) {
    await this.row(first).click()
    for (const name of others) await this.row(name).click({ modifiers: ['Control'] })
  }

  /** Drags a tile of the content browser to a point of the level. */
  async dragTile(name: string, point: Vector) {
    const canvas = this.page.locator('canvas')
    const [[x, y], box] = [await this.spot(point), await canvas.boundingBox()]
    await this.button(name).dragTo(canvas, { targetPosition: { x: x - box!.x, y: y - box!.y } })
  }

  /** The keys of all that the browser keeps of levels. */
  keptKeys(): Promise<string[]> {
    return this.page.evaluate(async () => {
      const done = <Value>(request: IDBRequest<Value>) =>
        new Promise<Value>((resolve) => (request.onsuccess = () => resolve(request.result)))
      const store = (await done(indexedDB.open('setdress'))).transaction('snapshots').objectStore('snapshots')
      return (await done(store.getAllKeys())) as string[]
    })
  }

  /** Selects an object, and types in one of its fields. */
  async edit(name: string, field: string, text: string) {
    await this.row(name).click()
    await this.type(field, text)
  }

  async delete(name: string) {
    await this.row(name).click()
    await this.page.keyboard.press('Delete')
  }

  /** Chooses from a menu. */
  async menu(name: string, choice: string) {
    await this.button(name).click()
    await this.button(choice).click()
  }

  /** Lets go of what is being dragged, and waits until that is saved. */
  async release() {
    await this.page.mouse.up()
    await this.saved()
  }

  /** Waits until the page could be opened again without the server. */
  async cached() {
    await this.page.evaluate(async () => void (await navigator.serviceWorker.ready))
  }

  /** Waits until the browser has stored all edits that wait. */
  async stored() {
    await this.page.waitForFunction(() => !window.setdress!.editor.session.outbox.hasUnstored.value)
  }

  async openTab(url: string): Promise<User> {
    const tab = new User(await this.page.context().newPage(), this.invite)
    await tab.page.goto(url)
    return tab
  }

  /** The path of what a button downloads. */
  async download(button: string): Promise<string> {
    const [file] = await Promise.all([this.page.waitForEvent('download'), this.button(button).click()])
    expect((await readFile(await file.path())).length).toBeGreaterThan(0)
    return file.path()
  }

  async saved() {
    await expect(this.connection).toHaveText('Saved')
  }

  /** Where a point of the level shows on the page. */
  spot(point: Vector) {
    return this.page.evaluate(spotOf, point)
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
    await this.release()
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
    await this.release()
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
    return this.page.evaluate(pixelOf, [file.toString('base64'), 0, 0] as const)
  }

  /** Clicks a button that asks for a file. */
  async choose(button: string, name: string, buffer: Buffer) {
    const [chooser] = await Promise.all([this.page.waitForEvent('filechooser'), this.button(button).click()])
    await chooser.setFiles({ name, mimeType: 'image/png', buffer })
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
