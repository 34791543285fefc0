import type { Locator } from '@playwright/test'
import { Euler, Quaternion } from 'three'
import type { Fields } from '../src/api/types'
import { degreesOf, isSameRotation, rotationOf } from '../src/model/angles'
import { expect } from './fixtures'
import { test } from './team'
import type { User } from './user'

const AXES = ['X', 'Y', 'Z']
const group = (user: User, label: string) =>
  user.page.getByRole('group', { name: `${label} field`, exact: true })

async function expectNumbers(user: User, label: string, numbers: number[]) {
  for (const [axis, number] of numbers.entries()) {
    await expect(user.field(`${label} ${AXES[axis]}`)).toHaveValue(String(number))
  }
}

function expectTurned(node: Fields | undefined, degrees: number[]) {
  const [x, y, z] = degrees.map((angle) => (angle * Math.PI) / 180)
  const wanted = new Quaternion().setFromEuler(new Euler(x, y, z, 'YXZ'))
  expect(wanted.angleTo(new Quaternion().fromArray(node!.rotation!).normalize())).toBeLessThan(1e-5)
}

/** Presses on a control, at this share of its width, and goes these pixels to the right without letting go. */
async function drag({ page }: User, control: Locator, share: number, ...pixels: number[]) {
  await control.scrollIntoViewIfNeeded()
  const box = (await control.boundingBox())!
  const [x, y] = [Math.round(box.x + box.width * share), box.y + box.height / 2]
  await page.mouse.move(x, y)
  await page.mouse.down()
  for (const by of pixels) await page.mouse.move(x + by, y)
}

async function addComponent(user: User, name: string) {
  await user.menu('Add a component', name)
  await user.saved()
}

test('a stored rotation reads as its smallest angles', () => {
  for (const degrees of [
    [180, 0, 0],
    [120, 30, 10],
    [0, 180, 0],
    [0, -135, 0],
    [0, 0, 180],
    [90, 45, 0],
    [-90, 0, 0],
  ]) {
    expect(degreesOf(rotationOf(degrees).map(Math.fround))).toEqual(degrees)
  }
  const angles = [-180, -100, -90, -1, 0, 45, 90, 120, 270]
  for (const degrees of angles.flatMap((x) => angles.flatMap((y) => angles.map((z) => [x, y, z])))) {
    const rotation = rotationOf(degrees).map(Math.fround)
    expect(isSameRotation(rotationOf(degreesOf(rotation)), rotation), degrees.join()).toBe(true)
  }
})

