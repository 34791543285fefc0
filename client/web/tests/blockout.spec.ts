import type { Vector } from '../src/api/types'
import { expect, near, test } from './fixtures'

test('shapes and volumes are added, and resized by their faces', async ({ server, join }) => {
  await server.call('/levels/empty', undefined, { method: 'PUT' })
  const [ada, bo] = [await join('Ada', 'editor', 'empty'), await join('Bo', 'editor', 'empty')]
  const { page } = ada
  const node = async (name: string) => (await server.find('empty', name))!
  const pull = async (from: Vector, to: Vector) => ada.drag(await ada.spot(from), await ada.spot(to))
  await ada.look([5, 6, 9], [0, 0, 0])
  await page.keyboard.press('s')

  await test.step('a face goes to a grid line, and the opposite one stays', async () => {
    const sky = await bo.colorAt([2.6, 1.2, 0])
    await ada.add('Box')
    await pull([1, 1, 0], [3.1, 1, 0])
    expect(await node('Box')).toMatchObject({ size: [4, 2, 2], translation: [1, 0, 0] })
    await expect.poll(() => bo.colorAt([2.6, 1.2, 0])).not.toEqual(sky)
  })

  await test.step('what hangs on a shape stays where it is, and its collider follows', async () => {
    const { id } = await node('Box')
    const collider = { collider: 'box', collider_size: [4, 2, 2], collider_offset: [0, 1, 0] }
    await server.edit('empty', [
      { op: 'update', id, set: collider },
      { op: 'add', kind: 'node', set: { name: 'Hook', parent: id, translation: [1, 2, 0] } },
    ])
    await expect.poll(() => ada.drawnAt('Hook')).toEqual([2, 2, 0])
    await pull([3, 1, 0], [5, 1, 0])
    expect(await node('Box')).toMatchObject({ size: [6, 2, 2], collider_size: [6, 2, 2] })
    expect(await ada.drawnAt('Hook')).toEqual([2, 2, 0])
    await page.keyboard.press('Control+z')
    await expect.poll(async () => (await node('Box')).size).toEqual([4, 2, 2])
    await server.run('undo', 'empty')
    await expect.poll(() => ada.drawnAt('Hook')).toBeUndefined()
  })

  await test.step('Escape gives up a resize', async () => {
    await ada.brush([-1, 1, 0], [-3, 1, 0])
    await expect(page.locator('.annotations')).toContainText('6 m')
    await page.keyboard.press('Escape')
    await ada.release()
    expect((await node('Box')).size).toEqual([4, 2, 2])
  })

  await test.step('the scale gizmo changes the size, and a copy has its own', async () => {
    await page.keyboard.press('Control+d')
    await expect(ada.row('Box')).toHaveCount(2)
    await ada.type('Name', 'Copy')
    await ada.look([1, 4, 11], [1, 0.5, 0])
    await page.keyboard.press('r')
    await ada.pull([1, 0, 0], 1)
    await ada.release()
    expect((await node('Copy')).size![0]).toBeGreaterThan(6)
    expect((await node('Copy')).scale).toBeUndefined()
    expect((await node('Box')).size).toEqual([4, 2, 2])
    await page.keyboard.press('Delete')
    await page.keyboard.press('w')
  })

  await test.step('a volume has faces too, and is picked by its lines but not by what it holds', async () => {
    await ada.look([5, 6, 13], [0, 0, 4])
    await ada.add('Trigger volume')
    await pull([0, 1, 3], [0, 1, -2])
    expect(await node('Trigger volume')).toMatchObject({
      collider_size: [2, 2, 7],
      collider_offset: near(0, 1, -2.5),
    })
    await page.mouse.click(...(await ada.spot([0.6, 2, -0.3])))
    await expect(ada.row('Box')).toHaveAttribute('aria-selected', 'true')
    await page.mouse.click(...(await ada.spot([-0.5, 2, 5])))
    await expect(ada.row('Trigger volume')).toHaveAttribute('aria-selected', 'true')
  })

  await test.step('a reference in a component shows as a line', async () => {
    const properties = { opens: { type: 'reference', kind: 'node' } }
    await server.edit('empty', [
      { op: 'add', kind: 'component_type', set: { name: 'switch', properties } },
      {
        op: 'update',
        id: (await node('Trigger volume')).id,
        set: { 'components.switch': { opens: (await node('Box')).id } },
      },
    ])
    await expect(page.getByRole('img', { name: 'Trigger volume: opens is Box' })).toBeVisible()
  })
})
