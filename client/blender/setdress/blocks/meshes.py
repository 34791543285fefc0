"""Meshes. Each material slot is one geometry blob."""

import zlib

import bpy
import numpy as np
from bpy.types import Mesh
from numpy.typing import DTypeLike

from .. import geometry
from ..fields import MATERIALS, Blob, Fields, Upload, reference, typed
from ..geometry import Array, Geometry, GeometryError
from . import topology
from .adapter import Adapter, Block, LevelSource, Reading, context
from .properties import PRIVATE

# Why edits to a mesh are not shared: the level's has something that Blender's lacks, and would lose.
FROZEN = PRIVATE + "frozen"
MAX_SLOTS = 32767
KNOWN_ATTRIBUTES = ("POSITION", "NORMAL", "TANGENT", "TEXCOORD_", "COLOR_0")


def _get(items: Block, name: str, width: int, dtype: DTypeLike = np.float32) -> Array:
    values = np.empty((len(items), width), dtype)
    items.foreach_get(name, values.ravel())
    return values


def _to_level(vectors: Array) -> Array:
    return np.asarray(vectors[:, [0, 2, 1]] * np.array([1, 1, -1], np.float32))


def _corner_attributes(mesh: Mesh, vertices: Array) -> dict[str, Array]:
    attributes = {"NORMAL": _to_level(_get(mesh.corner_normals, "vector", 3))}
    for index, layer in enumerate(mesh.uv_layers):
        uv = _get(layer.uv, "vector", 2)
        uv[:, 1] = 1 - uv[:, 1]
        attributes[f"TEXCOORD_{index}"] = uv
    layers = mesh.color_attributes
    if len(layers):
        stored: Block = layers[max(layers.render_color_index, 0)]
        colors = _get(stored.data, "color", 4).clip(0, 1)
        attributes["COLOR_0"] = colors[vertices] if stored.domain == "POINT" else colors
    return attributes


def _positions(mesh: Mesh) -> Array:
    stored = mesh.attributes.get("position")
    return _get(stored.data, "vector", 3) if stored else np.empty((0, 3), np.float32)


def fingerprint(mesh: Mesh) -> str:
    vertices = _get(mesh.loops, "vertex_index", 1, np.int32).ravel()
    arrays = [_positions(mesh), vertices, _get(mesh.polygons, "loop_start", 1, np.int32)]
    if len(vertices):
        attributes = _corner_attributes(mesh, vertices)
        # Normals are computed, and differ in their last bits between machines and after Edit Mode.
        del attributes["NORMAL"]
        arrays += [*attributes.values(), _get(mesh.polygons, "material_index", 1, np.int32)]
        arrays += [_get(mesh.polygons, "use_smooth", 1, bool), _get(mesh.edges, "use_edge_sharp", 1, bool)]
        if mesh.has_custom_normals:
            arrays.append(_custom_normals(mesh))
    else:
        arrays.append(_get(mesh.edges, "vertices", 2, np.int32))
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return f"{len(mesh.vertices)} {len(vertices)} {checksum:08x}"


def _custom_normals(mesh: Mesh) -> Array:
    """As they are stored, where this Blender shows that, and else coarsely."""
    stored = mesh.attributes.get("custom_normal")
    if stored is None:
        return np.asarray(np.rint(_get(mesh.corner_normals, "vector", 3) * 64), np.int8)
    if stored.data_type == "INT16_2D":
        return _get(stored.data, "value", 2, np.int32)
    return _get(stored.data, "vector", 3)


def _primitives(mesh: Mesh) -> list[Geometry]:
    positions = _to_level(_positions(mesh))
    if not len(mesh.polygons):
        edges = _get(mesh.edges, "vertices", 2, np.int32)
        elements = edges if len(edges) else np.arange(len(positions)).reshape(-1, 1)
        return [Geometry(elements, {"POSITION": positions})] if len(positions) else []
    vertices = _get(mesh.loops, "vertex_index", 1, np.int32).ravel()
    attributes = {"POSITION": positions[vertices]} | _corner_attributes(mesh, vertices)
    triangles = _get(mesh.loop_triangles, "loops", 3, np.int32)
    slots = _get(mesh.loop_triangles, "material_index", 1, np.int32).ravel()
    slots = slots.clip(0, max(len(mesh.materials) - 1, 0))
    primitives = []
    for slot in range(slots.max() + 1):
        # An unused slot keeps its number, and glTF has no empty primitive, so it gets a triangle of no size.
        corners = triangles[slots == slot].ravel() if slot in slots else triangles[0, [0, 0, 0]]
        first, numbers = topology.distinct(np.hstack([values[corners] for values in attributes.values()]))
        own = {name: np.nan_to_num(values[corners[first]]) for name, values in attributes.items()}
        primitives.append(Geometry(numbers.reshape(-1, 3), own))
    return primitives


