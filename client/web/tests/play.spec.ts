import type { LevelInfo } from '../src/api/types'
import { expect, test } from './fixtures'
import { add } from './meadow'

test('a walk is private: it changes nothing, and shows no edit until it ends', async ({ server, join }) => {
  const [barrel, floor] = [await server.find('yard', 'Barrel'), await server.find('yard', 'Floor')]
  const wall = (name: string, z: number, set = {}) =>
    add('node', { name, mesh: barrel!.mesh, translation: [0, 1.5, z], scale: [4, 3, 0.2], ...set })
  const { created } = await server.edit('yard', [
    wall('Hidden', 4, { visible: false }),
    wall('Trigger', 3, { editor_only: true }),
    wall('Gate', 2),
  ])
  await server.edit('yard', [{ op: 'make_prefab', id: created![2] }])
  const revision = async () => (await server.call<LevelInfo>('/levels/yard/info')).value.revision
  const ada = await join('Ada', 'editor')
  const { keyboard } = ada.page
  const camera = { position: [0, 2, 5.5], target: [0, 1, 0] }
  await ada.look(camera.position, camera.target)
  await ada.row('Crate').click()
  await ada.button('Play').click()
  await expect.poll(() => ada.feet()).toEqual([0, 0, 5.5])

  const before = await revision()
  await server.edit('yard', [{ op: 'delete', id: floor!.id }, wall('New', 4.5)])
  await expect(ada.page.getByRole('status', { name: 'Playing' })).toContainText('1 newer edit')
  for (const key of ['Delete', 'h', 'Control+z', 'Control+d', '[']) await keyboard.press(key)
  await keyboard.down('w')
  await expect.poll(() => ada.feet()).toEqual([0, 0, 2.4])
  await keyboard.up('w')

  await keyboard.press('Escape')
  await expect(ada.row('New')).toBeVisible()
  await expect(ada.row('Floor')).toHaveCount(0)
  await expect(ada.row('Crate')).toHaveAttribute('aria-selected', 'true')
  expect(await ada.page.evaluate(() => window.setdress!.editor.camera.value)).toMatchObject(camera)
  expect(await revision()).toBe(before + 1)
})

test('a viewer plays, falls off the edge and starts again', async ({ server, join }) => {
  const val = await join('Val', 'viewer')
  await val.look([5, 2, 5.5], [5, 1, 0])
  await val.page.keyboard.press('Shift+P')
  await expect.poll(() => val.feet()).toEqual([5, 0, 5.5])
  await expect.poll(() => val.page.evaluate(() => document.pointerLockElement?.tagName)).toBe('CANVAS')
  await val.page.keyboard.down('d')
  await val.page.waitForFunction(() => window.setdress!.viewport.value!.walk.value!.character.feet.y < -1)
  await val.page.keyboard.up('d')
  await expect.poll(async () => (await val.feet())?.slice(1)).toEqual([0, 5.5])

  await val.page.keyboard.press('+')
  await expect(val.page.getByRole('status', { name: 'Playing' })).toContainText('3.6 m tall')
  await expect.poll(() => val.feet()).toEqual([2.5, 0, 2.75])

  // This is all that a page hears of Escape while it has the pointer.
  await val.page.evaluate(() => document.exitPointerLock())
  await expect(val.page.getByRole('status', { name: 'Playing' })).toHaveCount(0)

  const nodes = (await server.objects('yard')).filter(({ kind }) => kind === 'node')
  await server.edit('yard', [{ op: 'delete', ids: nodes.map(({ id }) => id) }])
  await expect(val.page.getByText('Nothing here yet')).toBeVisible()
  await val.button('Play').click()
  await expect(val.messages).toContainText('There is no floor here')
})
