import type { Values, Vector } from '../src/api/types'
import { decodeShape } from '../src/scene/geometry'
import { expect, near, test } from './fixtures'
import { glb, paint } from './gltf'
import { add } from './meadow'
import { expectWorkerToAgree, quarters } from './pictures'
import type { User } from './user'

const batchCount = (user: User) =>
  user.page.evaluate(() => window.setdress!.viewport.value!.scene.batches.all.size)

/** Whether the first point is plainly darker than the second. */
async function isLine(user: User, on: Vector, beside: Vector): Promise<boolean> {
  const [[line], [plain]] = [await user.colorAt(on), await user.colorAt(beside)]
  return line! < plain! - 20
}

test('a grid stays in world metres, and shapes of every size share a draw', async ({ server, join }) => {
  const nodes = await server.all('yard', 'node')
  const block = add('node', {
    name: 'Block',
    shape: 'box',
    size: [2, 2, 1],
    scale: [3, 1, 1],
    translation: [0.3, 0, 0],
  })
  const others = Array.from({ length: 300 }, (_, index) =>
    add('node', { shape: 'box', size: [1 + index / 100, 1, 1], translation: [5 * index, 0, -300] }),
  )
  await server.edit('yard', [{ op: 'delete', ids: nodes.map(({ id }) => id) }, block, ...others])
  const ada = await join('Ada', 'editor')
  await ada.look([0.5, 1, 3], [0.5, 1, 0])
  await expect.poll(() => isLine(ada, [1, 0.7, 0.5], [0.5, 0.7, 0.5])).toBe(true)
  expect(await isLine(ada, [0.5, 1, 0.5], [0.5, 0.7, 0.5])).toBe(true)
  expect(await batchCount(ada)).toBe(1)

  const material = add('material', { name: 'Plan', base_color: [0.8, 0.3, 0.1, 1], unlit: true })
  await server.edit('yard', [material, { op: 'update', id: block.id, set: { 'materials.0': material.id } }])
  await expect.poll(() => isLine(ada, [1, 0.7, 0.5], [0.5, 0.7, 0.5])).toBe(false)
  await ada.edit('Block', 'Grid', '0.75')
  await ada.page.locator('canvas').click({ position: { x: 5, y: 400 } })
  await expect.poll(() => isLine(ada, [0.75, 0.4, 0.5], [1, 0.4, 0.5])).toBe(true)

  // No ramp has been drawn yet, and there is no server to ask.
  await server.kill()
  await ada.row('Block').click()
  const wall = await ada.colorAt([1, 1.8, 0.5])
  await ada.look([0.5, 2.5, 6], [0.5, 1, 0])
  const shape = ada.page.getByRole('combobox', { name: 'Shape' })
  await shape.focus()
  await shape.selectOption('ramp')
  await expect.poll(() => ada.colorAt([1, 0.3, 0.35])).toEqual(wall)
  await ada.look([8, 1, 0], [0, 1, 0])
  await expect.poll(() => ada.colorAt([3.3, 1.8, 0.4])).not.toEqual(wall)
})

test("shapes, their grid and their textures agree with the worker's picture", async ({
  server,
  join,
  page,
}) => {
  const materials = [paint('Quarters', [1, 1, 1], { baseColorTexture: { index: 0 } })]
  const more = { textures: [{ source: 0 }], images: [{ uri: await quarters(page) }] }
  await server.import('blocks', glb({ nodes: [{ name: 'Empty' }], meshes: [], materials, more }))
  const painted = (await server.find('blocks', 'Quarters', 'material'))!.id
  await server.edit('blocks', [{ op: 'update', id: painted, set: { base_color_uv: { scale: [0.4, 0.4] } } }])
  const shapes: Values[] = [
    { shape: 'box', size: [1.5, 2, 3] },
    { shape: 'ramp', size: [1.5, 1, 3] },
    { shape: 'stairs', size: [1.5, 1.4, 3] },
    { shape: 'cylinder', size: [2.4, 2, 1.5], sides: 14 },
  ]
  await server.edit('blocks', [
    add('node', { shape: 'plane', size: [14, 0, 12] }),
    ...shapes.flatMap((shape, index) => [
      add('node', { ...shape, translation: [2.6 * index - 4, 0, -3], scale: [1, 1.7, 1] }),
      add('node', { ...shape, translation: [2.4 * index - 3.5, 0, 2], 'materials.0': painted }),
    ]),
  ])
  const val = await join('Val', 'viewer', 'blocks')
  await expectWorkerToAgree(val, page)

  await test.step("the page stretches each to the server's own steps and UVs", async () => {
    // Each of these heights lies between two numbers of steps, and a slope of 45° between two sides to be seen from.
    const stairs = [0.1, 0.3, 0.5, 0.7, 0.9, 1.3, 2.1, 2.3].map((y) => ({ shape: 'stairs', size: [1, y, 2] }))
    const slanted = [
      { shape: 'ramp', size: [1, 2, 2] },
      { shape: 'cylinder', size: [3, 1, 3], sides: 12 },
    ]
    const nodes = [...shapes, ...stairs, ...slanted].map((set) => add('node', set))
    await server.edit('blocks', nodes)
    await val.page.waitForFunction((id) => window.setdress!.editor.level.get(id), nodes.at(-1)!.id)
    for (const { id, set } of nodes) {
      const { shape, ...query } = set as Record<string, string>
      const path = `/api/shapes/${shape}?${new URLSearchParams(query)}`
      const response = await fetch(server.url + path, {
        headers: { authorization: `Bearer ${val.invite.token}` },
      })
      const { position, uv } = decodeShape(await response.arrayBuffer()).geometry.attributes
      const drawn = () =>
        val.page.evaluate((id) => {
          const viewport = window.setdress!.viewport.value!
          viewport.update()
          const { position, uv } =
            viewport.scene.nodes.get(id)?.model?.parts[0]?.shape.geometry.attributes ?? {}
          return [...(position?.array ?? []), ...(uv?.array ?? [])]
        }, id)
      await expect.poll(drawn, path).toEqual(near(...position!.array, ...uv!.array))
    }
  })
})
