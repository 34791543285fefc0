import * as three from 'three'
import type { Focus } from './pass-view'

/** On each side of the middle one. */
const LINES = 100
/** Every so many lines, one is stronger. A grid that would be too fine is that many times coarser. */
const MAJOR = 5
const LEAST_PIXELS = 12

const VERTEX = /* glsl */ `precision highp float;
  uniform mat4 projectionMatrix, modelViewMatrix;
  in vec3 position; out vec2 place; out float strength;
  void main() {
    place = position.xz;
    gl_Position = projectionMatrix * modelViewMatrix * vec4(position.x, 0.0, position.z, 1.0);
    strength = position.y;
  }`
const FRAGMENT = /* glsl */ `precision highp float;
  uniform float reach; in vec2 place; in float strength; out vec4 result;
  void main() { result = vec4(0.27, 0.3, 0.38, strength * (1.0 - smoothstep(0.3 * reach, reach, length(place)))); }`

/** Lines on the ground around what the camera looks at, or over the level in a view along an axis. */
export class Grid {
  private readonly reach = { value: LINES }
  readonly object: three.LineSegments<three.BufferGeometry, three.Material>

  constructor() {
    const corners = []
    for (let line = -LINES; line <= LINES; line++) {
      const strength = line % MAJOR === 0 ? 0.6 : 0.25
      // In short pieces, since software rasterisers misplace what varies along a line that they cut off.
      for (let from = -LINES, to = from + MAJOR; from < LINES; from = to, to += MAJOR) {
        corners.push(line, strength, from, line, strength, to, from, strength, line, to, strength, line)
      }
    }
    const material = new three.RawShaderMaterial({
      glslVersion: three.GLSL3,
      vertexShader: VERTEX,
      fragmentShader: FRAGMENT,
      uniforms: { reach: this.reach },
      transparent: true,
      depthWrite: false,
    })
    const position = new three.Float32BufferAttribute(corners, 3)
    this.object = new three.LineSegments(
      new three.BufferGeometry().setAttribute('position', position),
      material,
    )
    this.object.frustumCulled = false
    this.object.renderOrder = -1
  }

  /** Its lines are `step` metres apart, or a multiple. Gives the distance that it chose. */
  fit({ viewer, target, distance, focal }: Focus, step: number): number {
    const { position, quaternion, scale } = this.object
    while ((step * focal) / distance < LEAST_PIXELS) step *= MAJOR
    scale.setScalar(step)
    position
      .copy(target)
      .divideScalar(MAJOR * step)
      .round()
      .multiplyScalar(MAJOR * step)
    const isFlat = viewer instanceof three.OrthographicCamera
    this.object.material.depthTest = !isFlat
    if (isFlat) {
      const towards = viewer.getWorldDirection(new three.Vector3()).negate().round()
      quaternion.setFromUnitVectors(three.Object3D.DEFAULT_UP, towards)
      position.addScaledVector(towards, target.clone().sub(position).dot(towards))
      this.reach.value = 3 * LINES
    } else {
      quaternion.identity()
      // Just under a floor that is at zero.
      position.y = -distance / 1000
      this.reach.value = Math.min(LINES - MAJOR, (2.5 * distance) / step + 2 * MAJOR)
    }
    return step
  }
}
