import { Check, CloudOff, Download, Ellipsis, GitBranch, Link, RefreshCw, TriangleAlert } from 'lucide-preact'
import { link, place } from '../model/address'
import type { Editor } from '../model/editor'
import { count } from '../model/messages'
import { save } from '../model/transfer'
import { copyText } from './clipboard'
import { Avatar, Button, Menu } from './controls'
import { InboxButton } from './inbox'
import { Branches } from './panels/branches'
import { LibrariesButton } from './panels/libraries'
import { RequestsMenu } from './requests/menu'
import { ActionButton } from './shortcuts'
import { LevelStatus } from './studio/level-status'

export function TopBar({ editor, isEditing }: { editor: Editor; isEditing: boolean }) {
  const { session, history } = editor
  const share = () =>
    copyText(
      isEditing ? editor.link() : link(place.peek()),
      'A link to this revision, camera and selection:',
      'Copied a link to this view. It holds no token.',
    )
  const download = async () => {
    const file = await session.api.blob('/export.glb', { query: { at: history.revision.peek() } })
    save(file, `${session.name}.glb`)
  }
  return (
    <header class="top-bar">
      <a class="home" href={link({})} title="All levels">
        <img src="icon.svg" alt="" />
        Levels
      </a>
      <span class="faint">/</span>
      <h1>{session.name}</h1>
      <Menu label="Branches" icon={GitBranch} stays>
        <Branches editor={editor} />
      </Menu>
      <RequestsMenu key={isEditing} editor={editor} />
      {isEditing && <LibrariesButton editor={editor} />}
      <Saved editor={editor} />
      <LevelStatus editor={editor} />
      <span class="gap" />
      {isEditing && (
        <>
          <div class="play-button">
            <ActionButton editor={editor} name="walk" worded />
          </div>
          <span class="gap" />
          <ActionButton editor={editor} name="undo" />
          <ActionButton editor={editor} name="redo" />
        </>
      )}
      <People editor={editor} />
      <InboxButton client={session.client} session={session} />
      <Button label="Copy link" icon={Link} worded run={share} />
      <Menu label="More" icon={Ellipsis} leftward>
        <Button label="Export glTF" icon={Download} worded run={download} />
        <ActionButton editor={editor} name="help" worded />
      </Menu>
    </header>
  )
}

function Saved({ editor: { session } }: { editor: Editor }) {
  const waiting = session.outbox.entries.value.length
  const refused = session.outbox.refused.value.length
  const isReadOnly = session.info.value?.protected === true || session.info.value?.archived === true
  const kept = waiting > 0 ? `${count(waiting, 'edit')} kept here until the server is back` : 'reconnecting'
  const [state, Icon, text] =
    session.status.value !== 'online'
      ? [
          'offline',
          CloudOff,
          `${session.obstacle.value?.code === 'proxy' ? 'Refused by a proxy' : 'Offline'} · ${kept}`,
        ]
      : waiting > 0
        ? ['saving', RefreshCw, 'Saving']
        : refused > 0
          ? ['refused', TriangleAlert, `${count(refused, 'edit')} refused`]
          : [
              'saved',
              Check,
              session.may('edit')
                ? 'Saved'
                : isReadOnly
                  ? 'Live'
                  : `Live, as a ${session.welcome.value?.role}`,
            ]
  return (
    <span
      class={`saved-state ${state}`}
      role="status"
      aria-label="Connection"
      title={session.obstacle.value?.message}
    >
      <Icon />
      {text}
    </span>
  )
}

function People({ editor: { session, following } }: { editor: Editor }) {
  return (
    <div class="people">
      {Array.from(session.peers.value, ([peer, { name }]) => (
        <button
          key={peer}
          aria-label={`Follow ${name}`}
          aria-pressed={following.value === peer}
          onClick={() => (following.value = following.value === peer ? null : peer)}
        >
          <Avatar name={name} />
        </button>
      ))}
      <Avatar name={session.welcome.value?.name ?? ''} />
    </div>
  )
}
