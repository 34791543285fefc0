"""Joining, publishing, losing the link and reopening."""

import select
import shutil
import socket
import stat
from pathlib import Path

import bpy
import pytest

from artist import (
    add_cube,
    block,
    join,
    names,
    notes,
    open_blender,
    panel_text,
    reopen,
    round_trip,
    save,
    session,
    sync,
    tick,
    until,
)
from harness import Colleague, Proxy, Server
from setdress import geometry, runtime, saved
from setdress.interface import panel
from setdress.network.invitation import Invitation, InvitationError, Tokens
from setdress.team import Team


def test_publishing_makes_a_level_of_the_scene(newcomer: Colleague, link: str) -> None:
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    bpy.ops.setdress.publish(link=link)
    sync()
    assert (newcomer.names(), newcomer.names("material")) == (["Camera", "Cube", "Light"], ["Material"])
    assert newcomer.ask("GET", "/log")["entries"][0]["label"] == "Publish from Blender"


def test_publishing_over_a_level_is_refused(bo: Colleague, link: str) -> None:
    add_cube()
    bpy.ops.setdress.publish(link=link)
    until(lambda: runtime.session is None)
    assert "already" in runtime.problem
    assert (bo.names(), names()) == ([], ["Cube"])


def test_a_wrong_token_is_named_and_not_kept(server: Server, bo: Colleague, proxy: Proxy) -> None:
    bpy.ops.setdress.join(link=f"{proxy.url}/#token=wrong&level={bo.level}")
    until(lambda: runtime.session is None)
    assert "token" in runtime.problem
    assert runtime.tokens().get(proxy.url) != "wrong"


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("", "not an invite link"),
        ("harbour", "not an invite link"),
        ("http://127.0.0.1:port/#token=a&level=b", "not an invite link"),
        ("http://127.0.0.1:1/#level=b", "no usable token"),
        ("http://127.0.0.1:1/#token=a%0D%0Ab&level=b", "no usable token"),
        ("http://127.0.0.1:1/#token=a", "names no level"),
    ],
)
def test_a_bad_link_is_refused_with_its_cause(link: str, cause: str) -> None:
    with pytest.raises(InvitationError, match=cause):
        Invitation.parse(link, runtime.tokens())


def test_a_pasted_link_may_have_spaces_a_prefix_and_any_letters() -> None:
    invitation = Invitation.parse(" https://127.0.0.1:1/studio/#level=h%C3%A5vn&token=t\n", runtime.tokens())
    assert (invitation.token, invitation.path("/live")) == ("t", "/studio/api/levels/h%C3%A5vn/live")


def test_nothing_is_sent_while_online_access_is_off(bo: Colleague, link: str) -> None:
    crate, system = bo.add(name="Crate"), bpy.context.preferences.system
    system.use_online_access = False
    with pytest.raises(RuntimeError, match="online access is off"):
        bpy.ops.setdress.join(link=link)
    system.use_online_access = True
    join(link)
    system.use_online_access = False
    block(crate).location.x = 1
    tick()
    assert session().client is None
    assert "1 edit waits" in panel.status(session())[0]
    system.use_online_access = True
    sync()
    assert bo.objects[crate]["translation"] == [1, 0, 0]


def test_a_server_that_never_answers_holds_up_nothing() -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        bpy.ops.setdress.join(link=f"http://127.0.0.1:{silent.getsockname()[1]}/#token=a&level=b")
        until(lambda: select.select([silent], [], [], 0)[0])
        for _ in range(10):
            tick()
        assert panel.status(session())[0] == "Connecting"


def test_an_edit_whose_answer_was_lost_lands_once(bo: Colleague, joined: None, proxy: Proxy) -> None:
    revision, proxy.drops_answers = bo.revision, True
    bpy.ops.object.empty_add()
    until(lambda: bo.revision > revision)
    proxy.disconnect()
    add_cube()
    tick()
    proxy.reconnect()
    sync()
    assert (bo.revision, bo.names(), names()) == (revision + 2, ["Cube", "Empty"], ["Cube", "Empty"])


def test_offline_work_follows_a_rename_and_never_reaches_a_new_level_of_the_old_name(
    bo: Colleague, joined: None, proxy: Proxy
) -> None:
    proxy.disconnect()
    add_cube()
    tick()
    renamed = Colleague(bo.server, f"{bo.level}-renamed")
    bo.ask("POST", "/rename", {"name": renamed.level})
    bo.ask("PUT")
    proxy.reconnect()
    sync()
    assert (renamed.names(), bo.names()) == (["Cube"], [])


