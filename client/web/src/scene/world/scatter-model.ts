import * as three from 'three'
import type { Id } from '../../api/types'
import { Draw } from '../draw'
import { type Shape, shapeOf } from '../geometry'
import { type Appearance, flatAppearance } from '../materials'
import { frameUniforms, surfaceMaterial, useCamera } from '../shading'
import { spriteMaterial } from './sprites'

const IMPOSTOR_TEXELS = 128
/** Puts everything outside the shadow's map, where the sun shines. */
const UNSHADOWED = new three.Matrix4().makeScale(0, 0, 0).setPosition(2, 2, 2)

/** Hides in an impostor what the ground would. */
const GROUND_OCCLUDER = {
  shape: shapeOf(new three.PlaneGeometry(100, 100).rotateX(-Math.PI / 2).translate(0, -0.01, 0)),
  appearance: flatAppearance(surfaceMaterial({}, {}, { colorWrite: false }), 'black'),
}

/** A node of a scattered prefab. */
export interface ModelNode {
  id: Id
  /** In the instance's space. */
  matrix: three.Matrix4
}

export interface ModelPart extends ModelNode {
  shape: Shape
  appearance: Appearance
}

const placed = new three.Matrix4()

/** A mesh or a prefab that is scattered: its parts for near instances, and a picture of it for far ones. */
export class ScatterModel {
  /** What it draws is within `radius` of the point that is `middle` above its origin. */
  readonly middle: number
  readonly radius: number
  readonly top: number
  /** How far its shaders, such as wind, may move a vertex, in the world. */
  readonly sway: number
  readonly triangles: number
  readonly sprite: three.ShaderMaterial
  /** For each part, as it is and mirrored. */
  private readonly draws: (Draw | undefined)[][]
  private readonly counts = new Map<Draw, number>()
  private readonly impostorScene = new three.Scene()
  private readonly impostor = new three.WebGLRenderTarget(IMPOSTOR_TEXELS, IMPOSTOR_TEXELS, {
    generateMipmaps: true,
    minFilter: three.LinearMipmapLinearFilter,
  })
  private readonly impostorDraws: Draw[]
  private readonly mirrors: boolean[]

  constructor(
    readonly parts: ModelPart[],
    readonly nodes: ModelNode[],
  ) {
    const bounds = new three.Box3()
    for (const { shape, matrix } of parts)
      bounds.union(shape.geometry.boundingBox!.clone().applyMatrix4(matrix))
    const size = bounds.isEmpty() ? new three.Vector3() : bounds.max.clone().max(bounds.min.clone().negate())
    this.sway = Math.max(0, ...parts.map(({ appearance }) => appearance.shader?.reach ?? 0))
    this.top = bounds.max.y
    this.middle = bounds.getCenter(new three.Vector3()).y
    this.radius = size.setY(bounds.getSize(new three.Vector3()).y / 2).length()
    const corners = ({ geometry }: Shape) => (geometry.index ?? geometry.attributes.position!).count
    this.triangles = parts.reduce((sum, { shape }) => sum + corners(shape) / 3, 0)
    this.mirrors = parts.map(({ matrix }) => matrix.determinant() < 0)
    this.draws = parts.map(() => [])
    const occluder = {
      ...GROUND_OCCLUDER,
      matrix: new three.Matrix4().makeScale(this.radius, this.radius, this.radius),
    }
    // What hangs wholly below its origin is meant for no ground.
    this.impostorDraws = [...parts, ...(bounds.max.y > 0 ? [occluder] : [])].map(
      ({ shape, appearance, matrix }) => {
        const draw = new Draw(shape, appearance, matrix.determinant() < 0)
        draw.object.renderOrder = appearance === GROUND_OCCLUDER.appearance ? -1 : 0
        draw.write(0, matrix, appearance.values)
        this.impostorScene.add(draw.show(1).object)
        return draw
      },
    )
    this.sprite = spriteMaterial(this.impostor.texture, this.middle, this.radius)
  }

  /** From its origin, however it leans. */
  get reach(): number {
    return Math.abs(this.middle) + this.radius
  }

  /** Adds an instance to the next pass. */
  add(world: three.Matrix4, isMirrored: boolean) {
    for (let index = 0; index < this.parts.length; index++) {
      const { shape, appearance, matrix } = this.parts[index]!
      const flips = isMirrored !== this.mirrors[index]
      const draw = (this.draws[index]![Number(flips)] ??= new Draw(shape, appearance, flips))
      const count = this.counts.get(draw) ?? 0
      draw.write(count, placed.multiplyMatrices(world, matrix), appearance.values)
      this.counts.set(draw, count + 1)
    }
  }

  /** The draws of what was added since the last call. */
  take(): Draw[] {
    const draws = Array.from(this.counts, ([draw, count]) => draw.show(count))
    this.counts.clear()
    return draws
  }

  /** Draws the sprites' picture, in the level's sun, from the side that `viewer` sees. */
  renderImpostor(renderer: three.WebGLRenderer, viewer: three.Camera) {
    const { radius } = this
    const camera = new three.OrthographicCamera(-radius, radius, radius, -radius, 7 * radius, 9 * radius)
    camera.quaternion.copy(viewer.quaternion)
    camera.translateZ(8 * radius).position.y += this.middle
    camera.updateMatrixWorld()
    const [shadow, lights] = [frameUniforms.shadowFromWorld.value, frameUniforms.lightCount.value]
    frameUniforms.shadowFromWorld.value = UNSHADOWED
    frameUniforms.lightCount.value = 0
    useCamera(camera)
    renderer.setRenderTarget(this.impostor)
    renderer.clear()
    renderer.render(this.impostorScene, camera)
    renderer.setRenderTarget(null)
    frameUniforms.shadowFromWorld.value = shadow
    frameUniforms.lightCount.value = lights
  }

  dispose() {
    for (const draw of [...this.draws.flat(), ...this.impostorDraws]) draw?.dispose()
    this.impostor.dispose()
  }
}
