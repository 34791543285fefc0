"""Transforms. A level has Y up, as glTF does, and Blender has Z."""

import math
from collections.abc import Sequence

from bpy.types import Object
from mathutils import Matrix, Quaternion, Vector

from ..fields import Fields, typed

FIELDS = ("translation", "rotation", "scale")
IDENTITY = Matrix.Identity(4).freeze()
# Lights and cameras look along their own -Z in both, so the change of axes must not turn them.
AIM = Matrix(((1, 0, 0, 0), (0, 0, -1, 0), (0, 1, 0, 0), (0, 0, 0, 1))).freeze()
AIM_ROTATION = AIM.to_quaternion().freeze()
UNAIM = AIM.transposed().freeze()
AIMED = ("LIGHT", "CAMERA")
SHEAR_TOLERANCE = 1e-3


def to_blender(point: Sequence[float]) -> tuple[float, float, float]:
    return point[0], -point[2], point[1]


def to_level(point: Sequence[float]) -> list[float]:
    return [point[0], point[2], -point[1]]


def aim(block: Object | None) -> Matrix:
    """What an object's matrix has beyond its node's."""
    return AIM if block is not None and block.type in AIMED else IDENTITY


def _rotation(block: Object) -> Quaternion:
    mode = block.rotation_mode
    if mode == "QUATERNION":
        return block.delta_rotation_quaternion.normalized() @ block.rotation_quaternion.normalized()
    if mode == "AXIS_ANGLE":
        angle, *axis = block.rotation_axis_angle
        return Quaternion(axis, angle)
    return block.delta_rotation_euler.to_quaternion() @ block.rotation_euler.to_quaternion()


def _outer(block: Object, shares_parent: bool) -> Matrix:
    """What lies between the node's parent and the object's own channels."""
    parent = block.parent
    if parent is None:
        return IDENTITY
    if not shares_parent:
        return parent.matrix_world @ block.matrix_parent_inverse
    if block.parent_type != "OBJECT":
        return aim(parent) @ block.matrix_local @ block.matrix_basis.inverted_safe()
    return AIM @ block.matrix_parent_inverse if parent.type in AIMED else block.matrix_parent_inverse


def _decompose(matrix: Matrix) -> tuple[Vector, Quaternion, Vector, bool]:
    """The last is whether these leave out a shear."""
    location, rotation, scale = matrix.decompose()
    rest = matrix - Matrix.LocRotScale(location, rotation, scale)
    return location, rotation, scale, max(row.length for row in rest) > SHEAR_TOLERANCE * scale.length


def from_parts(location: Sequence[float], rotation: Quaternion, scale: Sequence[float]) -> Fields:
    return {
        "translation": to_level(location),
        "rotation": [rotation.x, rotation.z, -rotation.y, rotation.w],
        "scale": [scale[0], scale[2], scale[1]],
    }


def from_matrix(matrix: Matrix) -> tuple[Fields, bool]:
    """A node's transform, and whether it leaves out a shear."""
    location, rotation, scale, sheared = _decompose(matrix)
    return from_parts(location, rotation, scale), sheared


def read(block: Object, shares_parent: bool, origin: Sequence[float] | None) -> tuple[Fields, bool]:
    """The node's transform, and whether it leaves out a shear.

    It comes from the channels and not from `matrix_local`, which has constraints and the rounding of
    world space in it, and which cannot say what axis is mirrored.
    """
    location, rotation = block.location + block.delta_location, _rotation(block)
    scale, outer, sheared = block.scale * block.delta_scale, _outer(block, shares_parent), False
    if outer != IDENTITY:
        matrix = outer @ Matrix.LocRotScale(location, rotation, scale)
        location, rotation, scale, sheared = _decompose(matrix)
    x, y, z = scale
    if block.type in AIMED:
        rotation, y, z = rotation @ AIM_ROTATION.conjugated(), z, y
    if origin is not None:
        location -= origin
    return from_parts(location, rotation, (x, y, z)), sheared


def parts(fields: Fields) -> tuple[Sequence[float], Quaternion, Sequence[float]]:
    """A node's location, rotation and scale in Blender's axes."""
    x, y, z, w = typed(fields).get("rotation") or (0, 0, 0, 1)
    scale = typed(fields).get("scale") or (1, 1, 1)
    location = to_blender(typed(fields).get("translation") or (0, 0, 0))
    return location, Quaternion((w, x, -z, y)).normalized(), (scale[0], scale[2], scale[1])


def _euler(rotation: Quaternion) -> tuple[float, float, float]:
    """XYZ angles. Blender's own conversion is off by thousandths near a quarter turn about Y."""
    w, x, y, z = rotation
    half_sum, half_difference = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    roll, yaw = half_sum - half_difference, half_sum + half_difference
    return math.remainder(roll, math.tau), pitch, math.remainder(yaw, math.tau)


def write(block: Object, target: Fields, origin: Sequence[float] | None, is_new: bool) -> None:
    location, rotation, (x, y, z) = parts(target)
    if block.type in AIMED:
        rotation, y, z = rotation @ AIM_ROTATION, z, y
    if origin is not None:
        location = [part + offset for part, offset in zip(location, origin, strict=True)]
    if block.parent is not None:
        block.matrix_parent_inverse = UNAIM if block.parent.type in AIMED else IDENTITY
    if not is_new:
        block.delta_location = block.delta_rotation_euler = (0, 0, 0)
        block.delta_rotation_quaternion, block.delta_scale = (1, 0, 0, 0), (1, 1, 1)
    block.location, block.scale = location, (x, y, z)
    mode = block.rotation_mode
    if mode == "QUATERNION":
        block.rotation_quaternion = rotation
    elif mode == "AXIS_ANGLE":
        axis, angle = rotation.to_axis_angle()
        block.rotation_axis_angle = (angle, *axis)
    else:
        block.rotation_euler = _euler(rotation) if mode == "XYZ" else rotation.to_euler(mode)
