import type { Page } from '@playwright/test'
import type { Invitation } from '../src/api/types'
import { expect, test } from './fixtures'
import { Link } from './link'
import type { User } from './user'

const card = (page: Page, name: string) => page.getByRole('article', { name, exact: true })

async function act(user: User, level: string, action: string) {
  await user.button(`Actions for ${level}`).click()
  await user.page.locator('.popover').getByRole('button', { name: action }).click()
}

test('a level is renamed under an offline editor, archived, restored and deleted', async ({
  server,
  join,
}) => {
  await server.run('branch', 'yard', 'night')
  const link = new Link()
  const [ada, own] = [await join('Ada', 'editor', 'yard', link), await join('Olive', 'owner', '')]
  await expect(card(own.page, 'yard').getByRole('link', { name: /night/ })).toBeVisible()
  await expect(card(own.page, 'yard').locator('img')).toBeVisible()

  await expect(card(own.page, 'yard')).toContainText('owner · ')
  await own.field('Search levels').fill('nowhere')
  await expect(card(own.page, 'yard')).toBeHidden()
  await own.field('Search levels').fill('')

  await link.cut()
  await ada.edit('Crate', 'Name', 'Chest')
  await act(own, 'yard', 'Rename')
  await own.type('New name', 'dock')
  await expect(card(own.page, 'dock')).toBeVisible()
  await server.run('create', 'yard')
  await ada.row('Chest').click()
  link.mend()
  await expect(ada.page.getByRole('heading', { name: 'dock', level: 1 })).toBeVisible()
  await ada.saved()
  expect(await server.find('dock', 'Chest')).toBeDefined()
  expect(await server.objects('yard')).toEqual([])

  await ada.ready()
  await link.cut()
  await ada.edit('Barrel', 'Name', 'Cask')
  await act(own, 'dock', 'Protect')
  await expect(card(own.page, 'dock')).toContainText('protected')
  link.mend()
  await expect(ada.connection).toHaveText('1 edit refused')
  await expect(ada.page.getByText('Protected, so it changes only')).toBeVisible()
  await expect(ada.button('Add')).toBeHidden()
  await act(own, 'dock', 'End protection')
  await expect(ada.button('Add')).toBeVisible()
  await ada.tab('Conflicts')
  await ada.button('Retry').first().click()
  await ada.saved()
  expect(await server.find('dock', 'Cask')).toBeDefined()
  await act(own, 'dock', 'Archive')
  await expect(ada.page.getByText('Archived, so it can only be read')).toBeVisible()
  await expect(card(own.page, 'dock')).toBeHidden()
  await own.button('Archived').click()
  await act(own, 'dock', 'Restore')
  await ada.saved()

  await server.run('rename', 'dock', 'quay')
  await expect(ada.page).toHaveURL(/level=quay/)
  await own.page.goto(`${server.url}/#level=dock`)
  await expect(own.page.getByRole('heading', { name: 'quay', level: 1 })).toBeVisible()
  await server.run('archive', 'quay')
  await own.page.getByRole('link', { name: 'Levels' }).click()
  await own.button('Archived').click()
  await act(own, 'quay', 'Delete')
  await own.type('Type quay to confirm', 'yard')
  await expect(own.page.getByRole('alert')).toContainText('confirm with its name')
  await own.type('Type quay to confirm', 'quay')
  await expect(ada.page.getByText('it has been deleted')).toBeVisible()
  await own.button('Archived').click()
  await own.field('Search levels').fill('NIG')
  await expect(own.page.getByRole('article')).toHaveText([/cannot be merged back/])
})

test('an owner invites, changes a role, purges and revokes, and the log has it all', async ({
  server,
  join,
}) => {
  const [ada, own] = [await join('Ada', 'editor'), await join('Olive', 'owner', '')]
  const mesh = (await server.all('yard', 'mesh'))[0]!
  const kept = async () => (await ada.keptKeys()).join()
  await expect.poll(kept).toContain(mesh.geometry![0])
  await act(own, 'yard', 'Purge an asset')
  await own.button(`${mesh.name} mesh`).click()
  await expect(own.page.getByRole('dialog')).toContainText('yard, from revision 1 on')
  await own.type('Type purge to confirm', 'purge')
  await expect(own.messages).toContainText(`Purged the mesh ${mesh.name}`)
  await expect.poll(kept).not.toContain(mesh.geometry![0])
  await ada.saved()

  await own.page.getByRole('link', { name: 'People' }).click()
  await own.field('Role of Ada').selectOption('viewer')
  await expect(ada.connection).toHaveText('Live, as a viewer')
  await own.field('Limit to a level').selectOption('yard')
  await own.type('Name', 'Ben')
  const invite = await own.field('Invite link').inputValue()
  await ada.page.goto(invite)
  await ada.saved()
  await ada.button('Branches').click()
  await ada.page.locator('.popover').getByRole('textbox').fill('bens')
  await ada.page.keyboard.press('Enter')
  await expect(ada.page.getByRole('heading', { name: 'bens', level: 1 })).toBeVisible()
  await ada.saved()

  await own.page.getByRole('row', { name: /Ben/ }).getByRole('button', { name: 'Revoke' }).click()
  await own.page.getByRole('dialog').getByRole('button', { name: 'Revoke' }).click()
  await expect(ada.page.getByText('Your invite no longer works')).toBeVisible()
  await expect(own.page.getByRole('region', { name: 'Log' }).getByRole('listitem')).toContainText([
    'Olive revoked token',
    'Ben opened the branch bens',
    'Olive invited Ben as editor of yard',
    'Olive changed Ada from editor to viewer',
    'Olive purged the mesh',
  ])
})

test('a revoked link leaves a sign-in alone, a sign-out reaches every tab, and colours agree', async ({
  server,
  join,
}) => {
  const [ada, ben] = [await join('Ada', 'editor'), await join('Ben', 'editor')]
  const colors = (user: User) =>
    Promise.all(
      ['Ada', 'Ben'].map((name) => user.page.locator(`.people .avatar[title=${name}]`).getAttribute('style')),
    )
  expect(await colors(ada)).toEqual(await colors(ben))

  const revoked = (await server.call<Invitation>('/tokens', { name: 'Cy', role: 'editor' })).value
  await server.run('tokens', '--revoke', 'Cy')
  const tab = await ada.openTab(`${server.url}/#token=${revoked.token}`)
  await expect(tab.messages).toContainText('That invite link no longer works')
  await expect(tab.page.locator('header .avatar')).toHaveAttribute('title', 'Ada')

  await tab.button('Sign out').click()
  await expect(ada.page.getByText('You need an invite')).toBeVisible()
  await ada.page.reload()
  await expect(ada.page.getByText('You need an invite')).toBeVisible()
})
