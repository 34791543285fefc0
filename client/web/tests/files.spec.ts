import type { Route } from '@playwright/test'
import type { Id, LevelInfo, Vector } from '../src/api/types'
import { MAX_LAYERS } from '../src/api/world'
import { dragIn, onDisk, writeFiles } from './disk'
import { crash, expect, test } from './fixtures'
import { kitPiece } from './gltf'
import { Link } from './link'
import { add } from './meadow'
import { greyPng } from './png'
import type { Server } from './server'
import type { User } from './user'

const grey = (shade: number) => greyPng(4, 4, () => shade)

const piece = (name: string, height = 1) =>
  kitPiece(name, 'Textures%2Fcolor map.png', height, { remark: 'none' })

const names = async (server: Server, level: string, kind: string) =>
  (await server.all(level, kind)).map(({ name }) => name).sort()

const revision = async (server: Server) => (await server.call<LevelInfo>('/levels/yard/info')).value.revision

async function choosePath(user: User, button: string, path: string) {
  const [chooser] = await Promise.all([user.page.waitForEvent('filechooser'), user.button(button).click()])
  await chooser.setFiles(onDisk(path))
}

test('a kit comes in as a folder or as loose files, each time as one step', async ({ server, join }) => {
  await writeFiles({
    'town/Wall.glb': piece('Wall'),
    'town/Door.glb': piece('Door', 2),
    'town/Broken.glb': 'glTF and then nothing',
    'town/License.txt': 'CC0',
    'town/Textures/color map.png': grey(0.9),
    'more/Roof.glb': piece('Roof'),
  })
  const link = new Link()
  const ada = await join('Ada', 'editor', '', link)

  await test.step('a folder makes a level of prefabs that share their atlas', async () => {
    await dragIn(ada, ada.page.locator('footer'), 'town')
    await expect(ada.messages.locator('.error')).toContainText('town/Broken.glb')
    const summary = ada.messages.locator('.message:not(.error)')
    await expect(summary).toContainText('Imported 2 files. Skipped 1 file')
    await ada.button('Details').click()
    await expect(summary).toContainText(/town\/License.txt.*"remark" is not kept/)
    await expect(ada.page.getByRole('heading', { level: 1 })).toHaveText('town')
    expect(await names(server, 'town', 'prefab')).toEqual(['Door', 'Wall'])
    expect(await names(server, 'town', 'texture')).toEqual(['color map'])
  })

  await ada.page.evaluate(() => (location.hash = 'level=yard&camera=0,4,11,0,0.5,0,0.8'))
  await expect(ada.row('Crate')).toBeVisible()
  await ada.ready()

  await test.step('loose files are placed where they fall, on the grid', async () => {
    await ada.page.keyboard.press('s')
    await dragIn(ada, await ada.spot([-2.1, 0, 2.9]), 'more/Roof.glb', 'town/Textures/color map.png')
    await expect(ada.row('Roof')).toHaveAttribute('aria-selected', 'true')
    expect((await server.find('yard', 'Roof'))?.translation).toEqual([-2, 0, 3])
    expect(await revision(server)).toBe(2)
    await ada.page.keyboard.press('Control+z')
    await expect(ada.row('Roof')).toBeHidden()
    expect(await names(server, 'yard', 'texture')).toEqual([])
  })

  await test.step('a kit goes to the shelf, and a changed file updates its prefab', async () => {
    await ada.button('Textures').click()
    await dragIn(ada, await ada.spot([0, 0, 3]), 'town')
    await expect(ada.tile('Wall')).toHaveAttribute('aria-pressed', 'true')
    await expect(ada.row('Wall')).toBeHidden()
    await writeFiles({ 'town/Wall.glb': piece('Wall', 3) })
    await choosePath(ada, 'Import a folder', 'town')
    await expect(ada.messages).toContainText('Updated Wall.glb. Door.glb brought nothing new.')
    expect(await names(server, 'yard', 'prefab')).toEqual(['Door', 'Wall'])
    expect(await revision(server)).toBe(5)
  })

  await test.step('rows take files, prefabs and materials', async () => {
    const shed = (await server.find('yard', 'Shed'))!.id
    await dragIn(ada, ada.row('Shed'), 'more/Roof.glb', 'town/Textures/color map.png')
    await expect.poll(async () => (await server.find('yard', 'Roof'))?.parent).toBe(shed)
    await ada.tile('Door').dragTo(ada.row('Shed'))
    await expect.poll(async () => (await server.find('yard', 'Door'))?.parent).toBe(shed)
    await ada.button('Materials').click()
    await ada.tile('Oak').dragTo(ada.row('Shed'))
    const oak = { 0: (await server.find('yard', 'Oak', 'material'))!.id }
    const overrides = async () => (await server.all('yard', 'override')).map(({ materials }) => materials)
    await expect.poll(overrides).toEqual([oak, oak])
    await dragIn(ada, ada.row('Door'), 'town/Textures/color map.png')
    await expect.poll(overrides).not.toEqual([oak, oak])
    expect(await overrides()).toContainEqual(oak)
    expect(await names(server, 'yard', 'texture')).toEqual(['color map'])
  })

  await test.step('a drop waits for earlier edits, and leaves the tool that was taken meanwhile', async () => {
    await ada.row('Barrel').click()
    const release = link.delay()
    await ada.type('Name', 'Cask')
    await dragIn(ada, ada.row('Crate'), 'more/Roof.glb', 'town/Textures/color map.png')
    await ada.page.evaluate(() => window.setdress!.editor.setTool('sculpt'))
    release()
    const roofs = async () => (await names(server, 'yard', 'node')).filter((name) => name === 'Roof')
    await expect.poll(roofs).toHaveLength(2)
    await expect(ada.messages).not.toContainText('Importing')
    await ada.page.evaluate(() => window.setdress!.editor.session.caughtUp())
    expect(await ada.page.evaluate(() => window.setdress!.editor.tool.value)).toBe('sculpt')
    await expect(ada.row('Cask')).toHaveAttribute('aria-selected', 'true')
    await ada.button('Undo').click()
    await expect.poll(roofs).toHaveLength(1)
    expect(await names(server, 'yard', 'node')).toContain('Cask')
    await ada.page.keyboard.press('w')
  })

  await test.step('a tile follows what it shows, is renamed, and opens its prefab', async () => {
    await ada.button('Models').click()
    const picture = ada.tile('Wall').locator('img')
    const changesAfter = async (name: string, kind: string, set: Record<string, unknown>) => {
      const before = (await picture.getAttribute('src'))!
      await server.edit('yard', [{ op: 'update', id: (await server.find('yard', name, kind))!.id, set }])
      await expect(picture).not.toHaveAttribute('src', before)
    }
    await changesAfter('Wall body', 'node', { scale: [3, 1, 1] })
    const image = await server.upload('yard', grey(0.1))
    await changesAfter('color map', 'texture', { image })

    await ada.tile('Wall').click()
    await ada.page.keyboard.press('F2')
    await ada.type('New name', 'Rampart')
    await ada.tile('Rampart').hover()
    await ada.button('Edit prefab Rampart').click()
    await expect(ada.row('Wall body')).toBeVisible()
    await expect(ada.row('Crate')).toBeHidden()
    await dragIn(ada, ada.page.locator('canvas'), 'more/Roof.glb', 'town/Textures/color map.png')
    const rampart = (await server.find('yard', 'Rampart', 'prefab'))!.id
    await expect(ada.row('Roof')).toBeVisible()
    expect((await server.all('yard', 'node')).filter(({ parent }) => parent === rampart)).toHaveLength(2)
  })
})

