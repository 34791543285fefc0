import { readFile } from 'node:fs/promises'
import { add, meadow, plateau } from './meadow'
import { greyPng } from './png'
import { crash, expect, test } from './fixtures'

const ABOVE = [
  [0, 190, 130],
  [0, 0, 0],
] as const

test('a stroke shows as it is dragged, lands once, and only its author undoes it', async ({
  server,
  join,
}) => {
  const [ada, val] = [await join('Ada', 'editor'), await join('Val', 'viewer')]
  const strokes = () => server.all('yard', 'stroke')
  await ada.menu('Add', 'Flat terrain')
  await expect.poll(() => ada.height(0, 0)).toBe(0)
  await ada.ready()
  await ada.look(...ABOVE)
  await ada.type('Radius', '15')
  await ada.field('Height').fill('8')
  const fetched: string[] = []
  val.page.on('request', (request) => {
    if (request.url().endsWith('/world/data'))
      fetched.push(...(request.postDataJSON() as { hashes: string[] }).hashes)
  })

  await ada.brush([40, 0, 50], [70, 0, 50])
  await expect(ada.page.getByLabel('Brush', { exact: true }).locator('path').first()).toBeAttached()
  await expect.poll(() => ada.height(55, 50)).toBe(8)
  await expect.poll(() => val.height(65, 50)).toBe(8)
  expect(await strokes()).toEqual([])
  const drafted = fetched.length
  await ada.page.mouse.up()
  await expect.poll(strokes).toMatchObject([{ tool: 'raise', radius: 15, height: 8 }])
  await val.ready()
  expect(await val.height(55, 50)).toBe(8)
  // The draft had the one tile that the stroke changes.
  expect(fetched.length - drafted).toBeLessThan(2)

  await ada.brush([-60, 0, 0], [-40, 0, 0])
  await expect.poll(() => ada.height(-50, 0)).toBe(8)
  await ada.page.keyboard.press('Escape')
  await ada.page.mouse.up()
  await expect.poll(() => ada.height(-50, 0)).toBe(0)

  const [hill] = await strokes()
  await server.edit('yard', [
    add('stroke', { parent: hill!.parent, tool: 'raise', points: [[55, 0, 50]], height: 2 }),
  ])
  await expect.poll(() => ada.height(55, 50)).toBe(10)
  await ada.page.keyboard.press('Control+z')
  await expect.poll(() => ada.height(55, 50)).toBe(2)
  for (const height of [10, 8, 0]) {
    await val.page.keyboard.press('[')
    await expect.poll(() => val.height(55, 50)).toBe(height)
  }
  await val.page.keyboard.press('1')
  await expect(val.button('Sculpt')).toHaveCount(0)
  await expect(val.button('Raise')).toHaveCount(0)
})

test('the brushes lower, flatten, smooth, stamp an image and paint layers', async ({ server, join }) => {
  await meadow(server)
  const ada = await join('Ada', 'editor')
  const { keyboard } = ada.page
  await ada.look(...ABOVE)
  await keyboard.press('1')
  await ada.type('Falloff', '0')
  await keyboard.press('[')
  await expect(ada.field('Radius')).toHaveValue('16')
  await keyboard.down('Shift')
  await ada.stroke([-50, 0, 0])
  await keyboard.up('Shift')
  expect([await ada.height(-36, 0), await ada.height(-32, 0)]).toEqual([-6, 0])
  await ada.button('Smooth').click()
  await ada.stroke([-32, 0, 0])
  expect(await ada.height(-33, 0)).toBeLessThan(-0.5)
  await ada.button('Flatten').click()
  await ada.stroke([-50, 0, 40], [-50, 0, -30])
  expect(await ada.height(-50, 0)).toBe(0)

  await ada.button('Raise').click()
  await ada.choose('Brush from an image', 'notes.png', Buffer.from('no image'))
  await expect(ada.messages).toContainText(/notes.png: it is not a PNG/i)
  await ada.choose(
    'Brush from an image',
    'Half.png',
    greyPng(32, 32, (x) => Number(x < 16)),
  )
  await expect(ada.page.getByAltText('The brush')).toBeVisible()
  await ada.stroke([50, 0, 0])
  expect([await ada.height(44, 0), await ada.height(56, 0)]).toEqual([6, 0])

  await keyboard.press('2')
  await ada.button('Add a layer').click()
  await ada.type('Color', '#d01010')
  await ada.stroke([0, 0, -30], [0, 0, 30])
  await ada.page.mouse.move(0, 0)
  const isRed = async (x: number) => {
    const [red, green] = await ada.colorAt([x, 0, 10])
    return red! > green!
  }
  expect([await isRed(0), await isRed(20)]).toEqual([true, false])
  await ada.button('Make Dirt the base').click()
  await expect.poll(() => isRed(20)).toBe(true)
  await ada.button('Remove Dirt').click()
  await ada.saved()
  expect(await server.all('yard', 'layer')).toMatchObject([{ name: 'Grass' }])
  await expect.poll(() => isRed(0)).toBe(false)
  await ada.button('Materials').click()
  await ada.page.locator('.tile', { hasText: 'Oak' }).dragTo(ada.page.locator('canvas'))
  await expect(ada.page.getByRole('heading', { name: 'Layer · Oak' })).toBeVisible()
})

