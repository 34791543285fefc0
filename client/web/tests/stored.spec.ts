// The page of release 0e1fcc5 wrote `storage.json`, against the server whose data folder is beside it. The server
// took Ada's copy of the barrel, but its answer was lost. Offline, she then made three more edits.

import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, test } from './fixtures'
import { User } from './user'

const FIXTURE = join(import.meta.dirname, '../../../tests/fixtures/release-0.1/browser')

interface Dump {
  localStorage: Record<string, string>
  indexedDB: { name: string; version: number; stores: Record<string, object> }
}

/** Runs in the page. The dump tags the two types that JSON lacks. */
async function fillStorage(text: string) {
  const revive = (_: string, value: { $Map?: []; $ArrayBuffer?: string } | null) => {
    if (value?.$ArrayBuffer) return Uint8Array.from(atob(value.$ArrayBuffer), (it) => it.charCodeAt(0)).buffer
    return value?.$Map ? new Map(value.$Map) : value
  }
  const dump = JSON.parse(text, revive) as Dump
  Object.assign(localStorage, dump.localStorage)
  const request = indexedDB.open(dump.indexedDB.name, dump.indexedDB.version)
  request.onupgradeneeded = () => {
    for (const [name, records] of Object.entries(dump.indexedDB.stores)) {
      const store = request.result.createObjectStore(name)
      for (const [key, value] of Object.entries(records)) store.put(value, key)
    }
  }
  await new Promise((resolve) => (request.onsuccess = resolve))
  request.result.close()
}

test('what the first release kept in the browser opens whole, and its edits land once', async ({
  server,
  page,
}) => {
  await server.restartFrom(join(FIXTURE, 'data'))
  let isReachable = false
  await page.routeWebSocket(/live/, (socket) => (isReachable ? socket.connectToServer() : socket.close()))
  await page.goto(`${server.url}/healthz`)
  await page.evaluate(fillStorage, await readFile(join(FIXTURE, 'storage.json'), 'utf8'))
  await page.goto(`${server.url}/#level=yard`)

  const ada = new User(page, { id: 0, token: '' })
  await expect(ada.connection).toContainText('4 edits kept')
  await ada.row('Caisse à thé').click()
  await expect(ada.field('serial')).toHaveValue('9007199254740995')
  await expect(ada.button('Snap')).toHaveAttribute('aria-pressed', 'true')
  expect(await page.evaluate(() => window.setdress!.editor.camera.value?.position)).toEqual([0, 9, 14])
  await expect.poll(() => ada.height(5, -5)).toBe(2)
  expect(Object.keys(await ada.instances())).toHaveLength(7)

  isReachable = true
  await ada.saved()
  await expect.poll(() => ada.height(-5, 4)).toBe(1)
  const names = (await server.all('yard', 'node')).map(({ name }) => name)
  expect(names.sort()).toEqual(['Barrel', 'Barrel', 'Caisse à thé', 'Floor', 'Lantern', 'Meadow', 'Shed'])
  expect((await server.call('/levels/yard')).text).toContain('9007199254740995')
  expect((await server.call('/levels/yard/conflicts')).value).toEqual([])
})
