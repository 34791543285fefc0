import { BoxGeometry, BufferGeometry, PlaneGeometry, Vector3 } from 'three'
import { glb, paint } from './gltf'
import { add, forest, meadow } from './meadow'
import { expect, test } from './fixtures'
import { VIEW, expectWorkerToAgree, quarters, unlike } from './pictures'

test("the viewport agrees with the worker's picture, and with itself after edits", async ({
  server,
  join,
  page,
}) => {
  const corners = [
    [0, 0],
    [2, 0],
    [0, 2],
    [2, 2],
  ].map(([x, y]) => new Vector3(x, y, 0))
  const moved = { KHR_texture_transform: { offset: [0.25, 0], rotation: 0.4, scale: [1, 0.7] } }
  const file = glb({
    nodes: [
      { name: 'Sheet', mesh: 0, rotation: [Math.SQRT1_2, 0, 0, Math.SQRT1_2] },
      { name: 'Plain', mesh: 1, translation: [-4, 1, 0] },
      { name: 'Mirrored', mesh: 1, translation: [-1, 1, 0], scale: [-1, 1, 1] },
      { name: 'Strip', mesh: 2, translation: [1, 0, 0] },
      { name: 'Blue', mesh: 3, translation: [4.5, 1, 0] },
    ],
    meshes: [
      { geometry: new PlaneGeometry(14, 10), material: 0 },
      { geometry: new BoxGeometry(2, 2, 2), material: 1 },
      { geometry: new BufferGeometry().setFromPoints(corners), material: 2, mode: 5 },
      { geometry: new BoxGeometry(2, 2, 2), material: 3 },
    ],
    materials: [
      { ...paint('Sheet', [0.5, 0.5, 0.5]), doubleSided: true },
      paint('Quarters', [1, 1, 1], { baseColorTexture: { index: 0, extensions: moved } }),
      paint('Red', [0.8, 0.1, 0.1]),
      paint('Blue', [0.1, 0.1, 0.8]),
    ],
    more: {
      extensionsUsed: Object.keys(moved),
      textures: [{ source: 0 }],
      images: [{ uri: await quarters(page) }],
    },
  })
  await server.import('samples', file)
  const val = await join('Val', 'viewer', 'samples')
  const shot = () => val.page.screenshot({ clip: VIEW })
  const first = await shot()

  const plain = await server.find('samples', 'Plain')
  const blue = await server.find('samples', 'Blue', 'material')
  await server.edit('samples', [
    { op: 'delete', id: plain!.id },
    { op: 'update', id: blue!.id, set: { base_color: [0.1, 0.8, 0.1, 1] } },
  ])
  await expect.poll(async () => unlike(page, first, await shot())).toBeGreaterThan(0.05)
  await server.call('/levels/samples/undo', {})
  await expect.poll(async () => unlike(page, first, await shot())).toBe(0)

  await expectWorkerToAgree(val, page)
  await expect(val.page.getByText("The worker's picture of revision 3")).toBeVisible()
})

test("the viewport's terrain, layers and scatter agree with the worker's", async ({ server, join, page }) => {
  const { terrain: parent, cube } = await meadow(server)
  const [node, oak] = [await server.find('yard', 'Meadow'), await server.find('yard', 'Oak', 'material')]
  const layer = add('layer', { parent, material: oak!.id })
  await server.edit('yard', [
    layer,
    { op: 'update', id: node!.id, set: { rotation: [0, 0.6, 0, 0.8], scale: [-1, 1, 1] } },
    add('stroke', { parent, tool: 'raise', points: [[10, 0, -10]], radius: 25, height: 9 }),
    add('road', { parent, layer: layer.id, path: { a0: [-30, 0, -20], a1: [-5, 1, 5], a2: [30, 0, 20] } }),
    forest(parent, cube, { density: 0.01, min_scale: 2, max_scale: 4, tilt: 1 }),
  ])
  const val = await join('Val', 'viewer')
  await val.look([0, 45, 35], [0, 0, 0])
  await expectWorkerToAgree(val, page)
})
