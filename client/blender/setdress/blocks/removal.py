"""Removing the objects of deleted nodes, without destroying what only this file has."""

import bpy

from . import nodes
from .adapter import Block


def _inputs(objects: list[Block]) -> set[Block]:
    """Those that a modifier, a node tree or a curve may refer to, such as a Boolean's cutter."""
    users: Block = bpy.data.user_map(subset=objects, value_types={"OBJECT", "NODETREE", "CURVE"})
    return {block for block in objects if not all(_is_plain_child(user, block) for user in users[block])}


def _is_plain_child(user: Block, block: Block) -> bool:
    return bool(user.id_type == "OBJECT" and user.parent == block and not user.modifiers)


def remove_objects(objects: list[Block], has_results: bool) -> None:
    """Removes objects. One with modifiers or the like stays in the file, and so does one that those use."""
    kept = {block for block in objects if nodes.holds_local_work(block)}
    if has_results and objects:
        kept |= _inputs(objects)
    for block, matrix in [(block, block.matrix_world.copy()) for block in kept]:
        block.use_fake_user = True
        if block.parent is not None:
            block.parent, block.matrix_basis = None, matrix
        for collection in block.users_collection:
            if collection.library is None:
                collection.objects.unlink(block)
    if removed := [block for block in objects if block not in kept]:
        bpy.data.batch_remove(removed)
