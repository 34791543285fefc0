"""What the artist does without having seen a colleague's work does no harm to it, and is not lost."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import bpy
import pytest
from mathutils import Matrix, Quaternion

import setdress
from artist import add_cube, block, join, names, round_trip, select, session, step, sync, tick, until
from harness import Colleague, Proxy, Server
from test_assets import raise_in_edit_mode, upload_triangle
from test_link import reopen, save
from test_objects import near
from test_team import panel_text
from test_undo import redo, undo

QUARTER_TURN = [0, 0.5**0.5, 0, 0.5**0.5]
Away = Callable[[], AbstractContextManager[None]]


@pytest.fixture(params=["queued", "saved", "found"])
def away(request: pytest.FixtureRequest, proxy: Proxy, tmp_path: Path) -> Away:
    """Offline work: queued in memory, saved in the file, or done with the extension off."""

    @contextmanager
    def away() -> Iterator[None]:
        proxy.disconnect()
        if request.param == "found":
            setdress.unregister()
        yield
        if request.param == "found":
            save(tmp_path / "level.blend")
            setdress.register()
        elif request.param == "saved":
            save(tmp_path / "level.blend")
        else:
            tick()
        if request.param != "queued":
            reopen(tmp_path / "level.blend")
        proxy.reconnect()
        sync()
        round_trip()

    return away


def named(name: str) -> bpy.types.Object:
    return bpy.data.objects[name]


def delete(*objects: str) -> None:
    select(*map(named, objects))
    bpy.ops.object.delete()


def parent(child: str, to: str) -> None:
    select(named(to), named(child))
    bpy.ops.object.parent_set()


def place(bo: Colleague, id: str) -> list[float]:
    """Where a node is in the level's world. Blender must show it there too, under the same parent."""
    objects, matrix, above = bo.objects, Matrix.Identity(4), id
    while above:
        node = objects[above]
        x, y, z, w = node.get("rotation", (0, 0, 0, 1))
        matrix = (
            Matrix.LocRotScale(node.get("translation"), Quaternion((w, x, y, z)), node.get("scale")) @ matrix
        )
        above = node.get("parent")
    x, y, z = matrix.translation
    assert block(id).matrix_world.translation[:] == near((x, -z, y))
    assert (block(id).parent and block(id).parent["setdress_id"]) == objects[id].get("parent")
    return [x, y, z]


def group(bo: Colleague, *ids: str) -> str:
    return bo.edit({"op": "group", "ids": list(ids), "set": {"rotation": QUARTER_TURN}})["created"][0]


def choices() -> list[str]:
    round_trip()
    return [choice.text for choice in session().team.conflicts]


def settle(apply: bool) -> None:
    bpy.ops.setdress.settle(conflict=session().team.conflicts[0].conflicts[0]["id"], apply=apply)
    sync()


def tick_until_received(bo: Colleague, **options: float) -> None:
    """Takes in the colleague's changes during a drag, or before the artist's change has settled."""
    revision = bo.revision
    bpy.context.view_layer.update()
    while session().address.revision < revision:
        session().tick(**options)
    session().tick(**options)


def add_lever_and_door(bo: Colleague) -> str:
    bo.add("component_type", name="switch", properties={"opens": {"type": "reference", "kind": "node"}})
    door = bo.add(name="Door", translation=[5, 0, 0])
    bo.add(name="Lever", components={"switch": {"opens": door}})
    return door


def test_an_offline_move_of_what_a_colleague_grouped_ends_where_it_was_put(
    bo: Colleague, link: str, away: Away
) -> None:
    rock, tree = bo.add(name="Rock", translation=[2, 0, 0]), bo.add(name="Tree", translation=[10, 0, 4])
    join(link)
    with away():
        for x in (3, 4):
            named("Rock").location.x = x
            tick()
        grove = group(bo, rock, tree)
    assert (place(bo, rock), place(bo, tree)) == (near([4, 0, 0]), near([10, 0, 4]))
    assert (bo.objects[rock]["parent"], bo.conflicts) == (grove, [])


