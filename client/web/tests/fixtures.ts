import { type Page, test as base, expect } from '@playwright/test'
import type { Role } from '../src/api/types'
import { yard } from './gltf'
import type { Link } from './link'
import { Server } from './server'
import { User } from './user'

export { expect }

/** Matches these numbers to within a millimetre. */
export const near = (...numbers: number[]) => numbers.map((number) => expect.closeTo(number, 3) as unknown)

const CAMERA = '0,4,11,0,0.5,0,0.8'

interface Fixtures {
  serverOptions: string[]
  server: Server
  /** Opens an invite link in a new browser profile. An empty `level` opens the list. */
  join: (name: string, role: Role, level?: string, link?: Link) => Promise<User>
}

/** Every test has a server with the level `yard`, and fails on a script error or a broken policy. */
export const test = base.extend<Fixtures>({
  serverOptions: [[], { option: true }],
  server: async ({ serverOptions }, use) => {
    const server = new Server()
    try {
      await server.start(...serverOptions)
      await server.import('yard', yard())
      await use(server)
    } finally {
      await server.close()
    }
  },
  join: async ({ browser, server }, use) => {
    const [pages, faults] = [[] as Page[], [] as string[]]
    await use(async (name, role, level = 'yard', link) => {
      const root = `${server.publicUrl ?? server.url}/`
      const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'] })
      await link?.attach(context)
      const page = await context.newPage()
      const user = new User(page, await server.invite(name, role))
      pages.push(page)
      page.on('pageerror', (error) => faults.push(error.stack ?? error.message))
      page.on('console', (line) => {
        if (/Content Security Policy|THREE\.|INVALID_/.test(line.text())) faults.push(line.text())
      })
      page.on('request', (request) => {
        const url = request.url()
        if (!/^(data:|blob:)/.test(url) && !url.startsWith(root)) faults.push(url)
      })
      await page.goto(`${root}#token=${user.invite.token}${level && `&level=${level}&camera=${CAMERA}`}`)
      if (level) await user.ready()
      return user
    })
    for (const page of pages) await page.context().close()
    expect(faults).toEqual([])
  },
})

/** Ends the server with no warning, and waits until the page says so. */
export async function crash(server: Server, user: User) {
  await server.kill()
  await expect(user.connection).toContainText('Offline')
}