def _why_frozen(primitives: list[Geometry]) -> str:
    names = {name for it in primitives for name in it.attributes if not name.startswith(KNOWN_ATTRIBUTES)}
    widths = {it.elements.shape[1] for it in primitives if len(it.elements)}
    if any(it.has_morph_targets for it in primitives):
        return "its morph targets would be lost"
    if names:
        return f"its {', '.join(sorted(names))} would be lost"
    if len(widths) > 1 or (len(primitives) > 1 and widths and widths != {3}):
        return "its lines or points would be lost"
    return ""


def _has_local_data(mesh: Mesh) -> bool:
    """Whether new geometry would take from the artist what the level has no room for."""
    if not len(mesh.vertices):
        return False
    kept = {"position", "material_index", "sharp_face", "sharp_edge", "custom_normal"}
    kept |= {layer.name for layer in (*mesh.uv_layers, *mesh.color_attributes[:1])}
    return bool(
        mesh.shape_keys
        or any(not layer.is_internal and layer.name not in kept for layer in mesh.attributes)
        or (
            any(user.vertex_groups and user.data == mesh for user in bpy.data.objects)
            and any(vertex.groups for vertex in mesh.vertices)
        )
    )


class Meshes(Adapter):
    kind = "mesh"
    store = "meshes"
    blob_field = "geometry"

    def is_busy(self, block: Mesh) -> bool:
        active = getattr(context().view_layer.objects, "active", None)
        return bool(block.is_editmode or (active and active.mode != "OBJECT" and active.data == block))

    def read(self, block: Mesh, reading: Reading) -> None:
        if self.is_busy(block):
            # Slots and faces change together, so they are sent together, afterwards.
            reading.keep(*reading.previous)
            return
        for index, material in enumerate(block.materials):
            if material is not None:
                reading.refer(f"{MATERIALS}{index}", material, "material")
        if block.shape_keys:
            reading.notes.append("its shape keys are not shared")
        reading.keep("geometry")
        if block.get(FROZEN) and reading.previous:
            reading.notes.append(f"edits to its shape are not shared: {block[FROZEN]}")
        elif reading.deep:
            reading.fields["geometry"] = fingerprint(block)

    def encode(self, block: Mesh) -> list[Upload]:
        return [Upload(geometry.encode(primitive)) for primitive in _primitives(block)]

    def blobs(self, target: Fields) -> list[Blob]:
        return list(typed(target).get("geometry") or ())

    def write(self, block: Mesh, target: Fields, changed: set[str], source: LevelSource) -> None:
        # Slots are never taken away, since objects would lose their own materials in them.
        slots = [int(field.removeprefix(MATERIALS)) for field in changed if field.startswith(MATERIALS)]
        slots = [slot for slot in slots if slot < MAX_SLOTS]
        while len(block.materials) < max([len(self.blobs(target)), *(slot + 1 for slot in slots)]):
            block.materials.append(None)
        for slot in slots:
            block.materials[slot] = source.block(reference(target, f"{MATERIALS}{slot}"))
        if "geometry" not in changed:
            return
        primitives, damage = [], ""
        for hash in self.blobs(target):
            try:
                primitives.append(geometry.decode(source.blob(hash)))
            except GeometryError as error:
                primitives.append(geometry.placeholder())
                damage = f"{error}, so it shows as a placeholder"
        if _has_local_data(block):
            backup = block.copy()
            backup.name, backup.use_fake_user = f"{block.name[:40]} (before update)", True
        if block.shape_keys:
            holder = bpy.data.objects.new("", block)
            holder.shape_key_clear()
            bpy.data.objects.remove(holder)
        topology.fill(block, primitives)
        block.pop(FROZEN, None)
        if why := damage or _why_frozen(primitives):
            block[FROZEN] = why
