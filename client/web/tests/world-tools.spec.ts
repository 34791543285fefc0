import type { Vector } from '../src/api/types'
import { expect, test } from './fixtures'
import { Link } from './link'
import { ABOVE, add, forest, meadow } from './meadow'

test('colleagues see strokes as they are drawn, and not after they are given up', async ({
  server,
  join,
}) => {
  const { terrain, cube } = await meadow(server)
  const red = add('material', { base_color: [0.8, 0.01, 0.01, 1], metallic: 0 })
  await server.edit('yard', [
    red,
    add('layer', { name: 'Clay', parent: terrain, material: red.id }),
    add('scatter', { name: 'Wood', parent: terrain, sources: [cube], density: 0.05 }),
  ])
  const link = new Link()
  const [ada, ben] = [await join('Ada', 'editor', 'yard', link), await join('Ben', 'editor')]
  const giveUp = async () => {
    await ada.page.keyboard.press('Escape')
    await ada.page.mouse.up()
  }
  const trees = async () => Object.keys(await ben.instances()).length
  const isRed = async () => ben.colorAt([-25, 0, 0]).then(([red, green]) => red! > green!)
  for (const user of [ada, ben]) await user.look(...ABOVE)

  await ada.page.keyboard.press('3')
  await ada.brush([-20, 0, 0], [20, 0, 0])
  await expect(ben.page.getByText('Ada is painting Wood')).toBeVisible()
  await expect.poll(trees).toBeGreaterThan(20)
  await giveUp()
  await expect.poll(trees).toBe(0)
  await expect(ben.page.getByText('Ada is')).toHaveCount(0)

  await ada.page.keyboard.press('2')
  await ada.brush([-30, 0, 0], [-10, 0, 0])
  await expect.poll(isRed).toBe(true)
  await giveUp()
  await expect.poll(isRed).toBe(false)

  // Both in one tile.
  for (const user of [ada, ben]) await user.page.keyboard.press('1')
  for (const user of [ada, ben]) await user.type('Radius', '4')
  await ada.brush([10, 0, 10], [14, 0, 10])
  await ben.brush([30, 0, 10], [34, 0, 10])
  for (const user of [ada, ben]) {
    await expect.poll(() => Promise.all([user.height(12, 10), user.height(32, 10)])).toEqual([6, 6])
  }
  await ben.page.mouse.up()
  await ben.saved()

  // The past has no drafts in it.
  await ben.page.keyboard.press('w')
  await ben.page.keyboard.press('[')
  await expect.poll(() => ben.height(32, 10)).toBe(0)
  expect(await ben.height(12, 10)).toBe(0)
  await ben.button('Return to the present').click()
  await expect.poll(() => ben.height(12, 10)).toBe(6)

  await link.cut()
  await expect.poll(() => ben.height(12, 10)).toBe(0)
  expect([await ben.height(32, 10), await server.all('yard', 'stroke')]).toEqual([6, [expect.anything()]])
})

test('a tree that is dragged twice before the ground answers ends where it is let go', async ({
  server,
  join,
}) => {
  const { terrain, cube } = await meadow(server)
  await server.edit('yard', [forest(terrain, cube, { density: 0.002 })])
  const ada = await join('Ada', 'editor')
  const [[key, [x, , z]]] = Object.entries(await ada.instances()).filter(
    ([, [x, , z]]) => Math.hypot(x, z) < 60,
  ) as [[string, Vector]]
  await ada.look([x, 4, z + 9], [x, 0, z])
  await ada.page.mouse.click(...(await ada.spot([x, 0.2, z])))
  await expect(ada.field('Offset X')).toBeVisible()
  const { promise: answered, resolve: answer } = deferred()
  await ada.page.route(/\/world(\/draft)?(\?|$)/, (route) => answered.then(() => route.continue()))
  for (const metres of [2, 3]) {
    await ada.pull([x, 0, z], metres)
    await ada.release()
  }
  answer()
  await expect.poll(async () => (await ada.instances())[key]?.[0]).toBeCloseTo(x + 3, 0)
  await ada.ready()
  await ada.pull([x + 3, 0, z], -2)
  await ada.page.mouse.up()
  await expect.poll(async () => (await ada.instances())[key]?.[0]).toBeCloseTo(x + 1, 0)
})

