import { expect, test } from '@playwright/test'
import type { Id } from '../src/api/types'
import { Level, ROOT } from '../src/model/level'
import { Rows } from '../src/model/rows'

test("after any edits, the outliner's rows are the open part of the tree, in order", () => {
  let seed = 1
  const random = (below: number) => (seed = (seed * 48271) % 0x7fffffff) % below
  const [level, open] = [new Level(), new Set<Id>()]
  const plainly = (parent: Id, depth: number): { id: Id; depth: number }[] =>
    [...level.objects]
      .filter(([, node]) => (node.parent ?? ROOT) === parent)
      .map(([id, { order }]) => `${order} ${id}`)
      .sort()
      .map((key) => key.split(' ')[1]!)
      .flatMap((id) => [{ id, depth }, ...(open.has(id) ? plainly(id, depth + 1) : [])])

  for (let step = 0; step < 400; step++) {
    // A parent has a lower number than its child, so there is no cycle.
    const number = random(30)
    const parent = number > 0 && random(3) > 0 ? `n${random(number)}` : undefined
    const object = random(6) > 0 ? { kind: 'node' as const, parent, order: `a${random(4)}` } : undefined
    level.apply([{ id: `n${number}`, object }])
    const toggled = `n${random(30)}`
    if (random(3) > 0) open.add(toggled)
    else open.delete(toggled)

    const [rows, expected, from] = [Rows.unfolded(level, open), plainly(ROOT, 0), random(10)]
    const ids = [...level.objects.keys()]
    expect(
      [rows.length, rows.slice(from, from + 12), ids.map((id) => rows.indexOf(id))],
      `step ${step}`,
    ).toEqual([
      expected.length,
      expected.slice(from, from + 12),
      ids.map((id) => expected.findIndex((row) => row.id === id)),
    ])
  }
})
