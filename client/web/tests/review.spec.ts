import type { Approval } from '../src/api/types'
import { expect, test } from './fixtures'
import { add } from './meadow'

test('what is approved is what was seen, for one profile, and can be withdrawn', async ({ server, join }) => {
  const crate = (await server.find('yard', 'Crate'))!.id
  const move = (x: number) =>
    server.edit('yard', [{ op: 'update', id: crate, set: { translation: [x, 0.5, 0] } }])
  const approved = async () =>
    (await server.call<Approval[]>('/levels/yard/approvals')).value.map(
      (it) => `${it.revision} ${it.profile}`,
    )
  await move(-4)
  const lea = await join('Lea', 'reviewer')
  const panel = lea.page.getByRole('tabpanel')

  await test.step('before any approval there is no patch to offer', async () => {
    await lea.tab('Build')
    await expect(panel).toContainText('Not approved for desktop')
    await expect(lea.button(/Patch from/)).toBeHidden()
    await lea.tab('History')
  })

  await test.step('an edit lands while the note is typed', async () => {
    await lea.field('Profile').selectOption('web')
    await lea.field('Note').pressSequentially('Good')
    await move(-5)
    await expect(lea.page.getByText('Revision 2 of 3')).toBeVisible()
    expect(await lea.drawnAt('Crate')).toEqual([-4, 0.5, 0])
    await lea.field('Note').press('Enter')
    await expect(panel).toContainText('1 edit since Lea approved 2')
    expect(await approved()).toEqual(['2 web'])
    await lea.field('Profile').selectOption('desktop')
    await expect(panel).not.toContainText('since Lea approved')
    await lea.field('Profile').selectOption('web')
  })

  await test.step('approving an older revision changes neither the status nor the base', async () => {
    await server.run('approve', 'yard', '--at', '1', '--profile', 'web')
    await expect(panel.getByText('approved for web', { exact: true })).toHaveCount(2)
    await lea.tab('Build')
    await expect(panel).toContainText('1 edit since Lea approved 2')
    const packs = [await lea.download('Pack of 2'), await lea.download('Patch from 2')]
    expect(await server.run('verify', ...packs)).toContain('Verified 2 packs for web')
  })

  await test.step('withdrawing', async () => {
    await lea.page.keyboard.press('[')
    await lea.button('Withdraw').click()
    await expect(panel).toContainText('Not approved for web')
    expect(await approved()).toEqual(['1 web'])
  })
})

test('the changes since a visit are all listed, outlined, and held by a link', async ({ server, join }) => {
  const ids = Object.fromEntries((await server.all('yard', 'node')).map(({ name, id }) => [name!, id]))
  const [, lantern] = (await server.edit('yard', [{ op: 'make_prefab', id: ids.Lantern }])).created!
  const [lea, bo] = [await join('Lea', 'reviewer'), await server.invite('Bo', 'editor')]
  const { page } = lea
  const [panel, address] = [page.getByRole('tabpanel'), page.url()]
  await page.goto('about:blank')
  const many = Array.from({ length: 250 }, () => add('node', { parent: ids.Shed }))
  const extras = Object.fromEntries([...'abcdefgh'].map((key) => [`extras.${key}`, key]))
  await server.edit(
    'yard',
    [...many, { op: 'group', id: ids.Barrel }, { op: 'delete', id: ids.Crate }],
    bo.token,
  )
  await server.edit('yard', [{ op: 'update', id: ids.Lantern, set: extras }], bo.token)
  await server.edit('yard', [{ op: 'update', id: lantern, part: [ids.Lantern!], set: { name: 'Glass' } }])

  const marks = () =>
    page.evaluate(() => {
      const { history, level } = window.setdress!.editor
      return Array.from(history.difference.value!.marks, ([id, mark]) => `${level.title(id)} ${mark}`)
    })

  await test.step('a reload keeps the news', async () => {
    await page.goto(address)
    await expect(lea.button('Since my last visit · 3 edits')).toBeVisible()
    await page.reload()
    await lea.button('Since my last visit · 3 edits').click()
  })

  await test.step('the list', async () => {
    await expect(panel).toContainText('Cratedeleted by Bo')
    await expect(panel).toContainText('Barrelregrouped by Bo')
    await expect(panel).toContainText('Lantern in Lanternchanged by owner')
    await lea.button('Show all 8 fields').click()
    await expect(panel).toContainText('Extras h')
    for (let more = 0; more < 2; more++) {
      await lea.button('Show more that were added').click()
      await expect(panel.locator('.dot.added')).toHaveCount(more === 0 ? 200 : 251)
    }
  })

  await test.step('what was deleted is red, and what changed is yellow', async () => {
    const tint = async (x: number, y: number) => {
      const [red, green] = await lea.colorAt([x, y, 0.5])
      return red! - green!
    }
    await expect.poll(() => tint(-3, 0.3)).toBeGreaterThan(8)
    expect(await marks()).toEqual(expect.arrayContaining(['Barrel changed', 'Glass changed', 'Group added']))
  })

  await test.step('a link from the newest revision keeps that revision and the comparison', async () => {
    await page.keyboard.press('v')
    const link = await page.evaluate(() => window.setdress!.editor.link())
    const stale = { base: 2, commands: [{ op: 'update', id: ids.Crate, set: { name: 'Box' } }] }
    await server.call('/levels/yard/edits', stale)
    // That revision holds nothing but a conflict.
    await expect(panel).toContainText('Changes from 2 to 6')
    await page.goto('about:blank')
    await page.goto(link)
    await expect(panel).toContainText('Changes from 2 to 5')
    await expect(page.getByRole('slider', { name: 'Before and after' })).toBeVisible()
  })

  await test.step('a change to a prefab outlines its instances', async () => {
    await server.edit('yard', [{ op: 'update', id: ids.Lantern, set: { scale: [2, 2, 2] } }])
    await page.goto(`${server.url}/#level=yard&at=7&since=6`)
    await expect(panel).toContainText('Changes from 6 to 7')
    expect(await marks()).toContain('Glass changed')
  })
})

test('tags come in pages and can be removed, and no list of them is asked for whole', async ({
  server,
  join,
}) => {
  for (let number = 1; number <= 22; number++)
    await server.call(`/levels/yard/tags/t${number}`, undefined, { method: 'PUT' })
  const lea = await join('Lea', 'reviewer')
  const asked: string[] = []
  lea.page.on(
    'request',
    (request) => /\/(tags|approvals)(\?|$)/.test(request.url()) && asked.push(request.url()),
  )
  await lea.page.reload()
  await lea.button('Tag this revision').click()
  await expect(lea.button(/Remove the tag/)).toHaveCount(20)
  await lea.button('Show earlier tags').click()
  await lea.button('Remove the tag t1 from 1').click()
  await expect(lea.page.locator('.log .chip')).toHaveCount(21)
  expect(asked.filter((url) => !/limit=|around=/.test(url))).toEqual([])
  expect(asked).not.toEqual([])
})
