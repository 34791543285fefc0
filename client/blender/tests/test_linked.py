"""Assets that are linked from another level, and so are read-only."""

import bpy
import pytest

from artist import (
    add_cube,
    add_material,
    block,
    join,
    notes,
    open_blender,
    panel_text,
    select,
    session,
    sync,
    until,
)
from drawn import Drawn
from harness import Colleague
from scenes import add_collection
from setdress import runtime
from test_assets import height, raise_in_edit_mode


@pytest.fixture
def kit(bo: Colleague, link: str) -> Colleague:
    """A library with a bench, which the artist's level links and places both as a mesh and as a prefab."""
    kit, seat = Colleague(bo.server, f"{bo.level}-kit"), add_cube("Seat")
    seat.data.materials.append(add_material("Oak")[0])
    add_collection("Bench", seat)
    bpy.ops.object.collection_instance_add(collection="Bench")
    bpy.ops.setdress.publish(link=link, level=kit.level)
    sync()
    runtime.leave()
    open_blender()
    bo.server.run(bo.token, "link", bo.level, kit.level)
    bo.add(name="Stool", mesh=bo.find("Seat", "mesh")["id"])
    bo.add(name="Placed", prefab=bo.find("Bench", "prefab")["id"], translation=[5, 0, 0])
    join(link)
    return kit


def held() -> int:
    sync()
    until(lambda: session().team.conflicts)
    assert "is linked from" in panel_text()
    assert "Make Local" in panel_text()
    return session().team.conflicts[0].conflicts[0]["id"]


def make_local(conflict: int) -> None:
    bpy.ops.setdress.make_local(conflict=conflict)
    until(lambda: not session().team.conflicts)
    sync()


def test_an_edit_of_a_linked_mesh_waits_until_that_is_made_local(bo: Colleague, kit: Colleague) -> None:
    stool, mesh = bpy.data.objects["Stool"], bo.find("Seat", "mesh")["id"]
    raise_in_edit_mode(stool)
    sync()
    assert "Seat: It is linked from another level" in notes()
    bpy.ops.object.mode_set(mode="OBJECT")
    conflict = held()
    assert (height(bo, mesh), max(it.co.z for it in stool.data.vertices)) == (1, 1)
    make_local(conflict)
    assert (height(bo, mesh), max(it.co.z for it in stool.data.vertices)) == (11, 11)
    assert ("library" in bo.objects[mesh], "library" in bo.find("Oak", "material")) == (False, True)


@pytest.mark.parametrize("change", ["move", "add", "modify"])
def test_a_change_inside_a_linked_prefab_waits_too(bo: Colleague, kit: Colleague, change: str) -> None:
    seat, before = block(bo.find("Seat")["id"]), Drawn(bo).triangles
    if change == "move":
        seat.location.z = 2
    elif change == "add":
        seat.users_collection[0].objects.link(seat.copy())
    else:
        seat.modifiers.new("Twice", "ARRAY")
    conflict = held()
    assert Drawn(bo).triangles.tolist() == before.tolist()
    make_local(conflict)
    assert (len(Drawn(bo).triangles), seat.location.z) == ((24, 2) if change == "move" else (36, 0))


def test_copies_and_modifiers_of_a_linked_mesh_are_the_artists_own(bo: Colleague, kit: Colleague) -> None:
    select(stool := bpy.data.objects["Stool"])
    bpy.ops.object.duplicate()
    copy = bpy.context.object.data
    copy.materials[0] = copy.materials[0].copy()
    stool.modifiers.new("Row", "ARRAY").count = 3
    sync()
    copy.vertices[0].co.z = 4
    sync()
    assert (len(Drawn(bo).triangles), bo.conflicts) == (60, [])
    assert not any("library" in bo.find(*it) for it in (("Seat.001", "mesh"), ("Oak.001", "material")))
    seat = kit.find("Seat", "mesh")
    kit.update(seat["id"], geometry=seat["geometry"] * 2)
    bo.server.run(bo.token, "update", bo.level)
    until(lambda: len(Drawn(bo).triangles) == 3 * 24 + 24 + 12)
    assert (stool.modifiers.keys(), bo.conflicts) == (["Row"], [])
