"""Objects with constraints, which are shared where those put them."""

from bpy.types import Object, Scene
from mathutils import Matrix, Vector

from ..fields import Fields
from . import transform
from .adapter import Block, NotShownError, is_animated, view_layer_of

TOLERANCE = 1e-4


def has_any(block: Object) -> bool:
    return any(it.enabled and it.influence for it in block.constraints)


def follows_animation(block: Object) -> bool:
    """Whether playback can move it through a target."""
    found: set[Block] = {block}
    pending: list[Block] = [block]
    while pending:
        last = pending.pop()
        reached = {getattr(it, "target", None) for it in last.constraints} | {last.parent}
        pending += reached - found - {None}
        found |= reached - {None}
    return any(is_animated(it) or (it.type == "CURVE" and is_animated(it.data)) for it in found - {block})


def read(
    block: Object, scene: Scene, parent: Object | None, origin: Block | None
) -> tuple[Fields, bool] | None:
    """The node's transform, and whether it leaves out a shear. None if it is not evaluated."""
    view_layer = view_layer_of(scene)
    view_layer.update()
    evaluated = block.evaluated_get(view_layer.depsgraph)
    if not evaluated.is_evaluated:
        return None
    matrix = evaluated.matrix_world @ transform.aim(block).transposed()
    if parent is not None:
        outer = parent.evaluated_get(view_layer.depsgraph).matrix_world
        matrix = transform.aim(parent) @ outer.inverted_safe() @ matrix
    elif origin is not None:
        matrix = Matrix.Translation(-origin) @ matrix
    return transform.from_matrix(matrix)


def _shifted(own: Fields, shown: Fields, target: Fields) -> Fields:
    (place, turn, size), now, wanted = (transform.parts(it) for it in (own, shown, target))
    location = [part + new - old for part, new, old in zip(place, wanted[0], now[0], strict=True)]
    scale = [part * new / old if old else new for part, new, old in zip(size, wanted[2], now[2], strict=True)]
    return transform.from_parts(location, wanted[1] @ now[1].inverted() @ turn, scale)


def _is_reached(name: str, shown: Fields, target: Fields) -> bool:
    now, wanted = (Vector(transform.parts(it)[transform.FIELDS.index(name)]) for it in (shown, target))
    if name == "rotation" and now.dot(wanted) < 0:
        now.negate()
    return bool((now - wanted).length <= TOLERANCE * max(wanted.length, 1))


def write(block: Object, scene: Scene, target: Fields, names: set[str], origin: Block | None) -> None:
    """Changes an object's own channels by as much as `target` differs from what its constraints give.

    Writing `target` itself would put it through the constraints a second time.
    """
    own, before = transform.read(block, True, origin)[0], read(block, scene, block.parent, origin)
    if before is None:
        raise NotShownError("it has constraints, and is not in view")
    wanted = before[0] | {name: target.get(name) for name in names}
    transform.write(block, _shifted(own, before[0], wanted), origin, is_new=False)
    after = read(block, scene, block.parent, origin) or before
    if missed := sorted(name for name in names if not _is_reached(name, after[0], wanted)):
        reached = wanted | {name: before[0][name] for name in missed}
        transform.write(block, _shifted(own, before[0], reached), origin, is_new=False)
        raise NotShownError(f"its constraints do not allow a colleague's {' and '.join(missed)}")
