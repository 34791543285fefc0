import type { Command, Id } from '../src/api/types'
import { expect } from './fixtures'
import { add } from './meadow'
import { test } from './team'

const jarIn = (parent: Id): Command => ({ op: 'add', kind: 'node', set: { name: 'Jar', parent } })
const move = (id: Id, translation: number[]): Command => ({ op: 'update', id, set: { translation } })

test('a held delete, group and prefab are one conflict each', async ({ server, team }) => {
  const { ada, ids, bo } = team
  const cards = ada.page.locator('.conflict')
  await team.offline()
  await ada.delete('Shed')
  await ada.select('Crate', 'Barrel')
  await ada.page.keyboard.press('Control+g')
  await ada.row('Lantern').click()
  await ada.menu('Actions', 'Make a prefab')
  await bo(move(ids.Shed, [0, 0, -5]), { op: 'delete', id: ids.Barrel }, move(ids.Lantern, [3, 3, 0]))
  await team.online()
  await expect(ada.page.getByRole('tab', { name: 'Conflicts' })).toHaveText('Conflicts3')
  await ada.tab('Conflicts')
  await expect(cards.locator('.sentence')).toHaveText([
    'Your delete of Shed was held: Bo has changed it.',
    /^Your group of (Crate and Barrel|Barrel and Crate) was held: Bo has deleted Barrel\.$/,
    'Your prefab of Lantern was held: Bo has changed it.',
  ])
  await cards.nth(1).getByRole('button', { name: 'Use mine' }).click()
  await expect(cards).toHaveCount(2)
  expect((await server.find('yard', 'Barrel'))?.parent).toBe((await server.find('yard', 'Group'))!.id)
  await ada.button('Keep all theirs').click()
  await expect(ada.page.getByText('No conflicts')).toBeVisible()
  expect(await team.conflicts()).toEqual([])
  expect(await server.find('yard', 'Shed')).toBeDefined()
})

test('a node that was added to a deleted one, and then changed, is one conflict', async ({ team }) => {
  const { ada, ids, bo, at } = team
  await team.offline()
  await ada.page.evaluate((parent) => {
    const id = crypto.randomUUID()
    const add = { op: 'add', id, kind: 'node', set: { name: 'Jar', parent } } as unknown as Command
    window.setdress!.editor.session.submit([add], { targets: [id] })
    window.setdress!.editor.select([id])
  }, ids.Shed)
  await ada.type('Translation Y', '2')
  await bo({ op: 'delete', id: ids.Shed })
  await team.online()
  await ada.tab('Conflicts')
  await expect(ada.page.locator('.conflict')).toContainText([
    'Your addition of Jar was held: Bo has deleted Shed.',
  ])
  await expect(ada.page.locator('.conflict')).toHaveCount(1)
  await ada.button('Use mine').click()
  await expect(ada.page.getByText('No conflicts')).toBeVisible()
  expect(await at('Jar')).toEqual([0, 2, -4])
})

for (const [choice, stays] of [
  ['Keep it', true],
  ['Delete it again', false],
] as const) {
  test(`a deletion that gave way offers “${choice}”`, async ({ server, team }) => {
    const { ada, bo } = team
    const [moss] = (await bo({ op: 'add', kind: 'material', set: { name: 'Moss' } })).created!
    await ada.row('Crate').click()
    await ada.button('Materials').click()
    await expect(ada.button('Moss')).toBeVisible()
    await ada.field('Material').focus()
    await team.offline()
    await ada.field('Material').selectOption({ label: 'Moss' })
    await bo({ op: 'delete', id: moss })
    await team.online()
    await ada.tab('Conflicts')
    await expect(ada.page.locator('.conflict button')).toHaveText([
      'Bo had deleted Moss. It is back, because this change uses it.',
      'Delete it again',
      'Keep it',
    ])
    await ada.button(choice).click()
    await expect(ada.page.getByText('No conflicts')).toBeVisible()
    expect(Boolean(await server.find('yard', 'Moss', 'material'))).toBe(stays)
  })
}

