import * as icons from 'lucide-preact'
import { Quaternion, Vector3 } from 'three'
import type { Transform, Values, Vector } from '../api/types'
import { addMaterial, addNode } from '../model/actions'
import type { Editor } from '../model/editor'
import { addProps } from '../model/transfer'
import { localMatrix } from '../model/transforms'
import { orientation } from '../viewport/navigation'
import type { OverlayProps } from './active-viewport'
import { Button, Menu } from './controls'
import { chooseFiles } from './files'
import { iconOf } from './icons'
import { NewTerrain } from './world/panel'

const DOWNWARD = [-Math.SQRT1_2, 0, 0, Math.SQRT1_2]

/** The nodes that need nothing but their own fields. Each size is on a grid of one metre. */
const SHAPES: Record<string, Values> = {
  Box: { shape: 'box', size: [2, 2, 2] },
  Ramp: { shape: 'ramp', size: [2, 2, 4] },
  Stairs: { shape: 'stairs', size: [2, 2, 4] },
  Cylinder: { shape: 'cylinder', size: [2, 2, 2] },
  Plane: { shape: 'plane', size: [10, 1, 10] },
}
const VOLUME = { collider: 'box', collider_size: [2, 2, 2], collider_offset: [0, 1, 0] }
const GAMEPLAY: Record<string, Values> = {
  Spawn: { marker: 'spawn' },
  Marker: { marker: 'point' },
  'Trigger volume': { ...VOLUME, trigger: true },
  'Blocking volume': VOLUME,
}

export function AddMenu({ editor, viewport }: OverlayProps) {
  const nodes = (presets: Record<string, Values>) =>
    Object.entries(presets).map(([name, set]) => (
      <Button
        key={name}
        label={name}
        icon={iconOf({ kind: 'node', ...set })}
        worded
        run={() => addNode(editor, name, viewport.middle(), set)}
      />
    ))
  const light = (name: string, icon: icons.LucideIcon, set: Values, rotation?: number[]) => {
    const run = () => {
      const [x, y, z] = viewport.middle()
      addNode(editor, name, [x, y + 2, z], { rotation }, { kind: 'light', set })
    }
    return <Button label={name} icon={icon} worded run={run} />
  }
  const camera = () => {
    const { viewpoint } = viewport.view()
    const set = { field_of_view: viewpoint.field_of_view }
    addNode(
      editor,
      'Camera',
      viewpoint.position,
      exactly(editor, viewpoint.position, orientation(viewpoint)),
      { kind: 'camera', set },
    )
  }
  const prop = () => chooseFiles((files) => addProps(editor, files, viewport.middle()))
  return (
    <Menu label="Add" text="Add" icon={icons.Plus}>
      <div class="columns">
        <div>
          <h3>Blockout</h3>
          {nodes(SHAPES)}
          <h3>Gameplay</h3>
          {nodes(GAMEPLAY)}
        </div>
        <div>
          <h3>Content</h3>
          <Button label="From files" icon={icons.Upload} worded run={prop} />
          <Button
            label="Empty node"
            icon={icons.CircleDot}
            worded
            run={() => addNode(editor, 'Empty', viewport.middle())}
          />
          <Button label="Material" icon={icons.Palette} worded run={() => addMaterial(editor)} />
          {!editor.prefabs.root.value && <NewTerrain editor={editor} />}
          <h3>Lights and cameras</h3>
          {light('Point light', icons.Lightbulb, { intensity: 20 })}
          {light('Spot light', icons.LampCeiling, { light_type: 'spot', intensity: 40 }, DOWNWARD)}
          {light('Sun', icons.Sun, { light_type: 'directional', intensity: 3 }, [-0.41, -0.34, -0.16, 0.83])}
          <Button label="Camera from this view" icon={icons.Video} worded run={camera} />
        </div>
      </div>
    </Menu>
  )
}

/** A place and a rotation of the viewport, in the space of the open prefab, and with no snapping. */
function exactly({ prefabs }: Editor, point: Vector, rotation: number[]): Values {
  const matrix = localMatrix({ translation: point, rotation: rotation as Transform['rotation'] })
  const [place, turn] = [new Vector3(), new Quaternion()]
  matrix.premultiply(prefabs.space().invert()).decompose(place, turn, new Vector3())
  return { translation: place.toArray(), rotation: turn.toArray() }
}
