import type { Page } from '@playwright/test'
import { expect } from './fixtures'
import { NAMING_PLUGIN } from './server'
import { test } from './team'

/** The labels, numbers and buttons whose text does not fit, or that stick out of their panel. */
function cutOff(page: Page): Promise<string[]> {
  return page.evaluate(() => {
    const parts = '.side :is([role=tab], .words, .number input, .hex input, .button, h3), header .button'
    const isCut = (element: Element) => {
      const [own, panel] = [element, element.closest('.side, header')!].map((it) =>
        it.getBoundingClientRect(),
      )
      return element.scrollWidth > element.clientWidth + 1 || own!.right > panel!.right + 1
    }
    return [...document.querySelectorAll(parts)].filter(isCut).map((it) => it.ariaLabel ?? it.textContent)
  })
}

test.use({ serverOptions: ['--remote-plugin-installs'] })
test.beforeEach(({ server }) => server.run('plugin', 'install', NAMING_PLUGIN))

test('nothing is cut off in a small window, and the panes can be resized', async ({ team }) => {
  const { ada, ids, bo } = team
  const { page } = ada
  const set = {
    translation: [-1234.567, 1234.567, -1234.567],
    rotation: [0.1, -0.7, 0.6, 0.3],
    collider: 'box',
  }
  await ada.row('Crate').click()
  await ada.field('Name').fill('Chest')
  await bo({ op: 'update', id: ids.Crate, set: { ...set, name: 'Box' } })
  await expect(ada.row('Box')).toBeVisible()
  await ada.field('Name').press('Enter')
  await expect(page.getByRole('tab')).toHaveCount(6)
  await ada.button('Advanced').click()
  await page.keyboard.press('3')
  await page.getByRole('region', { name: 'Scatters' }).getByRole('button').click()
  await ada.button('On any surface').click()
  await expect(ada.field('Radius')).toBeVisible()
  await page.keyboard.press('w')
  await ada.row('Box').click()

  for (const width of [1100, 1280]) {
    await page.setViewportSize({ width, height: 720 })
    const tops = await page
      .getByRole('tab')
      .evaluateAll((tabs) => tabs.map((tab) => tab.getBoundingClientRect().top))
    expect(new Set(tops).size).toBe(1)
    for (const tab of ['History', 'Comments', 'Plugins', 'Conflicts', 'Inspect']) {
      await ada.tab(tab)
      expect(await cutOff(page), `${tab} at ${width}`).toEqual([])
    }
    for (const tool of ['3', 'w']) {
      await page.keyboard.press(tool)
      await expect(ada.field(tool === 'w' ? 'Scale X' : 'Radius')).toBeVisible()
      expect(await cutOff(page), `tool ${tool} at ${width}`).toEqual([])
    }
  }

  const panes = [
    ['Width of the outliner', '.outliner', 'width', 40, 0],
    ['Width of the side panel', '.side', 'width', -40, 0],
    ['Height of the content browser', '.content', 'height', 0, -40],
  ] as const
  const sizes = () =>
    Promise.all(panes.map(async ([, pane, side]) => (await page.locator(pane).boundingBox())![side]))
  const larger = (await sizes()).map((size) => size + 40)
  for (const [name, , , right, down] of panes) {
    const box = (await page.getByRole('separator', { name }).boundingBox())!
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2]
    await page.mouse.move(x, y)
    await page.mouse.down()
    await page.mouse.move(x + right, y + down)
    await page.mouse.up()
  }
  await expect.poll(sizes).toEqual(larger)
  await page.reload()
  await expect.poll(sizes).toEqual(larger)
})
