// What is drawn in the place of an asset that cannot be read. The worker's pictures show the same.

import { OctahedronGeometry, TextureSource } from 'three'
import { shapeOf } from './geometry'

const SIDE = 64
const SQUARE = 8

export const placeholderShape = () => shapeOf(new OctahedronGeometry(0.5))

/** Magenta and black squares. */
export async function placeholderImage(): Promise<TextureSource<ImageBitmap>> {
  const image = new ImageData(SIDE, SIDE)
  for (let y = 0; y < SIDE; y++) {
    for (let x = 0; x < SIDE; x++) {
      const shade = (Math.floor(x / SQUARE) + Math.floor(y / SQUARE)) % 2 === 0 ? 255 : 0
      image.data.set([shade, 0, shade, 255], 4 * (y * SIDE + x))
    }
  }
  return new TextureSource(await createImageBitmap(image))
}
