// Writes the glTF files that the tests and the benchmark open.

import { BoxGeometry, type BufferGeometry } from 'three'

export interface Model {
  nodes: (Record<string, unknown> & { children?: number[] })[]
  meshes: { name?: string; geometry: BufferGeometry; material: number; mode?: number }[]
  materials: Record<string, unknown>[]
  /** Further members of the file, such as `textures`. */
  more?: Record<string, unknown>
}

const NAMES = { position: 'POSITION', normal: 'NORMAL', uv: 'TEXCOORD_0' }

export function glb({ nodes, meshes, materials, more }: Model): Buffer {
  const [chunks, bufferViews, accessors] = [[] as Buffer[], [] as object[], [] as object[]]
  let byteOffset = 0
  const accessor = (numbers: Float32Array | Uint32Array, width: number, bounds = {}) => {
    const componentType = numbers instanceof Float32Array ? 5126 : 5125
    const type = ['SCALAR', 'VEC2', 'VEC3'][width - 1]
    chunks.push(Buffer.from(numbers.buffer))
    bufferViews.push({ buffer: 0, byteOffset, byteLength: numbers.byteLength })
    byteOffset += numbers.byteLength
    return (
      accessors.push({
        bufferView: accessors.length,
        componentType,
        type,
        count: numbers.length / width,
        ...bounds,
      }) - 1
    )
  }
  const written = new Map<BufferGeometry, object>()
  const primitive = (geometry: BufferGeometry) => {
    geometry.computeBoundingBox()
    const bounds = { min: geometry.boundingBox!.min.toArray(), max: geometry.boundingBox!.max.toArray() }
    const attributes = Object.entries(NAMES).flatMap(([ours, name]) => {
      const given = geometry.attributes[ours]
      return given
        ? [
            [
              name,
              accessor(new Float32Array(given.array), given.itemSize, ours === 'position' ? bounds : {}),
            ] as const,
          ]
        : []
    })
    const indices = geometry.index ? accessor(new Uint32Array(geometry.index.array), 1) : undefined
    return written.set(geometry, { attributes: Object.fromEntries(attributes), indices }).get(geometry)
  }
  const children = new Set(nodes.flatMap((node) => node.children ?? []))
  const document = {
    asset: { version: '2.0' },
    scene: 0,
    scenes: [{ nodes: [...nodes.keys()].filter((index) => !children.has(index)) }],
    nodes,
    meshes: meshes.map(({ name, geometry, material, mode }) => {
      return { name, primitives: [{ ...(written.get(geometry) ?? primitive(geometry)), material, mode }] }
    }),
    materials,
    accessors,
    bufferViews,
    buffers: [{ byteLength: byteOffset }],
    ...more,
  }
  const words = (...numbers: number[]) => Buffer.from(new Uint32Array(numbers).buffer)
  const text = Buffer.from(JSON.stringify(document))
  const json = Buffer.concat([text, Buffer.alloc(-text.length & 3, ' ')])
  const header = words(0x46546c67, 2, 28 + json.length + byteOffset, json.length, 0x4e4f534a)
  return Buffer.concat([header, json, words(byteOffset, 0x004e4942), ...chunks])
}

export function paint(name: string, color: number[], more = {}) {
  return { name, pbrMetallicRoughness: { baseColorFactor: [...color, 1], metallicFactor: 0, ...more } }
}

/** Three cubes in a row, the last in the air, on a floor whose top is at zero. */
export function yard(): Buffer {
  return glb({
    nodes: [
      { name: 'Floor', mesh: 0, translation: [0, -0.1, 0] },
      { name: 'Crate', mesh: 1, translation: [-3, 0.5, 0] },
      { name: 'Barrel', mesh: 1, translation: [0, 0.5, 0] },
      { name: 'Lantern', mesh: 1, translation: [3, 2, 0] },
      { name: 'Shed', translation: [0, 0, -4] },
    ],
    meshes: [
      { name: 'Slab', geometry: new BoxGeometry(12, 0.2, 12), material: 0 },
      { name: 'Cube', geometry: new BoxGeometry(), material: 1 },
    ],
    materials: [paint('Stone', [0.3, 0.3, 0.3]), paint('Oak', [0.6, 0.3, 0.1])],
  })
}

export function prop(): Buffer {
  return glb({
    nodes: [{ name: 'Post', mesh: 0 }],
    meshes: [{ name: 'Pole', geometry: new BoxGeometry(0.3, 2, 0.3), material: 0 }],
    materials: [paint('Moss', [0.1, 0.5, 0.1])],
  })
}

/** A piece of a kit, which names the atlas beside it. */
export function kitPiece(name: string, atlas: string, height = 1, more = {}): Buffer {
  return glb({
    nodes: [{ name: `${name} body`, mesh: 0 }],
    meshes: [{ name: `${name} mesh`, geometry: new BoxGeometry(1, height, 1), material: 0 }],
    materials: [paint('Palette', [1, 1, 1], { baseColorTexture: { index: 0 } })],
    more: { textures: [{ source: 0 }], images: [{ uri: atlas }], ...more },
  })
}
