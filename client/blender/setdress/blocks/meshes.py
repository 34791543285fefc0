"""Meshes. Each material slot is one geometry blob."""

import hashlib
import zlib

import bpy
import numpy as np
from bpy.types import Mesh

from .. import geometry
from ..fields import GENERATED_BY, MATERIALS, Blob, Fields, Upload, reference, typed
from ..geometry import Array, Geometry, GeometryError
from . import layers, topology, vertex_colors
from .adapter import Adapter, BindingLookup, LevelSource, Reading, array_of, context
from .layers import LEVEL_COLORS, Layout
from .properties import PRIVATE

# Why edits to a mesh are not shared: the level's has something that Blender's lacks, and would lose.
FROZEN = PRIVATE + "frozen"
# The name of the copy that has what new geometry has taken from it.
BACKUP = PRIVATE + "backup"
MAX_SLOTS = 32767
UV_NOISE = 1e-6
KNOWN_ATTRIBUTES = ("POSITION", "NORMAL", "TANGENT", "TEXCOORD_", "COLOR_0")


def _to_level(vectors: Array) -> Array:
    return np.asarray(vectors[:, [0, 2, 1]] * np.array([1, 1, -1], np.float32))


def _corner_attributes(mesh: Mesh, vertices: Array, layout: Layout) -> dict[str, Array]:
    """UV sets and colours."""
    attributes = {}
    for index, name in enumerate(layout.uv_maps):
        uv = layers.corner_values(mesh, name, vertices)[:, :2]
        uv[:, 1] = 1 - uv[:, 1]
        attributes[f"TEXCOORD_{index}"] = uv
    if layout.color or layout.alpha:
        colors = np.ones((len(vertices), 4), np.float32)
        for layer, channels in ((layout.color, slice(0, 3)), (layout.alpha, slice(3, 4))):
            if layer and (values := layers.corner_values(mesh, layer, vertices)[:, channels]).size:
                colors[:, channels] = values
        attributes["COLOR_0"] = colors.clip(0, 1)
    return attributes


def _positions(mesh: Mesh) -> Array:
    stored = mesh.attributes.get("position")
    return array_of(stored.data, "vector", 3) if stored else np.empty((0, 3), np.float32)


def _content(mesh: Mesh, layouts: list[Layout]) -> list[Array]:
    vertices = array_of(mesh.loops, "vertex_index", 1, np.int32).ravel()
    arrays = [_positions(mesh), vertices, array_of(mesh.polygons, "loop_start", 1, np.int32)]
    if len(vertices):
        distinct = list(dict.fromkeys(layouts))
        for layout in distinct:
            arrays += _corner_attributes(mesh, vertices, layout).values()
        if len(distinct) > 1:
            arrays.append(np.array([distinct.index(layout) for layout in layouts], np.int32))
        arrays.append(array_of(mesh.polygons, "material_index", 1, np.int32))
        # Normals are computed, and differ in their last bits between machines and after Edit Mode.
        arrays += [
            array_of(mesh.polygons, "use_smooth", 1, bool),
            array_of(mesh.edges, "use_edge_sharp", 1, bool),
        ]
        if mesh.has_custom_normals:
            arrays.append(_custom_normals(mesh))
    else:
        arrays.append(array_of(mesh.edges, "vertices", 2, np.int32))
    return [np.ascontiguousarray(array) for array in arrays]


def fingerprint(mesh: Mesh, layouts: list[Layout]) -> str:
    """Tells a mesh from its earlier self. Saved files hold these, so they must stay as they are."""
    checksum = 0
    for array in _content(mesh, layouts):
        checksum = zlib.crc32(array.data, checksum)
    return f"{len(mesh.vertices)} {len(mesh.loops)} {checksum:08x}"


