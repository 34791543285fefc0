"""Opens glTF files in Blender and exports them again, as an artist would.

Usage: python through_blender.py JOBS

JOBS is a JSON list of [source, target, options, move]. `options` go to Blender's exporter. `move`
names an object to raise by one metre, or is null.
"""

import json
import sys

import bpy


def round_trip(source: str, target: str, options: dict[str, bool], move: str | None) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=source)
    if move is not None:
        bpy.data.objects[move].location.z += 1
    bpy.ops.export_scene.gltf(filepath=target, **options)


if __name__ == "__main__":
    for job in json.loads(sys.argv[1]):
        round_trip(*job)
