"""Making a mesh that is good to edit from triangles that are good to draw."""

from collections.abc import Sequence

import numpy as np
from bpy.types import Mesh

from ..geometry import Array, Geometry
from .adapter import Block

# Of the cosine between two normals: about a degree.
SAME_DIRECTION = 0.9998
# Two triangles that fold more than this are no quad.
FLAT_ENOUGH = 0.7


def distinct(rows: Array) -> tuple[Array, Array]:
    """Where each distinct row first is, in order, and every row's number among those."""
    packed = np.ascontiguousarray(rows + np.float32(0))
    keys = packed.view(f"V{packed.itemsize * packed.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse.ravel()]


def _joined(primitives: list[Geometry], name: str, fill: list[float]) -> Array:
    """An attribute of all the primitives' vertices, completed from `fill`."""
    parts = []
    for primitive in primitives:
        part = np.tile(np.array(fill, np.float32), (len(primitive.attributes["POSITION"]), 1))
        if (values := primitive.attributes.get(name)) is not None:
            part[:, : values.shape[1]] = np.nan_to_num(values)
        parts.append(part)
    return np.concatenate(parts)


def to_blender(vectors: Array) -> Array:
    return np.ascontiguousarray(vectors[:, [0, 2, 1]] * np.array([1, -1, 1], np.float32))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30))


def _quads(triangles: Array, positions: Array, welded: Array) -> Array:
    """Which triangles make a quad with the next. Blender splits a quad back into just those two."""
    a, b, c = (positions[triangles[:, corner]] for corner in range(3))
    normals = unit(np.cross(b - a, c - a))
    this, following = triangles[:-1], triangles[1:]
    pairs = (this[:, 0] == following[:, 0]) & (this[:, 2] == following[:, 1])
    pairs &= welded[this[:, 1]] != welded[following[:, 2]]
    pairs &= (normals[:-1] * normals[1:]).sum(axis=1) > FLAT_ENOUGH
    pairs = np.append(pairs, False)
    # In a fan every triangle pairs with the next, so take every other one.
    places = np.arange(len(pairs))
    run_starts = np.maximum.accumulate(np.where(pairs, 0, places + 1))
    return np.asarray(pairs & ((places - run_starts) % 2 == 0))


def _elements(primitives: list[Geometry], width: int) -> tuple[Array, Array]:
    """All the lines or all the triangles, and the primitive that each is from."""
    rows, owners, start = [np.empty((0, width), np.int64)], [np.empty(0, np.int32)], 0
    for index, primitive in enumerate(primitives):
        if primitive.elements.shape[1] == width:
            rows.append(primitive.elements + start)
            owners.append(np.full(len(primitive.elements), index, np.int32))
        start += len(primitive.attributes["POSITION"])
    return np.concatenate(rows), np.concatenate(owners)


def fill(
    mesh: Mesh, primitives: list[Geometry], uv_names: Sequence[str] = (), color_name: str = "Color"
) -> None:
    """Replaces a mesh's geometry. Vertices in one place are welded, so that moving one tears nothing.

    Node trees name layers, so they keep their names.
    """
    mesh.clear_geometry()
    if not any(len(primitive.elements) for primitive in primitives):
        return
    nothing = Geometry(np.empty((0, 1), np.int64), {"POSITION": np.empty((0, 3), np.float32)})
    primitives = [primitive if len(primitive.elements) else nothing for primitive in primitives]
    positions = to_blender(_joined(primitives, "POSITION", [0, 0, 0]))
    first, welded = distinct(positions)
    mesh.vertices.add(len(first))
    stored: Block = mesh.attributes["position"]
    stored.data.foreach_set("vector", positions[first].ravel())

    lines = np.sort(welded[_elements(primitives, 2)[0]], axis=1)
    if len(lines := lines[lines[:, 0] != lines[:, 1]]):
        lines = np.unique(lines, axis=0).astype(np.int32)
        mesh.edges.add(len(lines))
        mesh.edges.foreach_set("vertices", lines.ravel())
    triangles, slots = _elements(primitives, 3)
    proper = (welded[triangles] != np.roll(welded[triangles], 1, axis=1)).all(axis=1)
    if proper.any():
        corners = _add_faces(mesh, triangles[proper], slots[proper], positions, welded)
        _add_layers(mesh, primitives, corners, uv_names, color_name)
        _add_normals(mesh, unit(to_blender(_joined(primitives, "NORMAL", [0, 0, 0]))[corners]))
    mesh.update()


def _add_faces(mesh: Mesh, triangles: Array, slots: Array, positions: Array, welded: Array) -> Array:
    """Gives the unwelded vertex of each corner."""
    quads = _quads(triangles, positions, welded)
    faces = ~np.roll(quads, 1)
    used = np.stack([faces, faces, faces, quads], axis=1)
    corners: Array = np.column_stack([triangles, np.roll(triangles[:, 2], -1)])[used]
    sizes = 3 + quads[faces]
    mesh.loops.add(len(corners))
    mesh.loops.foreach_set("vertex_index", welded[corners].astype(np.int32))
    mesh.polygons.add(len(sizes))
    mesh.polygons.foreach_set("loop_start", (np.cumsum(sizes) - sizes).astype(np.int32))
    if slots.any():
        mesh.polygons.foreach_set("material_index", slots[faces])
    mesh.update(calc_edges=True)
    return corners


def _add_layers(
    mesh: Mesh, primitives: list[Geometry], corners: Array, uv_names: Sequence[str], color_name: str
) -> None:
    present = {name for primitive in primitives for name in primitive.attributes}
    for index in range(8):
        if f"TEXCOORD_{index}" not in present:
            break
        uv = _joined(primitives, f"TEXCOORD_{index}", [0, 0])[corners]
        uv[:, 1] = 1 - uv[:, 1]
        layer = mesh.uv_layers.new(name=uv_names[index] if index < len(uv_names) else uv_name(index))
        layer.uv.foreach_set("vector", uv.ravel())
    if "COLOR_0" in present:
        colors: Block = mesh.color_attributes.new(color_name, "FLOAT_COLOR", "CORNER")
        colors.data.foreach_set("color", _joined(primitives, "COLOR_0", [1, 1, 1, 1])[corners].ravel())
        mesh.color_attributes.active_color_index = mesh.color_attributes.render_color_index = 0


def uv_name(index: int) -> str:
    return f"UVMap.{index:03}" if index else "UVMap"


def _add_normals(mesh: Mesh, wanted: Array) -> None:
    """Custom normals do not follow an edit, so they are the last resort."""
    unspecified, actual = ~wanted.any(axis=1), np.empty_like(wanted)
    for shade in (mesh.shade_flat, mesh.shade_smooth):
        shade()
        mesh.corner_normals.foreach_get("vector", actual.ravel())
        if (unspecified | ((actual * wanted).sum(axis=1) > SAME_DIRECTION)).all():
            return
        wanted = np.where(unspecified[:, None], actual, wanted)
        unspecified[:] = False
    mesh.normals_split_custom_set(wanted.tolist())