def digest(mesh: Mesh, layouts: list[Layout]) -> str:
    """Tells it from every other mesh too, by `is_same_digest`.

    Modifiers such as Bevel give UVs that differ in their last bits each time, so those are not hashed.
    A few sums of them, with scattered weights, follow the hash and how much rounding can add to each.
    """
    without_uvs = [layout._replace(uv_maps=()) for layout in layouts]
    hash = hashlib.blake2b(repr([len(it.uv_maps) for it in layouts]).encode(), digest_size=16)
    for array in _content(mesh, without_uvs):
        hash.update(repr(array.shape).encode() + array.tobytes())
    distinct = list(dict.fromkeys(layout.uv_maps for layout in layouts))
    hash.update(bytes(distinct.index(layout.uv_maps) % 256 for layout in layouts))
    vertices = array_of(mesh.loops, "vertex_index", 1, np.int32).ravel()
    maps = [layers.corner_values(mesh, name, vertices).ravel() for names in distinct for name in names]
    uvs = np.nan_to_num(np.concatenate([np.zeros(1), *maps]))
    steps = np.arange(len(uvs), dtype=np.float64)
    sums = [float((np.cos(steps * steps * turn) * uvs).sum()) for turn in (0.7, 1.3, 2.9)]
    noise = UV_NOISE * len(uvs) ** 0.5 * max(float(np.abs(uvs).max()), 1)
    return " ".join([hash.hexdigest(), *map(repr, (noise, *sums))])


def is_same_digest(first: str, second: str) -> bool:
    (hash, *numbers), (other_hash, *others) = first.split(" "), second.split(" ")
    pairs = zip(numbers[1:], others[1:], strict=False)
    return hash == other_hash and all(
        abs(float(one) - float(other)) <= float(numbers[0]) for one, other in pairs
    )


def _custom_normals(mesh: Mesh) -> Array:
    """As they are stored, where this Blender shows that, and else coarsely."""
    stored = mesh.attributes.get("custom_normal")
    if stored is None:
        return np.asarray(np.rint(array_of(mesh.corner_normals, "vector", 3) * 64), np.int8)
    if stored.data_type == "INT16_2D":
        return array_of(stored.data, "value", 2, np.int32)
    return array_of(stored.data, "vector", 3)


def _primitives(mesh: Mesh, layouts: list[Layout]) -> list[Geometry]:
    positions = _to_level(_positions(mesh))
    if not len(mesh.polygons):
        edges = array_of(mesh.edges, "vertices", 2, np.int32)
        elements = edges if len(edges) else np.arange(len(positions)).reshape(-1, 1)
        return [Geometry(elements, {"POSITION": positions})] if len(positions) else []
    vertices = array_of(mesh.loops, "vertex_index", 1, np.int32).ravel()
    shape = {"POSITION": positions[vertices], "NORMAL": _to_level(array_of(mesh.corner_normals, "vector", 3))}
    laid_out = {layout: shape | _corner_attributes(mesh, vertices, layout) for layout in set(layouts)}
    triangles = array_of(mesh.loop_triangles, "loops", 3, np.int32)
    slots = array_of(mesh.loop_triangles, "material_index", 1, np.int32).ravel()
    slots = slots.clip(0, len(layouts) - 1)
    primitives = []
    for slot in range(slots.max() + 1):
        attributes = laid_out[layouts[slot]]
        # An unused slot keeps its number, and glTF has no empty primitive, so it gets a triangle of no size.
        corners = triangles[slots == slot].ravel() if slot in slots else triangles[0, [0, 0, 0]]
        first, numbers = topology.distinct(np.hstack([values[corners] for values in attributes.values()]))
        own = {name: np.nan_to_num(values[corners[first]]) for name, values in attributes.items()}
        primitives.append(Geometry(numbers.reshape(-1, 3), own))
    return primitives


def encode(mesh: Mesh, layouts: list[Layout]) -> list[Upload]:
    return [Upload(geometry.encode(primitive)) for primitive in _primitives(mesh, layouts)]


