import { crc32, deflateSync } from 'node:zlib'

/** A greyscale PNG of 16 bits. `shade` gives each pixel, from 0 to 1. */
export function greyPng(width: number, height: number, shade: (x: number, y: number) => number): Buffer {
  const word = (number: number) => Buffer.from(new Uint32Array([number]).buffer).reverse()
  const chunk = (name: string, ...data: Buffer[]) => {
    const named = Buffer.concat([Buffer.from(name), ...data])
    return Buffer.concat([word(named.length - 4), named, word(crc32(named))])
  }
  const lines = Buffer.alloc(height * (1 + 2 * width))
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++)
      lines.writeUInt16BE(Math.round(shade(x, y) * 65535), y * (1 + 2 * width) + 1 + 2 * x)
  }
  return Buffer.concat([
    Buffer.from([137, 80, 78, 71, 13, 10, 26, 10]),
    chunk('IHDR', word(width), word(height), Buffer.from([16, 0, 0, 0, 0])),
    chunk('IDAT', deflateSync(lines)),
    chunk('IEND'),
  ])
}
