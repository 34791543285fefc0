import { type Object3D, Vector3 } from 'three'
import type { Exception } from '../../api/world'
import type { Editor } from '../../model/editor'
import type { Seen } from '../../model/session'
import { exceptionOf, setException } from '../../model/world-actions'
import { toMillimetres } from './brush'
import type { Instance } from '../../scene/world/scatter'

const RESIZES = { min: 0.001, max: 1000 }

/** A drag of the gizmo on one scattered instance, which becomes an exception of its scatter. */
export class InstanceDrag {
  private readonly seen: Seen
  /** What the instance is drawn with. Until the server has shown an earlier drag, that is not what the level has. */
  private readonly drawn: Exception
  private exception?: Exception

  constructor(
    private readonly editor: Editor,
    private readonly instance: Instance,
  ) {
    this.seen = editor.session.seen([instance.scatter])
    const scatters = editor.world.shown.peek().scatters ?? this.seen.objects
    this.drawn = exceptionOf(scatters.get(instance.scatter), instance.key)
  }

  /** `pivot` began at the instance's origin, neither turned nor scaled. */
  move({ position, quaternion, scale }: Object3D, mode: string) {
    const { scatter, key, world, placedScatter } = this.instance
    const { offset = [0, 0, 0], turn = 0, resize: size = 1 } = this.drawn
    const inverse = placedScatter.world.clone().invert()
    const shift = position
      .clone()
      .applyMatrix4(inverse)
      .sub(new Vector3().setFromMatrixPosition(world).applyMatrix4(inverse))
    const factor = scale.toArray().find((factor) => factor !== 1) ?? 1
    const resize = Math.max(RESIZES.min, Math.min(size * Math.abs(factor), RESIZES.max))
    const changes: Record<string, Exception> = {
      translate: { offset: toMillimetres(shift.add(new Vector3(...offset))) },
      rotate: { turn: Number((turn + 2 * Math.atan2(quaternion.y, quaternion.w)).toFixed(5)) },
      scale: { resize: Number(resize.toPrecision(5)) },
    }
    this.exception = { ...exceptionOf(this.seen.objects.get(scatter), key), ...changes[mode] }
    setException(this.editor, this.instance, this.exception, { seen: this.seen, isPreview: true })
  }

  end(writes: boolean) {
    if (writes && this.exception)
      setException(this.editor, this.instance, this.exception, { seen: this.seen })
    else this.editor.world.draft([])
  }
}
