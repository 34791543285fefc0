import type { Page } from '@playwright/test'
import type { Vector } from '../src/api/types'
import type { Server } from '../tests/server'

declare global {
  interface Window {
    /** Waits until all that was drawn is done, and gives the time. */
    finish: () => number
    firstFrame: Promise<number>
  }
}

export const median = (numbers: number[]) =>
  Number(numbers.toSorted((a, b) => a - b)[numbers.length >> 1]!.toFixed(1))

function watch(shadows: boolean) {
  localStorage.setItem('setdress.1.shadows', String(shadows))
  window.finish = () => {
    const gl = document.querySelector('canvas')!.getContext('webgl2')!
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4))
    return performance.now()
  }
  window.firstFrame = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector('canvas[data-state=drawn]')) return
      observer.disconnect()
      resolve(window.finish())
    })
    observer.observe(document, { subtree: true, attributeFilter: ['data-state'] })
  })
}

export async function open(page: Page, address: string, shadows: boolean): Promise<number> {
  await page.addInitScript(watch, shadows)
  await page.goto(address)
  return page.evaluate(() => window.firstFrame)
}

export async function link(server: Server, level: string, from: Vector) {
  return `${server.url}/#token=${(await server.invite('Ada', 'editor')).token}&level=${level}&camera=${from.join()},0,0,0,0.8`
}
