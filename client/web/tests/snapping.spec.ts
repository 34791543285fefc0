import { expect, near, test } from './fixtures'

test('Snap keeps pieces on the grid, and takes them to vertices and surfaces', async ({ server, join }) => {
  const node = async (name: string) => (await server.find('yard', name))!
  const place = async (name: string) => (await node(name)).translation
  const quarterTurn = [0, Math.SQRT1_2, 0, Math.SQRT1_2]
  await server.edit('yard', [{ op: 'update', id: (await node('Crate')).id, set: { rotation: quarterTurn } }])
  const ada = await join('Ada', 'editor')
  const { page } = ada
  const undo = async () => {
    await page.keyboard.press('Control+z')
    await page.evaluate(() => window.setdress!.editor.session.caughtUp())
  }
  await page.keyboard.press('s')
  await ada.field('Snap to').selectOption('1')

  await test.step('several go by whole steps, though their middle is off the grid', async () => {
    await ada.select('Crate', 'Barrel')
    await ada.pull([-1, 0.5, 0], 1.2)
    await ada.release()
    expect([await place('Crate'), await place('Barrel')]).toEqual([near(-2, 0.5, 0), near(1, 0.5, 0)])
    await undo()
  })

  await test.step('scaling several stretches a turned one the same way in the world', async () => {
    await page.keyboard.press('r')
    await ada.pull([-1, 0.5, 0], 1)
    await ada.release()
    const [factor] = (await node('Barrel')).scale!
    expect(factor).toBeGreaterThan(1.5)
    expect((await node('Crate')).scale).toEqual(near(1, 1, factor))
    await undo()
    await page.keyboard.press('w')
  })

  await test.step('keys move and turn by whole steps, and paste a copy', async () => {
    await page.mouse.click(...(await ada.spot([3.3, 2.3, 0.5])))
    for (const key of ['Control+c', 'ArrowLeft', 'ArrowUp', 'PageDown', ',']) await page.keyboard.press(key)
    await ada.saved()
    expect(await node('Lantern')).toMatchObject({ translation: [2, 1, -1], rotation: near(...quarterTurn) })
    await page.keyboard.press('Control+v')
    await expect(ada.row('Lantern')).toHaveCount(2)
    for (let edit = 0; edit < 5; edit++) await undo()
  })

  await test.step('keys that follow a duplicate at once go to the copy, and several nodes make one prefab', async () => {
    await page.mouse.click(...(await ada.spot([3.3, 2.3, 0.5])))
    await page.evaluate(() => {
      for (const key of ['d', 'ArrowLeft', 'd', 'PageUp']) {
        document.body.dispatchEvent(
          new KeyboardEvent('keydown', { key, ctrlKey: key === 'd', bubbles: true }),
        )
      }
    })
    const lanterns = async () => (await server.all('yard', 'node')).filter(({ name }) => name === 'Lantern')
    await expect
      .poll(async () => (await lanterns()).map((it) => it.translation?.join()).sort())
      .toEqual(['2,2,0', '2,3,0', '3,2,0'])
    await ada.row('Barrel').click({ modifiers: ['Control'] })
    await ada.menu('Actions', 'Make a prefab')
    await expect(ada.row('Prefab')).toHaveAttribute('aria-selected', 'true')
    expect(await server.all('yard', 'prefab')).toHaveLength(1)
    await expect(ada.field('Translation Y')).toHaveValue('0.5')
    for (let edit = 0; edit < 5; edit++) await undo()
    await expect(page.locator('.outliner footer')).not.toContainText('selected')
  })

  await test.step('a placed piece lands on the grid', async () => {
    await ada.dragTile('Cube', [2.3, 0, 2.8])
    await ada.saved()
    expect(await place('Cube')).toEqual([2, 0, 3])
    await undo()
  })

  await test.step('a corner goes to a corner, and an arrow keeps to its axis', async () => {
    await ada.field('Snap to').selectOption('Vertices')
    await ada.row('Barrel').click()
    await ada.drag(await ada.spot([-0.45, 0.05, 0.5]), await ada.spot([3.53, 1.47, 0.5]))
    expect(await place('Barrel')).toEqual(near(4, 2, 0))
    await undo()
    const [x, y] = await ada.spot([0, 0.5, 0])
    await ada.drag([x + 38, y], await ada.spot([2.47, 2.53, 0.5]))
    expect(await place('Barrel')).toEqual(near(2, 0.5, 0))
    await undo()
  })

  await test.step('a piece rests on the surface that it is dragged over', async () => {
    await ada.field('Snap to').selectOption('Surfaces')
    await ada.drag(await ada.spot([-0.45, 0.05, 0.5]), await ada.spot([-3, 1, 0]))
    expect(await place('Barrel')).toEqual([
      expect.closeTo(-3, 1),
      expect.closeTo(1.5, 3),
      expect.closeTo(0, 0),
    ])
  })
})

test('views along an axis have no perspective, and the ruler measures in them', async ({ server, join }) => {
  const ada = await join('Ada', 'editor')
  const { page } = ada
  const distance = page.getByRole('status', { name: 'Distance' })

  await test.step('the ruler takes corners', async () => {
    await page.keyboard.press('m')
    await ada.drag(await ada.spot([-0.53, 1.03, 0.5]), await ada.spot([2.47, 2.53, 0.5]))
    await expect(distance).toHaveText('3.354 mX 3 m · Y 1.5 m')
  })

  await test.step('from the top, height makes no difference', async () => {
    await ada.menu('View', 'Top')
    await expect(ada.button('View')).toHaveText('Top')
    expect(await ada.spot([3, 2, 1])).toEqual(
      (await ada.spot([3, 0, 1])).map((pixels) => expect.closeTo(pixels, 1) as unknown),
    )
    await ada.drag(await ada.spot([-0.5, 1, 0.5]), await ada.spot([2.5, 2.5, 0.5]))
    await expect(distance).toHaveText('3 m')
    await page.keyboard.press('Escape')
    await expect(distance).toBeHidden()
  })

  await test.step('picking, the gizmo and panning work from the front', async () => {
    await page.keyboard.press('8')
    await page.mouse.click(...(await ada.spot([3.3, 2.3, 0])))
    await page.keyboard.press('s')
    await ada.pull([3, 2, 0], 1)
    await ada.release()
    expect((await server.find('yard', 'Lantern'))?.translation).toEqual([4, 2, 0])
    const [x, y] = await ada.spot([0, 2, 0])
    await page.mouse.move(x, y)
    await page.mouse.down({ button: 'right' })
    await page.mouse.move(x + 50, y)
    await page.mouse.up({ button: 'right' })
    expect((await ada.spot([0, 2, 0]))[0]).toBeCloseTo(x + 50, 0)
    await page.keyboard.press('8')
    await expect(ada.button('View')).toHaveText('Back')
    await page.keyboard.press('0')
    await expect(ada.button('View')).toHaveText('')
  })
})
