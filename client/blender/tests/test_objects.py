"""Objects, both ways."""

import math
import random

import bpy
import pytest
from mathutils import Quaternion, Vector

from artist import add_cube, block, join, names, notes, select, session, step, sync, tick, until
from harness import Colleague, Server
from setdress.fields import LEVEL


def near(expected: object) -> object:
    return pytest.approx(expected, abs=1e-4)


def test_joining_and_doing_nothing_writes_nothing(bo: Colleague, link: str) -> None:
    generator, parent = random.Random(1), None
    light, camera = bo.add("light", light_type="spot"), bo.add("camera")
    for index in range(40):
        fields = {
            "translation": [generator.uniform(-900, 900) for _ in range(3)],
            "rotation": [generator.uniform(-1, 1) for _ in range(4)],
            "scale": [generator.choice((-2.5, 0, 0.01, 1)) for _ in range(3)],
            "light": light if index % 3 == 0 else None,
            "camera": camera if index % 5 == 0 else None,
        }
        parent = bo.add(name="One name, and too long for Blender " * 9, parent=parent, **fields)
    add_cube("Mine")
    before = bo.revision
    join(link)
    assert len(names()) == 40
    select(*bpy.context.scene.objects)
    bpy.context.scene.frame_set(20)
    session().catch_up(deep=True)
    sync()
    assert bo.revision == before


def test_the_level_is_turned_so_that_up_is_z(bo: Colleague, link: str) -> None:
    lamp = bo.add(name="Lamp", translation=[1, 2, 3], scale=[1, 2, 3], light=bo.add("light"))
    below = bo.add(name="Below", parent=lamp, translation=[0, 1, -1])
    side = bo.add(name="Side", rotation=[0, 0, math.sqrt(0.5), math.sqrt(0.5)])
    join(link)
    assert block(lamp).matrix_world.translation[:] == near((1, -3, 2))
    assert (block(lamp).matrix_world.to_3x3() @ Vector((0, 0, -1)))[:] == near((0, 3, 0))
    assert block(below).matrix_world.translation[:] == near((1, 0, 4))
    assert (block(side).matrix_world @ Vector((1, 0, 0)))[:] == near((0, 0, 1))


def test_a_move_sends_that_field_alone_and_nothing_echoes(bo: Colleague, link: str) -> None:
    crate = bo.add(name="Crate", rotation=[0.1, 0.2, 0.3, -0.9], scale=[1, -1, 1])
    join(link)
    before, revision = bo.objects[crate], bo.revision
    block(crate).location = (1, 2, 3)
    sync()
    assert bo.objects[crate] == before | {"translation": [1, 3, -2]}
    bo.update(crate, translation=[0.1, 0.2, 0.3], name="Box", visible=False)
    sync()
    assert (block(crate).name, block(crate).hide_viewport) == ("Box", True)
    assert block(crate).location[:] == near((0.1, -0.3, 0.2))
    block(crate).rotation_mode = "QUATERNION"
    block(crate).rotation_quaternion = -Quaternion(block(crate).rotation_quaternion)
    sync()
    assert bo.revision == revision + 2
    block(crate).hide_viewport = block(crate).hide_render = False
    sync()
    assert "visible" not in bo.objects[crate]


def test_adding_renaming_parenting_and_deleting_reach_the_level(bo: Colleague, joined: None) -> None:
    table, cup = add_cube("Table"), add_cube("Cup")
    table.location.x, cup.location.x = 5, 6
    sync()
    select(table, cup)
    bpy.ops.object.parent_set()
    cup.name = "Mug"
    sync()
    assert bo.find("Mug")["parent"] == bo.find("Table")["id"]
    assert bo.find("Mug")["translation"] == near([1, 0, 0])
    select(table)
    bpy.ops.object.delete()
    sync()
    assert bo.names() == ["Mug"]
    assert bo.find("Mug")["translation"] == near([6, 0, 0])
    assert not bo.conflicts


