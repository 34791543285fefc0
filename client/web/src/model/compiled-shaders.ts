// The worker's answers about shaders. The browser keeps the latest, for when no worker can be asked.

import { ApiError } from '../api/client'
import { type ShaderAnswer, type ShaderCode, type VariantChoice, compileShader } from '../api/worker'
import type { Session } from './session'
import { storage } from './storage'

/** Of each variant, for undo and the timeline: those that were last fetched. */
export const VERSIONS_KEPT = 8

/** Answers by the JSON of their code, the latest last. */
type CachedAnswers = [string, ShaderAnswer][]

export async function compiledShader(
  session: Session,
  code: ShaderCode,
  choice: VariantChoice,
): Promise<ShaderAnswer> {
  const key = `${session.offlineKey}/shader/${JSON.stringify([code.name, choice])}`
  const version = JSON.stringify(code)
  try {
    const answer = await compileShader(session.api, { ...code, ...choice })
    const keep = ([kept = []]: (CachedAnswers | undefined)[], store: IDBObjectStore) => {
      const others = kept.filter(([other]) => other !== version)
      store.put([...others, [version, answer]].slice(-VERSIONS_KEPT), key)
    }
    storage.revise('snapshots', [key], keep).catch(console.warn)
    return answer
  } catch (error) {
    const kept =
      error instanceof ApiError && (await storage.get<CachedAnswers>('snapshots', key).catch(console.warn))
    const answer = new Map(kept || []).get(version)
    if (answer) return answer
    throw error
  }
}
