import { useRef } from 'preact/hooks'
import { plain } from '../../model/wording'
import { Problem } from '../controls'
import { useAddress, useLoaded, useSeen } from '../hooks'
import { REST_MS, type Reviewing } from './reviewing'

interface Props extends Reviewing {
  subject: { area: number } | { clash: number }
  isMarked: boolean
}

/** The level beside the result. Only one that is in view is drawn again for new choices. Until then it is dimmed. */
export function Picture({ editor, review, result, subject, isMarked }: Props) {
  const [element, isInView] = useSeen<HTMLElement>({ isNow: true })
  const wanted = [result.outcome, result.revision, isMarked].join()
  const asked = useRef<string | undefined>(undefined)
  if (isInView) asked.current = wanted
  const load = async (signal: AbortSignal) => {
    if (asked.current !== wanted) return undefined
    const query = { ...subject, plain: !isMarked }
    return editor.session.api.blob(`/requests/${review.request.id}/picture`, { query, body: result, signal })
  }
  const picture = useLoaded(load, [asked.current], REST_MS)
  const address = useAddress(picture.value)
  const isStale = picture.isLoading || asked.current !== wanted
  return (
    <figure class="result" ref={element} aria-busy={isStale}>
      {address && <img src={address} alt="Before and after" />}
      {isStale ? <span class="spinner" /> : picture.error && <Problem text={plain(picture.error)} />}
    </figure>
  )
}
