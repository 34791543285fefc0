import { parseNumber } from '../src/model/numbers'
import { prop, yard } from './gltf'
import { expect, test } from './fixtures'

const close = (numbers: number[]) => numbers.map((number) => expect.closeTo(number, 4) as unknown)

test('numbers are read as people type them, or refused by name', () => {
  const typed = ['1,5', ' 1.5 ', ',5', '−2', '1e3', '90°', '2 m', '1,250']
  expect(typed.map(parseNumber)).toEqual([1.5, 1.5, 0.5, -2, 1000, 90, 2, 1.25])
  for (const text of ['', '1,234.5', '1 2', '0x10', 'NaN', '1e39']) {
    expect(() => parseNumber(text)).toThrow(`“${text}” is not a number`)
  }
})

test('the inspector edits by the schema', async ({ server, join }) => {
  const node = (name: string, kind?: string) => server.find('yard', name, kind)
  const properties = { speed: { type: 'number', default: 2 } }
  await server.edit('yard', [{ op: 'add', kind: 'component_type', set: { name: 'door', properties } }])
  const extras = `{"op":"update","id":"${(await node('Crate'))?.id}","set":{"extras.serial":9007199254740993}}`
  await server.call('/levels/yard/edits', `{"commands":[${extras}]}`)
  const ada = await join('Ada', 'editor')

  await test.step("the level's own settings", async () => {
    await ada.type('Exposure', '1,25')
    await expect.poll(async () => (await server.call('/levels/yard')).text).toMatch(/"exposure": ?1.25/)
  })

  await test.step('many at once, each keeping its other axes', async () => {
    await ada.select('Crate', 'Barrel')
    await expect(ada.field('Translation X')).toHaveAttribute('placeholder', 'Mixed')
    await ada.type('Translation Z', '1,5')
    await ada.type('Rotation Y', '90')
    await ada.type('Scale X', 'wide')
    await expect(ada.page.getByRole('alert')).toContainText('“wide” is not a number')
    await ada.saved()
    const rotation = close([0, Math.SQRT1_2, 0, Math.SQRT1_2])
    expect(await node('Crate')).toMatchObject({ translation: [-3, 0.5, 1.5], rotation })
    expect(await node('Barrel')).toMatchObject({ translation: [0, 0.5, 1.5], rotation })
  })

  await test.step('colours are picked in sRGB and kept linear', async () => {
    await ada.field('Base color picker').fill('#ff8000')
    await expect
      .poll(async () => (await node('Oak', 'material'))?.base_color)
      .toEqual(close([1, 0.21586, 0, 1]))
  })

  await test.step('extras keep their exact numbers, and components have their declared fields', async () => {
    await ada.row('Crate').click()
    await expect(ada.field('serial')).toBeHidden()
    await ada.button('Advanced').click()
    await expect(ada.field('serial')).toHaveValue('9007199254740993')
    await ada.type('serial', '9007199254740995')
    await ada.menu('Add a component', 'Door')
    await expect(ada.field('Speed')).toHaveValue('2')
    await ada.type('Speed', '4')
    await ada.saved()
    expect((await server.call('/levels/yard')).text).toContain('9007199254740995')
    expect((await node('Crate'))?.components).toEqual({ door: { speed: 4 } })
    await ada.button('Advanced').click()
  })

  await test.step("an override on a prefab's part is marked, and can be reverted", async () => {
    await ada.row('Lantern').click()
    await ada.menu('Actions', 'Make a prefab')
    await expect(ada.field('Prefab')).toBeVisible()
    await ada.page.mouse.dblclick(...(await ada.spot([3.3, 2.3, 0.5])))
    await expect(ada.field('Mesh')).toBeVisible()
    await ada.type('Scale Y', '2')
    await ada.saved()
    expect((await server.objects('yard')).find(({ kind }) => kind === 'override')?.scale).toEqual([1, 2, 1])
    await expect(ada.page.locator('.overridden')).toHaveCount(1)
    await ada.button('Revert Scale').click()
    await ada.saved()
    await expect(ada.field('Scale Y')).toHaveValue('1')
    await expect(ada.page.locator('.overridden')).toHaveCount(0)
  })
})

