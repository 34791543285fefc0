import { ConeGeometry, PlaneGeometry, SphereGeometry } from 'three'
import type { Values } from '../src/api/types'
import { crash, expect, test } from './fixtures'
import { glb, paint } from './gltf'
import { add, forest, meadow } from './meadow'
import { VIEW, expectWorkerToAgree, quarters, unlike } from './pictures'
import type { User } from './user'
import { importExample, importShader, toggleAnimation } from './wesl'

/** Uses what the examples do not: a texture of its own, a cut-out, and the sign of a derivative. */
const LATTICE = `
import setdress::surface::{Fragment, Surface, plain_surface, unit};
import setdress::textures;
struct Properties { @initial(4) bars: f32, @initial(0, 0, 0) @color glow: vec3f }
struct Textures { paint: Color }
fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = vec4f(textures::paint(fragment).rgb, fract(fragment.uv0.y * material.bars));
    out.normal = unit(cross(dpdy(fragment.position), dpdx(fragment.position)));
    out.emission = material.glow;
    return out;
}`

const flat = (color: string) => `
import setdress::surface::{Fragment, Surface, plain_surface};
struct Properties { @initial(0) amount: f32 }
@unlit
fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = vec4f(${color}, 1.0);
    @if(BLUE) { out.color.b = 1.0; }
    return out;
}`

const shotOf = (user: User) => user.page.screenshot({ clip: VIEW })

/** How many frames the viewport draws while the browser shows sixty. */
function framesDrawn(user: User): Promise<number> {
  return user.page.evaluate(async () => {
    const { frames } = window.setdress!.viewport.value!
    const before = frames.value
    for (let count = 0; count < 60; count++) await new Promise(requestAnimationFrame)
    return frames.value - before
  })
}

test("a level's shaders move while they are in view, and at rest agree with the worker's picture", async ({
  server,
  join,
  page,
}) => {
  const file = glb({
    nodes: [
      { name: 'Ground', mesh: 0, scale: [2, 1, 4] },
      { name: 'Pond', mesh: 1, translation: [0, 0.05, 2.5] },
      { name: 'Tree', mesh: 2, translation: [-3.5, 0, -1] },
      { name: 'Ball', mesh: 3, translation: [0, 1, -1], scale: [-1, 1, 1] },
      { name: 'Cage', mesh: 4, translation: [3, 1.2, -1] },
    ],
    meshes: [
      { geometry: new PlaneGeometry(8, 3).rotateX(-Math.PI / 2), material: 0 },
      { geometry: new PlaneGeometry(8, 3).rotateX(-Math.PI / 2), material: 1 },
      { geometry: new ConeGeometry(0.8, 3, 12, 8).translate(0, 1.5, 0), material: 2 },
      { geometry: new SphereGeometry(), material: 3 },
      { geometry: new SphereGeometry(1.2, 8, 6), material: 4 },
    ],
    materials: [
      paint('Earth', [0.4, 0.4, 0.4]),
      paint('Water', [0.02, 0.2, 0.3]),
      paint('Leaves', [0.1, 0.5, 0.1]),
      paint('Toon', [1, 1, 1], { baseColorTexture: { index: 0 } }),
      { ...paint('Wire', [1, 1, 1]), alphaMode: 'MASK', doubleSided: true },
    ],
    more: { textures: [{ source: 0 }], images: [{ uri: await quarters(page) }] },
  })
  await server.import('pond', file)
  const [texture] = await server.all('pond', 'texture')
  const update = async (name: string, kind: string, set: Values) =>
    ({ op: 'update', id: (await server.find('pond', name, kind))!.id, set }) as const
  const example = (name: string) => importExample(server, 'pond', name)
  const lattice = await importShader(server, 'pond', 'lattice', LATTICE)
  const sun = add('light', { light_type: 'directional', intensity: 2.5 })
  const lamp = add('light', {
    light_type: 'point',
    intensity: 12,
    color: [1, 0.3, 0.1],
    casts_shadows: false,
  })
  await server.edit('pond', [
    sun,
    lamp,
    add('node', { light: sun.id, translation: [0, 20, 0], rotation: [-0.5, -0.2, 0, 0.843] }),
    add('node', { light: lamp.id, translation: [2, 1, 3] }),
  ])
  await server.edit('pond', [
    await update('Water', 'material', { shader: await example('water'), 'keywords.CRESTS': true }),
    await update('Pond', 'node', { 'parameters.values.foam_amount': 0.5 }),
    await update('Leaves', 'material', {
      shader: await example('wind'),
      'keywords.GUSTS': true,
      'values.strength': 0.2,
    }),
    await update('Toon', 'material', { shader: await example('toon'), 'keywords.INK': true }),
    await update('Wire', 'material', { shader: lattice, 'textures.paint': texture!.id }),
    { op: 'make_prefab', id: (await server.find('pond', 'Tree'))!.id },
  ])

  const val = await join('Val', 'viewer', 'pond')
  const change = async (from: Buffer) => unlike(page, from, await shotOf(val))
  const moving = await shotOf(val)
  await expect.poll(() => change(moving)).toBeGreaterThan(0.01)
  await val.look([0, 4, 11], [0, 8, 20])
  await expect.poll(() => framesDrawn(val)).toBe(0)
  await val.look([0, 4, 11], [0, 0.5, 0])
  await expect.poll(() => framesDrawn(val)).toBeGreaterThan(1)

  await val.page.keyboard.press('Shift+P')
  await expect.poll(() => val.feet()).toBeTruthy()
  await expect.poll(() => framesDrawn(val)).toBeGreaterThan(1)
  await val.page.keyboard.press('Escape')

  await toggleAnimation(val)
  await expect.poll(() => framesDrawn(val)).toBe(0)
  const still = await shotOf(val)
  await val.page.keyboard.press('[')
  await expect.poll(() => change(still)).toBeGreaterThan(0.08)
  await val.page.keyboard.press('Escape')
  await expect.poll(() => change(still)).toBe(0)
  await expectWorkerToAgree(val, page, 0.02)
})

