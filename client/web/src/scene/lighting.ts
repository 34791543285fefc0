import * as three from 'three'
import { LEVEL_ID, type Schema, type Values } from '../api/types'
import { defaultsOf } from '../model/fields'
import type { MaterialCache } from './materials'
import { LIGHTS_MAX, frameUniforms } from './shading'
import { isAnimated } from './shaders/variant'
import { type Focus, PassView } from './pass-view'
import type { LevelScene } from './level-scene'

const SHADOW_TEXELS = 2048
const LUMENS_PER_WATT = 683
/** For a level with no lights. */
const DEFAULT_SUN = { color: [2.7, 2.5, 2.2], direction: new three.Vector3(0.42, -0.78, -0.46).normalize() }

interface Light {
  light_type: 'directional' | 'point' | 'spot'
  color: number[]
  intensity: number
  range?: number
  inner_cone: number
  outer_cone: number
  casts_shadows: boolean
  position: three.Vector3
  direction: three.Vector3
}

interface Settings {
  sky_color: number[]
  ground_color: number[]
  ambient_intensity: number
  exposure: number
}

/** Files hold intensities near one as often as real lux and candela, so their size picks a film speed. */
function filmSpeed(sun: number, local: number): { sun: number; local: number } {
  if (sun >= 20_000) return { sun: 1 / 30_000, local: 1 / 30_000 }
  if (sun >= 50) return { sun: 1 / LUMENS_PER_WATT, local: 1 / LUMENS_PER_WATT }
  return { sun: 1, local: local >= 500 ? 1 / LUMENS_PER_WATT : 1 }
}

/** The three vectors that `surface.glsl` reads of a light. */
function packed(light: Light, speed: number): number[] {
  const [inner, outer] = [Math.cos(light.inner_cone), Math.cos(light.outer_cone)]
  const scale = light.light_type === 'spot' ? 1 / Math.max(inner - outer, 0.001) : 0
  return [
    [...light.position, light.range ? light.range ** -2 : 0],
    [...light.color.map((channel) => channel * light.intensity * speed), scale ? -outer * scale : 1],
    [...light.direction.clone().multiplyScalar(scale), 0],
  ].flat()
}

/** A scene's sky, its sun with a shadow, and the lights nearest to what the camera looks at. */
export class Lighting {
  private readonly defaults: Record<'light' | 'level', Values>
  private readonly sunView = new three.OrthographicCamera()
  private readonly shadow = new three.WebGLRenderTarget(SHADOW_TEXELS, SHADOW_TEXELS, {
    format: three.RedFormat,
    depthTexture: Object.assign(new three.DepthTexture(SHADOW_TEXELS, SHADOW_TEXELS), {
      compareFunction: three.LessEqualCompare,
      minFilter: three.LinearFilter,
      magFilter: three.LinearFilter,
    }),
  })
  /** From where the shadow was last drawn, unless the scene has changed since. */
  private drawnFrom?: string

  constructor(
    private readonly scene: LevelScene,
    private readonly materials: MaterialCache,
    schema: Schema,
  ) {
    this.defaults = { light: defaultsOf(schema, 'light'), level: defaultsOf(schema, 'level') }
  }

  invalidate() {
    this.drawnFrom = undefined
  }

  dispose() {
    this.shadow.dispose()
  }

  /** Brightest first. */
  private lights(): Light[] {
    const lights = [...this.scene.lit].flatMap(({ node, world }) => {
      const own = this.scene.level.get(node.light)
      const position = new three.Vector3().setFromMatrixPosition(world)
      const direction = new three.Vector3(0, 0, -1).transformDirection(world)
      return own ? [{ ...this.defaults.light, ...own, position, direction } as unknown as Light] : []
    })
    return lights.sort((first, second) => second.intensity - first.intensity)
  }

