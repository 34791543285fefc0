import { defineConfig } from '@playwright/test'
import { findProgram } from './tests/programs'

const executablePath = process.env.CHROMIUM ?? findProgram('chromium', 'chromium-browser', 'google-chrome')

// The limits are for a loaded machine that draws in software. No test measures time.
export default defineConfig({
  testDir: 'tests',
  workers: 1,
  timeout: 240_000,
  expect: { timeout: 45_000 },
  reporter: 'list',
  use: {
    actionTimeout: 45_000,
    viewport: { width: 1100, height: 720 },
    launchOptions: { executablePath, args: ['--enable-unsafe-swiftshader', '--disable-quic'] },
  },
})
