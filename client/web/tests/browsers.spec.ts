import { writeFile } from 'node:fs/promises'
import { join as joinPath } from 'node:path'
import { By, Key } from 'selenium-webdriver'
import { expect, test as base } from './fixtures'
import { prop } from './gltf'
import { greyPng } from './png'
import { DrivenUser, ENGINES } from './webdriver'
import { importShader } from './wesl'

const GREEN = `
import setdress::surface::{Fragment, Surface, plain_surface};
struct Properties { @initial(0.8) green: f32 }
fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = vec4f(0.0, material.green, 0.0, 1.0);
    return out;
}`

const test = base.extend<{ ada: DrivenUser }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  ada: async ({}, use) => {
    const user = new DrivenUser()
    await use(user)
    await user.close()
  },
})

for (const [name, engine] of Object.entries(ENGINES)) {
  test(`the main flows work in ${name}`, async ({ server, join, ada }) => {
    const lack = `Skipped ${name}: ${engine.missing.join(' and ')} not installed`
    if (engine.missing.length > 0) console.warn(lack)
    test.skip(engine.missing.length > 0, lack)
    await ada.start(engine)
    const { driver } = ada
    const place = async () => (await server.find('yard', 'Crate'))?.translation
    const connection = () => ada.labelled('Connection').getText()
    const saved = () => expect.poll(connection).toBe('Saved')
    const row = (name: string) => driver.findElement(By.xpath(`//*[@role="treeitem"][.="${name}"]`))
    const faults: string[] = []
    const watch = () =>
      ada.evaluate(() => {
        const faults: string[] = (Object.assign(window, { faults: [] }).faults = [])
        addEventListener('error', ({ message }) => faults.push(message))
        addEventListener('unhandledrejection', ({ reason }) => faults.push(String(reason)))
        addEventListener('securitypolicyviolation', ({ violatedDirective }) => faults.push(violatedDirective))
        console.error = (...words) => faults.push(words.join(' '))
      })
    const collect = async () => faults.push(...(await driver.executeScript<string[]>('return window.faults')))

    await test.step('an invite opens the level, and it is drawn', async () => {
      const { token } = await server.invite('Ada', 'editor')
      await driver.get(`${server.url}/#token=${token}&level=yard&camera=0,4,11,0,0.5,0,0.8`)
      await watch()
      await ada.ready()
      expect(await driver.getCurrentUrl()).not.toContain(token)
      const [red, green, blue] = await ada.colorAt([0, 0.5, 0.5])
      expect(red! > green! + 20 && green! > blue! + 20, `oak is ${[red, green, blue].join()}`).toBe(true)
    })

    await test.step('select, drag the gizmo, type a value and undo', async () => {
      await ada.drag(await ada.spot([-3, 0.5, 0.5]))
      await expect.poll(() => row('Crate').getAttribute('aria-selected')).toBe('true')
      const [[x, y], [end]] = [await ada.spot([-3, 0.5, 0]), await ada.spot([-2, 0.5, 0])]
      await ada.drag([x + 38, y], [x + 50, y], [end + 38, y])
      await expect.poll(place).toEqual([expect.closeTo(-2, 0), 0.5, 0])
      await ada.type('Translation X', '-4')
      await ada.type('Translation Z', '1,5')
      await expect.poll(place).toEqual([-4, 0.5, 1.5])
      await ada.press(Key.CONTROL, 'z')
      await expect.poll(place).toEqual([-4, 0.5, 0])
    })

    await test.step('a slider is one edit, even when it is let go beside its track', async () => {
      const slider = ada.labelled('Roughness slider')
      await driver.executeScript('arguments[0].scrollIntoView({ block: "center" })', slider)
      const { x, y, width, height } = await slider.getRect()
      await ada.drag([x + width - 6, y + height / 2], [x + width / 2, y], [x - 30, y - 40])
      await expect.poll(async () => (await server.find('yard', 'Oak', 'material'))?.roughness).toBe(0)
      await ada.press(Key.CONTROL, 'z')
      await expect.poll(() => ada.labelled('Roughness').getAttribute('value')).toBe('1')
    })

    await test.step('a second editor and this one see each other', async () => {
      const bo = await join('Bo', 'editor')
      expect(await bo.drawnAt('Crate')).toEqual([-4, 0.5, 0])
      await ada.labelled('Follow Bo')
      await ada.type('Translation Y', '1')
      await expect.poll(() => bo.drawnAt('Crate')).toEqual([-4, 1, 0])
      await bo.row('Shed').click()
      await bo.type('Name', 'Barn')
      await row('Barn')
      await bo.page.close()
    })

    await test.step('an image and a model come in from disk', async () => {
      const [image, model] = [joinPath(ada.folder, 'soot.png'), joinPath(ada.folder, 'Sign post.glb')]
      await writeFile(
        image,
        greyPng(4, 4, () => 0),
      )
      await writeFile(model, prop())
      await ada.choose('Choose an image', image)
      await expect.poll(async () => (await ada.colorAt([0, 0.5, 0.5]))[0]).toBeLessThan(70)
      await ada.labelled('Add').click()
      await ada.choose('From files', model)
      await row('Sign post')
      await saved()
    })

    await test.step('an edit made offline outlives a reload, and lands', async () => {
      await row('Crate').click()
      await ada.evaluate(async () => void (await navigator.serviceWorker.ready))
      await server.kill()
      await expect.poll(connection).toContain('Offline')
      await ada.type('Translation Y', '2')
      await expect
        .poll(() => ada.evaluate(() => window.setdress!.editor.session.outbox.hasUnstored.value))
        .toBe(false)
      await collect()
      await ada.reload()
      await watch()
      await expect.poll(connection).toContain('1 edit kept')
      await server.start()
      await saved()
      expect(await place()).toEqual([-4, 2, 0])
    })

    await test.step('play', async () => {
      const depth = () => ada.evaluate(() => window.setdress!.viewport.value!.walk.value?.character.feet.z)
      await ada.ready()
      await ada.evaluate(() => {
        window.setdress!.editor.camera.value = {
          position: [2, 2, 5.5],
          target: [2, 1, 0],
          field_of_view: 0.8,
        }
      })
      await ada.labelled('Play').click()
      await expect.poll(depth).toBeCloseTo(5.5)
      await driver.actions().keyDown('w').perform()
      await expect.poll(depth).toBeLessThan(5)
      await driver.actions().keyUp('w').perform()
      await ada.press(Key.ESCAPE)
      await expect.poll(depth).toBeNull()
    })

    await test.step("the level's own shader is drawn", async () => {
      const shader = await importShader(server, 'yard', 'green', GREEN)
      const stone = await server.find('yard', 'Stone', 'material')
      await server.edit('yard', [{ op: 'update', id: stone!.id, set: { shader } }])
      const greenness = async () => ada.colorAt([2, 0, -2]).then(([red, green]) => green! - red!)
      await expect.poll(greenness).toBeGreaterThan(50)
    })

    await test.step('a terrain is sculpted', async () => {
      const height = () =>
        ada.evaluate(() => {
          const [terrain] = window.setdress!.viewport.value!.scene.landscape.terrains.values()
          return terrain?.heightfield.heightAt(0, 0)
        })
      await ada.labelled('Add').click()
      await ada.labelled('Flat terrain').click()
      await expect.poll(height).toBe(0)
      await ada.ready()
      await ada.drag(await ada.spot([-10, 0, 0]), await ada.spot([10, 0, 0]))
      await expect.poll(height).toBeGreaterThan(0)
      await ada.ready()
    })

    await collect()
    expect(faults).toEqual([])
  })
}