function deferred() {
  let resolve = () => {}
  const promise = new Promise<void>((settle) => (resolve = settle))
  return { promise, resolve }
}

test('a new road shows, and Delete takes no more than its selected point', async ({ server, join }) => {
  await meadow(server)
  const ada = await join('Ada', 'editor')
  const { keyboard, mouse } = ada.page
  const points = async () =>
    (await server.all('yard', 'road')).map(({ path }) => Object.keys(path as object).length)
  const isGreen = async (z: number) => ada.colorAt([-15, 0, z]).then(([red, green]) => green! > red!)
  await ada.look(...ABOVE)
  await keyboard.press('4')
  for (const x of [-30, 0, 30]) await ada.stroke([x, 0, 0])
  await mouse.move(0, 0)
  expect([await isGreen(1.5), await isGreen(10)]).toEqual([false, true])

  await keyboard.press('Control+z')
  await expect.poll(points).toEqual([2])
  await expect(ada.page.getByRole('heading', { name: /^Point/ })).toHaveCount(0)
  await keyboard.press('Delete')
  await expect(ada.messages).toContainText('No point is selected')
  await ada.stroke([0, 0, 0])
  await keyboard.press('Delete')
  await expect(ada.messages).toContainText('A road needs two points')
  expect(await points()).toEqual([2])

  // The layer came with the road, in one step.
  await keyboard.press('Control+z')
  await expect.poll(points).toEqual([])
  expect(await server.all('yard', 'layer')).toHaveLength(1)

  await server.run('road', 'yard', 'Lane', '-p', '-40,0 40,0')
  await expect.poll(() => isGreen(1.5)).toBe(false)
  const lane = await server.find('yard', 'Lane', 'road')
  await server.edit('yard', [{ op: 'update', id: lane!.id, set: { layer: null } }])
  await expect.poll(() => isGreen(1.5)).toBe(true)
  await ada.button('Lane').click()
  await ada.button('Give it a surface').click()
  await expect.poll(() => isGreen(1.5)).toBe(false)
  expect(await server.all('yard', 'layer')).toHaveLength(2)
  await keyboard.press('Delete')
  await expect.poll(points).toEqual([])
})

test('a scatter says why it shows nothing, and is lifted by its height offset', async ({ server, join }) => {
  const { terrain, cube } = await meadow(server)
  await server.edit('yard', [
    add('scatter', { name: 'Wood', parent: terrain, sources: [cube], density: 0.05 }),
  ])
  const ada = await join('Ada', 'editor')
  const hint = ada.page.getByRole('note')
  const heights = async () => [...new Set(Object.values(await ada.instances()).map(([, y]) => y))]
  await ada.look(...ABOVE)
  await ada.page.keyboard.press('3')
  await ada.stroke([-20, 0, 0], [20, 0, 0])
  await ada.type('Height offset', '2')
  await expect.poll(heights).toEqual([2])
  await expect(hint).toHaveCount(0)
  await ada.type('Height offset', '-3')
  await expect(hint).toContainText('below the surface')
  await ada.button('Clear the offset').click()

  await ada.type('Min slope', '30')
  await ada.type('Max slope', '10')
  await expect(hint).toContainText('Min slope is more than Max slope, so nothing can grow')
  await ada.button('Swap them').click()
  await expect(ada.field('Min slope')).toHaveValue('10')
  await expect(hint).toContainText(/Without the slope rule, \d+ would/)
  await ada.type('Near roads', '5')
  await expect(hint).toContainText(/Without its rules, \d+ would/)
  await ada.button('Clear its rules').click()
  await expect.poll(heights).toEqual([0])

  for (const [min, max] of [
    ['Min height', 'Max height'],
    ['Min scale', 'Max scale'],
    ['Clear of roads', 'Near roads'],
  ] as const) {
    await ada.type(max, '2')
    await ada.type(min, '3')
    await expect(hint.first()).toContainText(`${min} is more than ${max}`)
    await ada.saved()
    for (let step = 0; step < 2; step++) await ada.page.keyboard.press('Control+z')
    await expect(hint).toHaveCount(0)
  }

  await ada.button('Hide Wood').click()
  await ada.button('Show it').click()
  await ada.type('Falloff', '0')
  await ada.type('Radius', '60')
  await ada.button('Erase').click()
  await ada.stroke([0, 0, 0])
  await expect(hint).toContainText('All that is painted is erased')
})

