"""Lights and cameras, in the units that Blender's own glTF add-on converts to."""

import math
from collections.abc import Sequence

import bpy
from bpy.types import Camera, Scene
from mathutils import Vector

from ..fields import Fields, typed
from .adapter import Adapter, Block, LevelSource, Reading, fraction
from .shader_inputs import upstream

LUMENS_PER_WATT = 683
LIGHT_TYPES = {"directional": "SUN", "point": "POINT", "spot": "SPOT"}
# Blender has no camera without a far plane.
FAR_METRES = 10_000


def _emission_node(light: Block, scene: Scene) -> Block | None:
    """What feeds the light's output, if Cycles renders it. EEVEE ignores a light's nodes."""
    if str(scene.render.engine) != "CYCLES" or not light.use_nodes:
        return None
    output = light.node_tree.get_output_node("CYCLES")
    source = output and upstream(output.inputs[0])
    return source.node if source and source.node.type == "EMISSION" else None


def _tint(light: Block, scene: Scene) -> Vector:
    """What its colour is multiplied by. Blender 4.5 added the temperature."""
    tint = Vector(light.temperature_color if getattr(light, "use_temperature", False) else (1, 1, 1))
    node = _emission_node(light, scene)
    if node is not None and not node.inputs["Color"].is_linked:
        tint *= Vector(node.inputs["Color"].default_value[:3])
    return tint


def _color(light: Block, scene: Scene) -> tuple[list[float], float]:
    """A colour that the level can hold, and how much brighter the light's is."""
    color = Vector(light.color) * _tint(light, scene)
    excess = max(1.0, *color)
    return [fraction(part / excess) for part in color], excess


def _intensity_per_watt(light: Block, scene: Scene) -> float:
    scale = 2 ** getattr(light, "exposure", 0.0) * _color(light, scene)[1]
    if not getattr(light, "normalize", True):
        scale *= light.area()
    node = _emission_node(light, scene)
    if node is not None and not node.inputs["Strength"].is_linked:
        scale *= max(node.inputs["Strength"].default_value, 0.0)
    return float(scale * LUMENS_PER_WATT / (1 if light.type == "SUN" else 4 * math.pi))


def _write_color(light: Block, scene: Scene, color: Sequence[float]) -> None:
    """A colleague has chosen the whole colour, so nothing may tint it."""
    light.color = color
    if getattr(light, "use_temperature", False):
        light.use_temperature = False
    if (node := _emission_node(light, scene)) is not None:
        node.inputs["Color"].default_value = (1, 1, 1, 1)


class Lights(Adapter):
    kind = "light"
    store = "lights"

    def create(self, name: str, target: Fields, source: LevelSource) -> Block:
        return bpy.data.lights.new(name, "POINT")

    def read(self, block: Block, reading: Reading) -> None:
        if reading.keeps_animated(block):
            return
        # The reference keeps the class of the type that the light first had.
        block, scene = block.type_recast(), reading.lookup.scene
        if block.type == "AREA":
            reading.notes.append("an area light is shared as a point light")
        if (node := _emission_node(block, scene)) and any(socket.is_linked for socket in node.inputs):
            reading.notes.append("the nodes that feed its emission are not shared")
        reading.fields |= {
            "light_type": {"SUN": "directional", "SPOT": "spot"}.get(block.type, "point"),
            "color": _color(block, scene)[0],
            "intensity": max(block.energy, 0.0) * _intensity_per_watt(block, scene),
            "casts_shadows": block.use_shadow,
        }
        if block.use_custom_distance:
            reading.fields["range"] = block.cutoff_distance
        if block.type == "SPOT":
            outer = min(block.spot_size, math.pi) / 2
            reading.fields |= {"outer_cone": outer, "inner_cone": outer * (1 - block.spot_blend)}

    def write(self, block: Block, target: Fields, changed: set[str], source: LevelSource) -> None:
        fields = typed(target)
        if "light_type" in changed:
            block.type = LIGHT_TYPES[fields.get("light_type", "point")]
        block, scene = block.type_recast(), source.scene
        if "color" in changed:
            _write_color(block, scene, fields.get("color", (1, 1, 1)))
        if changed & {"kind", "intensity", "light_type", "color"}:
            block.energy = fields.get("intensity", 1) / (_intensity_per_watt(block, scene) or 1)
        block.use_shadow = fields.get("casts_shadows", True)
        block.use_custom_distance = "range" in target
        block.cutoff_distance = fields.get("range", block.cutoff_distance)
        if block.type == "SPOT":
            outer = fields.get("outer_cone", math.pi / 4)
            block.spot_size = 2 * outer
            block.spot_blend = 1 - fields.get("inner_cone", 0) / outer if outer else 0


class Cameras(Adapter):
    kind = "camera"
    store = "cameras"

    def read(self, block: Camera, reading: Reading) -> None:
        if reading.keeps_animated(block):
            return
        if block.type not in ("PERSP", "ORTHO"):
            reading.notes.append("a panoramic camera is shared as a perspective one")
        render, fit = reading.lookup.scene.render, block.sensor_fit
        aspect = render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
        # How much of the fitted side the height is.
        share = 1 / aspect if fit == "HORIZONTAL" or (fit == "AUTO" and aspect > 1) else 1
        reading.fields |= {"near": block.clip_start, "far": block.clip_end}
        if block.type == "ORTHO":
            height = block.ortho_scale * share / 2
            reading.fields |= {"projection": "orthographic", "half_size": [height * aspect, height]}
        else:
            sensor = block.sensor_height if fit == "VERTICAL" else block.sensor_width * share
            reading.fields["field_of_view"] = 2 * math.atan(sensor / 2 / block.lens)

    def write(self, block: Camera, target: Fields, changed: set[str], source: LevelSource) -> None:
        fields = typed(target)
        if changed & {"kind", "projection", "field_of_view", "half_size"}:
            block.type = "ORTHO" if fields.get("projection") == "orthographic" else "PERSP"
            block.sensor_fit = "VERTICAL"
            block.angle_y = fields.get("field_of_view", 0.8)
            block.ortho_scale = 2 * abs(fields.get("half_size", (1, 1))[1])
        block.clip_start, block.clip_end = fields.get("near", 0.1), fields.get("far", FAR_METRES)
