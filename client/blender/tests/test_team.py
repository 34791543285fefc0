"""Working beside others: presence, locks, conflicts, comments and the panel."""

import json
import os
import random
from pathlib import Path

import bpy
import pytest

from artist import OtherBlender, block, join, panel_text, select, session, snapshot, step, sync, until
from harness import Colleague, Proxy, Server
from setdress import geometry
from setdress.interface import overlay


def test_a_drag_travels_as_presence_and_lands_as_one_edit(bo: Colleague, link: str) -> None:
    crate = bo.add(name="Crate")
    join(link)
    revision = bo.revision
    select(block(crate))
    for x in range(1, 6):
        block(crate).location.x = x
        bpy.context.view_layer.update()
        session().tick(is_dragging=True)
    replies: list[object] = []
    session().call("peers", replies.append)
    while not replies:
        session().tick(is_dragging=True)
    [presence] = [peer["presence"] for peer in bo.ask("GET", "/presence")]
    assert (presence["selection"], presence["drags"][0]["translation"]) == ([crate], [5, 0, 0])
    assert bo.revision == revision
    sync()
    assert (bo.revision, bo.objects[crate]["translation"]) == (revision + 1, [5, 0, 0])
    assert bo.ask("GET", "/presence")[0]["presence"]["drags"] == []
    outline = overlay.peer_overlay(
        presence | {"drags": [{"object": crate, "translation": [0, 9, 0]}]}, session().mirror
    )
    assert [point.z for point in outline.lines] == pytest.approx([9] * 24, abs=0.21)


def test_a_locked_object_springs_back_and_the_panel_says_why(bo: Colleague, link: str) -> None:
    crate, barrel = bo.add(name="Crate"), bo.add(name="Barrel")
    bo.ask("POST", "/locks", {"objects": [crate]})
    bo.ask("POST", "/comments", {"text": "Too many crates", "object": crate})
    join(link)
    block(crate).location.x = 1
    select(block(barrel))
    bpy.ops.setdress.lock()
    sync()
    until(lambda: session().team.conflicts and session().team.threads)
    assert block(crate).location.x == 0
    for text in (
        "Saved",
        "Ada (you)",
        "Crate: Bo",
        "Barrel: Ada",
        "Bo has locked Crate",
        "Bo: Too many crates",
    ):
        assert text in panel_text()
    thread = session().team.threads[0]["id"]
    bpy.ops.setdress.show(thread=thread)
    assert bpy.context.selected_objects == [block(crate)]
    bpy.ops.setdress.comment(text="Agreed", thread=thread)
    until(lambda: "Ada: Agreed" in panel_text())
    bpy.ops.setdress.resolve(thread=thread)
    bpy.ops.setdress.settle(apply=False)
    bpy.ops.setdress.unlock()
    until(
        lambda: not session().team.threads and not session().team.conflicts and len(session().team.locks) == 1
    )


def work_together(
    server: Server, bo: Colleague, link: str, proxy: Proxy, other: OtherBlender, steps: int
) -> None:
    """Two Blenders and the command line edit. One undoes all, through a dropped link and a restart."""
    revision = bo.revision
    join(link)
    direct = f"{server.url}/#token={server.invite('Cy')}&level={bo.level}"
    other.run(f"join({direct!r})")
    assert bo.revision == revision
    until(lambda: [it["name"] for it in session().team.peers.values()] == ["Cy"])
    start, generator = bo.objects, random.Random(7)
    nodes = sorted(id for id, it in start.items() if it["kind"] == "node")
    parents = {it.get("parent") for it in start.values()}
    leaves = [id for id in nodes if id not in parents]
    generator.shuffle(leaves)
    mine, theirs, doomed = leaves[:10], leaves[10:20], leaves[20:]
    expected = dict(start)

    def colleagues_work(turn: int) -> None:
        id = generator.choice(theirs)
        if turn % 4 == 0:
            other.run(f"block({id!r}).location = ({turn}, 0, 0); sync()")
            expected[id] = expected[id] | {"translation": [turn, 0, 0]}
        elif turn % 4 == 1:
            edit = {"commands": [{"op": "update", "id": id, "set": {"name": f"Turn {turn}"}}]}
            server.run(bo.token, "apply", bo.level, "-", text=json.dumps(edit))
            expected[id] = expected[id] | {"name": f"Turn {turn}"}
        elif turn % 4 == 2:
            expected[bo.add(name="Added", order="a0")] = {"kind": "node", "name": "Added", "order": "a0"}
        else:
            bo.delete(doomed[-1])
            del expected[doomed.pop()]

    for turn in range(steps):
        if turn % 10 == 3:
            bpy.ops.object.empty_add()
        else:
            block(generator.choice(mine)).location.z += 1
        step()
        colleagues_work(turn)
        sync()
    for turn in range(steps):
        bpy.ops.ed.undo()
        if turn == steps // 4:
            proxy.disconnect()
        elif turn == steps // 2:
            proxy.reconnect()
            server.kill()
            server.start()
            other.run("until(lambda: not session().is_live)")
        colleagues_work(steps + turn)
        if not proxy.is_disconnected:
            sync()
    assert bo.objects == expected
    assert not bo.conflicts
    here, there = snapshot(), other.run("sync(); result = snapshot()")
    assert here.keys() == there.keys() == {id for id, it in expected.items() if it["kind"] == "node"}
    for id, numbers in here.items():
        assert numbers == pytest.approx(there[id], abs=1e-3)


