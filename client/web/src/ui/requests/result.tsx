import type { ReviewRequest } from '../../api/types'
import { link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { Inspector } from '../inspector/inspector'
import { Outliner } from '../outliner'
import { Splitter } from '../splitter'
import { View } from '../view'

/** A request's result, to look around in. Nothing here speaks of a revision, since it is none. */
export function ResultView({ editor, request }: { editor: Editor; request: ReviewRequest }) {
  const level = editor.session.name
  return (
    <main class="workspace">
      <header class="top-bar">
        <h1>
          {level}, as request {request.id} would leave it
        </h1>
        <span class="faint name">{request.title}</span>
        <span class="gap" />
        <a class="button worded" href={link({ level, request: request.id })}>
          Back to the request
        </a>
      </header>
      <Outliner editor={editor} />
      <div class="centre">
        <View editor={editor} />
      </div>
      <aside class="side">
        <div class="panel">
          <Inspector editor={editor} />
        </div>
      </aside>
      <Splitter of="outliner" />
      <Splitter of="side" />
    </main>
  )
}
