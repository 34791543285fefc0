import { expect, near, test } from './fixtures'

test('a prefab is edited in place and alone, while a colleague watches', async ({ server, join }) => {
  const { created } = await server.edit('yard', [
    { op: 'make_prefab', id: (await server.find('yard', 'Crate'))!.id },
  ])
  const [prefab, first] = created as [string, string]
  const turned = { name: 'Turned', prefab, translation: [0, 0.5, 3], rotation: [0, 1, 0, 0] }
  await server.edit('yard', [
    { op: 'update', id: first, set: { name: 'First' } },
    { op: 'add', kind: 'node', set: turned },
  ])
  const [ada, bo] = [await join('Ada', 'editor'), await join('Bo', 'editor')]
  const bar = ada.page.getByRole('navigation', { name: 'Open prefab' })
  const source = async (name: string) =>
    (await server.all('yard', 'node')).find((it) => it.name === name && it.parent === prefab)
  const floor = await ada.colorAt([4.2, 0, 2.3])

  await test.step('in place, the level fades and only the prefab can be picked', async () => {
    await ada.row('Turned').click()
    await ada.page.keyboard.press('i')
    await expect(bar).toContainText('Changes reach 2 instances')
    await expect(ada.page.getByRole('treeitem')).toHaveText(['Crate'])
    await expect.poll(() => ada.colorAt([4.2, 0, 2.3])).not.toEqual(floor)
    await ada.page.mouse.click(...(await ada.spot([3, 2, 0.5])))
    await expect(ada.page.getByRole('treeitem', { selected: true })).toHaveCount(0)
    await ada.page.mouse.click(...(await ada.spot([0, 0.5, 3.5])))
    await expect(ada.row('Crate')).toHaveAttribute('aria-selected', 'true')
  })

  await test.step("the gizmo moves the prefab's own node, in the instance's space, and every instance follows", async () => {
    await ada.page.keyboard.press('s')
    await ada.pull([0, 0.5, 3], 1)
    await expect.poll(() => bo.colorAt([-4, 0.5, 0.5])).toEqual(await bo.colorAt([0, 0.5, 0.5]))
    await ada.release()
    expect((await source('Crate'))?.translation).toEqual(near(-1, 0, 0))
  })

  await test.step('nodes are added to it and removed from it, and undo takes that back', async () => {
    await ada.add('Empty node')
    expect(await source('Empty')).toBeDefined()
    await ada.delete('Crate')
    await expect(ada.page.getByRole('treeitem')).toHaveText(['Empty'])
    await ada.page.keyboard.press('Control+z')
    await expect(ada.page.getByRole('treeitem')).toHaveCount(2)
  })

  await test.step('Done leads back to the instance', async () => {
    await ada.button('Done').click()
    await expect(bar).toBeHidden()
    await expect(ada.row('Turned')).toHaveAttribute('aria-selected', 'true')
    await expect.poll(() => ada.colorAt([4.2, 0, 2.3])).toEqual(floor)
  })

  await test.step('alone it has a camera of its own, and closes if a colleague deletes it', async () => {
    const spot = await ada.spot([-1, 0.5, 0])
    await ada.tile('Crate').click()
    await ada.page.keyboard.press('i')
    await expect(bar).toBeVisible()
    await ada.page.mouse.click(...(await ada.spot([-1, 0.5, 0])))
    await expect(ada.row('Crate')).toHaveAttribute('aria-selected', 'true')
    expect(await ada.spot([-1, 0.5, 0])).not.toEqual(spot)
    await server.edit('yard', [{ op: 'delete', id: prefab, force: true }])
    await expect(bar).toBeHidden()
    await expect(ada.row('Barrel')).toBeVisible()
    expect(await ada.spot([-1, 0.5, 0])).toEqual(spot)
  })
})