def test_two_blenders_and_the_command_line_converge(
    server: Server, bo: Colleague, link: str, proxy: Proxy, other: OtherBlender
) -> None:
    group = bo.add(name="Group", scale=[2, 2, -2])
    bo.edit(*({"op": "add", "kind": "node", "set": {"name": "Crate", "parent": group}} for _ in range(40)))
    work_together(server, bo, link, proxy, other, steps=16)


def corpus() -> Path:
    return Path(os.environ["SETDRESS_CORPUS"])


@pytest.mark.corpus
def test_a_hundred_undos_beside_colleagues_in_a_real_level(
    server: Server, newcomer: Colleague, link: str, proxy: Proxy, other: OtherBlender
) -> None:
    server.run(
        newcomer.token, "import", str(corpus() / "levels/tanks-world/World.glb"), "--level", newcomer.level
    )
    work_together(server, newcomer, link, proxy, other, steps=100)


@pytest.mark.corpus
@pytest.mark.parametrize(
    "file",
    [
        "exporters/anex-room/room-transformed.glb",
        "exporters/blenvy-start-level/StartLevel.glb",
        "exporters/godot-tps-lights/lights.glb",
        "exporters/japanese-bridge-garden/scene.glb",
        "khronos-samples/AlphaBlendModeTest/glTF-Binary/AlphaBlendModeTest.glb",
        "khronos-samples/AnimatedMorphCube/glTF-Quantized/AnimatedMorphCube.gltf",
        "khronos-samples/Fox/glTF-Binary/Fox.glb",
        "khronos-samples/MeshPrimitiveModes/glTF/MeshPrimitiveModes.gltf",
        "khronos-samples/MultipleScenes/glTF/MultipleScenes.gltf",
        "khronos-samples/TextureTransformTest/glTF/TextureTransformTest.gltf",
        "levels/folio-areas/areas-compressed.glb",
        "levels/navcat-bridges/bridges.glb",
    ],
)
def test_a_real_level_is_shown_whole_and_an_undo_and_a_reopening_write_nothing(
    server: Server, newcomer: Colleague, link: str, tmp_path: Path, file: str
) -> None:
    server.run(newcomer.token, "import", str(corpus() / file), "--level", newcomer.level)
    revision, level = newcomer.revision, newcomer.objects
    join(link)
    for id, it in level.items():
        if it["kind"] == "mesh":
            primitives = [geometry.decode(newcomer.blob(hash)) for hash in it["geometry"]]
            points = {tuple(point) for each in primitives for point in each.attributes["POSITION"].tolist()}
            assert len(block(id).vertices) == len(points)
        elif it["kind"] == "texture":
            assert block(id).packed_file
            assert block(id).size[0] > 0
    step()
    bpy.ops.ed.undo()
    sync()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "level.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "level.blend"))
    sync()
    assert newcomer.objects == level
    assert newcomer.revision == revision