test("shaders draw a terrain's layers and what is scattered on it", async ({ server, join, page }) => {
  const { terrain: parent, cube } = await meadow(server)
  const water = await importExample(server, 'yard', 'water')
  const wind = await importExample(server, 'yard', 'wind')
  const river = add('material', { shader: water, 'keywords.CRESTS': true, 'values.ripple_size': 4 })
  const layer = add('layer', { parent, material: river.id })
  await server.edit('yard', [
    river,
    layer,
    add('stroke', { parent, tool: 'raise', points: [[10, 0, -10]], radius: 25, height: 6 }),
    add('road', { parent, layer: layer.id, width: 12, path: { a0: [-30, 0, 0], a1: [30, 0, 12] } }),
    forest(parent, cube, { density: 0.01, min_scale: 3, max_scale: 4 }),
  ])
  const val = await join('Val', 'viewer')
  await val.look([0, 25, 30], [0, 0, 0])
  await toggleAnimation(val)
  await expect.poll(() => framesDrawn(val)).toBe(0)
  const upright = await shotOf(val)
  const oak = await server.find('yard', 'Oak', 'material')
  const set = { shader: wind, 'values.strength': 1, 'values.direction': [6, 0] }
  await server.edit('yard', [{ op: 'update', id: oak!.id, set }])
  await expect.poll(async () => unlike(page, upright, await shotOf(val))).toBeGreaterThan(0.02)
  await expectWorkerToAgree(val, page, 0.04)
})

