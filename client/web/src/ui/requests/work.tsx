import { useState } from 'preact/hooks'
import type { Conflict } from '../../api/types'
import { withLeftOut, withTaken } from '../../model/requests'
import { Button, Search, Section } from '../controls'
import { AreaCard } from './areas'
import { Changes, FoundChanges, groupText } from './changes'
import { Clashes } from './clashes'
import { Picture } from './picture'
import { type Reviewing, countsText } from './reviewing'

/** What is new since the last review, the clashes, and then the changes area by area. */
export function Work(reviewing: Reviewing) {
  const { editor, review, author } = reviewing
  const { request, before, after, update } = review
  const [search, setSearch] = useState('')
  const [isMarked, setMarked] = useState(true)
  const subject =
    'branch' in request.subject
      ? `${after.name} up to revision ${after.revision}, into ${editor.session.name}`
      : `revisions ${before.revision + 1} to ${after.revision}`
  const areas = (title: string, standOut: boolean) => {
    const cards = review.areas.flatMap((area, index) =>
      area.stands_out === standOut && (!author || area.authors.includes(author)) ? (
        <AreaCard key={`${index} ${review.listing}`} {...{ ...reviewing, index, isMarked }} />
      ) : (
        []
      ),
    )
    return (
      cards.length > 0 && <Section title={author ? `${title}, only by ${author}` : title}>{cards}</Section>
    )
  }
  return (
    <>
      <div class="summary">
        <p class="faint">
          Request {request.id}: {subject}. {countsText(review.counts)}.
        </p>
        <span class="gap" />
        <Button label="Outline the changes" pressed={isMarked} run={() => setMarked(!isMarked)} />
        <Search label="Search the changes" onInput={setSearch} />
      </div>
      {search && (
        <Section title="Found">
          <FoundChanges key={review.listing} {...reviewing} query={{ search, author }} />
        </Section>
      )}
      {update && (
        <Section title={`Since revision ${update.since} was reviewed`}>
          {update.groups.map((group, index) => (
            <p key={index}>{groupText(group)}</p>
          ))}
          <Changes {...reviewing} changes={update.changes} page={review} />
        </Section>
      )}
      {review.clashes.length > 0 && <BothSides key={review.listing} {...reviewing} isMarked={isMarked} />}
      {areas('Look at these first', true)}
      {areas('Areas', false)}
    </>
  )
}

function BothSides(props: Reviewing & { isMarked: boolean }) {
  const { editor, review, choose } = props
  const { after, clashes, names, taken } = review
  const pictured = useState<number>()
  const [clash] = pictured
  const level = editor.session.name
  const take =
    choose &&
    ((some: Conflict[], takes: boolean) => {
      // An object that only a clash would change has no tick once it is left out, so taking the clash ticks it.
      const unlisted = some.map(({ object }) => object).filter((id) => !(id in review.left_out))
      choose((it) => withTaken(takes ? withLeftOut(it, unlisted, false) : it, some, takes))
    })
  // Taking a clash over what the level had deleted deletes it again, which is the level's side.
  const isRevived = ({ clash }: Conflict) => clash?.kind === 'revived'
  const prefer = (isBranch: boolean) => {
    take?.(clashes, isBranch)
    take?.(clashes.filter(isRevived), !isBranch)
  }
  const all = take && clashes.length > 1 && (
    <>
      <Button label={`Keep all of ${level}’s`} run={() => prefer(false)} />
      <Button label={`Take all of ${after.name}’s`} run={() => prefer(true)} />
    </>
  )
  return (
    <Section title="Changed on both sides" tools={all}>
      <div class="clashes">
        <Clashes {...{ editor, clashes, names, taken, pictured }} sides={[level, after.name]} choose={take} />
      </div>
      {clash && <Picture key={clash} {...props} subject={{ clash }} />}
    </Section>
  )
}
