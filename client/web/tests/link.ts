import type { BrowserContext, WebSocketRoute } from '@playwright/test'
import type { Edit } from '../src/api/types'

/** One browser's websockets, which a test can cut or hold up while colleagues work on. */
export class Link {
  /** Every edit that has gone over it. */
  readonly edits: Edit[] = []
  private isCut = false
  private sockets: WebSocketRoute[] = []
  private delayed?: (() => void)[]

  async attach(context: BrowserContext) {
    await context.routeWebSocket(/live/, (socket) => {
      if (this.isCut) return socket.close()
      const server = socket.connectToServer()
      this.sockets.push(socket, server)
      socket.onMessage((text) => {
        const { edit } = (JSON.parse(text as string) as { call: { edit?: Edit } }).call
        if (edit) this.edits.push(edit)
        if (this.delayed) this.delayed.push(() => server.send(text))
        else server.send(text)
      })
    })
  }

  async cut() {
    this.isCut = true
    for (const socket of this.sockets.splice(0)) await socket.close()
  }

  mend() {
    this.isCut = false
  }

  /** Holds up what the browser sends, until what this gives is called. */
  delay(): () => void {
    const delayed: (() => void)[] = (this.delayed = [])
    return () => {
      this.delayed = undefined
      delayed.forEach((send) => send())
    }
  }
}
