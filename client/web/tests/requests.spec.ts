import type { Command } from '../src/api/types'
import { expect, test } from './fixtures'
import { add, meadow, plateau } from './meadow'
import { greyPng } from './png'
import { User } from './user'

async function lookAround({ page, invite }: User): Promise<User> {
  const opening = page.context().waitForEvent('page')
  await page.getByRole('link', { name: 'Look around' }).first().click()
  const tab = new User(await opening, invite)
  await tab.ready()
  return tab
}

test('a branch of a protected level is reviewed on one page, and merged as it was approved', async ({
  server,
  join,
}) => {
  const ids = Object.fromEntries((await server.all('yard', 'node')).map(({ name, id }) => [name!, id]))
  const move = (name: string, x: number): Command => ({
    op: 'update',
    id: ids[name],
    set: { translation: [x, 0.5, 0] },
  })
  await server.run('branch', 'yard', 'night')
  await server.edit('yard', [move('Crate', -5)])
  await server.run('protect', 'yard')
  const [ada, lea] = [await join('Ada', 'editor', 'night'), await join('Lea', 'reviewer')]
  const far = add('node', { name: 'Tower', shape: 'box', size: [2, 8, 2], translation: [90, 0, 0] })
  await server.edit(
    'night',
    [move('Crate', -2), move('Barrel', 1), { op: 'delete', id: ids.Lantern }, far],
    ada.invite.token,
  )
  const decision = lea.page.getByRole('region', { name: 'Decision' })
  const state = lea.page.getByRole('status', { name: 'State' })

  await test.step('asking', async () => {
    await expect(ada.row('Tower')).toBeVisible()
    await ada.button('Review requests').click()
    await ada.type('Title', 'Night shift')
    await expect(ada.page.getByRole('heading', { name: 'Night shift' })).toBeVisible()
    await expect(ada.button(/Approve/)).toBeHidden()
    await expect(lea.button('Review requests')).toHaveText('1')
    await lea.button('Review requests').click()
    await lea.page.getByRole('link', { name: /Night shift/ }).click()
  })

  await test.step('each area has its pictures, and the choices survive a reload', async () => {
    const tower = lea.page.getByRole('region', { name: 'Tower', exact: true })
    await tower.scrollIntoViewIfNeeded()
    await expect(tower.getByRole('img')).toHaveCount(1)
    const triangles = lea.page.getByRole('row', { name: 'Triangles' }).getByRole('cell')
    const added = async () => (await triangles.allTextContents()).map(Number).reduce((a, b) => b - a, 0)
    await expect(triangles).toHaveCount(2)
    const withTower = await added()
    const picture = await tower.getByRole('img').getAttribute('src')
    await lea.field('Keep: Ada added Tower').uncheck()
    await expect(decision).toContainText('Left out: Tower')
    await expect.poll(added).toBe(withTower - 12)
    await expect(tower.getByRole('img')).not.toHaveAttribute('src', picture!)
    await lea.field('Keep: Ada added Tower').check()
    await expect(decision).not.toContainText('Left out')
    await server.run('comment', 'night', 'Too tall?')
    await expect(lea.page.getByRole('region', { name: 'Open comments' })).toContainText('Too tall?')
    await expect(lea.button('Ada')).toContainText('1 deleted, 1 changed, 1 added')
    await lea.button('Take night’s').click()
    await lea.button('Show its picture').click()
    await expect(
      lea.page.getByRole('region', { name: 'Changed on both sides' }).getByAltText('Before and after'),
    ).toBeVisible()
    await lea.button('Ada deleted Lantern').click()
    await lea.field('Keep the change to Lantern').uncheck()
    await lea.field('Your note').fill('Keep the lantern')
    await expect(lea.button('Ada')).toContainText('2 changed, 1 added')
    await expect(lea.button('Ada')).not.toContainText('deleted')
    await expect(lea.page.getByRole('region', { name: 'Brought by your choices' })).toContainText(
      'Ada moved Crate by 3 m',
    )
    await lea.page.reload()
    await expect(lea.field('Keep: Ada deleted Lantern')).not.toBeChecked()
    await expect(lea.field('Your note')).toHaveValue('Keep the lantern')
  })

  await test.step('looking around shows the result of those choices', async () => {
    const tab = await lookAround(lea)
    expect([await tab.drawnAt('Crate'), await tab.drawnAt('Tower')]).toEqual([
      [-2, 0.5, 0],
      [90, 0, 0],
    ])
    await tab.select('Lantern')
    await expect(tab.field('Name')).not.toBeEditable()
    await tab.page.close()
  })

  await test.step('an update is not approved unseen', async () => {
    await server.edit('night', [move('Barrel', 2)], ada.invite.token)
    await ada.page.reload()
    await ada.button('Add the 1 later edit').click()
    await expect(lea.button('Approve the request')).toBeDisabled()
    await expect(lea.page.getByRole('region', { name: 'Since revision 2' })).toContainText(
      'Ada moved Barrel by 1 m',
    )
    await lea.button('I have looked again').click()
    await lea.button('Approve the request').click()
    await expect(state).toHaveText('Approved')
  })

  await test.step('an approval is outdated while the level has changed in the same places', async () => {
    await server.run('protect', 'yard', '--off')
    await server.edit('yard', [move('Crate', -6)])
    await expect(state).toHaveText('Approval outdated')
    await server.edit('yard', [move('Crate', -5)])
    await server.run('protect', 'yard')
    await expect(state).toHaveText('Approved')
  })

  await test.step('the merge has none of what came later', async () => {
    await server.edit('night', [move('Barrel', 3)], ada.invite.token)
    await ada.button('Merge into yard').click()
    await expect(state).toHaveText('Done')
    const places = await Promise.all(
      ['Crate', 'Barrel', 'Lantern', 'Tower'].map((name) => server.find('yard', name)),
    )
    expect(places.map((node) => node?.translation?.[0])).toEqual([-2, 2, 3, 90])
    await lea.page.getByRole('link', { name: 'Back to yard' }).click()
    await expect(lea.row('Tower')).toBeVisible()
    await lea.ready()
  })
})

