"""One look at the data-blocks that show the world, which puts right whatever differs.

The chunks of a terrain and of its scatters are objects in a collection that is in no scene, so they
cannot be selected. Whatever the artist has taken hold of all the same is left to them, still marked,
and another is made. So nothing that they use is ever removed or overwritten.
"""

import itertools
from collections.abc import Iterator, Sequence

import bpy
from bpy.types import Collection, Material, Object
from mathutils import Matrix

from ..blocks.adapter import WORLD_MARK, Block
from ..blocks.properties import STAMP
from ..fields import reference, typed
from ..incoming import Incoming
from . import node_trees
from .chunks import SIGNATURE, Chunk, Group
from .node_trees import Layer

STORES = ("materials", "node_groups", "collections")
# The colour of a terrain with no layers, and of a layer with no material.
DEFAULT_COLOR = [0.35, 0.35, 0.33, 1.0]
TILING = 4.0
MAX_PREFAB_MESHES = 64
# Blender's menus leave out a name that starts with a full stop.
NAME = ".Setdress scenery"


def matrix_of(block: Object) -> Matrix:
    """`matrix_world` is out of date in a collection that is excluded."""
    matrix = block.matrix_basis.copy()
    while block.parent is not None:
        matrix, block = block.parent.matrix_basis @ block.matrix_parent_inverse @ matrix, block.parent
    return matrix


def is_hidden(block: Object | None) -> bool:
    while block is not None and not (block.hide_viewport or block.hide_render):
        block = block.parent
    return block is not None


def _prefab_meshes(prefab: Collection, outer: Matrix) -> Iterator[tuple[Block, Matrix, list[Block | None]]]:
    """Each mesh of a prefab, with its place and its object's own materials."""
    for block in prefab.all_objects:
        if block.get(WORLD_MARK) or is_hidden(block):
            continue
        matrix = outer @ Matrix.Translation(-prefab.instance_offset) @ matrix_of(block)
        if block.type == "MESH":
            yield (
                block.data,
                matrix,
                [it.material if it.link == "OBJECT" else None for it in block.material_slots],
            )
        elif block.instance_type == "COLLECTION" and block.instance_collection:
            yield from _prefab_meshes(block.instance_collection, matrix)


def _signature(value: object) -> str:
    if isinstance(value, (list, tuple, Matrix)):
        return " ".join(map(_signature, value))
    # A name outlasts the session, and the stamp tells it from a later one of that name.
    return f"{value.name_full} {value.get(STAMP)}" if isinstance(value, bpy.types.ID) else repr(value)