def _restore_uv_order(mesh: Mesh, primitives: list[Geometry], layouts: list[Layout]) -> None:
    """Takes back what a slot's layout does, so that each UV map keeps its name."""
    names = layers.uv_maps(mesh)
    for primitive, layout in zip(primitives, layouts, strict=False):
        sets = [f"TEXCOORD_{index}" for index in range(len(layout.uv_maps))]
        if layout.uv_maps != names and all(it in primitive.attributes for it in sets):
            by_name = dict(zip(layout.uv_maps, map(primitive.attributes.pop, sets), strict=True))
            primitive.attributes |= {
                f"TEXCOORD_{at}": by_name[it] for at, it in enumerate(names) if it in by_name
            }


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


def _has_local_data(mesh: Mesh, colors: str | None) -> bool:
    """Whether new geometry would take from the artist what the level has no room for."""
    if not len(mesh.vertices):
        return False
    kept = {"position", "material_index", "sharp_face", "sharp_edge", "custom_normal"}
    kept |= {*layers.uv_maps(mesh), colors or ""}
    return bool(
        mesh.shape_keys
        or any(not layer.is_internal and layer.name not in kept for layer in mesh.attributes)
        or (
            any(user.vertex_groups and user.data == mesh for user in bpy.data.objects)
            and any(vertex.groups for vertex in mesh.vertices)
        )
    )


def _move_new_materials_to_objects(mesh: Mesh, reading: Reading) -> None:
    """A result's slots come from its source. An object's own material reaches the artist who has that."""
    lookup = reading.lookup
    for index, material in enumerate(mesh.materials):
        own, last = (
            lookup.block_of(it.get(f"{MATERIALS}{index}")) for it in (reading.seen, reading.previous)
        )
        if material is None or material in (own, last) or not reading.previous:
            continue
        for user in (it for it in bpy.data.objects if it.data == mesh and not it.library):
            if (slot := user.material_slots[index]).link == "DATA":
                slot.link, slot.material = "OBJECT", material
                lookup.look_again(user, deep=False)
        mesh.materials[index] = own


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
            if "library" in reading.seen:
                reading.notes.append("it is linked from another level, so your edit will wait as a conflict")
            elif maker := reading.seen.get(GENERATED_BY):
                reading.notes.append(f"it is generated by {maker}, so your edit will wait as a conflict")
            return
        if GENERATED_BY in reading.seen:
            _move_new_materials_to_objects(block, reading)
        for index, material in enumerate(block.materials):
            if material is not None:
                reading.refer(f"{MATERIALS}{index}", material, "material")
        vertex_colors.switch(block, reading)
        vertex_colors.request(block, block.materials, reading.lookup)
        if isinstance(backup := block.get(BACKUP), str) and backup in bpy.data.meshes:
            reading.notes.append(
                f"a colleague has reshaped it, and what only you had is in the mesh {backup}"
            )
        reading.keep("geometry")
        if block.get(FROZEN) and reading.previous:
            reading.notes.append(f"edits to its shape are not shared: {block[FROZEN]}")
        elif reading.deep:
            reading.fields["geometry"] = fingerprint(block, reading.lookup.layers.layouts(block))
            # The UV set that a name stands for depends on the meshes.
            for material in filter(None, block.materials if len(block.uv_layers) > 1 else ()):
                reading.lookup.look_again(material, deep=False)

    def encode(self, block: Mesh, lookup: BindingLookup) -> list[Upload]:
        return encode(block, lookup.layers.layouts(block))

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
        layouts = source.layers.layouts(block) if len(block.vertices) else []
        colors = next(filter(None, (it.color or it.alpha for it in layouts)), None)
        _restore_uv_order(block, primitives, layouts)
        if _has_local_data(block, colors):
            backup = block.copy()
            backup.name, backup.use_fake_user = f"{block.name[:40]} (before update)", True
            block[BACKUP] = backup.name
        if block.shape_keys:
            holder = bpy.data.objects.new("", block)
            holder.shape_key_clear()
            bpy.data.objects.remove(holder)
        topology.fill(block, primitives, layers.uv_maps(block), colors or "Color")
        block.pop(LEVEL_COLORS, None)
        if arrived := layers.render_colors(block):
            block[LEVEL_COLORS] = arrived
        block.pop(FROZEN, None)
        if why := damage or _why_frozen(primitives):
            block[FROZEN] = why
