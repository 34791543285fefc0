// Far instances, as one point each that shows a picture of their model.

import * as three from 'three'
import { frameUniforms } from '../shading'
import type { Cluster } from '../../api/pieces'

/** An instance's rank, which comes from its key, says how soon it is left out as a cell is thinned. */
const RANKS = 1024

/** What all sprites share. It is set before each pass. */
export const spriteUniforms = {
  focal: { value: 1 },
  /** An instance whose reach takes this many pixels is drawn as a mesh. */
  meshPixels: { value: 1 },
  /** No sprite is narrower. Of those that would be, only as many are drawn as cover the same area. */
  leastPixels: { value: 1 },
}

const VERTEX = /* glsl */ `precision highp float;
  uniform mat4 clipFromWorld, modelMatrix;
  uniform vec3 eye;
  uniform float focal, meshPixels, leastPixels, middle, radius;
  in vec3 position;
  in vec2 sizeAndRank;
  flat out float cutoff, blur;
  void main() {
    vec3 origin = (modelMatrix * vec4(position, 1.0)).xyz;
    vec3 axes = vec3(length(modelMatrix[0].xyz), length(modelMatrix[1].xyz), length(modelMatrix[2].xyz));
    float size = sizeAndRank.x * max(axes.x, max(axes.y, axes.z)), pixels = size * focal / distance(origin, eye);
    vec3 centre = origin + modelMatrix[1].xyz * middle * sizeAndRank.x;
    float width = 2.0 * radius * size * focal / (clipFromWorld * vec4(centre, 1.0)).w;
    float share = 2.0 * radius * pixels / leastPixels;
    bool shows = (abs(middle) + radius) * pixels < 1.001 * meshPixels && sizeAndRank.y < share * share;
    // At its near side, so that the ground around it does not cut into it.
    gl_Position = shows ? clipFromWorld * vec4(centre + normalize(eye - centre) * radius * size * 0.6, 1.0) : vec4(2.0, 2.0, 2.0, 1.0);
    gl_PointSize = max(width, leastPixels);
    blur = max(0.0, log2(TEXELS / gl_PointSize) - 0.5);
    // A pixel or two cannot show an outline, so chance stands in for how much of them it covers.
    cutoff = mix(fract(sizeAndRank.y * 97.31) * 0.6 + 0.02, 0.4, smoothstep(2.0, 6.0, gl_PointSize));
  }`

const FRAGMENT = /* glsl */ `precision highp float;
  uniform sampler2D impostor;
  flat in float cutoff, blur;
  out vec4 result;
  void main() {
    vec4 color = textureLod(impostor, vec2(gl_PointCoord.x, 1.0 - gl_PointCoord.y), blur);
    if (color.a < cutoff) discard;
    result = vec4(color.rgb / color.a, 1.0);
  }`

export function spriteMaterial(impostor: three.Texture, middle: number, radius: number) {
  const own = { impostor: { value: impostor }, middle: { value: middle }, radius: { value: radius } }
  return new three.RawShaderMaterial({
    glslVersion: three.GLSL3,
    vertexShader: VERTEX,
    fragmentShader: FRAGMENT,
    defines: { TEXELS: `${impostor.width}.0` },
    uniforms: {
      clipFromWorld: frameUniforms.clipFromWorld,
      eye: frameUniforms.eye,
      ...spriteUniforms,
      ...own,
    },
  })
}

/** Where one source's instances are in a cluster. */
export function rangeOf({ counts }: Cluster, source: number): [number, number] {
  let start = 0
  for (let before = 0; before < source; before++) start += counts[before]!
  return [start, start + counts[source]!]
}

/** One source's instances in some clusters, by rank, so that any first part of them is spread evenly. */
export class Sprites {
  readonly object = new three.Points()
  /** How many there are below each rank. */
  private readonly starts = new Uint32Array(RANKS + 1)

  constructor(clusters: Cluster[], source: number) {
    const each = (visit: (cluster: Cluster, index: number, rank: number) => void) => {
      for (const cluster of clusters) {
        const { keys, keySize } = cluster
        const [start, end] = rangeOf(cluster, source)
        for (let index = start; index < end; index++) {
          let hash = 0
          for (let at = index * keySize; at < (index + 1) * keySize; at++) {
            hash = Math.imul(hash ^ (hash >>> 15) ^ keys[at]!, 0x85ebca6b)
          }
          visit(cluster, index, (Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35) >>> 16) % RANKS)
        }
      }
    }
    const { starts, object } = this
    each((_, __, rank) => starts[rank + 1]!++)
    for (let rank = 0; rank < RANKS; rank++) starts[rank + 1]! += starts[rank]!
    const [next, values] = [starts.slice(), new Float32Array(5 * starts[RANKS]!)]
    each(({ translations, scales }, index, rank) => {
      const at = 5 * next[rank]!++
      for (let axis = 0; axis < 3; axis++) values[at + axis] = translations[3 * index + axis]!
      values[at + 3] = scales[index]!
      values[at + 4] = (rank + 0.5) / RANKS
    })
    const buffer = new three.InterleavedBuffer(values, 5)
    object.geometry.setAttribute('position', new three.InterleavedBufferAttribute(buffer, 3, 0))
    object.geometry.setAttribute('sizeAndRank', new three.InterleavedBufferAttribute(buffer, 2, 3))
    object.geometry.boundingSphere = new three.Sphere()
    object.frustumCulled = object.matrixAutoUpdate = object.matrixWorldAutoUpdate = false
  }

  /** Draws only this share of them. */
  thin(share: number) {
    this.object.geometry.setDrawRange(0, this.starts[Math.min(Math.ceil(share * RANKS), RANKS)]!)
  }

  dispose() {
    this.object.geometry.dispose()
  }
}
