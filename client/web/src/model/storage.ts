// What this browser keeps: unsent edits, each level as it was when the link dropped, and preferences.

import { type Signal, signal } from '@preact/signals'
import { ROOT_URL } from '../api/root'

/** Servers under different paths of one origin share its storage, so each has names of its own. */
export const NAMESPACE = ROOT_URL.pathname === '/' ? 'setdress' : `setdress${ROOT_URL.pathname}`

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

async function transact<Result>(
  name: Store,
  mode: IDBTransactionMode,
  work: (store: IDBObjectStore) => IDBRequest,
) {
  database ??= open()
  const transaction = (await database).transaction(name, mode)
  const request = work(transaction.objectStore(name))
  transaction.commit()
  return new Promise<Result>((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result as Result)
    transaction.onabort = () => reject(transaction.error ?? new Error('This browser keeps no data.'))
  })
}

export const storage = {
  put: (name: Store, key: string, value: unknown) =>
    transact(name, 'readwrite', (store) => store.put(value, key)),
  get: <Value>(name: Store, key: string) =>
    transact<Value | undefined>(name, 'readonly', (store) => store.get(key)),
  remove: (name: Store, key: string) => transact(name, 'readwrite', (store) => store.delete(key)),
  clear: (name: Store) => transact(name, 'readwrite', (store) => store.clear()),
  /** In order of key. */
  startingWith: (name: Store, prefix: string) =>
    transact<string[]>(name, 'readonly', (store) =>
      store.getAll(IDBKeyRange.bound(prefix, `${prefix}\uffff`)),
    ),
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
