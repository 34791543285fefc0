"""Terrain and scatter are shown, and are never shared."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import bpy
import pytest
from mathutils import Vector

from artist import add_cube, block, join, names, notes, select, step, sync, tick, until
from harness import Colleague, Proxy
from setdress import runtime
from setdress.blocks.adapter import WORLD_MARK, Block
from setdress.blocks.images import Images
from setdress.world import chunks


@dataclass
class Vale:
    """Two tiles, with a hill of 8 m at (20, 10) in the level's X and Z, and pines all over."""

    bo: Colleague
    terrain: str
    node: str
    scatter: str
    pine: str

    def raise_hill(self, x: float, z: float, height: float) -> str:
        return self.bo.add(
            "stroke", parent=self.terrain, tool="raise", points=[[x, 0, z]], radius=9, height=height
        )

    @property
    def count(self) -> int:
        return sum(
            batch["count"] for it in self.bo.ask("GET", "/world")["scatters"] for batch in it["batches"]
        )


@pytest.fixture
def vale(bo: Colleague, link: str) -> Vale:
    join(link)
    add_cube("Pine").location.z = -50
    sync()
    terrain, pine = bo.add("terrain", name="Hills", columns=201, rows=41), bo.find("Pine", "mesh")["id"]
    bo.add("layer", parent=terrain, material=bo.add("material", name="Grass", base_color=[0, 1, 0, 1]))
    scatter = bo.add("scatter", parent=terrain, sources=[pine], density=0.002, coverage=1, seed=1)
    vale = Vale(bo, terrain, bo.add(name="Hills", terrain=terrain), scatter, pine)
    vale.raise_hill(20, 10, 8)
    sync()
    step()
    return vale


def drawn() -> list[tuple[Block, Block]]:
    """The mesh and matrix of each instance that has faces."""
    return [
        (it.object.original.data, it.matrix_world.copy())
        for it in bpy.context.evaluated_depsgraph_get().object_instances
        if it.is_instance and it.object.type == "MESH" and len(it.object.data.polygons)
    ]


def plants() -> Counter[str]:
    return Counter(mesh.name for mesh, _ in drawn() if WORLD_MARK not in mesh)


def tiles() -> list[Block]:
    return [mesh for mesh, _ in drawn() if WORLD_MARK in mesh]


def ground(x: float, z: float) -> float | None:
    """The height that snapping finds, at a place in the level's axes."""
    origin = Vector((x, -z, 500))
    while True:
        is_hit, point, _, _, found, _ = bpy.context.scene.ray_cast(
            bpy.context.evaluated_depsgraph_get(), origin, (0, 0, -1)
        )
        if not is_hit or WORLD_MARK in found.data:
            return round(point.z, 2) if is_hit else None
        origin.z = point.z - 0.001


def terrain_empty() -> Block:
    found = bpy.context.scene.objects["Hills (terrain)"]
    found.hide_select = False
    select(found)
    return found


def assert_whole(vale: Vale, revision: int) -> None:
    sync()
    assert (vale.bo.revision, vale.bo.conflicts) == (revision, [])
    assert (ground(20, 10), ground(-90, -15), ground(101, 0)) == (8, 0, None)


def test_the_ground_and_its_instances_are_shown_below_their_node(vale: Vale) -> None:
    assert_whole(vale, vale.bo.revision)
    assert names() == ["Hills", "Hills (terrain)", "Pine"]
    assert plants() == {"Pine": vale.count} and vale.count > 5
    assert not notes()
    # A light's object is another one, and is turned.
    vale.bo.update(vale.node, translation=[0, 3, 100], light=vale.bo.add("light"))
    sync()
    assert (ground(20, 110), ground(20, 10)) == (11, None)
    vale.bo.update(vale.node, visible=False)
    sync()
    assert not drawn()


