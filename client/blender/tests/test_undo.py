"""Ctrl+Z takes back the artist's own work, and no one else's."""

import random

import bpy
import pytest

from artist import add_cube, add_material, block, join, names, select, step, sync
from harness import Colleague, Proxy
from test_assets import TRIANGLE, height, raise_in_edit_mode, upload_triangle


def undo(times: int = 1) -> None:
    for _ in range(times):
        bpy.ops.ed.undo()
    sync()


def redo() -> None:
    bpy.ops.ed.redo()
    sync()


def move(id: str, x: float) -> None:
    block(id).location.x = x
    step()


def test_undo_leaves_a_colleagues_move_add_and_delete_alone(bo: Colleague, link: str) -> None:
    mine, moved, deleted = bo.add(name="Mine"), bo.add(name="Moved"), bo.add(name="Deleted")
    join(link)
    bo.update(moved, translation=[7, 0, 0])
    bo.add(name="Added", mesh=bo.add("mesh", geometry=[upload_triangle(bo)]))
    bo.delete(deleted)
    sync()
    before = bo.objects
    move(mine, 3)
    sync()
    after = bo.objects
    for _ in range(2):
        for action, level, x in ((undo, before, 0), (redo, after, 3)):
            action()
            assert bo.objects == level
            assert (names(), block(moved).location.x, block(mine).location.x) == (
                ["Added", "Mine", "Moved"],
                7,
                x,
            )
            assert len(bpy.data.objects["Added"].data.vertices) == 3
    assert not bo.conflicts


def test_undo_goes_back_to_a_colleagues_value_and_no_further(bo: Colleague, link: str) -> None:
    crate = bo.add(name="Crate")
    join(link)
    move(crate, 1)
    sync()
    bo.update(crate, translation=[2, 0, 0])
    sync()
    move(crate, 3)
    for action, x in ((undo, 2), (undo, 2), (redo, 2), (redo, 3)):
        action()
        assert block(crate).location.x == bo.objects[crate]["translation"][0] == x
    assert not bo.conflicts


def test_undoing_an_add_removes_it_with_its_mesh_and_redo_brings_the_same_object(
    bo: Colleague, joined: None
) -> None:
    empty = bo.objects
    add_cube()
    step()
    sync()
    added = bo.objects
    undo()
    assert bo.objects == empty
    redo()
    assert bo.objects == added


def test_an_object_that_a_colleague_has_built_on_outlives_its_undo(bo: Colleague, joined: None) -> None:
    add_cube("Table")
    step()
    sync()
    bo.add(name="Cup", parent=bo.find("Table")["id"])
    sync()
    before = bo.objects
    undo()
    assert (bo.objects, names()) == (before, ["Cup", "Table"])
    assert len(bpy.data.objects["Table"].data.vertices) == 8


def test_undoing_a_delete_restores_the_object_as_the_team_last_had_it(bo: Colleague, link: str) -> None:
    table = bo.add(name="Table", translation=[5, 0, 0], editor_only=True)
    bo.add(name="Cup", parent=table)
    join(link)
    bo.update(table, name="Desk")
    sync()
    before = bo.objects
    select(block(table))
    bpy.ops.object.delete()
    step()
    sync()
    undo()
    assert (bo.objects, names()) == (before, ["Cup", "Desk"])
    redo()
    assert bo.names() == ["Cup"]
    assert not bo.conflicts


def test_undo_takes_back_the_artists_mesh_edit_and_not_a_colleagues(bo: Colleague, link: str) -> None:
    mesh, other = (bo.add("mesh", geometry=[upload_triangle(bo)]) for _ in range(2))
    node = bo.add(mesh=mesh)
    bo.add(mesh=other)
    join(link)
    original = bo.objects[mesh]
    raise_in_edit_mode(block(node))
    bpy.ops.object.mode_set(mode="OBJECT")
    step()
    sync()
    bo.update(other, geometry=bo.objects[mesh]["geometry"])
    sync()
    undo()
    assert (bo.objects[mesh], height(bo, other)) == (original, 12)
    assert max(vertex.co.z for vertex in block(other).vertices) == 12


def test_undoing_past_the_join_deletes_nothing(bo: Colleague, link: str) -> None:
    bo.add(name="Crate")
    join(link)
    revision = bo.revision
    undo()
    assert (names(), bo.revision) == (["Crate"], revision)


def test_undo_works_offline(bo: Colleague, link: str, proxy: Proxy) -> None:
    mine, theirs = bo.add(), bo.add()
    join(link)
    bo.update(theirs, translation=[7, 0, 0])
    sync()
    proxy.disconnect()
    move(mine, 1)
    move(mine, 2)
    for x in (1, 0):
        bpy.ops.ed.undo()
        assert (block(mine).location.x, block(theirs).location.x) == (x, 7)
    bpy.ops.ed.redo()
    proxy.reconnect()
    sync()
    assert [bo.objects[id]["translation"][0] for id in (mine, theirs)] == [1, 7]
    assert not bo.conflicts


