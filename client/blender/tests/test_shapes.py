"""Shapes, colliders and markers, which Blender shows or keeps and never destroys."""

import bpy
import pytest

from artist import add_cube, add_material, block, join, notes, select, session, step, sync, until
from harness import Colleague
from test_assets import raise_in_edit_mode


def size(id: str) -> list[float]:
    bpy.context.view_layer.update()
    return list(block(id).dimensions)


def test_a_shape_shows_follows_its_size_and_outlasts_the_artists_work(bo: Colleague, link: str) -> None:
    fields = {"shape": "stairs", "size": [2, 1, 4], "collider": "box", "trigger": True, "marker": "point"}
    stairs = bo.add(name="Stairs", **fields)
    join(link)
    assert size(stairs) == pytest.approx([2, 4, 1])
    assert not notes()

    block(stairs).location.x = 3
    block(stairs).active_material = add_material("Stone")[0]
    select(block(stairs))
    bpy.ops.object.duplicate()
    sync()
    stone = next(id for id, it in bo.objects.items() if it.get("name") == "Stone")
    for name in ("Stairs", "Stairs.001"):
        assert bo.find(name).items() >= (fields | {"materials": {"0": stone}}).items()
    assert bo.names("mesh") == []

    step()
    bo.update(stairs, size=[2, 3, 4])
    sync()
    assert size(stairs) == pytest.approx([2, 4, 3])
    assert block(stairs).active_material.name == "Stone"
    block(stairs).location.x = 5
    step()
    sync()
    bpy.ops.ed.undo()
    sync()
    assert bo.find("Stairs").items() >= {"size": [2, 3, 4], "translation": [3, 0, 0]}.items()
    assert size(stairs) == pytest.approx([2, 4, 3])


def test_edited_vertices_are_kept_but_not_shared_and_another_mesh_replaces_the_shape(
    bo: Colleague, link: str
) -> None:
    wall = bo.add(name="Wall", collider="convex")
    join(link)
    bo.update(wall, shape="box")
    sync()
    revision = bo.revision
    raise_in_edit_mode(block(wall))
    bpy.ops.object.mode_set(mode="OBJECT")
    until(lambda: "Wall: Edits to its vertices are not shared" in notes())
    sync()
    assert bo.revision == revision

    bo.update(wall, shape="ramp")
    sync()
    assert bpy.data.meshes["Box (before update)"].use_fake_user
    assert len(block(wall).data.polygons) == 5

    block(wall).data = add_cube().data
    sync()
    assert bo.find("Wall").keys() & {"shape", "mesh", "collider"} == {"mesh", "collider"}
    assert session().is_saved
