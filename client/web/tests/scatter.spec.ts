import type { Vector } from '../src/api/types'
import { prop } from './gltf'
import { ABOVE, add, forest, meadow, plateau } from './meadow'
import { crash, expect, test } from './fixtures'

test('instances are painted, erased, ruled, and moved or removed one by one', async ({ server, join }) => {
  await meadow(server)
  const ada = await join('Ada', 'editor')
  const { keyboard, mouse } = ada.page
  const places = async () => Object.values(await ada.instances())
  await ada.look(...ABOVE)
  await keyboard.press('3')
  await ada.menu('Add a scatter', 'On the terrain')
  await ada.stroke([0, 0, 0])
  await expect(ada.messages).toContainText('a mesh or a prefab to scatter first')
  await ada.page
    .locator('.tile', { hasText: 'Cube' })
    .dragTo(ada.page.getByText('Drag meshes or prefabs here'))
  await ada.type('Seed', '1')
  await ada.type('Falloff', '0')
  await ada.stroke([-20, 0, 0], [20, 0, 0])
  expect((await places()).length).toBeGreaterThan(20)
  await keyboard.down('Shift')
  await ada.stroke([-20, 0, 0])
  await keyboard.up('Shift')
  expect((await places()).filter(([x, , z]) => Math.hypot(x + 20, z) < 10)).toEqual([])
  const painted = await ada.instances()
  await ada.type('Min height', '1')
  await expect.poll(places).toEqual([])
  await ada.type('Min height', '')
  await expect.poll(() => ada.instances()).toEqual(painted)

  const [[key, [x, , z]]] = Object.entries(painted).filter(([, [x]]) => x > 0) as [[string, Vector]]
  await keyboard.press('w')
  await ada.look([x, 4, z + 9], [x, 0, z])
  await mouse.click(...(await ada.spot([x, 0.2, z])))
  await expect(ada.page.getByRole('heading', { name: 'One of Scatter' })).toBeVisible()
  await ada.pull([x, 0, z], 2)
  await expect.poll(async () => (await ada.instances())[key]?.[0]).toBeCloseTo(x + 2, 0)
  expect(await server.all('yard', 'scatter')).toEqual([
    expect.not.objectContaining({ exceptions: expect.anything() }),
  ])
  await mouse.up()
  await expect(ada.field('Offset X')).toHaveValue(/^(1\.[89]|2)/)
  // Into the clearing that was erased before.
  await ada.type('Offset X', String(-20 - x))
  await expect.poll(async () => (await ada.instances())[key]?.[0]).toBeCloseTo(-20, 1)
  await keyboard.press('Delete')
  const others = Object.fromEntries(Object.entries(painted).filter(([other]) => other !== key))
  await expect.poll(() => ada.instances()).toEqual(others)
  for (let step = 0; step < 3; step++) await keyboard.press('Control+z')
  await expect.poll(() => ada.instances()).toEqual(painted)
  expect(await server.all('yard', 'node')).toHaveLength(1)
})

test('a prefab is scattered on any surface, and follows edits to the prefab', async ({ server, join }) => {
  const ada = await join('Ada', 'editor')
  await ada.dropFiles(
    ada.page.getByRole('region', { name: 'Viewport' }),
    { 'Pole.glb': prop() },
    await ada.spot([5, 0, -5]),
  )
  await expect(ada.row('Pole')).toHaveAttribute('aria-selected', 'true')
  await ada.page.keyboard.press('3')
  await ada.menu('Add a scatter', 'On any surface')
  await ada.type('Radius', '1')
  await ada.type('Density per m²', '3')
  await ada.stroke([-3, 0, 3], [3, 0, 3])
  const places = Object.values(await ada.instances())
  expect(places.length).toBeGreaterThan(10)
  expect(places.filter(([, y, z]) => Math.abs(y) > 0.01 || Math.abs(z - 3) > 1.1)).toEqual([])

  const parts = () =>
    ada.page.evaluate(
      () =>
        [...window.setdress!.viewport.value!.scene.landscape.scatters.values()][0]?.models[0]?.parts.length,
    )
  const pole = await server.find('yard', 'Pole', 'prefab')
  const cube = await server.find('yard', 'Cube', 'mesh')
  expect(await parts()).toBe(1)
  await server.edit('yard', [add('node', { parent: pole!.id, mesh: cube!.id })])
  await expect.poll(parts).toBe(2)
})