test("a merge takes the branch as its preview showed it, and names both sides' values", async ({
  server,
  join,
}) => {
  const crate = (await server.find('yard', 'Crate'))!.id
  const set = (level: string, set: Command['set']) => server.edit(level, [{ op: 'update', id: crate, set }])
  await server.run('branch', 'yard', 'night')
  await set('night', { name: 'Chest', visible: false })
  await set('yard', { name: 'Box' })
  const ada = await join('Ada', 'editor')
  await ada.menu('Branches', 'Compare night')
  await expect(ada.page.getByRole('article', { name: 'Box · Name' })).toContainText(
    'yard (owner)BoxnightChest',
  )
  await set('night', { scale: [2, 2, 2] })
  await ada.button('Merge into yard').click()
  await expect(ada.messages).toContainText('Merged 1 change')
  const merged = await server.find('yard', 'Box')
  expect([merged?.visible, merged?.scale]).toEqual([false, undefined])
})

test("a result has both sides' terrain and the branch's files, and variants say what they override", async ({
  server,
  join,
}) => {
  const { terrain } = await meadow(server)
  const grass = (await server.find('yard', 'Grass', 'material'))!.id
  await server.run('branch', 'yard', 'day')
  const hill = (x: number, height: number) => {
    const stroke = plateau(terrain, 10, height)
    return { ...stroke, set: { ...stroke.set, points: [[x, 0, 0]] } }
  }
  await server.edit('yard', [hill(-30, 3)])
  const texture = add('texture', {
    name: 'Moss',
    image: await server.upload(
      'day',
      greyPng(2, 2, () => 0.5),
    ),
  })
  const set = { name: 'Wet', roughness: 0.25, base_color_texture: texture.id }
  const [wet] = (
    await server.edit('day', [hill(30, 5), texture, { op: 'make_variant', id: grass, set }])
  ).created!.slice(-1)
  await server.edit('day', [add('node', { name: 'Trough', shape: 'box', 'materials.0': wet })])
  await server.run('request', 'new', 'yard', 'Hill', '--branch', 'day')
  const lea = await join('Lea', 'reviewer')
  await lea.page.goto(`${server.url}/#level=yard&request=1`)

  await lea.button(/the material Wet \(a variant of Grass\)/).click()
  const variant = lea.page.getByRole('listitem').filter({ hasText: 'material variant of Grass added' }).last()
  await expect(variant).toContainText('Roughness0.25')
  const tab = await lookAround(lea)
  await expect.poll(async () => [await tab.height(-30, 0), await tab.height(30, 0)]).toEqual([3, 5])
  await expect(tab.row('Trough')).toBeVisible()
  await tab.page.keyboard.press('7')
  await expect(tab.button('View')).toHaveText('Top')
  await expect(tab.page.getByText('cannot be shown')).toBeHidden()
  await tab.page.close()

  await lea.field('Your note').fill('Too steep')
  await lea.button('Ask for changes').click()
  await expect(lea.page.getByRole('status', { name: 'State' })).toHaveText('Changes wanted')
})

test('a range is sent for review, and what is left out of it is taken back', async ({ server, join }) => {
  await server.edit('yard', [
    add('node', { name: 'Kept' }),
    { op: 'delete', id: (await server.find('yard', 'Crate'))!.id },
  ])
  const olive = await join('Olive', 'owner')
  await olive.tab('History')
  await olive.menu('Actions for revision 1', 'Show changes since this')
  await olive.button('Review requests').click()
  await olive.type('Title of the range', 'Monday')
  await olive.field('Keep: owner deleted Crate').uncheck()
  await expect(olive.page.getByText('To take back: Crate')).toBeVisible()
  await olive.button('Approve the request').click()
  await olive.button('Take them back').click()
  await expect(olive.page.getByRole('status', { name: 'State' })).toHaveText('Done')
  expect([await server.find('yard', 'Crate'), await server.find('yard', 'Kept')]).not.toContain(undefined)
})
