import { CloudOff, TriangleAlert } from 'lucide-preact'
import { useEffect, useState } from 'preact/hooks'
import { count } from '../model/messages'
import { formatTime } from '../model/numbers'
import type { Session } from '../model/session'

const MINUTE_MS = 60_000
const UNITS = { day: 24 * 60 * MINUTE_MS, hour: 60 * MINUTE_MS, minute: MINUTE_MS }

/** While the server is away, says how old the level is, and why if the server has told. */
export function OfflineNotice({ session }: { session: Session }) {
  const isOffline = session.status.value !== 'online'
  const [, setTick] = useState(0)
  useEffect(() => {
    const timer = isOffline ? setInterval(() => setTick(Date.now()), MINUTE_MS) : undefined
    return () => clearInterval(timer)
  }, [isOffline])
  if (!isOffline) return null
  const seenAt = session.seenAt.value
  const when = seenAt ? `${ageOf(seenAt)} (${formatTime(seenAt)})` : 'when the link last dropped'
  const obstacle = session.obstacle.value
  return (
    <>
      <div class="pill">
        <CloudOff /> The level as it was {when}
      </div>
      {obstacle?.code === 'unavailable' && (
        <div class="pill">
          <TriangleAlert /> The server says: {obstacle.message}
        </div>
      )}
    </>
  )
}

function ageOf(time: number): string {
  const age = Date.now() - time
  const [unit, length] = Object.entries(UNITS).find(([, length]) => age >= length) ?? []
  return unit && length ? `${count(Math.floor(age / length), unit)} ago` : 'a moment ago'
}
