"""Objects with constraints, which are shared where those put them."""

from bpy.types import Object, Scene
from mathutils import Matrix

from ..fields import Fields
from . import transform
from .adapter import Block, is_animated, view_layer_of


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


def shifted(own: Fields, shown: Fields, target: Fields) -> Fields:
    """Changes an object's `own` channels by as much as `target` differs from what its constraints give.

    Writing `target` itself would put it through the constraints a second time.
    """
    (place, turn, size), now, wanted = (transform.parts(it) for it in (own, shown, target))
    location = [part + new - old for part, new, old in zip(place, wanted[0], now[0], strict=True)]
    scale = [part * new / old if old else new for part, new, old in zip(size, wanted[2], now[2], strict=True)]
    return transform.from_parts(location, wanted[1] @ now[1].inverted() @ turn, scale)
