"""Keeping a node where a colleague put it, when Blender's undo gives it another parent."""

from mathutils import Matrix, Quaternion

from .blocks import transform
from .fields import Fields, same, typed
from .mirror import Binding, Mirror


def lineage(mirror: Mirror, binding: Binding) -> list[Binding]:
    """A node and all above it."""
    found = {binding: None}
    while (parent := mirror.bindings.get(typed(binding.seen).get("parent", ""))) and parent not in found:
        found[binding := parent] = None
    return list(found)


def _matrix(nodes: list[Binding]) -> Matrix:
    """From the first node's space to the world, in the level's axes."""
    matrix = transform.IDENTITY
    for fields in (typed(node.seen) for node in nodes):
        x, y, z, w = fields.get("rotation") or (0, 0, 0, 1)
        rotation = Quaternion((w, x, y, z)).normalized()
        matrix = Matrix.LocRotScale(fields.get("translation"), rotation, fields.get("scale")) @ matrix
    return matrix


class Pin:
    """Where a node is, and which of it and its ancestors a colleague has moved `since` it got its parent."""

    def __init__(self, mirror: Mirror, binding: Binding, since: int) -> None:
        self._mirror, self._binding = mirror, binding
        nodes = lineage(mirror, binding)
        self.fields = {name: binding.seen.get(name) for name in transform.FIELDS}
        self._world = _matrix(nodes)
        self._moved = {it for it in nodes if it.history.others_wrote(("parent", *transform.FIELDS), since)}

    def transform(self) -> Fields | None:
        """What keeps it there under its new parent. None if that loses no colleague's move anyway."""
        above = lineage(self._mirror, self._binding)[1:]
        if self._moved.issubset(above):
            return None
        translation, (w, x, y, z), scale = (_matrix(above).inverted_safe() @ self._world).decompose()
        new = {"translation": list(translation), "rotation": [x, y, z, w], "scale": list(scale)}
        return {name: old if same(name, old, new[name]) else new[name] for name, old in self.fields.items()}
