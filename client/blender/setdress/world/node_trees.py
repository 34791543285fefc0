"""The node trees that blend a terrain's layers and put a scatter's sources on its points."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..blocks.adapter import Block
from .chunks import WEIGHTS_PER_ATTRIBUTE, weights_name


class Layer(NamedTuple):
    color: list[float]
    roughness: float
    image: Block | None
    tiling: float


def _node(
    tree: Block, node_type: str, inputs: Mapping[Any, object] | None = None, **settings: object
) -> Block:
    """Gives a new node's outputs. Each input is an output to link, or a value."""
    node = tree.nodes.new(node_type)
    for name, value in settings.items():
        setattr(node, name, value)
    for name, value in (inputs or {}).items():
        if hasattr(value, "is_output"):
            tree.links.new(value, node.inputs[name])
        else:
            node.inputs[name].default_value = value
    return node.outputs


def _begin(tree: Block, *sockets: tuple[str, str, str]) -> None:
    """Sockets stay, and so does all that is linked to them from outside."""
    tree.nodes.clear()
    if not len(tree.interface.items_tree):
        for name, side, socket_type in sockets:
            tree.interface.new_socket(name, in_out=side, socket_type=socket_type)


def blend(tree: Block, layers: list[Layer]) -> None:
    def vectors(operation: str, *operands: object) -> Block:
        return _node(tree, "ShaderNodeVectorMath", dict(enumerate(operands)), operation=operation)[0]

    _begin(tree, ("Color", "OUTPUT", "NodeSocketColor"), ("Roughness", "OUTPUT", "NodeSocketFloat"))
    place = _node(tree, "ShaderNodeTexCoord")["Object"]
    color = roughness = (0, 0, 0)
    for index, layer in enumerate(layers):
        own, weight = layer.color[:3], (1, 1, 1)
        if layer.image is not None:
            uv = vectors("DIVIDE", place, [layer.tiling] * 3)
            own = vectors("MULTIPLY", _node(tree, "ShaderNodeTexImage", {0: uv}, image=layer.image)[0], own)
        if len(layers) > 1:
            weights = _node(tree, "ShaderNodeAttribute", attribute_name=weights_name(index))["Vector"]
            weight = _node(tree, "ShaderNodeSeparateXYZ", {0: weights})[index % WEIGHTS_PER_ATTRIBUTE]
        color = vectors("MULTIPLY_ADD", own, weight, color)
        roughness = vectors("MULTIPLY_ADD", [layer.roughness] * 3, weight, roughness)
    _node(tree, "NodeGroupOutput", {0: color, 1: roughness})


def surface(material: Block, blended: Block, layer: Layer) -> None:
    """All of a terrain's materials render alike. They differ in their colour in solid shading."""
    material.diffuse_color, material.roughness = (*layer.color[:3], 1), layer.roughness
    if material.node_tree is None:
        material.use_nodes = True
    tree = material.node_tree
    tree.nodes.clear()
    color, roughness = _node(tree, "ShaderNodeGroup", node_tree=blended)
    shader = _node(tree, "ShaderNodeBsdfPrincipled", {"Base Color": color, "Roughness": roughness})[0]
    _node(tree, "ShaderNodeOutputMaterial", {0: shader})


def instancer(tree: Block, sources: list[Block]) -> None:
    def attribute(name: str, data_type: str) -> Block:
        return _node(tree, "GeometryNodeInputNamedAttribute", {"Name": name}, data_type=data_type)[0]

    def number(operation: str, *operands: object) -> Block:
        return _node(tree, "ShaderNodeMath", dict(enumerate(operands)), operation=operation)[0]

    _begin(tree, ("Points", "INPUT", "NodeSocketGeometry"), ("Instances", "OUTPUT", "NodeSocketGeometry"))
    is_left_out = number("MULTIPLY", attribute("spare", "BOOLEAN"), _node(tree, "GeometryNodeIsViewport")[0])
    choices = _node(tree, "GeometryNodeJoinGeometry")[0]
    # The last link to such an input comes first.
    for source in reversed(sources):
        tree.links.new(_node(tree, "GeometryNodeCollectionInfo", {0: source})[0], choices.node.inputs[0])
    inputs = {
        "Points": _node(tree, "NodeGroupInput")[0],
        "Selection": number("SUBTRACT", 1, is_left_out),
        "Instance": choices,
        "Pick Instance": True,
        "Instance Index": attribute("source", "INT"),
        "Rotation": attribute("rotation", "QUATERNION"),
        "Scale": attribute("scale", "FLOAT"),
    }
    _node(tree, "NodeGroupOutput", {0: _node(tree, "GeometryNodeInstanceOnPoints", inputs)[0]})
