import { writeFile } from 'node:fs/promises'
import { SphereGeometry } from 'three'
import { crash, expect, test as base } from './fixtures'
import { glb, paint, prop } from './gltf'
import { Nginx } from './nginx'

const test = base.extend<{ nginx: Nginx }>({
  nginx: async ({ server }, use) => {
    const nginx = new Nginx()
    try {
      await nginx.start(server.url)
      server.publicUrl = nginx.url
      await use(nginx)
    } finally {
      await nginx.close()
    }
  },
})

const LARGE = glb({
  nodes: [{ name: 'Globe', mesh: 0 }],
  meshes: [{ geometry: new SphereGeometry(1, 64, 64), material: 0 }],
  materials: [paint('Sea', [0, 0, 1])],
})

test('the page and the command work under a path, and the log of the proxy holds no token', async ({
  server,
  nginx,
  join,
}, testInfo) => {
  const [ada, ben] = [await join('Ada', 'editor'), await join('Ben', 'editor')]
  await ada.edit('Crate', 'Name', 'Chest')
  await expect(ben.row('Chest')).toBeVisible()

  await ada.button('Copy link').click()
  await expect(ada.messages).toContainText('Copied')
  const copied = await ada.page.evaluate(() => navigator.clipboard.readText())
  expect(copied.split('#')[0]).toBe(`${nginx.url}/`)
  await ben.page.goto(copied)
  await ben.page.reload()
  await ben.ready()
  await expect(ben.field('Name')).toHaveValue('Chest')

  await ada.dropFiles(ada.page.locator('canvas'), { 'globe.glb': LARGE })
  await expect(ada.messages).toContainText(/A proxy in front of the server \(nginx.*HTTP status 413/)

  await writeFile(testInfo.outputPath('post.glb'), prop())
  await server.run('import', testInfo.outputPath('post.glb'), '--level', 'yard', '--separate')
  await expect(ada.row('Post')).toBeVisible()
  expect(await server.run('invite', 'Cy')).toContain(`${nginx.url}/#token=`)

  await ben.page.getByRole('link', { name: 'Levels' }).click()
  const [download] = await Promise.all([
    ben.page.waitForEvent('download'),
    ben.page.getByRole('link', { name: 'the add-on' }).click(),
  ])
  expect(await download.failure()).toBeNull()

  // With the server away, the page comes from the service worker and the level from the browser's storage.
  await ada.cached()
  await crash(server, ada)
  await ada.edit('Barrel', 'Name', 'Keg')
  await ada.stored()
  await ada.page.reload()
  await expect(ada.connection).toContainText('Offline · 1 edit kept')
  await server.start()
  await ada.saved()
  expect(await server.find('yard', 'Keg')).toBeDefined()

  const log = await nginx.accessLog()
  expect(log).toMatch(/yard\/live\S* HTTP\/1.1" 101/)
  expect(log).not.toMatch(/sd_|token=/)
  expect(log).not.toContain(ada.invite.token)
  const lines = log.trim().split('\n')
  expect(lines.filter((line) => !line.includes(' /tools/setdress/') || line.includes('" 404 '))).toEqual([])
})

test('another path of the same origin shares nothing, and says what its proxy does wrong', async ({
  nginx,
  join,
  server,
}) => {
  server.publicUrl = `${nginx.origin}/no-websockets`
  const ada = await join('Ada', 'editor', '')
  const { page, invite } = ada
  await page.goto(`${nginx.origin}/no-websockets/#level=yard`)
  await expect(page.getByText('A proxy must pass websockets on')).toBeVisible()
  await page.evaluate(async () => void (await navigator.serviceWorker.ready))

  const other = await page.context().newPage()
  await other.goto(`${nginx.origin}/no-api/#token=${invite.token}&level=yard`)
  await expect(other.getByText(/A proxy in front of the server \(nginx.*HTTP status 403/)).toBeVisible()
  await other.goto(`${nginx.url}#level=yard`)
  await expect(other.getByText('You need an invite')).toBeVisible()
  await other.evaluate(async () => void (await navigator.serviceWorker.ready))
  const kept = await other.evaluate(async () => ({
    caches: await caches.keys(),
    databases: (await indexedDB.databases()).map(({ name }) => name).sort(),
  }))
  expect(kept.caches).toEqual(
    expect.arrayContaining(['setdress-page/no-websockets/', 'setdress-page/tools/setdress/']),
  )
  expect(kept.databases).toEqual(['setdress/no-api/', 'setdress/no-websockets/', 'setdress/tools/setdress/'])
})
