import { ChevronRight, Component } from 'lucide-preact'
import { useMemo } from 'preact/hooks'
import type { Editor } from '../model/editor'
import { count } from '../model/messages'
import { Button } from './controls'

/** Says which prefab is being edited, and leads back out of it. */
export function PrefabBar({ editor }: { editor: Editor }) {
  const { level, prefabs, session } = editor
  const [open, root] = [prefabs.all.value, prefabs.root.value]
  void level.assetVersion.value
  const instances = useMemo(() => {
    let found = 0
    if (root) for (const [id, { prefab }] of level.objects) if (prefab === root && !level.home(id)) found++
    return found
  }, [root, root && level.treeVersion.value])
  if (!root) return null
  const library = editor.libraries.linkedFrom(root)
  const outer = [session.name, ...open.slice(0, -1).map(({ prefab }) => level.title(prefab))]
  return (
    <nav class="prefab-bar" aria-label="Open prefab">
      {outer.map((name, depth) => [
        <Button key={depth} label={name} run={() => editor.closePrefabs(depth)} />,
        <ChevronRight key={`after ${depth}`} />,
      ])}
      <Component />
      <b class="name">{level.title(root)}</b>
      <span class="name">
        {library
          ? `Read-only: it is linked from ${library}`
          : `Changes reach ${count(instances, 'instance')} in the level`}
      </span>
      <span class="gap" />
      <Button label="Done" primary run={() => editor.closePrefabs(open.length - 1)} />
    </nav>
  )
}
