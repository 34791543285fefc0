"""The part of a node tree that glTF can express: a factor, an image and a colour attribute, multiplied.

Writing adds nodes and moves links. It removes no node, and leaves alone any input that it does not
understand.
"""

import math
from dataclasses import dataclass
from typing import Any, TypedDict

import bpy

from . import node_groups
from .adapter import Block
from .layers import MAX_UV_SETS
from .node_groups import InGroups
from .topology import uv_name

COLUMN_WIDTH = 280
# The inputs of a Mix node for colours, and its output.
MIX_FACTOR, MIX_A, MIX_B, MIX_RESULT = 0, 6, 7, 2
# A tree may have cycles.
MAX_STEPS = 64
# The member in which each type of node names a layer of the mesh.
LAYER_NAMES = {"VERTEX_COLOR": "layer_name", "ATTRIBUTE": "attribute_name", "UVMAP": "uv_map"}
# Names the products that `vertex_colors` makes.
LEVEL_TINT = "tint"


class UvMapping(TypedDict, total=False):
    set: int
    offset: list[float]
    rotation: float
    scale: list[float]


class ProceduralError(Exception):
    """An input is fed by something that glTF cannot express."""

    def __init__(self, node: Block) -> None:
        super().__init__(f"the node {node.label or node.name}")


@dataclass
class ShaderInput:
    """What feeds one input."""

    # The socket whose value is the factor. With none, the factor is one.
    factor: Block | None = None
    image_node: Block | None = None
    # Color, Alpha, Red, Green or Blue.
    channel: str = "Color"
    # The output of a node that reads a colour attribute.
    attribute: Block | None = None
    # The node that shows the level's vertex colours, which are no part of the material.
    tint: Block | None = None

    @property
    def layer(self) -> str | None:
        """That attribute's name. It is empty for the one that is active for rendering."""
        return None if self.attribute is None else _layer_name(self.attribute.node)

    def value(self, one: Any) -> Any:
        return one if self.factor is None else self.factor.default_value


def _layer_name(node: Block) -> str:
    return str(getattr(node, LAYER_NAMES[node.type]))


def upstream(socket: Block) -> Block | None:
    """The output that feeds an input. One that is `InGroups` is followed through groups."""
    if not isinstance(socket, InGroups):
        return _upstream_in_tree(socket)
    for step in range(MAX_STEPS):
        if (found := _upstream_in_tree(socket.item)) is None:
            return node_groups.constant(socket) if step else None
        output = InGroups(found, socket.groups)
        if (socket := node_groups.across(output)) is None:
            break
    return output


def _upstream_in_tree(socket: Block) -> Block | None:
    """Past any reroutes and muted nodes."""
    for _ in range(MAX_STEPS):
        links = socket.links if socket.is_linked else ()
        if not links or links[0].is_muted or not links[0].is_valid:
            return None
        node, output = links[0].from_node, links[0].from_socket
        if node.type == "REROUTE":
            socket = node.inputs[0]
        elif not node.mute:
            return output
        elif passed := [link.from_socket for link in node.internal_links if link.to_socket == output]:
            socket = passed[0]
        else:
            return None
    return None


def _multiplied(node: Block) -> tuple[Block, Block] | None:
    if node.type == "MATH" and node.operation == "MULTIPLY":
        return node.inputs[0], node.inputs[1]
    if node.type == "MIX" and node.data_type == "RGBA" and node.blend_type == "MULTIPLY":
        amount = node.inputs[MIX_FACTOR]
        if not amount.is_linked and amount.default_value == 1:
            return node.inputs[MIX_A], node.inputs[MIX_B]
    return None


def _reads_mesh(node: Block) -> bool:
    return bool(
        node.type == "VERTEX_COLOR" or (node.type == "ATTRIBUTE" and node.attribute_type == "GEOMETRY")
    )


def trace(socket: Block, attribute_output: str = "") -> ShaderInput:
    """Only base colour and alpha can have an attribute, through its output of that name."""
    traced, pending = ShaderInput(), [socket]
    for _ in range(MAX_STEPS):
        if not pending:
            return traced
        socket = pending.pop()
        output = upstream(socket)
        node = socket.node if output is None else output.node
        if output is None or node.type in ("RGB", "VALUE"):
            if traced.factor is not None:
                break
            traced.factor = socket if output is None else output
        elif node.type == "MIX" and node.name.startswith(f"Setdress {LEVEL_TINT} "):
            traced.tint = node
            pending.append(node.inputs[MIX_A])
        elif operands := _multiplied(node):
            pending += operands
        elif node.type == "TEX_IMAGE" and node.image and node.projection == "FLAT" and not traced.image_node:
            traced.image_node, traced.channel = node, output.name
        elif node.type == "SEPARATE_COLOR" and node.mode == "RGB" and not traced.image_node:
            source = upstream(node.inputs[0])
            if source is None or source.node.type != "TEX_IMAGE" or not source.node.image:
                break
            traced.image_node, traced.channel = source.node, output.name
        elif _reads_mesh(node) and output.name == attribute_output and traced.attribute is None:
            traced.attribute = output
        else:
            break
    raise ProceduralError(node)


def own_node(tree: Block, near: Block, name: str, node_type: str, place: tuple[int, int]) -> Block:
    """The node that an earlier write made under this name, or a new one."""
    node = tree.nodes.get(f"Setdress {name}")
    if node is None or node.bl_idname != node_type:
        node = tree.nodes.new(node_type)
        node.name = f"Setdress {name}"
        node.location = near.location.x - place[0] * COLUMN_WIDTH, near.location.y - place[1] * COLUMN_WIDTH
    return node