test('an image paints what it is dropped on, and nothing else', async ({ server, join }) => {
  await writeFiles({ 'coal.png': grey(0), 'chalk.png': grey(1), 'ash.png': grey(0.5), 'notes.png': 'text' })
  const set = { name: 'Block', shape: 'box', translation: [3, 0, 2] }
  await server.edit('yard', [{ op: 'add', kind: 'node', set }])
  const ada = await join('Ada', 'editor')
  const [crate, barrel]: [Vector, Vector] = [
    [-3, 0.5, 0.5],
    [0, 0.5, 0.5],
  ]
  const byId = async (id: unknown) =>
    (await server.objects('yard')).find((object) => object.id === (id as Id))
  const materialOf = async (node: string) => byId((await server.find('yard', node))?.materials?.[0])
  const textureOf = async (material: string, field = 'base_color_texture') =>
    (await byId((await server.find('yard', material, 'material'))?.[field]))?.name

  await test.step('one object in the viewport', async () => {
    const oak = await ada.colorAt(barrel)
    await dragIn(ada, await ada.spot(crate), 'coal.png')
    await expect.poll(async () => (await ada.colorAt(crate))[0]).toBeLessThan(oak[0]! / 2)
    expect(await ada.colorAt(barrel)).toEqual(oak)
    expect(await materialOf('Crate')).toMatchObject({ name: 'coal', base_color: [1, 1, 1, 1] })
    expect(await revision(server)).toBe(3)
    // Its material is now its own.
    await dragIn(ada, await ada.spot(crate), 'chalk.png')
    await expect.poll(() => textureOf('coal')).toBe('chalk')
    await ada.page.keyboard.press('Control+z')
    await ada.page.keyboard.press('Control+z')
    await expect.poll(() => names(server, 'yard', 'material')).toEqual(['Oak', 'Stone'])
    expect(await names(server, 'yard', 'texture')).toEqual([])
  })

  await test.step('the row of a shape with no material', async () => {
    await dragIn(ada, ada.row('Block'), 'chalk.png')
    await expect.poll(async () => (await materialOf('Block'))?.metallic).toBe(0)
    expect(await textureOf('chalk')).toBe('chalk')
    // The file is saved again, and dropped on the shape itself.
    await writeFiles({ 'chalk.png': grey(0.9) })
    await dragIn(ada, await ada.spot([3, 0.5, 2.5]), 'chalk.png')
    await expect(ada.messages).toContainText('Updated chalk.png')
  })

  await test.step('the shelf, and from there an object', async () => {
    await dragIn(ada, ada.button('Textures'), 'ash.png', 'notes.png')
    await expect(ada.messages.locator('.error')).toContainText('notes.png: it is not a PNG')
    await expect(ada.tile('ash').locator('img')).toBeVisible()
    await ada.tile('ash').dragTo(ada.row('Barrel'))
    await expect.poll(async () => (await materialOf('Barrel'))?.name).toBe('ash')
    expect(await textureOf('Oak')).toBeUndefined()
  })

  await test.step("a material's tile, field and button", async () => {
    await ada.button('Materials').click()
    await dragIn(ada, ada.tile('Stone'), 'ash.png')
    await expect.poll(() => textureOf('Stone')).toBe('ash')
    await ada.tile('Oak').click()
    const field = ada.page
      .getByRole('tabpanel')
      .locator('.reference', { has: ada.field('Base color texture') })
    await dragIn(ada, field, 'coal.png')
    await expect.poll(() => textureOf('Oak')).toBe('coal')
    const chooser = ada.page.waitForEvent('filechooser')
    await field.getByRole('button', { name: 'Choose an image' }).click()
    await (await chooser).setFiles(onDisk('chalk.png'))
    await expect.poll(() => textureOf('Oak')).toBe('chalk')
    expect(await names(server, 'yard', 'texture')).toEqual(['ash', 'chalk', 'coal'])
  })

  await test.step("a texture's image is replaced, but not by what is none", async () => {
    await ada.button('Textures').click()
    await ada.tile('ash').click()
    const imageOf = async (name: string) => (await server.find('yard', name, 'texture'))?.image
    await writeFiles({ 'cut.png': grey(1).subarray(0, 40) })
    await choosePath(ada, 'Replace the image', 'cut.png')
    await expect(ada.messages).toContainText(/cut.png: it cannot be read/i)
    await choosePath(ada, 'Replace the image', 'coal.png')
    await expect.poll(() => imageOf('ash')).toBe(await imageOf('coal'))
  })

  await test.step("a colleague's image that came during the upload is not replaced", async () => {
    const ash = await server.find('yard', 'ash', 'texture')
    const chalk = await server.find('yard', 'chalk', 'texture')
    const meanwhile = async (route: Route) => {
      const { revision } = await server.edit('yard', [
        { op: 'update', id: ash!.id, set: { image: chalk!.image } },
      ])
      await ada.page.waitForFunction((to) => window.setdress!.editor.session.revision.value === to, revision)
      await route.continue()
    }
    await ada.page.route('**/images?*', meanwhile, { times: 1 })
    await choosePath(ada, 'Replace the image', 'ash.png')
    await expect(ada.messages).toContainText('Your change to the image of ash was held')
    expect((await byId(ash!.id))?.image).toBe(chalk!.image)
  })

  await test.step('a terrain gets a layer, until it has all that it may', async () => {
    await server.run('terrain', 'create', 'yard', 'Meadow', '--size', '9')
    await dragIn(ada, ada.row('Meadow'), 'coal.png')
    await expect.poll(() => names(server, 'yard', 'layer')).toContain('coal')
    await ada.page.keyboard.press('2')
    await ada.page.getByLabel('Layers').getByText('coal').first().click()
    await choosePath(ada, 'Texture from an image', 'chalk.png')
    await expect.poll(() => textureOf('coal')).toBe('chalk')
    const layers = await server.all('yard', 'layer')
    const more = Array.from({ length: MAX_LAYERS - layers.length }, () =>
      add('layer', { parent: layers[0]!.parent }),
    )
    await server.edit('yard', more)
    await expect(ada.button('Add a layer')).toBeDisabled()
    await dragIn(ada, ada.row('Meadow'), 'coal.png')
    await expect(ada.messages).toContainText('A terrain has at most 16 layers.')
  })
})

test('the list starts an empty level, and shows unsent edits with the server or without', async ({
  server,
  join,
}) => {
  await server.close()
  await server.start()
  const ada = await join('Ada', 'editor', '')
  await ada.type('Name of your first level', 'first')
  await ada.ready()
  await ada.cached()
  await crash(server, ada)
  await ada.menu('Add', 'Empty node')
  await ada.page.getByRole('link', { name: 'Levels' }).click()
  const card = ada.page.getByRole('link', { name: /^first/ })
  await expect(card).toContainText('1 unsent edit')
  await server.start()
  await ada.button('Try again').click()
  await expect(card).toContainText(/1 unsent edit.*Ada/)
  await card.click()
  await expect.poll(() => names(server, 'first', 'node')).toEqual(['Empty'])
})
