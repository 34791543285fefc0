"""Assets that cannot be read, in the level and in the artist's file."""

import base64
import json
import struct
from pathlib import Path

import bpy
import numpy as np
import pytest

from artist import add_cube, add_material, block, join, notes, sync
from harness import Colleague, Server
from setdress import image_file
from test_assets import upload_triangle

RED = image_file.png(np.full((4, 4, 4), (255, 0, 0, 255)))
MAGENTA = (1, 0, 1, 1)
AVIF = base64.b64decode((Path(__file__).parents[2] / "web/tests/avif.base64").read_text())
# One block of DXT1, all red.
DDS = struct.pack(
    "<4s7I44x2I4s20xI16x2HI", b"DDS ", 124, 0x81007, 4, 4, 8, 0, 0, 32, 4, b"DXT1", 0x1000, 0xF800, 0xF800, 0
)


def saved_as(format: str, folder: Path) -> bytes:
    image = bpy.data.images.new("Draft", 64, 64)
    image.generated_type, image.file_format = "COLOR_GRID", format
    image.save(filepath=str(folder / "draft"))
    bpy.data.images.remove(image)
    return (folder / "draft").read_bytes()


def store(server: Server, bo: Colleague, folder: Path, bad: dict[str, bytes]) -> None:
    """Moves to a copy of the level in which these objects name these bytes. No edit may write those."""
    file = folder / "level.json"
    server.run(bo.token, "export", bo.level, "-o", str(file))
    level = json.loads(file.read_text())
    for id, data in bad.items():
        hash, fields = bo.ask("POST", "/blobs", data), level["objects"][id]
        (folder / "level.blobs" / hash).write_bytes(data)
        fields |= {"image": hash} if fields["kind"] == "texture" else {"geometry": [hash]}
    file.write_text(json.dumps(level))
    bo.level += "-stored"
    server.run(bo.token, "import", str(file), "--level", bo.level)


def test_bad_assets_show_as_placeholders_and_are_named(
    server: Server, bo: Colleague, link: str, tmp_path: Path
) -> None:
    triangle, red = upload_triangle(bo), bo.ask("POST", "/blobs", RED)
    blob = bo.blob(triangle)
    geometries = [RED, blob[:-9], blob[:-4] + b"\xff\xff\0\0"]
    files = [saved_as(format, tmp_path) for format in ("PNG", "JPEG", "WEBP")]
    assert not any(map(image_file.is_damaged, files))
    images = [*(file[: len(file) * 3 // 4] for file in files), AVIF, DDS, blob]
    meshes = {bo.add("mesh", name=f"Mesh {at}", geometry=[triangle]): it for at, it in enumerate(geometries)}
    textures = {bo.add("texture", name=f"Image {at}", image=red): it for at, it in enumerate(images)}
    good_mesh, good_texture = bo.add("mesh", geometry=[triangle]), bo.add("texture", image=red)
    for mesh in (*meshes, good_mesh):
        bo.add(mesh=mesh)
    store(server, bo, tmp_path, meshes | textures)
    revision = bo.revision
    join(f"{link}-stored")

    lines = dict(line.split(": ", 1) for line in notes().splitlines())
    assert sorted(lines) == sorted(block(id).name for id in meshes | textures)
    assert all("placeholder" in line for line in lines.values())
    assert [len(block(id).polygons) for id in (*meshes, good_mesh)] == [8, 8, 8, 1]
    assert {block(id).pixels[32:36] for id in textures} == {MAGENTA}
    assert (block(good_texture).pixels[:4], bo.revision) == ((1, 0, 0, 1), revision)

    for id in meshes:
        bo.update(id, geometry=[triangle])
    for id in textures:
        bo.update(id, image=red)
    sync()
    assert not notes()
    assert {block(id).pixels[:4] for id in textures} == {(1, 0, 0, 1)}


def assign(file: Path, data: bytes) -> bpy.types.Image:
    file.write_bytes(data)
    material, surface = add_material("Brick")
    add_cube().data.materials.append(material)
    node = material.node_tree.nodes.new("ShaderNodeTexImage")
    image = node.image = bpy.data.images.load(str(file))
    material.node_tree.links.new(node.outputs["Color"], surface.inputs["Base Color"])
    sync()
    return image


def test_a_dds_goes_up_as_a_png(bo: Colleague, joined: None, tmp_path: Path) -> None:
    assign(tmp_path / "brick.dds", DDS)
    assert bo.blob(bo.find("brick.dds", "texture")["image"]) == RED


@pytest.mark.parametrize(("name", "data"), [("brick.avif", AVIF), ("brick.png", RED[:-20])])
def test_an_image_that_blender_cannot_read_is_named_and_holds_up_nothing(
    bo: Colleague, joined: None, tmp_path: Path, name: str, data: bytes
) -> None:
    image = assign(tmp_path / name, data)
    if data == AVIF and image.size[0]:
        assert bo.blob(bo.find(name, "texture")["image"]).startswith(image_file.PNG)
        return
    assert f"{name}: It is not shared: its file is damaged, or this Blender cannot read" in notes()
    assert bo.names() == ["Cube"]
    (tmp_path / name).write_bytes(RED)
    image.reload()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "level.blend"))
    sync()
    assert (bo.blob(bo.find(name, "texture")["image"]), notes()) == (RED, "")
