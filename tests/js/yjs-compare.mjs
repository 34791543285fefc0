// Each line of input has updates, and the entries that yrs reads after them. Yjs must read the same.
import assert from 'node:assert/strict'
import { Buffer } from 'node:buffer'
import process from 'node:process'
import { createInterface } from 'node:readline'

import * as Y from 'yjs'

function described(value) {
  if (value === undefined) return ['undefined']
  if (typeof value === 'number' || typeof value === 'bigint') {
    const bits = Buffer.alloc(8)
    bits.writeDoubleBE(Number(value) + 0)
    return ['number', Number.isNaN(value) ? 'NaN' : bits.toString('hex')]
  }
  if (value instanceof Uint8Array) return ['bytes', Buffer.from(value).toString('hex')]
  if (Array.isArray(value)) return ['list', value.map(described)]
  if (value === null || typeof value !== 'object') return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, described(item)]))
}

for await (const line of createInterface({ input: process.stdin })) {
  const { seed, updates, entries } = JSON.parse(line)
  const doc = new Y.Doc({ gc: seed % 2 === 0 })
  try {
    for (const update of updates) Y.applyUpdate(doc, Uint8Array.from(Buffer.from(update, 'hex')))
    assert.equal(doc.store.pendingStructs, null)
    const read = [...doc.getMap('level')].map(([key, value]) => [key, described(value)])
    assert.deepEqual(new Map(read), new Map(entries))
  } catch (error) {
    throw new Error(`seed ${seed}: ${updates.join(' ')}`, { cause: error })
  }
}
