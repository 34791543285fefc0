"""Textures of linear floats."""

from pathlib import Path

import bpy
import pytest

from artist import add_cube, add_material, block, join, notes, reopen, save, sync
from harness import Colleague
from scenes import feed
from setdress import image_file
from test_bad_assets import RED, assign

# One texel of 0.5, 0 and 64.
RADIANCE = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n" + bytes([1, 0, 128, 135])
BRIGHT = (0.5, 2, 64, 1)


def test_an_hdr_image_arrives_linear_and_is_not_sent_back(bo: Colleague, link: str) -> None:
    texture = bo.add("texture", name="Sky", image=bo.ask("POST", "/blobs", RADIANCE))
    revision = bo.revision
    join(link)
    sync()
    assert block(texture).pixels[:3] == pytest.approx((0.5, 0, 64), abs=0.3)
    assert (notes(), bo.revision) == ("", revision)

    bo.update(texture, image=bo.ask("POST", "/blobs", RED))
    sync()
    assert (block(texture).colorspace_settings.name, block(texture).pixels[:4]) == ("sRGB", (1, 0, 0, 1))


def float_file(folder: Path, format: str) -> bytes:
    image = bpy.data.images.new("Draft", 1, 1, float_buffer=True, is_data=True)
    image.pixels, image.file_format = BRIGHT, format
    image.save(filepath=str(folder / "draft"))
    bpy.data.images.remove(image)
    return (folder / "draft").read_bytes()


def texel(bo: Colleague, name: str, folder: Path) -> tuple[float, ...]:
    hash = bo.find(name, "texture")["image"]
    (folder / hash).write_bytes(bo.blob(hash))
    return bpy.data.images.load(str(folder / hash)).pixels[:4]


@pytest.mark.parametrize("format", ["OPEN_EXR", "HDR"])
def test_an_artists_hdr_file_goes_up_as_it_is(
    bo: Colleague, joined: None, tmp_path: Path, format: str
) -> None:
    assign(tmp_path / "glow", file := float_file(tmp_path, format))
    assert (bo.blob(bo.find("glow", "texture")["image"]), bo.conflicts, notes()) == (file, [], "")


@pytest.mark.parametrize("oddity", ["channels", "colour space", "no file"])
def test_floats_that_the_level_would_misread_go_up_unclipped(
    bo: Colleague, joined: None, tmp_path: Path, oddity: str
) -> None:
    file = float_file(tmp_path, "OPEN_EXR")
    if oddity == "channels":
        for old, new in zip(b"BGR", b"XYZ", strict=True):
            file = file.replace(bytes([old, 0, 2, 0, 0, 0]), bytes([new, 0, 2, 0, 0, 0]), 1)
        assert not image_file.has_plain_channels(file)
    (tmp_path / "glow").write_bytes(file)
    if oddity == "no file":
        image = bpy.data.images.new("glow", 1, 1, float_buffer=True, is_data=True)
        image.generated_color = BRIGHT
    else:
        image = bpy.data.images.load(str(tmp_path / "glow"))
    if oddity == "colour space":
        image.colorspace_settings.name = "ACEScg"
    material, surface = add_material("Sign")
    add_cube().data.materials.append(material)
    feed(surface.inputs["Emission Color"], "TexImage", image=image)
    sync()
    assert (bpy.data.images.keys(), bo.conflicts, max(image.pixels) > 10) == (["glow"], [], True)
    assert texel(bo, "glow", tmp_path) == pytest.approx(image.pixels[:], rel=1e-3)


def test_a_later_choice_of_colour_space_is_sent_once(bo: Colleague, joined: None, tmp_path: Path) -> None:
    assign(tmp_path / "glow", float_file(tmp_path, "OPEN_EXR"))
    bpy.data.images["glow"].colorspace_settings.name = "ACEScg"
    save(tmp_path / "level.blend")
    sync()
    assert texel(bo, "glow", tmp_path) == pytest.approx(bpy.data.images["glow"].pixels[:], rel=1e-3)
    revision = bo.revision
    reopen(tmp_path / "level.blend")
    sync()
    assert bo.revision == revision


def test_a_colleagues_png_in_place_of_an_artists_exr_is_srgb(
    bo: Colleague, joined: None, tmp_path: Path
) -> None:
    assign(tmp_path / "glow", float_file(tmp_path, "OPEN_EXR"))
    bo.update(bo.find("glow", "texture")["id"], image=bo.ask("POST", "/blobs", RED))
    sync()
    assert bpy.data.images["glow"].colorspace_settings.name == "sRGB"
