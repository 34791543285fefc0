// What is laid over the viewport: colleagues, comment pins, the worker's picture and the slider.

import { ChevronsLeftRight, Eye, History, MessageCircle, PackageOpen, Video } from 'lucide-preact'
import type { ComponentChildren } from 'preact'
import { Vector3 } from 'three'
import type { Vector } from '../api/types'
import { draw } from '../api/worker'
import { settings } from '../model/editor'
import { count } from '../model/messages'
import { formatNumber } from '../model/numbers'
import { colorOf } from '../model/people'
import type { Pin } from '../model/comment-drafts'
import type { OverlayProps } from './active-viewport'
import { Annotations } from './annotations'
import { Button, Empty, classes } from './controls'
import { useLoaded } from './hooks'
import { OfflineNotice } from './offline-notice'
import { Guides } from './world/guides'

/** The camera rests this long before the worker is asked for its picture. */
const REST_MS = 200

export function Overlay(props: OverlayProps) {
  const { editor } = props
  return (
    <div class="overlay">
      {editor.showsExactPicture.value && !editor.prefabs.root.value && !props.viewport.side.value && (
        <ExactPicture {...props} />
      )}
      <Guides {...props} />
      <Annotations {...props} />
      {!editor.prefabs.isAlone.value && <Anchors {...props} />}
      <Scale {...props} />
      <Marquee {...props} />
      {editor.history.isComparing.value && <Split {...props} />}
      <Status {...props} />
    </div>
  )
}

function ExactPicture({ editor, viewport }: OverlayProps) {
  const { session, history } = editor
  const view = [editor.camera.value, viewport.size.value]
  const useShot = (revision: number | undefined) => {
    const load = async (signal: AbortSignal) =>
      revision === undefined
        ? undefined
        : { view, ...(await draw(session.api, viewport.view(), revision, false, signal)) }
    const shot = useLoaded(load, [...view, revision, session.status.value], REST_MS)
    // A picture of an earlier revision stays until the next comes, but never one from another camera.
    return {
      ...shot,
      picture: shot.value?.view.every((part, index) => part === view[index]) ? shot.value.picture : undefined,
    }
  }
  const after = useShot(history.revision.value)
  const before = useShot(history.isComparing.value ? history.baseline.value : undefined)
  const share = history.isComparing.value ? editor.split.value * 100 : 0
  const half = (picture: string | undefined, alt: string, inset: string) =>
    picture && <img class="exact" src={picture} alt={alt} style={{ clipPath: `inset(${inset})` }} />
  return (
    <>
      {half(after.picture, "The worker's picture", `0 0 0 ${share}%`)}
      {half(before.picture, "The worker's picture from before", `0 ${100 - share}% 0 0`)}
      <div class={classes('pill corner', after.error && 'error')}>
        {after.isLoading && <span class="spinner" />}
        {after.isLoading
          ? 'The worker is drawing'
          : (after.error ?? `The worker's picture of revision ${history.revision.value}`)}
      </div>
    </>
  )
}

function Anchors({ editor, viewport }: OverlayProps) {
  const { session, discussion, following } = editor
  void viewport.frames.value
  const anchor = (key: string, point: Vector | undefined, content: ComponentChildren) => {
    const place = point && viewport.project(point)
    return (
      place && (
        <div
          key={key}
          class="anchor"
          style={{ translate: `${Math.round(place.x)}px ${Math.round(place.y)}px` }}
        >
          {content}
        </div>
      )
    )
  }
  const origin = (id = '') => {
    const world = viewport.scene.nodes.get(id)?.world
    return world && new Vector3().setFromMatrixPosition(world).toArray()
  }
  const pointOf = ({ point, object }: Pin) => point ?? origin(object)
  const peers = editor.isLive.value ? [...session.peers.value] : []
  const threads = discussion.threads.value.filter(
    ({ id, resolved_by }) => !resolved_by || id === discussion.openThread.value,
  )
  return (
    <>
      {peers.map(([peer, { name, color, camera, drags }]) => [
        anchor(
          `camera ${peer}`,
          following.value === peer ? undefined : camera?.position,
          <button
            class="peer"
            style={{ background: color }}
            title={`Follow ${name}`}
            onClick={() => (following.value = peer)}
          >
            <Video />
            {name}
          </button>,
        ),
        anchor(
          `drag ${peer}`,
          origin(drags[0]?.object),
          <span class="peer dragging" style={{ background: color }}>
            {name}
          </span>,
        ),
      ])}
      {threads.map(({ id, point, object, comments: [first] }) => {
        const open = () => {
          discussion.openThread.value = id
          editor.panel.value = 'comments'
        }
        return anchor(
          `thread ${id}`,
          pointOf({ point: point ?? undefined, object: object ?? undefined }),
          <button
            class="pin"
            style={{ background: colorOf(first?.author ?? '') }}
            aria-label={`Comment ${id}`}
            aria-pressed={discussion.openThread.value === id}
            title={first?.text}
            onClick={open}
          >
            {id}
          </button>,
        )
      })}
      {discussion.draft.value &&
        anchor(
          'draft',
          pointOf(discussion.draft.value),
          <span class="pin">
            <MessageCircle />
          </span>,
        )}
    </>
  )
}

