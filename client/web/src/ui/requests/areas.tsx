import { useRef } from 'preact/hooks'
import { plain } from '../../model/wording'
import { Problem, classes } from '../controls'
import { useAddress, useLoaded, useSeen } from '../hooks'
import { Group, everyone } from './changes'
import { REST_MS, type Reviewing, countsText, linkToWork } from './reviewing'

interface Props extends Reviewing {
  index: number
  isMarked: boolean
}

/** The picture of one area, and what was done there. */
export function AreaCard({ index, isMarked, ...reviewing }: Props) {
  const { review, author } = reviewing
  const area = review.areas[index]!
  return (
    <section class={classes('area', area.stands_out && 'stands-out')} aria-label={plain(area.name)}>
      <header>
        <span class="faint">{index + 1}</span>
        <h3 class="name">{plain(area.name)}</h3>
        {!area.stands_out && !author && (
          <span class="faint name">
            {countsText(area.counts)} · {everyone(area.authors)}
          </span>
        )}
        <span class="gap" />
        <a class="button worded" href={linkToWork(review, area.bounds)} target="_blank">
          Look around in {review.after.name}
        </a>
      </header>
      <Picture {...reviewing} index={index} isMarked={isMarked} />
      <ul class="groups">
        {area.groups.map(
          (group, at) =>
            (!author || group.authors.includes(author)) && (
              <Group key={at} {...reviewing} area={index} index={at} />
            ),
        )}
      </ul>
    </section>
  )
}

/** Only a picture that is in view is drawn again for new choices. Until then it is dimmed. */
function Picture({ editor, review, result, index, isMarked }: Props) {
  const [element, isInView] = useSeen<HTMLElement>({ isNow: true })
  const wanted = [result.outcome, result.revision, isMarked].join()
  const asked = useRef<string | undefined>(undefined)
  if (isInView) asked.current = wanted
  const load = async (signal: AbortSignal) => {
    if (asked.current !== wanted) return undefined
    const query = { area: index, plain: !isMarked }
    return editor.session.api.blob(`/requests/${review.request.id}/picture`, { query, body: result, signal })
  }
  const picture = useLoaded(load, [asked.current], REST_MS)
  const address = useAddress(picture.value)
  const isStale = picture.isLoading || asked.current !== wanted
  return (
    <figure ref={element} aria-busy={isStale}>
      {address && <img src={address} alt="Before and after" />}
      {isStale ? <span class="spinner" /> : picture.error && <Problem text={plain(picture.error)} />}
    </figure>
  )
}
