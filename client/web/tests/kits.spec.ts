import { dragIn, writeFiles } from './disk'
import { expect, test } from './fixtures'
import { kitPiece } from './gltf'

/** One texel of this colour. */
const tga = (red: number, green: number, blue: number) =>
  Buffer.from([0, 0, 2, ...Array<number>(9).fill(0), 1, 0, 1, 0, 24, 0, blue, green, red])

/** One texel of 0.5, 0 and 64. */
const HDR = Buffer.from([...Buffer.from('#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n'), 1, 0, 128, 135])

const piece = (name: string) => kitPiece(name, '../atlas.tga')

test('a kit is sorted into folders, and one asset replaces another', async ({ server, join }) => {
  await writeFiles({
    'town/walls/Wall.glb': piece('Wall'),
    'town/walls/Door.glb': piece('Door'),
    'town/props/Keg.glb': piece('Keg'),
    'town/atlas.tga': tga(0, 255, 0),
    'town/sky.hdr': HDR,
  })
  const ada = await join('Ada', 'editor')
  const prefab = async (name: string) => (await server.find('yard', name, 'prefab'))!
  await dragIn(ada, await ada.spot([0, 0, 3]), 'town')

  await test.step('a folder shows its own assets', async () => {
    await ada.tile('props').click()
    await expect(ada.tile('Keg')).toBeVisible()
    await expect(ada.tile('Wall')).toBeHidden()
  })

  await test.step('folders are made, filled, moved and renamed', async () => {
    await ada.button('New folder').click()
    await ada.type('Folder name', 'barrels')
    await ada.tile('Keg').dragTo(ada.tile('barrels'))
    await expect.poll(async () => (await prefab('Keg')).folder).toBe('town/props/barrels')
    await ada.tile('walls').scrollIntoViewIfNeeded()
    await ada.tile('barrels').dragTo(ada.tile('walls'))
    await ada.tile('walls').dblclick()
    await ada.type('Folder name', 'stone')
    await expect.poll(async () => (await prefab('Keg')).folder).toBe('town/stone/barrels')
  })

  const [wall, door] = [await prefab('Wall'), await prefab('Door')]
  const place = (name: string, x: number) =>
    ({ op: 'add', kind: 'node', set: { name, prefab: wall.id, translation: [x, 0.5, 3] } }) as const
  await server.edit('yard', [place('Left', -2), place('Right', 2)])
  const replace = async (old: string, next: string, where: string) => {
    await ada.button('Replace an asset').click()
    const dialog = ada.page.getByRole('dialog')
    await dialog.getByLabel('Replace', { exact: true }).selectOption(old)
    await dialog.getByLabel('With').selectOption(next)
    await ada.button(where).click()
  }

  await test.step('in the selection, the rest stays', async () => {
    await ada.row('Left').click()
    await replace(wall.id, door.id, 'Replace in the selection')
    await expect(ada.messages).toContainText('Replaced Wall with Door in 1 object.')
    expect((await server.find('yard', 'Right'))?.prefab).toBe(wall.id)
  })

  await test.step('everywhere, an HDR image takes the place of a TGA', async () => {
    const leading = async () => {
      const color = (await ada.colorAt([2, 0.5, 3.5])).slice(0, 3)
      return color.indexOf(Math.max(...color))
    }
    await expect.poll(leading).toBe(1)
    const [atlas, sky] = await Promise.all(
      ['atlas', 'sky'].map((name) => server.find('yard', name, 'texture')),
    )
    await replace(atlas!.id, sky!.id, 'Replace everywhere')
    await expect.poll(leading).toBe(2)
  })
})
