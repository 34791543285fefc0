"""Shapes, each of which shows as a mesh of its object's own. That mesh is never shared."""

import json
from urllib.parse import quote, urlencode

import bpy
from bpy.types import Mesh

from .. import geometry
from ..fields import Fields, typed
from . import layers, meshes, topology
from .adapter import Block, LevelSource, Reading
from .properties import PRIVATE

FIELDS = {"shape", "size", "steps", "sides"}
# On such a mesh: the fields that it shows, as JSON, and its fingerprint when it was made.
SHOWN = PRIVATE + "shape"
FINGERPRINT = PRIVATE + "shape_fingerprint"


def path(target: Fields) -> str:
    """Where the server has the geometry."""
    query: Fields = {name: target[name] for name in ("steps", "sides") if name in target}
    query["size"] = ",".join(map(str, typed(target).get("size", [1, 1, 1])))
    return f"/api/shapes/{quote(typed(target)['shape'], safe='')}?{urlencode(query)}"


def is_shape(data: Block | None) -> bool:
    return isinstance(data, bpy.types.Mesh) and data.get(SHOWN) is not None


def new_mesh() -> Mesh:
    """It stays empty until the geometry has arrived."""
    mesh = bpy.data.meshes.new("Shape")
    mesh.materials.append(None)
    mesh[SHOWN] = "{}"
    return mesh


def _fingerprint(mesh: Mesh) -> str:
    colors = layers.render_colors(mesh)
    return meshes.fingerprint(mesh, [layers.Layout(layers.uv_maps(mesh), colors, colors)])


def _is_edited(mesh: Block) -> bool:
    return FINGERPRINT in mesh and mesh[FINGERPRINT] != _fingerprint(mesh)


def read(mesh: Block, reading: Reading) -> None:
    reading.fields |= json.loads(mesh[SHOWN])
    reading.keep("mesh")
    if mesh.is_editmode or _is_edited(mesh):
        reading.notes.append("edits to its vertices are not shared: it is a shape, which has only a size")


def mesh_for(target: Fields, source: LevelSource) -> Mesh:
    mesh = new_mesh()
    mesh.name = typed(target)["shape"].title()
    topology.fill(mesh, [geometry.decode(source.blob(path(target)))])
    mesh[SHOWN] = json.dumps({name: target[name] for name in sorted(FIELDS) if name in target})
    mesh[FINGERPRINT] = _fingerprint(mesh)
    return mesh


def retire(mesh: Mesh) -> None:
    """For one that its object no longer shows. If the artist has reshaped it, it is theirs."""
    if mesh.users:
        return
    if _is_edited(mesh):
        del mesh[SHOWN], mesh[FINGERPRINT]
        mesh.name, mesh.use_fake_user = f"{mesh.name[:40]} (before update)", True
    else:
        bpy.data.meshes.remove(mesh)
