// Each edit says which revision its author saw, so that it lands where they meant and spares what they had not seen.

import { expect } from './fixtures'
import { test } from './team'

test('a queued edit keeps its base through a reload, and in a second tab', async ({ server, team }) => {
  const { ada, link, ids, bo } = team
  const { revision } = await bo({ op: 'update', id: ids.Lantern, set: { name: 'Lamp' } })
  await expect(ada.row('Lamp')).toBeVisible()
  await team.offline()
  await bo({ op: 'add', kind: 'node', set: { name: 'Jar', parent: ids.Shed } })
  await ada.delete('Shed')
  await team.reload()
  await ada.edit('Crate', 'Name', 'Box')
  await expect(ada.connection).toContainText('2 edits kept')

  const second = await ada.openTab(`${server.url}/#level=yard`)
  await expect(second.connection).toContainText('2 edits kept')
  await team.online()
  await second.saved()
  expect(new Set(link.edits.map(({ base }) => base))).toEqual(new Set([revision]))
  expect(await team.conflicts()).toMatchObject([{ name: 'Shed', field: 'deleted' }])
  expect(await server.find('yard', 'Box')).toBeDefined()
  expect(await server.find('yard', 'Jar')).toBeDefined()
})

test('the base moves on past an edit that was held whole', async ({ team }) => {
  const { ada, link, ids, bo } = team
  await ada.row('Crate').click()
  await ada.page.keyboard.press('F2')
  await ada.field('New name').fill('Box')
  const { revision } = await bo({ op: 'update', id: ids.Crate, set: { name: 'Chest' } })
  await expect(ada.row('Chest')).toBeVisible()
  await ada.field('New name').press('Enter')
  await expect(ada.messages).toContainText('Your change to the name of Chest was held: Bo has changed it.')
  await ada.type('Translation X', '1')
  await ada.saved()
  expect(link.edits).toMatchObject([
    { base: revision - 1 },
    { base: revision + 1, commands: [{ expect: { parent: null } }] },
  ])
})

test('nodes that are grouped and then moved offline end where they were put', async ({ server, team }) => {
  const { ada, ids, bo, at } = team
  await team.offline()
  await bo({ op: 'update', id: ids.Lantern, set: { name: 'Lamp' } })
  await ada.select('Crate', 'Barrel')
  await ada.page.keyboard.press('Control+g')
  await ada.type('Translation Z', '2')
  await ada.button('Expand').click()
  await ada.edit('Crate', 'Translation X', '-2.5')
  await team.reload()
  await ada.button('Expand').click()
  await ada.edit('Crate', 'Translation Y', '0.5')
  await team.online()
  expect(await at('Crate')).toEqual([-4, 1, 2])
  expect(await at('Barrel')).toEqual([0, 0.5, 2])
  expect((await server.find('yard', 'Crate'))?.parent).toBe((await server.find('yard', 'Group'))!.id)
  expect(await team.conflicts()).toEqual([])
})

test('a drag during which a colleague reparents the node ends where the pointer left it', async ({
  server,
  team,
}) => {
  const { ada, ids, bo, at } = team
  await bo({
    op: 'update',
    id: ids.Shed,
    set: { rotation: [0, Math.SQRT1_2, 0, Math.SQRT1_2], scale: [2, 2, 2] },
  })
  await ada.row('Crate').click()
  await ada.pull([-3, 0.5, 0], 2)
  const left = await at('Crate')
  expect(left?.[0]).toBeCloseTo(-1, 0)
  // The drag's lock ends with its connection.
  await team.offline()
  await expect.poll(async () => (await server.call('/levels/yard/locks')).value).toEqual([])
  expect((await bo({ op: 'reparent', id: ids.Crate, parent: ids.Shed })).held).toEqual([])
  await team.online()
  await expect(ada.row('Shed')).toHaveAttribute('aria-expanded')
  expect(await at('Crate')).toEqual(left)
  await ada.page.mouse.up()
  await expect.poll(() => team.link.edits).toHaveLength(1)
  await ada.saved()
  expect(await at('Crate')).toEqual(left)
  expect((await server.find('yard', 'Crate'))?.parent).toBe(ids.Shed)
  expect(await team.conflicts()).toEqual([])
})

