import type { Values, Vector } from '../src/api/types'
import { expect, test } from './fixtures'
import { add, meadow } from './meadow'
import type { User } from './user'

const QUARTER_TURN = [0, Math.SQRT1_2, 0, Math.SQRT1_2]
/** Far enough apart that what is in one does not reach into the next. */
const LANE_METRES = 10
const END = -6

/** Plays from a spawn, holds W until the walker is stopped or past `END`, and says where that is. */
async function walkFrom(user: User, spawn: string): Promise<number[]> {
  const { keyboard } = user.page
  await user.row(spawn).click()
  await user.button('Play').click()
  await expect.poll(() => user.feet()).toBeDefined()
  await keyboard.down('w')
  await user.page.waitForFunction((end) => {
    const { feet, velocity } = window.setdress!.viewport.value!.walk.value!.character
    return feet.z < end || (feet.z < 2.9 && velocity.length() < 0.01)
  }, END)
  const [, y, z] = (await user.feet())!
  await keyboard.up('w')
  await keyboard.press('Escape')
  return [y!, Math.max(z!, END)]
}

test('a walker is stopped by each kind of collider, in place of what is drawn', async ({ server, join }) => {
  test.slow()
  const { terrain, cube } = await meadow(server)
  const wall = { mesh: cube, scale: [3, 6, 1] }
  const prefab = (name: string, ...nodes: Values[]) => {
    const root = add('prefab', { name })
    return {
      id: root.id,
      commands: [root, ...nodes.map((node) => add('node', { parent: root.id, ...node }))],
    }
  }
  const post = (x: number) => ({ mesh: cube, translation: [x, 0, 0], scale: [0.2, 6, 1] })
  const gate = prefab('Gate', post(-2), post(2))
  const pillar = prefab('Pillar', {
    mesh: cube,
    scale: [0.1, 0.1, 0.1],
    collider: 'box',
    collider_size: [30, 60, 20],
  })
  const ghost = prefab('Ghost', wall)
  const plane = add('mesh', {
    name: 'Unused',
    geometry: (await server.find('yard', 'Slab', 'mesh'))!.geometry,
  })
  // Each with where the walker's feet end: their height, and how far along.
  const lanes: Record<string, [Values, number, number]> = {
    'turned box': [{ collider: 'box', collider_size: [2, 4, 1], rotation: QUARTER_TURN }, 0, 1.3],
    'mirrored box': [{ collider: 'box', collider_offset: [0, 1, 1], scale: [2, 1, -2] }, 0, -0.7],
    'smaller box': [{ ...wall, collider: 'box', collider_size: [1, 1, 0.2] }, 0, 0.4],
    sphere: [{ collider: 'sphere', collider_radius: 1, collider_offset: [0, 1, 0] }, 0, 1.3],
    capsule: [{ collider: 'capsule', collider_height: 6 }, 0, 0.8],
    'open gate': [{ prefab: gate.id, collider: 'mesh' }, 0, END],
    'convex gate': [{ prefab: gate.id, collider: 'convex' }, 0, 0.8],
    'other mesh': [{ collider: 'mesh', collider_mesh: plane.id, scale: [0.2, 30, 0.25] }, 0, 1.8],
    'replaced parts': [{ prefab: ghost.id, collider: 'sphere', collider_offset: [3, 0, 0] }, 0, END],
    "part's collider": [{ prefab: pillar.id }, 0, 1.3],
    'two high steps': [{ shape: 'stairs', steps: 2, size: [2, 2, 3], translation: [0, 0, -1] }, 2, -2.5],
    'flat hull': [
      { shape: 'plane', collider: 'convex', size: [4, 1, 6], rotation: [Math.SQRT1_2, 0, 0, Math.SQRT1_2] },
      0,
      0.3,
    ],
    scattered: [{}, 0, NaN],
  }
  const at = (name: string, [x, y, z] = [0, 0, 0]): Vector => [
    x + LANE_METRES * Object.keys(lanes).indexOf(name),
    y,
    z,
  ]
  const wood = add('scatter', { parent: terrain, sources: [pillar.id], density: 4, spin: 0, seed: 1 })
  await server.edit('yard', [
    ...[gate, pillar, ghost].flatMap(({ commands }) => commands),
    plane,
    wood,
    add('stroke', { parent: wood.id, points: [at('scattered', [0, 0, -2])], radius: 0.6, hardness: 1 }),
    add('node', {
      name: 'Stop',
      shape: 'box',
      size: [2, 6, 1],
      translation: at('two high steps', [0, 0, -3.3]),
    }),
    ...Object.keys(lanes).map((name) =>
      add('node', { name, marker: 'spawn', translation: at(name, [0, 0, 3]) }),
    ),
    ...Object.entries(lanes).map(([name, [set]]) =>
      add('node', { ...set, name: 'Obstacle', translation: at(name, set.translation as Vector) }),
    ),
  ])
  const val = await join('Val', 'viewer')
  for (const [name, [, y, z]] of Object.entries(lanes).slice(0, -1)) {
    expect.soft(await walkFrom(val, name), name).toEqual([expect.closeTo(y, 1), expect.closeTo(z, 1)])
  }
  // What is drawn of them is lower than a step.
  expect((await walkFrom(val, 'scattered'))[1]).toBeGreaterThan(-1.3)
})

