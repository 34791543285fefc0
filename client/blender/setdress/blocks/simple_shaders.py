"""Emission and Diffuse shaders, each read as the Principled BSDF that looks the same, and never written."""

from collections import defaultdict
from types import SimpleNamespace

from .adapter import Block

BLACK = (0.0, 0.0, 0.0, 1.0)
CONSTANTS = {"Base Color": BLACK, "Emission Color": BLACK, "Alpha": 1.0, "Roughness": 1.0}
# By type of node: the Principled input that each of its own stands for.
INPUTS = {
    "EMISSION": {"Emission Color": "Color", "Emission Strength": "Strength"},
    "BSDF_DIFFUSE": {"Base Color": "Color", "Normal": "Normal"},
}


def as_principled(node: Block) -> Block | None:
    """Something with a Principled BSDF's `inputs`. Any that is not named here is zero."""
    if node.type not in INPUTS:
        return None

    def constant(value: object = 0.0) -> Block:
        return SimpleNamespace(node=node, is_linked=False, default_value=value)

    inputs = defaultdict(constant, {name: constant(value) for name, value in CONSTANTS.items()})
    inputs.update({name: node.inputs[own] for name, own in INPUTS[node.type].items()})
    return SimpleNamespace(inputs=inputs)