def test_a_move_stays_where_it_was_put_while_its_answer_is_awaited(bo: Colleague, link: str) -> None:
    rock, tree = bo.add(name="Rock", translation=[2, 0, 0]), bo.add(name="Tree", translation=[10, 0, 4])
    join(link)
    select(block(rock))
    block(rock).location.x = 3
    group(bo, rock, tree)
    tick_until_received(bo, is_dragging=True)
    tick()
    assert block(rock).matrix_world.translation[:] == near((3, 0, 0))
    block(rock).location.x = 4
    sync()
    assert (place(bo, rock), bo.conflicts) == (near([4, 0, 0]), [])


def test_an_offline_move_outlives_a_colleagues_ungrouping(bo: Colleague, link: str, away: Away) -> None:
    grove = bo.add(name="Grove", translation=[10, 0, 0])
    rock = bo.add(name="Rock", parent=grove)
    join(link)
    with away():
        named("Rock").location.x = 1
        bo.edit({"op": "reparent", "id": rock}, {"op": "delete", "id": grove})
    assert (place(bo, rock), names(), bo.conflicts) == (near([11, 0, 0]), ["Rock"], [])


def test_offline_parenting_does_not_replace_a_colleagues_newer_parent(
    bo: Colleague, link: str, away: Away
) -> None:
    cup, table, shelf = (
        bo.add(name=it, translation=[x, 0, 0]) for x, it in enumerate(("Cup", "Table", "Shelf"))
    )
    join(link)
    with away():
        parent("Cup", to="Table")
        bo.edit({"op": "reparent", "id": cup, "parent": shelf})
    assert (bo.objects[cup]["parent"], place(bo, cup)) == (shelf, near([0, 0, 0]))
    assert choices() == ["Cup: someone else changed the parent of Cup"]
    settle(apply=True)
    assert (bo.objects[cup]["parent"], place(bo, cup), bo.conflicts) == (table, near([0, 0, 0]), [])


def test_an_offline_delete_of_what_a_colleague_built_on_is_one_conflict_and_comes_back(
    bo: Colleague, link: str, away: Away
) -> None:
    table = bo.add(name="Table", translation=[5, 0, 0])
    plate = bo.add(name="Plate", parent=table, translation=[1, 0, 0])
    bo.add(name="Rock")
    join(link)
    with away():
        delete("Table", "Rock")
        cup = bo.add(name="Cup", parent=table)
        spoon = bo.add(name="Spoon", parent=cup)
    assert names() == bo.names() == ["Cup", "Plate", "Spoon", "Table"]
    assert (place(bo, plate), place(bo, spoon)) == (near([6, 0, 0]), near([5, 0, 0]))
    assert (bo.objects[plate]["parent"], len(choices())) == (table, 1)
    assert "Delete Table? Someone else changed or built on" in panel_text()
    settle(apply=False)
    assert not bo.conflicts


def test_a_delete_that_has_yet_to_settle_spares_what_arrives_below_it(bo: Colleague, link: str) -> None:
    table = bo.add(name="Table", translation=[5, 0, 0])
    join(link)
    delete("Table")
    cup = bo.add(name="Cup", parent=table)
    tick_until_received(bo, settle_seconds=3600)
    sync()
    assert (names(), place(bo, cup), len(choices())) == (["Cup", "Table"], near([5, 0, 0]), 1)
    settle(apply=True)
    assert names() == bo.names() == []


def test_a_delete_of_what_the_artist_has_seen_change_is_no_conflict(bo: Colleague, link: str) -> None:
    table = bo.add(name="Table")
    join(link)
    bo.update(table, translation=[1, 0, 0])
    sync()
    delete("Table")
    sync()
    assert (bo.names(), bo.conflicts) == ([], [])