@pytest.mark.parametrize("seed", range(3))
def test_random_undos_beside_a_colleague_never_touch_their_values(
    bo: Colleague, link: str, seed: int
) -> None:
    generator = random.Random(seed)
    ids = [bo.add(name=f"Node {index}") for index in range(3)]
    join(link)
    expected = dict.fromkeys(ids, 0)
    # Each step's node, and its values before and after.
    done: list[tuple[str, int, int]] = []
    undone: list[tuple[str, int, int]] = []
    for value in range(1, 60):
        id, action = (
            generator.choice(ids),
            generator.choice(("mine", "mine", "theirs", "undo", "undo", "redo")),
        )
        if action == "mine":
            done.append((id, expected[id], value))
            undone.clear()
            move(id, value)
            expected[id] = value
        elif action == "theirs":
            bo.update(id, translation=[value, 0, 0])
            expected[id] = value
        elif action == "undo" and done:
            undone.append(done.pop())
            id, before, after = undone[-1]
            expected[id] = before if expected[id] == after else expected[id]
            bpy.ops.ed.undo()
        elif action == "redo" and undone:
            done.append(undone.pop())
            id, before, after = done[-1]
            expected[id] = after if expected[id] == before else expected[id]
            bpy.ops.ed.redo()
        sync()
        level = bo.objects
        assert {id: level[id].get("translation", [0])[0] for id in ids} == expected
        assert {id: block(id).location.x for id in ids} == expected
    assert not bo.conflicts


def test_undoing_into_an_old_edit_mode_never_overwrites_a_colleagues_mesh(bo: Colleague, link: str) -> None:
    mesh = bo.add("mesh", geometry=[upload_triangle(bo)])
    node = bo.add(mesh=mesh)
    join(link)
    raise_in_edit_mode(block(node))
    step()
    bpy.ops.object.mode_set(mode="OBJECT")
    step()
    sync()
    theirs = [upload_triangle(bo, TEXCOORD_0=TRIANGLE[:, :2])]
    bo.update(mesh, geometry=theirs)
    sync()
    bpy.ops.ed.undo()
    assert bpy.context.mode == "EDIT_MESH"
    bpy.ops.object.mode_set(mode="OBJECT")
    sync()
    assert bo.objects[mesh]["geometry"] == theirs
    assert len(block(mesh).uv_layers) == 1


def test_undo_beside_new_objects_neither_crashes_nor_changes_preferences(bo: Colleague, link: str) -> None:
    crate = bo.add(name="Crate")
    join(link)
    for x in (1, 2, 3):
        move(crate, x)
    for _ in range(2):
        bo.add(name="New")
        sync()
        bpy.context.preferences.is_dirty = False
        undo()
    assert (names(), block(crate).location.x) == (["Crate", "New", "New.001"], 1)
    assert bpy.context.preferences.edit.use_global_undo
    assert not bpy.context.preferences.is_dirty


@pytest.mark.parametrize("is_deleted", [False, True])
def test_work_on_an_object_that_arrived_since_the_last_step_is_undone_and_redone(
    bo: Colleague, link: str, is_deleted: bool
) -> None:
    crate = bo.add(name="Crate")
    join(link)
    move(crate, 1)
    late = bo.add(name="Late", translation=[4, 0, 0])
    sync()
    before = bo.objects[late]
    if is_deleted:
        bpy.data.objects.remove(block(late))
        step()
    else:
        move(late, 5)
    move(crate, 2)
    sync()
    after = bo.objects.get(late)
    for action, expected in ((undo, after), (undo, before), (undo, before), (redo, before), (redo, after)):
        action()
        assert bo.objects.get(late) == expected
        assert names() == bo.names()
        assert expected is None or block(late).location.x == expected["translation"][0]
    assert not bo.conflicts


def test_undo_sorts_a_material_field_by_field(bo: Colleague, link: str) -> None:
    paint = bo.add("material", roughness=0.5, metallic=0)
    bo.add(mesh=bo.add("mesh", geometry=[upload_triangle(bo)], materials={"0": paint}))
    join(link)
    block(paint).node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = 0.25
    step()
    bo.update(paint, metallic=1)
    sync()
    undo()
    inputs = block(paint).node_tree.nodes["Principled BSDF"].inputs
    assert (inputs["Roughness"].default_value, inputs["Metallic"].default_value) == (0.5, 1)
    assert (bo.objects[paint]["roughness"], bo.objects[paint]["metallic"]) == (0.5, 1)


def test_steps_from_before_publishing_undo_too(newcomer: Colleague, link: str) -> None:
    add_cube().data.materials.append(add_material("Oak")[0])
    step()
    bpy.context.object.location.x = 3
    step()
    bpy.ops.setdress.publish(link=link)
    sync()
    id = newcomer.find("Cube")["id"]
    undo(times=2)
    assert (newcomer.find("Cube")["id"], newcomer.find("Cube")["translation"]) == (id, [0, 0, 0])
