import { expect, test } from '@playwright/test'
import { Level } from '../src/model/level'
import { paintSurfaces } from '../src/model/materials'

test("an image on a slot whose own material is deleted varies the mesh's material, which is drawn there", () => {
  const level = new Level()
  level.apply([
    { id: 'image', object: { kind: 'texture', name: 'Moss' } },
    { id: 'stone', object: { kind: 'material' } },
    { id: 'mesh', object: { kind: 'mesh', materials: { 0: 'stone' } } },
    { id: 'wall', object: { kind: 'node', mesh: 'mesh', materials: { 0: 'deleted' } } },
  ])
  const [added] = paintSurfaces(level, [{ node: 'wall', slot: 0 }], 'image')
  expect(added).toMatchObject({ op: 'add', set: { base: 'stone', base_color_texture: 'image' } })
})