test("a lock on a terrain's node stops brushes, and a buried node drops up onto the ground", async ({
  server,
  join,
}) => {
  const { terrain, cube } = await meadow(server)
  const hill = plateau(terrain, 20, 5)
  await server.edit('yard', [hill, add('node', { name: 'Rock', mesh: cube })])
  const [ada, ben] = [await join('Ada', 'editor'), await join('Ben', 'editor')]
  await ben.row('Meadow').click()
  await ben.page.keyboard.press('l')
  await expect(ada.page.getByTitle('Locked by Ben')).toBeVisible()
  await ada.row('Rock').click()
  await ada.page.keyboard.press('End')
  await expect(ada.field('Translation Y')).toHaveValue('5.5')
  await ada.look(...ABOVE)
  await ada.page.keyboard.press('1')
  await ada.stroke([50, 0, 0])
  await expect(ada.messages).toContainText('Ben has Meadow locked')
})

test('the wheel zooms to the ground under the pointer, and not through it', async ({ server, join }) => {
  const { terrain } = await meadow(server)
  await server.edit('yard', [plateau(terrain, 90, 50)])
  const val = await join('Val', 'viewer')
  await val.look(...ABOVE)
  await val.page.mouse.move(...(await val.spot([0, 0, 0])))
  for (let turn = 0; turn < 10; turn++) await val.page.mouse.wheel(0, -400)
  const height = () => val.page.evaluate(() => window.setdress!.editor.camera.value!.position[1])
  await expect.poll(height).toBeLessThan(70)
  expect(await height()).toBeGreaterThan(50)
})

test('a heightmap that is exported and imported again gives the same heights', async ({ server, join }) => {
  const { terrain } = await meadow(server)
  const dab = (tool: string, x: number, height: number) =>
    add('stroke', { parent: terrain, tool, points: [[x, 0, 20]], radius: 30, height })
  await server.edit('yard', [dab('raise', 50, 40), dab('lower', -50, 7)])
  const ada = await join('Ada', 'editor')
  const heights = () => Promise.all([50, 65, 0, -50].map((x) => ada.height(x, 20)))
  const before = await heights()
  await ada.page.keyboard.press('1')
  const [download] = await Promise.all([
    ada.page.waitForEvent('download'),
    ada.button('Export heights').click(),
  ])
  await ada.choose('Import heights', 'hills.r16', Buffer.alloc(64))
  await expect(ada.messages).toContainText('“hills.r16” is not a PNG')
  const file = await readFile(await download.path())
  await server.edit('yard', [dab('raise', 0, 3)])
  await expect.poll(() => ada.height(0, 20)).toBe(3)
  await ada.choose('Import heights', 'Meadow.png', file)
  await expect.poll(() => server.all('yard', 'stroke')).toMatchObject([{ height: 3 }])
  await expect.poll(heights).toEqual(before.with(2, 3))
  await ada.menu('Terrain actions', 'Delete the terrain')
  await expect.poll(() => ada.height(0, 0)).toBeUndefined()

  await ada.choose('Terrain from a heightmap', download.suggestedFilename(), file)
  await expect.poll(heights).toEqual(before)
  expect(before).toEqual([40, expect.any(Number), 0, -7])
  expect(await server.all('yard', 'terrain')).toMatchObject([{ name: 'Meadow', columns: 257, rows: 257 }])
})

test('an import takes out a road that has moved, and yields to a colleague', async ({ server, join }) => {
  const { terrain } = await meadow(server)
  const path = (z: number) => ({ 'path.a0': [-60, 0, z], 'path.a1': [60, 0, z] })
  const hill = add('stroke', { parent: terrain, tool: 'raise', points: [[0, 0, 0]], radius: 30, height: 25 })
  const road = add('road', { parent: terrain, ...path(0) })
  await server.edit('yard', [hill, road])
  const ada = await join('Ada', 'editor')
  await expect.poll(() => ada.height(0, 0)).toBe(0)
  await ada.page.keyboard.press('1')
  const file = await readFile(await ada.download('Export heights'))
  const raiseTo = (height: number) => server.edit('yard', [{ op: 'update', id: hill.id, set: { height } }])
  await server.edit('yard', [{ op: 'update', id: road.id, set: path(80) }])
  await raiseTo(40)
  await ada.choose('Import heights', 'Meadow.png', file)
  await expect(ada.messages).toContainText('was held')
  await expect(ada.messages).not.toContainText('now has the heights')
  await expect.poll(() => ada.height(0, 0)).toBe(40)
  expect((await server.all('yard', 'terrain'))[0]).not.toHaveProperty('heightmap')

  await raiseTo(25)
  await ada.choose('Import heights', 'Meadow.png', file)
  await expect.poll(() => server.all('yard', 'stroke')).toEqual([])
  await expect.poll(() => ada.height(0, 0)).toBe(25)
})

