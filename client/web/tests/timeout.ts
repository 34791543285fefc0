/** How long a test waits for any one thing, on a loaded machine that draws in software. No test measures time. */
export const WAIT_MS = 45_000
