import { computed } from '@preact/signals'
import { ApiError } from '../api/client'
import { inBackground } from './messages'

/** Runs `load` whenever `key` changes, one at a time, and last of all for the newest key. */
export function loadLatest<Key>(key: () => Key, load: (key: Key) => Promise<void>): () => void {
  const current = computed(key)
  let [isRunning, isStopped] = [false, false]
  const run = async () => {
    isRunning = true
    for (let loaded; !isStopped && loaded?.key !== current.peek();) {
      loaded = { key: current.peek() }
      const loading = load(loaded.key).catch((error) => {
        // The page says that it is offline already.
        if (!(error instanceof ApiError && error.code === 'offline')) throw error
      })
      inBackground(loading)
      await Promise.allSettled([loading])
    }
    isRunning = false
  }
  const stop = current.subscribe(() => isRunning || void run())
  return () => {
    isStopped = true
    stop()
  }
}
