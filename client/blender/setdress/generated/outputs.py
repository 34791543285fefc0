"""An object's instances, as the meshes, prefab and nodes that stand for them in the level."""

import itertools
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

# Roles. A node's has a number too.
PREFAB, NODE = "prefab", "node "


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
            # Under a role of its own, since a colleague's duplicate may go on showing either form.
            return {"mesh": self._mesh(first, "mesh")} if first.is_computed else self._data(first)
        prefab = self._want(PREFAB, {"kind": "prefab", "name": self._name, **self._mark})
        placed = [(it, _placements(it.matrix)) for it in instances]
        keys = [f"{it.key} {level}" for it, placements in placed for level in range(len(placements))]
        roles = iter(self._node_roles(keys))
        for instance, (*above, own) in placed:
            node: Fields = {"kind": "node", "name": instance.name or "Instance", "parent": prefab}
            for placement in above:
                node["parent"] = self._want(next(roles), node | placement)
            self._want(next(roles), node | own | self._data(instance) | self._slots(instance.materials))
        return {"prefab": prefab}

    def _node_roles(self, keys: list[str]) -> list[str]:
        """An instance keeps its node, and so a colleague's override. A new one takes a node that is free."""
        outputs = self._result.outputs
        nodes = [role for role in outputs if role.startswith(NODE)]
        known = {outputs[role].key: role for role in nodes}
        roles = [known.pop(key, None) for key in keys]
        taken = set(roles)
        unused = (f"{NODE}{number}" for number in itertools.count() if f"{NODE}{number}" not in outputs)
        free = itertools.chain([role for role in nodes if role not in taken], unused)
        assigned = [role or next(free) for role in roles]
        for role, key in zip(assigned, keys, strict=True):
            if role not in outputs:
                outputs[role] = Output()
            outputs[role].key = key
        return assigned

    def _want(self, role: str, fields: Fields, fingerprint: str = "") -> str:
        self.wanted[role] = Wanted(fields, fingerprint)
        if role not in self._result.outputs:
            self._result.outputs[role] = Output()
        return self._result.outputs[role].id

    def _slots(self, materials: dict[int, Block]) -> Fields:
        shared = {slot: it.original for slot, it in materials.items() if it and WORLD_MARK not in it.original}
        return {f"{MATERIALS}{slot}": self._mirror.id_of(it, "material") for slot, it in shared.items()}

    def _data(self, instance: Instance) -> Fields:
        data = instance.data
        if not instance.is_computed:
            kind = data.id_type.lower()
            return {kind: self._mirror.id_of(data, kind)}
        if data.as_pointer() not in self._meshes:
            self._meshes[data.as_pointer()] = self._mesh(instance, f"mesh {len(self._meshes)}")
        return {"mesh": self._meshes[data.as_pointer()]}

    def _mesh(self, instance: Instance, role: str) -> str:
        mesh = instance.data
        layouts = self._mirror.layers.layouts(mesh, instance.materials)
        fingerprint = meshes.digest(mesh, layouts)
        old = self._result.outputs.get(role)
        if old is not None and meshes.is_same_digest(old.fingerprint, fingerprint):
            geometry, fingerprint = old.sent.get("geometry"), old.fingerprint
        else:
            if fingerprint not in self._uploads:
                self._uploads[fingerprint] = meshes.encode(mesh, layouts)
            geometry = self._uploads[fingerprint]
        fields: Fields = {"kind": "mesh", "name": self._name, "geometry": geometry}
        return self._want(
            role, fields | self._mark | self._slots(dict(enumerate(mesh.materials))), fingerprint
        )
