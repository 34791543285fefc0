// Firefox and WebKit as Debian builds them. Playwright drives only its own patched builds, so these take WebDriver.

import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Builder, By, Key, Origin, type WebDriver, until } from 'selenium-webdriver'
import { DriverService } from 'selenium-webdriver/remote/index.js'
import type { Vector } from '../src/api/types'
import { WAIT_MS } from './timeout'
import { findProgram } from './programs'
import { pixelOf, spotOf } from './user'

interface Engine {
  driver?: string
  /** What is not installed. */
  missing: string[]
  capabilities: object
}

function engine(driver: string, others: string[][], capabilities: object): Engine {
  const missing = [[driver], ['Xvfb'], ...others].filter((names) => !findProgram(...names))
  return { driver: findProgram(driver), missing: missing.map(([name]) => name!), capabilities }
}

const FIREFOX = ['firefox-esr', 'firefox']

export const ENGINES = {
  Firefox: engine('geckodriver', [FIREFOX], {
    browserName: 'firefox',
    'moz:firefoxOptions': { binary: findProgram(...FIREFOX), prefs: { 'webgl.force-enabled': true } },
  }),
  WebKit: engine('WebKitWebDriver', [], { browserName: 'MiniBrowser' }),
}

/** Someone at one of those browsers, which has a screen and a home folder of its own. */
export class DrivenUser {
  driver!: WebDriver
  folder = ''
  private screen?: ChildProcess
  private service?: DriverService

  async start({ driver, capabilities }: Engine) {
    this.folder = await mkdtemp(join(tmpdir(), 'setdress-browser-'))
    const words = ['-displayfd', '1', '-screen', '0', '1280x900x24', '-nolisten', 'tcp']
    const screen = (this.screen = spawn('Xvfb', words, { stdio: ['ignore', 'pipe', 'ignore'] }))
    const [number] = (await once(screen.stdout, 'data')) as [Buffer]
    this.service = new DriverService.Builder(driver!)
      .setLoopback(true)
      .setEnvironment({ PATH: process.env.PATH!, HOME: this.folder, DISPLAY: `:${String(number).trim()}` })
      .build()
    const address = await this.service.start(WAIT_MS)
    const builder = new Builder().disableEnvironmentOverrides().usingServer(address)
    this.driver = await builder.withCapabilities(capabilities).build()
    await this.driver.manage().setTimeouts({ implicit: WAIT_MS })
    await this.driver.manage().window().setRect({ width: 1200, height: 820 })
  }

  async close() {
    try {
      await this.driver?.quit()
    } finally {
      await this.service?.kill()
      this.screen?.kill()
      await rm(this.folder, { recursive: true, force: true, maxRetries: 5 })
    }
  }

  /** Runs a function in the page. */
  evaluate<Result, Argument>(work: (argument: Argument) => Result, argument?: Argument): Promise<Result> {
    return this.driver.executeScript(work, argument)
  }

  find(selector: string) {
    return this.driver.findElement(By.css(selector))
  }

  labelled(label: string) {
    return this.find(`[aria-label="${label}"]`)
  }

  async ready() {
    await this.find('canvas[data-state=drawn]')
  }

  /** Firefox's driver would reload as with Shift, past the service worker. */
  async reload() {
    const old = await this.find('body')
    await this.evaluate(() => void setTimeout(() => location.reload()))
    await this.driver.wait(until.stalenessOf(old), WAIT_MS)
  }

  /** Holds these keys down in turn, and lets go. */
  async press(...keys: string[]) {
    const actions = this.driver.actions()
    keys.forEach((key) => actions.keyDown(key))
    keys.toReversed().forEach((key) => actions.keyUp(key))
    await actions.perform()
  }

  /** Clicks a field, which selects its text, and types over that. */
  async type(label: string, text: string) {
    await this.labelled(label).click()
    await this.driver.actions().sendKeys(text, Key.ENTER).perform()
  }

  /** Presses at the first of these places on the page, and lets go at the last. */
  async drag(...places: [number, number][]) {
    const actions = this.driver.actions()
    for (const [index, [x, y]] of places.entries()) {
      actions.move({ x: Math.round(x), y: Math.round(y), origin: Origin.VIEWPORT, duration: 0 })
      if (index === 0) actions.press()
    }
    await actions.release().perform()
  }

  /** Where a point of the level shows on the page. */
  spot(point: Vector): Promise<[number, number]> {
    return this.evaluate(spotOf, point)
  }

  /** The red, green and blue that the screen has at a point of the level. */
  async colorAt(point: Vector): Promise<number[]> {
    return this.evaluate(pixelOf, [await this.driver.takeScreenshot(), ...(await this.spot(point))])
  }

  /** Clicks a button that asks for files. WebDriver cannot work the system's dialog, so that is kept shut. */
  async choose(button: string, ...paths: string[]) {
    await this.evaluate(() =>
      addEventListener(
        'click',
        (event) => (event.target as Element).matches('[type=file]') && event.preventDefault(),
      ),
    )
    await this.labelled(button).click()
    await this.find('body > input[type=file]').sendKeys(paths.join('\n'))
  }
}