  /** Sets what surfaces are lit by, and draws the shadow if it is out of date. */
  apply(renderer: three.WebGLRenderer, focus: Focus, wantsShadows: boolean) {
    const settings = { ...this.defaults.level, ...this.scene.level.get(LEVEL_ID) } as unknown as Settings
    frameUniforms.sky.value.fromArray(settings.sky_color).multiplyScalar(settings.ambient_intensity)
    frameUniforms.ground.value.fromArray(settings.ground_color).multiplyScalar(settings.ambient_intensity)
    frameUniforms.exposure.value = settings.exposure

    const lights = this.lights()
    const sun = lights.find((light) => light.light_type === 'directional')
    const local = lights.filter((light) => light.light_type !== 'directional')
    const median = local[local.length >> 1]?.intensity ?? 0
    const speed = filmSpeed((sun?.intensity ?? 0) * settings.exposure, median * settings.exposure)
    const strength = sun ? sun.intensity * speed.sun : Number(lights.length === 0)
    frameUniforms.sunColor.value.fromArray((sun ?? DEFAULT_SUN).color).multiplyScalar(strength)
    frameUniforms.sunward.value.copy((sun ?? DEFAULT_SUN).direction).negate()

    local.sort((a, b) => a.position.distanceTo(focus.target) - b.position.distanceTo(focus.target))
    frameUniforms.lights.value.set(local.slice(0, LIGHTS_MAX).flatMap((light) => packed(light, speed.local)))
    frameUniforms.lightCount.value = Math.min(local.length, LIGHTS_MAX)

    const hasShadow = wantsShadows && strength > 0 && sun?.casts_shadows !== false
    this.materials.light({ SHADOWS: hasShadow, LIGHTS: local.length > 0 })
    if (hasShadow) this.castShadow(renderer, focus)
  }

  /** The time, if the shadow that was last drawn depends on it. */
  private shadowSeconds(): number {
    const { seconds } = this.materials.shaders.frame
    let moves = false
    if (seconds > 0) this.scene.batches.casters.traverse((caster) => (moves ||= isAnimated(caster)))
    return moves ? seconds : 0
  }

  /** Fits the shadow to what is looked at, in steps, so that orbiting never draws it again. */
  private castShadow(renderer: three.WebGLRenderer, focus: Focus) {
    const { sunView } = this
    const { target, distance } = focus
    const whole = this.scene.extent.getBoundingSphere(new three.Sphere())
    const reach = 2 ** Math.ceil(Math.log2(distance))
    const isWhole = whole.radius > 0 && whole.radius < 1.5 * reach
    const [radius, step] = [isWhole ? whole.radius : reach, reach / 4]
    const centre = isWhole ? whole.center : target.clone().divideScalar(step).round().multiplyScalar(step)
    const depth = Math.max(radius, Math.min(whole.radius + whole.center.distanceTo(centre), 16 * radius))
    const from = [...frameUniforms.sunward.value, ...centre, radius, this.shadowSeconds()].join()
    if (from !== this.drawnFrom) {
      this.drawnFrom = from
      const sides = { left: -radius, right: radius, top: radius, bottom: -radius, near: 0, far: 2 * depth }
      Object.assign(sunView, sides).updateProjectionMatrix()
      sunView.position.copy(centre).addScaledVector(frameUniforms.sunward.value, depth)
      sunView.lookAt(centre)
      sunView.updateMatrixWorld()
      this.scene.preparePass(renderer, new PassView(sunView, focus))
      renderer.setRenderTarget(this.shadow)
      renderer.clearDepth()
      renderer.render(this.scene.batches.casters, sunView)
      renderer.setRenderTarget(null)
    }
    frameUniforms.shadowMap.value = this.shadow.depthTexture
    frameUniforms.shadowFromWorld.value.multiplyMatrices(sunView.projectionMatrix, sunView.matrixWorldInverse)
    frameUniforms.shadowTexel.value = (2 * radius) / SHADOW_TEXELS
  }
}
