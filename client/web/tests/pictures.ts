// Comparing what the viewport draws.

import type { Page } from '@playwright/test'
import { expect } from './fixtures'
import type { User } from './user'

/** Inside the viewport, and clear of its tools. */
export const VIEW = { x: 220, y: 130, width: 570, height: 330 }

/** An image of four colours, as a data URL. */
export function quarters(page: Page): Promise<string> {
  return page.evaluate(() => {
    const canvas = Object.assign(document.createElement('canvas'), { width: 64, height: 64 })
    const pen = canvas.getContext('2d')!
    for (const [index, color] of ['red', 'lime', 'blue', 'yellow'].entries()) {
      pen.fillStyle = color
      pen.fillRect(32 * (index % 2), 32 * (index >> 1), 32, 32)
    }
    return canvas.toDataURL()
  })
}

/** The share of pixels that are plainly of another colour. */
export function unlike(page: Page, ...pictures: Buffer[]): Promise<number> {
  const compare = async (files: number[][]) => {
    const read = async (file: number[]) => {
      const image = await createImageBitmap(new Blob([new Uint8Array(file)]))
      const pen = new OffscreenCanvas(image.width, image.height).getContext('2d')!
      pen.drawImage(image, 0, 0)
      return pen.getImageData(0, 0, image.width, image.height).data
    }
    const [first, second] = await Promise.all(files.map(read))
    let count = 0
    for (let at = 0; at < first!.length; at += 4) {
      count += Number(
        [0, 1, 2].some((channel) => Math.abs(first![at + channel]! - second![at + channel]!) > 30),
      )
    }
    return count / (first!.length / 4)
  }
  return page.evaluate(
    compare,
    pictures.map((picture) => [...picture]),
  )
}

export async function expectWorkerToAgree({ page: shown }: User, page: Page, share = 0.03) {
  const own = await shown.screenshot({ clip: VIEW })
  await shown.keyboard.press('p')
  await shown
    .getByRole('img', { name: "The worker's picture" })
    .evaluate((it: HTMLImageElement) => it.decode())
  const difference = await unlike(page, own, await shown.screenshot({ clip: VIEW }))
  expect(difference).toBeGreaterThan(0)
  expect(difference).toBeLessThan(share)
}
