"""The level shows what the artist sees: collections, colour attributes, UV maps and lights."""

from pathlib import Path

import bpy
import numpy as np
import pytest

from artist import add_cube, add_material, block, join, notes, reopen, save, session, sync
from drawn import Drawn
from harness import Colleague
from scenes import add_collection, feed, feed_group, multiply, paint, unwrap
from setdress import saved
from setdress.blocks import layers
from setdress.blocks.adapter import Block
from test_assets import upload_triangle


def drawn(bo: Colleague, column: str) -> list[float]:
    """What all triangles have in common."""
    sync()
    [row] = np.unique(Drawn(bo).column(column).round(4), axis=0)
    return list(row)


def hidden(bo: Colleague) -> list[str]:
    sync()
    sync()
    return sorted(it["name"] for it in bo.objects.values() if it.get("visible") is False)


@pytest.mark.parametrize("switch", ["hide_viewport", "hide_render", "exclude"])
def test_objects_in_a_disabled_collection_are_hidden(bo: Colleague, joined: None, switch: str) -> None:
    outer = add_collection("Outer", add_cube("Draft"), both := add_cube("Both"))
    add_collection("Inner", add_cube("Nested"), parent=outer)
    add_collection("Other").objects.link(both)
    layer = bpy.context.view_layer.layer_collection.children["Outer"]
    layer.hide_viewport = True
    assert hidden(bo) == []
    for is_off in (True, False):
        setattr(layer if switch == "exclude" else outer, switch, is_off)
        assert hidden(bo) == ["Draft", "Nested"] * is_off
        assert bo.label == f"{'Hide' if is_off else 'Show'} 2 objects"


def test_a_shown_object_stays_shown_below_a_parent_in_a_disabled_collection(
    bo: Colleague, joined: None
) -> None:
    rig, lamp = add_cube("Rig"), add_cube("Lamp")
    add_collection("Rigs", rig).hide_render = True
    assert hidden(bo) == ["Rig"]
    lamp.parent, rig.location.x = rig, 10
    assert (hidden(bo), Drawn(bo).column("centre")[:, 0].mean()) == ([], pytest.approx(10))
    assert (len(Drawn(bo).triangles), lamp.visible_get()) == (12, True)


def test_a_disabled_collection_inside_an_instanced_one_is_hidden_there(bo: Colleague, joined: None) -> None:
    kit = add_collection("Kit", add_cube("Wall"))
    add_collection("Guides", add_cube("Guide"), parent=kit).hide_render = True
    bpy.context.view_layer.layer_collection.children["Kit"].exclude = True
    bpy.ops.object.collection_instance_add(collection="Kit")
    assert (hidden(bo), len(Drawn(bo).triangles)) == (["Guide"], 12)


@pytest.mark.parametrize("slot", ["DATA", "OBJECT", "modified"])
def test_a_colour_attribute_is_sent_only_while_the_material_uses_it(
    bo: Colleague, joined: None, slot: str
) -> None:
    cube, (material, surface) = add_cube(), add_material("Red")
    cube.data.materials.append(None)
    cube.material_slots[0].link = "OBJECT" if slot == "OBJECT" else "DATA"
    cube.material_slots[0].material = material
    if slot == "modified":
        cube.modifiers.new("Round", "BEVEL")
    surface.inputs["Base Color"].default_value = 1, 0, 0, 1
    paint(cube.data, "Mask", (0, 0, 0, 1))
    paint(cube.data, "Tint", (0.5, 1, 1, 0.25), "POINT")
    assert drawn(bo, "color") == [1, 0, 0, 1]
    tint = feed(surface.inputs["Base Color"], "Attribute", attribute_name="Tint")
    assert drawn(bo, "color") == [0.5, 1, 1, 1]
    material.node_tree.links.new(tint.outputs["Alpha"], surface.inputs["Alpha"])
    assert drawn(bo, "color") == [0.5, 1, 1, 0.25]
    bo.update(
        bo.find("Red", "material")["id"], base_color=[1, 0.5, 0, 0.5], base_color_texture=bo.add("texture")
    )
    sync()
    session().catch_up(deep=True)
    assert drawn(bo, "color") == [0.5, 0.5, 0, 0.125]
    feed(surface.inputs["Roughness"], "VertexColor", layer_name="Mask")
    sync()
    assert "Red: Its metallic and roughness cannot be shared" in notes()