test('typed and dragged values land as they were meant', async ({ server, team }) => {
  const { ada, ids, bo } = team
  const { mouse, keyboard } = ada.page
  const [crate, oak] = [() => server.find('yard', 'Crate'), () => server.find('yard', 'Oak', 'material')]

  await test.step('angles stay as typed, for several objects and at gimbal lock', async () => {
    await ada.select('Crate', 'Barrel')
    for (const degrees of [
      [180, 0, 0],
      [120, 30, 10],
      [90, 30, 10],
      [360, 270, -200],
    ]) {
      for (const [axis, angle] of degrees.entries()) await ada.type(`Rotation ${AXES[axis]}`, String(angle))
      await ada.saved()
      await expectNumbers(ada, 'Rotation', degrees)
      expectTurned(await crate(), degrees)
      expectTurned(await server.find('yard', 'Barrel'), degrees)
    }
    await ada.row('Crate').click()
    await expectNumbers(ada, 'Rotation', [360, 270, -200])
    await keyboard.press('Control+z')
    await expectNumbers(ada, 'Rotation', [360, 270, 10])
    await bo({ op: 'update', id: ids.Crate, set: { rotation: [1, 0, 0, 0] } })
    await expectNumbers(ada, 'Rotation', [180, 0, 0])
    await drag(ada, group(ada, 'Rotation').locator('.grip.x'), 0.5, -100, -200)
    await mouse.up()
    await expectNumbers(ada, 'Rotation', [80, 0, 0])
  })

  await test.step('a value that is still being typed lands before the gizmo takes over', async () => {
    await ada.field('Translation Y').fill('1.5')
    await ada.pull([-3, 0.5, 0], 1)
    await ada.release()
    expect((await crate())?.translation).toEqual([expect.closeTo(-2, 0), 1.5, 0])
  })

  await test.step('Escape gives up a drag, and keeps the selection', async () => {
    await drag(ada, group(ada, 'Translation').locator('.grip.y'), 0.5, 50)
    await expect(ada.field('Translation Y')).toHaveValue('2')
    await keyboard.press('Escape')
    await mouse.move(1090, 300)
    await mouse.up()
    await expect(ada.field('Translation Y')).toHaveValue('1.5')
    expect((await team.at('Crate'))?.[1]).toBe(1.5)
    await drag(ada, ada.field('Roughness slider'), 0.95, -40)
    await expect(ada.field('Roughness')).not.toHaveValue('1')
    await keyboard.press('Escape')
    await mouse.up()
    await expect(ada.field('Roughness')).toHaveValue('1')
    await expect(ada.field('Roughness slider')).toHaveValue('1')
    expect((await oak())?.roughness).toBeUndefined()
  })

  await test.step('a slider that went away and back leaves nothing behind', async () => {
    await drag(ada, ada.field('Roughness slider'), 0.95, -40, 20)
    await mouse.up()
    await bo({ op: 'update', id: (await oak())!.id, set: { roughness: 0.5 } })
    await expect(ada.field('Roughness')).toHaveValue('0.5')
    await drag(ada, ada.field('Roughness slider'), 0.5, -100)
    await mouse.up()
    await expect.poll(async () => (await oak())?.roughness).toBe(0)
    await keyboard.press('ArrowRight')
    await expect.poll(async () => (await oak())?.roughness).toBe(0.01)
  })

  await test.step('Ctrl+Z works straight after each kind of control', async () => {
    const uses: [string, string, (control: Locator) => Promise<unknown>][] = [
      ['Roughness slider', 'roughness', (control) => control.press('End')],
      ['Alpha mode', 'alpha_mode', (control) => control.press('ArrowDown')],
      ['Double sided', 'double_sided', (control) => control.click()],
      ['Emissive picker', 'emissive', (control) => control.fill('#102030')],
      ['Metallic', 'metallic', () => ada.type('Metallic', '0.5')],
      [
        'Emissive strength',
        'emissive_strength',
        (control) => control.fill('2').then(() => control.press('Tab')),
      ],
      [
        'Base color alpha',
        'base_color',
        (control) => control.fill('0.5').then(() => control.press('Shift+Tab')),
      ],
    ]
    for (const [label, field, use] of uses) {
      const value = async () => (await oak())?.[field]
      const before = await value()
      await use(ada.field(label))
      await expect.poll(value, label).not.toEqual(before)
      await keyboard.press('Control+z')
      await expect.poll(value, label).toEqual(before)
    }
  })

  await test.step('a value that does not suit is turned down beside its field', async () => {
    await ada.type('Metallic', '7')
    await expect(group(ada, 'Metallic').getByRole('alert')).toHaveText('Metallic must be from 0 to 1.')
    await expect(ada.field('Metallic')).toHaveValue('0')
    await ada.type('Metallic', '1')
    await expect(ada.page.getByRole('alert')).toHaveCount(0)
    await ada.field('Material').focus()
    await ada.field('Material').selectOption({ label: 'None' })
    await expect(ada.page.getByRole('alert')).toHaveText(
      'Material comes from the mesh, so it can be emptied only there.',
    )
    await expect(ada.field('Material').locator('option:checked')).toHaveText('Oak')
  })

  await test.step('an unset UV scale is 1, 1', async () => {
    await ada.button('Advanced').click()
    await expectNumbers(ada, 'Base color UV scale', [1, 1])
    await ada.type('Base color UV scale X', '4')
    await ada.type('Base color UV rotation', '90')
    await ada.saved()
    expect((await oak())?.base_color_uv).toEqual({
      scale: [4, 1],
      rotation: expect.closeTo(Math.PI / 2, 5) as unknown,
    })
  })

  await test.step("a node's own parameter starts as its material has it", async () => {
    await ada.menu('Add a parameter', 'Roughness')
    await expect(ada.field('Roughness here')).toHaveValue('0.01')
    await ada.type('Roughness here', '0.5')
    await expect.poll(async () => (await crate())?.parameters).toEqual({ roughness: 0.5 })
  })
  expect(await team.conflicts()).toEqual([])
})

