import { useEffect, useLayoutEffect } from 'preact/hooks'
import { go, place } from '../model/address'
import { Editor, type Panel, settings } from '../model/editor'
import { type RequestResult, showResult } from '../model/request-result'
import type { Session } from '../model/session'
import { activeViewport } from './active-viewport'
import { Content } from './content'
import { Button, Empty } from './controls'
import { useLoaded, useOpened } from './hooks'
import { Inspector } from './inspector/inspector'
import { showNotices } from './notices'
import { Outliner } from './outliner'
import { Build } from './panels/build'
import { Comments } from './panels/comments'
import { Conflicts } from './panels/conflicts'
import { Changes } from './panels/history'
import { LibrariesPanel } from './panels/libraries'
import { PluginPanel } from './panels/plugins'
import { RequestPage } from './requests/page'
import { ResultView } from './requests/result'
import { Help, onKey } from './shortcuts'
import { Splitter } from './splitter'
import { Timeline } from './timeline'
import { TopBar } from './top-bar'
import { View } from './view'
import { WorldPanel } from './world/panel'
import { InstancePanel } from './world/scatter'

const PANELS = {
  inspect: { title: 'Inspect', Body: InspectPanel },
  history: { title: 'History', Body: Changes },
  comments: { title: 'Comments', Body: Comments },
  build: { title: 'Build', Body: Build },
  plugins: { title: 'Plugins', Body: PluginPanel },
  conflicts: { title: 'Conflicts', Body: Conflicts },
  libraries: { title: 'Libraries', Body: LibrariesPanel },
}

declare global {
  interface Window {
    /** The open editor, for the console and for tests. */
    setdress?: { editor: Editor; viewport: typeof activeViewport }
  }
}

export function Workspace({ session }: { session: Session }) {
  const { request, at, outcome } = place.peek()
  return request !== undefined && outcome ? (
    <OpenResult {...{ session, request, outcome }} revision={Number(at)} />
  ) : (
    <OpenEditor session={session} />
  )
}

function OpenResult(props: { session: Session; request: number; revision: number; outcome: string }) {
  const { session, request, revision, outcome } = props
  const { value, error } = useLoaded(() => showResult(session, request, revision, outcome), [])
  if (value) return <OpenEditor session={session} result={value} />
  return (
    <main class="notice">
      <Empty title={error ? 'This result cannot be shown' : 'Working out the result'}>
        {error && <p>{error}</p>}
        {error && (
          <Button label="Open the request" primary run={() => go({ level: session.name, request })} />
        )}
      </Empty>
    </main>
  )
}

function OpenEditor({ session, result }: { session: Session; result?: RequestResult }) {
  const editor = useOpened(() => {
    const opened = new Editor(session, result)
    // Before the first frame, which would otherwise choose a camera of its own.
    opened.camera.value = place.peek().camera ?? opened.camera.peek()
    return opened
  }, [])
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      if (result || place.peek().request === undefined) onKey(editor, event, result !== undefined)
    }
    const stop = place.subscribe((now) => now.level === session.name && editor.visit(now))
    window.setdress = { editor, viewport: activeViewport }
    addEventListener('keydown', listener)
    return () => {
      stop()
      delete window.setdress
      removeEventListener('keydown', listener)
    }
  }, [])
  useEffect(() => showNotices(editor), [])
  if (result) return <ResultView editor={editor} request={result.request} />
  const { request } = place.value
  if (request !== undefined) {
    return (
      <main class="workspace">
        <TopBar editor={editor} isEditing={false} />
        <RequestPage key={request} editor={editor} id={request} />
      </main>
    )
  }
  return (
    <main class="workspace">
      <TopBar editor={editor} isEditing />
      <Outliner editor={editor} />
      <div class="centre">
        <View editor={editor} />
        {settings.showsContent.value && session.may('edit') && (
          <>
            <Splitter of="content" />
            <Content editor={editor} />
          </>
        )}
        <Timeline editor={editor} />
      </div>
      <Side editor={editor} />
      <Splitter of="outliner" />
      <Splitter of="side" />
      <Help editor={editor} />
    </main>
  )
}

function InspectPanel({ editor }: { editor: Editor }) {
  const [tool, instance] = [editor.worldTool.value, editor.toolState.instance.value]
  if (tool) return <WorldPanel editor={editor} tool={tool} />
  return instance ? <InstancePanel editor={editor} instance={instance} /> : <Inspector editor={editor} />
}

function Side({ editor }: { editor: Editor }) {
  const counts: Partial<Record<Panel, number>> = {
    comments: editor.discussion.counts.value.open,
    conflicts: editor.conflicts.count.value,
  }
  const shown = editor.panel.value
  const isIdle: Partial<Record<Panel, boolean>> = {
    conflicts: !counts.conflicts,
    // The top bar leads to it.
    libraries: true,
    plugins: editor.plugins.available.value.length === 0,
  }
  const names = (Object.keys(PANELS) as Panel[]).filter((name) => !isIdle[name] || name === shown)
  const { Body } = PANELS[shown]
  return (
    <aside class="side">
      <nav class="tabs" role="tablist">
        {names.map((name) => (
          <button
            key={name}
            role="tab"
            aria-selected={name === shown}
            onClick={() => (editor.panel.value = name)}
          >
            {PANELS[name].title}
            {Boolean(counts[name]) && <span class={`badge ${name}`}>{counts[name]}</span>}
          </button>
        ))}
      </nav>
      <div class="panel" role="tabpanel" key={shown}>
        <Body editor={editor} />
      </div>
    </aside>
  )
}