def test_a_colleagues_tree_changes_appear(bo: Colleague, link: str) -> None:
    first = bo.add(name="First")
    second = bo.add(name="Second", parent=first)
    join(link)
    swap = ({"op": "update", "id": id, "set": {"parent": it}} for id, it in ((second, None), (first, second)))
    bo.edit(*swap)
    sync()
    assert (block(first).parent, block(second).parent) == (block(second), None)
    bo.update(second, light=bo.add("light"))
    revision = bo.revision
    sync()
    assert (block(second).type, block(first).parent) == ("LIGHT", block(second))
    assert names() == ["First", "Second"]
    assert bo.revision == revision
    bo.delete(second)
    sync()
    assert names() == []
    bo.ask("POST", "/undo")
    sync()
    assert block(first).parent == block(second)
    assert bo.revision == revision + 2


def test_a_duplicate_is_a_new_object_with_all_that_blender_does_not_show(bo: Colleague, joined: None) -> None:
    cube = add_cube("Crate")
    sync()
    bo.update(bo.find("Crate")["id"], editor_only=True)
    sync()
    for linked in (True, False):
        select(cube)
        bpy.ops.object.duplicate(linked=linked)
    sync()
    original, twin, copy = (bo.find(name) for name in ("Crate", "Crate.001", "Crate.002"))
    assert original["mesh"] == twin["mesh"] != copy["mesh"]
    assert bo.objects[copy["mesh"]]["geometry"] == bo.objects[original["mesh"]]["geometry"]
    assert twin["editor_only"]


def test_what_is_below_a_hidden_node_is_hidden_and_the_eye_is_personal(bo: Colleague, link: str) -> None:
    parent = bo.add(name="Parent", visible=False)
    child = bo.add(name="Child", parent=parent)
    join(link)
    assert not block(child).visible_get()
    bo.update(parent, visible=True)
    revision = bo.revision
    sync()
    assert block(child).visible_get()
    block(child).hide_set(True)
    sync()
    assert bo.revision == revision


def test_custom_properties_merge_key_by_key_and_keep_their_values(bo: Colleague, link: str) -> None:
    extras = {
        "big": 2**70,
        "mixed": [1, "a"],
        "null": None,
        "a.b": {"c": [0.1]},
        "text": "json:1",
        "k" * 99: 1,
    }
    door = bo.add(name="Door", extras=extras | {"gone": 1})
    join(link)
    assert block(door)["a.b"]["c"][0] == 0.1
    block(door)["health"], block(door)["bad"] = 7, math.nan
    block(door)["big"], block(door)["null"] = "json:[1, null]", 0
    del block(door)["gone"]
    bpy.context.scene["music"] = "calm"
    bo.edit({"op": "update", "id": door, "set": {"extras.key": "gold"}})
    until(lambda: "level" in bo.ask("GET"))
    sync()
    assert bo.objects[door]["extras"] == extras | {"health": 7, "key": "gold", "big": [1, None], "null": 0}
    assert (block(door)["key"], bo.ask("GET")["level"]["extras"]) == ("gold", {"music": "calm"})
    assert "Door: The property bad is not shared" in notes()
    assert not bo.conflicts


def test_the_levels_own_properties_arrive_on_the_scene(bo: Colleague, link: str) -> None:
    bo.update(LEVEL, extras={"music": "calm"})
    join(link)
    assert bpy.context.scene["music"] == "calm"
    bo.update(LEVEL, extras={"music": "storm"})
    sync()
    assert bpy.context.scene["music"] == "storm"
    bpy.context.scene["music"] = "none"
    until(lambda: bo.ask("GET")["level"]["extras"] == {"music": "none"})


def test_lights_and_cameras_go_both_ways_in_gltf_units(bo: Colleague, joined: None) -> None:
    bpy.ops.object.light_add(type="SPOT")
    spot = bpy.context.object.data
    spot.energy, spot.spot_size, spot.spot_blend = 4 * math.pi, 1, 0.5
    bpy.ops.object.camera_add(rotation=(math.pi / 2, 0, 0))
    camera = bpy.context.object.data
    camera.lens = 36
    sync()
    light, lens = bo.find("Spot", "light"), bo.find("Camera", "camera")
    assert [light[it] for it in ("intensity", "outer_cone", "inner_cone")] == near([683, 0.5, 0.25])
    assert lens["field_of_view"] == near(2 * math.atan(0.5 * 9 / 16))
    assert bo.find("Camera")["rotation"] == near([0, 0, 0, 1])
    bo.update(light["id"], light_type="directional", intensity=1366, color=[1, 0, 0])
    bo.update(lens["id"], projection="orthographic", half_size=[4, 3])
    sync()
    sun = bpy.data.objects["Spot"].data
    assert (sun.type, sun.energy, sun.color[:]) == ("SUN", 2, (1, 0, 0))
    assert (camera.type, camera.ortho_scale) == ("ORTHO", 6)


