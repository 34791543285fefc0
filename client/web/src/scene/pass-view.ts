import * as three from 'three'

/** What the camera looks at, and from where. */
export interface Focus {
  viewer: three.Camera
  target: three.Vector3
  distance: number
  eye: three.Vector3
  /** How many pixels a metre takes at a metre from the eye. */
  focal: number
}

/** What one pass draws: all that its camera takes in, in the detail that the viewer's eye needs. */
export class PassView {
  readonly frustum = new three.Frustum()
  /** Where sizes are judged from. A shadow outlasts an orbit, so it judges them from above the target. */
  readonly eye: three.Vector3
  readonly focal: number
  readonly isShadow: boolean
  private readonly planes: Float64Array

  constructor(
    readonly camera: three.Camera,
    { viewer, target, distance, eye, focal }: Focus,
  ) {
    this.isShadow = camera !== viewer
    this.eye = this.isShadow ? target.clone().setY(target.y + distance / 2) : eye
    this.focal = focal
    this.frustum.setFromProjectionMatrix(camera.projectionMatrix.clone().multiply(camera.matrixWorldInverse))
    this.planes = new Float64Array(
      this.frustum.planes.flatMap(({ normal, constant }) => [...normal, constant]),
    )
  }

  /** A sphere's radius in the viewer's pixels, or zero if this pass does not take it in. */
  pixels(x: number, y: number, z: number, radius: number): number {
    const { planes, eye, focal } = this
    for (let at = 0; at < 24; at += 4) {
      if (planes[at]! * x + planes[at + 1]! * y + planes[at + 2]! * z + planes[at + 3]! < -radius) return 0
    }
    return (radius * focal) / Math.sqrt((x - eye.x) ** 2 + (y - eye.y) ** 2 + (z - eye.z) ** 2)
  }
}
