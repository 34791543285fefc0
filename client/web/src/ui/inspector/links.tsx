import { LibraryBig, Unlink } from 'lucide-preact'
import type { AssetLink, Id } from '../../api/types'
import { link } from '../../model/address'
import type { Editor } from '../../model/editor'
import { originOf } from '../../model/libraries'
import { count } from '../../model/messages'
import { Button, Glyph, Problem, Section } from '../controls'
import { useLoaded } from '../hooks'
import '../../styles/libraries.css'

/** Says why these objects are read-only, if they are linked. */
export function LinkedFrom({ editor, ids }: { editor: Editor; ids: Id[] }) {
  const { level, libraries } = editor
  const assets = [...new Set(ids.flatMap((id) => originOf(level, id)?.asset ?? []))]
  const name = assets[0] && libraries.linkedFrom(assets[0])
  if (!name) return null
  const isOrphaned = [...ids, ...assets].some((id) => level.get(id)?.orphaned)
  return (
    <div class="linked-from">
      <Glyph icon={LibraryBig} />
      <span>
        {isOrphaned ? 'Deleted in' : 'Linked from'} <a href={link({ level: name })}>{name}</a>
      </span>
      {editor.canEdit.value && (
        <Button label="Make local" icon={Unlink} worded run={() => libraries.makeLocal(assets)} />
      )}
    </div>
  )
}

/** Marks the tile of a linked asset. */
export function LinkBadge({ editor, id }: { editor: Editor; id: Id }) {
  const library = editor.libraries.linkedFrom(id)
  if (!library) return null
  return (
    <span class="linked" title={`Linked from ${library}`}>
      <Glyph icon={LibraryBig} />
    </span>
  )
}

/** The other levels that link an asset. */
export function LinkedBy({ editor: { session }, id }: { editor: Editor; id: Id }) {
  const isOnline = session.status.value === 'online'
  const load = async (signal: AbortSignal) =>
    isOnline ? session.api.json<AssetLink[]>('/assets/links', { signal }) : []
  const { value = [], error } = useLoaded(load, [isOnline])
  const links = value.filter(({ asset }) => asset === id)
  if (error) return <Problem text={`The levels that link it cannot be shown. ${error}`} />
  if (links.length === 0) return null
  return (
    <Section title={`Linked by ${count(links.length, 'level')}`}>
      {links.map(({ level, users }) => (
        <p key={level} class="linked-by">
          <a class="name" href={link({ level })}>
            {level}
          </a>
          <span class="faint">{users === 0 ? 'no direct use' : count(users, 'use')}</span>
        </p>
      ))}
    </Section>
  )
}
