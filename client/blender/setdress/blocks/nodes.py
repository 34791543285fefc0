"""Nodes, which are objects."""

import bpy
from bpy.types import Object

from ..fields import MATERIALS, Fields, reference
from . import shapes, transform
from .adapter import MAIN_SCENE, Adapter, Block, LevelSource, Reading, is_animated

# The field, and kind, of each type's data. An object has room for one, so the first that is set shows.
DATA = {"MESH": "mesh", "LIGHT": "light", "CAMERA": "camera"}
PLACE = {"parent", *transform.FIELDS}
REFERENCES = {"prefab", *DATA.values()}
CONTENT = REFERENCES | shapes.FIELDS
NOT_SHOWN = {"skin": "its skin is not posed here", "parameters": "its material parameters are not shown here"}


def data_for(target: Fields, source: LevelSource) -> tuple[str, Block | None]:
    """The type of object that shows a node, and its data if that is shared."""
    if "shape" in target:
        return "MESH", None
    for object_type, field in DATA.items():
        if (data := source.block(reference(target, field))) is not None:
            return object_type, data
    return "EMPTY", None


def holds_local_work(block: Object) -> bool:
    """Whether an object has things that the level does not, and that removing it would destroy."""
    has_local_data = block.type != "EMPTY" and block.type not in DATA
    return bool(block.modifiers or block.constraints or block.animation_data or has_local_data)


class Nodes(Adapter):
    kind = "node"
    store = "objects"

    def create(self, name: str, target: Fields, source: LevelSource) -> Object:
        data = shapes.new_mesh() if "shape" in target else data_for(target, source)[1]
        return bpy.data.objects.new(name, data)

    def is_busy(self, block: Object) -> bool:
        return bool(block.mode != "OBJECT")

    def fits(self, block: Object, target: Fields, source: LevelSource) -> bool:
        """Whether the object can show the node. Its type is fixed."""
        wanted = data_for(target, source)[0]
        return bool(wanted == block.type or (wanted == "EMPTY" and block.type not in DATA))

    def read(self, block: Object, reading: Reading) -> None:
        self._read_place(block, reading)
        fields, notes, object_type = reading.fields, reading.notes, block.type
        if block.hide_viewport or block.hide_render:
            fields["visible"] = False
        if shapes.is_shape(block.data):
            shapes.read(block.data, reading)
        elif field := DATA.get(object_type):
            reading.refer(field, block.data, field)
        elif object_type != "EMPTY":
            notes.append(f"a {object_type.lower()} is shared as an empty; convert it to a mesh")
        if (instancing := block.instance_type) == "COLLECTION" and block.instance_collection:
            reading.refer("prefab", block.instance_collection, "prefab")
        elif instancing in ("VERTS", "FACES"):
            notes.append("its instances are not shared; make them real")
        if object_type == "MESH":
            self._read_slots(block, reading)
        for what in ("modifiers", "constraints"):
            if getattr(block, what):
                notes.append(f"its {what} are not shared; apply them to share the result")
        for field, value in reading.seen.items():
            if field in NOT_SHOWN:
                notes.append(NOT_SHOWN[field])
            elif field in REFERENCES and value and field not in fields:
                notes.append(f"its {field} is not shown here")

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
        reading.fields |= fields
        if sheared:
            reading.notes.append("the shear from its parent is not shared")
        if is_animated(block):
            reading.notes.append("it is animated, so neither the animation nor its moves are shared")
            if reading.previous.get("parent") == reading.fields.get("parent"):
                reading.keep(*transform.FIELDS)

    def _read_slots(self, block: Object, reading: Reading) -> None:
        slots, is_shape = block.material_slots, shapes.is_shape(block.data)
        for index, slot in enumerate(slots):
            if (slot.link == "OBJECT" or is_shape) and slot.material:
                reading.refer(f"{MATERIALS}{index}", slot.material, "material")

    def write(self, block: Object, target: Fields, changed: set[str], source: LevelSource) -> None:
        is_new = "kind" in changed
        if changed & CONTENT:
            self._write_data(block, target, changed, source)
            prefab = source.block(reference(target, "prefab"))
            if block.type == "EMPTY" and (prefab is not None or block.instance_collection):
                block.instance_type = "NONE" if prefab is None else "COLLECTION"
                block.instance_collection = prefab
        if changed & PLACE:
            self._write_place(block, target, source, is_new)
        if "visible" in changed:
            block.hide_viewport = block.hide_render = target.get("visible") is False
        overridden = [field for field in changed if field.startswith(MATERIALS)]
        if block.type == "MESH" and (overridden or (changed & CONTENT and not is_new)):
            for index, slot in enumerate(block.material_slots):
                material = source.block(reference(target, f"{MATERIALS}{index}"))
                slot.link = "DATA" if material is None else "OBJECT"
                if material is not None:
                    slot.material = material

    def _write_data(self, block: Object, target: Fields, changed: set[str], source: LevelSource) -> None:
        old: Block = block.data
        is_reshaped = "shape" in target and not changed.isdisjoint(shapes.FIELDS)
        data = shapes.mesh_for(target, source) if is_reshaped else data_for(target, source)[1]
        if data is not None and old != data:
            block.data = data
            if shapes.is_shape(old):
                shapes.retire(old)

    def _write_place(self, block: Object, target: Fields, source: LevelSource, is_new: bool) -> None:
        holder = source.block(reference(target, "parent"))
        parent = holder if isinstance(holder, bpy.types.Object) else None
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
        origin = holder.instance_offset if holder is not None and parent is None else None
        transform.write(block, target, origin, is_new)