test('a road levels and clears as it is drawn and dragged, and far trees stay', async ({ server, join }) => {
  const { terrain, cube } = await meadow(server)
  await server.edit('yard', [forest(terrain, cube, { density: 0.02 })])
  const ada = await join('Ada', 'editor')
  const near = async (x: number, z: number) =>
    Object.values(await ada.instances()).filter(
      (place) => Math.abs(place[0] - x) < 25 && Math.abs(place[2] - z) < 2.5,
    )
  const far = async () => Object.entries(await ada.instances()).filter(([, [, , z]]) => Math.abs(z) > 40)
  const path = async () =>
    Object.entries((await server.all('yard', 'road'))[0]?.path as Record<string, Vector>)
      .sort(([first], [second]) => (first < second ? -1 : 1))
      .map(([, point]) => point.map((metres) => Math.round(metres) + 0))
  const before = await far()
  await ada.look(...ABOVE)
  await ada.page.keyboard.press('4')
  expect(await near(0, 0)).not.toEqual([])
  for (const x of [-30, 0, 30]) await ada.stroke([x, 0, 0])
  expect(await near(0, 0)).toEqual([])

  await ada.stroke([0, 0, 0], [0, 0, 20])
  expect(await near(0, 0)).not.toEqual([])
  expect(await far()).toEqual(before)
  await ada.type('Place Y', '3')
  await expect.poll(() => ada.height(0, 20)).toBe(3)
  await ada.page.keyboard.press('Delete')
  await ada.stroke([-10, 0, 0], [-10, 0, -10])
  expect(await path()).toEqual([
    [-30, 0, 0],
    [-10, 0, -10],
    [30, 0, 0],
  ])
  await ada.page.keyboard.press('Escape')
  for (const z of [-20, 20]) await ada.stroke([20, 0, z])
  expect(await server.all('yard', 'road')).toHaveLength(2)
})

test('points that are added and moved offline show at once and land in order', async ({ server, join }) => {
  await meadow(server)
  const ada = await join('Ada', 'editor')
  await ada.look(...ABOVE)
  await ada.page.keyboard.press('4')
  await crash(server, ada)
  const drag = async (from: number, to = from) => {
    await ada.brush([from, 0, 0], [to, 0, 0])
    await ada.page.mouse.up()
  }
  for (const x of [-30, -15, 0, 30, 15]) await drag(x)
  await drag(15, 20)
  await expect(ada.page.getByRole('heading', { name: 'Point 4 of 5' })).toBeVisible()

  await server.start()
  await ada.saved()
  const path = Object.entries((await server.all('yard', 'road'))[0]?.path as Record<string, Vector>).sort()
  expect(path.map(([, [x]]) => Math.round(x) + 0)).toEqual([-30, -15, 0, 20, 30])
  await expect(ada.page.getByRole('heading', { name: 'Point 4 of 5' })).toBeVisible()
})

test('a walker stands on the terrain, and is stopped by solid instances only', async ({ server, join }) => {
  const { terrain, cube } = await meadow(server)
  const hedge = (z: number, solid: boolean) => {
    const scatter = add('scatter', {
      parent: terrain,
      sources: [cube],
      density: 2,
      min_scale: 3,
      max_scale: 3,
      spin: 0,
      seed: 1,
      solid,
    })
    return [
      scatter,
      add('stroke', {
        parent: scatter.id,
        points: [
          [-2, 0, z],
          [2, 0, z],
        ],
        radius: 1,
        hardness: 1,
      }),
    ]
  }
  const hill = plateau(terrain, 40, 5)
  await server.edit('yard', [hill, ...hedge(5, false), ...hedge(-2, true)])
  const val = await join('Val', 'viewer')
  await val.look([0, 7, 9], [0, 6, 0])
  await val.button('Play').click()
  await expect.poll(() => val.feet()).toEqual([0, 5, 9])
  await server.edit('yard', [{ op: 'delete', id: hill.id }])
  await val.page.keyboard.down('w')
  await val.page.waitForFunction(() => {
    const { feet, velocity } = window.setdress!.viewport.value!.walk.value!.character
    return feet.z < 2 && Math.abs(velocity.z) < 0.01
  })
  const [, y, z] = (await val.feet())!
  expect([y, z! > -1]).toEqual([5, true])
  await val.page.keyboard.press('Escape')
  await expect.poll(() => val.height(0, 0)).toBe(0)
})
