// Real files and folders, and dragging them in from the desktop.

import { mkdir, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { type Locator, test } from '@playwright/test'
import type { User } from './user'

export const onDisk = (path: string) => test.info().outputPath(path)

export async function writeFiles(files: Record<string, Buffer | string>) {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(onDisk(path)), { recursive: true })
    await writeFile(onDisk(path), content)
  }
}

async function middleOf(target: Locator): Promise<[number, number]> {
  await target.scrollIntoViewIfNeeded()
  const { x, y, width, height } = (await target.boundingBox())!
  return [x + width / 2, y + height / 2]
}

/** Only Chromium's own protocol can drag a folder. */
export async function dragIn({ page }: User, target: Locator | [number, number], ...paths: string[]) {
  const [x, y] = Array.isArray(target) ? target : await middleOf(target)
  const session = await page.context().newCDPSession(page)
  const data = { items: [], files: paths.map(onDisk), dragOperationsMask: 1 }
  for (const type of ['dragEnter', 'dragOver', 'drop'] as const) {
    await session.send('Input.dispatchDragEvent', { type, x, y, data })
  }
  await session.detach()
}
