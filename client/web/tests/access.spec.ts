import { expect, test } from './fixtures'

const MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'

test('a viewer sees names and comments as text, and no control that changes anything', async ({
  server,
  join,
}) => {
  const [author, crate] = [await server.invite(MARKUP, 'editor'), await server.find('yard', 'Crate')]
  await server.edit('yard', [{ op: 'update', id: crate!.id, set: { name: MARKUP } }], author.token)
  await server.call('/levels/yard/comments', { text: MARKUP, object: crate!.id }, { token: author.token })
  const val = await join('Val', 'viewer')
  expect(val.page.url()).not.toContain(val.invite.token)

  await val.row(MARKUP).click()
  const offered = new Set<string>()
  for (const tab of ['Inspect', 'History', 'Comments']) {
    await val.tab(tab)
    await expect(val.page.getByRole('tabpanel')).toContainText(MARKUP)
    await expect(val.page.locator('img[src=x], b:text-is("bold")')).toHaveCount(0)
    await expect(val.page.locator('.panel input:not([readonly], [disabled]), [draggable=true]')).toHaveCount(
      0,
    )
    const labels = await val.page.locator('.button').evaluateAll((all) => all.map((it) => it.ariaLabel ?? ''))
    labels.forEach((label) => offered.add(label.replace(/ \d+$/, '')))
  }
  expect([...offered].sort()).toEqual([
    'Actions',
    'Actions for revision',
    'Advanced',
    'Before and after',
    'Branches',
    'Copy link',
    'Exact picture',
    'Frame the selection',
    'Go to Material',
    'Go to Mesh',
    'Inbox',
    'More',
    'Next revision',
    'Play',
    'Play or pause',
    'Previous revision',
    'Review requests',
    'Ruler',
    'See it as it was in revision',
    'View',
  ])
  await val.page.keyboard.press('Delete')
  await expect(val.row(MARKUP)).toBeVisible()

  await val.page.goto(`${server.url}/#level=nowhere`)
  await expect(val.page.getByText('nowhere cannot be opened')).toBeVisible()
  await val.button('See all levels').click()
  await val.page.getByRole('link', { name: /^yard/ }).click()
  await val.ready()
  await server.call(`/tokens/${val.invite.id}`, undefined, { method: 'DELETE' })
  await expect(val.page.getByText('Your invite no longer works')).toBeVisible()
  await val.type('Invite link or token', `${server.url}/#token=${author.token}&level=yard`)
  await val.saved()
})

test('the page needs no token, and its policy allows nothing inline or foreign', async ({ server, page }) => {
  const policy = (await page.goto(server.url))?.headers()['content-security-policy']
  await expect(page.getByText('You need an invite')).toBeVisible()
  expect(policy).toContain("default-src 'none'")
  expect(policy).toContain("frame-ancestors 'none'")
  expect(policy).not.toMatch(/unsafe|\*|https?:/)
  await expect(page.addScriptTag({ content: 'document.title = "ran"' })).rejects.toThrow(
    'Content Security Policy',
  )
})
