import { defineConfig } from '@playwright/test'
import tests from '../playwright.config'

export default defineConfig(tests, {
  testDir: '.',
  outputDir: '../test-results',
  timeout: 900_000,
  use: {
    actionTimeout: 0,
    viewport: { width: 1280, height: 720 },
    // A window, on the system's own driver.
    headless: false,
    launchOptions: {
      ...tests.use?.launchOptions,
      args: [
        '--use-gl=angle',
        '--use-angle=gl-egl',
        '--ignore-gpu-blocklist',
        '--enable-gpu',
        '--disable-gpu-rasterization',
        '--disable-gpu-watchdog',
      ],
    },
  },
})
