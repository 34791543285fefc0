// The viewport's camera, lights and terrain layer, laid out as the engine's WESL declares them.

import * as three from 'three'
import { LIGHTS_MAX, frameUniforms } from '../shading'
import { type Resources, UniformBuffer } from './pipeline'

/** Puts everything outside the shadow's map, where the sun shines. */
const UNSHADOWED = new three.Matrix4().makeScale(0, 0, 0).setPosition(2, 2, 2)
/** The length of `lights` in `lighting.wesl`, and the floats of one. */
const [LIGHT_SLOTS, LIGHT_FLOATS] = [256, 16]

/** Bind groups 0, 1 and 3, but for the material blocks. */
export class FrameResources {
  /** What the animation has counted. */
  seconds = 0
  hasShadow = false
  private readonly view = new UniformBuffer(20)
  private readonly lighting = new UniformBuffer(44)
  private readonly lights = new UniformBuffer(LIGHT_SLOTS * LIGHT_FLOATS)
  private readonly layer = new UniformBuffer(20)
  /** One tile covers the whole picture. Its row is a count, and then the index of each light. */
  private readonly tile = Uint32Array.of(0, ...Array(LIGHTS_MAX).keys())
  private readonly lightLists = new three.DataTexture(
    this.tile,
    this.tile.length,
    1,
    three.RedIntegerFormat,
    three.UnsignedIntType,
  )
  /** WebGL wants a depth texture even where none is read. */
  private readonly noShadow = Object.assign(new three.DepthTexture(1, 1), {
    compareFunction: three.LessEqualCompare,
  })
  private readonly shadowMap: three.IUniform<three.Texture | null> = { value: null }
  private writtenPass = -1

  readonly all: Resources = {
    '0.0': this.view,
    '1.0': this.lighting,
    '1.1': this.shadowMap,
    '1.3': this.lights,
    '1.4': { value: this.lightLists },
    '3.0': this.layer,
    '3.1': frameUniforms.layerTexture,
  }

  constructor(private readonly renderer: three.WebGLRenderer) {
    this.lightLists.needsUpdate = this.noShadow.needsUpdate = true
  }

  /** Catches up with `frameUniforms`, once in each pass. */
  writePass(camera: three.Camera) {
    if (this.writtenPass === this.renderer.info.render.frame) return
    this.writtenPass = this.renderer.info.render.frame
    const { clipFromWorld, eye } = frameUniforms
    const isParallel = camera.projectionMatrix.elements[15] === 1
    const viewer = isParallel ? camera.matrixWorld.elements.slice(8, 12) : [...eye.value, 1]
    this.view.write(0, [...clipFromWorld.value.elements, ...viewer])
    this.writeSunAndSky()
    this.writeLights()
  }

  /** For one draw of a terrain. */
  writeLayer() {
    const { layerPlace, terrainNormalMatrix, tiling } = frameUniforms
    const columns = new three.Matrix4().setFromMatrix3(terrainNormalMatrix.value).elements.slice(0, 12)
    this.layer.write(0, [...layerPlace.value, ...columns, tiling.value])
  }

  private writeSunAndSky() {
    const { sunward, sunColor, sky, exposure, ground, shadowFromWorld, shadowTexel, shadowMap } =
      frameUniforms
    const rows = (this.hasShadow ? shadowFromWorld.value : UNSHADOWED)
      .clone()
      .transpose()
      .elements.slice(0, 12)
    const vectors = [
      [...sunward.value, 0],
      [...sunColor.value, 0],
      [...sky.value, exposure.value],
      [...ground.value, 0],
      rows,
      [0, 0, 0, shadowTexel.value],
    ]
    this.lighting.write(0, vectors.flat())
    this.shadowMap.value = (this.hasShadow && shadowMap.value) || this.noShadow
  }

  private writeLights() {
    const count = frameUniforms.lightCount.value
    for (let index = 0; index < count; index++) {
      const light = [...frameUniforms.lights.value.subarray(12 * index, 12 * (index + 1))]
      const place = light.slice(0, 4)
      const color = light.slice(4, 7)
      const coneOffset = light[7]!
      const direction = light.slice(8, 11)
      this.lights.write(index * LIGHT_FLOATS, [...place, ...color, 1, ...direction, 1, coneOffset])
    }
    if (this.tile[0] === count) return
    this.tile[0] = count
    this.lightLists.needsUpdate = true
  }
}
