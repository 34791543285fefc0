import { Gamepad2, Zap } from 'lucide-preact'
import type { Editor } from '../model/editor'
import { count } from '../model/messages'
import { formatNumber } from '../model/numbers'
import { HEIGHT } from '../play/character'
import type { Walk } from '../play/walk'
import { Button } from './controls'

const KEYS = { WASD: 'Walk', Shift: 'Run', Space: 'Jump', R: 'Restart' }

/** What is laid over a walk. */
export function Playing({ editor, walk }: { editor: Editor; walk: Walk }) {
  const revision = editor.played.value ?? 0
  const newer = editor.history.at.value === null ? editor.session.revision.value - revision : 0
  const [start, spawn] = [walk.start.value, walk.spawn.value]
  return (
    <div class="overlay">
      <span class="sights" />
      <div class="banners">
        <div class="pill" role="status" aria-label="Playing">
          <Gamepad2 /> Revision {revision}
          {newer > 0 && ` · ${count(newer, 'newer edit')} will show when you leave`}
          {Object.entries(KEYS).map(([key, meaning]) => (
            <span key={key}>
              <kbd>{key}</kbd> {meaning}
            </span>
          ))}
          <span>
            <kbd>−</kbd>
            <kbd>+</kbd> {formatNumber(HEIGHT * walk.size.value)} m tall
          </span>
          {spawn && (
            <Button
              label={start?.spawn ? 'From the camera' : `From ${editor.level.title(spawn.id)}`}
              keys="C"
              run={() => walk.switchStart()}
            />
          )}
          <Button label="Leave" keys="Esc" run={() => editor.stopPlaying()} />
        </div>
        {!start ? (
          <div class="pill">
            <span class="spinner" /> Loading the level
          </div>
        ) : (
          !walk.hasPointer.value && <div class="pill">Click to look around with the mouse</div>
        )}
      </div>
      <div class="triggers" role="status" aria-label="Triggers">
        {walk.triggers.value.map((id) => (
          <div key={id} class="pill">
            <Zap /> {editor.level.title(id)}
          </div>
        ))}
      </div>
    </div>
  )
}
