// A stock y-websocket client that a test drives: one JSON command a line in, one JSON answer a line out.
// Usage: node stock-artist.mjs URL LEVEL TOKEN CLIENT_ID...   Each id is one tab of the same browser.
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import WebSocket from 'ws'
import { WebsocketProvider } from 'y-websocket'
import * as Y from 'yjs'

const [url, level, token, ...clientIds] = process.argv.slice(2)

const tabs = clientIds.map((clientId) => {
  const doc = new Y.Doc({ gc: false })
  doc.clientID = Number(clientId)
  const options = { params: { token }, WebSocketPolyfill: WebSocket, connect: false, disableBc: clientIds.length === 1 }
  return { doc, map: doc.getMap('level'), provider: new WebsocketProvider(`${url}/yjs`, level, doc, options) }
})

async function until(holds) {
  while (!holds()) await sleep(2)
}

/** Asks for the state again. The answer comes after the server has committed all that was sent before. */
async function roundTrip({ doc, provider }) {
  await until(() => provider.synced)
  const clocks = Y.encodeStateVector(doc)
  const length = clocks.length < 128 ? [clocks.length] : [(clocks.length & 127) | 128, clocks.length >> 7]
  provider.synced = false
  provider.ws.send(Uint8Array.from([0, 0, ...length, ...clocks]))
  await until(() => provider.synced)
}

// JSON cannot say NaN.
const revive = (_, value) => (value === 'NaN' ? NaN : value)

const commands = {
  set: ({ doc, map }, entries) => doc.transact(() => Object.entries(entries).forEach(([key, value]) => map.set(key, value))),
  delete: ({ map }, key) => map.delete(key),
  get: ({ map }, key) => map.get(key),
  /** The whole document, as hexadecimal. */
  state: ({ doc }) => Buffer.from(Y.encodeStateAsUpdate(doc)).toString('hex'),
  show: ({ provider }, state) => provider.awareness.setLocalState(state),
  peers: ({ provider }) => [...provider.awareness.getStates().values()],
  offline: ({ provider }) => provider.disconnect(),
  /** No server, and the other tabs still in reach. */
  isolate: ({ provider }) => provider.connectBc(),
  /** Connects, and gives the code that the server closes with for good. */
  refusal: ({ provider }) =>
    new Promise((resolve) => {
      provider.on('closed', ({ code }) => resolve(code))
      provider.connect()
    }),
  /** Connects if it has not been told to yet; after that, reconnecting is the provider's own doing. */
  async sync(tab) {
    if (!tab.provider.shouldConnect) tab.provider.connect()
    await roundTrip(tab)
    await roundTrip(tab)
  },
}

for await (const line of createInterface({ input: process.stdin })) {
  const [tab, name, argument] = JSON.parse(line, revive)
  console.log(JSON.stringify((await commands[name](tabs[tab], argument)) ?? null))
}
process.exit()
