import type { Answer, Command, Conflict, Id } from '../src/api/types'
import { test as base, expect } from './fixtures'
import { Link } from './link'
import type { Server } from './server'
import type { User } from './user'

/** Ada in a browser whose link can be cut, and Bo, who edits the same yard through the API. */
export class Team {
  constructor(
    readonly ada: User,
    readonly link: Link,
    /** The yard's nodes, by name. */
    readonly ids: Record<'Crate' | 'Barrel' | 'Lantern' | 'Shed', Id>,
    private readonly server: Server,
    readonly boToken: string,
  ) {}

  bo = (...commands: Command[]): Promise<Answer> => this.server.edit('yard', commands, this.boToken)

  offline = async () => {
    await this.link.cut()
    await expect(this.ada.connection).toContainText('Offline')
  }

  online = async () => {
    this.link.mend()
    await this.ada.saved()
  }

  conflicts = async () => (await this.server.call<Conflict[]>('/levels/yard/conflicts')).value

  /** Where Ada's viewport draws a node, to a centimetre. */
  at = async (name: string) =>
    (await this.ada.drawnAt(name))?.map((metres) => Math.round(metres * 100) / 100 + 0)

  /** Reloads once the browser has stored all that waits. */
  reload = async () => {
    await this.ada.stored()
    await this.ada.page.reload()
  }
}

export const test = base.extend<{ team: Team }>({
  team: async ({ server, join }, use) => {
    const link = new Link()
    const ids = Object.fromEntries((await server.all('yard', 'node')).map(({ name, id }) => [name!, id]))
    const [ada, bo] = [await join('Ada', 'editor', 'yard', link), await server.invite('Bo', 'editor')]
    await use(new Team(ada, link, ids as Team['ids'], server, bo.token))
  },
})
