"""Which of a mesh's UV maps and colour attributes become which attributes in the level.

Blender's materials ask for layers by name, and ignore the rest. The level's ask for UV sets by number, and
are always multiplied by the vertex colours. So each slot of a mesh is laid out to suit its material.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from bpy.types import Material, Mesh, Object

from ..geometry import Array
from .adapter import Block, array_of
from .properties import PRIVATE

# Names the colour attribute that came from the level. It shows there whatever the material is.
LEVEL_COLORS = PRIVATE + "colors"
# A hidden attribute that is 1 all over such a mesh. Unlike a property, it outlasts modifiers.
HAS_LEVEL_COLORS = f".{PRIVATE}has_colors"
MAX_UV_SETS = 8
# The member that holds each type of attribute, and its width.
VALUES = {
    "FLOAT2": ("vector", 2),
    "FLOAT_VECTOR": ("vector", 3),
    "FLOAT_COLOR": ("color", 4),
    "BYTE_COLOR": ("color", 4),
}


class LayerUse(NamedTuple):
    """What a material reads. An empty name stands for the layer that is active for rendering."""

    uv_sets: tuple[tuple[int, str], ...] = ()
    color: str | None = None
    alpha: str | None = None


class Layout(NamedTuple):
    """The layers behind one slot's UV sets, and behind its vertices' colour and alpha."""

    uv_maps: tuple[str, ...]
    color: str | None
    alpha: str | None


def uv_maps(mesh: Mesh) -> tuple[str, ...]:
    """The one that is active for rendering comes first."""
    return tuple(it.name for it in sorted(mesh.uv_layers, key=lambda it: not it.active_render))


def render_colors(mesh: Mesh) -> str | None:
    layers = mesh.color_attributes
    return layers[max(layers.render_color_index, 0)].name if len(layers) else None


def _has(mesh: Mesh, name: str | None, least_width: int) -> bool:
    layer = mesh.attributes.get(name) if name else None
    return bool(layer and layer.domain != "EDGE" and VALUES.get(layer.data_type, ("", 0))[1] >= least_width)


def corner_values(mesh: Mesh, name: str, vertices: Array) -> Array:
    layer: Block = mesh.attributes[name]
    values = array_of(layer.data, *VALUES[layer.data_type])
    if layer.domain == "FACE":
        return np.repeat(values, array_of(mesh.polygons, "loop_total", 1, np.int32).ravel(), axis=0)
    return values[vertices] if layer.domain == "POINT" else values


def _layout(mesh: Mesh, uses: list[LayerUse]) -> Layout:
    names = uv_maps(mesh)
    sets = {index: name for use in reversed(uses) for index, name in use.uv_sets if _has(mesh, name, 2)}
    if names or sets:
        first = sets.setdefault(0, next(iter(names or sets.values())))
        rest = [name for name in names if name not in sets.values()]
        for index in range(min(max(max(sets) + 1, len(sets) + len(rest)), MAX_UV_SETS)):
            if index not in sets:
                sets[index] = rest.pop(0) if rest else first

    def used(wanted: Iterable[str | None]) -> str | None:
        found = (name or render_colors(mesh) for name in wanted if name is not None)
        return next((name for name in found if _has(mesh, name, 3)), None)

    color, alpha = used(use.color for use in uses), used(use.alpha for use in uses)
    own = render_colors(mesh) if HAS_LEVEL_COLORS in mesh.attributes else mesh.get(LEVEL_COLORS)
    if _has(mesh, own, 3):
        color, alpha = color or own, alpha or own
    elif not uses:
        # With no material to say otherwise, the colours show, as in Blender's glTF export.
        color = alpha = render_colors(mesh)
    return Layout(tuple(sets[index] for index in sorted(sets)), color, alpha)


def own_materials(block: Object) -> dict[int, Material]:
    """Those in the slots that are linked to the object."""
    slots = enumerate(block.material_slots)
    return {index: slot.material for index, slot in slots if slot.link == "OBJECT" and slot.material}


class Layers:
    """Remembers what each material reads, since tracing its nodes is slow. It holds no data-block."""

    def __init__(self, trace: Callable[[Material], LayerUse]) -> None:
        self._trace = trace
        self._uses: dict[int, LayerUse] = {}
        # By mesh, object and slot: the materials that objects put in place of a mesh's.
        self._overrides: dict[int, dict[int, dict[int, int]]] = {}
        self._overridden_meshes: dict[int, int] = {}

    def _key(self, material: Material) -> int:
        original: Block = material.original
        if original.session_uid not in self._uses:
            self._uses[original.session_uid] = self._trace(original)
        return int(original.session_uid)

    def update_material(self, material: Material) -> bool:
        """Says whether it now reads other layers."""
        use = self._trace(material)
        old, self._uses[material.session_uid] = self._uses.get(material.session_uid, use), use
        return use != old

    def update_object(self, block: Object, materials: dict[int, Material]) -> bool:
        """Takes an object's own materials, and says whether they are new to its mesh."""
        key, data = block.session_uid, block.data
        old_mesh = self._overridden_meshes.pop(key, None)
        old = None if old_mesh is None else self._overrides[old_mesh].pop(key)
        if not materials or data is None:
            return old is not None
        new = {slot: self._key(material) for slot, material in materials.items()}
        self._overridden_meshes[key] = data.session_uid
        self._overrides.setdefault(data.session_uid, {})[key] = new
        return (old_mesh, old) != (data.session_uid, new)

    def layouts(self, mesh: Mesh, own: dict[int, Material] | None = None) -> list[Layout]:
        """One for each slot. A result has one object, whose materials are `own`."""
        materials: list[Block] = [*mesh.materials] or [None]
        if own is not None:
            materials = [own.get(slot, material) for slot, material in enumerate(materials)]
        overrides = self._overrides.get(mesh.session_uid, {}) if own is None else {}
        layouts = []
        for slot, material in enumerate(materials):
            keys = [] if material is None else [self._key(material)]
            keys += sorted({slots[slot] for slots in overrides.values() if slot in slots})
            layouts.append(_layout(mesh, [self._uses[key] for key in keys]))
        return layouts
