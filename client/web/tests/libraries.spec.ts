import { expect, test } from './fixtures'
import { prop } from './gltf'

test('a dragged asset is linked, and its update waits, shows, lands and is undone', async ({
  server,
  join,
}) => {
  await server.import('kit', prop())
  const moss = () => server.find('yard', 'Moss', 'material')
  const ada = await join('Ada', 'editor')
  await ada.field('Level to browse').selectOption('kit')
  await ada.button('Pole').dblclick()
  await expect(ada.button('Libraries')).toBeVisible()
  await expect(ada.button('Pole').getByTitle('Linked from kit')).toBeVisible()
  await ada.field('Level to browse').selectOption('yard')
  await ada.button('Materials').click()
  await ada.button('Moss').click()
  await expect(ada.page.getByText('Linked from kit')).toBeVisible()
  await expect(ada.field('Name')).not.toBeEditable()

  const { id } = (await server.find('kit', 'Moss', 'material'))!
  await server.edit('kit', [{ op: 'update', id, set: { roughness: 0.125 } }])
  await ada.button('An update waits').click()
  await expect(ada.page.getByRole('region', { name: 'kit' })).toContainText('0.125')
  await ada.button('Update from kit').click()
  await expect(ada.page.getByText('Up to date.')).toBeVisible()
  expect((await moss())?.roughness).toBe(0.125)
  await ada.page.keyboard.press('Control+z')
  await expect(ada.button('An update waits')).toBeVisible()
  await ada.field('Take updates automatically').click()
  await expect(ada.page.getByText('Up to date.')).toBeVisible()

  const ben = await join('Ben', 'editor', 'kit')
  await ben.button('Materials').click()
  await ben.button('Moss').click()
  await expect(ben.page.getByRole('region', { name: 'Linked by 1 level' })).toContainText('yard')
  await ben.field('Level to browse').selectOption('yard')
  await ben.button('Models').click()
  await ben.button('Cube').dblclick()
  await expect(ben.messages).toContainText('cannot link in a circle')
  await ben.button('Copy it instead').click()
  await expect(ben.row('Cube')).toBeVisible()

  await ada.tab('Inspect')
  await ada.button('Make local').click()
  await expect(ada.field('Name')).toBeEditable()
})

test("a library's folders show, and deleting a piece in use warns there and is a conflict here", async ({
  server,
  join,
}) => {
  const add = (name: string, folder: string) =>
    ({ op: 'add', kind: 'prefab', set: { name, folder } }) as const
  await server.import('kit', prop())
  await server.edit('kit', [add('Bench', 'Seats'), add('Lamp', 'Lights')])
  const ada = await join('Ada', 'editor')
  await ada.field('Level to browse').selectOption('kit')
  await ada.button('Seats').click()
  await expect(ada.button('Lamp')).toBeHidden()
  await ada.button('Bench').dblclick()
  await expect(ada.row('Bench')).toBeVisible()
  await ada.saved()

  const ben = await join('Ben', 'editor', 'kit')
  await ben.button('Bench').click()
  await ben.page.keyboard.press('Delete')
  await expect(ben.messages).toContainText('in use in yard')
  await ada.button('An update waits').click()
  await ada.button('Update from kit').click()
  await ada.tab('Conflicts')
  await ada.button('Delete it here too').click()
  await expect.poll(() => server.all('yard', 'prefab')).toEqual([])
})

test("a piece's mesh is listed only when it is searched for, here and in a library", async ({
  server,
  join,
}) => {
  await server.import('kit', prop())
  const [mesh, prefab] = [crypto.randomUUID(), crypto.randomUUID()]
  await server.edit('kit', [
    { op: 'add', kind: 'mesh', id: mesh, set: { name: 'Cube.042' } },
    { op: 'add', kind: 'prefab', id: prefab, set: { name: 'Bench' } },
    { op: 'add', kind: 'node', set: { parent: prefab, mesh } },
  ])
  for (const level of ['kit', 'yard']) {
    const ada = await join(`Ada in ${level}`, 'editor', level)
    await ada.field('Level to browse').selectOption('kit')
    await expect(ada.button('Bench')).toBeVisible()
    await expect(ada.button('Pole')).toBeVisible()
    await expect(ada.button('Cube.042')).toBeHidden()
    await ada.field('Search assets').fill('042')
    await expect(ada.button('Cube.042')).toBeVisible()
  }
})
