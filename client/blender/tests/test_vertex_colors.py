"""The level's vertex colours show in a render, and showing them is no edit."""

import itertools
from pathlib import Path

import bpy
import numpy as np
import pytest

from artist import add_material, block, join, notes, reopen, save, session, step, sync
from harness import Colleague
from scenes import feed, paint
from setdress.blocks.adapter import Block
from test_assets import upload_triangle
from test_bad_assets import RED

TINT = (0.5, 0.25, 1, 0.5)


def rendered(shown: Block, folder: Path, input: str = "Base Color") -> object:
    """What Cycles gives an input of one object's material. It changes the file, which is opened again."""
    file, name = folder / "level.blend", shown.name
    save(file)
    tree, scene = shown.material_slots[0].material.node_tree, bpy.context.scene
    socket, glow = (
        tree.nodes["Principled BSDF"].inputs[input],
        feed(tree.nodes["Material Output"].inputs[0], "Emission"),
    )
    tree.links.new(socket.links[0].from_socket, glow.inputs[0])
    for it in scene.objects:
        it.hide_render = it.name != name
    face = shown.data.polygons[0]
    bpy.ops.object.camera_add(location=face.center + face.normal)
    scene.camera = camera = bpy.context.object
    camera.rotation_euler, camera.data.lens = face.normal.to_track_quat("Z", "Y").to_euler(), 5000
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x = scene.render.resolution_y = 4
    scene.render.image_settings.file_format, scene.render.filepath = "OPEN_EXR", str(folder / "render.exr")
    bpy.ops.render.render(write_still=True)
    color = bpy.data.images.load(scene.render.filepath).pixels[:3]
    session().disconnect("", is_final=True)
    reopen(file)
    sync()
    return pytest.approx(color, abs=0.01)


def add_triangle(bo: Colleague, material: str, is_tinted: bool = True, **fields: object) -> str:
    colors = {"COLOR_0": np.full((3, 4), TINT, np.float32)} if is_tinted else {}
    mesh = bo.add("mesh", geometry=[upload_triangle(bo, **colors)], materials={"0": material})
    return bo.add(mesh=mesh, **fields)


def test_they_multiply_a_shared_material_only_on_the_meshes_that_have_them(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    material, glass = (bo.add("material", base_color=[1, 0.5, 0.5, 0.5]) for _ in range(2))
    tinted, plain = add_triangle(bo, material), add_triangle(bo, material, is_tinted=False)
    overridden = add_triangle(bo, material, materials={"0": glass})
    join(link)
    bo.update(glass, alpha_mode="blend", base_color=[1, 1, 1, 0.25])
    revision = bo.revision
    sync()
    assert rendered(block(tinted), tmp_path) == (0.5, 0.125, 0.5)
    assert rendered(block(plain), tmp_path) == (1, 0.5, 0.5)
    assert rendered(block(overridden), tmp_path, "Alpha") == (0.125,) * 3
    assert (bo.revision, notes()) == (revision, "")
    block(tinted).modifiers.new("Twice", "ARRAY")
    sync()
    assert rendered(block(tinted), tmp_path) == (0.5, 0.125, 0.5)
    assert (bo.conflicts, notes()) == ([], "")
    result = bo.objects[bo.objects[tinted]["mesh"]]
    assert b"COLOR_0" in bo.blob(result["geometry"][0])


def test_they_follow_the_artists_changes_and_are_never_applied_twice(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    node = add_triangle(bo, material := bo.add("material"))
    join(link)
    before = bo.objects
    block(material).node_tree.nodes["Setdress tint Color"].inputs[6].default_value = 1, 0, 0, 1
    step()
    sync()
    assert bo.objects == before | {material: before[material] | {"base_color": [1, 0, 0, 1]}}
    bpy.ops.ed.undo()
    sync()
    assert bo.objects == before
    own, surface = add_material("Own")
    block(node).data.materials[0], surface.inputs["Base Color"].default_value = own, (1, 1, 0, 1)
    sync()
    assert bo.find("Own", "material")["base_color"] == [1, 1, 0, 1]
    assert rendered(block(node), tmp_path) == (0.5, 0.25, 0)
    feed(bpy.data.materials["Own"].node_tree.nodes["Setdress tint Color"].inputs[6], "VertexColor")
    sync()
    assert rendered(block(node), tmp_path) == TINT[:3]
    mesh = block(node).data
    mesh.materials[0] = block(material)
    paint(mesh, "Mask", (0, 0, 0, 1))
    mesh.color_attributes.remove(mesh.color_attributes["Color"])
    sync()
    assert rendered(block(node), tmp_path) == (1, 1, 1)


def test_a_colleagues_changes_to_such_a_material_arrive_and_none_is_sent_back(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    node = add_triangle(bo, material := bo.add("material"))
    red = bo.add("texture", image=bo.ask("POST", "/blobs", RED))
    join(link)
    for mode, texture in itertools.product(("mask", "opaque", "mask", "blend"), (None, red)):
        fields = {"alpha_mode": mode, "base_color_texture": texture, "base_color": [0.5, 1, 1, 0.25]}
        bo.update(material, **fields)
        revision = bo.revision
        sync()
        session().catch_up(deep=True)
        sync()
        shown = session().mirror.bindings[material].shown
        assert (shown["alpha_mode"], shown.get("base_color_texture"), bo.revision) == (
            mode,
            texture,
            revision,
        )
    assert rendered(block(node), tmp_path) == (0.25, 0, 0)
    assert rendered(block(node), tmp_path, "Alpha") == (0.125,) * 3


def test_making_a_mask_active_for_rendering_sends_nothing(bo: Colleague, link: str) -> None:
    node = add_triangle(bo, bo.add("material"))
    join(link)
    mesh, revision = block(node).data, bo.revision
    paint(mesh, "Mask", (0, 0, 0, 1))
    mesh.color_attributes.render_color_index = mesh.color_attributes.find("Mask")
    mesh.update()
    sync()
    assert (bo.revision, "not active for rendering" in notes()) == (revision, True)
