// The ids that the server works out from others. `Id::derive` in the model crate is the rule.

import { blake3 } from '@noble/hashes/blake3.js'
import { bytesToHex, concatBytes, hexToBytes } from '@noble/hashes/utils.js'
import type { Fields, Id } from '../api/types'

const bytesOf = (id: Id) => hexToBytes(id.replaceAll('-', ''))

function derive(id: Id, name: Uint8Array): Id {
  const bytes = blake3(concatBytes(bytesOf(id), name), { dkLen: 16 })
  // A uuid of version 8.
  bytes[6] = (bytes[6]! & 0x0f) | 0x80
  bytes[8] = (bytes[8]! & 0x3f) | 0x80
  return bytesToHex(bytes).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
}

/** The id of the `count`th thing that an edit makes without being given one. */
export function madeUpId(edit: Id, count: number): Id {
  const name = new DataView(new ArrayBuffer(8))
  name.setUint32(0, count, true)
  return derive(edit, new Uint8Array(name.buffer))
}

/** The id of a prefab's node in an instance, after the nested instances that lead to it. */
export function partId(instance: Id, [inner, ...rest]: Id[]): Id {
  return inner ? derive(instance, bytesOf(partId(inner, rest))) : instance
}

/** The id that a library's own asset has in the levels that link it. It keeps the first six bytes. */
export function linkedId(library: Id, asset: Id): Id {
  return asset.slice(0, 13) + derive(library, bytesOf(asset)).slice(13)
}

/** The id of a copy of each. Siblings with one `order` are in order of id, and so must their copies be. */
export function copyIds(seed: Id, originals: [Id, Fields][]): Map<Id, Id> {
  const copies = new Map<Id, Id>()
  const places = Map.groupBy(originals, ([id, { parent, order }]) => (parent ? `${parent} ${order}` : id))
  for (const tied of places.values()) {
    const ids = tied.map(([id]) => id).sort()
    const derived = ids.map((id) => derive(seed, bytesOf(id))).sort()
    ids.forEach((id, index) => copies.set(id, derived[index]!))
  }
  return copies
}
