import { computed } from '@preact/signals'
import { ignoreOffline } from '../api/client'
import { showError } from './messages'

/** Runs `load` whenever `key` changes, one at a time, and last of all for the newest key. */
export function loadLatest<Key>(key: () => Key, load: (key: Key) => Promise<void>): () => void {
  const current = computed(key)
  let [isRunning, isStopped] = [false, false]
  const run = async () => {
    if (isRunning) return
    isRunning = true
    let loaded: Key
    do {
      loaded = current.peek()
      await load(loaded).catch(ignoreOffline).catch(showError)
    } while (!isStopped && loaded !== current.peek())
    isRunning = false
  }
  const stop = current.subscribe(() => void run())
  return () => {
    isStopped = true
    stop()
  }
}
