// Adds a crate to a level with stock Yjs, and prints what the team changes until Ctrl+C.
//
//   npm install yjs y-websocket ws
//   SETDRESS_TOKEN=... node crate.mjs ws://127.0.0.1:7700 harbour
import { randomUUID } from 'node:crypto'
import process from 'node:process'

import WebSocket from 'ws'
import { WebsocketProvider } from 'y-websocket'
import * as Y from 'yjs'

const [server, name] = process.argv.slice(2)
// With garbage collection on, Yjs can erase an offline edit before the server has seen it.
const doc = new Y.Doc({ gc: false })
const level = doc.getMap('level')
const provider = new WebsocketProvider(`${server}/yjs`, name, doc, {
  // Proxies log addresses, so the token goes as a subprotocol.
  protocols: ['setdress', `token.${process.env.SETDRESS_TOKEN}`],
  // Two tabs would otherwise refill each other with a document that the server has replaced.
  disableBc: true,
  WebSocketPolyfill: WebSocket,
})
provider.on('closed', ({ reason }) => {
  console.error(reason)
  process.exit(1)
})
await new Promise((resolve) => provider.once('sync', resolve))

level.observe(({ keysChanged }) => {
  for (const key of keysChanged) console.log(key, JSON.stringify(level.get(key)))
})

// One transaction is one revision, and one undo step.
const id = randomUUID()
doc.transact(() => {
  level.set(`${id}/kind`, 'node')
  level.set(`${id}/name`, 'Crate')
  level.set(`${id}/translation`, [1, 0, 2.5])
})
provider.awareness.setLocalStateField('selection', [id])
