import { ArrowUpToLine, Component, Pencil, RotateCcw } from 'lucide-preact'
import type { Id } from '../../api/types'
import { editPrefabOf, revertOverrides } from '../../model/actions'
import type { Editor } from '../../model/editor'
import { applyOverrides, hasOverrides } from '../../model/overrides'
import { Button, Glyph } from '../controls'

/** For a prefab, an instance or a part: which prefab it is, and the ways to change that. */
export function PrefabBar({ editor, id }: { editor: Editor; id: Id }) {
  const { level } = editor
  void level.version.value
  const object = level.get(id)
  const instance = object?.kind === 'node' ? (object.instance ?? id) : undefined
  const prefab = instance ? level.get(instance)?.prefab : id
  if (!prefab || level.get(prefab)?.kind !== 'prefab') return null
  const isPart = instance !== id
  const overrides = instance && !editor.lockedBy(id) && hasOverrides(level, id)
  return (
    <section class="prefab-bar" aria-label="Prefab of the selection">
      {instance && (
        <p>
          <Glyph icon={Component} />
          <span class="name">
            {isPart ? 'Part of' : 'Instance of'} {level.title(prefab)}
          </span>
        </p>
      )}
      {editor.canEdit.value && (
        <div class="buttons">
          <Button label="Edit prefab" icon={Pencil} worded run={() => editPrefabOf(editor, id)} />
          {overrides && (
            <>
              <Button
                label="Apply to prefab"
                icon={ArrowUpToLine}
                worded
                run={() => applyOverrides(editor, id)}
              />
              <Button label="Revert overrides" icon={RotateCcw} worded run={() => revertOverrides(editor)} />
            </>
          )}
        </div>
      )}
    </section>
  )
}
