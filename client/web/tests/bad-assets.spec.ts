import { readFile, writeFile } from 'node:fs/promises'
import { join as joinPath } from 'node:path'
import type { Fields, Id } from '../src/api/types'
import { expect, test } from './fixtures'
import { greyPng } from './png'

const IMAGE = greyPng(64, 64, (x, y) => ((x * y * 7919) % 101) / 100)

test('assets that cannot be read show as placeholders and are named, and the rest is drawn', async ({
  server,
  join,
  page,
}, testInfo) => {
  const [image, cube] = [await server.upload('yard', IMAGE), (await server.find('yard', 'Cube', 'mesh'))!]
  const file = testInfo.outputPath('yard.json')
  const blobFile = (hash: string) => joinPath(testInfo.outputPath('yard.blobs'), hash)
  await server.run('export', 'yard', '-o', file)
  const geometry = await readFile(blobFile(cube.geometry![0]!))
  const jpeg = Buffer.from(
    await page.evaluate(
      async (bytes) => {
        const canvas = new OffscreenCanvas(64, 64)
        canvas.getContext('2d')!.drawImage(await createImageBitmap(new Blob([new Uint8Array(bytes)])), 0, 0)
        return [...new Uint8Array(await (await canvas.convertToBlob({ type: 'image/jpeg' })).arrayBuffer())]
      },
      [...IMAGE],
    ),
  )
  const images = {
    'Cut PNG': IMAGE.subarray(0, IMAGE.length >> 1),
    'Cut JPEG': jpeg.subarray(0, -200),
    AVIF: Buffer.from(await readFile(joinPath(import.meta.dirname, 'avif.base64'), 'utf8'), 'base64'),
    'No image': geometry,
  }
  const geometries = { 'No geometry': IMAGE, 'Cut geometry': geometry.subarray(0, -40) }

  // No edit may name these, but a level's file can.
  const level = JSON.parse(await readFile(file, 'utf8')) as { objects: Record<Id, Fields> }
  const add = (fields: Fields) => {
    const id = crypto.randomUUID()
    level.objects[id] = fields
    return id
  }
  const store = async (bytes: Buffer) => {
    const hash = await server.upload('yard', bytes)
    await writeFile(blobFile(hash), bytes)
    return hash
  }
  for (const [index, [name, bytes]] of Object.entries(images).entries()) {
    const base_color_texture = add({ kind: 'texture', name, image: await store(bytes) })
    const material = add({ kind: 'material', base_color_texture, unlit: true })
    add({ kind: 'node', mesh: cube.id, materials: { 0: material }, translation: [2 * index - 3, 0.5, 3] })
  }
  const green = add({ kind: 'material', base_color: [0, 1, 0, 1], unlit: true })
  for (const [index, [name, bytes]] of Object.entries(geometries).entries()) {
    const mesh = add({ kind: 'mesh', name, geometry: [await store(bytes)], materials: { 0: green } })
    add({ kind: 'node', mesh, translation: [2 * index - 1, 3, 0] })
  }
  await writeFile(file, JSON.stringify(level))
  await server.run('import', file, '--level', 'stored')

  const ada = await join('Ada', 'editor', 'stored')
  await ada.look([0, 1.5, 11], [0, 1.5, 0])
  const summary = ada.page.getByText('6 assets cannot be shown')
  await expect(summary).toBeVisible()
  for (const x of [-1, 1]) {
    const [red, green, blue] = await ada.colorAt([x, 3, 0])
    expect(green).toBeGreaterThan(Math.max(red!, blue!) + 80)
  }
  for (const x of [-3, -1, 1, 3]) {
    // Of two squares side by side, one is magenta.
    const [red, green, blue] = await ada.colorAt([x + 1 / 16, 0.5 - 1 / 16, 3.5])
    const [otherRed] = await ada.colorAt([x - 1 / 16, 0.5 - 1 / 16, 3.5])
    expect([Math.max(red!, otherRed!) > 120, green! < 80, Math.abs(red! - blue!) < 20]).toEqual([
      true,
      true,
      true,
    ])
  }
  const [red, , blue] = await ada.colorAt([3, 2, 0.5])
  expect(red).toBeGreaterThan(blue! + 30)
  await summary.click()
  const warnings = ada.page.getByRole('list', { name: 'Assets that cannot be shown' }).getByRole('listitem')
  expect((await warnings.allTextContents()).sort()).toEqual([
    'The mesh Cut geometry cannot be shown. Its geometry is cut off or damaged.',
    'The mesh No geometry cannot be shown. It is in a form that this page does not know.',
    'The texture AVIF cannot be shown. Its image is not PNG, JPEG, WebP or KTX2.',
    'The texture Cut JPEG cannot be shown. Its image is cut off or damaged.',
    'The texture Cut PNG cannot be shown. Its image is cut off or damaged.',
    'The texture No image cannot be shown. Its image is not PNG, JPEG, WebP or KTX2.',
  ])

  await server.upload('stored', IMAGE)
  const cut = await server.find('stored', 'Cut PNG', 'texture')
  await server.edit('stored', [{ op: 'update', id: cut!.id, set: { image } }])
  await expect(warnings).toHaveCount(5)
})
