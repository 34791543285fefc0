import * as three from 'three'
import type { Viewpoint } from '../api/types'
import { FIELD_OF_VIEW } from '../api/worker'
import type { Focus } from '../scene/pass-view'

export interface Spot {
  x: number
  y: number
}

interface LensSettings {
  viewpoint: Viewpoint
  isOrthographic: boolean
  /** In CSS pixels. */
  size: { width: number; height: number }
  pixelRatio: number
  /** Around all that is drawn. */
  extent: three.Box3
  near?: number
}

/** The camera that a viewpoint makes, and the way between the level and the picture. */
export class Lens {
  private readonly perspective = new three.PerspectiveCamera()
  private readonly orthographic = new three.OrthographicCamera()
  camera: three.PerspectiveCamera | three.OrthographicCamera = this.perspective
  private size = { width: 1, height: 1 }

  aim({ viewpoint, isOrthographic, size, pixelRatio, extent, near }: LensSettings): Focus {
    const [eye, target] = [new three.Vector3(...viewpoint.position), new three.Vector3(...viewpoint.target)]
    const distance = eye.distanceTo(target) || 1
    const angle = viewpoint.field_of_view || FIELD_OF_VIEW
    const whole = extent.getBoundingSphere(new three.Sphere())
    const reach = Math.max(4 * distance, 1.01 * (whole.center.distanceTo(eye) + whole.radius))
    const [aspect, slope] = [size.width / size.height, Math.tan(angle / 2)]
    const camera = (this.camera = isOrthographic ? this.orthographic : this.perspective)
    this.size = size
    camera.position.copy(eye)
    camera.lookAt(target)
    if (isOrthographic) {
      const [top, right] = [distance * slope, distance * slope * aspect]
      // From outside the level, so that zooming in cuts nothing off.
      camera.translateZ(reach)
      Object.assign(camera, { top, right, bottom: -top, left: -right, near: 0, far: 2 * reach })
    } else {
      const fov = three.MathUtils.radToDeg(angle)
      Object.assign(camera, { fov, aspect, near: near ?? distance / 200, far: reach })
    }
    camera.updateProjectionMatrix()
    camera.updateMatrixWorld()
    return { viewer: camera, target, distance, eye, focal: (size.height * pixelRatio) / 2 / slope }
  }

  /** `place` is in clip space. */
  ray(place: three.Vector2): three.Ray {
    const caster = new three.Raycaster()
    caster.setFromCamera(place, this.camera)
    return caster.ray
  }

  /** How many metres a pixel covers at a point. */
  pixelAt(point: three.Vector3): number {
    const { camera } = this
    const depth = camera === this.orthographic ? 1 : point.distanceTo(camera.position)
    return (2 * depth) / camera.projectionMatrix.elements[5] / this.size.height
  }

  /** Where a point shows, in pixels, if it does so in a picture that is `reach` times as wide. */
  project(point: three.Vector3, reach = 1): Spot | undefined {
    const inView = point.clone().applyMatrix4(this.camera.matrixWorldInverse)
    if (inView.z > -this.camera.near) return undefined
    const { x, y } = inView.applyMatrix4(this.camera.projectionMatrix)
    if (Math.max(Math.abs(x), Math.abs(y)) >= reach) return undefined
    return { x: ((x + 1) * this.size.width) / 2, y: ((1 - y) * this.size.height) / 2 }
  }

  /** The ends of as much of a line as is in front of the camera. */
  projectLine(from: three.Vector3, to: three.Vector3): [Spot, Spot] | undefined {
    const forward = this.camera.getWorldDirection(new three.Vector3())
    const front = this.camera.position.clone().addScaledVector(forward, 2 * this.camera.near)
    const plane = new three.Plane().setFromNormalAndCoplanarPoint(forward, front)
    const crossing = plane.intersectLine(new three.Line3(from, to), new three.Vector3())
    const [start, end] = [from, to].map((point) =>
      this.project(crossing && plane.distanceToPoint(point) < 0 ? crossing : point, Infinity),
    )
    return start && end && [start, end]
  }
}