def test_reopening_catches_up_and_sends_the_offline_work(
    bo: Colleague, link: str, proxy: Proxy, tmp_path: Path
) -> None:
    mine, theirs, both, gone, dropped = (
        bo.add(name=it) for it in ("Mine", "Theirs", "Both", "Gone", "Dropped")
    )
    join(link)
    proxy.disconnect()
    add_cube("Unsent")
    save(tmp_path / "level.blend")
    reopen(tmp_path / "level.blend")
    block(mine).location.x = block(both).location.x = 1
    block(mine).name = "Renamed"
    bpy.context.scene.collection.objects.link(block(theirs).copy())
    bpy.data.objects.remove(block(dropped))
    save(tmp_path / "level.blend")
    for id in (theirs, both):
        bo.update(id, translation=[2, 0, 0])
    bo.delete(gone)
    bo.add(name="New")
    proxy.reconnect()
    reopen(tmp_path / "level.blend")
    sync()
    assert names() == bo.names() == ["Both", "New", "Renamed", "Theirs", "Theirs.001", "Unsent"]
    assert [block(id).location.x for id in (mine, theirs, both)] == [1, 2, 2]
    assert bo.blob(bo.find("Unsent", "mesh")["geometry"][0]).startswith(b"SDGE")
    assert [(it["object"], it["value"]) for it in bo.conflicts] == [(both, [1, 0, 0])]
    revision = bo.revision
    save(tmp_path / "level.blend")
    reopen(tmp_path / "level.blend")
    sync()
    assert bo.revision == revision


def test_a_file_and_tokens_of_the_first_release_send_their_unsent_edits(tmp_path: Path) -> None:
    old = shutil.copytree(Path(__file__).parents[3] / "tests/fixtures/release-0.1", tmp_path / "old")
    reopen(old / "yard.blend")
    assert names() == ["Crate", "Flag", "Hills", "Hills (terrain)", "Lamp", "Pole", "Unsent"]
    token, server = Tokens(old / "tokens.json").get(session().address.server), Server(old)
    try:
        bo = Colleague(server, "yard")
        revision, session().address.server = bo.revision, server.url
        assert saved.unpack(bpy.context.scene)["version"] == 1
        bpy.ops.setdress.sign_in(link=f"{server.url}/#token={token}")
        sync()
        assert (bo.revision, bo.find("Lamp")["translation"]) == (revision + 2, [7, 4, 0])
        assert len(geometry.decode(bo.blob(bo.find("Unsent", "mesh")["geometry"][0])).elements) == 12
        assert (len(names()), session().world.copies) == (7, [])
    finally:
        server.kill()


def test_an_autosave_sends_nothing_of_what_arrived_after_its_link_was_stored(
    bo: Colleague, joined: None, tmp_path: Path
) -> None:
    late = bo.add(name="Late")
    sync()
    # An autosave runs no handler.
    bpy.app.handlers.save_pre.remove(runtime.HANDLERS["save_pre"])
    save(tmp_path / "autosave.blend")
    bpy.app.handlers.save_pre.append(runtime.HANDLERS["save_pre"])
    bo.update(late, translation=[1, 0, 0])
    revision = bo.revision
    reopen(tmp_path / "autosave.blend")
    sync()
    assert (names(), block(late).location.x, bo.revision) == (["Late"], 1, revision)


@pytest.mark.parametrize("way", ["save as", "save as and reopen", "save copy", "file manager"])
def test_a_copy_of_the_file_shares_nothing_until_it_is_made_live(
    bo: Colleague, link: str, tmp_path: Path, way: str
) -> None:
    crate, barrel = bo.add(name="Crate"), bo.add(name="Barrel")
    live, copy = tmp_path / "level.blend", tmp_path / "copy.blend"
    join(link)
    save(live)
    if way == "file manager":
        shutil.copy(live, copy)
    else:
        block(barrel).location.x = 1
        bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=way == "save copy")
        until(lambda: "translation" in bo.objects[barrel])
        assert session().is_copy == (way != "save copy")
    if way != "save as":
        reopen(copy)
    bpy.data.objects.remove(block(crate))
    until(lambda: session().client is None)
    save(copy)
    bpy.ops.setdress.retry()
    tick()
    assert (session().client, bo.names()) == (None, ["Barrel", "Crate"])
    assert "This is a copy" in panel_text()
    reopen(live)
    sync()
    assert names() == bo.names() == ["Barrel", "Crate"]
    reopen(copy)
    bpy.ops.setdress.make_live()
    sync()
    assert bo.names() == ["Barrel"]
    save(copy)
    reopen(copy)
    assert not session().is_copy


def test_a_copy_of_a_file_that_was_never_saved_is_not_live(bo: Colleague, link: str, tmp_path: Path) -> None:
    join(link)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "backup.blend"), copy=True)
    save(tmp_path / "level.blend")
    for name, is_copy in (("level", False), ("backup", True)):
        reopen(tmp_path / f"{name}.blend")
        bpy.ops.setdress.sign_in(link=link)
        assert session().is_copy == is_copy


