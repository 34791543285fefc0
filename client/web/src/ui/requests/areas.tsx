import { plain } from '../../model/wording'
import { classes } from '../controls'
import { Group, everyone } from './changes'
import { Picture } from './picture'
import { type Reviewing, countsText, linkToResult } from './reviewing'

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
        <a class="button worded" href={linkToResult(reviewing, area.bounds)} target="_blank">
          Look around
        </a>
      </header>
      <Picture {...reviewing} subject={{ area: index }} isMarked={isMarked} />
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
