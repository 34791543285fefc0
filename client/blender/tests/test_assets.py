"""Meshes, materials and images, both ways."""

from pathlib import Path

import bmesh
import bpy
import numpy as np
import pytest

from artist import add_cube, add_material, block, join, notes, round_trip, select, session, sync, tick
from harness import Colleague, Server
from setdress import geometry, runtime
from setdress.blocks.adapter import Block

TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0]], np.float32)


def upload_triangle(bo: Colleague, **attributes: geometry.Array) -> str:
    blob = geometry.encode(geometry.Geometry(np.array([[0, 1, 2]]), {"POSITION": TRIANGLE} | attributes))
    return str(bo.ask("POST", "/blobs", blob))


def height(bo: Colleague, mesh: str) -> float:
    return float(geometry.decode(bo.blob(bo.objects[mesh]["geometry"][0])).attributes["POSITION"][:, 1].max())


def raise_in_edit_mode(target: Block) -> None:
    select(target)
    bpy.ops.object.mode_set(mode="EDIT")
    for vertex in bmesh.from_edit_mesh(target.data).verts:
        vertex.co.z += 10
    bmesh.update_edit_mesh(target.data)


def join_afresh(link: str) -> None:
    runtime.leave()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    join(link)


def test_a_mesh_edit_goes_up_on_leaving_edit_mode(bo: Colleague, link: str) -> None:
    mesh = bo.add("mesh", geometry=[upload_triangle(bo)])
    first, second = bo.add(mesh=mesh), bo.add(mesh=mesh)
    join(link)
    assert block(first).data == block(second).data
    revision = bo.revision
    select(block(first))
    for mode in ("EDIT", "OBJECT"):
        bpy.ops.object.mode_set(mode=mode)
        sync()
    raise_in_edit_mode(block(first))
    sync()
    assert bo.revision == revision
    bpy.ops.object.mode_set(mode="OBJECT")
    sync()
    assert (bo.revision, height(bo, mesh)) == (revision + 1, 12)


def test_a_scripts_change_in_an_excluded_prefab_goes_up_on_saving(
    bo: Colleague, link: str, tmp_path: Path
) -> None:
    mesh = bo.add("mesh", geometry=[upload_triangle(bo)])
    bo.add(mesh=mesh, parent=bo.add("prefab"))
    join(link)
    for vertex in block(mesh).vertices:
        vertex.co.z += 10
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "level.blend"))
    sync()
    assert height(bo, mesh) == 12


@pytest.mark.parametrize("both_changed", [False, True])
def test_a_change_to_a_mesh_that_is_being_edited_waits(
    bo: Colleague, joined: None, both_changed: bool
) -> None:
    cube = add_cube()
    sync()
    mesh = bo.find("Cube", "mesh")["id"]
    if both_changed:
        raise_in_edit_mode(cube)
    else:
        bpy.ops.object.mode_set(mode="EDIT")
    bo.update(mesh, geometry=[upload_triangle(bo)])
    round_trip()
    assert (session().arriving, len(bmesh.from_edit_mesh(cube.data).verts)) == (1, 8)
    bpy.ops.object.mode_set(mode="OBJECT")
    sync()
    assert len(cube.data.vertices) == 3
    assert [it["field"] for it in bo.conflicts] == ["geometry"] * both_changed
    if both_changed:
        bpy.ops.setdress.settle(conflict=bo.conflicts[0]["id"], apply=True)
        sync()
        assert (len(cube.data.vertices), height(bo, mesh)) == (8, 11)


