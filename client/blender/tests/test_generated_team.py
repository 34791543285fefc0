"""Results beside colleagues' locks and hand edits, and once their source has left the level."""

from pathlib import Path

import bpy
import pytest

from artist import OtherBlender, add_cube, notes, panel_text, reopen, save, session, step, sync, tick, until
from harness import Colleague, Proxy
from scenes import add_fence, scatter
from setdress import runtime
from test_generated import CONE, CUBE, triangles


def marked(bo: Colleague) -> list[str]:
    return sorted(it["kind"] for it in bo.objects.values() if "generated_by" in it)


def last_instance(bo: Colleague) -> str:
    places = {id: it["translation"] for id, it in bo.objects.items() if it.get("name") == "Instance"}
    return max(places, key=places.__getitem__)


def test_leaving_makes_results_ordinary_unless_the_file_is_opened_as_it_was(
    bo: Colleague, joined: None, tmp_path: Path
) -> None:
    add_fence(2)
    scatter(add_cube("Field"), None, 2)
    save(tmp_path / "level.blend")
    count = triangles(bo)
    bpy.ops.setdress.leave()
    assert (marked(bo), runtime.problem) == ([], "")
    reopen(tmp_path / "level.blend")
    assert (triangles(bo), marked(bo)) == (count, ["mesh", "mesh", "prefab"])
    assert (bo.conflicts, session().publisher.overruled()) == ([], [])
    save(tmp_path / "copy.blend")
    bpy.ops.setdress.leave()
    assert (marked(bo), runtime.problem) == (["mesh", "mesh", "prefab"], "")


def test_leaving_offline_says_that_results_are_still_held(bo: Colleague, joined: None, proxy: Proxy) -> None:
    add_fence(2)
    sync()
    proxy.disconnect()
    bpy.ops.setdress.leave()
    assert (marked(bo), runtime.STILL_GENERATED in runtime.problem) == (["mesh"], True)


def test_a_duplicate_of_a_deleted_object_is_ordinary_until_that_is_undone(
    bo: Colleague, joined: None
) -> None:
    add_fence(2)
    sync()
    bo.edit({"op": "duplicate", "id": bo.find("Fence")["id"]})
    sync()
    step()
    bpy.ops.object.delete()
    step()
    assert (triangles(bo), marked(bo)) == (2 * CUBE, [])
    bpy.ops.ed.undo()
    assert (triangles(bo), marked(bo), bo.conflicts) == (4 * CUBE, ["mesh"], [])


def test_offline_work_on_a_deleted_object_can_be_brought_back_until_the_notice_is_cleared(
    bo: Colleague, joined: None, proxy: Proxy, tmp_path: Path
) -> None:
    def reload() -> None:
        save(tmp_path / "level.blend")
        reopen(tmp_path / "level.blend")
        sync()

    fence, crate = add_fence(2), add_cube("Crate")
    sync()
    bo.delete(crate["setdress_id"])
    sync()
    bpy.ops.setdress.clear_messages()
    proxy.disconnect()
    fence.modifiers[0].count = 5
    tick()
    bo.delete(fence["setdress_id"])
    revision = bo.revision
    proxy.reconnect()
    for _ in range(2):
        reload()
        assert ("Bo deleted Fence" in panel_text(), "Crate" in panel_text()) == (True, False)
    bpy.ops.setdress.bring_back(revision=revision)
    until(lambda: not session().team.notices)
    assert triangles(bo) == 5 * CUBE


@pytest.mark.parametrize("way", ["online", "parent", "offline", "reopened"])
def test_a_result_waits_for_a_colleagues_lock(
    bo: Colleague, joined: None, proxy: Proxy, tmp_path: Path, way: str
) -> None:
    fence = add_fence(2)
    fence.parent = bpy.data.objects.new("Yard", None)
    bpy.context.scene.collection.objects.link(fence.parent)
    sync()
    locked = {"objects": [bo.find("Yard" if way == "parent" else "Fence")["id"]]}
    if way in ("offline", "reopened"):
        proxy.disconnect()
    bo.ask("POST", "/locks", locked | {"subtree": way == "parent"})
    if way in ("online", "parent"):
        sync()
    fence.modifiers[0].count = 5
    tick()
    if way == "reopened":
        save(tmp_path / "level.blend")
        reopen(tmp_path / "level.blend")
    proxy.reconnect()
    assert (triangles(bo), notes()) == (2 * CUBE, "Fence: Its new result waits while Bo has it locked")
    bo.ask("POST", "/unlock", locked)
    assert (triangles(bo), notes(), bo.conflicts) == (5 * CUBE, "", [])


