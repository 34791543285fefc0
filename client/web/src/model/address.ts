// The part of the address after `#`, which never reaches a server.

import { signal } from '@preact/signals'
import { ROOT_URL } from '../api/root'
import type { Id, Viewpoint } from '../api/types'
import { NAMESPACE } from './storage'

const TOKEN = `${NAMESPACE}.token`
const LINKED_OBJECTS = 200

export interface Place {
  level?: string
  /** A revision, tag or time. */
  at?: string
  /** The revision that it is compared with, and whether the two show side by side. */
  since?: number
  isSplit?: boolean
  camera?: Viewpoint
  selection?: Id[]
  /** The thread of comments, or the tab, to open. */
  thread?: number
  tab?: string
}

/** A tab keeps its own account, and a new tab takes the one that was last used. */
export const token = signal(sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN))
export const place = signal<Place>({})

export function signIn(secret: string | null) {
  for (const storage of [sessionStorage, localStorage]) {
    if (secret) storage.setItem(TOKEN, secret)
    else storage.removeItem(TOKEN)
  }
  token.value = secret
}

function parseCamera(text: string): Viewpoint | undefined {
  const numbers = text.split(',').map(Number)
  if (numbers.length !== 7 || !numbers.every(Number.isFinite)) return undefined
  const vector = (start: number) => numbers.slice(start, start + 3) as Viewpoint['position']
  if (vector(0).join() === vector(3).join()) return undefined
  return { position: vector(0), target: vector(3), field_of_view: numbers[6] }
}

export function link({ level, at, since, isSplit, camera, selection, thread, tab }: Place): string {
  const numbers = camera && [...camera.position, ...camera.target, camera.field_of_view ?? 0]
  const parts = {
    level,
    at,
    since: since?.toString(),
    split: isSplit ? '1' : undefined,
    camera: numbers?.map((number) => Number(number.toPrecision(7))).join(),
    select: selection?.slice(0, LINKED_OBJECTS).join(),
    thread: thread?.toString(),
    tab,
  }
  const given = Object.entries(parts).filter((part): part is [string, string] => Boolean(part[1]))
  return `${ROOT_URL.href}#${new URLSearchParams(given).toString().replaceAll('%2C', ',')}`
}

/** Reads the address, and takes its token out of the address bar and the tab's history. */
export function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1))
  const whole = (name: string) =>
    /^\d{1,15}$/.test(parts.get(name) ?? '') ? Number(parts.get(name)) : undefined
  const found = {
    level: parts.get('level') ?? undefined,
    at: parts.get('at') ?? undefined,
    since: whole('since'),
    isSplit: parts.has('split'),
    camera: parseCamera(parts.get('camera') ?? ''),
    selection: parts.get('select')?.split(','),
    thread: whole('thread'),
    tab: parts.get('tab') ?? undefined,
  }
  if (parts.has('token')) {
    history.replaceState(null, '', link(found))
    signIn(parts.get('token'))
  }
  place.value = found
}

export function go(destination: Place) {
  location.href = link(destination)
}
