import { defineConfig } from 'vite'

export default defineConfig({
  // Relative, so that a proxy can serve the page under any path.
  base: './',
  // The content security policy allows no inline files.
  build: {
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    license: { fileName: 'licenses.txt' },
    // The service worker keeps what this lists.
    manifest: 'manifest.json',
  },
  server: { proxy: { '^/api/': { target: process.env.SETDRESS_URL ?? 'http://127.0.0.1:7700', ws: true } } },
})
