// The part of the address after `#`, which never reaches a server.

import { signal } from '@preact/signals'
import { ROOT_URL } from '../api/root'
import type { Id, Viewpoint } from '../api/types'
import { acceptInvite } from './account'

const LINKED_OBJECTS = 200

export interface Place {
  /** What shows in the place of the list of levels. */
  screen?: 'people'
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
  /** The review request whose page shows in the place of the editor. */
  request?: number
  /** With it, that request's result for the revision `at` shows in the place of its page. */
  outcome?: string
}

export const place = signal<Place>({})
/** Nothing is shown until the address that the page was opened with has said who is signed in. */
export const isAddressRead = signal(false)

function parseCamera(text: string): Viewpoint | undefined {
  const numbers = text.split(',').map(Number)
  if (numbers.length !== 7 || !numbers.every(Number.isFinite)) return undefined
  const vector = (start: number) => numbers.slice(start, start + 3) as Viewpoint['position']
  if (vector(0).join() === vector(3).join()) return undefined
  return { position: vector(0), target: vector(3), field_of_view: numbers[6] }
}

export function link({
  screen,
  level,
  at,
  since,
  isSplit,
  camera,
  selection,
  thread,
  tab,
  request,
  outcome,
}: Place): string {
  const numbers = camera && [...camera.position, ...camera.target, camera.field_of_view ?? 0]
  const parts = {
    screen,
    level,
    at,
    since: since?.toString(),
    split: isSplit ? '1' : undefined,
    camera: numbers?.map((number) => Number(number.toPrecision(7))).join(),
    select: selection?.slice(0, LINKED_OBJECTS).join(),
    thread: thread?.toString(),
    tab,
    request: request?.toString(),
    outcome,
  }
  const given = Object.entries(parts).filter((part): part is [string, string] => Boolean(part[1]))
  return `${ROOT_URL.href}#${new URLSearchParams(given).toString().replaceAll('%2C', ',')}`
}

export function inviteLink(token: string, level?: string): string {
  return `${ROOT_URL.href}#${new URLSearchParams(level ? { token, level } : { token })}`
}

/** Reads the address, and takes its token out of the address bar and the tab's history. */
export async function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1))
  const whole = (name: string) =>
    /^\d{1,15}$/.test(parts.get(name) ?? '') ? Number(parts.get(name)) : undefined
  const found: Place = {
    screen: parts.get('screen') === 'people' ? 'people' : undefined,
    level: parts.get('level') ?? undefined,
    at: parts.get('at') ?? undefined,
    since: whole('since'),
    isSplit: parts.has('split'),
    camera: parseCamera(parts.get('camera') ?? ''),
    selection: parts.get('select')?.split(','),
    thread: whole('thread'),
    request: whole('request'),
    outcome: parts.get('outcome') ?? undefined,
    tab: parts.get('tab') ?? undefined,
  }
  if (parts.has('token')) {
    history.replaceState(null, '', link(found))
    await acceptInvite(parts.get('token')!)
  }
  place.value = found
  isAddressRead.value = true
}

export function go(destination: Place) {
  location.href = link(destination)
}
