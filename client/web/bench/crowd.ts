import { CylinderGeometry } from 'three'
import { glb, paint } from '../tests/gltf'

const [GEOMETRIES, MATERIALS, SPACING] = [20, 1000, 1.5]

/** A square of props, all of them roots, of 20 geometries with `sides` sides or a few more, and 1,000 materials. */
export function crowd(count: number, sides: number) {
  let seed = 7
  const random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff
  const list = <Item>(length: number, item: (index: number) => Item) =>
    Array.from({ length }, (_, index) => item(index))
  const geometries = list(
    GEOMETRIES,
    (index) => new CylinderGeometry(0.2 + index / 60, 0.5, 1, sides + (index % 4)),
  )
  const width = Math.ceil(Math.sqrt(count))
  const file = glb({
    materials: list(MATERIALS, (index) =>
      paint(`Paint ${index}`, list(3, random), { roughnessFactor: random() }),
    ),
    meshes: list(MATERIALS, (material) => ({ geometry: geometries[material % GEOMETRIES]!, material })),
    nodes: list(count, (index) => {
      const turn = random() * Math.PI
      return {
        name: `Prop ${index}`,
        mesh: Math.floor(random() * MATERIALS),
        translation: [
          SPACING * ((index % width) - width / 2),
          0.5,
          SPACING * (Math.floor(index / width) - width / 2),
        ],
        rotation: [0, Math.sin(turn), 0, Math.cos(turn)],
      }
    }),
  })
  return { file, reach: SPACING * width }
}
