// Keeps a copy of the page, so that a reload works while the server is away.
const PAGE = self.registration.scope
const PATH = new URL(PAGE).pathname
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

self.addEventListener('install', (event) => {
  // The rest is in the browser's own cache, under names that never change.
  event.waitUntil(caches.delete(CACHE).then(() => answer(PAGE)))
})

self.addEventListener('fetch', (event) => {
  if (new URL(event.request.url).pathname === PATH) event.respondWith(answer(PAGE))
})
