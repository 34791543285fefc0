import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Id } from '../src/api/types'
import type { Server } from './server'
import type { User } from './user'

const EXAMPLES = join(import.meta.dirname, '../../../examples/shaders')

/** Imports one of `examples/shaders`. */
export async function importExample(server: Server, level: string, name: string): Promise<Id> {
  await server.run('import', join(EXAMPLES, `${name}.wesl`), '--level', level)
  return (await server.find(level, name, 'shader'))!.id
}

/** Imports a shader, or a new version of it. One with an error is saved too, though the command fails. */
export async function importShader(server: Server, level: string, name: string, text: string): Promise<Id> {
  const folder = await mkdtemp(join(tmpdir(), 'setdress-shader-'))
  const file = join(folder, `${name}.wesl`)
  await writeFile(file, text)
  const said = await server.run('import', file, '--level', level).catch(String)
  await rm(folder, { recursive: true })
  const shader = await server.find(level, name, 'shader')
  if (shader?.source !== text) throw new Error(said)
  return shader.id
}

export async function toggleAnimation(user: User) {
  await user.button('View').click()
  await user.page.getByText('Animate shaders').click()
  await user.page.keyboard.press('Escape')
}
