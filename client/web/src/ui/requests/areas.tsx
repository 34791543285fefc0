import { useState } from 'preact/hooks'
import { Box3, Vector3 } from 'three'
import type { Client } from '../../api/client'
import type {
  Area,
  ChangeCounts,
  Choices,
  NamedState,
  ObjectChange,
  Review,
  ReviewQuery,
  Viewpoint,
} from '../../api/types'
import { link } from '../../model/address'
import { CHANGE_KINDS } from '../../model/difference'
import type { Editor } from '../../model/editor'
import { formatInteger } from '../../model/numbers'
import { withLeftOut } from '../../model/requests'
import { listed, plain } from '../../model/wording'
import { FIRST_VIEW, framing } from '../../viewport/navigation'
import { Button, Problem } from '../controls'
import { useAddress, useLoaded, useSeen } from '../hooks'
import { ChangeList } from '../panels/changes'

const PICTURE = { width: 480, height: 270 }
const PAGE = 100
/** The server's limit on one page. */
const MOST = 100_000
/** Around an area, so that a small change is seen in its place. */
const MARGIN_METRES = 2

export interface Reviewing {
  editor: Editor
  review: Review
  /** Lists the changes of the same review. */
  ask: (query: ReviewQuery) => Promise<Review>
  choices: Choices
  /** None for someone who only looks. */
  choose?: (choices: Choices) => void
  author?: string
}

export function countsText(counts: ChangeCounts): string {
  return (
    CHANGE_KINDS.flatMap((kind) => (counts[kind] ? `${formatInteger(counts[kind])} ${kind}` : [])).join(
      ', ',
    ) || 'No changes'
  )
}

function viewOf({ bounds }: Area): Viewpoint | undefined {
  if (!bounds) return undefined
  const box = new Box3(new Vector3(...bounds[0]!), new Vector3(...bounds[1]!)).expandByScalar(MARGIN_METRES)
  return framing(FIRST_VIEW, box, PICTURE.width / PICTURE.height)
}

/** The after state, compared with the one before if that is in the same level. */
function placeOf({ before, after }: Review, camera?: Viewpoint) {
  return {
    level: after.name,
    at: String(after.revision),
    since: before.level === after.level ? before.revision : 1,
    camera,
  }
}

export function AreaCard({ index, ...reviewing }: Reviewing & { index: number }) {
  const { editor, review } = reviewing
  const area = review.areas[index]!
  const [isOpen, setOpen] = useState(review.total <= PAGE)
  const camera = viewOf(area)
  return (
    <section class="area" aria-label={plain(area.name)}>
      <header>
        <h3 class="name">{plain(area.name)}</h3>
        <span class="faint name">
          {countsText(area.counts)}
          {area.authors.length > 0 && ` · ${listed(area.authors)}`}
        </span>
        <span class="gap" />
        <a class="button worded" href={link(placeOf(review, camera))}>
          Look around
        </a>
      </header>
      <div class="pictures">
        <Picture client={editor.session.client} state={review.before} camera={camera} label="Before" />
        <Picture client={editor.session.client} state={review.after} camera={camera} label="After" />
      </div>
      {isOpen ? (
        <AreaChanges {...reviewing} area={index} camera={camera} />
      ) : (
        <Button label="List the changes" run={() => setOpen(true)} />
      )}
    </section>
  )
}

function Picture({
  client,
  state,
  camera,
  label,
}: {
  client: Client
  state: NamedState
  camera?: Viewpoint
  label: string
}) {
  const [element, isSeen] = useSeen<HTMLElement>()
  const view = camera && [...camera.position, ...camera.target].join()
  const query = { at: state.revision, size: `${PICTURE.width}x${PICTURE.height}`, view }
  const load = async (signal: AbortSignal) =>
    isSeen ? client.level(state.name).blob('/preview.png', { query, signal }) : undefined
  const picture = useLoaded(load, [isSeen, state.name, state.revision, view])
  const address = useAddress(picture.isLoading ? undefined : picture.value)
  return (
    <figure ref={element}>
      {address ? (
        <img src={address} alt={label} />
      ) : picture.error ? (
        <Problem text={picture.error} />
      ) : (
        <span class="spinner" />
      )}
      <figcaption class="pill">
        {label} · {state.name} at {state.revision}
      </figcaption>
    </figure>
  )
}

function AreaChanges({
  editor,
  review,
  ask,
  choices,
  choose,
  author,
  area,
  camera,
}: Reviewing & { area: number; camera?: Viewpoint }) {
  const [limit, setLimit] = useState(PAGE)
  const page = useLoaded(() => ask({ area, author, limit }), [area, author, limit])
  if (!page.value) return page.error ? <Problem text={page.error} /> : <span class="spinner" />
  const { changes, names, total } = page.value
  const leftOut = new Set(choices.leave_out)
  const choice = ({ object, name }: ObjectChange) => (
    <input
      type="checkbox"
      aria-label={`Keep the change to ${plain(name)}`}
      title={
        object in review.also_left_out ? 'It cannot land without one that is left out' : 'Keep this change'
      }
      checked={!leftOut.has(object) && !(object in review.also_left_out)}
      disabled={!choose || object in review.also_left_out}
      onChange={(event) => choose?.(withLeftOut(choices, [object], !event.currentTarget.checked))}
    />
  )
  const chooseAll = async (isLeftOut: boolean) => {
    const objects = (await ask({ area, author, limit: MOST })).changes.map(({ object }) => object)
    choose?.(withLeftOut(choices, objects, isLeftOut))
  }
  const show = ({ object }: ObjectChange) => open(link({ ...placeOf(review, camera), selection: [object] }))
  return (
    <>
      {choose && total > 1 && (
        <div class="buttons">
          <Button label={`Leave out all ${formatInteger(total)}`} run={() => chooseAll(true)} />
          <Button label="Keep all" run={() => chooseAll(false)} />
        </div>
      )}
      <ChangeList {...{ editor, changes, names, choice, show }} />
      {changes.length < total && (
        <Button
          label={`Show more of ${formatInteger(total)}`}
          run={() => setLimit(Math.min(4 * limit, MOST))}
        />
      )}
    </>
  )
}
