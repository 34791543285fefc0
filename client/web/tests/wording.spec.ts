// Messages use names and degrees, name the colleague, and claim only what the server did.

import { expect } from './fixtures'
import { test } from './team'

const FOR_PROGRAMS = /[\da-f]{8}-[\da-f]{4}|"force"|commands\[|0\.707|materials\.0|\ba\d\b/

test('conflicts, refusals and the history are in an artist’s words', async ({ server, team }) => {
  const { ada, ids, bo } = team
  const panel = ada.page.getByRole('tabpanel')
  const stone = await server.find('yard', 'Stone', 'material')
  const cube = await server.find('yard', 'Cube', 'mesh')
  await team.offline()
  await ada.edit('Crate', 'Rotation Y', '45')
  await bo(
    {
      op: 'update',
      id: ids.Crate,
      set: { rotation: [0, Math.SQRT1_2, 0, Math.SQRT1_2], 'materials.0': stone!.id },
    },
    { op: 'reparent', id: ids.Barrel, parent: ids.Shed },
  )
  await team.online()
  await expect(ada.messages).toContainText(
    'Your change to the rotation of Crate was held: Bo has changed it.',
  )
  await ada.button('See conflicts').click()
  await expect(panel.locator('.conflict dl')).toHaveText('Mine0°, 45°, 0°Bo’s0°, 90°, 0°')
  await ada.button('Keep theirs').click()

  await ada.tab('History')
  await ada.menu('Actions for revision 1', 'Show changes since this')
  for (const text of ['Rotation0°, 0°, 0°→0°, 90°, 0°', 'Materialnone→Stone', 'Parentthe top level→Shed']) {
    await expect(panel).toContainText(text)
  }
  expect(await panel.locator('.changes').innerText()).not.toMatch(FOR_PROGRAMS)

  await ada.page.evaluate((id) => window.setdress!.editor.select([id]), cube!.id)
  await ada.page.keyboard.press('Delete')
  await expect(ada.messages).toContainText(/Cube is used by \w+, \w+ and 1 more\.ShowDelete anyway/)
})

test('an undo or a merge that changed nothing says so', async ({ server, team }) => {
  const { ada, ids, bo } = team
  await ada.button('Undo').click()
  await expect(ada.messages).toContainText('There is nothing to undo.')
  await ada.add('Empty node')
  const [added] = await ada.page.evaluate(() => window.setdress!.editor.selected())
  await bo({ op: 'delete', id: added })
  await ada.button('Undo').click()
  await expect(ada.messages).toContainText(/“Undo Add \w+” changed nothing\./)

  await server.call('/levels/yard/branches', { name: 'draft' })
  await server.edit('draft', [{ op: 'update', id: ids.Crate, set: { name: 'Box' } }])
  await bo({ op: 'update', id: ids.Crate, set: { name: 'Chest' } })
  await ada.menu('Branches', 'Compare draft')
  await ada.button('Merge into yard').click()
  await expect(ada.messages).toContainText('Nothing from draft was merged.')
  await expect(ada.messages).toContainText('From draft, the change to the name of')
})
