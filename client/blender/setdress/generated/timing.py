"""Whether a result can depend on the frame. Blender does not say, so this errs towards yes."""

import bpy

from ..blocks.adapter import Block, is_animated

TIMED_MODIFIERS = (
    "BUILD",
    "CLOTH",
    "EXPLODE",
    "FLUID",
    "MESH_CACHE",
    "MESH_SEQUENCE_CACHE",
    "SOFT_BODY",
    "WAVE",
)
TIMED_NODES = ("GeometryNodeInputSceneTime", "GeometryNodeSimulationOutput")


def _inputs(block: Block) -> list[Block]:
    """The data-blocks that one is evaluated from."""
    if block.id_type == "NODETREE":
        sockets = (
            socket
            for node in block.nodes
            for socket in node.inputs
            if socket.type in ("OBJECT", "COLLECTION")
        )
        return [
            *(it.default_value for it in sockets),
            *(getattr(it, "node_tree", None) for it in block.nodes),
        ]
    if block.id_type == "COLLECTION":
        return [*block.all_objects]
    if block.id_type != "OBJECT":
        return [getattr(block, "shape_keys", None)]
    found = [block.data, *(getattr(it, "target", None) for it in block.constraints)]
    for modifier in block.modifiers:
        members = (it.identifier for it in modifier.bl_rna.properties if it.type == "POINTER")
        found += (getattr(modifier, name) for name in members)
        found += modifier.values() if modifier.type == "NODES" else ()
    return found


def _is_timed(block: Block) -> bool:
    if block.id_type == "NODETREE" and any(it.bl_idname in TIMED_NODES for it in block.nodes):
        return True
    emitters = (it for it in getattr(block, "particle_systems", ()) if it.settings.type == "EMITTER")
    modifiers = (it for it in getattr(block, "modifiers", ()) if it.type in TIMED_MODIFIERS)
    return is_animated(block) or any(emitters) or any(modifiers)


def depends_on_frame(block: Block) -> bool:
    pending, found = [block], {block}
    while pending:
        if _is_timed(last := pending.pop()):
            return True
        reached = {it for it in _inputs(last) if isinstance(it, bpy.types.ID)} - found
        pending += reached
        found |= reached
    return False
