import { mkdir, writeFile } from 'node:fs/promises'
import { join as joinPath } from 'node:path'
import { expect, test } from './fixtures'

const NAMING = joinPath(import.meta.dirname, '../../../examples/plugins/naming')
const MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'

test.beforeEach(async ({ server }) => {
  await server.kill()
  await server.start('--remote-plugin-installs')
})

test("a plugin's findings lead to their objects, and its action is one step of undo", async ({
  server,
  join,
}) => {
  const crate = await server.find('yard', 'Crate')
  await server.edit('yard', [{ op: 'update', id: crate!.id, set: { name: 'Crate ' } }])
  const ada = await join('Ada', 'editor')
  await expect(ada.page.getByRole('tab', { name: 'Plugins' })).toHaveCount(0)
  await server.run('plugin', 'install', NAMING)
  await ada.tab('Plugins')
  await ada.button('Check').click()
  await expect(ada.page.getByRole('alert')).toContainText('1 error')
  await ada.page.locator('.findings .error button').click()
  await expect(ada.row('Crate')).toHaveAttribute('aria-selected', 'true')
  await ada.button('Run').click()
  await expect.poll(() => server.find('yard', 'Crate')).toBeDefined()
  await ada.button('Check').click()
  await expect(ada.page.getByRole('tabpanel')).toContainText('passes')
  await ada.page.keyboard.press('Control+z')
  await expect.poll(() => server.find('yard', 'Crate ')).toBeDefined()

  await ada.tab('Inspect')
  await ada.button('Add a component').click()
  await ada.button('Naming').click()
  await expect(ada.field('Exempt')).toBeChecked()
  await ada.saved()
  const val = await join('Val', 'viewer')
  await val.tab('Plugins')
  await val.button('Check').click()
  await expect(val.page.getByRole('tabpanel')).toContainText('passes')
  await expect(val.button('Run')).toHaveCount(0)
})

test('an action gets its parameters and the selection, and its failure shows as text', async ({
  server,
  join,
}, info) => {
  const folder = info.outputPath('echo')
  const parameters = {
    side: { type: 'enum', values: ['left', 'right'], default: 'left' },
    note: { type: 'text' },
  }
  const actions = [{ name: 'echo', title: MARKUP, about: MARKUP, selection: 2, parameters }]
  const manifest = {
    format: 1,
    name: 'echo',
    version: '1',
    command: ['sh', '-c', 'cat >&2; exit 3'],
    actions,
  }
  await mkdir(folder)
  await writeFile(joinPath(folder, 'plugin.json'), JSON.stringify(manifest))
  await server.run('plugin', 'install', folder)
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
