// Keeps a copy of the page, so that a reload works while the server is away.
const PAGE = self.registration.scope
const PATH = new URL(PAGE).pathname
const ICON = `${PAGE}icon.svg`
const ASSETS = `${PAGE}assets/`
// Servers under different paths of one origin share its caches.
const CACHE = PATH === '/' ? 'setdress-page' : `setdress-page${PATH}`

async function answer(request) {
  const cache = await caches.open(CACHE)
  let response
  try {
    response = await fetch(request)
  } catch (error) {
    const kept = await cache.match(request)
    if (kept) return kept
    throw error
  }
  if (response.ok) await cache.put(request, response.clone())
  // A proxy answers for a server that is down.
  return (response.status >= 502 && (await cache.match(request))) || response
}

/** Keeps this release's scripts and styles, and no others. The browser's own cache may drop them at any time. */
async function keepAssets() {
  const [cache, response] = await Promise.all([caches.open(CACHE), fetch('manifest.json')])
  const files = Object.values(await response.json()).flatMap(({ file, css = [] }) => [file, ...css])
  const wanted = new Set(files.map((file) => PAGE + file))
  const kept = (await cache.keys()).map(({ url }) => url).filter((url) => url.startsWith(ASSETS))
  await cache.addAll([...wanted].filter((url) => !kept.includes(url)))
  for (const url of kept) if (!wanted.has(url)) await cache.delete(url)
}

/** An asset is named by its content, so a kept one is never out of date. */
async function asset(request) {
  return (await caches.match(request.url, { cacheName: CACHE, ignoreVary: true })) ?? fetch(request)
}

self.addEventListener('install', (event) => {
  event.waitUntil(caches.delete(CACHE).then(() => Promise.all([answer(PAGE), answer(ICON), keepAssets()])))
})

self.addEventListener('fetch', (event) => {
  if (event.request.url.startsWith(ASSETS)) event.respondWith(asset(event.request))
  else if (event.request.url === ICON) event.respondWith(answer(ICON))
  else if (new URL(event.request.url).pathname === PATH) {
    event.respondWith(answer(PAGE))
    // Without the server, what is kept stays.
    event.waitUntil(keepAssets().catch(() => undefined))
  }
})