def test_the_token_is_in_a_private_file_and_not_in_the_blend(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    join(link)
    save(tmp_path / "level.blend")
    token, file = Invitation.parse(link, runtime.tokens()).token, runtime.tokens().path
    assert token.encode() not in (tmp_path / "level.blend").read_bytes()
    assert token not in str(saved.unpack(bpy.context.scene))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.unlink()
    reopen(tmp_path / "level.blend")
    tick()
    assert session().client is None
    assert "paste an invite link" in session().problem
    bpy.ops.setdress.sign_in(link=link)
    sync()


def test_a_refusal_to_list_conflicts_is_shown_and_keeps_the_list() -> None:
    team = Team()
    conflict = dict.fromkeys(("author", "object", "name", "field", "detail"), "") | {"id": 1, "revision": 2}
    team.take_conflicts({"conflicts": [conflict]})
    team.take_conflicts({"refused": {"code": "unavailable", "error": "the disk is full"}})
    assert (len(team.conflicts), list(team.messages)) == (1, ["the disk is full"])


def test_a_refused_edit_is_kept_until_the_artist_decides(bo: Colleague, link: str) -> None:
    crate, barrel, rock = (bo.add(name=it) for it in ("Crate", "Barrel", "Rock"))
    join(link)
    for ids in ((crate, barrel), (rock,)):
        for id in ids:
            block(id).location.x = 1
        bpy.context.view_layer.update()
        session().send()
    [command] = [it for it in session().outbox.edits[0].commands if it["id"] == crate]
    command["set"]["mesh"] = "00000000-0000-4000-8000-000000000001"
    until(lambda: session().outbox.refusal)
    round_trip()
    assert "there is no object" in panel.status(session())[0]
    assert block(crate).location.x == 1
    bpy.ops.setdress.discard()
    sync()
    assert [block(id).location.x for id in (crate, barrel, rock)] == [0, 1, 1]
    assert [bo.objects[id].get("translation") for id in (crate, barrel, rock)] == [None, [1, 0, 0], [1, 0, 0]]


def test_removing_the_scene_leaves_the_level_and_deletes_nothing(bo: Colleague, link: str) -> None:
    bo.add(name="Crate")
    add_cube()
    join(link)
    bpy.data.scenes.remove(bpy.context.scene)
    tick()
    assert (runtime.session, bo.names()) == (None, ["Crate"])


def test_a_linked_library_is_shared_and_its_loss_deletes_nothing(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    library, file = tmp_path / "props.blend", tmp_path / "level.blend"
    collection = bpy.data.collections.new("Stall")
    collection.objects.link(add_cube("Awning"))
    bpy.data.libraries.write(str(library), {collection})
    open_blender()
    join(link)
    with bpy.data.libraries.load(str(library), link=True) as (_, wanted):
        wanted.collections = ["Stall"]
    bpy.ops.object.collection_instance_add(collection="Stall")
    sync()
    prefab = bo.find("Stall", "prefab")["id"]
    assert bo.find("Awning")["parent"] == prefab
    bo.update(bo.find("Awning")["id"], translation=[1, 0, 0])
    bo.add(name="Sign", parent=prefab)
    revision = bo.revision
    sync()
    assert "Awning: It is linked from a library" in notes()
    save(file)
    reopen(file)
    sync()
    library.unlink()
    reopen(file)
    assert (runtime.session, bo.revision) == (None, revision)
    assert "props.blend is missing" in runtime.problem


@pytest.mark.parametrize("reopens", [False, True])
def test_unsent_edits_outlive_a_restore_that_revokes_the_token(tmp_path: Path, reopens: bool) -> None:
    server = Server(tmp_path)
    try:
        bo = Colleague(server, "yard")
        bo.ask("PUT")
        crate = bo.add(name="Crate")
        join(f"{server.url}/#token={server.invite('Ada')}&level=yard")
        server.back_up()
        server.kill()
        until(lambda: not session().is_live)
        block(crate).location.x = 1
        add_cube()
        tick()
        server.restore()
        until(lambda: session().is_stopped)
        if reopens:
            save(tmp_path / "level.blend")
            reopen(tmp_path / "level.blend")
            until(lambda: session().is_stopped)
        assert "token" in session().problem
        assert "1 edit waits" in panel.status(session())[0]
        bpy.ops.setdress.sign_in(link=f"{server.url}/#token={server.invite('Ada')}")
        sync()
        bo = Colleague(server, "yard")
        assert (bo.names(), bo.objects[crate]["translation"], bo.conflicts) == (
            ["Crate", "Cube"],
            [1, 0, 0],
            [],
        )
    finally:
        server.kill()