def test_the_artists_own_lock_holds_nothing_and_a_colleagues_keeps_a_result_that_ends(
    bo: Colleague, joined: None
) -> None:
    fence = add_fence(2)
    sync()
    bpy.ops.setdress.lock()
    until(lambda: session().team.locks)
    fence.modifiers[0].count = 3
    assert triangles(bo) == 3 * CUBE
    bpy.ops.setdress.unlock()
    sync()
    bo.ask("POST", "/locks", {"objects": [bo.find("Fence")["id"]]})
    sync()
    fence.modifiers.clear()
    assert (triangles(bo), bool(bo.conflicts)) == (3 * CUBE, True)


@pytest.mark.parametrize("change", ["move", "delete", "add below", "add to"])
def test_a_new_result_waits_rather_than_take_away_a_hand_edit(
    bo: Colleague, joined: None, change: str
) -> None:
    count = scatter(add_cube("Field"), None, 4).inputs["Count"]
    sync()
    instance = last_instance(bo)
    if change == "delete":
        bo.delete(instance)
    elif change == "add below":
        bo.add(parent=instance)
    else:
        bo.update(instance, **{"translation": [9, 9, 9]} if change == "move" else {"extras": {"loot": 1}})
    sync()
    theirs = bo.objects
    count.default_value = 2
    triangles(bo)
    assert (bo.objects, "your new result waits" in panel_text()) == (theirs, True)
    if change in ("move", "add below"):
        bo.ask("POST", "/undo")
    else:
        bpy.ops.setdress.settle_result(object=bo.find("Field")["id"], mine=True)
    assert (triangles(bo), bo.conflicts, session().publisher.overruled()) == (2 * CONE, [], [])


def test_what_a_colleague_adds_to_an_instance_that_stays_holds_nothing(bo: Colleague, joined: None) -> None:
    count = scatter(add_cube("Field"), None, 2).inputs["Count"]
    sync()
    bo.update(instance := last_instance(bo), extras={"loot": 1})
    sync()
    count.default_value = 3
    assert (triangles(bo), bo.objects[instance]["extras"]) == (3 * CONE, {"loot": 1})


def test_a_colleague_who_edits_an_instance_in_blender_is_told(
    bo: Colleague, joined: None, other: OtherBlender
) -> None:
    scatter(add_cube("Field"), None, 2)
    sync()
    other.run(f"join('{bo.server.url}/#token={bo.token}&level={bo.level}')")
    told = other.run("bpy.data.objects['Instance'].location.z = 1; sync(); result = panel_text()")
    assert "Field is generated by Ada's Blender file. Your change to it stands" in told


def test_a_hand_edit_outlasts_reopening_a_file_with_unsent_edits(
    bo: Colleague, joined: None, proxy: Proxy, tmp_path: Path
) -> None:
    count, crate = scatter(add_cube("Field"), None, 4).inputs["Count"], add_cube("Crate")
    sync()
    bo.update(instance := last_instance(bo), extras={"loot": 1})
    sync()
    proxy.disconnect()
    count.default_value, crate.location.x = 2, 3
    until(lambda: not session().is_live)
    save(tmp_path / "level.blend")
    reopen(tmp_path / "level.blend")
    proxy.reconnect()
    triangles(bo)
    assert (instance in bo.objects, bo.conflicts, "your new result waits" in panel_text()) == (True, [], True)


def test_a_waiting_result_is_not_called_saved_or_given_up_for_another_level(
    bo: Colleague, joined: None, link: str
) -> None:
    fence = add_fence(2)
    sync()
    bo.ask("POST", "/locks", {"objects": [bo.find("Fence")["id"]]})
    sync()
    fence.modifiers[0].count = 5
    sync()
    with pytest.raises(RuntimeError, match="Some changes have not reached"):
        bpy.ops.setdress.join(link=link)
    assert "except for results that wait" in panel_text()


def test_a_result_that_is_disabled_while_it_waits_is_named(bo: Colleague, joined: None, proxy: Proxy) -> None:
    fence = add_fence(2)
    sync()
    proxy.disconnect()
    until(lambda: not session().is_live)
    fence.modifiers[0].count = 5
    tick()
    fence.hide_viewport = True
    proxy.reconnect()
    sync()
    assert "Its new result is sent once it is enabled" in notes()
    fence.hide_viewport = False
    assert (triangles(bo), notes()) == (5 * CUBE, "")
