import * as three from 'three'
import { LEVEL_ID, type Schema, type Values } from '../api/types'
import { defaultsOf } from '../model/fields'
import { environment } from './shading'
import type { Stage } from './stage'

/** The viewport shows the sun and this many other lights. The worker's picture shows them all. */
const LOCAL_LIGHTS = 8
const SHADOW_TEXELS = 2048
const LUMENS_PER_WATT = 683

interface LightFields {
  light_type: 'directional' | 'point' | 'spot'
  color: number[]
  intensity: number
  range?: number
  inner_cone: number
  outer_cone: number
  casts_shadows: boolean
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

/** A stage's sun, its shadow, and the lights nearest to what the camera looks at. */
export class Lighting {
  private readonly sun = new three.DirectionalLight()
  private readonly lamps: three.SpotLight[] = []
  private readonly bulbs: three.PointLight[] = []
  private readonly defaults: Record<'light' | 'level', Values>
  private shadowView = ''

  constructor(
    private readonly stage: Stage,
    schema: Schema,
  ) {
    this.defaults = { light: defaultsOf(schema, 'light'), level: defaultsOf(schema, 'level') }
    this.sun.shadow.mapSize.setScalar(SHADOW_TEXELS)
    this.sun.shadow.autoUpdate = false
    stage.scene.add(this.sun, this.sun.target)
  }

  /** The stage has changed, so its shadow must be drawn again. */
  outdate() {
    this.sun.shadow.needsUpdate = true
  }

  dispose() {
    this.sun.dispose()
  }

  /** Lights the stage for a view of `target` from `distance`. Gives the exposure. */
  update(target: three.Vector3, distance: number, shadows: boolean): number {
    const { level, lit } = this.stage
    const settings = { ...this.defaults.level, ...level.get(LEVEL_ID) } as unknown as Settings
    environment.skyColor.value.fromArray(settings.sky_color)
    environment.groundColor.value.fromArray(settings.ground_color)
    environment.ambientIntensity.value = settings.ambient_intensity

    const lights = [...lit].flatMap(({ node, world }) => {
      const own = level.get(node.light)
      const position = new three.Vector3().setFromMatrixPosition(world)
      const direction = new three.Vector3(0, 0, -1).transformDirection(world)
      return own
        ? [{ ...({ ...this.defaults.light, ...own } as unknown as LightFields), position, direction }]
        : []
    })
    lights.sort((first, second) => second.intensity - first.intensity)
    const sun = lights.find((light) => light.light_type === 'directional')
    const local = lights.filter((light) => light.light_type !== 'directional')
    const median = local[local.length >> 1]?.intensity ?? 0
    const speed = filmSpeed((sun?.intensity ?? 0) * settings.exposure, median * settings.exposure)

    this.sun.color.fromArray(sun?.color ?? [2.7, 2.5, 2.2])
    this.sun.intensity = sun ? sun.intensity * speed.sun : Number(lights.length === 0)
    this.sun.castShadow = shadows && this.sun.intensity > 0 && sun?.casts_shadows !== false
    this.aimSun(sun?.direction ?? new three.Vector3(0.42, -0.78, -0.46).normalize(), target, distance)

    // Each kind keeps its share, since a change in their numbers compiles every shader again.
    local.sort((a, b) => a.position.distanceToSquared(target) - b.position.distanceToSquared(target))
    for (const [pool, type] of [
      [this.bulbs, 'point'],
      [this.lamps, 'spot'],
    ] as const) {
      const ofType = local.filter((light) => light.light_type === type)
      const chosen = ofType.slice(0, Math.ceil((LOCAL_LIGHTS * ofType.length) / local.length))
      pool.splice(chosen.length).forEach((light) => light.removeFromParent())
      chosen.forEach((fields, index) => {
        const light = (pool[index] ??= type === 'spot' ? new three.SpotLight() : new three.PointLight())
        if (!light.parent) this.stage.scene.add(light)
        light.color.fromArray(fields.color)
        light.position.copy(fields.position)
        light.intensity = fields.intensity * speed.local
        light.distance = fields.range ?? 0
        if (!(light instanceof three.SpotLight)) return
        light.angle = fields.outer_cone
        light.penumbra = 1 - fields.inner_cone / (fields.outer_cone || 1)
        light.target.position.addVectors(fields.position, fields.direction)
        light.target.updateMatrixWorld()
      })
    }
    return settings.exposure
  }

  /** Fits the shadow to what is looked at, in steps, so that orbiting never draws it again. */
  private aimSun(direction: three.Vector3, target: three.Vector3, distance: number) {
    const whole = this.stage.extent.getBoundingSphere(new three.Sphere())
    const reach = 2 ** Math.ceil(Math.log2(distance))
    const isWhole = whole.radius > 0 && whole.radius < 1.5 * reach
    const radius = isWhole ? whole.radius : reach
    const centre = isWhole
      ? whole.center
      : target
          .clone()
          .divideScalar(reach / 4)
          .round()
          .multiplyScalar(reach / 4)
    const depth = Math.max(radius, Math.min(whole.radius + whole.center.distanceTo(centre), 16 * radius))
    const view = [...direction, ...centre, radius, this.sun.castShadow].join()
    if (view === this.shadowView) return
    this.shadowView = view
    this.sun.target.position.copy(centre)
    this.sun.position.copy(centre).addScaledVector(direction, -depth)
    const { shadow } = this.sun
    const sides = { left: -radius, right: radius, top: radius, bottom: -radius, near: 0, far: 2 * depth }
    Object.assign(shadow.camera, sides).updateProjectionMatrix()
    shadow.normalBias = (3 * radius) / SHADOW_TEXELS
    shadow.bias = -radius / SHADOW_TEXELS / depth
    this.outdate()
  }
}
