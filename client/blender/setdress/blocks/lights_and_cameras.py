"""Lights and cameras, in the units that Blender's own glTF add-on converts to."""

import math

import bpy
from bpy.types import Camera

from ..fields import Fields, typed
from .adapter import Adapter, Block, LevelSource, Reading, fraction

LUMENS_PER_WATT = 683
LIGHT_TYPES = {"directional": "SUN", "point": "POINT", "spot": "SPOT"}
# Blender has no camera without a far plane.
FAR_METRES = 10_000


def _intensity_per_watt(light: Block) -> float:
    scale = 2 ** getattr(light, "exposure", 0.0)
    return float(scale * LUMENS_PER_WATT / (1 if light.type == "SUN" else 4 * math.pi))


class Lights(Adapter):
    kind = "light"
    store = "lights"

    def create(self, name: str, target: Fields, source: LevelSource) -> Block:
        return bpy.data.lights.new(name, "POINT")

    def read(self, block: Block, reading: Reading) -> None:
        if reading.keeps_animated(block):
            return
        # The reference keeps the class of the type that the light first had.
        block = block.type_recast()
        if block.type == "AREA":
            reading.notes.append("an area light is shared as a point light")
        reading.fields |= {
            "light_type": {"SUN": "directional", "SPOT": "spot"}.get(block.type, "point"),
            "color": [fraction(part) for part in block.color],
            "intensity": max(block.energy, 0.0) * _intensity_per_watt(block),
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
        block = block.type_recast()
        if changed & {"kind", "intensity", "light_type"}:
            block.energy = fields.get("intensity", 1) / _intensity_per_watt(block)
        if "color" in changed:
            block.color = fields.get("color", (1, 1, 1))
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