test('shapes, colliders, markers and prefabs are set up in the inspector', async ({ server, team }) => {
  const { ada, ids, bo } = team
  const node = (name: string) => server.find('yard', name)
  const source = async () => (await server.all('yard', 'node')).find(({ id }) => id === ids.Lantern)

  await test.step("a shape shows its own type's fields, and one material", async () => {
    await bo({ op: 'add', kind: 'node', set: { name: 'Stairs', shape: 'stairs', size: [2, 1, 3] } })
    await ada.row('Stairs').click()
    await expect(ada.field('Sides')).toBeHidden()
    await ada.type('Steps', '2.5')
    await expect(ada.page.getByRole('alert')).toHaveText('Steps must be a whole number.')
    await ada.type('Size Y', '4')
    await ada.field('Material').focus()
    await ada.field('Material').selectOption({ label: 'Stone' })
    await ada.type('Grid', '0.5')
    await expect.poll(async () => (await server.find('yard', 'Stone', 'material'))?.grid).toBe(0.5)
  })

  await test.step('a collider is fitted when it is added, gets another type, or is asked to', async () => {
    await ada.ready()
    await addComponent(ada, 'Box collider')
    expect(await node('Stairs')).toMatchObject({ collider_size: [2, 4, 3], collider_offset: [0, 2, 0] })
    await ada.page.getByRole('combobox', { name: 'Collider', exact: true }).selectOption('capsule')
    await expect(ada.field('Collider radius')).toHaveValue('1.5')
    await expect(ada.field('Collider size X')).toBeHidden()
    await ada.type('Size Y', '6')
    await ada.ready()
    await ada.button('Fit').click()
    await expect(ada.field('Collider height')).toHaveValue('6')
    await ada.button('Remove collider').click()
    await ada.saved()
    expect(Object.keys((await node('Stairs'))!).filter((name) => name.startsWith('collider'))).toEqual([])
  })

  await test.step('an empty node becomes a trigger volume and a spawn', async () => {
    await ada.row('Shed').click()
    await addComponent(ada, 'Trigger volume')
    await addComponent(ada, 'Spawn marker')
    expect(await node('Shed')).toMatchObject({ collider: 'box', trigger: true, marker: 'spawn' })
  })

  await test.step('an instance overrides nothing at first, and its collider fits the parts that a game draws', async () => {
    const guide = {
      name: 'Guide',
      parent: ids.Lantern,
      shape: 'box',
      translation: [0, 3, 0],
      editor_only: true,
    }
    const inherited = { gltf: { extensions: { STUDIO_note: {} } }, 'components.door.opens': ids.Lantern }
    const properties = { opens: { type: 'reference', kind: 'node' } }
    await bo({ op: 'add', kind: 'component_type', set: { name: 'door', properties } })
    await bo({ op: 'add', kind: 'node', set: guide }, { op: 'update', id: ids.Lantern, set: inherited })
    await bo({ op: 'make_prefab', id: ids.Lantern })
    await expect(ada.row('Lantern')).toHaveClass(/reused/)
    await ada.row('Lantern').click()
    await expect(ada.button('Apply to prefab')).toBeDisabled()
    await addComponent(ada, 'Box collider')
    await expectNumbers(ada, 'Collider size', [1, 1, 1])
  })

  await test.step('overrides are applied to the prefab: one field, a part, and a whole instance', async () => {
    const overridden = ada.page.locator('.overridden')
    const selectPart = async () => {
      await ada.page.mouse.dblclick(...(await ada.spot([3.3, 2.3, 0.5])))
      await expect(ada.page.getByText('Part of Lantern')).toBeVisible()
    }
    await ada.page.keyboard.press('q')
    await selectPart()
    await ada.type('Scale Y', '2')
    await ada.type('Name', 'Glass')
    await expect(overridden).toHaveCount(2)
    await ada.button('Apply Scale to prefab').click()
    await expect(overridden).toHaveCount(1)
    expect(await source()).toMatchObject({ scale: [1, 2, 1], name: 'Lantern' })
    await ada.button('Apply to prefab').click()
    await expect(overridden).toHaveCount(0)
    expect((await source())?.name).toBe('Glass')
    await ada.type('Scale X', '3')
    await ada.row('Lantern').click()
    await ada.button('Apply to prefab').click()
    await expect(ada.button('Apply to prefab')).toBeDisabled()
    expect((await source())?.scale).toEqual([3, 2, 1])
    await ada.button('Fit').click()
    await expectNumbers(ada, 'Collider size', [3, 2, 1])
  })

  await test.step('applying needs the server, and names what it had to leave', async () => {
    const instance = (await server.all('yard', 'node')).find(({ prefab }) => prefab)!.id
    const set = { name: 'Pane', 'components.door.opens': instance }
    await bo({ op: 'update', id: instance, part: [ids.Lantern], set })
    await expect(ada.button('Apply to prefab')).toBeEnabled()
    await team.offline()
    await expect(ada.button('Apply to prefab')).toBeDisabled()
    await team.online()
    await ada.button('Apply to prefab').click()
    await expect(ada.messages).toContainText('Applied all but the door opens of Pane, since')
    await ada.button('Edit prefab').click()
    await ada.edit('Pane', 'Scale Z', '4')
    await expect.poll(async () => (await source())?.scale).toEqual([3, 2, 4])
  })
  expect(await team.conflicts()).toEqual([])
})

