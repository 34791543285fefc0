"""The part of a node tree that glTF can express: a factor, times a channel of an image.

Writing adds nodes and moves links. It removes no node, and leaves alone any input that it does not
understand.
"""

import math
from dataclasses import dataclass
from typing import Any, TypedDict

import bpy

from .adapter import Block
from .topology import uv_name

COLUMN_WIDTH = 280
# The inputs of a Mix node for colours, and its output.
MIX_FACTOR, MIX_A, MIX_B, MIX_RESULT = 0, 6, 7, 2
# A tree may have cycles.
MAX_STEPS = 64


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

    def value(self, one: Any) -> Any:
        return one if self.factor is None else self.factor.default_value


def upstream(socket: Block) -> Block | None:
    """The output that feeds an input, past any reroutes."""
    for _ in range(MAX_STEPS):
        links = socket.links if socket.is_linked else ()
        if not links or links[0].is_muted or not links[0].is_valid:
            return None
        if links[0].from_node.type != "REROUTE":
            return links[0].from_socket
        socket = links[0].from_node.inputs[0]
    return None


def _multiplied(node: Block) -> tuple[Block, Block] | None:
    if node.type == "MATH" and node.operation == "MULTIPLY":
        return node.inputs[0], node.inputs[1]
    if node.type == "MIX" and node.data_type == "RGBA" and node.blend_type == "MULTIPLY":
        amount = node.inputs[MIX_FACTOR]
        if not amount.is_linked and amount.default_value == 1:
            return node.inputs[MIX_A], node.inputs[MIX_B]
    return None


def trace(socket: Block) -> ShaderInput:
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
        elif node.mute:
            break
        elif operands := _multiplied(node):
            pending += operands
        elif node.type == "TEX_IMAGE" and node.image and node.projection == "FLAT" and not traced.image_node:
            traced.image_node, traced.channel = node, output.name
        elif node.type == "SEPARATE_COLOR" and node.mode == "RGB" and not traced.image_node:
            source = upstream(node.inputs[0])
            if source is None or source.node.type != "TEX_IMAGE" or not source.node.image:
                break
            traced.image_node, traced.channel = source.node, output.name
        elif node.type != "VERTEX_COLOR":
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
    """Makes `factor`, times a channel of an image, drive an input that `old` feeds now."""
    tree, near, is_color = socket.id_data, socket.node, socket.type == "RGBA"
    is_one = all(part == 1 for part in factor) if is_color else factor == 1
    if old.image_node == image_node and (image_node is None or old.channel == channel):
        if old.factor is not None and (old.factor.type == "RGBA") == is_color:
            old.factor.default_value = factor
            return
        if old.factor is None and is_one:
            return
    if image_node is None:
        for link in socket.links:
            tree.links.remove(link)
        socket.default_value = factor
        return
    if channel in image_node.outputs:
        output = image_node.outputs[channel]
    else:
        separate = own_node(tree, near, f"channels {row}", "ShaderNodeSeparateColor", (2, row))
        tree.links.new(image_node.outputs["Color"], separate.inputs[0])
        output = separate.outputs[channel]
    if not is_one:
        node_type = "ShaderNodeMix" if is_color else "ShaderNodeMath"
        product = own_node(tree, near, f"{socket.name} factor", node_type, (1, row))
        if is_color:
            product.data_type, product.blend_type = "RGBA", "MULTIPLY"
            product.inputs[MIX_FACTOR].default_value = 1
        else:
            product.operation = "MULTIPLY"
        first, second, result = (MIX_A, MIX_B, MIX_RESULT) if is_color else (0, 1, 0)
        tree.links.new(output, product.inputs[first])
        product.inputs[second].default_value = factor
        output = product.outputs[result]
    tree.links.new(output, socket)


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
    if output is not None and output.node.type == "UVMAP":
        if index := _uv_set(output.node.uv_map):
            mapping["set"] = index
    elif output is not None and (output.node.type, output.name) != ("TEX_COORD", "UV"):
        raise ProceduralError(output.node)
    return mapping or None


def _uv_set(name: str) -> int:
    numbered = [uv_name(index) for index in range(8)]
    if name in numbered or not name:
        return numbered.index(name or numbered[0])
    places = (mesh.uv_layers.find(name) for mesh in bpy.data.meshes)
    return int(next((place for place in places if place >= 0), 0))


def write_mapping(image_node: Block, mapping: UvMapping | None, name: str) -> None:
    tree, socket = image_node.id_data, image_node.inputs[0]
    if not mapping:
        for link in socket.links:
            tree.links.remove(link)
        return
    node = own_node(tree, image_node, f"{name} mapping", "ShaderNodeMapping", (1, 0))
    coordinates = own_node(tree, image_node, f"{name} UV", "ShaderNodeUVMap", (2, 0))
    coordinates.uv_map = uv_name(mapping["set"]) if mapping.get("set") else ""
    (x, y), angle = mapping.get("offset", (0, 0)), mapping.get("rotation", 0)
    width, height = mapping.get("scale", (1, 1))
    node.inputs[1].default_value = x + height * math.sin(angle), 1 - y - height * math.cos(angle), 0
    node.inputs[2].default_value, node.inputs[3].default_value = (0, 0, angle), (width, height, 1)
    tree.links.new(coordinates.outputs[0], node.inputs[0])
    tree.links.new(node.outputs[0], socket)
