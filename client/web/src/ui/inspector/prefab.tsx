import { ArrowUpToLine, Component, Pencil, RotateCcw } from 'lucide-preact'
import type { Id } from '../../api/types'
import { editPrefabOf, revertOverrides } from '../../model/actions'
import type { Editor } from '../../model/editor'
import { applyOverrides, canApply, hasOverrides } from '../../model/overrides'
import { Button, Glyph } from '../controls'

/** For a prefab, an instance or a part: which prefab it is, and the ways to change that. */
export function PrefabTools({ editor, id }: { editor: Editor; id: Id }) {
  const { level } = editor
  void level.version.value
  const object = level.get(id)
  const instance = object?.kind === 'node' ? (object.instance ?? id) : undefined
  const prefab = instance ? level.get(instance)?.prefab : id
  if (!prefab || level.get(prefab)?.kind !== 'prefab') return null
  const edits = editor.canEdit.value
  if (!instance && (!edits || editor.prefabs.root.value === id)) return null
  const library = editor.libraries.linkedFrom(prefab)
  const what = `${!instance ? 'Prefab' : instance === id ? 'Instance of' : 'Part of'} ${level.title(prefab)}`
  const title = library ? `${what}, from ${library}` : what
  // They stay while there is nothing to do, or the fields would move under the pointer with the first override.
  const disabled = Boolean(editor.lockedBy(id)) || !hasOverrides(editor, id)
  return (
    <section class="prefab-tools" aria-label="Prefab of the selection">
      <div class="buttons">
        <Glyph icon={Component} />
        <span class="name" title={title}>
          {title}
        </span>
        {edits && <Button label="Edit prefab" icon={Pencil} worded run={() => editPrefabOf(editor, id)} />}
      </div>
      {edits && instance && (
        <div class="buttons">
          <Button
            label="Apply to prefab"
            icon={ArrowUpToLine}
            worded
            disabled={disabled || !canApply(editor) || Boolean(library)}
            run={() => applyOverrides(editor, id)}
          />
          <Button
            label="Revert all"
            icon={RotateCcw}
            worded
            disabled={disabled}
            run={() => revertOverrides(editor)}
          />
        </div>
      )}
    </section>
  )
}
