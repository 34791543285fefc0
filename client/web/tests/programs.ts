import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'

/** Where `scripts/setup` puts what Debian has no package of. */
const OWN = join(import.meta.dirname, '../../../target/tools/gecko/bin')

/** The first of these programs that is installed. */
export function findProgram(...names: string[]): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), OWN]
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync)
}