def connect(
    socket: Block, old: ShaderInput, factor: Any, image_node: Block | None, channel: str, row: int
) -> None:
    """Makes `factor`, times a channel of an image, drive an input that `old` feeds now.

    A colour attribute stays in the product.
    """
    tree, near, is_color = socket.id_data, socket.node, socket.type == "RGBA"
    is_one = all(part == 1 for part in factor) if is_color else factor == 1
    if old.image_node == image_node and (image_node is None or old.channel == channel):
        if old.factor is not None and (old.factor.type == "RGBA") == is_color:
            old.factor.default_value = factor
            return
        if old.factor is None and is_one:
            return
    outputs = [] if old.attribute is None else [old.attribute]
    if image_node is not None and channel in image_node.outputs:
        outputs.append(image_node.outputs[channel])
    elif image_node is not None:
        separate = own_node(tree, near, f"channels {row}", "ShaderNodeSeparateColor", (2, row))
        tree.links.new(image_node.outputs["Color"], separate.inputs[0])
        outputs.append(separate.outputs[channel])
    if not outputs:
        for link in socket.links:
            tree.links.remove(link)
        socket.default_value = factor
        return
    output = outputs[0]
    if len(outputs) > 1:
        output, second = _multiply(socket, output, "attribute", (2, row - 1))
        tree.links.new(outputs[1], second)
    if not is_one:
        output, second = _multiply(socket, output, "factor", (1, row))
        second.default_value = factor
    tree.links.new(output, socket)


def _multiply(socket: Block, output: Block, name: str, place: tuple[int, int]) -> tuple[Block, Block]:
    """Leads an output into a product of the kind that `socket` takes. Gives its result and other input."""
    tree, is_color = socket.id_data, socket.type == "RGBA"
    node_type = "ShaderNodeMix" if is_color else "ShaderNodeMath"
    product = own_node(tree, socket.node, f"{socket.name} {name}", node_type, place)
    if is_color:
        product.data_type, product.blend_type = "RGBA", "MULTIPLY"
        product.inputs[MIX_FACTOR].default_value = 1
    else:
        product.operation = "MULTIPLY"
    first, second, result = (MIX_A, MIX_B, MIX_RESULT) if is_color else (0, 1, 0)
    tree.links.new(output, product.inputs[first])
    return product.outputs[result], product.inputs[second]


def read_mapping(image_node: Block) -> UvMapping | None:
    """The UV set and transform of an image node. glTF counts V from the top."""
    mapping: UvMapping = {}
    output = upstream(image_node.inputs[0])
    if output is not None and output.node.type == "MAPPING" and output.node.vector_type == "POINT":
        vector, *settings = output.node.inputs
        if any(socket.is_linked for socket in settings):
            raise ProceduralError(output.node)
        (x, y, _), (_, _, angle), (width, height, _) = (socket.default_value for socket in settings)
        offset = [x - height * math.sin(angle), 1 - y - height * math.cos(angle)]
        mapping = {"offset": offset, "rotation": angle, "scale": [width, height]}
        output = upstream(vector)
    if output is not None and _names_uv_map(output):
        if index := uv_sets(image_node.id_data).get(_layer_name(output.node)):
            mapping["set"] = index
    elif output is not None and (output.node.type, output.name) != ("TEX_COORD", "UV"):
        raise ProceduralError(output.node)
    return mapping or None


def _names_uv_map(output: Block) -> bool:
    return bool(output.node.type == "UVMAP" or (_reads_mesh(output.node) and output.name == "Vector"))


def _is_always_rendered(name: str) -> bool:
    layers = (mesh.uv_layers.get(name) for mesh in bpy.data.meshes)
    return all(layer is None or layer.active_render for layer in layers)


def uv_sets(tree: Block) -> dict[str, int]:
    """The set of each UV map that a tree names. Set 0 is the map that is active for rendering."""
    outputs = (
        output for node in node_groups.all_nodes(tree) if node.type in LAYER_NAMES for output in node.outputs
    )
    names = sorted({_layer_name(it.node) for it in outputs if it.is_linked and _names_uv_map(it)} - {""})
    sets = {uv_name(index): index for index in range(1, MAX_UV_SETS) if uv_name(index) in names}
    free = (index for index in range(1, MAX_UV_SETS) if index not in sets.values())
    for name in names:
        if name not in sets:
            sets[name] = 0 if _is_always_rendered(name) else next(free, 0)
    return sets


def write_mapping(image_node: Block, mapping: UvMapping | None, name: str) -> None:
    tree, socket = image_node.id_data, image_node.inputs[0]
    if not mapping:
        for link in socket.links:
            tree.links.remove(link)
        return
    index, names = mapping.get("set", 0), {index: it for it, index in uv_sets(tree).items()}
    node = own_node(tree, image_node, f"{name} mapping", "ShaderNodeMapping", (1, 0))
    coordinates = own_node(tree, image_node, f"{name} UV", "ShaderNodeUVMap", (2, 0))
    coordinates.uv_map = names.get(index, uv_name(index)) if index else ""
    (x, y), angle = mapping.get("offset", (0, 0)), mapping.get("rotation", 0)
    width, height = mapping.get("scale", (1, 1))
    node.inputs[1].default_value = x + height * math.sin(angle), 1 - y - height * math.cos(angle), 0
    node.inputs[2].default_value, node.inputs[3].default_value = (0, 0, angle), (width, height, 1)
    tree.links.new(coordinates.outputs[0], node.inputs[0])
    tree.links.new(node.outputs[0], socket)
