"""Colleagues in the viewport: their selections, their drags and their cameras."""

import itertools
import math
import re
from dataclasses import dataclass

import blf
import bpy
import gpu
from bpy.types import Object
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix, Vector

from .. import runtime
from ..blocks import NODES, transform
from ..blocks.adapter import Block, context
from ..messages import Drag, Presence, Viewpoint
from ..mirror import Binding, Mirror

# Pairs of the corners of `Object.bound_box`.
BOX_EDGES = (0, 1, 1, 2, 2, 3, 3, 0, 4, 5, 5, 6, 6, 7, 7, 4, 0, 4, 1, 5, 2, 6, 3, 7)
# In the same order, for an object that has no size.
SMALL_BOX = [(x, y, z) for x in (-0.2, 0.2) for y, z in ((-0.2, -0.2), (-0.2, 0.2), (0.2, 0.2), (0.2, -0.2))]
# Each frame draws these anew.
MAX_BOXES = 200
CAMERA_METRES = 0.8
CAMERA_ASPECT = 1.6
LINE_PIXELS = 2.0
TEXT_POINTS = 13

_handlers: list[object] = []


@dataclass
class PeerOverlay:
    """One colleague."""

    name: str
    color: tuple[float, ...]
    # The ends of each line.
    lines: list[Vector]
    # Where their name goes.
    labels: list[Vector]


def _color(text: str) -> tuple[float, ...]:
    digits = text[1:] if re.fullmatch("#[0-9a-fA-F]{6}", text) else "ffffff"
    return (*(part / 255 for part in bytes.fromhex(digits)), 1.0)


def _dragged(binding: Binding, drag: Drag) -> Matrix:
    block: Block = binding.block
    local = Matrix.LocRotScale(*transform.parts({**binding.seen, **drag})) @ transform.aim(block)
    parent = block.parent
    return local if parent is None else parent.matrix_world @ transform.aim(parent).transposed() @ local


def _box(block: Object, matrix: Matrix) -> list[Vector]:
    corners = [matrix @ Vector(corner) for corner in (block.bound_box if block.type == "MESH" else SMALL_BOX)]
    return [corners[index] for index in BOX_EDGES]


def _frustum(camera: Viewpoint) -> list[Vector]:
    position, target = (Vector(transform.to_blender(it)) for it in (camera["position"], camera["target"]))
    rotation = (position - target).to_track_quat("Z", "Y")
    half = math.tan(min(camera.get("field_of_view") or 0.8, 2.0) / 2)
    square = ((-1, -1), (1, -1), (1, 1), (-1, 1))
    corners = [
        position + rotation @ Vector((x * half * CAMERA_ASPECT, y * half, -1)) * CAMERA_METRES
        for x, y in square
    ]
    return [
        end for index in range(4) for end in (position, corners[index], corners[index], corners[index - 1])
    ]


def peer_overlay(presence: Presence, mirror: Mirror) -> PeerOverlay:
    drags = {drag["object"]: drag for drag in presence["drags"][:MAX_BOXES]}
    lines: list[Vector] = []
    for id in itertools.islice(dict.fromkeys([*drags, *presence["selection"][:MAX_BOXES]]), MAX_BOXES):
        binding = mirror.bindings.get(id)
        if binding and binding.adapter is NODES and binding.is_present:
            block: Block = binding.block
            lines += _box(block, _dragged(binding, drags[id]) if id in drags else block.matrix_world)
    labels = [max(lines[: len(BOX_EDGES)], key=lambda point: point.z)] if lines else []
    if camera := presence.get("camera"):
        frustum = _frustum(camera)
        lines += frustum
        labels.append(frustum[0])
    return PeerOverlay(presence["name"], _color(presence["color"]), lines, labels)


def _peer_overlays() -> list[PeerOverlay]:
    session = runtime.session
    if session is None or context().scene != session.mirror.scene:
        return []
    if not context().space_data.overlay.show_overlays:
        return []
    return [peer_overlay(presence, session.mirror) for presence in session.team.peers.values()]


def _draw_lines() -> None:
    for colleague in _peer_overlays():
        if colleague.lines:
            shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
            shader.bind()
            shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
            shader.uniform_float("lineWidth", LINE_PIXELS * context().preferences.system.ui_scale)
            shader.uniform_float("color", colleague.color)
            gpu.state.blend_set("ALPHA")
            batch_for_shader(shader, "LINES", {"pos": colleague.lines}).draw(shader)
            gpu.state.blend_set("NONE")


def _draw_names() -> None:
    for colleague in _peer_overlays():
        blf.size(0, TEXT_POINTS * context().preferences.system.ui_scale)
        blf.color(0, *colleague.color)
        for point in colleague.labels:
            if place := location_3d_to_region_2d(context().region, context().region_data, point):
                blf.position(0, place.x + 6, place.y + 6, 0)
                blf.draw(0, colleague.name)


def register() -> None:
    for draw, stage in ((_draw_lines, "POST_VIEW"), (_draw_names, "POST_PIXEL")):
        _handlers.append(bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", stage))


def unregister() -> None:
    while _handlers:
        bpy.types.SpaceView3D.draw_handler_remove(_handlers.pop(), "WINDOW")