def test_a_mesh_arrives_with_its_quads_normals_uvs_colours_and_slots(
    server: Server, bo: Colleague, link: str, tmp_path: Path
) -> None:
    def described(mesh: Block) -> geometry.Array:
        uv, colors, normals = mesh.uv_layers[0].uv, mesh.color_attributes[0].data, mesh.corner_normals
        rows = [
            (
                *mesh.vertices[vertex].co,
                *uv[at].vector,
                face.material_index,
                *colors[at].color,
                *normals[at].vector,
            )
            for face in mesh.polygons
            for at, vertex in zip(face.loop_indices, face.vertices, strict=True)
        ]
        return np.array(sorted(rows))

    join(link)
    bpy.ops.mesh.primitive_uv_sphere_add(segments=8, ring_count=4)
    mesh = bpy.context.object.data
    mesh.color_attributes.new("Paint", "FLOAT_COLOR", "CORNER").data[0].color = (1, 0.5, 0, 1)
    for name in ("First", "Unused", "Third"):
        material, surface = add_material(name)
        paint = material.node_tree.nodes.new("ShaderNodeVertexColor")
        material.node_tree.links.new(paint.outputs["Color"], surface.inputs["Base Color"])
        mesh.materials.append(material)
    for face in mesh.polygons:
        face.material_index, face.use_smooth = (2, True) if face.center.z > 0 else (0, False)
    sync()
    before, counts = described(mesh), (len(mesh.vertices), len(mesh.polygons))
    join_afresh(link)
    mesh = bpy.data.objects["Sphere"].data
    assert (len(mesh.vertices), len(mesh.polygons)) == counts
    assert mesh.materials.keys() == ["First", "Unused", "Third"]
    assert described(mesh) == pytest.approx(before, abs=0.02)
    assert not mesh.validate()
    # The server's own reader agrees with this encoder, and with a slot that has no faces.
    server.run(bo.token, "cook", bo.level, "-o", str(tmp_path / "level.pack"))


def test_a_skinned_mesh_is_never_overwritten_by_one_without_its_weights(bo: Colleague, link: str) -> None:
    mesh = bo.add("mesh", name="Fox", geometry=[upload_triangle(bo, WEIGHTS_0=np.ones((3, 4), np.float32))])
    fox = bo.add(mesh=mesh)
    join(link)
    raise_in_edit_mode(block(fox))
    bpy.ops.object.mode_set(mode="OBJECT")
    sync()
    assert height(bo, mesh) == 2
    assert "Fox: Edits to its shape are not shared: its WEIGHTS_0 would be lost" in notes()


def test_shape_keys_are_kept_in_a_copy_when_new_geometry_arrives(bo: Colleague, joined: None) -> None:
    cube = add_cube()
    cube.shape_key_add(name="Basis")
    sync()
    bo.update(bo.find("Cube", "mesh")["id"], geometry=[upload_triangle(bo)])
    sync()
    assert (len(cube.data.vertices), cube.data.shape_keys) == (3, None)
    assert len(bpy.data.meshes["Cube (before update)"].shape_keys.key_blocks["Basis"].data) == 8
    assert "what only you had is in the mesh Cube (before update)" in notes()


def test_principled_values_and_slots_go_both_ways(bo: Colleague, joined: None) -> None:
    cube, (oak, surface) = add_cube(), add_material("Oak")
    cube.data.materials.append(oak)
    sync()
    surface.inputs["Base Color"].default_value = (0.5, 0.25, 0, 1)
    surface.inputs["Alpha"].default_value = 0.5
    sync()
    shared = bo.find("Oak", "material")
    assert (shared["base_color"], shared["alpha_mode"], shared["roughness"]) == (
        [0.5, 0.25, 0, 0.5],
        "blend",
        0.5,
    )
    assert bo.find("Cube", "mesh")["materials"] == {"0": shared["id"]}
    bo.update(shared["id"], roughness=0.25, emissive=[0, 1, 0], emissive_strength=3)
    ash = bo.add("material", name="Ash", base=shared["id"], metallic=1)
    bo.update(bo.find("Cube")["id"], materials={"0": ash})
    sync()
    assert [surface.inputs[it].default_value for it in ("Roughness", "Emission Strength")] == [0.25, 3]
    assert (cube.material_slots[0].material, cube.data.materials[0]) == (block(ash), oak)
    inherited = block(ash).node_tree.nodes["Principled BSDF"].inputs["Roughness"]
    assert inherited.default_value == 0.25
    inherited.default_value = 1
    sync()
    assert (bo.objects[ash]["roughness"], "base_color" in bo.objects[ash]) == (1, False)
    bo.delete(ash)
    revision = bo.revision
    sync()
    assert (cube.material_slots[0].material, bo.revision) == (oak, revision)
    assert not bo.conflicts


