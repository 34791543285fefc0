import { onDisk, writeFiles } from './disk'
import { expect, near, test } from './fixtures'
import { NAMING_PLUGIN, type Server } from './server'

const MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'

async function install(server: Server, name: string, script: string, actions: object[]) {
  const manifest = { format: 1, name, version: '1', command: ['sh', '-c', script], actions }
  await writeFiles({ [`${name}/plugin.json`]: JSON.stringify(manifest) })
  await server.run('plugin', 'install', onDisk(name))
}

test.use({ serverOptions: ['--remote-plugin-installs'] })

test("a plugin's findings lead to their objects, and its action is one step of undo", async ({
  server,
  join,
}) => {
  const crate = await server.find('yard', 'Crate')
  await server.edit('yard', [{ op: 'update', id: crate!.id, set: { name: 'Crate ' } }])
  const ada = await join('Ada', 'editor')
  await expect(ada.page.getByRole('tab', { name: 'Plugins' })).toHaveCount(0)
  await server.run('plugin', 'install', NAMING_PLUGIN)
  await ada.tab('Plugins')
  await ada.button('Check').click()
  await expect(ada.page.getByRole('alert')).toContainText('1 error')
  await ada.page.locator('.findings .error button').click()
  await expect(ada.row('Crate')).toHaveAttribute('aria-selected', 'true')
  await ada.button('Run').click()
  await expect(ada.page.locator('p.said')).toHaveText('Found 1 name to mend. Changed 1 object.')
  await expect.poll(() => server.find('yard', 'Crate')).toBeDefined()
  await ada.button('Check').click()
  await expect(ada.page.getByRole('tabpanel')).toContainText('passes')
  await ada.page.keyboard.press('Control+z')
  await expect.poll(() => server.find('yard', 'Crate ')).toBeDefined()

  await ada.tab('Inspect')
  await ada.menu('Add a component', 'Naming')
  await expect(ada.field('Exempt')).toBeChecked()
  await ada.saved()
  const val = await join('Val', 'viewer')
  await val.tab('Plugins')
  await val.button('Check').click()
  await expect(val.page.getByRole('tabpanel')).toContainText('passes')
  await expect(val.button('Run')).toHaveCount(0)

  await server.run('branch', 'yard', 'night')
  await server.edit('night', [{ op: 'add', kind: 'node', set: { name: 'Cart ' } }])
  await server.run('request', 'new', 'yard', 'Cart', '--branch', 'night')
  await val.page.goto(`${server.url}/#level=yard&request=1`)
  const finding = val.page.getByRole('region', { name: 'Checks' }).getByRole('link', { name: /Cart/ })
  await val.page.goto((await finding.getAttribute('href'))!)
  await expect(val.row('Cart')).toHaveAttribute('aria-selected', 'true')
})

test('an action gets its parameters and the selection, and its failure shows as text', async ({
  server,
  join,
}) => {
  const parameters = {
    side: { type: 'enum', values: ['left', 'right'], default: 'left' },
    note: { type: 'text' },
  }
  const actions = [{ name: 'echo', title: MARKUP, about: MARKUP, selection: 2, parameters }]
  await install(server, 'echo', 'cat >&2; exit 3', actions)
  const ada = await join('Ada', 'editor')
  await ada.tab('Plugins')
  await ada.row('Barrel').click()
  await expect(ada.button('Run')).toBeDisabled()
  await ada.row('Crate').click({ modifiers: ['Control'] })
  await ada.button('Run').click()
  await expect(ada.page.getByRole('alert')).toContainText('note')

  await ada.field('Side').focus()
  await ada.field('Side').selectOption('right')
  await ada.type('Note', '<b>bold</b>')
  await ada.button('Run').click()
  for (const text of ['<b>bold</b>', 'right', (await server.find('yard', 'Crate'))!.id]) {
    await expect(ada.page.getByRole('alert')).toContainText(text)
  }
  await expect(ada.page.getByRole('heading', { name: MARKUP })).toBeVisible()
  await expect(ada.page.locator('img[src=x], b:text-is("bold")')).toHaveCount(0)
})

test('a run outlives the tab, with its Stop and its failure, and cannot be started twice', async ({
  server,
  join,
}) => {
  const actions = [
    { name: 'wait', title: 'Wait' },
    { name: 'fail', title: 'Fail' },
  ]
  const script = 'grep -q fail && { sleep 3; echo out of paint >&2; exit 3; }; sleep 50'
  await install(server, 'slow', script, actions)
  const ada = await join('Ada', 'editor')
  await ada.tab('Plugins')
  await ada.button('Run').first().click()
  await ada.tab('Inspect')
  await expect(ada.messages).toHaveText('Running Wait…Stop')
  await ada.tab('Plugins')
  await expect(ada.button('Run').first()).toBeDisabled()
  await ada.button('Stop').click()
  await expect(ada.page.getByRole('tabpanel')).toContainText('Stopped.')

  await ada.button('Run').last().dispatchEvent('click')
  await ada.page.getByRole('tab', { name: 'Inspect' }).dispatchEvent('click')
  await expect(ada.messages).toContainText(/Fail: .*out of paint/s)
  await ada.tab('Plugins')
  await expect(ada.page.getByRole('alert')).toContainText('out of paint')
})

test('a finding in a prefab leads to its node, and a mend that is held claims nothing', async ({
  server,
  join,
}) => {
  const lantern = await server.find('yard', 'Lantern')
  await server.edit('yard', [
    { op: 'make_prefab', id: lantern!.id },
    { op: 'update', id: lantern!.id, set: { name: 'Wick ', translation: [40, 0, 0] } },
  ])
  await server.run('plugin', 'install', NAMING_PLUGIN)
  const ada = await join('Ada', 'editor')
  const panel = ada.page.getByRole('tabpanel')
  await ada.tab('Plugins')
  await ada.button('Check').click()
  await ada.page.locator('.findings .error button').click()
  await expect(ada.row('Wick')).toHaveAttribute('aria-selected', 'true')
  const target = () => ada.page.evaluate(() => window.setdress!.editor.camera.value!.target)
  await expect.poll(target).toEqual(near(40, 0, 0))
  await ada.button('Done').click()
  await ada.row('Crate').click()
  await expect(ada.row('Crate')).toHaveAttribute('aria-selected', 'true')
  await ada.page.keyboard.press('Escape')
  await ada.tab('Plugins')

  await server.call('/levels/yard/locks', { objects: [lantern!.id] })
  await ada.button('Run').click()
  await expect(panel.locator('p.said')).toHaveText(
    'Nothing changed. What the plugin did waits under Conflicts.',
  )
})
