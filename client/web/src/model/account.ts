// Who is signed in. A tab keeps its own account, and a new tab takes the one that was last used.

import { signal } from '@preact/signals'
import { ApiError, Client } from '../api/client'
import { newId } from '../api/json'
import { showError } from './messages'
import { NAMESPACE } from './storage'

const TOKEN = `${NAMESPACE}.token`
/** It changes with each sign-out. A tab that was asleep finds that out by its own copy. */
const SIGN_OUT = `${NAMESPACE}.sign-out`

export const token = signal(currentToken())

function currentToken(): string | null {
  const latest = localStorage.getItem(SIGN_OUT)
  if (latest !== null && latest !== sessionStorage.getItem(SIGN_OUT)) {
    sessionStorage.removeItem(TOKEN)
    sessionStorage.setItem(SIGN_OUT, latest)
  }
  return sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN)
}

addEventListener('storage', ({ key }) => key === SIGN_OUT && (token.value = currentToken()))

export function signIn(secret: string) {
  for (const storage of [sessionStorage, localStorage]) storage.setItem(TOKEN, secret)
  token.value = secret
}

/** In every tab. */
export function signOut() {
  localStorage.removeItem(TOKEN)
  localStorage.setItem(SIGN_OUT, newId())
  token.value = currentToken()
}

/** A link's token takes the place of another only if it works. */
export async function acceptInvite(secret: string) {
  if (!token.peek() || token.peek() === secret) return signIn(secret)
  try {
    await new Client(secret).fetch('/me')
    signIn(secret)
  } catch (error) {
    const isRefused = error instanceof ApiError && error.code === 'unauthorized'
    const why = isRefused ? 'no longer works' : 'could not be checked with the server'
    showError(`That invite link ${why}, so you are signed in as before.`)
  }
}
