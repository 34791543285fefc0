// What this browser keeps: unsent edits, each level as it was last seen, and preferences.

import { type Signal, signal } from '@preact/signals'
import { ROOT_URL } from '../api/root'

/** Servers under different paths of one origin share its storage, so each has names of its own. */
export const NAMESPACE = ROOT_URL.pathname === '/' ? 'setdress' : `setdress${ROOT_URL.pathname}`

/** How the keys of geometry and images begin. */
export const BLOBS = 'blob/'

type Store = 'outbox' | 'snapshots'

let database: Promise<IDBDatabase> | undefined

function open(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(NAMESPACE, 1)
    request.onupgradeneeded = () =>
      ['outbox', 'snapshots'].forEach((name) => request.result.createObjectStore(name))
    request.onsuccess = () => resolve(request.result)
    request.onerror = () => reject(request.error ?? new Error('This browser keeps no data.'))
  })
}

/** `work` gives the last request, whose result is the transaction's. */
async function transact<Result>(
  name: Store,
  mode: IDBTransactionMode,
  work: (store: IDBObjectStore) => IDBRequest,
) {
  database ??= open()
  const transaction = (await database).transaction(name, mode)
  const request = work(transaction.objectStore(name))
  // Left to itself it commits only after a turn of this page, which may be closing.
  if (!request.onsuccess) transaction.commit()
  return new Promise<Result>((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result as Result)
    transaction.onabort = () => reject(transaction.error ?? new Error('This browser keeps no data.'))
  })
}

export const keysFrom = (prefix: string) => IDBKeyRange.bound(prefix, `${prefix}\uffff`)

export const storage = {
  put: (name: Store, key: string, value: unknown) =>
    transact(name, 'readwrite', (store) => store.put(value, key)),
  get: <Value>(name: Store, key: string) =>
    transact<Value | undefined>(name, 'readonly', (store) => store.get(key)),
  remove: (name: Store, key: string | IDBKeyRange) =>
    transact(name, 'readwrite', (store) => store.delete(key)),
  clear: (name: Store) => transact(name, 'readwrite', (store) => store.clear()),
  /** In order of key. */
  startingWith: <Value = string>(name: Store, prefix: string) =>
    transact<Value[]>(name, 'readonly', (store) => store.getAll(keysFrom(prefix))),
  keys: (name: Store, prefix: string) =>
    transact<string[]>(name, 'readonly', (store) => store.getAllKeys(keysFrom(prefix))),
  /** Reads one key or more and then writes, with no other tab in between. */
  revise: <Value>(
    name: Store,
    keys: string[],
    write: (values: (Value | undefined)[], store: IDBObjectStore) => void,
  ) =>
    transact(name, 'readwrite', (store) => {
      const reads = keys.map((key) => store.get(key))
      const last = reads.at(-1)!
      last.onsuccess = () => {
        write(
          reads.map((read) => read.result as Value | undefined),
          store,
        )
        store.transaction.commit()
      }
      return last
    }),
}

let hasAsked = false

/** A browser that is short of space may otherwise clear it all. Firefox puts the question to the user. */
export function askToPersist() {
  // Pages that are served over plain HTTP cannot ask.
  if (!hasAsked && 'storage' in navigator) navigator.storage.persist().catch(console.warn)
  hasAsked = true
}

export function loadSetting<Value>(name: string): Value | undefined {
  return (JSON.parse(localStorage.getItem(`${NAMESPACE}.1.${name}`) ?? 'null') as Value | null) ?? undefined
}

export function saveSetting(name: string, value: unknown) {
  localStorage.setItem(`${NAMESPACE}.1.${name}`, JSON.stringify(value))
}

/** A signal that outlives the page. */
export function preference<Value>(name: string, initial: Value): Signal<Value> {
  const value = signal(loadSetting<Value>(name) ?? initial)
  value.subscribe((now) => saveSetting(name, now))
  return value
}
