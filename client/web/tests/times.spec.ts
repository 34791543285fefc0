import type { LogPage } from '../src/api/types'
import { expect, test } from './fixtures'

const MINUTE_MS = 60_000
const HOUR_MS = 60 * MINUTE_MS

test("times are local, and have their date once it is not today's, also in a page left open", async ({
  server,
  browser,
}) => {
  const { token } = await server.invite('Val', 'viewer')
  await server.call('/levels/yard/comments', { text: '@Val look' })
  const edited = Date.parse((await server.call<LogPage>('/levels/yard/log')).value.entries[0]!.time)
  // Neither has summer time, and they are a whole day apart.
  for (const [timezoneId, hours] of [
    ['Pacific/Kiritimati', 14],
    ['Pacific/Honolulu', -10],
  ] as const) {
    const local = new Date(edited + hours * HOUR_MS)
    const [, day, month, year] = local.toUTCString().split(' ')
    const [date, clock] = [`${month} ${day} ${year}`, local.toISOString().slice(11, 16)]
    const midnight = local.setUTCHours(24, 0, 0, 0) - hours * HOUR_MS
    const context = await browser.newContext({ timezoneId })
    const page = await context.newPage()
    await page.clock.setFixedTime(midnight - MINUTE_MS)
    await page.goto(`${server.url}/#token=${token}&level=yard`)
    await page.getByRole('button', { name: 'Inbox' }).click()
    const log = page.locator('.entry .faint')
    const timeline = page.locator('.timeline .caption .faint')
    const inbox = page.getByRole('link', { name: '@Val look' }).locator('.faint')
    await expect(log).toContainText(`· ${clock}`)
    await expect(timeline).toHaveText(clock)
    await expect(inbox).toContainText(/yard · \d\d:\d\d/)
    await page.clock.setFixedTime(midnight + MINUTE_MS)
    await expect(log).toContainText(`· ${date}, ${clock}`)
    await expect(timeline).toHaveText(`${date}, ${clock}`)
    await expect(inbox).toContainText(`yard · ${date}, `)
    await context.close()
  }
})
