import type { Command, Edit } from '../src/api/types'
import { expect } from './fixtures'
import { type Team, test } from './team'
import type { User } from './user'

/** Makes an edit that the page's own controls would not. */
function submit({ page }: User, ...commands: Command[]) {
  const send = (text: string) => window.setdress!.editor.session.submit(JSON.parse(text) as Command[])
  return page.evaluate(send, JSON.stringify(commands))
}

/** The lantern becomes a switch that opens the crate. */
async function wire({ bo, ids }: Team) {
  const properties = { opens: { type: 'reference', kind: 'node' } }
  await bo({ op: 'add', kind: 'component_type', set: { name: 'switch', properties } })
  await bo({ op: 'update', id: ids.Lantern, set: { 'components.switch.opens': ids.Crate } })
}

test('a queued move of a node and of a deleted part lands for one, and is held for the other', async ({
  server,
  team,
}) => {
  const { ada, ids, bo, at } = team
  const [door] = (await bo({ op: 'add', kind: 'node', set: { name: 'Door', parent: ids.Shed } })).created!
  await bo({ op: 'make_prefab', id: ids.Shed })
  await expect
    .poll(async () => ada.page.evaluate(() => window.setdress!.editor.level.assets('prefab').size))
    .toBe(1)
  await ada.page.getByLabel('Search objects').fill('r')
  await ada.select('Crate', 'Door')
  await team.offline()
  await ada.type('Translation Y', '3')
  await bo({ op: 'delete', id: door })
  await team.online()
  expect((await server.find('yard', 'Crate'))?.translation).toEqual([-3, 3, 0])
  await ada.tab('Conflicts')
  await expect(ada.page.locator('.conflict')).toContainText([
    'Your change to a part of Shed was held: Bo has deleted Door.',
  ])
  await ada.button('Use mine').click()
  await expect.poll(() => at('Door')).toEqual([0, 3, -4])
})

test('a queued edit that is refused is kept with its cause, and holds up no other', async ({
  server,
  team,
}) => {
  const { ada, ids, bo } = team
  const cards = ada.page.locator('.conflict')
  await team.offline()
  await ada.row('Crate').dragTo(ada.row('Shed'))
  await submit(ada, { op: 'reparent', id: ids.Shed, parent: ids.Crate })
  await submit(ada, { op: 'update', id: ids.Barrel, set: { scale: 'big' } })
  await ada.edit('Lantern', 'Name', 'Lamp')
  await bo({ op: 'update', id: ids.Barrel, set: { name: 'Keg' } })
  team.link.mend()
  await expect(ada.connection).toHaveText('2 edits refused')
  await expect.poll(() => server.find('yard', 'Lamp')).toBeDefined()
  await ada.button('See it').click()
  await expect(cards).toContainText([
    /Reparent Shed.*Shed would be inside itself/,
    /Change scale of Keg.*Scale/,
  ])

  await team.reload()
  await ada.tab('Conflicts')
  await expect(cards).toHaveCount(2)
  await ada.button('Copy').last().click()
  await expect(ada.messages).toContainText('Copied 1 edit')
  const copied = JSON.parse(await ada.page.evaluate(() => navigator.clipboard.readText())) as Edit
  expect(copied.commands).toMatchObject([{ id: ids.Barrel, set: { scale: 'big' } }])

  await ada.button('Retry').last().click()
  await expect(ada.messages).toContainText('It is kept')
  await ada.button('Discard').last().click()
  await ada.button('Undo').click()
  await ada.button('Undo').click()
  await expect(ada.row('Crate')).toBeVisible()
  await ada.button('Retry').click()
  await ada.saved()
  expect((await server.find('yard', 'Shed'))?.parent).toBe(ids.Crate)
  await team.reload()
  await ada.saved()
})

