import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import type { Thread } from '../src/api/types'
import { expect, test } from './fixtures'

test('what is typed in a comment stays until it is sent, and those it names are told', async ({
  server,
  join,
}) => {
  await server.call('/tokens', { name: 'Zoltán Hidden', role: 'editor', levels: ['elsewhere'] })
  const [rae, zoe] = [await join('Rae', 'reviewer'), await join('Zoë van Dam', 'editor')]
  const { keyboard, mouse } = rae.page
  const threads = async () => (await server.call<Thread[]>('/levels/yard/comments')).value

  await test.step('a draft outlives a change of tab, a new pin and a reload', async () => {
    await keyboard.press('c')
    await mouse.click(...(await rae.spot([3, 2, 0])))
    await expect(rae.field('Comment')).toBeFocused()
    await keyboard.type('Too ')
    await rae.tab('History')
    await rae.tab('Comments')
    await keyboard.type('close ')
    await rae.button('Move the pin').click()
    await mouse.click(...(await rae.spot([0, 0.5, 0])))
    await expect(rae.field('Comment')).toBeFocused()
    await keyboard.type('here')
    await rae.page.reload()
    await rae.ready()
    await rae.tab('Comments')
    await expect(rae.field('Comment')).toHaveValue('Too close here')
  })

  await test.step('a name is completed, of those who can open the level', async () => {
    await keyboard.press('Shift+Enter')
    const height = async () => (await rae.page.locator('.comment-box').boundingBox())!.height
    await keyboard.type('z')
    const closed = await height()
    await keyboard.press('Backspace')
    await keyboard.type('@zo')
    await expect(rae.page.getByRole('listbox', { name: 'People' }).getByRole('option')).toHaveText([
      /Zoë van Dam/,
    ])
    expect(await height()).toBe(closed)
    await keyboard.press('Enter')
    await keyboard.type('<b>look</b>')
    await keyboard.press('Enter')
    await expect(rae.page.getByRole('article')).toContainText('to Zoë van Dam')
    expect((await threads())[0]!.comments[0]!.text).toBe('Too close here\n@Zoë van Dam <b>look</b>')
  })

  await test.step('the inbox leads to the thread', async () => {
    const unread = zoe.page.getByRole('status', { name: 'Unread' })
    await expect(unread).toHaveText('1')
    await zoe.button('Inbox').click()
    await zoe.page.getByRole('link', { name: '<b>look</b>' }).click()
    await expect(zoe.button('Comment 1')).toHaveAttribute('aria-pressed', 'true')
    await expect(unread).toBeHidden()
  })

  await test.step('a reply outlives either side resolving the thread, and keeps the keyboard', async () => {
    await zoe.field('Reply').click()
    await zoe.page.keyboard.type('But ')
    await rae.field('Reply').click()
    await keyboard.type('Never ')
    await rae.button('Resolve').click()
    for (const { page } of [rae, zoe]) await expect(page.getByText('Resolved by Rae')).toBeVisible()
    await zoe.page.keyboard.type('we see x')
    await keyboard.type('mind')
    await expect(rae.field('Reply')).toHaveValue('Never mind')
    await zoe.page.keyboard.press('Enter')
    await expect(rae.page.getByRole('article')).toContainText('But we see x')
    await expect(zoe.field('Reply')).toHaveValue('')
  })

  await test.step('conflicts and deleted work lead to where they show', async () => {
    const [crate, lantern] = [await server.find('yard', 'Crate'), await server.find('yard', 'Lantern')]
    const moving = (id: string, x: number) => [{ op: 'update' as const, id, set: { translation: [x, 0, 0] } }]
    const { token } = zoe.invite
    await server.edit('yard', moving(crate!.id, 1))
    await server.call('/levels/yard/edits', { base: 1, commands: moving(crate!.id, 2) }, { token })
    await server.edit('yard', moving(lantern!.id, 3), token)
    await server.edit('yard', [{ op: 'delete', id: lantern!.id }])
    for (const [name, shown] of [
      ['1 conflict waits', 'Crate'],
      ['owner deleted', 'Lantern'],
    ] as const) {
      await zoe.button('Inbox').click()
      await zoe.page.getByRole('link', { name }).click()
      await expect(zoe.page.getByRole('tabpanel')).toContainText(shown)
    }
  })

  await test.step('threads come in pages, and the one with an unsent reply stays', async () => {
    await zoe.page.close()
    for (let index = 0; index < 101; index++)
      await server.call('/levels/yard/comments', { text: `Note ${index}` })
    await expect(rae.page.getByRole('tab', { name: 'Comments' })).toContainText('101')
    await expect(rae.page.getByRole('article')).toHaveCount(101)
    await expect(rae.field('Reply')).toHaveValue('Never mind')
    await rae.button(/Show more/).click()
    await expect(rae.page.getByRole('article')).toHaveCount(102)
  })

  await test.step('the list of levels has the inbox too, and hears of new items', async () => {
    await rae.page.getByRole('link', { name: 'Levels' }).click()
    await rae.button('Inbox').click()
    await expect(rae.page.getByRole('link', { name: 'But we see x' })).toBeVisible()
    await rae.button('Mark all as read').click()
    await expect(rae.page.getByText('Nothing waits for you')).toBeVisible()
    await server.call('/levels/yard/comments', { text: '@Rae and now?' })
    await expect(rae.page.getByRole('link', { name: 'and now?' })).toBeVisible()
  })
})

test('an owner adds a webhook, sees its secret once, tests it and removes it', async ({ server, join }) => {
  const kinds: string[] = []
  const receiver = createServer((request, response) => {
    void json(request).then((event) => response.end(String(kinds.push((event as { kind: string }).kind))))
  })
  await once(receiver.listen(0, '127.0.0.1').unref(), 'listening')
  const olu = await join('Olu', 'owner', '')
  const { page } = olu
  await page.getByRole('link', { name: 'People' }).click()
  await olu.type('URL of the webhook', 'ci/hook')
  await expect(page.getByRole('alert')).toContainText('starts with https://')
  await page.getByRole('checkbox', { name: 'Tags' }).uncheck()
  await olu.type('URL of the webhook', `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`)
  await expect(page.getByText('whsec_')).toBeVisible()

  await olu.button('Send a test').click()
  await expect(page.getByRole('list', { name: 'Deliveries' })).toContainText('200 OK')
  await server.run('tag', 'yard', 'alpha')
  await server.run('comment', 'yard', 'Hello')
  await expect.poll(() => kinds).toEqual(['test', 'comment'])

  await page.reload()
  await olu.button('Remove').click()
  await expect(page.getByText('whsec_')).toBeHidden()
  await olu.button(/^Remove it/).click()
  await expect(olu.button('Send a test')).toBeHidden()
})
