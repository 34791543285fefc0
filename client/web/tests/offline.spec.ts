import type { LogEntry } from '../src/api/types'
import { crash, expect, test } from './fixtures'

test('a drag outlives a crash of the server, and gives its lock back even if it ends meanwhile', async ({
  server,
  join,
}) => {
  const ada = await join('Ada', 'editor')
  const locks = async () => (await server.call<unknown[]>('/levels/yard/locks')).value
  await ada.row('Crate').click()
  await ada.pull([-3, 0.5, 0], 2)
  await expect.poll(locks).toMatchObject([{ holder: 'Ada', name: 'Crate' }])
  await crash(server, ada)
  await server.start()
  await ada.saved()
  expect(await locks()).toMatchObject([{ holder: 'Ada', name: 'Crate' }])
  await crash(server, ada)
  await ada.page.mouse.up()
  await server.start()
  await ada.saved()
  await expect.poll(locks).toEqual([])
  expect((await server.find('yard', 'Crate'))?.translation?.[0]).toBeCloseTo(-1, 0)
})

test('edits made offline survive a reload, and each lands once or as a conflict', async ({
  server,
  join,
}) => {
  const ada = await join('Ada', 'editor')
  const [ben, barrel] = [await server.invite('Ben', 'editor'), await server.find('yard', 'Barrel')]
  await ada.cached()
  await ada.row('Crate').click()
  await ada.pull([-3, 0.5, 0], 2)
  await crash(server, ada)
  await ada.page.mouse.up()
  await ada.edit('Barrel', 'Name', 'Keg')
  await ada.type('Scale X', '9')
  await ada.page.keyboard.press('Control+z')
  await expect(ada.field('Scale X')).toHaveValue('1')
  await expect(ada.connection).toContainText('2 edits kept')
  await ada.stored()

  await ada.page.reload()
  await expect(ada.connection).toContainText('2 edits kept')
  await expect(ada.row('Keg')).toBeVisible()

  // Ben gets to the name first, while the server is at an address that Ada's page does not know.
  const { url } = server
  server.url = 'http://127.0.0.1:0'
  await server.start()
  await server.edit('yard', [{ op: 'update', id: barrel!.id, set: { name: 'Cask' } }], ben.token)
  await server.kill()
  server.url = url
  await server.start()

  await ada.saved()
  await expect(ada.row('Cask')).toBeVisible()
  await ada.tab('Conflicts')
  await expect(ada.page.locator('.conflict dd')).toHaveText(['Keg', 'Cask'])
  await ada.button('Keep theirs').click()
  await expect(ada.page.getByText('No conflicts')).toBeVisible()
  await ada.page.reload()
  await ada.saved()
  const { entries } = (await server.call<{ entries: LogEntry[] }>('/levels/yard/log?author=Ada')).value
  expect(entries.filter(({ label }) => label === 'Move Crate')).toHaveLength(1)
  expect(await server.find('yard', 'Cask')).not.toHaveProperty('scale')
})

test('unsent edits outlive a restore that revokes the token, and land under a new invite', async ({
  server,
  join,
}, testInfo) => {
  const ada = await join('Ada', 'editor')
  await server.backUp(testInfo.outputPath('backup'))
  await crash(server, ada)
  await ada.edit('Barrel', 'Name', 'Keg')
  await server.restore(testInfo.outputPath('backup'))
  await expect(ada.page.getByText('This browser keeps 1 unsent edit')).toBeVisible()
  await ada.page.reload()
  await expect(ada.page.getByText('Your invite no longer works')).toBeVisible()

  await ada.page.goto(`${server.url}/#token=${(await server.invite('Ada', 'editor')).token}&level=yard`)
  await ada.saved()
  expect(await server.find('yard', 'Keg')).toBeDefined()
  expect((await server.call('/levels/yard/conflicts')).value).toEqual([])
})

test('an edit that a full server makes wait says why, and is sent ever less often', async ({
  server,
  join,
}) => {
  const ada = await join('Ada', 'editor')
  const reason =
    "the server's 768 MiB of memory for open levels are full, so edits must wait (--level-memory)"
  const tries: number[] = []
  let isFull = true
  await ada.page.routeWebSocket(/live/, (socket) => {
    const upstream = socket.connectToServer()
    socket.onMessage(async (text) => {
      if (!isFull || !text.includes('"edit"')) return upstream.send(text)
      tries.push(Date.now())
      await socket.close({ code: 1013, reason })
    })
  })
  await ada.page.reload()
  await ada.saved()
  await ada.edit('Barrel', 'Name', 'Keg')
  await expect(ada.page.getByText(reason)).toBeVisible()
  await expect.poll(() => tries.some((time, at) => time - (tries[at - 1] ?? time) > 1500)).toBe(true)
  isFull = false
  await ada.saved()
  await expect(ada.page.getByText(reason)).toBeHidden()
  expect(await server.find('yard', 'Keg')).toBeDefined()
})
