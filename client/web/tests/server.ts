import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cp, mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import type { Answer, Command, Fields, Id, Role } from '../src/api/types'

const BINARY = process.env.SETDRESS_BIN ?? join(import.meta.dirname, '../../../target/debug/setdress')
export const NAMING_PLUGIN = join(import.meta.dirname, '../../../examples/plugins/naming')

/** The real server, with a data folder of its own. */
export class Server {
  url = 'http://127.0.0.1:0'
  /** Where people reach it, if that is through a proxy. */
  publicUrl?: string
  private process?: ChildProcess
  private owner = ''
  private folder = ''

  async start(...options: string[]) {
    this.folder ||= await mkdtemp(join(tmpdir(), 'setdress-web-'))
    const words = ['serve', '--data', this.folder, '--listen', new URL(this.url).host, ...options]
    const process = (this.process = spawn(BINARY, words, { stdio: ['ignore', 'pipe', 'pipe'] }))
    let said = ''
    this.url = await new Promise<string>((resolve, reject) => {
      const hear = (text: Buffer) => {
        const address = /http:\/\/127\.0\.0\.1:\d+(?=\D)/.exec((said += text.toString()))?.[0]
        if (address) resolve(address)
      }
      process.stdout.on('data', hear)
      process.stderr.on('data', hear)
      process.on('error', (error) =>
        reject(new Error(`Set SETDRESS_BIN to a built setdress: ${error.message}`)),
      )
      process.on('exit', () => reject(new Error(`The server ended: ${said}`)))
    })
    this.owner = (await readFile(join(this.folder, 'owner.token'), 'utf8')).trim()
  }

  async backUp(folder: string) {
    await this.run('backup', '--data', this.folder, folder)
  }

  async restore(backup: string, ...options: string[]) {
    await this.close()
    await this.run('restore', backup, '--data', this.folder, ...options)
    await this.start()
  }

  /** Starts again on a copy of another data folder. */
  async restartFrom(data: string) {
    await this.close()
    await cp(data, this.folder, { recursive: true })
    await this.start()
  }

  /** With no warning, as a crash would. */
  async kill() {
    if (this.process?.kill('SIGKILL')) await once(this.process, 'exit')
    this.process = undefined
  }

  async close() {
    await this.kill()
    await rm(this.folder, { recursive: true, force: true, maxRetries: 5 })
  }

  async call<Result>(
    path: string,
    body?: unknown,
    { method = body ? 'POST' : 'GET', token = this.owner } = {},
  ) {
    const response = await fetch(`${this.url}/api${path}`, {
      method,
      // A kept connection would not outlive a restart.
      headers: { authorization: `Bearer ${token}`, connection: 'close' },
      body: body instanceof Blob || typeof body === 'string' ? body : JSON.stringify(body),
    })
    const text = await response.text()
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`)
    return { text, value: JSON.parse(text) as Result }
  }

  /** Runs the `setdress` command as the owner. */
  async run(...words: string[]) {
    const env = { ...process.env, SETDRESS_URL: this.publicUrl ?? this.url, SETDRESS_TOKEN: this.owner }
    return (await promisify(execFile)(BINARY, words, { env })).stdout
  }

  async invite(name: string, role: Role) {
    return (await this.call<{ id: number; token: string }>('/tokens', { name, role })).value
  }

  async import(level: string, file: Buffer) {
    await this.call(`/levels/${level}/import`, new Blob([new Uint8Array(file)]))
  }

  async edit(level: string, commands: Command[], token?: string) {
    return (await this.call<Answer>(`/levels/${level}/edits`, { commands }, { token })).value
  }

  /** Gives the blob's hash. */
  async upload(level: string, bytes: Buffer) {
    return (await this.call<string>(`/levels/${level}/blobs`, new Blob([new Uint8Array(bytes)]))).value
  }

  async objects(level: string): Promise<(Fields & { id: Id })[]> {
    const { objects } = (await this.call<{ objects: Record<Id, Fields> }>(`/levels/${level}`)).value
    return Object.entries(objects).map(([id, object]) => ({ ...object, id }))
  }

  async all(level: string, kind: string) {
    return (await this.objects(level)).filter((object) => object.kind === kind)
  }

  async find(level: string, name: string, kind = 'node') {
    return (await this.objects(level)).find((object) => object.name === name && object.kind === kind)
  }
}
