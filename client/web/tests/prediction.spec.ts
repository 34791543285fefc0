// While the server is away the page shows what it will make of an edit. What lands must be what was shown.

import type { Command, Id } from '../src/api/types'
import { expect, near } from './fixtures'
import { add } from './meadow'
import { type Team, test } from './team'
import type { User } from './user'

/** Every object as the page shows it, with its children in place of the keys that order them. */
function shown({ page }: User) {
  return page.evaluate(() => {
    const { level } = window.setdress!.editor
    const objects = Array.from(level.objects, ([id, object]) => {
      const { translation = [0, 0, 0], rotation = [0, 0, 0, 1], scale = [1, 1, 1], ...rest } = object
      const inherited = Object.keys(level.sources.get(id) ?? {}).filter(
        (field) => !['order', 'translation', 'rotation', 'scale'].includes(field),
      )
      const fields = { ...rest, order: 0, children: level.children(id), inherited: inherited.sort() }
      // A quaternion and its negative are one rotation.
      const sign = Math.sign(rotation.find((part) => Math.abs(part) > 0.01)!)
      return [
        id,
        { fields, transform: [...translation, ...rotation.map((part) => part * sign), ...scale] },
      ] as const
    })
    return { roots: level.children(''), objects: Object.fromEntries(objects) }
  })
}

async function expectToLandAsShown({ ada, online, conflicts }: Team, meanwhile: Id[] = []) {
  const predicted = await shown(ada)
  await online()
  expect((await conflicts()).map(({ detail }) => detail)).toEqual([])
  const landed = await shown(ada)
  const ids = Object.keys(predicted.objects).filter((id) => !meanwhile.includes(id))
  expect(landed.roots).toEqual(predicted.roots)
  if (meanwhile.length === 0) expect(Object.keys(landed.objects).sort()).toEqual(ids.sort())
  for (const id of ids) {
    const { fields, transform } = predicted.objects[id]!
    expect(landed.objects[id]).toEqual({ fields, transform: near(...transform) })
  }
}

test('groups, copies and prefabs show at once, and can be worked on further', async ({ team }) => {
  const { ada, ids, bo, at } = team
  const { keyboard } = ada.page
  await bo({ op: 'update', id: ids.Shed, set: { rotation: [0, 0.3826834, 0, 0.9238795], scale: [2, 2, 2] } })
  await expect.poll(() => ada.page.evaluate(() => window.setdress!.editor.session.revision.value)).toBe(2)
  await team.offline()

  await ada.select('Crate', 'Barrel')
  await keyboard.press('Control+g')
  await expect(ada.row('Group')).toHaveAttribute('aria-selected', 'true')
  await ada.type('Translation Z', '2')
  expect(await at('Crate')).toEqual([-3, 0.5, 2])
  await ada.menu('Actions', 'Make a prefab')
  await expect(ada.row('Group')).toHaveClass(/reused/)
  await keyboard.press('Control+d')
  await ada.type('Name', 'Spare')
  await ada.type('Translation Z', '4')
  await keyboard.press('Control+d')
  await ada.type('Name', 'Loose')
  await ada.menu('Actions', 'Unpack')
  await expect(ada.row('Loose')).not.toHaveClass(/reused/)

  await ada.row('Lantern').dragTo(ada.row('Shed'))
  expect(await at('Lantern')).toEqual([3, 2, 0])
  await ada.page.getByLabel('Search objects').fill('Lantern')
  await ada.edit('Lantern', 'Translation Y', '2')
  await ada.page.getByLabel('Search objects').fill('')

  await team.reload()
  await ada.row('Spare').click()
  await ada.button('Edit prefab').first().click()
  await ada.page.getByLabel('Search objects').fill('Crate')
  await ada.edit('Crate', 'Name', 'Box')
  const boxes = Object.values((await shown(ada)).objects).filter(({ fields }) => fields.name === 'Box')
  expect(boxes).toHaveLength(3)
  await expectToLandAsShown(team)
})

test("a colleague's new child does not change which copy a waiting edit goes to", async ({
  server,
  team,
}) => {
  const { ada, ids, bo } = team
  await bo({ op: 'reparent', ids: [ids.Crate, ids.Barrel], parent: ids.Shed })
  await expect(ada.row('Crate')).toHaveCount(0)
  await team.offline()
  await ada.row('Shed').click()
  await ada.page.keyboard.press('Control+d')
  await ada.type('Name', 'Barn')
  const { order } = (await server.find('yard', 'Shed'))!
  const jar: Command = { op: 'add', kind: 'node', set: { name: 'Jar', parent: ids.Shed, order } }
  await bo(...Array<Command>(20).fill(jar))
  const [barn] = await ada.page.evaluate(() => window.setdress!.editor.selected())
  await expectToLandAsShown(team, [ids.Shed, barn!])
  expect(await server.find('yard', 'Barn')).toMatchObject({ id: barn, translation: [0, 0, -4] })
})