test('a heightmap that says nothing of itself is asked about, and a cut-off one changes nothing', async ({
  server,
  join,
}) => {
  const { terrain } = await meadow(server)
  await server.edit('yard', [
    add('stroke', { parent: terrain, tool: 'raise', points: [[0, 0, 0]], radius: 30, height: 12 }),
  ])
  const ada = await join('Ada', 'editor')
  await ada.page.keyboard.press('1')
  const [dialog, half] = [ada.page.getByRole('dialog'), greyPng(64, 64, () => 0.5)]
  await ada.choose('Import heights', 'half.png', half)
  await expect(dialog).toContainText('An export of this terrain has 0,12 now')
  const answer = async (text: string) => {
    await dialog.getByRole('textbox').fill(text)
    await dialog.getByRole('textbox').press('Enter')
  }
  await answer('high')
  await expect(dialog).toContainText('Type two numbers')
  await answer('0,40')
  await ada.button('Keep them').click()
  await expect(ada.messages).toContainText('under 1 sculpting stroke')
  await expect.poll(() => ada.height(0, 0)).toBe(32)

  // The terrain has half.png now, with its range, so only the strokes are in question.
  const [good] = await server.all('yard', 'terrain')
  const slope = greyPng(64, 64, (x, y) => (x * y) / 4096)
  await ada.choose('Import heights', 'cut.png', slope.subarray(0, slope.length / 2))
  await expect(ada.page.getByText('cut off')).toBeVisible()
  expect(await server.all('yard', 'terrain')).toEqual([good])
  await expect.poll(() => ada.height(0, 0)).toBe(32)

  await ada.choose('Import heights', 'half.png', half)
  await ada.button('Remove them').click()
  await expect.poll(() => ada.height(0, 0)).toBe(20)
  await expect(ada.messages).toContainText('Meadow now has the heights of “half.png”.')
  await ada.choose('Import heights', 'half.png', half)
  await expect(ada.messages).toContainText('already, so nothing changed')
})

test('strokes made offline survive a reload, can be undone, and land once', async ({ server, join }) => {
  await meadow(server)
  const ada = await join('Ada', 'editor')
  await ada.cached()
  await crash(server, ada)
  await ada.look(...ABOVE)
  await ada.page.keyboard.press('1')
  for (const x of [-50, 50]) {
    await ada.brush([x, 0, 0], [x, 0, 30])
    await ada.page.mouse.up()
  }
  await expect(ada.page.locator('.guides .waiting')).toHaveCount(2)
  await ada.page.keyboard.press('Control+z')
  await ada.stored()
  await ada.page.reload()
  await expect(ada.connection).toContainText('1 edit kept')
  await expect.poll(() => ada.height(-50, 10)).toBe(0)

  await server.start()
  await expect.poll(() => ada.height(-50, 10)).toBe(6)
  expect(await server.all('yard', 'stroke')).toHaveLength(1)
})

test('ten thousand strokes add no row to the outliner, and few to any list', async ({ server, join }) => {
  const { terrain } = await meadow(server)
  const dab = (_: unknown, index: number) =>
    add('stroke', {
      parent: terrain,
      tool: 'raise',
      points: [[index % 100, 0, Math.floor(index / 100)]],
      radius: 0.5,
    })
  await server.edit('yard', Array.from({ length: 10_000 }, dab))
  const ada = await join('Ada', 'editor')
  await ada.page.keyboard.press('1')
  await expect(ada.page.getByRole('heading', { name: '10,000 strokes' })).toBeVisible()
  await expect(ada.page.getByRole('treeitem')).toHaveCount(1)
  await expect(ada.page.locator('.tile')).toHaveCount(2)
  const rows = ada.page.getByRole('list', { name: 'Strokes' }).getByRole('listitem')
  await expect(rows).toHaveCount(5)
  await rows.first().click()
  await ada.type('Stroke height', '3')
  await expect.poll(() => ada.height(99, 99)).toBe(3)
})
