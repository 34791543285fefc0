"""Times a kit of 200 FBX files coming into Setdress, and into Blender with each of its two importers.

.venv/bin/python benches/fbx_kit.py target/release/setdress [FOLDER]

FOLDER holds the kit. Without one, Blender makes 200 different pieces of 300 to 5,000 triangles that share an
atlas. Setdress is timed as the whole command, until a server has stored the kit as prefabs in a new level.
Blender is running already, and is timed until the kit is in its memory.
"""

import contextlib
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bpy

from server import serve

PIECES = 200
ROUNDS = 3
blender: Any = bpy


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Blender reports each file, from Python and from C."""
    sys.stdout.flush()
    kept = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)


def make_kit(folder: Path) -> None:
    blender.ops.wm.read_factory_settings(use_empty=True)
    atlas = blender.data.images.new("atlas", 1024, 1024)
    atlas.generated_type, atlas.file_format = "COLOR_GRID", "PNG"
    atlas.filepath_raw = str(folder / "atlas.png")
    atlas.save()
    material = blender.data.materials.new("Palette")
    material.use_nodes = True
    nodes = material.node_tree.nodes
    texture = nodes.new("ShaderNodeTexImage")
    texture.image = blender.data.images.load(atlas.filepath_raw)
    material.node_tree.links.new(texture.outputs["Color"], nodes["Principled BSDF"].inputs["Base Color"])
    chance = random.Random(1)
    for number in range(PIECES):
        blender.ops.mesh.primitive_uv_sphere_add(
            segments=chance.randint(16, 64), ring_count=chance.randint(10, 40)
        )
        piece = blender.context.object
        piece.name = piece.data.name = f"rock_{number}"
        piece.data.materials.append(material)
        piece.data.shade_smooth()
        for vertex in piece.data.vertices:
            vertex.co *= chance.uniform(0.95, 1.05)
        blender.ops.export_scene.fbx(filepath=str(folder / f"{piece.name}.fbx"))
        blender.data.objects.remove(piece)


def time_blender(importer: Callable[..., object], files: list[Path]) -> float:
    blender.ops.wm.read_factory_settings(use_empty=True)
    with quiet():
        started = time.perf_counter()
        for file in files:
            importer(filepath=str(file))
        seconds = time.perf_counter() - started
    assert len(blender.data.meshes) >= len(files)
    return seconds


def time_setdress(kit: Path) -> float:
    """Each round has a new server, which has none of the kit's blobs."""
    with serve() as owner:
        started = time.perf_counter()
        owner.run("import", str(kit), "--level", "kit", "--as-prefab")
        return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as made:
        kit = Path(sys.argv[2] if len(sys.argv) > 2 else made)
        if len(sys.argv) <= 2:
            with quiet():
                make_kit(kit)
        files = sorted(kit.rglob("*.fbx"))
        print(f"{len(files)} files, {sum(file.stat().st_size for file in files) / 1e6:.1f} MB")
        contestants: dict[str, Callable[[], float]] = {
            "setdress import": lambda: time_setdress(kit),
            "Blender, import_scene.fbx": lambda: time_blender(blender.ops.import_scene.fbx, files),
            "Blender, wm.fbx_import": lambda: time_blender(blender.ops.wm.fbx_import, files),
        }
        rounds = [[measure() for measure in contestants.values()] for _ in range(ROUNDS)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        for name, seconds in zip(contestants, medians, strict=True):
            print(f"{name:<28}{seconds:8.3f} s{seconds / medians[0]:8.1f}x")


if __name__ == "__main__":
    main()