test("a component's references are picked, in lists, structs and maps too", async ({ server, team }) => {
  const { ada, ids, bo } = team
  const target = { type: 'reference', kind: 'node' }
  const size = { type: 'vector', size: 2, default: [1, 1] }
  const properties = {
    opens: target,
    route: { type: 'list', of: target },
    lock: { type: 'struct', members: { key: target, size } },
    waves: { type: 'list', of: { type: 'struct', members: { at: target, count: { type: 'integer' } } } },
    exits: { type: 'map', of: target },
  }
  await bo({ op: 'add', kind: 'component_type', set: { name: 'door', properties } })
  await ada.row('Shed').click()
  await addComponent(ada, 'Door')
  const pick = async (label: string, row: string) => {
    await ada.button(`Pick ${label}`).click()
    await ada.row(row).click()
    await ada.saved()
  }

  await ada.button('Pick Opens').click()
  await ada.page.keyboard.press('Escape')
  await expect(ada.button('Pick Opens')).toHaveAttribute('aria-pressed', 'false')
  await ada.button('Pick Opens').click()
  await ada.page.mouse.click(...(await ada.spot([3, 2, 0.5])))
  await expect(ada.field('Opens').locator('option:checked')).toHaveText('Lantern')
  for (const row of ['Crate', 'Barrel', 'Lantern']) await pick('Route new', row)
  await ada.button('Remove Route 2').click()
  await pick('Lock key', 'Barrel')
  await ada.type('Lock size X', '3')
  await ada.button('Add to Waves').click()
  await pick('Waves 1 at', 'Crate')
  await ada.type('Waves 1 count', '5')
  await ada.type('New key of Exits', 'north')
  await pick('Exits north', 'Barrel')
  expect((await server.find('yard', 'Shed'))?.components).toEqual({
    door: {
      opens: ids.Lantern,
      route: [ids.Crate, ids.Lantern],
      lock: { key: ids.Barrel, size: [3, 1] },
      waves: [{ at: ids.Crate, count: 5 }],
      exits: { north: ids.Barrel },
    },
  })
  await ada.button('Go to Route 1').click()
  await expect(ada.row('Crate')).toHaveAttribute('aria-selected', 'true')
  expect(await team.conflicts()).toEqual([])
})
