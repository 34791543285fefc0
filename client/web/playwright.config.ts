import { defineConfig } from '@playwright/test'
import { WAIT_MS } from './tests/timeout'
import { findProgram } from './tests/programs'

const executablePath = process.env.CHROMIUM ?? findProgram('chromium', 'chromium-browser', 'google-chrome')

export default defineConfig({
  testDir: 'tests',
  workers: 1,
  // A test that passes only at its second try is listed as flaky, with its first failure.
  retries: 1,
  timeout: 240_000,
  expect: { timeout: WAIT_MS },
  reporter: 'list',
  use: {
    actionTimeout: WAIT_MS,
    viewport: { width: 1100, height: 720 },
    launchOptions: { executablePath, args: ['--enable-unsafe-swiftshader', '--disable-quic'] },
  },
})