test('an unpack is not predicted where the server would leave a light shared', async ({ server, team }) => {
  const { ada, ids, bo } = team
  const light = add('light', { name: 'Flame' })
  const graph = { gltf: { flame: 0 }, 'gltf_links./flame': light.id }
  await bo(light, { op: 'update', id: ids.Lantern, set: { light: light.id } }, add('animation', graph))
  await bo({ op: 'make_prefab', id: ids.Lantern })
  await expect(ada.row('Lantern')).toHaveClass(/reused/)
  await team.offline()
  await ada.row('Lantern').click()
  await ada.menu('Actions', 'Unpack')
  await expect(ada.messages).toContainText('That will show when the server is back.')
  await team.online()
  await expect(ada.row('Lantern')).not.toHaveClass(/reused/)
  expect(await server.all('yard', 'light')).toHaveLength(1)
})

for (const seed of [1, 2, 3]) {
  test(`a random queue of operations lands as it was shown, from seed ${seed}`, async ({ team }) => {
    const { ada, ids, bo } = team
    const { created: [light] = [], revision } = await bo(
      { op: 'add', kind: 'light', set: { name: 'Flame' } },
      { op: 'update', id: ids.Shed, set: { rotation: [0, 0.3826834, 0, 0.9238795], scale: [2, 2, 2] } },
    )
    await bo({ op: 'update', id: ids.Lantern, set: { light } })
    await ada.page.waitForFunction((last) => window.setdress!.editor.session.revision.value > last, revision)
    await team.offline()
    await ada.page.evaluate(queueRandomEdits, seed)
    await expectToLandAsShown(team)
  })
}

/** Runs in the page. */
function queueRandomEdits(seed: number) {
  const { level, session } = window.setdress!.editor
  const random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff
  const pick = <Item>(items: readonly Item[]): Item | undefined => items[Math.floor(random() * items.length)]
  const tree = (id: Id): Id[] => level.children(id).flatMap((child) => [child, ...tree(child)])
  const prefabs: Id[] = []
  for (let step = 0; step < 80; step++) {
    const home = (random() < 0.3 && pick(prefabs)) || ''
    const all = tree(home)
    const nodes = all.filter((id) => !level.get(id)!.part)
    const [id, other, any] = [pick(nodes)!, pick(nodes)!, pick(all)!]
    const { instance = any, part, translation = null, rotation = null, parent = null } = level.get(any)!
    const space = part ? {} : { parent }
    const instances = nodes.filter((id) => level.get(id)!.prefab)
    // How a new child of an instance sorts among its parts is the server's to say.
    const isApart = id !== other && !level.ancestors(other).includes(id) && !level.get(other)!.prefab
    const isSmall = level.objects.size < 300
    const [material] = level.assets('material')
    const sibling = pick(nodes.filter((it) => it !== id && level.get(it)!.parent === level.get(id)!.parent))
    const choices: (Command | false | undefined)[] = [
      {
        op: 'update',
        id: instance,
        part,
        set: { translation: [step, 1, 2] },
        expect: { translation, ...space },
      },
      { op: 'update', id: instance, part, set: { name: `Name ${step}`, 'materials.0': material } },
      {
        op: 'update',
        id: instance,
        part,
        set: { rotation: [0.5, 0.5, 0.5, 0.5], 'materials.0': null },
        expect: { rotation, ...space },
      },
      { op: 'group', ids: [id, other] },
      isSmall && { op: 'duplicate', ids: [id, other] },
      isApart && { op: 'reparent', id, parent: other },
      { op: 'reorder', id, before: sibling },
      !home && { op: 'make_prefab', id },
      isSmall &&
        isApart &&
        !home &&
        prefabs.length > 0 && {
          op: 'add',
          kind: 'node',
          set: { name: 'Placed', prefab: pick(prefabs), parent: other },
        },
      instances.length > 0 && { op: 'unpack', id: pick(instances) },
      instances.length > 0 && { op: 'revert', id: pick(instances) },
      { op: 'make_variant', id: pick(prefabs) ?? material },
      nodes.length > 8 && tree(id).length < 4 && { op: 'delete', id },
    ]
    const onCreated = (ids: Id[]) => prefabs.push(...ids.filter((id) => level.get(id)!.kind === 'prefab'))
    session.submit([pick(choices.filter((it) => typeof it === 'object'))!], { onCreated })
  }
}