def test_an_image_goes_up_as_its_file_and_comes_down_packed(bo: Colleague, link: str, tmp_path: Path) -> None:
    def painted(name: str, color: tuple[int, ...]) -> Block:
        image = bpy.data.images.new(name, 2, 2)
        image.generated_color = color
        return image

    file = tmp_path / "red.png"
    painted("Draft", (1, 0, 0, 1)).save(filepath=str(file))
    original = file.read_bytes()
    join(link)
    material, surface = add_material("Brick")
    add_cube().data.materials.append(material)
    node = material.node_tree.nodes.new("ShaderNodeTexImage")
    node.image, node.interpolation = bpy.data.images.load(str(file)), "Closest"
    material.node_tree.links.new(node.outputs["Color"], surface.inputs["Base Color"])
    sync()
    red = bo.objects[bo.find("Brick", "material")["base_color_texture"]]
    assert (bo.blob(red["image"]), red["mag_filter"]) == (original, "nearest")
    node.image = painted("Blue", (0, 0, 1, 1))
    sync()
    node.image = bpy.data.images["red.png"]
    sync()
    bo.update(bo.find("red.png", "texture")["id"], image=bo.find("Blue", "texture")["image"])
    sync()
    assert (node.image.pixels[:4], file.read_bytes()) == ((0, 0, 1, 1), original)


def test_every_textured_field_reads_back_as_it_was_written(bo: Colleague, link: str) -> None:
    texture = bo.add("texture")
    mapping = {"offset": [0.25, 0.5], "rotation": 0.5, "scale": [2, 3], "set": 1}
    fields = {
        "base_color": [0.5, 1, 1, 0.75],
        "alpha_mode": "mask",
        "alpha_cutoff": 0.25,
        "metallic": 0.5,
        "roughness": 1,
        "emissive": [1, 0.5, 0],
        "normal_scale": 2,
    } | {f"{it}_texture": texture for it in ("base_color", "metallic_roughness", "normal", "emissive")}
    material = bo.add("material", base_color_uv=mapping, **fields)
    join(link)
    shown = session().mirror.bindings[material].shown
    assert {name: shown[name] for name in fields} == fields
    assert shown["base_color_uv"]["offset"] == pytest.approx(mapping["offset"], abs=1e-6)
    assert shown["base_color_uv"]["set"] == 1
    assert not notes()
    bo.update(material, **dict.fromkeys(fields))
    sync()
    shown = session().mirror.bindings[material].shown
    assert (shown["base_color"], shown["alpha_mode"]) == ([1, 1, 1, 1], "opaque")
    assert not [name for name in shown if name.endswith("_texture")]


def test_a_procedural_tree_is_named_and_never_destroyed(bo: Colleague, joined: None) -> None:
    material, surface = add_material("Marble")
    add_cube().data.materials.append(material)
    noise = material.node_tree.nodes.new("ShaderNodeTexNoise")
    material.node_tree.links.new(noise.outputs["Color"], surface.inputs["Base Color"])
    sync()
    assert "Marble: Its base colour and alpha cannot be shared, because of the node Noise Texture" in notes()
    bo.update(bo.find("Marble", "material")["id"], base_color_texture=bo.add("texture"), roughness=0)
    revision = bo.revision
    sync()
    tick()
    assert surface.inputs["Base Color"].links[0].from_node == noise
    assert (surface.inputs["Roughness"].default_value, bo.revision) == (0, revision)
