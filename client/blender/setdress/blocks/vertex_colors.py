"""Showing the vertex colours that came from the level, which multiply whatever material their mesh has.

Meshes with and without colours may share a material, and a missing attribute renders black. So the product is
switched by an attribute of the mesh. Tracing looks through it, so it is never an edit.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from bpy.types import Material, Mesh

from . import layers, shader_inputs
from .adapter import BindingLookup, Block, Reading
from .layers import HAS_LEVEL_COLORS
from .properties import PRIVATE
from .shader_inputs import LEVEL_TINT, MIX_A, MIX_B, MIX_FACTOR, MIX_RESULT, ProceduralError, own_node

# Marks a material that is to have the nodes.
SHOWS_COLORS = PRIVATE + "shows_colors"


def switch(mesh: Mesh, reading: Reading) -> None:
    own = mesh.get(layers.LEVEL_COLORS)
    is_on = own is not None and own == layers.render_colors(mesh)
    flag: Block = mesh.attributes.get(HAS_LEVEL_COLORS)
    if mesh.library is None and is_on and flag is None and len(mesh.vertices):
        flag = mesh.attributes.new(HAS_LEVEL_COLORS, "FLOAT", "POINT")
        flag.data.foreach_set("value", np.ones(len(mesh.vertices), np.float32))
        mesh.update_tag()
    elif mesh.library is None and not is_on and flag is not None:
        mesh.attributes.remove(flag)
    if own and not is_on and own in mesh.color_attributes:
        reading.notes.append(f"the level shows its colours {own}, which are not active for rendering here")


def request(mesh: Mesh, materials: Iterable[Material | None], lookup: BindingLookup) -> None:
    """Has these materials show a mesh's colours, if the level gave it any."""
    for material in materials if mesh.get(layers.LEVEL_COLORS) else ():
        if material is not None and material.library is None and not material.get(SHOWS_COLORS):
            material[SHOWS_COLORS] = True
            lookup.look_again(material, deep=False)


def multiply(socket: Block, channel: str, is_wanted: bool = True) -> None:
    """Multiplies an input by their Color or Alpha, unless it has a colour attribute or is procedural."""
    with suppress(ProceduralError):
        traced, tree = shader_inputs.trace(socket, channel), socket.id_data
        is_wanted = is_wanted and traced.attribute is None
        if traced.tint is None and not is_wanted:
            return
        amount = (traced.tint or _insert(socket, channel)).inputs[MIX_FACTOR]
        if is_wanted and not amount.is_linked:
            node = own_node(tree, amount.node, "has vertex colours", "ShaderNodeAttribute", (1, -1))
            node.attribute_name = HAS_LEVEL_COLORS
            tree.links.new(node.outputs[2], amount)
        elif amount.is_linked and not is_wanted:
            tree.links.remove(amount.links[0])


def _insert(socket: Block, channel: str) -> Block:
    tree, row = socket.id_data, -1 if channel == "Color" else -2
    product = own_node(tree, socket.node, f"{LEVEL_TINT} {channel}", "ShaderNodeMix", (1, row))
    product.data_type, product.blend_type, product.mute = "RGBA", "MULTIPLY", False
    product.inputs[MIX_FACTOR].default_value = 0
    first, value = product.inputs[MIX_A], socket.default_value
    first.default_value = value if socket.type == "RGBA" else (value, value, value, 1)
    for link in first.links:
        tree.links.remove(link)
    if (source := shader_inputs.upstream(socket)) is not None:
        tree.links.new(source, first)
    colors = own_node(tree, product, "vertex colours", "ShaderNodeVertexColor", (1, 0))
    tree.links.new(colors.outputs[channel], product.inputs[MIX_B])
    tree.links.new(product.outputs[MIX_RESULT], socket)
    return product
