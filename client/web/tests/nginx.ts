import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout } from 'node:timers/promises'

async function freeAddress(): Promise<string> {
  const listener = createServer().listen(0, '127.0.0.1')
  await once(listener, 'listening')
  const { port } = listener.address() as AddressInfo
  await once(listener.close(), 'close')
  return `127.0.0.1:${port}`
}

/** A real nginx in front of a server, as `nginx.conf` sets it up. */
export class Nginx {
  origin = ''
  private folder = ''
  private process?: ChildProcess

  /** Where it serves the server in full. */
  get url(): string {
    return `${this.origin}/tools/setdress`
  }

  async start(upstream: string) {
    const address = await freeAddress()
    this.origin = `http://${address}`
    this.folder = await mkdtemp(join(tmpdir(), 'setdress-nginx-'))
    const template = await readFile(join(import.meta.dirname, 'nginx.conf'), 'utf8')
    const config = template.replace('LISTEN', address).replaceAll('UPSTREAM', upstream)
    await writeFile(join(this.folder, 'nginx.conf'), config)
    const env = { PATH: `${process.env.PATH}${delimiter}/usr/sbin` }
    this.process = spawn('nginx', ['-p', this.folder, '-c', 'nginx.conf'], { env, stdio: 'inherit' })
    await once(this.process, 'spawn')
    // It is written once the port is open.
    while (!existsSync(join(this.folder, 'nginx.pid'))) {
      if (this.process.exitCode !== null) throw new Error('nginx did not start')
      await setTimeout(10)
    }
  }

  accessLog(): Promise<string> {
    return readFile(join(this.folder, 'access.log'), 'utf8')
  }

  async close() {
    if (this.process?.kill('SIGKILL')) await once(this.process, 'exit')
    await rm(this.folder, { recursive: true, force: true })
  }
}