test('an undo says what stayed, and why', async ({ team }) => {
  const { ada, ids, bo } = team
  await ada.edit('Crate', 'Translation X', '-4')
  await ada.saved()
  await bo(move(ids.Crate, [-5, 0.5, 0]))
  await ada.button('Undo').click()
  await expect(ada.messages).toHaveText('The translation of Crate stayed as it is: Bo has changed it.')

  await ada.row('Barrel').click({ modifiers: ['Control'] })
  await ada.page.keyboard.press('Control+g')
  await expect(ada.row('Group')).toHaveAttribute('aria-selected', 'true')
  const [group] = await ada.page.evaluate(() => window.setdress!.editor.selected())
  await bo({ op: 'update', id: group, set: { name: 'Stores' } })
  await expect(ada.row('Stores')).toBeVisible()
  await ada.button('Undo').click()
  await expect(ada.messages).toContainText('Stores stayed: Bo has changed it.See conflicts')
  await ada.tab('Conflicts')
  await expect(ada.page.locator('.conflict .sentence')).toHaveText([/^Your ungrouping of Stores was held/])
})

test('"Bring it back" restores the object, and leaves the rest of that revision', async ({
  server,
  team,
}) => {
  const { ada, ids, bo } = team
  await ada.edit('Crate', 'Translation X', '-4')
  await ada.saved()
  await bo({ op: 'delete', ids: [ids.Crate, ids.Barrel] }, move(ids.Lantern, [3, 3, 0]))
  await ada.button('Bring it back').click()
  await expect(ada.row('Crate')).toBeVisible()
  expect(await server.find('yard', 'Barrel')).toBeUndefined()
  expect((await server.find('yard', 'Lantern'))?.translation).toEqual([3, 3, 0])
})

test('a notice from while the link was down shows when it is back', async ({ team }) => {
  const { ada, ids, bo } = team
  await ada.edit('Crate', 'Translation X', '-4')
  await ada.saved()
  await team.offline()
  await bo({ op: 'delete', id: ids.Crate })
  await team.online()
  await expect(ada.messages).toContainText('Bo deleted Crate that you had worked on')
})

test('notices of a new parent and of a restored object offer to show it', async ({ server, team }) => {
  const { ada, ids, bo, boToken } = team
  const moss = add('material', { name: 'Moss' })
  const { revision: base } = await bo(moss)
  const stale = (command: Command) =>
    server.call('/levels/yard/edits', { base, commands: [command] }, { token: boToken })
  await ada.edit('Crate', 'Translation X', '-4')
  await ada.button('Materials').click()
  await ada.button('Moss').click()
  await ada.page.keyboard.press('Delete')
  await expect.poll(() => server.find('yard', 'Moss', 'material')).toBeUndefined()
  const selected = () => ada.page.evaluate(() => window.setdress!.editor.selected())

  await stale({ op: 'reparent', id: ids.Crate, parent: ids.Shed })
  await expect(ada.messages).toContainText('Bo changed the parent of Crate')
  await expect(ada.button('Bring it back')).toHaveCount(0)
  await ada.button('Show').click()
  expect(await selected()).toEqual([ids.Crate])

  await stale({ op: 'update', id: ids.Barrel, set: { 'materials.0': moss.id } })
  await expect(ada.messages).toContainText('Bo used Moss that you had deleted')
  await expect(ada.button('Bring it back')).toHaveCount(0)
  await ada.button('Show').click()
  expect(await selected()).toEqual([moss.id])
})

test('the preview of a merge names the conflicts that it will make', async ({ server, team }) => {
  const { ada, ids, bo } = team
  await server.call('/levels/yard/branches', { name: 'draft' })
  await server.edit('draft', [
    { op: 'delete', id: ids.Shed },
    move(ids.Crate, [-4, 0.5, 0]),
    move(ids.Barrel, [0, 1, 0]),
  ])
  await bo(jarIn(ids.Shed), move(ids.Crate, [-5, 0.5, 0]))
  await ada.menu('Branches', 'Compare draft')
  await expect(ada.page.getByRole('alert')).toContainText('you get a conflict to settle')
  const clashes = ada.page.locator('.clash')
  await expect(clashes).toHaveCount(2)
  await expect(clashes.filter({ hasText: 'Delete of Shed' })).toContainText('Bo has added Jar.')
  await expect(clashes.filter({ hasText: 'Crate · Translation' })).toContainText(
    'yard (Bo)-5, 0.5, 0draft-4, 0.5, 0',
  )
  await ada.button('Merge into yard').click()
  await expect(ada.page.getByRole('tab', { name: 'Conflicts' })).toHaveText('Conflicts2')
  await expect(ada.messages).toContainText('From draft, the delete of Shed was held: Bo has added Jar.')
  await ada.button('See conflicts').click()
  await expect(ada.page.getByRole('tabpanel').locator('dl')).toHaveText(
    'draft’s-4, 0.5, 0This level’s-5, 0.5, 0',
  )
  await ada.button('Use 2 of draft’s').click()
  await expect.poll(() => team.at('Crate')).toEqual([-4, 0.5, 0])
})