def test_instances_stand_as_in_the_levels_own_export(vale: Vale, tmp_path: Path) -> None:
    bo = vale.bo
    add_cube("Rock").data.vertices[0].co.z = -2
    sync()
    rock, prefab = bo.find("Rock", "mesh")["id"], bo.add("prefab", name="Cairn")
    base = bo.add(parent=prefab, translation=[1, 2, 3], rotation=[0, 0.6, 0, 0.8])
    bo.add(parent=base, mesh=rock, translation=[0, 0, 2])
    bo.add(parent=bo.add(parent=prefab, visible=False), mesh=rock)
    bo.update(vale.scatter, sources=[vale.pine, prefab], tilt=0.5, min_scale=0.5, max_scale=2)
    free = bo.add("scatter", sources=[rock], density=0.05, seed=2, alignment=1)
    bo.add("stroke", parent=free, tool="paint", points=[[0, 30, 0]], normals=[[0.6, 0.8, 0]], radius=6)
    sync()
    bo.update(base, translation=[3, 2, 1])
    sync()

    def corners(instances: list[tuple[Block, Block]]) -> list[float]:
        found = sorted((matrix @ Vector((1, 2, 3)))[:] + (mesh.name[0] == "P",) for mesh, matrix in instances)
        return [part for corner in found for part in corner]

    shown = corners([it for it in drawn() if WORLD_MARK not in it[0]])
    file = str(tmp_path / "vale.glb")
    bo.server.run(bo.token, "export", bo.level, "-o", file)
    runtime.leave()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=file, loglevel=40)
    bpy.context.view_layer.update()
    baked = [
        it for it in bpy.context.scene.objects if it.data and it.data.name in ("Pine", "Rock") and it.parent
    ]
    assert shown == pytest.approx(corners([(it.data, it.matrix_world) for it in baked]), abs=0.01)


def test_a_stroke_refills_only_what_it_changes(vale: Vale, monkeypatch: pytest.MonkeyPatch) -> None:
    def hashes() -> set[str]:
        world = vale.bo.ask("GET", "/world")
        return {it["hash"] for it in world["terrains"][0]["tiles"] + world["scatters"][0]["batches"]}

    filled, fill, before = [], chunks.Chunk.fill, hashes()

    def count(chunk: chunks.Chunk, mesh: Block, data: bytes) -> None:
        filled.append(chunk.hash)
        fill(chunk, mesh, data)

    monkeypatch.setattr(chunks.Chunk, "fill", count)
    vale.raise_hill(-60, 0, 3)
    sync()
    assert ground(-60, 0) == 3
    assert sorted(filled) == sorted(hashes() - before) and hashes() & before


def test_a_road_has_its_layers_colour(vale: Vale) -> None:
    gravel = vale.bo.add("material", base_color=[1, 0, 0, 1])
    layer = vale.bo.add("layer", parent=vale.terrain, material=gravel)
    vale.bo.add("road", parent=vale.terrain, layer=layer, path={"a0": [-80, 0, -20], "a1": [-80, 0, 20]})
    sync()
    vale.bo.update(gravel, base_color=[0, 0, 1, 1])
    sync()
    _, _, _, face, tile, _ = bpy.context.scene.ray_cast(
        bpy.context.evaluated_depsgraph_get(), (-80.2, 0.1, 9), (0, 0, -1)
    )
    polygon = tile.data.polygons[face]
    assert tile.data.materials[polygon.material_index].diffuse_color[:] == (0, 0, 1, 1)
    assert tile.data.attributes["weights 0"].data[polygon.vertices[0]].vector[:] == (0, 1, 0)