test('a walk starts at a spawn or the camera, and names the triggers that it is in', async ({
  server,
  join,
}) => {
  const nodes = await server.all('yard', 'node')
  const node = (name: string, translation: Vector, set: Values) => add('node', { name, translation, ...set })
  await server.edit('yard', [
    { op: 'delete', ids: nodes.map(({ id }) => id) },
    node('Floor', [0, -40.5, 0], { collider: 'box', collider_size: [60, 1, 60] }),
    node('Near', [2, -39, 10], { marker: 'spawn', rotation: QUARTER_TURN }),
    node('Far', [-20, -40, -20], { marker: 'spawn' }),
    node('Lost', [100, -40, 0], { marker: 'spawn' }),
    node('Hall', [2, -40, 10], { collider: 'sphere', collider_radius: 20, trigger: true }),
    node('Door', [-2, -40, 10], { shape: 'box', size: [2, 3, 4], collider: 'convex', trigger: true }),
  ])
  const val = await join('Val', 'viewer')
  const { keyboard } = val.page
  const triggers = val.page.getByRole('status', { name: 'Triggers' })
  await val.look([8, -38, 12], [8, -39, 0])
  await keyboard.press('Shift+P')
  await expect.poll(() => val.feet()).toEqual([2, -40, 10])
  await expect(triggers).toHaveText('Hall')
  const entered = expect(triggers).toContainText('Door')
  await keyboard.down('w')
  await val.page.waitForFunction(() => window.setdress!.viewport.value!.walk.value!.character.feet.x < -0.5)
  await keyboard.up('w')
  await entered
  await keyboard.down('w')
  await expect(triggers).toHaveText('Hall')
  await keyboard.up('w')
  expect((await val.feet())![0]).toBeLessThan(-3)
  await keyboard.press('r')
  await expect.poll(() => val.feet()).toEqual([2, -40, 10])

  await keyboard.press('c')
  await expect.poll(() => val.feet()).toEqual([8, -40, 12])
  await expect(val.button('From Near')).toBeVisible()
  await keyboard.press('Escape')
  await val.row('Far').click()
  await keyboard.press('Shift+P')
  await expect.poll(() => val.feet()).toEqual([-20, -40, -20])
  await expect(triggers).toHaveText('')
  await keyboard.press('Escape')
  await val.row('Lost').click()
  await keyboard.press('Shift+P')
  await expect(val.messages).toContainText('Lost has no floor')
  await expect.poll(() => val.feet()).toEqual([8, -40, 12])
})
