import * as three from 'three'
import { Draw } from '../viewport/draw'
import { type Shape, shapeOf } from '../viewport/geometry'
import { type Look, flatLook } from '../viewport/looks'
import { frame, surfaceMaterial, useCamera } from '../viewport/shading'
import { spriteMaterial } from './sprites'

const PORTRAIT_TEXELS = 128
/** Puts everything outside the shadow's map, where the sun shines. */
const UNSHADOWED = new three.Matrix4().makeScale(0, 0, 0).setPosition(2, 2, 2)

/** Hides in a portrait what the ground would. */
const SOIL = {
  shape: shapeOf(new three.PlaneGeometry(100, 100).rotateX(-Math.PI / 2).translate(0, -0.01, 0)),
  look: flatLook(surfaceMaterial({}, {}, { colorWrite: false }), 'black'),
}

export interface Part {
  shape: Shape
  look: Look
  /** In the instance's space. */
  matrix: three.Matrix4
}

const placed = new three.Matrix4()

/** A mesh or a prefab that is scattered: its parts for near instances, and a picture of it for far ones. */
export class Species {
  /** What it draws is within `radius` of the point that is `middle` above its origin. */
  readonly middle: number
  readonly radius: number
  readonly triangles: number
  readonly sprite: three.ShaderMaterial
  /** For each part, as it is and mirrored. */
  private readonly draws: (Draw | undefined)[][]
  private readonly counts = new Map<Draw, number>()
  private readonly sitting = new three.Scene()
  private readonly portrait = new three.WebGLRenderTarget(PORTRAIT_TEXELS, PORTRAIT_TEXELS, {
    generateMipmaps: true,
    minFilter: three.LinearMipmapLinearFilter,
  })
  private readonly sitters: Draw[]
  private readonly mirrors: boolean[]

  constructor(readonly parts: Part[]) {
    const bounds = new three.Box3()
    for (const { shape, matrix } of parts)
      bounds.union(shape.geometry.boundingBox!.clone().applyMatrix4(matrix))
    const size = bounds.isEmpty() ? new three.Vector3() : bounds.max.clone().max(bounds.min.clone().negate())
    this.middle = bounds.getCenter(new three.Vector3()).y
    this.radius = size.setY(bounds.getSize(new three.Vector3()).y / 2).length()
    const corners = ({ geometry }: Shape) => (geometry.index ?? geometry.attributes.position!).count
    this.triangles = parts.reduce((sum, { shape }) => sum + corners(shape) / 3, 0)
    this.mirrors = parts.map(({ matrix }) => matrix.determinant() < 0)
    this.draws = parts.map(() => [])
    const soil = { ...SOIL, matrix: new three.Matrix4().makeScale(this.radius, this.radius, this.radius) }
    // What hangs wholly below its origin is meant for no ground.
    this.sitters = [...parts, ...(bounds.max.y > 0 ? [soil] : [])].map(({ shape, look, matrix }) => {
      const draw = new Draw(shape, look, matrix.determinant() < 0)
      draw.object.renderOrder = look === SOIL.look ? -1 : 0
      draw.write(0, matrix, look.values)
      this.sitting.add(draw.show(1).object)
      return draw
    })
    this.sprite = spriteMaterial(this.portrait.texture, this.middle, this.radius)
  }

  /** From its origin, however it leans. */
  get reach(): number {
    return Math.abs(this.middle) + this.radius
  }

  /** Adds an instance to the next pass. */
  add(world: three.Matrix4, isMirrored: boolean) {
    for (let index = 0; index < this.parts.length; index++) {
      const { shape, look, matrix } = this.parts[index]!
      const flips = isMirrored !== this.mirrors[index]
      const draw = (this.draws[index]![Number(flips)] ??= new Draw(shape, look, flips))
      const count = this.counts.get(draw) ?? 0
      draw.write(count, placed.multiplyMatrices(world, matrix), look.values)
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
  portray(renderer: three.WebGLRenderer, viewer: three.Camera) {
    const { radius } = this
    const camera = new three.OrthographicCamera(-radius, radius, radius, -radius, 7 * radius, 9 * radius)
    camera.quaternion.copy(viewer.quaternion)
    camera.translateZ(8 * radius).position.y += this.middle
    camera.updateMatrixWorld()
    const [shadow, lights] = [frame.shadowFromWorld.value, frame.lightCount.value]
    frame.shadowFromWorld.value = UNSHADOWED
    frame.lightCount.value = 0
    useCamera(camera)
    renderer.setRenderTarget(this.portrait)
    renderer.clear()
    renderer.render(this.sitting, camera)
    renderer.setRenderTarget(null)
    frame.shadowFromWorld.value = shadow
    frame.lightCount.value = lights
  }

  dispose() {
    for (const draw of [...this.draws.flat(), ...this.sitters]) draw?.dispose()
    this.portrait.dispose()
  }
}
