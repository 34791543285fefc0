"""Nodes, which are objects."""

import bpy
from bpy.types import Object

from ..fields import COMPONENTS, MATERIALS, Fields, reference
from . import components, constraints, layers, meshes, shapes, transform, vertex_colors
from .adapter import MAIN_SCENE, Adapter, Block, LevelSource, Reading, is_animated

# The field, and kind, of each type's data. An object has room for one, so the first that is set shows.
DATA = {"MESH": "mesh", "LIGHT": "light", "CAMERA": "camera"}
PLACE = {"parent", *transform.FIELDS}
REFERENCES = {"prefab", *DATA.values()}
CONTENT = REFERENCES | shapes.FIELDS
NOT_SHOWN = {"skin": "its skin is not posed here", "parameters": "its material parameters are not shown here"}
# Objects of these types have faces only once Blender has evaluated them.
EVALUATED_TYPES = ("CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD")
# Ways of instancing an object's children.
INSTANCERS = ("VERTS", "FACES")
# These change no geometry.
PHYSICS = ("COLLISION", "DYNAMIC_PAINT")


def data_for(target: Fields, source: LevelSource) -> tuple[str, Block | None]:
    """The type of object that shows a node, and its data if that is shared."""
    if "shape" in target:
        return "MESH", None
    for object_type, field in DATA.items():
        if (data := source.block(reference(target, field))) is not None:
            return object_type, data
    return "EMPTY", None


def is_generated(block: Block) -> bool:
    """Whether Blender computes what it draws, from a source that the level has no room for."""
    if block.type != "MESH":
        return block.type in EVALUATED_TYPES
    is_modified = any(it.show_viewport and it.type not in PHYSICS for it in block.modifiers)
    keys = block.data.shape_keys
    is_computed = is_modified or block.instance_type in INSTANCERS or (keys and len(keys.key_blocks) > 1)
    # A result would lack the level's skin weights.
    return bool(is_computed and not block.data.get(meshes.FROZEN))


def holds_local_work(block: Object) -> bool:
    """Whether an object has things that the level does not, and that removing it would destroy."""
    has_local_data = block.type != "EMPTY" and block.type not in DATA
    has_settings = block.modifiers or block.constraints or block.animation_data
    return bool(has_settings or has_local_data or is_generated(block))