def test_a_prefab_is_a_collection_and_editing_it_changes_the_source(bo: Colleague, link: str) -> None:
    prefab = bo.add("prefab", name="Lamp")
    bulb = bo.add(name="Bulb", parent=prefab, translation=[0, 2, 0])
    instance = bo.add(name="Street lamp", prefab=prefab, translation=[5, 0, 0])
    join(link)
    drawn = {
        it.object.name: it.matrix_world.translation[:]
        for it in bpy.context.view_layer.depsgraph.object_instances
    }
    assert drawn == {"Street lamp": (5, 0, 0), "Bulb": (5, 0, 2)}
    block(bulb).location.z = 3
    block(prefab).objects.link(bpy.data.objects.new("Moth", None))
    sync()
    assert (bo.objects[bulb]["translation"], bo.find("Moth")["parent"]) == ([0, 3, 0], prefab)
    assert not notes()
    bo.edit({"op": "update", "id": instance, "part": [bulb], "set": {"visible": False}})
    sync()
    assert "Street lamp: What it overrides" in notes()
    [_, made] = bo.edit({"op": "make_prefab", "id": instance})["created"]
    sync()
    assert [it.name for it in block(made).instance_collection.objects] == [block(instance).name]
    assert block(instance) not in bpy.context.scene.collection.objects[:]


def test_an_instanced_collection_is_a_prefab_and_its_original_stays_in_view(
    bo: Colleague, joined: None
) -> None:
    collection = bpy.data.collections.new("Stall")
    bpy.context.scene.collection.children.link(collection)
    collection.objects.link(awning := bpy.data.objects.new("Awning", None))
    awning.location.x, collection.instance_offset.x = 11, 10
    sync()
    bpy.ops.object.collection_instance_add(collection="Stall")
    bpy.context.object.name = "Copy"
    sync()
    prefab = bo.find("Stall", "prefab")["id"]
    assert (bo.find("Awning")["parent"], bo.find("Awning")["translation"]) == (prefab, [1, 0, 0])
    assert bo.find("Copy")["prefab"] == bo.find("Stall")["prefab"] == prefab
    assert bo.find("Stall")["translation"] == [10, 0, 0]
    bpy.context.view_layer.layer_collection.children["Stall"].exclude = True
    sync()
    assert bo.names() == ["Awning", "Copy"]


def test_modifiers_outlive_every_incoming_change(bo: Colleague, joined: None) -> None:
    add_cube("Rock").modifiers.new("Round", "BEVEL")
    sync()
    rock = bo.find("Rock")["id"]
    bo.delete(rock)
    sync()
    assert names() == []
    bo.ask("POST", "/undo")
    bo.update(rock, translation=[1, 0, 0])
    sync()
    assert (names(), block(rock).location.x, block(rock).modifiers.keys()) == (["Rock"], 1, ["Round"])


def test_a_constrained_object_is_shared_where_it_shows_and_is_never_constrained_twice(
    bo: Colleague, joined: None
) -> None:
    cart, lamp = add_cube("Cart"), add_cube("Lamp")
    follow = lamp.constraints.new("COPY_LOCATION")
    follow.target, follow.use_offset, cart.location.x, lamp.location.z = cart, True, 5, 2
    sync()
    assert bo.find("Lamp")["translation"] == [5, 2, 0]
    bo.update(bo.find("Lamp")["id"], translation=[6, 2, 0])
    sync()
    assert (lamp.location[:], lamp.matrix_world.translation[:]) == ((1, 0, 2), (6, 0, 2))
    bo.update(bo.find("Cart")["id"], translation=[7, 0, 0])
    until(lambda: bo.find("Lamp")["translation"] == [8, 2, 0])
    step()
    cart.location.x = 0
    step()
    bpy.ops.ed.undo()
    sync()
    assert (bo.find("Lamp")["translation"], bo.conflicts) == ([8, 2, 0], [])
    cart, revision = bpy.data.objects["Cart"], bo.revision
    for cart.location.x, frame in ((0, 9), (7, 1)):
        cart.keyframe_insert("location", frame=frame)
    bpy.context.scene.frame_set(5)
    session().catch_up(deep=False)
    sync()
    assert bo.revision == revision


