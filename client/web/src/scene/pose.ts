import { BufferAttribute, Matrix3, Matrix4, Vector3 } from 'three'
import { type Shape, shapeOf } from './geometry'

/** A shape with its morph targets and its skin applied. `joints` lead from bind space to the node's. */
export function posed(shape: Shape, weights: number[], joints: Matrix4[]): Shape {
  const { attributes = new Map<string, BufferAttribute>(), targets = [] } = shape
  const [indices, shares] = [attributes.get('JOINTS_0'), attributes.get('WEIGHTS_0')]
  const [value, offset, blend, turn] = [new Vector3(), new Vector3(), new Matrix4(), new Matrix3()]
  const geometry = shape.geometry.clone()
  for (const name of ['POSITION', 'NORMAL']) {
    const source = attributes.get(name)
    if (!source) continue
    const result = new BufferAttribute(new Float32Array(source.count * 3), 3)
    for (let vertex = 0; vertex < source.count; vertex++) {
      value.fromBufferAttribute(source, vertex)
      targets.forEach((target, index) => {
        const [offsets, weight] = [target.get(name), weights[index]]
        if (offsets && weight) value.addScaledVector(offset.fromBufferAttribute(offsets, vertex), weight)
      })
      if (indices && shares && joints.length > 0) {
        blend.elements.fill(0)
        for (let influence = 0; influence < 4; influence++) {
          const share = shares.getComponent(vertex, influence)
          const joint = joints[indices.getComponent(vertex, influence)]
          joint?.elements.forEach((element, at) => (blend.elements[at]! += share * element))
        }
        blend.elements[15] ||= 1
        if (name === 'POSITION') value.applyMatrix4(blend)
        else value.applyMatrix3(turn.setFromMatrix4(blend)).normalize()
      }
      value.toArray(result.array, vertex * 3)
    }
    geometry.setAttribute(name.toLowerCase(), result)
  }
  return shapeOf(geometry, shape.topology)
}