test('a queued edit that is too large to send is kept, and holds up no other', async ({ server, team }) => {
  const { ada, ids } = team
  await team.offline()
  await ada.page.evaluate((id) => {
    window.setdress!.editor.session.submit([{ op: 'update', id, set: { name: '木'.repeat(23e6) } }])
  }, ids.Crate)
  await ada.edit('Lantern', 'Name', 'Lamp')
  team.link.mend()
  await expect(ada.connection).toHaveText('1 edit refused')
  await expect.poll(() => server.find('yard', 'Lamp')).toBeDefined()
  await ada.tab('Conflicts')
  await expect(ada.page.locator('.conflict')).toContainText("over the server's limit of 64 MiB")
})

test('a queued edit outlives the loss of the right to edit', async ({ server, team }) => {
  const { ada } = team
  const signIn = async (token: string) => {
    await ada.page.goto(`${server.url}/healthz`)
    await ada.page.goto(`${server.url}/#token=${token}&level=yard`)
  }
  await team.offline()
  await ada.edit('Lantern', 'Name', 'Lamp')
  await team.reload()
  await signIn((await server.invite('Ada', 'viewer')).token)
  team.link.mend()
  await expect(ada.connection).toHaveText('1 edit refused')
  await signIn(ada.invite.token)
  await ada.tab('Conflicts')
  await expect(ada.page.locator('.conflict')).toContainText('viewer')
  await ada.button('Retry').click()
  await expect.poll(() => server.find('yard', 'Lamp')).toBeDefined()
})

test('queued edits can be copied once the invite is revoked', async ({ server, team }) => {
  const { ada } = team
  await team.offline()
  await ada.edit('Lantern', 'Name', 'Lamp')
  await server.call(`/tokens/${ada.invite.id}`, undefined, { method: 'DELETE' })
  team.link.mend()
  await expect(ada.page.getByText('This browser keeps 1 unsent edit')).toBeVisible()
  await ada.button('Copy unsent edits').click()
  await expect.poll(() => ada.page.evaluate(() => navigator.clipboard.readText())).toContain('"name":"Lamp"')
})

test('an edit that is refused at once shows its cause, and is not kept', async ({ team: { ada, ids } }) => {
  await submit(ada, { op: 'reparent', id: ids.Shed, parent: ids.Shed })
  await expect(ada.messages).toContainText('That edit was refused. Shed would be inside itself.')
  await ada.saved()
})

test('deleting a node that is in use names its user, and can be done anyway', async ({ server, team }) => {
  const { ada } = team
  await wire(team)
  await ada.row('Lantern').click()
  await expect(ada.field('Opens')).toBeVisible()
  const remove = async () => {
    await ada.delete('Crate')
    await expect(ada.messages).toContainText('Crate is used by Lantern.')
  }
  await remove()
  await ada.button('Show').click()
  await expect(ada.row('Lantern')).toHaveAttribute('aria-selected', 'true')
  await remove()
  expect(await server.find('yard', 'Crate')).toBeDefined()
  await ada.button('Delete anyway').click()
  await expect.poll(() => server.find('yard', 'Crate')).toBeUndefined()
  expect(await team.conflicts()).toEqual([])
})

test('a node cannot be dropped on its own child', async ({ team }) => {
  const { ada, link, ids, bo } = team
  await bo({ op: 'reparent', id: ids.Crate, parent: ids.Shed })
  await ada.button('Expand').click()
  await ada.row('Shed').dragTo(ada.row('Crate'))
  await ada.row('Barrel').dragTo(ada.row('Crate'))
  await expect.poll(() => link.edits.map(({ commands }) => commands[0]!.ids)).toEqual([[ids.Barrel]])
})

test('a reference to a node that became part of a prefab shows as that part', async ({ team }) => {
  const { ada, ids, bo } = team
  await wire(team)
  await bo({ op: 'reparent', id: ids.Crate, parent: ids.Shed })
  await bo({ op: 'make_prefab', id: ids.Shed })
  await expect(ada.row('Shed')).toHaveClass(/reused/)
  await ada.row('Lantern').click()
  await expect(ada.field('Opens').locator('option:checked')).toHaveText('Crate, in Shed')
})
