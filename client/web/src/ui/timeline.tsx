import { Pause, Play } from 'lucide-preact'
import { useMemo } from 'preact/hooks'
import type { LogEntry } from '../api/types'
import type { Editor } from '../model/editor'
import { inBackground, count } from '../model/messages'
import { formatTime } from '../model/numbers'
import { colorOf } from '../model/people'
import { Avatar, Button } from './controls'
import { useApprovals, useTags } from './milestones'
import { ActionButton } from './shortcuts'

/** The busiest authors get a lane each, and the rest share the last. */
const LANES = 5
const OTHERS = ''
/** More tags, or more approvals, than this would run into one another. */
const MARKERS = 200

/** Each lane's edits, as a path of ticks in a box that is one wide for each revision. */
function lanesOf(log: readonly LogEntry[], first: number) {
  const authors = Map.groupBy(log, ({ author }) => author)
  const busiest = [...authors.keys()].sort((a, b) => authors.get(b)!.length - authors.get(a)!.length)
  const named = new Set(busiest.slice(0, authors.size > LANES ? LANES - 1 : LANES))
  const lanes = Map.groupBy(log.toReversed(), ({ author }) => (named.has(author) ? author : OTHERS))
  return Array.from(lanes, ([author, entries]) => {
    return { author, path: entries.map(({ revision }) => `M${revision - first + 0.5} 0v1`).join('') }
  })
}

export function Timeline({ editor }: { editor: Editor }) {
  const { history, session, visits } = editor
  const log = history.log.value
  const [first, last] = [log.at(-1)?.revision ?? 1, log[0]?.revision ?? 1]
  const span = last - first + 1
  const lanes = useMemo(() => lanesOf(log, first), [log])
  const before = log.length > 0 ? first - 1 : session.revision.value
  const [tags, approvals] = [useTags(editor, before, MARKERS), useApprovals(editor, before, MARKERS)]
  const at = history.at.value ?? last
  const entry = history.entry(at)
  const since = history.since.value
  const left = (revision: number) => `${(100 * Math.max(0, Math.min(revision - first + 0.5, span))) / span}%`
  const lastVisit = visits.last.value
  const unseen = session.revision.value - (lastVisit ?? Infinity)

  const scrub = (event: PointerEvent) => {
    const track = event.currentTarget as HTMLElement
    if (event.type === 'pointerdown') track.setPointerCapture(event.pointerId)
    if (!track.hasPointerCapture(event.pointerId)) return
    const box = track.getBoundingClientRect()
    const revision = Math.max(first, first + Math.floor((span * (event.clientX - box.left)) / box.width))
    history.isPlaying.value = false
    inBackground(history.seek(revision > last ? null : revision))
  }
  const key = ({ key }: KeyboardEvent) => {
    if (key === 'ArrowLeft' || key === 'ArrowRight') history.step(key === 'ArrowLeft' ? -1 : 1)
  }
  const update = () => {
    history.since.value = since === lastVisit ? null : (lastVisit ?? null)
    editor.panel.value = 'history'
  }
  return (
    <section class="timeline" aria-label="Timeline">
      <header>
        <ActionButton editor={editor} name="back" />
        <ActionButton editor={editor} name="play" icon={history.isPlaying.value ? Pause : Play} />
        <ActionButton editor={editor} name="forward" />
        {entry && (
          <p class="caption">
            <b>{entry.revision}</b>
            <Avatar name={entry.author} />
            <span class="name">{entry.label}</span>
            <span class="faint">{formatTime(entry.time)}</span>
          </p>
        )}
        <span class="gap" />
        {first > 1 && <Button label="Earlier" run={() => history.loadOlder()} />}
        {unseen > 0 && (
          <Button
            label={`Since my last visit · ${count(unseen, 'edit')}`}
            pressed={since === lastVisit}
            run={update}
          />
        )}
        <ActionButton editor={editor} name="compare" />
        <ActionButton editor={editor} name="content" />
      </header>
      <div class="lanes">
        <div class="authors">
          {lanes.map(({ author }) => (
            <span key={author} class="name">
              {author || 'Others'}
            </span>
          ))}
        </div>
        <div
          class="track"
          role="slider"
          tabIndex={0}
          aria-label="Revision"
          aria-valuemin={first}
          aria-valuemax={last}
          aria-valuenow={at}
          onPointerDown={scrub}
          onPointerMove={scrub}
          onKeyDown={key}
        >
          {since !== null && (
            <span
              class="range"
              style={{ left: left(Math.min(since, at)), right: `calc(100% - ${left(Math.max(since, at))})` }}
            />
          )}
          {lanes.map(({ author, path }) => (
            <svg key={author} viewBox={`0 0 ${span} 1`} preserveAspectRatio="none">
              <path
                d={path}
                stroke={author ? colorOf(author) : 'currentColor'}
                stroke-width={span > 150 ? 2 : 5}
              />
            </svg>
          ))}
          {tags.map(({ name, revision }) => (
            <span key={name} class="marker" style={{ left: left(revision) }} title={`Tag ${name}`} />
          ))}
          {approvals.map(({ author, revision, profile }, index) => (
            <span
              key={index}
              class="marker approved"
              style={{ left: left(revision) }}
              title={`Approved by ${author} for ${profile}`}
            />
          ))}
          <span class="playhead" style={{ left: left(at) }} />
        </div>
      </div>
    </section>
  )
}