class WorldBuilder:
    def __init__(self, incoming: Incoming, owner: str) -> None:
        self.incoming, self.scene = incoming, incoming.scene
        # Marks start with this, since another scene may keep the terrain of a level that it has left.
        self.prefix = f"{owner} "
        self.has_relinked = False
        taken = {it.session_uid for scene in bpy.data.scenes for it in scene.collection.children_recursive}
        self._owned = [block for store in STORES for block in getattr(bpy.data, store) if self.owns(block)]
        self._found = {it[WORLD_MARK]: it for it in self._owned[::-1] if it.session_uid not in taken}
        self._used = set[int]()
        self._members: dict[str, dict[str, list[Block]]] = {}

    def owns(self, block: Block) -> bool:
        return str(block.get(WORLD_MARK)).startswith(self.prefix) and block.library is None

    def new(self, store: str, key: str, *arguments: object, name: str = NAME) -> Block:
        block = getattr(bpy.data, store).new(name, *arguments)
        block[WORLD_MARK], self.has_relinked = self.prefix + key, True
        return block

    def get(self, store: str, key: str, *arguments: object) -> Block:
        if self.prefix + key not in self._found:
            self._found[self.prefix + key] = self.new(store, key, *arguments)
        block = self._found[self.prefix + key]
        self._used.add(block.session_uid)
        return block

    def assign(self, block: Block, **values: object) -> None:
        """Even writing the value that is there has Blender evaluate it again."""
        for name, value in values.items():
            if getattr(block, name) != value:
                setattr(block, name, value)
                self.has_relinked = True

    def _is_outdated(self, block: Block, *inputs: object) -> bool:
        """Whether it was made from other inputs. The caller then makes it from these."""
        signature = _signature(inputs)
        if block.get(SIGNATURE) == signature:
            return False
        block[SIGNATURE], self.has_relinked = signature, True
        return True

    def _discard(self, collection: Collection, objects: list[Object]) -> None:
        for block in objects:
            collection.objects.unlink(block)
        self.has_relinked |= bool(objects)
        if spent := [it for it in objects if it.get(WORLD_MARK) and not it.users]:
            meshes = {it.data for it in spent if it.data and it.data.get(WORLD_MARK) and it.data.users == 1}
            bpy.data.batch_remove([*spent, *meshes])

    # What the chunks are drawn with.

    def _layer(self, id: str | None) -> Layer:
        layer = self.incoming.fields(id)
        material = self.incoming.fields(reference(layer, "material"))
        color = typed(material).get("base_color", [1.0] * 4) if material else DEFAULT_COLOR
        image = self.incoming.block(reference(material, "base_color_texture"))
        return Layer(color, typed(material).get("roughness", 1.0), image, typed(layer).get("tiling", TILING))

    def _materials(self, id: str, layer_ids: Sequence[str | None]) -> list[Material]:
        layers = [self._layer(it) for it in layer_ids or [None]]
        tree = self.get("node_groups", f"{id} layers", "ShaderNodeTree")
        shown = [node.image for node in tree.nodes if node.type == "TEX_IMAGE"]
        if self._is_outdated(tree, layers) or None in shown:
            node_trees.blend(tree, layers)
        materials = [self.get("materials", f"{id} layer {index}") for index in range(len(layers))]
        for material, layer in zip(materials, layers, strict=True):
            if self._is_outdated(material, tree, layer) or not tree.users:
                node_trees.surface(material, tree, layer)
        return materials

    def _source(self, id: str) -> Block:
        """Objects of its own, so that even Make Instances Real gives nothing to share."""
        collection, source = self.get("collections", f"{id} source"), self.incoming.block(id)
        if isinstance(source, bpy.types.Collection):
            meshes = list(itertools.islice(_prefab_meshes(source, Matrix()), MAX_PREFAB_MESHES))
        else:
            meshes = [] if source is None else [(source, Matrix(), [])]
        if self._is_outdated(collection, meshes) or len(collection.objects) != len(meshes):
            self._discard(collection, collection.objects[:])
            for mesh, matrix, materials in meshes:
                block = self.new("objects", "drawing", mesh)
                block.matrix_basis = matrix
                for slot, material in zip(block.material_slots, materials, strict=False):
                    if material is not None:
                        slot.link, slot.material = "OBJECT", material
                collection.objects.link(block)
        return collection

    def _instancer(self, id: str, source_ids: list[str]) -> Block:
        sources = [self._source(it) for it in source_ids]
        tree = self.get("node_groups", f"{id} instancer", "GeometryNodeTree")
        if self._is_outdated(tree, source_ids, sources) or not all(it.users for it in sources):
            node_trees.instancer(tree, sources)
        return tree

    # The chunks.

    def _members_of(self, space: str, id: str) -> list[Block]:
        """Takes a group's objects from those of its collection that have yet to be claimed."""
        if space not in self._members:
            members = self._members[space] = {}
            for block in self.get("collections", space).objects:
                is_ours = block.users == 1 and block.data and block.data.users == 1
                members.setdefault(block.get(WORLD_MARK, "") if is_ours else "", []).append(block)
        return self._members[space].pop(self.prefix + id, [])

    def arrange(self, group: Group) -> list[tuple[Block, Chunk]]:
        """Gives each chunk a mesh, and lists those to fill. Until then a mesh shows what it did."""
        id, collection = group.id, self.get("collections", group.space)
        lacking = {chunk.signature: chunk for chunk in group.chunks}
        objects, spare = list[Block](), list[Block]()
        for block in self._members_of(group.space, id):
            (objects if lacking.pop(block.data.get(SIGNATURE), None) else spare).append(block)
        self._discard(collection, spare[len(lacking) :])
        del spare[len(lacking) :]
        while len(spare) < len(lacking):
            name = f"{NAME} {id[:8]} {len(objects) + len(spare):04}"
            spare.append(self.new("objects", id, self.new("meshes", id, name=name), name=name))
            collection.objects.link(spare[-1])
        if id == group.space:
            self._assign_materials(objects + spare, self._materials(id, group.uses))
        else:
            tree = self._instancer(id, group.uses)
            for block in objects + spare:
                modifier = block.modifiers.get("Instances") or block.modifiers.new("Instances", "NODES")
                self.assign(modifier, node_group=tree)
        return [(block.data, chunk) for block, chunk in zip(spare, lacking.values(), strict=True)]

    def _assign_materials(self, tiles: list[Block], materials: list[Material]) -> None:
        for slots in (block.data.materials for block in tiles):
            if slots[:] != materials:
                # Clearing them all would take the triangles' slot numbers too.
                while len(slots) > len(materials):
                    slots.pop()
                for index, material in enumerate(materials):
                    if index < len(slots):
                        slots[index] = material
                    else:
                        slots.append(material)
                self.has_relinked = True

    def clear_unused(self) -> None:
        for space, members in self._members.items():
            self._discard(self.get("collections", space), list(itertools.chain(*members.values())))
        unused = [block for block in self._owned if block.session_uid not in self._used]
        while free := [block for block in unused if not block.users]:
            unused = [block for block in unused if block.users]
            for block in free:
                if isinstance(block, bpy.types.Collection):
                    self._discard(block, block.objects[:])
            bpy.data.batch_remove(free)
            self.has_relinked = True