@pytest.mark.parametrize("is_old_file", [False, True])
def test_colours_that_came_from_the_level_outlive_an_edit(
    bo: Colleague, link: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, is_old_file: bool
) -> None:
    triangle = upload_triangle(
        bo, COLOR_0=np.full((3, 4), 0.5, np.float32), NORMAL=np.ones((3, 3), np.float32)
    )
    mesh = bo.add("mesh", geometry=[triangle], materials={"0": bo.add("material")})
    bo.add(mesh=mesh)
    join(link)
    if is_old_file:
        del block(mesh)[layers.LEVEL_COLORS]
        session().catch_up = lambda: None
        with monkeypatch.context() as patch:
            patch.setattr(saved, "VERSION", 2)
            save(tmp_path / "level.blend")
        reopen(tmp_path / "level.blend")
        sync()
    assert bo.objects[mesh]["geometry"] == [triangle]
    block(mesh).vertices[0].co.x -= 1
    assert drawn(bo, "color") == [0.5, 0.5, 0.5, 1]
    assert bo.objects[mesh]["geometry"] != [triangle]


def test_a_texture_uses_the_uv_map_that_it_does_in_a_render(bo: Colleague, joined: None) -> None:
    cubes, (material, surface) = [add_cube(), add_cube()], add_material("Brick")
    places = {"Bake": (0.125, 0.5), "Paint": (0.25, 0.5), "Detail": (0.75, 0.5)}
    for cube, order in zip(cubes, (1, -1), strict=True):
        cube.data.materials.append(material)
        cube.data.uv_layers.remove(cube.data.uv_layers[0])
        for name in list(places)[::order]:
            unwrap(cube.data, name, places[name])
    image = feed(surface.inputs["Base Color"], "TexImage", image=bpy.data.images.new("Brick", 2, 2))
    for name in ("Paint", "Bake"):
        for cube in cubes:
            cube.data.uv_layers[name].active_render = True
        assert drawn(bo, "base_color UV") == [*places[name], 1]
    node = feed(image.inputs[0], "UVMap")
    for node.uv_map in places:
        assert drawn(bo, "base_color UV") == [*places[node.uv_map], 1]
    # Previews and packs have two sets.
    assert bo.find("Brick", "material")["base_color_uv"] == {"set": 1}
    bo.update(bo.find("Brick", "material")["id"], base_color_uv={"set": 1, "offset": [0.125, 0]})
    assert drawn(bo, "base_color UV") == [0.875, 0.5, 1]
    first = bo.find("Cube", "mesh")
    bo.update(first["id"], geometry=first["geometry"] * 2)
    sync()
    assert {it.name: it.uv[0].vector[:] for it in cubes[0].data.uv_layers} == places


def test_emission_and_diffuse_shaders_arrive_and_stay_as_they_are(bo: Colleague, joined: None) -> None:
    material = add_material("Sign")[0]
    add_cube().data.materials.append(material)
    output = material.node_tree.nodes["Material Output"].inputs[0]
    glow = feed(output, "Emission")
    glow.inputs["Color"].default_value, glow.inputs["Strength"].default_value = (1, 0.5, 0, 1), 2
    assert (drawn(bo, "emission"), drawn(bo, "color")) == ([2, 1, 0], [0, 0, 0, 1])
    feed(output, "BsdfDiffuse").inputs["Color"].default_value = 0, 0.5, 0, 1
    assert (drawn(bo, "emission"), drawn(bo, "color")) == ([0, 0, 0], [0, 0.5, 0, 1])
    bo.update(bo.find("Sign", "material")["id"], base_color=[1, 0, 0, 1])
    assert (drawn(bo, "color"), output.links[0].from_node.type) == ([1, 0, 0, 1], "BSDF_DIFFUSE")
    assert "Sign: Colleagues' changes are not shown" in notes()


def test_a_node_group_is_read_with_each_materials_own_inputs_and_never_written(
    bo: Colleague, joined: None
) -> None:
    cube, (material, _) = add_cube(), add_material("Paint")
    cube.data.materials.append(material)
    paint(cube.data, "Shade", (0.5, 0.5, 0.5, 1))
    inside, group = feed_group(material.node_tree.nodes["Material Output"].inputs[0])
    surface, tree = feed(inside, "BsdfPrincipled"), group.node_tree
    tint, shade = multiply(surface.inputs["Base Color"])
    tree.links.new(tree.nodes.new("NodeGroupInput").outputs[0], tint)
    feed(shade, "VertexColor")
    group.inputs["Tint"].default_value = 1, 0.5, 0, 1
    assert drawn(bo, "color") == [0.5, 0.25, 0, 1]
    surface.inputs["Roughness"].default_value = 0.25
    assert drawn(bo, "surface")[1] == 0.25
    bo.update(bo.find("Paint", "material")["id"], roughness=1)
    assert (drawn(bo, "surface")[1], surface.inputs["Roughness"].default_value) == (1, 0.25)
    assert "Paint: Colleagues' changes to what its node groups give are not shown" in notes()


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="lights have no temperature")
def test_a_lights_temperature_and_exposure_arrive(bo: Colleague, joined: None) -> None:
    bpy.ops.object.light_add(type="SUN")
    sun = bpy.context.object.data
    sun.energy, sun.exposure, sun.use_temperature, sun.temperature = 1, 1, True, 2000
    sync()
    light = bo.find("Sun", "light")
    assert [it * light["intensity"] / 683 for it in light["color"]] == pytest.approx(
        sun.temperature_color * 2
    )
    assert light["color"][2] < 0.1
    bo.update(light["id"], intensity=light["intensity"] * 2)
    sync()
    assert (sun.energy, sun.use_temperature) == (pytest.approx(2), True)
    bo.update(light["id"], color=[0, 0, 1], intensity=683)
    sync()
    assert (sun.color[:], sun.energy, sun.use_temperature) == ((0, 0, 1), 0.5, False)


