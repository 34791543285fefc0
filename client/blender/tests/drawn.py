"""What a level draws, worked out from its JSON alone, in a form that two levels can be compared in."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from mathutils import Matrix, Quaternion

from harness import Colleague, Json
from setdress import geometry
from setdress.geometry import Array, Geometry

TEXTURES = ("base_color", "metallic_roughness", "normal", "emissive")
COLUMNS = {"centre": 3, "facing": 3, "normal": 3, "color": 4, "surface": 5, "emission": 3}
COLUMNS |= {f"{name} UV": 3 for name in TEXTURES}


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)


def _uv(primitive: Geometry, material: Json, name: str) -> Array:
    """Where each triangle samples a texture, and whether it does."""
    if f"{name}_texture" not in material:
        return np.zeros((len(primitive.elements), 3))
    mapping = material.get(f"{name}_uv", {})
    uv = primitive.attributes.get(
        f"TEXCOORD_{mapping.get('set', 0)}", np.zeros((primitive.elements.max() + 1, 2))
    )
    uv = uv[primitive.elements].mean(axis=1) * mapping.get("scale", [1, 1])
    cos, sin = math.cos(mapping.get("rotation", 0)), math.sin(mapping.get("rotation", 0))
    return np.column_stack([uv @ [[cos, -sin], [sin, cos]] + mapping.get("offset", [0, 0]), np.ones(len(uv))])


def _triangles(primitive: Geometry, matrix: Array, material: Json) -> Array:
    attributes, elements, linear = primitive.attributes, primitive.elements, matrix[:3, :3]
    corners = (attributes["POSITION"] @ linear.T + matrix[:3, 3])[elements]
    facing = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) * np.sign(
        np.linalg.det(linear)
    )
    color = np.tile(np.array(material.get("base_color", [1] * 4), float), (len(elements), 1))
    if "COLOR_0" in attributes:
        color[:, : attributes["COLOR_0"].shape[1]] *= attributes["COLOR_0"][elements].mean(axis=1)
    mode = ("opaque", "mask", "blend").index(material.get("alpha_mode", "opaque"))
    color[:, 3] = color[:, 3] if mode else 1
    surface = [material.get(*it) for it in (("metallic", 1), ("roughness", 1), ("double_sided", False))]
    emission = np.array(material.get("emissive", [0] * 3)) * material.get("emissive_strength", 1)
    constants = [*surface, mode, material.get("unlit", False), *emission]
    columns = [
        corners.mean(axis=1),
        _unit(facing),
        _unit(attributes["NORMAL"] @ np.linalg.inv(linear))[elements].mean(axis=1),
        color,
        np.tile(np.array(constants, float), (len(elements), 1)),
        *(_uv(primitive, material, name) for name in TEXTURES),
    ]
    return np.hstack(columns)[np.linalg.norm(facing, axis=1) > 1e-6]


class Drawn:
    """A row for each triangle, light and camera that shows."""

    def __init__(self, colleague: Colleague) -> None:
        self._objects = objects = colleague.objects
        self._children: dict[str | None, list[str]] = {}
        for id, it in objects.items():
            if it["kind"] == "node":
                self._children.setdefault(it.get("parent"), []).append(id)
        decode = cache(lambda hash: geometry.decode(colleague.blob(hash)))
        triangles, lights, cameras = [np.empty((0, sum(COLUMNS.values())))], [], []
        for node, matrix in self._shown(None, np.identity(4)):
            mesh, aim = (
                objects.get(node.get("mesh", ""), {}),
                [*matrix[:3, 3], *_unit(matrix[None, :3, 2])[0]],
            )
            materials = mesh.get("materials", {}) | node.get("materials", {})
            for slot, hash in enumerate(mesh.get("geometry", ())):
                if decode(hash).elements.shape[1] == 3:
                    triangles.append(
                        _triangles(decode(hash), matrix, objects.get(materials.get(str(slot)), {}))
                    )
            if light := objects.get(node.get("light", "")):
                kind = ("point", "spot", "directional").index(light.get("light_type", "point"))
                power = np.log1p(np.array(light.get("color", [1] * 3)) * light.get("intensity", 1))
                cones = [
                    light.get("inner_cone", 0),
                    light.get("outer_cone", math.pi / 4),
                    light.get("range", -1),
                ]
                lights.append([*aim, kind, *power, *cones])
            if camera := objects.get(node.get("camera", "")):
                is_flat = camera.get("projection") == "orthographic"
                view = camera["half_size"] if is_flat else [camera["field_of_view"], 0]
                cameras.append([*aim, *view, camera.get("near", 0.1), camera["far"]])
        self.triangles, self.lights, self.cameras = np.vstack(triangles), np.array(lights), np.array(cameras)

    def _shown(self, parent: str | None, outer: Array) -> Iterator[tuple[Json, Array]]:
        for id in self._children.get(parent, ()):
            node = self._objects[id]
            if node.get("visible", True):
                x, y, z, w = node.get("rotation", (0, 0, 0, 1))
                own = Matrix.LocRotScale(node.get("translation"), Quaternion((w, x, y, z)), node.get("scale"))
                yield node, (matrix := outer @ np.array(own))
                for holder in filter(None, (id, node.get("prefab"))):
                    yield from self._shown(holder, matrix)

    def column(self, name: str) -> Array:
        start = sum(list(COLUMNS.values())[: list(COLUMNS).index(name)])
        return self.triangles[:, start : start + COLUMNS[name]]


def mismatch(first: Array, second: Array, tolerance: float = 0.01) -> str:
    """Describes a row of either that the other lacks."""
    if len(first) != len(second):
        return f"{len(first)} rows against {len(second)}"
    for rows, others in ((first, second), (second, first)):
        for row in rows:
            near = others[np.abs(others[:, 0] - row[0]) <= tolerance]
            if not len(near) or np.abs(near - row).max(axis=1).min() > tolerance:
                closest = others[np.abs(others[:, :6] - row[:6]).max(axis=1).argmin()]
                at = np.flatnonzero(np.abs(closest - row) > tolerance)
                return f"at {row[:3]}, columns {at} are {row[at]} against {closest[at]}"
    return ""