class Nodes(Adapter):
    kind = "node"
    store = "objects"

    def create(self, name: str, target: Fields, source: LevelSource) -> Object:
        data = shapes.new_mesh() if "shape" in target else data_for(target, source)[1]
        return bpy.data.objects.new(name, data)

    def is_busy(self, block: Object) -> bool:
        return bool(block.mode != "OBJECT")

    def fits(self, block: Object, target: Fields, source: LevelSource) -> bool:
        """Whether the object can show the node. Its type is fixed, and a generated one is never replaced."""
        if is_generated(block):
            return True
        wanted = data_for(target, source)[0]
        return bool(wanted == block.type or (wanted == "EMPTY" and block.type not in DATA))

    def read(self, block: Object, reading: Reading) -> None:
        self._read_place(block, reading)
        fields, notes, lookup, parent = reading.fields, reading.notes, reading.lookup, block.parent
        # A hidden node hides all below it, so one that holds shown objects only loses what it draws.
        is_bare = block.session_uid in lookup.disabled_parents
        is_disabled = block.session_uid in lookup.disabled and not is_bare
        is_only_instanced = parent is not None and parent.instance_type in INSTANCERS
        if block.hide_viewport or block.hide_render or is_disabled or is_only_instanced:
            fields["visible"] = False
        self._read_slots(block, reading)
        components.read(block, reading)
        if is_bare:
            return
        self._read_content(block, reading)
        for field, value in reading.seen.items():
            if field in NOT_SHOWN:
                notes.append(NOT_SHOWN[field])
            elif field in REFERENCES and value and field not in fields:
                notes.append(f"its {field} is not shown here")

    def _read_content(self, block: Block, reading: Reading) -> None:
        object_type, notes, generated = block.type, reading.notes, is_generated(block)
        result = reading.lookup.result_of(block, generated)
        if generated and (result is None or result.content is None):
            reading.keep(*CONTENT)
        elif generated and result is not None:
            reading.fields |= result.content or {}
            notes += filter(None, [result.note])
        elif shapes.is_shape(block.data):
            shapes.read(block.data, reading)
            # A shape keeps the mesh that it is drawn in place of, but not its own last result.
            if result is not None and any(
                it.id == reading.fields.get("mesh") for it in result.outputs.values()
            ):
                del reading.fields["mesh"]
        elif field := DATA.get(object_type):
            reading.refer(field, block.data, field)
            if object_type == "MESH" and block.modifiers and (why := block.data.get(meshes.FROZEN)):
                notes.append(f"its modifiers are not shared: {why}")
        elif object_type != "EMPTY":
            notes.append(f"it is shared as an empty, since the level has no {object_type.lower()}")
        if object_type in ("CURVES", "POINTCLOUD"):
            notes.append("its hair or points are shared only as far as geometry nodes give them faces")
        if block.instance_type == "COLLECTION" and block.instance_collection:
            reading.refer("prefab", block.instance_collection, "prefab")

    def _read_place(self, block: Object, reading: Reading) -> None:
        lookup, parent = reading.lookup, block.parent
        container = lookup.container_of(block) or MAIN_SCENE
        shares_parent = parent is not None and lookup.container_of(parent) == container
        origin = None
        if parent is not None and shares_parent:
            reading.fields["parent"] = lookup.id_of(parent, "node")
        elif container != MAIN_SCENE:
            reading.fields["parent"], origin = container, lookup.collection_of(container).instance_offset
        fields, sheared = transform.read(block, shares_parent, origin)
        is_constrained = constraints.has_any(block)
        if is_constrained:
            lookup.has_constraints = True
            result = constraints.read(block, lookup.scene, parent if shares_parent else None, origin)
            last = {name: reading.previous[name] for name in transform.FIELDS if name in reading.previous}
            fields, sheared = result or (last or fields, False)
        reading.fields |= fields
        if sheared:
            reading.notes.append("the shear from its parent is not shared")
        if is_animated(block) or (is_constrained and constraints.follows_animation(block)):
            reading.notes.append("it is animated, so neither the animation nor its moves are shared")
            if reading.previous.get("parent") == reading.fields.get("parent"):
                reading.keep(*transform.FIELDS)

    def _read_slots(self, block: Object, reading: Reading) -> None:
        data: Block = block.data
        if data is None:
            return
        materials = layers.own_materials(block)
        if reading.lookup.layers.update_object(block, materials) and block.type == "MESH":
            reading.lookup.look_again(data, deep=len(data.color_attributes) > 0 or len(data.uv_layers) > 1)
        if materials:
            vertex_colors.request(data, materials.values(), reading.lookup)
        if shapes.is_shape(data):
            materials = {index: it.material for index, it in enumerate(block.material_slots) if it.material}
        for index, material in materials.items():
            reading.refer(f"{MATERIALS}{index}", material, "material")

    def write(self, block: Object, target: Fields, changed: set[str], source: LevelSource) -> None:
        is_new = "kind" in changed
        if changed & CONTENT and not is_generated(block):
            self._write_data(block, target, changed, source)
            prefab = source.block(reference(target, "prefab"))
            if block.type == "EMPTY" and (prefab is not None or block.instance_collection):
                block.instance_type = "NONE" if prefab is None else "COLLECTION"
                block.instance_collection = prefab
        if "visible" in changed:
            block.hide_viewport = block.hide_render = target.get("visible") is False
        if any(field.startswith(COMPONENTS) for field in changed):
            components.store(block, target)
        overridden = [field for field in changed if field.startswith(MATERIALS)]
        if overridden or (changed & CONTENT and not is_new):
            for index, slot in enumerate(block.material_slots):
                material = source.block(reference(target, f"{MATERIALS}{index}"))
                slot.link = "DATA" if material is None else "OBJECT"
                if material is not None:
                    slot.material = material
        if changed & PLACE:
            self._write_place(block, target, changed, source)

    def _write_data(self, block: Object, target: Fields, changed: set[str], source: LevelSource) -> None:
        old: Block = block.data
        is_reshaped = "shape" in target and not changed.isdisjoint(shapes.FIELDS)
        data = shapes.mesh_for(target, source) if is_reshaped else data_for(target, source)[1]
        if data is not None and old != data:
            block.data = data
            if shapes.is_shape(old):
                shapes.retire(old)

    def _write_place(self, block: Object, target: Fields, changed: set[str], source: LevelSource) -> None:
        is_new = "kind" in changed
        holder = source.block(reference(target, "parent"))
        parent = holder if isinstance(holder, bpy.types.Object) else None
        origin = holder.instance_offset if holder is not None and parent is None else None
        if "parent" not in changed and constraints.has_any(block):
            constraints.write(block, source.scene, target, changed & PLACE, origin)
            return
        if block.parent != parent:
            # Nodes that swap places are written one by one, and Blender refuses the passing cycle.
            ancestor = None if is_new else parent
            while ancestor is not None and ancestor.parent != block:
                ancestor = ancestor.parent
            if ancestor is not None:
                source.detach(ancestor)
            block.parent = parent
        if not is_new:
            block.parent_type = "OBJECT"
        transform.write(block, target, origin, is_new)