def test_separate_images_are_packed_into_the_channels_of_one_texture(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    def image(color: tuple[float, ...], size: int = 2, is_data: bool = True) -> Block:
        made = bpy.data.images.new("Map", size, size, is_data=is_data)
        made.generated_color = color
        return made

    def texel(name: str) -> list[int]:
        sync()
        texture = bo.objects[bo.find("Rust", "material")[f"{name}_texture"]]
        (file := tmp_path / f"{texture['image']}.png").write_bytes(bo.blob(texture["image"]))
        return [round(it * 255) for it in bpy.data.images.load(str(file)).pixels[:4]]

    join(link)
    material, surface = add_material("Rust")
    add_cube().data.materials.append(material)
    surface.inputs["Metallic"].default_value = 1
    rough = feed(surface.inputs["Roughness"], "TexImage", image=image((0.2, 0.2, 0.2, 1)), extension="EXTEND")
    assert texel("metallic_roughness") == [255, 51, 255, 255]
    feed(surface.inputs["Metallic"], "TexImage", image=image((0.8, 0.8, 0.8, 1), size=4))
    assert texel("metallic_roughness") == [255, 51, 204, 255]
    rough.image.generated_color = 0.4, 0.4, 0.4, 1
    assert texel("metallic_roughness") == [255, 102, 204, 255]
    feed(surface.inputs["Base Color"], "TexImage", image=image((1, 0, 0, 1), is_data=False))
    feed(surface.inputs["Alpha"], "TexImage", image=rough.image)
    assert texel("base_color") == [255, 0, 0, 102]
    shared, source = bo.find("Rust", "material"), rough.image
    assert bo.objects[shared["metallic_roughness_texture"]]["wrap_u"] == "clamp_to_edge"
    bo.update(shared["id"], roughness=0.5, base_color=[1, 1, 0.5, 0.5])
    sync()
    shown = session().mirror.bindings[shared["id"]].shown
    assert (shown["roughness"], shown["base_color"], rough.image, notes()) == (
        0.5,
        [1, 1, 0.5, 0.5],
        source,
        "",
    )
    revision = bo.revision
    save(tmp_path / "level.blend")
    reopen(tmp_path / "level.blend")
    sync()
    assert bo.revision == revision
    images = len(bpy.data.images)
    source = bpy.data.materials["Rust"].node_tree.nodes["Image Texture.001"].image
    source.name = "Renamed"
    session().catch_up()
    sync()
    assert (len(bpy.data.images), bo.revision) == (images, revision)
    theirs = bo.objects[shared["base_color_texture"]]["image"]
    bo.update(shared["metallic_roughness_texture"], image=theirs)
    sync()
    assert "A colleague's version of it is not shown" in notes()
    source.generated_color = 1, 1, 1, 1
    assert (texel("metallic_roughness"), len(bo.conflicts)) == ([255, 0, 0, 102], 1)
    bpy.ops.setdress.settle(apply=True)
    assert (texel("metallic_roughness"), notes()) == ([255, 102, 255, 255], "")


def test_looking_at_another_scene_leaves_a_cycles_light_alone(bo: Colleague, joined: None) -> None:
    bpy.context.scene.render.engine = "CYCLES"
    bpy.ops.object.light_add(type="SUN")
    sun = bpy.context.object.data
    sun.energy, sun.use_nodes = 1, True
    sun.node_tree.nodes["Emission"].inputs["Strength"].default_value = 10
    sync()
    bpy.context.window.scene = bpy.data.scenes.new("Other")
    session().catch_up()
    sync()
    assert bo.find("Sun", "light")["intensity"] == 6830