test('a number that is dragged while a colleague groups the node keeps its meaning', async ({ team }) => {
  const { ada, ids, bo, at } = team
  await ada.row('Crate').click()
  const grip = ada.page.getByRole('group', { name: 'Translation field' }).locator('.grip.x')
  const { x, y } = (await grip.boundingBox())!
  await ada.page.mouse.move(x + 3, y + 5)
  await ada.page.mouse.down()
  await ada.page.mouse.move(x + 53, y + 5)
  await bo({ op: 'group', ids: [ids.Crate, ids.Lantern] })
  await expect(ada.row('Group')).toBeVisible()
  await ada.page.mouse.move(x + 103, y + 5)
  expect(await at('Crate')).toEqual([-2, 0.5, 0])
  await ada.page.mouse.up()
  await expect.poll(() => team.link.edits).toHaveLength(1)
  await ada.saved()
  expect(await at('Crate')).toEqual([-2, 0.5, 0])
  expect(await team.conflicts()).toEqual([])
})

test('a waiting move never shows in the space of a new parent, and is not built on', async ({ team }) => {
  const { ada, link, ids, bo, at } = team
  await ada.row('Crate').click()
  await team.offline()
  await ada.type('Translation X', '-5')
  await bo({ op: 'reparent', id: ids.Crate, parent: ids.Shed })
  const deliver = link.delay()
  link.mend()
  await expect(ada.connection).toHaveText('Saving')
  expect(await at('Crate')).toEqual([-3, 0.5, 0])
  await expect(ada.field('Translation X')).not.toBeEditable()
  expect(await ada.page.evaluate(() => window.setdress!.viewport.value!.gizmo.isShown)).toBe(false)
  deliver()
  await ada.saved()
  expect(await at('Crate')).toEqual([-5, 0.5, 0])
  expect(await ada.page.evaluate(() => window.setdress!.viewport.value!.gizmo.isShown)).toBe(true)
  await ada.type('Translation Y', '2')
  await ada.saved()
  expect(await at('Crate')).toEqual([-5, 2, 0])
  expect(await team.conflicts()).toEqual([])
})

test("a queued reparent does not replace a colleague's newer one", async ({ server, team }) => {
  const { ada, ids, bo, at } = team
  await team.offline()
  await ada.row('Crate').dragTo(ada.row('Shed'))
  await bo({ op: 'reparent', id: ids.Crate, parent: ids.Lantern })
  await team.online()
  expect((await server.find('yard', 'Crate'))?.parent).toBe(ids.Lantern)
  await ada.tab('Conflicts')
  await expect(ada.page.locator('.conflict')).toContainText(['Your move of Crate into Shed was held'])
  await ada.button('Use mine').click()
  await expect(ada.page.getByText('No conflicts')).toBeVisible()
  expect((await server.find('yard', 'Crate'))?.parent).toBe(ids.Shed)
  expect(await at('Crate')).toEqual([-3, 0.5, 0])
})

test('a queued edit spares work that came after a restore, under revision numbers that it had seen', async ({
  server,
  team,
}, testInfo) => {
  const { ada, ids, bo } = team
  await server.backUp(testInfo.outputPath('backup'))
  await bo({ op: 'update', id: ids.Lantern, set: { name: 'Lamp' } })
  await expect(ada.row('Lamp')).toBeVisible()
  await team.offline()
  await ada.delete('Shed')
  await server.restore(testInfo.outputPath('backup'), '--keep-tokens')
  await bo({ op: 'add', kind: 'node', set: { name: 'Jar', parent: ids.Shed } })
  await team.online()
  expect(await team.conflicts()).toMatchObject([{ name: 'Shed', field: 'deleted' }])
  expect(await server.find('yard', 'Jar')).toBeDefined()
})
