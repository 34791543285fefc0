// Times three.js on one level, in Chromium on the system's GL driver. Run it under xvfb-run.
//
//   node render-three.mjs SETTINGS.json LEVEL.glb OUT.png
//
// Prints {"renderer": ..., "plain_ms": ..., "instanced_ms": ...}. See benches/render/main.rs.
import { readFile, writeFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import puppeteer from 'puppeteer-core'

const [settingsPath, levelPath, picturePath] = process.argv.slice(2)
const here = (path) => new URL(path, import.meta.url)
const imports = { three: '/three/build/three.module.js', 'three/addons/': '/three/examples/jsm/' }

async function content(path) {
  if (path === '/') return ['text/html', `<script type="importmap">${JSON.stringify({ imports })}</script>`]
  if (path === '/level.glb') return ['model/gltf-binary', await readFile(levelPath)]
  if (path === '/page.js') return ['text/javascript', await readFile(here('render-three-page.mjs'))]
  if (path.startsWith('/three/')) return ['text/javascript', await readFile(here(`node_modules${path}`))]
  throw new Error(`no such file: ${path}`)
}

const server = createServer((request, response) => {
  content(new URL(request.url, 'http://localhost').pathname).then(
    ([type, body]) => response.writeHead(200, { 'content-type': type }).end(body),
    (error) => response.writeHead(404).end(error.message),
  )
})
await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))

const browser = await puppeteer.launch({
  executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
  headless: false,
  protocolTimeout: 600_000,
  args: [
    '--no-sandbox',
    '--use-gl=angle',
    '--use-angle=gl-egl',
    '--ignore-gpu-blocklist',
    '--enable-gpu',
    '--disable-gpu-watchdog',
  ],
})
try {
  const page = await browser.newPage()
  await page.goto(`http://127.0.0.1:${server.address().port}/`)
  const settings = JSON.parse(await readFile(settingsPath, 'utf8'))
  const { picture, ...result } = await page.evaluate(
    async (settings) => (await import('/page.js')).measure(settings),
    settings,
  )
  await writeFile(picturePath, Buffer.from(picture.split(',')[1], 'base64'))
  console.log(JSON.stringify(result))
} finally {
  await browser.close()
  server.close()
}
