"""An object's instances, as the meshes, prefab and nodes that stand for them in the level."""

import math
from typing import NamedTuple

import numpy as np
from mathutils import Matrix

from ..blocks import meshes, transform
from ..blocks.adapter import WORLD_MARK, Block
from ..fields import GENERATED_BY, MATERIALS, Fields, Upload
from ..mirror import Mirror
from .evaluation import Instance
from .result import Output, Result

PREFAB = "prefab"


class Wanted(NamedTuple):
    fields: Fields
    fingerprint: str = ""


def _placements(matrix: Matrix) -> list[Fields]:
    """One transform or, since a node cannot shear, a stretch with a turn below it."""
    fields, sheared = transform.from_matrix(matrix)
    if not sheared:
        return [fields]
    outer, stretch, inner = np.linalg.svd(np.array(matrix.to_3x3()))
    stretched = Matrix((outer * stretch).tolist()).to_4x4()
    stretched.translation = matrix.translation
    return [transform.from_matrix(it)[0] for it in (stretched, Matrix(inner.tolist()).to_4x4())]


class OutputBuilder:
    """`wanted` gets the fields of each output by its role, after those that it refers to."""

    def __init__(
        self, mirror: Mirror, result: Result, name: str, author: str, uploads: dict[str, list[Upload]]
    ) -> None:
        self.wanted: dict[str, Wanted] = {}
        self._mirror, self._result, self._name = mirror, result, name
        self._mark: Fields = {GENERATED_BY: f"{author}'s Blender file"}
        # By fingerprint, since linked duplicates often have equal results.
        self._uploads = uploads
        self._meshes: dict[int, str] = {}
        self._node_count = 0

    def content(self, instances: list[Instance]) -> Fields:
        """Gives what the generated object's node refers to."""
        instances = [
            it
            for it in instances
            if math.isfinite(it.matrix.median_scale + it.matrix.copy().translation.length)
        ]
        if not instances:
            return {}
        first = instances[0]
        if len(instances) == 1 and first.matrix == transform.IDENTITY and not first.name:
            return self._data(first)
        prefab = self._want(PREFAB, {"kind": "prefab", "name": self._name, **self._mark})
        for instance in instances:
            *above, own = _placements(instance.matrix)
            node: Fields = {"kind": "node", "name": instance.name or "Instance", "parent": prefab}
            for placement in above:
                node["parent"] = self._node(node | placement)
            self._node(node | own | self._data(instance) | self._slots(instance.materials))
        return {"prefab": prefab}

    def _want(self, role: str, fields: Fields, fingerprint: str = "") -> str:
        self.wanted[role] = Wanted(fields, fingerprint)
        if role not in self._result.outputs:
            self._result.outputs[role] = Output()
        return self._result.outputs[role].id

    def _node(self, fields: Fields) -> str:
        self._node_count += 1
        return self._want(f"node {self._node_count}", fields)

    def _slots(self, materials: dict[int, Block]) -> Fields:
        shared = {slot: it.original for slot, it in materials.items() if it and WORLD_MARK not in it.original}
        return {f"{MATERIALS}{slot}": self._mirror.id_of(it, "material") for slot, it in shared.items()}

    def _data(self, instance: Instance) -> Fields:
        data = instance.data
        if not instance.is_computed:
            kind = data.id_type.lower()
            return {kind: self._mirror.id_of(data, kind)}
        if data.as_pointer() not in self._meshes:
            self._meshes[data.as_pointer()] = self._mesh(instance)
        return {"mesh": self._meshes[data.as_pointer()]}

    def _mesh(self, instance: Instance) -> str:
        mesh, role = instance.data, f"mesh {len(self._meshes)}"
        layouts = self._mirror.layers.layouts(mesh, instance.materials)
        fingerprint = f"{meshes.fingerprint(mesh, layouts)} {len(layouts)}"
        old = self._result.outputs.get(role)
        if old is not None and old.fingerprint == fingerprint:
            geometry = old.sent.get("geometry")
        else:
            if fingerprint not in self._uploads:
                self._uploads[fingerprint] = meshes.encode(mesh, layouts)
            geometry = self._uploads[fingerprint]
        fields: Fields = {"kind": "mesh", "name": self._name, "geometry": geometry}
        return self._want(
            role, fields | self._mark | self._slots(dict(enumerate(mesh.materials))), fingerprint
        )
