import { useMemo, useState } from 'preact/hooks'
import { type Answer, type Command, type Id, LEVEL_ID } from '../api/types'
import type { Editor } from '../model/editor'
import { compare, folderOf } from '../model/folders'
import type { Level } from '../model/level'
import { count, showMessage } from '../model/messages'
import { shownBy } from '../model/thumbnails'
import { Button } from './controls'
import { ask } from './dialog'

const GROUPS = { prefab: 'Prefabs', mesh: 'Meshes', material: 'Materials', texture: 'Textures' }
const MODELS = ['prefab', 'mesh']

export const REPLACEABLE_KINDS = Object.keys(GROUPS)

/** Asks which asset to use in place of which, and whether in the selection or everywhere. */
export async function askToReplace(editor: Editor) {
  const { level, session } = editor
  const selected = editor.selected()
  const isAsset = (id: Id) => REPLACEABLE_KINDS.includes(level.get(id)?.kind ?? '')
  const [places, { base }] = [selected.filter((id) => !isAsset(id)), session.seen()]
  const choice = await ask<Choice>('Replace an asset', (answer) => (
    <ReplaceForm level={level} places={places} first={selected.filter(isAsset).at(-1)} answer={answer} />
  ))
  if (!choice) return
  const { old, next, isEverywhere } = choice
  const replace = (target: Pick<Command, 'id' | 'ids' | 'part'>): Command => ({
    op: 'replace',
    ...target,
    asset: old,
    with: next,
  })
  const roots = level.topmost(places)
  const wholes = isEverywhere ? [LEVEL_ID] : roots.filter((id) => !level.get(id)?.part)
  const parts = isEverywhere ? [] : roots.flatMap((id) => level.get(id) ?? []).filter(({ part }) => part)
  const commands = parts.map(({ instance, part }) => replace({ id: instance, part }))
  if (wholes.length > 0) commands.push(replace({ ids: wholes }))
  const [name, other] = [level.title(old), level.title(next)]
  const onAnswer = ({ changed = 0, held }: Answer) => {
    if (changed > 0) showMessage(`Replaced ${name} with ${other} in ${count(changed, 'object')}.`)
    else if (held.length === 0) showMessage(`Nothing ${isEverywhere ? '' : 'in the selection '}uses ${name}.`)
  }
  session.submit(commands, { base, label: `Replace ${name} with ${other}`, onAnswer })
}

interface Choice {
  old: Id
  next: Id
  isEverywhere: boolean
}

interface FormProps {
  level: Level
  /** The selected objects that are not assets. */
  places: Id[]
  first?: Id
  answer: (choice: Choice) => void
}

function ReplaceForm({ level, places, first, answer }: FormProps) {
  const all = useMemo(() => REPLACEABLE_KINDS.flatMap((kind) => [...level.assets(kind)]), [])
  const used = useMemo(() => {
    const shown = shownBy(level, places)
    return all.filter((id) => shown.has(id))
  }, [])
  const [old, setOld] = useState(first ?? used[0] ?? '')
  const [picked, setNext] = useState('')
  const kind = level.get(old)?.kind ?? ''
  const kinds = MODELS.includes(kind) ? MODELS : [kind]
  const candidates = all.filter((id) => id !== old && kinds.includes(level.get(id)?.kind ?? ''))
  const next = candidates.includes(picked) ? picked : ''
  const button = (label: string, isEverywhere: boolean) => (
    <Button
      label={label}
      primary={isEverywhere === (places.length === 0)}
      disabled={!next}
      run={() => answer({ old, next, isEverywhere })}
    />
  )
  return (
    <div class="replace">
      <AssetChoice
        level={level}
        label="Replace"
        ids={used.length > 0 && !first ? used : all}
        value={old}
        choose={setOld}
      />
      <AssetChoice level={level} label="With" ids={candidates} value={next} choose={setNext} />
      <div class="buttons">
        {places.length > 0 && button('Replace in the selection', false)}
        {button('Replace everywhere', true)}
      </div>
    </div>
  )
}

interface ChoiceProps {
  level: Level
  label: string
  ids: Id[]
  value: Id
  choose: (id: Id) => void
}

function AssetChoice({ level, label, ids, value, choose }: ChoiceProps) {
  const group = ([kind, title]: [string, string]) => {
    const own = ids.filter((id) => level.get(id)?.kind === kind)
    const options = own.map((id) => ({ id, name: level.title(id), folder: folderOf(level, id) }))
    return (
      options.length > 0 && (
        <optgroup key={kind} label={title}>
          {options
            .sort((first, second) => compare(first.name, second.name))
            .map(({ id, name, folder }) => (
              <option key={id} value={id}>
                {folder ? `${name} (${folder})` : name}
              </option>
            ))}
        </optgroup>
      )
    )
  }
  return (
    <label>
      {label}
      <select aria-label={label} value={value} onChange={(event) => choose(event.currentTarget.value)}>
        <option value="">Choose an asset</option>
        {Object.entries(GROUPS).map(group)}
      </select>
    </label>
  )
}