def test_what_a_constraint_makes_of_a_colleagues_move_is_sent_or_named(bo: Colleague, joined: None) -> None:
    statue, lamp, crown = add_cube("Statue"), add_cube("Lamp"), add_cube("Crown")
    lamp.location.z = 5
    lamp.constraints.new("TRACK_TO").target = crown.constraints.new("COPY_LOCATION").target = statue
    sync()
    aim = bo.find("Lamp")["rotation"]
    for name in ("Lamp", "Crown"):
        bo.update(bo.find(name)["id"], translation=[5, 0, 0])
    until(lambda: bo.find("Lamp")["rotation"] != aim and "Crown" in notes())
    assert "its constraints do not allow a colleague's translation" in notes()
    assert (lamp.location[:], crown.location[:]) == ((5, 0, 0), (0, 0, 0))
    assert (bo.find("Crown")["translation"], bo.conflicts) == ([5, 0, 0], [])
    statue.location.z = 1
    sync()
    assert (bo.find("Crown")["translation"], notes()) == ([0, 1, 0], "")


def test_playback_and_numbers_that_are_not_finite_are_no_edits(bo: Colleague, joined: None) -> None:
    bird, stone = add_cube("Bird"), add_cube("Stone")
    for frame in (1, 9):
        bird.location.x = frame
        bird.keyframe_insert("location", frame=frame)
    sync()
    revision = bo.revision
    bpy.context.scene.frame_set(5)
    stone.location.x = math.nan
    session().catch_up(deep=False)
    sync()
    assert bo.revision == revision
    assert "Bird: It is animated" in notes()
    assert "Stone: Its translation is not shared" in notes()


def test_a_viewers_changes_are_put_back(server: Server, bo: Colleague) -> None:
    crate, barrel = bo.add(name="Crate"), bo.add(name="Barrel")
    revision = bo.revision
    join(f"{server.url}/#token={server.invite('Vi', 'viewer')}&level={bo.level}")
    block(crate).location.x = 4
    bpy.data.objects.remove(block(barrel))
    add_cube("Sketch")
    tick()
    tick()
    assert (block(crate).location.x, names()) == (0, ["Barrel", "Crate", "Sketch"])
    assert "Sketch: It is not shared" in notes()
    assert bo.revision == revision


def test_a_chain_of_parents_longer_than_pythons_stack_is_shown(bo: Colleague, link: str) -> None:
    ids = [f"00000000-0000-4000-8000-{index:012}" for index in range(1200)]
    parents = zip(ids, [None, *ids], strict=False)
    bo.edit(*({"op": "add", "id": id, "kind": "node", "set": {"parent": it}} for id, it in parents))
    join(link)
    assert block(ids[-1]).parent == block(ids[-2])
    assert len(names()) == 1200


def test_terrain_and_scatter_are_left_as_they_are(bo: Colleague, link: str) -> None:
    terrain = bo.add("terrain")
    bo.add(name="Hills", terrain=terrain)
    bo.add("layer", parent=terrain, material=bo.add("material"))
    join(link)
    wood = bo.add("scatter", parent=terrain, sources=[bo.add("mesh")])
    bo.delete(bo.add("stroke", parent=wood, points=[[0, 0, 0]]))
    bo.add("stroke", parent=terrain, tool="raise", points=[[0, 0, 0]])
    before = bo.objects
    sync()
    assert names() == ["Hills", "Hills (terrain)"]
    bpy.data.objects["Hills"].location.x = 5
    sync()
    assert bo.find("Hills")["translation"] == [5, 0, 0] and bo.find("Hills")["terrain"] == terrain
    assert bo.objects.keys() == before.keys()
