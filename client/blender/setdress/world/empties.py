"""Below each node that places a terrain, an empty that instances the terrain's collection."""

import bpy
from bpy.types import Collection, Object

from ..blocks import NODES, transform
from ..blocks.adapter import WORLD_MARK, Block
from ..blocks.nodes import holds_local_work
from ..fields import typed
from ..messages import WorldManifest
from ..mirror import Mirror
from .builder import WorldBuilder, is_hidden, matrix_of
from .chunks import NO_TERRAIN

# Stored in saved files.
KEY = "stand-in"
# The objects that place each terrain. The free scatters are below none.
Places = dict[str, list[Object | None]]


def places(mirror: Mirror, manifest: WorldManifest) -> Places:
    found: Places = {terrain["id"]: [] for terrain in manifest["terrains"]}
    for binding in mirror.bindings.values():
        if binding.seen.get("terrain") in found and binding.adapter is NODES and binding.is_present:
            found[typed(binding.seen)["terrain"]].append(binding.block)
    if any(scatter["terrain"] is None for scatter in manifest["scatters"]):
        found[NO_TERRAIN] = [None]
    return found


def _containers(mirror: Mirror) -> dict[Object, set[Collection]]:
    """The collections that each object of the level is in. Blender would search for each one anew."""
    roots: list[Block] = [mirror.scene.collection, *(it.block for it in mirror.prefabs if it.is_present)]
    containers: dict[Object, set[Collection]] = {}
    for collection in {it for root in roots for it in (root, *root.children_recursive) if not it.library}:
        for block in collection.objects:
            containers.setdefault(block, set()).add(collection)
    return containers


def place(builder: WorldBuilder, wanted: Places) -> list[Object]:
    """Gives the empties."""
    mirror, mark = builder.incoming.mirror, builder.prefix + KEY
    containers = _containers(mirror)
    marked = (it for it in containers if it.get(WORLD_MARK) == mark)
    old = {it for it in marked if it.session_uid not in mirror.by_key and not it.library}
    children = [it for it in containers if it.parent in old] if old else []
    for child in children:
        _reparent_to_node(child)
        if binding := mirror.by_key.get(child.session_uid):
            mirror.mark_dirty(binding)
    # Of an empty and its copy, the original sorts first and stays.
    spare = {it.parent: it for it in sorted(old, key=lambda it: it.name, reverse=True)}
    placed = []
    for space, nodes in wanted.items():
        for node in nodes:
            placed.append(block := _terrain_empty(builder, spare.pop(node, None), node, space))
            own = {builder.scene.collection} if node is None else containers.get(node, set())
            builder.has_relinked |= _move(block, containers.get(block, set()), own)
    if gone := [it for it in old.difference(placed) if not holds_local_work(it)]:
        bpy.data.batch_remove(gone)
    builder.has_relinked |= bool(gone or children)
    return placed


def _move(block: Object, old: set[Collection], new: set[Collection]) -> bool:
    for collection in new - old:
        collection.objects.link(block)
    for collection in old - new:
        collection.objects.unlink(block)
    return old != new


def _reparent_to_node(child: Block) -> None:
    """What the artist parents to a terrain belongs to its node, and stays where it is."""
    empty = child.parent
    inverse = empty.matrix_parent_inverse @ empty.matrix_basis if empty.parent else matrix_of(empty)
    inverse @= child.matrix_parent_inverse
    if empty.parent is None:
        child.matrix_basis = inverse @ child.matrix_basis
    child.parent = empty.parent
    child.matrix_parent_inverse = inverse if child.parent else transform.IDENTITY


def _terrain_empty(builder: WorldBuilder, block: Object | None, node: Object | None, space: str) -> Object:
    if block is None:
        name = "Scatter" if node is None else f"{node.name[:48]} (terrain)"
        block = builder.new("objects", KEY, None, name=name)
        block.empty_display_size = 0.01
    builder.assign(
        block, parent=node, hide_select=True, hide_viewport=is_hidden(node), hide_render=is_hidden(node)
    )
    builder.assign(block, instance_type="COLLECTION", instance_collection=builder.get("collections", space))
    builder.assign(
        block, matrix_parent_inverse=transform.aim(node).transposed(), matrix_basis=transform.IDENTITY
    )
    return block