test('a duplicated terrain is worked on by itself, and a shared one says so', async ({ server, join }) => {
  const { terrain } = await meadow(server)
  await server.edit('yard', [{ op: 'update', id: terrain, set: { columns: 41, rows: 41 } }])
  const ada = await join('Ada', 'editor')
  const { keyboard } = ada.page
  const [hint, chosen] = [ada.page.getByRole('note'), ada.page.getByRole('combobox', { name: 'Terrain' })]
  const owners = async (kind: string) => {
    const names = new Map((await server.all('yard', 'terrain')).map(({ id, name }) => [id, name]))
    return (await server.all('yard', kind)).map(({ parent }) => names.get(parent!)).sort()
  }
  await ada.look([0, 110, 70], [0, 0, 0])
  await ada.row('Meadow').click()
  await keyboard.press('1')
  await ada.type('Radius', '4')
  await keyboard.press('Control+d')
  await expect(chosen.locator(':checked')).toHaveText('Meadow 2')
  await ada.ready()
  // It still lies exactly over its original.
  await ada.stroke([5, 0, 5])
  expect(await owners('stroke')).toEqual(['Meadow 2'])
  await expect(hint).toHaveCount(0)

  const twin = add('node', { name: 'Twin', terrain, translation: [42, 0, 0] })
  await server.edit('yard', [twin])
  await expect(ada.row('Twin')).toBeVisible()
  await keyboard.press('4')
  await ada.stroke([42, 0, 0])
  await expect(ada.messages).toContainText('The tools now work on Meadow.')
  await expect(hint).toContainText('Meadow and Twin share the terrain Meadow')
  for (const x of [32, 52]) await ada.stroke([x, 0, 0])
  await ada.stroke([52, 0, 0], [52, 0, 10])
  const [road] = await server.all('yard', 'road')
  expect((road!.path as Record<string, Vector>).a1).toEqual([10, 0, 10].map((it) => expect.closeTo(it, 0)))

  await keyboard.press('w')
  await ada.row('Twin').click()
  await expect(hint).toContainText('share the terrain')
  await ada.button('Give Twin its own copy').click()
  await expect(hint).toHaveCount(0)
  await keyboard.press('1')
  await ada.ready()
  await ada.stroke([42, 0, -12])
  expect([await owners('stroke'), await owners('road')]).toEqual([
    ['Meadow 2', 'Meadow 3'],
    ['Meadow', 'Meadow 3'],
  ])
})

test('the world opens without the server as it last was, though the link never dropped', async ({
  server,
  join,
}) => {
  await meadow(server)
  const ada = await join('Ada', 'editor')
  await ada.cached()
  await ada.look(...ABOVE)
  await ada.page.keyboard.press('1')
  await ada.stroke([20, 0, 20])
  const address = ada.page.url()
  await ada.page.waitForTimeout(3000)
  await ada.page.goto('about:blank')
  await server.kill()
  await ada.page.goto(address)
  await expect(ada.connection).toContainText('Offline')
  await expect.poll(() => ada.height(20, 20)).toBe(6)
})
