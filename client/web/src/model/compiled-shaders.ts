// The worker's answers about shaders. The browser keeps the latest, for when no worker can be asked.

import { ApiError, type Client } from '../api/client'
import { ROOT_URL } from '../api/root'
import { type ShaderAnswer, type ShaderCode, type VariantChoice, compileShader } from '../api/worker'
import { NAMESPACE } from './storage'

const CACHE = `${NAMESPACE} shaders`
const ANSWERS_KEPT = 256

type Request = ShaderCode & VariantChoice

export async function compiledShader(level: Client, request: Request): Promise<ShaderAnswer> {
  try {
    const answer = await compileShader(level, request)
    // A browser that keeps nothing, as over plain HTTP, only has to ask again.
    keep(request, answer).catch(() => undefined)
    return answer
  } catch (error) {
    const answer = error instanceof ApiError ? await kept(request).catch(() => undefined) : undefined
    if (answer) return answer
    throw error
  }
}

export async function forgetCompiledShaders() {
  if (isSecureContext) await caches.delete(CACHE)
}

async function addressOf(request: Request): Promise<URL> {
  const hash = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(JSON.stringify(request)))
  return new URL(`shaders/${new Uint32Array(hash).join('-')}`, ROOT_URL)
}

async function keep(request: Request, answer: ShaderAnswer) {
  const cache = await caches.open(CACHE)
  await cache.put(await addressOf(request), Response.json(answer))
  for (const old of (await cache.keys()).slice(0, -ANSWERS_KEPT)) await cache.delete(old)
}

async function kept(request: Request): Promise<ShaderAnswer | undefined> {
  const response = await caches.match(await addressOf(request), { cacheName: CACHE })
  return response?.json() as Promise<ShaderAnswer> | undefined
}