def test_a_change_that_waits_for_edit_mode_is_unseen_in_a_saved_file_too(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    mesh, other = (bo.add("mesh", geometry=[upload_triangle(bo)]) for _ in range(2))
    rock = bo.add(name="Rock", mesh=mesh)
    join(link)
    raise_in_edit_mode(block(rock))
    bo.update(rock, mesh=other)
    tick_until_received(bo)
    save(tmp_path / "level.blend")
    reopen(tmp_path / "level.blend")
    bpy.ops.object.mode_set(mode="OBJECT")
    delete("Rock")
    sync()
    assert (block(rock).data, bo.objects[rock]["mesh"]) == (block(other), other)
    assert choices() == ["Delete Rock? Someone else changed or built on Rock"]


def test_an_object_added_offline_under_a_deleted_parent_is_one_conflict_that_brings_both_back(
    bo: Colleague, link: str, away: Away
) -> None:
    table = bo.add(name="Table", translation=[5, 0, 0])
    join(link)
    with away():
        add_cube("Cup").parent = named("Table")
        tick()
        named("Cup").location.x = 1
        bo.delete(table)
    assert names() == bo.names() == []
    assert choices() == ["Add Cup? Table is deleted"]
    settle(apply=True)
    assert (place(bo, bo.find("Cup")["id"]), len(named("Cup").data.vertices)) == (near([6, 0, 0]), 8)
    assert (names(), bo.conflicts) == (["Cup", "Table"], [])


@pytest.mark.parametrize("moved", ["Cup", "Table"])
@pytest.mark.parametrize("has_seen_it", [True, False])
def test_undoing_a_parenting_leaves_a_colleagues_later_move_in_place(
    bo: Colleague, link: str, moved: str, has_seen_it: bool
) -> None:
    table = bo.add(name="Table", translation=[5, 0, 0], rotation=QUARTER_TURN, scale=[2, 2, 2])
    cup = bo.add(name="Cup", translation=[6, 0, 0])
    join(link)
    parent("Cup", to="Table")
    step()
    sync()
    bo.update(bo.find(moved)["id"], translation=[0, 0, 3])
    there = near([11, 0, 0] if moved == "Cup" else [1, 0, 3])
    if has_seen_it:
        sync()
    for action, above in ((undo, None), (redo, table), (undo, None)):
        action()
        assert (place(bo, cup), bo.objects[cup].get("parent"), bo.conflicts) == (there, above, [])


def test_undoing_a_parenting_that_nobody_built_on_is_exact(bo: Colleague, link: str) -> None:
    table, cup = bo.add(name="Table"), bo.add(name="Cup", translation=[0.5, 0, 0])
    join(link)
    bo.update(table, translation=[5, 0, 0])
    sync()
    before = bo.objects
    block(cup).parent = block(table)
    step()
    sync()
    undo()
    assert bo.objects == before


def test_undoing_a_parenting_leaves_a_colleagues_later_parent_and_place(bo: Colleague, link: str) -> None:
    cup, _, shelf = (bo.add(name=it, translation=[x, 0, 0]) for x, it in enumerate(("Cup", "Table", "Shelf")))
    join(link)
    parent("Cup", to="Table")
    step()
    sync()
    bo.update(cup, parent=shelf)
    sync()
    before = bo.objects
    undo()
    assert (bo.objects, place(bo, cup)) == (before, near([1, 0, 0]))


def test_an_offline_undo_of_an_add_spares_what_a_colleague_built_on_it(
    bo: Colleague, joined: None, proxy: Proxy
) -> None:
    add_cube("Table")
    step()
    sync()
    proxy.disconnect()
    bo.add(name="Cup", parent=bo.find("Table")["id"])
    before = bo.objects
    bpy.ops.ed.undo()
    proxy.reconnect()
    sync()
    assert bo.objects == before
    assert (names(), len(named("Table").data.vertices)) == (["Cup", "Table"], 8)
    assert len(choices()) == 1


def test_an_object_in_use_comes_back_whole_and_the_rest_of_the_change_lands(
    bo: Colleague, link: str, away: Away
) -> None:
    door = add_lever_and_door(bo)
    handle, hinge = (bo.add(name=it, parent=door, translation=[1, 0, 0]) for it in ("Handle", "Hinge"))
    rock = bo.add(name="Rock")
    bo.add(name="Weed")
    join(link)
    with away():
        delete("Door", "Hinge", "Weed")
        for x in (1, 2):
            named("Rock").location.x = x
            tick()
    assert names() == bo.names() == ["Door", "Handle", "Hinge", "Lever", "Rock"]
    assert [place(bo, id) for id in (handle, hinge, rock)] == [near([x, 0, 0]) for x in (6, 6, 2)]
    assert (bo.objects[handle]["parent"], bo.conflicts) == (door, [])
    assert "Door is used by Lever, so it is back" in panel_text()


def test_a_child_that_was_moved_after_a_refused_delete_stays_where_it_was_put(
    bo: Colleague, link: str, proxy: Proxy
) -> None:
    handle = bo.add(name="Handle", parent=add_lever_and_door(bo))
    join(link)
    proxy.disconnect()
    delete("Door")
    tick()
    block(handle).location.x = 2
    tick()
    proxy.reconnect()
    sync()
    assert (names(), place(bo, handle), bo.conflicts) == (["Door", "Handle", "Lever"], [2, 0, 0], [])


def test_a_copy_of_a_node_whose_mesh_was_deleted_is_no_conflict(bo: Colleague, link: str) -> None:
    mesh = bo.add("mesh", geometry=[upload_triangle(bo)])
    rock = bo.add(name="Rock", mesh=mesh)
    join(link)
    bo.delete(mesh)
    sync()
    select(block(rock))
    bpy.ops.object.duplicate()
    sync()
    assert (bo.names(), bo.conflicts) == (["Rock", "Rock.001"], [])


def test_an_offline_copy_of_what_a_colleague_deleted_has_its_mesh(
    bo: Colleague, link: str, away: Away
) -> None:
    mesh = bo.add("mesh", geometry=[upload_triangle(bo)])
    rock = bo.add(name="Rock", mesh=mesh)
    join(link)
    with away():
        select(named("Rock"))
        bpy.ops.object.duplicate(linked=True)
        bo.edit({"op": "delete", "ids": [rock, mesh]})
    assert (names(), len(named("Rock.001").data.vertices)) == (["Rock.001"], 3)
    assert bo.find("Rock.001")["mesh"] in bo.objects


def test_an_object_can_be_deleted_together_with_its_user(bo: Colleague, link: str) -> None:
    add_lever_and_door(bo)
    join(link)
    delete("Door", "Lever")
    sync()
    assert (bo.names(), list(session().team.messages)) == ([], [])


@pytest.mark.parametrize("is_online", [True, False])
def test_bringing_back_restores_the_notices_objects_alone(
    bo: Colleague, link: str, proxy: Proxy, is_online: bool
) -> None:
    rock, weed, tree = (bo.add(name=it) for it in ("Rock", "Weed", "Tree"))
    join(link)
    block(rock).location.x = 1
    sync()
    if not is_online:
        proxy.disconnect()
    rename = {"op": "update", "id": tree, "set": {"name": "Oak"}}
    revision = bo.edit({"op": "delete", "ids": [rock, weed]}, rename)["revision"]
    proxy.reconnect()
    sync()
    assert "Bo deleted Rock" in panel_text()
    assert "Bring It Back" in panel_text()
    bpy.ops.setdress.bring_back(revision=revision)
    until(lambda: not session().team.notices)
    sync()
    assert (names(), place(bo, rock)) == (["Oak", "Rock"], [1, 0, 0])


def test_a_notice_of_a_new_parent_offers_nothing_to_bring_back(bo: Colleague, link: str) -> None:
    rock, tree = bo.add(name="Rock"), bo.add(name="Tree", translation=[10, 0, 0])
    group(bo, rock, tree)
    join(link)
    block(rock).location.z = 1
    sync()
    bo.ask("POST", "/undo")
    sync()
    assert "it is still where you put it" in panel_text()
    assert "Bring It Back" not in panel_text()


def test_a_delete_spares_what_came_after_a_restore_under_a_revision_number_that_it_had_seen(
    server: Server, bo: Colleague, link: str, away: Away
) -> None:
    shed = bo.add(name="Shed")
    server.back_up()
    bo.update(shed, translation=[1, 0, 0])
    join(link)
    with away():
        delete("Shed")
        server.restore("--keep-tokens")
        jar = bo.add(name="Jar", parent=shed)
    assert jar in bo.objects
    assert choices()[0].startswith("Delete Shed?")