test('a shader follows its properties and its source, outlives its errors, and stays without the server', async ({
  server,
  join,
}) => {
  const save = (text: string) => importShader(server, 'yard', 'flat', text)
  const red = flat('1.0, material.amount, 0.0')
  const oak = await server.find('yard', 'Oak', 'material')
  await server.edit('yard', [{ op: 'update', id: oak!.id, set: { shader: await save(red) } }])
  const ada = await join('Ada', 'editor')
  let compiles = 0
  ada.page.on('request', (request) => (compiles += Number(request.url().includes('/orders'))))
  const crate = expect.poll(() => ada.colorAt([-3, 0.5, 0.5]))
  const warnings = ada.page.getByRole('list', { name: 'Assets that cannot be shown' })
  await crate.toEqual([255, 0, 0])

  await ada.edit('Barrel', 'Amount', '1')
  await crate.toEqual([255, 255, 0])
  expect(compiles).toBe(0)
  await ada.page.getByRole('checkbox', { name: /^blue$/i }).check()
  await crate.toEqual([255, 255, 255])
  await ada.page.getByRole('checkbox', { name: /^blue$/i }).uncheck()
  await crate.toEqual([255, 255, 0])
  expect(compiles).toBe(1)

  // A proxy's refusal is tried again.
  await ada.page.route('**/orders?*', (route) => route.fulfill({ status: 500, body: 'Busy' }), { times: 1 })
  await save(flat('0.0, material.amount, 0.0'))
  await crate.toEqual([0, 255, 0])
  await save(flat('1.0, material.amuont, 0.0'))
  await expect(warnings).toContainText(
    'The shader flat is broken, so its last good version is drawn. flat.wesl:7:',
  )
  await crate.toEqual([0, 255, 0])

  // The compiler lets `ldexp` through, and GLSL ES 3.0 has none.
  await save(flat('ldexp(material.amount, i32(fragment.side)), 0.0, 0.0'))
  await expect(warnings).toContainText("so the built-in shader is drawn. This browser's WebGL refuses it")
  const [r, g, b] = await ada.colorAt([-3, 0.5, 0.5])
  expect(r! > g! && g! > b! && b! > 0).toBe(true)

  const counting =
    'fn turns() -> f32 { var count = 0.0; while count < 4096.0 { count += 1.0; } return count; }'
  await save(flat('0.0, 0.0, step(turns(), 2048.0)') + counting)
  // A loop is cut short, so that an endless one cannot freeze the page.
  await crate.toEqual([0, 0, 255])

  await save(red)
  await crate.toEqual([255, 255, 0])
  await expect(warnings).toBeHidden()
  await ada.tab('Build')
  await expect(ada.page.getByRole('region', { name: /Cost since/ })).toContainText('could not ship')
  await ada.tab('Inspect')

  await crash(server, ada)
  await ada.page.reload()
  await ada.ready()
  await crate.toEqual([255, 255, 0])
  await ada.row('Barrel').click()
  await ada.page.getByRole('checkbox', { name: /^blue$/i }).check()
  await crate.toEqual([255, 255, 255])

  // three.js reports a lost context on the console, which would count as a fault.
  ada.page.removeAllListeners('console')
  await ada.page.evaluate(async () => {
    const { canvas } = window.setdress!.viewport.value!
    const loss = canvas.getContext('webgl2')!.getExtension('WEBGL_lose_context')!
    loss.loseContext()
    await new Promise((resolve) => canvas.addEventListener('webglcontextlost', () => setTimeout(resolve)))
    loss.restoreContext()
  })
  await crate.toEqual([255, 255, 255])
})

test('an outline follows a shader that moves vertices, and a thousand values share a few draws', async ({
  server,
  join,
}) => {
  const slide = `${flat('1.0, material.amount, 0.0')}
    @reach(2) fn displace(world: vec3f, local: vec3f, material: Properties) -> vec3f { return vec3f(0.0, 2.0, 0.0); }`
  const oak = await server.find('yard', 'Oak', 'material')
  const cube = await server.find('yard', 'Cube', 'mesh')
  const copies = Array.from({ length: 1100 }, (_, index) =>
    add('node', {
      mesh: cube!.id,
      translation: index === 1099 ? [-1.5, 0.5, 2] : [index, 0, -500],
      'parameters.values.amount': (index + 1) / 1100,
    }),
  )
  const shader = await importShader(server, 'yard', 'slide', slide)
  await server.edit('yard', [{ op: 'update', id: oak!.id, set: { shader } }, ...copies])
  const val = await join('Val', 'viewer')
  await expect.poll(() => val.colorAt([-1.5, 2.5, 2.5])).toEqual([255, 255, 0])
  expect(await val.colorAt([0, 2.5, 0.5])).toEqual([255, 0, 0])
  // The floor, and two pages of blocks.
  expect(await val.page.evaluate(() => window.setdress!.viewport.value!.scene.batches.all.size)).toBe(3)

  const floor = await val.colorAt([0, 0.5, 0.5])
  await val.row('Barrel').click()
  // An outline tints what is inside it.
  await expect.poll(async () => (await val.colorAt([0, 2.5, 0.5]))[1]).toBeGreaterThan(5)
  expect(await val.colorAt([0, 0.5, 0.5])).toEqual(floor)
})
