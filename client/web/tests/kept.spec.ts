// What the browser keeps for when the server is away, across reloads and tabs.

import type { LogEntry } from '../src/api/types'
import { expect } from './fixtures'
import { add } from './meadow'
import { greyPng } from './png'
import { test } from './team'
import { User } from './user'

test('a level opens offline as it was last seen, with its geometry and images, and says how old it is', async ({
  server,
  team,
}) => {
  const { ada, ids, bo, link } = team
  const { page } = ada
  const keys = async (prefix: string) => (await ada.keptKeys()).filter((key) => key.startsWith(prefix)).length
  await expect.poll(() => keys('head/')).toBe(1)
  await page.evaluate(() => {
    // eslint-disable-next-line @typescript-eslint/unbound-method -- It is called with its store.
    const { put } = IDBObjectStore.prototype
    IDBObjectStore.prototype.put = function (value, key) {
      if ((key as string).includes('/objects/')) document.body.dataset.puts += '.'
      return put.call(this, value, key)
    }
    document.body.dataset.puts = ''
  })
  await bo({ op: 'update', id: ids.Crate, set: { name: 'Chest' } })
  await expect(page.locator('body')).toHaveAttribute('data-puts', '.')

  const image = await server.upload(
    'yard',
    greyPng(2, 2, () => 0),
  )
  const texture = add('texture', { name: 'Soot', image })
  await bo(texture)
  const oak = await server.find('yard', 'Oak', 'material')
  await bo({ op: 'update', id: oak!.id, set: { base_color: [1, 1, 1, 1], base_color_texture: texture.id } })
  await bo({ op: 'delete', id: ids.Lantern })
  await expect(ada.row('Lantern')).toHaveCount(0)
  await expect.poll(() => keys('blob/')).toBe(3)

  // The link never drops while the level is open, and the browser's own cache has nothing.
  await page.getByRole('link', { name: 'Levels' }).click()
  await link.cut()
  await page.route('**/api/**', (route) => route.abort())
  await page.clock.setSystemTime(Date.now() + 3.5 * 24 * 3600 * 1000)
  await page.goto(`${server.url}/#level=yard`)
  await page.reload()
  await expect(page.getByText('The level as it was 3 days ago')).toBeVisible()
  await expect(ada.row('Chest')).toBeVisible()
  await expect(ada.row('Lantern')).toHaveCount(0)
  await ada.ready()
  expect(await page.evaluate(() => window.setdress!.viewport.value!.blobs.problemCount.value)).toBe(0)
  await expect.poll(async () => Math.max(...(await ada.colorAt([0, 0.5, 0.5])))).toBeLessThan(70)
  expect(Math.max(...(await ada.colorAt([1.5, 0, 1])))).toBeGreaterThan(90)

  await page.unrouteAll()
  await team.online()
  await expect(page.getByText('The level as it was')).toHaveCount(0)
  await server.call(`/tokens/${ada.invite.id}`, undefined, { method: 'DELETE' })
  await expect(page.getByText('Your invite no longer works')).toBeVisible()
  await expect.poll(() => keys('')).toBe(0)
})

test('tabs share one queue, which can be undone and redone after a reload', async ({ server, team }) => {
  const { ada } = team
  await ada.page.evaluate(() => {
    navigator.storage.persist = () => Promise.resolve(Boolean((document.body.dataset.persists = 'asked')))
  })
  const second = await ada.openTab(`${server.url}/#level=yard`)
  await second.saved()
  await team.offline()
  for (const [name, next] of Object.entries({ Crate: 'Box', Barrel: 'Keg', Lantern: 'Lamp' })) {
    await ada.edit(name, 'Name', next)
  }
  await expect(ada.page.locator('body')).toHaveAttribute('data-persists', 'asked')
  await expect(second.row('Lamp')).toBeVisible()
  await expect(second.connection).toContainText('3 edits kept')

  await team.reload()
  await ada.button('Undo').click()
  await expect(second.row('Lantern')).toBeVisible()
  await second.button('Undo').click()
  await expect(ada.row('Barrel')).toBeVisible()
  await team.reload()
  await ada.button('Redo').click()
  await expect(second.row('Keg')).toBeVisible()

  await ada.page.getByRole('link', { name: 'Levels' }).click()
  await expect(ada.page.locator('.card')).toContainText('2 unsent edits')
  team.link.mend()
  await second.saved()
  const { entries } = (await server.call<{ entries: LogEntry[] }>('/levels/yard/log?author=Ada')).value
  expect(entries.map(({ label }) => label)).toEqual(['Rename Keg', 'Rename Box'])
  await second.button('Redo').click()
  await expect.poll(() => server.find('yard', 'Lamp')).toBeDefined()
})

test('an undone edit does not land from a tab that missed the word of it', async ({ server, team }) => {
  const { ada } = team
  await team.offline()
  await ada.edit('Crate', 'Name', 'Box')
  const second = new User(await ada.page.context().newPage(), ada.invite)
  // As a tab that the browser has put to sleep.
  await ada.page.evaluate(() => void (BroadcastChannel.prototype.postMessage = () => {}))
  await second.page.goto(`${server.url}/#level=yard`)
  await expect(second.row('Box')).toBeVisible()
  await ada.button('Undo').click()
  await ada.stored()
  await ada.page.close()
  team.link.mend()
  await second.saved()
  await expect(second.row('Crate')).toBeVisible()
  expect(team.link.edits).toEqual([])
})
