import { expect, test } from './fixtures'

test('an OBJ that is dropped with its material library is placed', async ({ server, join }) => {
  const ada = await join('Ada', 'editor')
  const files = {
    'Sail.obj': Buffer.from('mtllib sail.MTL\nv 0 0 0\nv 2 0 0\nv 0 3 0\nusemtl Cloth\nf 1 2 3\n'),
    'sail.mtl': Buffer.from('newmtl Cloth\nKd 1 0 0\n'),
  }
  await ada.dropFiles(ada.page.locator('canvas'), files, await ada.spot([-2, 0, 4]))
  await expect(ada.row('Sail')).toBeVisible()
  await expect(ada.page.getByText('Imported Sail.obj.', { exact: true })).toBeVisible()
  expect((await server.find('yard', 'Cloth', 'material'))?.base_color).toEqual([1, 0, 0, 1])
})