test('the viewport and the outliner arrange a level', async ({ server, join }) => {
  const ada = await join('Ada', 'editor')
  const { mouse, keyboard } = ada.page
  const node = (name: string) => server.find('yard', name)

  await test.step('snapping, and Escape to give up a drag', async () => {
    await ada.row('Crate').click()
    await ada.pull([-3, 0.5, 0], 2)
    await keyboard.press('Escape')
    await mouse.up()
    expect(await ada.drawnAt('Crate')).toEqual([-3, 0.5, 0])
    await keyboard.press('s')
    await ada.pull([-3, 0.5, 0], 1.1)
    await mouse.up()
    await expect.poll(async () => (await node('Crate'))?.translation).toEqual([-2, 0.5, 0])
  })

  await test.step('scaling and turning write only their own field', async () => {
    await ada.row('Barrel').click()
    await keyboard.press('r')
    await ada.pull([0, 0.5, 0], 1)
    await mouse.up()
    await expect.poll(async () => (await node('Barrel'))?.scale?.[0]).toBeGreaterThan(1.5)
    await keyboard.press('e')
    await ada.pull([0, 0.5, 0], 1)
    await mouse.up()
    await expect.poll(async () => (await node('Barrel'))?.rotation?.[3]).toBeLessThan(0.999)
    expect((await node('Barrel'))?.translation).toEqual([0, 0.5, 0])
    await keyboard.press('q')
  })

  await test.step('drop to surface', async () => {
    await ada.row('Lantern').click()
    await keyboard.press('End')
    await expect.poll(async () => (await node('Lantern'))?.translation).toEqual(close([3, 0.5, 0]))
  })

  await test.step('box selection, group and duplicate', async () => {
    await mouse.move(...(await ada.spot([-3, 2, 0])))
    await mouse.down()
    await mouse.move(...(await ada.spot([1, 0.2, 0])), { steps: 2 })
    await mouse.up()
    await expect(ada.page.getByRole('treeitem', { selected: true })).toHaveText(['Crate', 'Barrel'])
    await keyboard.press('Control+g')
    await expect(ada.row('Group')).toHaveAttribute('aria-selected', 'true')
    await keyboard.press('Control+d')
    await expect(ada.row('Group')).toHaveCount(2)
    expect((await server.objects('yard')).filter(({ name }) => name === 'Crate')).toHaveLength(2)
  })

  await test.step('a drag in the outliner reparents and keeps the place', async () => {
    await ada.row('Lantern').dragTo(ada.row('Shed'))
    await expect
      .poll(() => node('Lantern'))
      .toMatchObject({ parent: (await node('Shed'))?.id, translation: close([3, 0.5, 4]) })
    await ada.row('Shed').hover()
    await ada.row('Shed').getByLabel('Hide').click()
    await ada.row('Shed').getByLabel('Lock').click()
    await expect(ada.row('Shed').getByLabel('Unlock')).toBeVisible()
    expect((await node('Shed'))?.visible).toBe(false)
    await ada.field('Search objects').fill('LANT')
    await expect(ada.page.getByRole('treeitem')).toHaveText(['Lantern'])
  })

  await test.step('the right button orbits, and flies with keys that are shortcuts otherwise', async () => {
    const camera = () => ada.page.evaluate(() => window.setdress!.editor.camera.value!)
    await mouse.move(400, 200)
    await mouse.down({ button: 'right' })
    await mouse.move(450, 200)
    await expect.poll(async () => (await camera()).position[0]).toBeLessThan(-1)
    expect((await camera()).target).toEqual([0, 0.5, 0])
    await keyboard.down('w')
    await expect.poll(async () => (await camera()).target[2]).toBeLessThan(0)
    await keyboard.up('w')
    await mouse.up({ button: 'right' })
    await expect(ada.button('Select')).toHaveAttribute('aria-pressed', 'true')
  })
})

test('files and assets are dropped in, across levels', async ({ server, join }) => {
  const ada = await join('Ada', 'editor', '')
  const [list, canvas] = [ada.page.getByRole('main'), ada.page.locator('canvas')]
  await expect(ada.page.locator('.card img')).toBeVisible()
  await ada.dropFiles(list, { 'broken.glb': Buffer.from('glTF and then nothing') })
  await expect(ada.messages.locator('.error')).toBeVisible()
  await server.import('kit', prop())

  // A level of that name is never overwritten.
  await ada.dropFiles(list, { 'yard.glb': yard() })
  await expect(ada.page.getByRole('heading', { level: 1 })).toHaveText('yard-2')
  await ada.ready()
  const named = async (name: string) => (await server.objects('yard-2')).filter((it) => it.name === name)

  await ada.field('Level to browse').selectOption('kit')
  await expect(ada.button('Pole').locator('img')).toBeVisible()
  await ada.dragTile('Pole', [2, 0, 4])
  await expect
    .poll(async () => (await server.find('yard-2', 'Pole'))?.translation?.map(Math.round))
    .toEqual([2, 0, 4])
  await ada.button('Materials').click()
  await ada.dragTile('Moss', [-3, 0.5, 0])
  await expect
    .poll(async () => (await named('Crate'))[0]?.materials)
    .toEqual({ 0: (await named('Moss'))[0]?.id })

  await ada.dropFiles(canvas, { 'Sign post.glb': prop() }, await ada.spot([-2, 0, 4]))
  await expect(ada.row('Sign post')).toHaveAttribute('aria-selected', 'true')
  await expect.poll(async () => (await ada.drawnAt('Sign post'))?.map(Math.round)).toEqual([-2, 0, 4])
  await ada.saved()
  expect((await named('Sign post')).map(({ kind }) => kind).sort()).toEqual(['node', 'prefab'])
})

test("a shader's properties are edited, and its error shows in the build panel", async ({ server, join }) => {
  const set = { name: 'toon', source: 'fn surface( {', properties: { bands: { type: 'number', default: 3 } } }
  const { created } = await server.edit('yard', [{ op: 'add', kind: 'shader', set }])
  const oak = () => server.find('yard', 'Oak', 'material')
  await server.edit('yard', [{ op: 'update', id: (await oak())?.id, set: { shader: created?.[0] } }])
  const ada = await join('Ada', 'editor')
  await ada.row('Crate').click()
  await expect(ada.field('Bands')).toHaveValue('3')
  await ada.type('Bands', '5')
  await expect.poll(async () => (await oak())?.values).toEqual({ bands: 5 })
  await ada.tab('Build')
  await expect(ada.page.getByRole('alert').first()).toContainText('toon')
})