def test_a_large_world_is_whole_only_near_the_cursor(vale: Vale, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(chunks, "MAX_CELLS", 3000)
    monkeypatch.setattr(chunks, "MAX_DRAWN", 100)
    monkeypatch.setattr(chunks, "WHOLE_BATCHES", 1)
    vale.bo.update(vale.terrain, columns=1025)
    vale.bo.update(vale.scatter, density=0.02)
    sync()
    assert sorted(len(it.vertices) for it in tiles()) == [33 * 11] * 5 + [129 * 41] * 3
    assert plants()["Pine"] < vale.count * 0.8
    bpy.context.scene.cursor.location.x = 450
    sync()
    assert [len(it.vertices) for it in tiles() if it.vertices[0].co.x >= 256] == [129 * 41] * 2


def _move() -> None:
    terrain_empty().location.z = 5


def _delete() -> None:
    terrain_empty()
    bpy.ops.object.delete()


def _duplicate() -> None:
    terrain_empty()
    bpy.ops.object.duplicate()


def _make_real_and_sculpt() -> None:
    terrain_empty()
    bpy.ops.object.duplicates_make_real()
    tick()
    for it in bpy.context.scene.objects:
        if it.data and WORLD_MARK in it.data:
            it.data.vertices[0].co.z -= 1
            it.location.z = -100
    assert "copy of terrain or scatter" in notes()


def _remove_every_part() -> None:
    stores = bpy.data.meshes, bpy.data.materials, bpy.data.node_groups, bpy.data.collections
    bpy.data.batch_remove([it for store in stores for it in store if WORLD_MARK in it])


def _link_the_collection() -> None:
    bpy.context.scene.collection.children.link(terrain_empty().instance_collection)


def _use_its_parts() -> None:
    pine, tile = bpy.data.objects["Pine"], tiles()[0]
    pine.data.materials.append(tile.materials[0])
    pine.data = tile
    empty = bpy.data.objects["Hills"]
    empty.instance_type, empty.instance_collection = "COLLECTION", terrain_empty().instance_collection


@pytest.mark.parametrize(
    "meddle",
    [
        _move,
        _delete,
        _duplicate,
        _make_real_and_sculpt,
        _remove_every_part,
        _link_the_collection,
        _use_its_parts,
    ],
)
def test_nothing_that_is_done_to_the_terrain_is_sent(vale: Vale, meddle: Callable[[], None]) -> None:
    revision = vale.bo.revision
    meddle()
    step()
    assert_whole(vale, revision)
    for go in (bpy.ops.ed.undo, bpy.ops.ed.redo):
        go()
        assert_whole(vale, revision)
        assert plants()["Pine"] >= vale.count
    vale.bo.delete(vale.terrain)
    sync()
    assert vale.bo.revision == revision + 1
    assert {"Hills", "Pine"} <= set(names())


def test_undo_leaves_a_colleagues_stroke_even_offline(vale: Vale, proxy: Proxy) -> None:
    vale.raise_hill(-60, 0, 3)
    sync()
    bpy.data.objects["Pine"].location.x = 4
    step()
    sync()
    proxy.disconnect()
    bpy.ops.ed.undo()
    until(lambda: ground(-60, 0) == 3)
    revision = vale.bo.revision
    proxy.reconnect()
    assert_whole(vale, revision + 1)


def test_undoing_to_before_the_terrain_deletes_nothing(vale: Vale) -> None:
    bpy.ops.ed.undo()
    sync()
    assert vale.bo.find("Hills")["terrain"] == vale.terrain
    assert ground(20, 10) == 8


def test_the_node_keeps_its_terrain_through_edits_copies_and_deletes(vale: Vale) -> None:
    def placed() -> dict[str, str]:
        return {it["name"]: it["terrain"] for it in vale.bo.objects.values() if "terrain" in it}

    select(block(vale.node))
    block(vale.node).location.z = 1
    bpy.ops.object.duplicate()
    bpy.context.object.location.y = -100
    step()
    sync()
    assert placed() == {"Hills": vale.terrain, "Hills.001": vale.terrain}
    assert (ground(20, 10), ground(20, 110), plants()) == (9, 9, {"Pine": 2 * vale.count})
    select(block(vale.node), bpy.context.object)
    bpy.ops.object.delete()
    step()
    sync()
    assert (placed(), names(), vale.bo.names("terrain")) == ({}, ["Pine"], ["Hills"])
    assert not [
        it for it in (*bpy.data.meshes, *bpy.data.collections, *bpy.data.materials) if WORLD_MARK in it
    ]
    bpy.ops.ed.undo()
    sync()
    assert placed() == {"Hills": vale.terrain, "Hills.001": vale.terrain}
    assert (ground(20, 10), ground(20, 110), vale.bo.conflicts) == (9, 9, [])


def test_a_terrain_in_a_prefab_shows_in_its_instances_and_may_scatter_that_prefab(vale: Vale) -> None:
    prefab = vale.bo.add("prefab", name="Island")
    vale.bo.update(vale.node, parent=prefab)
    vale.bo.add(prefab=prefab, translation=[0, 2, 0])
    vale.bo.update(vale.scatter, sources=[prefab])
    revision = vale.bo.revision
    sync()
    assert (ground(20, 10), len(drawn()), vale.bo.revision) == (10, 2, revision)


def test_what_is_parented_to_the_ground_goes_below_its_node(vale: Vale) -> None:
    vale.bo.update(vale.node, translation=[0, 5, 0])
    sync()
    select(terrain_empty(), bpy.data.objects["Pine"])
    bpy.ops.object.parent_set()
    sync()
    pine = vale.bo.find("Pine")
    assert (pine.get("parent"), pine["translation"]) == (vale.node, [0, -55, 0])


def test_a_saved_file_shows_the_world_offline_and_then_catches_up(
    vale: Vale, proxy: Proxy, tmp_path: Path
) -> None:
    file, count = str(tmp_path / "vale.blend"), len(bpy.data.objects)
    bpy.ops.wm.save_as_mainfile(filepath=file)
    proxy.disconnect()
    vale.raise_hill(-60, 0, 3)
    revision = vale.bo.revision
    bpy.ops.wm.open_mainfile(filepath=file)
    tick()
    assert (ground(20, 10), ground(-60, 0)) == (8, 0)
    _duplicate()
    proxy.reconnect()
    assert_whole(vale, revision)
    assert (ground(-60, 0), len(bpy.data.objects), plants()) == (3, count, {"Pine": vale.count})


def test_leaving_keeps_the_view_and_neither_joining_nor_publishing_shares_it(vale: Vale, link: str) -> None:
    left, revision = bpy.context.scene, vale.bo.revision
    runtime.leave()
    join(link)
    assert_whole(vale, revision)
    runtime.leave()
    bpy.context.window.scene = left
    bpy.ops.setdress.publish(link=f"{link}-copy")
    sync()
    copy = Colleague(vale.bo.server, f"{vale.bo.level}-copy")
    assert (copy.names(), copy.names("mesh"), copy.names("prefab")) == (["Hills", "Pine"], ["Pine"], [])
    assert (copy.names("material"), ground(20, 10)) == ([], 8)
    assert "Hills (terrain): It is a copy of terrain or scatter" in notes()


def test_a_copy_of_a_node_whose_terrain_was_deleted_is_no_conflict(vale: Vale) -> None:
    vale.bo.delete(vale.terrain)
    sync()
    select(block(vale.node))
    bpy.ops.object.duplicate()
    sync()
    assert (names(), vale.bo.names(), vale.bo.conflicts) == (["Hills", "Hills.001", "Pine"], names(), [])


def test_a_render_blends_the_layers_textures_and_has_every_instance(
    vale: Vale, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.setattr(chunks, "MAX_DRAWN", 1)
    monkeypatch.setattr(chunks, "WHOLE_BATCHES", 0)
    bo, image = vale.bo, bpy.data.images.new("Red", 1, 1)
    image.generated_color = (1, 0, 0, 1)
    texture = bo.add("texture", image=bo.ask("POST", "/blobs", Images().encode(image, None).data))
    layer = bo.add("layer", parent=vale.terrain, material=bo.add("material", base_color_texture=texture))
    bo.add("stroke", parent=vale.terrain, tool="paint", layer=layer, points=[[-50, 0, 0]], strength=0.5)
    sync()
    assert plants()["Pine"] < vale.count
    runtime.leave()
    scene, rendered = bpy.context.scene, list[int]()
    bpy.ops.object.camera_add(location=(-50, 0, 0.5))
    bpy.ops.object.light_add(type="SUN")
    scene.camera, scene.render.engine, scene.cycles.samples = bpy.data.objects["Camera"], "CYCLES", 1
    scene.cycles.use_denoising, scene.render.resolution_x, scene.render.resolution_y = False, 4, 4
    scene.render.filepath = str(tmp_path / "ground.png")

    class Counting(bpy.types.RenderEngine):  # type: ignore[misc]
        bl_idname = bl_label = "Counting"

        def render(self, depsgraph: Block) -> None:
            instances = (it.object for it in depsgraph.object_instances if it.is_instance)
            rendered.append(sum(it.type == "MESH" and it.data.name == "Pine" for it in instances))

    bpy.ops.render.render(write_still=True)
    bpy.utils.register_class(Counting)
    scene.render.engine = Counting.bl_idname
    bpy.ops.render.render()
    bpy.utils.unregister_class(Counting)
    red, green, blue, _ = bpy.data.images.load(scene.render.filepath).pixels[:4]
    assert rendered[-1] == vale.count
    assert red == pytest.approx(green, abs=0.1) and red > blue + 0.1


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_meddling_strokes_and_undos_shares_nothing(vale: Vale, seed: int, tmp_path: Path) -> None:
    def reopen() -> None:
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "vale.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "vale.blend"))
        sync()
        step()

    generator, objects = random.Random(seed), vale.bo.objects
    meddling = [_move, _delete, _duplicate, _make_real_and_sculpt, _remove_every_part, _link_the_collection]
    steps = 0
    for _ in range(25):
        choice = generator.random()
        if choice < 0.4:
            generator.choice(meddling)()
            step()
            steps += 1
        elif choice < 0.65 and steps:
            bpy.ops.ed.undo()
            steps -= 1
        elif choice < 0.95:
            stroke = vale.raise_hill(generator.uniform(-70, -20), 0, 1)
            objects[stroke] = vale.bo.objects[stroke]
        else:
            reopen()
            steps = 0
        sync()
    assert vale.bo.objects == objects
    assert ground(20, 10) == 8
