"""Stand-ins: below each node that places a terrain, an empty that instances the terrain's collection."""

import bpy

from ..blocks import NODES, transform
from ..blocks.adapter import SCENERY, Block
from ..blocks.nodes import holds_local_work
from ..fields import Json
from ..mirror import Mirror
from .pieces import FREE
from .stage import Stage, is_hidden, matrix_of

KEY = "stand-in"
# The objects that place each terrain. The free scatters are below none.
Places = dict[str, list[Block | None]]


def places(mirror: Mirror, manifest: Json) -> Places:
    found: Places = {terrain["id"]: [] for terrain in manifest["terrains"]}
    for binding in mirror.bindings.values():
        if binding.seen.get("terrain") in found and binding.adapter is NODES and binding.is_present:
            found[binding.seen["terrain"]].append(binding.block)
    return found | ({FREE: [None]} if any(it["terrain"] is None for it in manifest["scatters"]) else {})


def _homes(mirror: Mirror) -> dict[Block, set[Block]]:
    """The collections that each object of the level is in. Blender would search for each one anew."""
    roots: list[Block] = [mirror.scene.collection, *(it.block for it in mirror.prefabs if it.is_present)]
    homes: dict[Block, set[Block]] = {}
    for collection in {it for root in roots for it in (root, *root.children_recursive) if not it.library}:
        for block in collection.objects:
            homes.setdefault(block, set()).add(collection)
    return homes


def place(stage: Stage, wanted: Places) -> list[Block]:
    """Gives the stand-ins."""
    mirror, mark = stage.incoming.mirror, stage.prefix + KEY
    homes = _homes(mirror)
    marked = (it for it in homes if it.get(SCENERY) == mark)
    old = {it for it in marked if it.session_uid not in mirror.by_key and not it.library}
    guests = [it for it in homes if it.parent in old] if old else []
    for guest in guests:
        _hand_over(guest)
        if binding := mirror.by_key.get(guest.session_uid):
            mirror.touch(binding)
    # Of a stand-in and its copy, the original sorts first and stays.
    spare = {it.parent: it for it in sorted(old, key=lambda it: it.name, reverse=True)}
    stand_ins = []
    for space, nodes in wanted.items():
        for node in nodes:
            stand_ins.append(block := _stand_in(stage, spare.pop(node, None), node, space))
            own = {stage.scene.collection} if node is None else homes.get(node, set())
            stage.has_relinked |= _move(block, homes.get(block, set()), own)
    if gone := [it for it in old.difference(stand_ins) if not holds_local_work(it)]:
        bpy.data.batch_remove(gone)
    stage.has_relinked |= bool(gone or guests)
    return stand_ins


def _move(block: Block, old: set[Block], new: set[Block]) -> bool:
    for collection in new - old:
        collection.objects.link(block)
    for collection in old - new:
        collection.objects.unlink(block)
    return old != new


def _hand_over(guest: Block) -> None:
    """What the artist parents to a terrain belongs to its node, and stays where it is."""
    stand_in = guest.parent
    inverse = (
        stand_in.matrix_parent_inverse @ stand_in.matrix_basis if stand_in.parent else matrix_of(stand_in)
    )
    inverse @= guest.matrix_parent_inverse
    if stand_in.parent is None:
        guest.matrix_basis = inverse @ guest.matrix_basis
    guest.parent = stand_in.parent
    guest.matrix_parent_inverse = inverse if guest.parent else transform.IDENTITY


def _stand_in(stage: Stage, block: Block | None, node: Block | None, space: str) -> Block:
    if block is None:
        name = "Scatter" if node is None else f"{node.name[:48]} (terrain)"
        block = stage.new("objects", KEY, None, name=name)
        block.empty_display_size = 0.01
    stage.assign(
        block, parent=node, hide_select=True, hide_viewport=is_hidden(node), hide_render=is_hidden(node)
    )
    stage.assign(block, instance_type="COLLECTION", instance_collection=stage.get("collections", space))
    stage.assign(
        block, matrix_parent_inverse=transform.aim(node).transposed(), matrix_basis=transform.IDENTITY
    )
    return block