/** A view with no perspective says how large its squares are. */
function Scale({ editor, viewport }: OverlayProps) {
  if (!viewport.side.value || !settings.showsGrid.value || !editor.canEdit.value) return null
  void viewport.frames.value
  return <div class="pill scale">One square is {formatNumber(viewport.gridMetres)} m</div>
}

function Marquee({ viewport }: OverlayProps) {
  const box = viewport.marquee.value
  const inset =
    box && [1 - box.max.y, 1 - box.max.x, 1 + box.min.y, 1 + box.min.x].map((side) => `${side * 50}%`)
  return inset && <div class="marquee" style={{ inset: inset.join(' ') }} />
}

function Split({ editor: { split, history }, viewport }: OverlayProps) {
  const set = (share: number) => (split.value = Math.max(0, Math.min(share, 1)))
  const step = (key: string) => set(split.value + ({ ArrowLeft: -0.05, ArrowRight: 0.05 }[key] ?? 0))
  return (
    <div
      class="split"
      role="slider"
      tabIndex={0}
      aria-label="Before and after"
      aria-valuenow={Math.round(split.value * 100)}
      style={{ left: `${split.value * 100}%` }}
      onKeyDown={({ key }) => step(key)}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={(event) =>
        event.currentTarget.hasPointerCapture(event.pointerId) && set((viewport.clipPlace(event).x + 1) / 2)
      }
    >
      <span class="pill before">
        {history.before.value ? `Before · ${history.baseline.value}` : 'Loading'}
      </span>
      <span class="grip">
        <ChevronsLeftRight />
      </span>
      <span class="pill after">After · {history.revision.value}</span>
    </div>
  )
}

/** Names the assets that cannot be drawn, for as long as the level has them. */
function BadAssets({ editor: { level }, viewport: { blobs, shaders } }: OverlayProps) {
  void level.assetVersion.value
  const kinds = blobs.problemCount.value > 0 ? ['mesh', 'texture', 'skin'] : []
  const warnings = kinds.flatMap((kind) =>
    [...level.assets(kind)].flatMap((id) => {
      const problem = blobs.problemOf(level.get(id)!)
      return problem ? `The ${kind} ${level.title(id)} cannot be shown. ${problem.replace(/\.?$/, '.')}` : []
    }),
  )
  warnings.push(...shaders.warnings(level))
  if (warnings.length === 0) return null
  return (
    <details class="pill bad-assets" open={warnings.length === 1}>
      <summary>{count(warnings.length, 'asset')} cannot be shown</summary>
      <ul aria-label="Assets that cannot be shown">
        {warnings.map((warning, index) => (
          <li key={index}>{warning}</li>
        ))}
      </ul>
    </details>
  )
}

function Status({ editor, viewport }: OverlayProps) {
  const { history, session, level, following } = editor
  const followed = following.value === null ? undefined : session.peers.value.get(following.value)
  const pending = viewport.blobs.pending.value
  const isPast = history.at.value !== null
  void level.treeVersion.value
  return (
    <>
      {(followed ?? isPast) && <div class="frame" style={{ borderColor: followed?.color }} />}
      <div class="banners">
        {followed && (
          <div class="pill">
            <Eye /> Following {followed.name}
            <Button label="Stop" run={() => (following.value = null)} />
          </div>
        )}
        {isPast && (
          <div class="pill">
            <History /> Revision {history.revision.value} of {session.revision.value}
            <Button label="Return to the present" primary run={() => history.returnToPresent()} />
          </div>
        )}
        {editor.tool.value === 'comment' && <div class="pill">Click where the comment belongs</div>}
        {editor.tool.value === 'ruler' && <div class="pill">Drag from one point to another</div>}
        {editor.pick.value && (
          <div class="pill">
            Click the node, here or in the outliner
            <Button label="Cancel" run={() => (editor.pick.value = null)} />
          </div>
        )}
        <OfflineNotice session={session} />
        {editor.worldTool.value && session.status.value !== 'online' && (
          <div class="pill">Strokes and roads are kept, and take shape when the server is back</div>
        )}
        {editor.world.isBusy.value && (
          <div class="pill late">
            <span class="spinner" /> Shaping the world
          </div>
        )}
        {pending > 0 && (
          <div class="pill">
            <span class="spinner" /> Loading {count(pending, 'file')}
          </div>
        )}
        <BadAssets editor={editor} viewport={viewport} />
      </div>
      {level.childSet(editor.prefabs.root.value).size === 0 && (
        <Empty icon={PackageOpen} title="Nothing here yet">
          <p>
            {editor.canEdit.value
              ? 'Add a box or a terrain, drop files here, or drag an asset up from the content browser.'
              : 'Edits will show here as they are made.'}
          </p>
        </Empty>
      )}
    </>
  )
}
