import { CloudOff, KeyRound, TriangleAlert, X } from 'lucide-preact'
import type { RenderableProps } from 'preact'
import { useEffect, useMemo } from 'preact/hooks'
import { Client } from '../api/client'
import { signIn, token } from '../model/account'
import { go, isAddressRead, place } from '../model/address'
import { count, dismiss, errorText, messages } from '../model/messages'
import { forgetLevels } from '../model/purges'
import { Session } from '../model/session'
import { prepareCanvas } from '../viewport/canvas'
import { copyEdits } from './clipboard'
import { Button, Empty, Prompt, classes } from './controls'
import { useLoaded, useOpened } from './hooks'
import { Levels } from './levels'
import { People } from './studio/people'

export function App() {
  const client = useMemo(() => (token.value ? new Client(token.value) : undefined), [token.value])
  const { level, screen, at, outcome } = place.value
  // By now an open level has been closed, and stores no more.
  useEffect(() => void (client ?? forgetLevels().catch(console.warn)), [client])
  if (!isAddressRead.value) return null
  return (
    <>
      {!client && <SignIn />}
      {client && !level && screen === 'people' && <People client={client} />}
      {client && !level && !screen && (
        <Levels client={client} refused={(reason) => <SignIn reason={reason} />} />
      )}
      {client && level && (
        <OpenLevel
          key={[client.token, level, outcome && `${at} ${outcome}`].join()}
          client={client}
          name={level}
        />
      )}
      <Messages />
    </>
  )
}

function SignIn({ reason, children }: RenderableProps<{ reason?: string }>) {
  const submit = async (text: string) => {
    const secret = /token=([^&\s]+)/.exec(text)?.[1] ?? text
    await new Client(secret).json('/me')
    signIn(secret)
  }
  return (
    <main class="notice">
      <Empty icon={KeyRound} title={reason ? 'Your invite no longer works' : 'You need an invite'}>
        {reason && <p>{reason}.</p>}
        <p>
          Open the link that you were sent, or paste it here. An owner makes one under People, or with{' '}
          <code>setdress invite NAME --role editor</code>.
        </p>
        <Prompt label="Invite link or token" action="Sign in" focuses submit={submit} />
        {children}
      </Empty>
    </main>
  )
}

/** The level starts to arrive while the editor's own code does. */
function OpenLevel({ client, name }: { client: Client; name: string }) {
  const session = useOpened(() => new Session(client, name), [])
  const loading = useMemo(() => import('./workspace'), [])
  useMemo(prepareCanvas, [])
  const code = useLoaded(() => loading, [])
  useEffect(() => {
    const warn = (event: Event) => session.outbox.hasUnstored.peek() && event.preventDefault()
    document.title = `${name} · Setdress`
    addEventListener('beforeunload', warn)
    return () => removeEventListener('beforeunload', warn)
  }, [])

  const refusal = session.refusal.value
  if (refusal?.code === 'unauthorized') {
    return (
      <SignIn reason={`The server says: ${refusal.message}`}>
        <Unsent session={session} />
      </SignIn>
    )
  }
  if (code.value && session.isLoaded.value && !refusal) {
    return <code.value.Workspace key={session.welcome.value?.level} session={session} />
  }
  return (
    <main class="notice">
      {refusal ? (
        <Empty icon={TriangleAlert} title={`${name} cannot be opened`}>
          <p>The server says: {refusal.message}.</p>
          <Unsent session={session} />
          <Button label="See all levels" primary run={() => go({})} />
        </Empty>
      ) : code.error ? (
        <Empty icon={TriangleAlert} title="The editor did not load">
          <p>{code.error}</p>
          <Button label="Reload" primary run={() => location.reload()} />
        </Empty>
      ) : session.obstacle.value ? (
        <Empty icon={TriangleAlert} title={`${name} cannot be opened yet`}>
          <p>{errorText(session.obstacle.value)}</p>
        </Empty>
      ) : session.status.value === 'offline' ? (
        <Empty icon={CloudOff} title="The server cannot be reached">
          <p>Leave this page open. The level opens, and your unsent edits go out, as soon as it is back.</p>
        </Empty>
      ) : (
        <Empty title={`Opening ${name}`}>
          <p>{count(session.objectsReceived.value, 'object')} so far</p>
        </Empty>
      )}
    </main>
  )
}

function Unsent({ session: { outbox } }: { session: Session }) {
  const edits = [...outbox.refused.value, ...outbox.entries.value]
  if (edits.length === 0) return null
  return (
    <>
      <p>This browser keeps {count(edits.length, 'unsent edit')} for when you can open the level again.</p>
      <Button label="Copy unsent edits" run={() => copyEdits(edits)} />
    </>
  )
}

function Messages() {
  return (
    <div class="messages" role="log">
      {messages.value.map((message) => {
        const { text, isError, progress, actions = [] } = message
        const act = (run: () => unknown) => {
          dismiss(message)
          run()
        }
        return (
          <div key={message} class={classes('message', isError && 'error')}>
            <span>{text}</span>
            {progress !== undefined && <progress aria-label="Progress" value={progress ?? undefined} />}
            {actions.map(({ label, run }, index) => (
              <Button key={label} label={label} primary={index === 0} run={() => act(run)} />
            ))}
            <Button label="Close" icon={X} run={() => dismiss(message)} />
          </div>
        )
      })}
    </div>
  )
}
