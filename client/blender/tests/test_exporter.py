"""A published scene draws what Blender's own glTF export of it draws."""

import os
from pathlib import Path

import bpy
import pytest

from artist import sync
from drawn import Drawn, mismatch
from harness import Colleague, Server
from scenes import RandomScene

SCENES = int(os.environ.get("SETDRESS_SCENES", "25"))


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="the exporter of 4.2 fails on some of these scenes")
@pytest.mark.parametrize("seed", range(SCENES))
def test_a_scene_arrives_as_blender_exports_it(
    server: Server, newcomer: Colleague, link: str, tmp_path: Path, seed: int
) -> None:
    scene = RandomScene(seed)
    bpy.ops.setdress.publish(link=link)
    sync()
    exported, file = Colleague(server, f"{newcomer.level}-exported"), str(tmp_path / "scene.glb")
    options = ("export_apply", "export_lights", "export_cameras", "use_renderable", "use_visible")
    bpy.ops.export_scene.gltf(filepath=file, export_gn_mesh=scene.has_nodes, **dict.fromkeys(options, True))
    server.run(exported.token, "import", file, "--level", exported.level)
    ours, theirs = Drawn(newcomer), Drawn(exported)
    for rows in ("triangles", "lights", "cameras"):
        assert not mismatch(getattr(ours, rows), getattr(theirs, rows)), rows
