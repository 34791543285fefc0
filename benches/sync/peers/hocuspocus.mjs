// Hocuspocus with its SQLite extension and its defaults, in the current folder.
import process from 'node:process'

import { SQLite } from '@hocuspocus/extension-sqlite'
import { Server } from '@hocuspocus/server'

const extensions = [new SQLite({ database: 'hocuspocus.sqlite' })]
await new Server({ address: '127.0.0.1', port: Number(process.env.PORT), quiet: true, extensions }).listen()
