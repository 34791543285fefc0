"""Opens glTF files in Blender and exports them again, as an artist would.

Usage: python through_blender.py JOBS

JOBS is a JSON list of [source, target, options, steps]. `options` go to Blender's exporter. Each
step is a verb and an object's name: `raise` it by one metre, `rename` it to "Renamed", or
`duplicate` or `delete` it with all below it.
"""

import json
import sys

import bpy


def take_step(verb: str, name: str) -> None:
    chosen = bpy.data.objects[name]
    bpy.ops.object.select_all(action="DESELECT")
    for below in [chosen, *chosen.children_recursive]:
        below.select_set(True)
    if verb == "raise":
        chosen.location.z += 1
    elif verb == "rename":
        chosen.name = "Renamed"
    else:
        getattr(bpy.ops.object, verb)()


def round_trip(source: str, target: str, options: dict[str, bool], steps: list[list[str]]) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=source)
    for step in steps:
        take_step(*step)
    bpy.ops.export_scene.gltf(filepath=target, **options)


if __name__ == "__main__":
    for job in json.loads(sys.argv[1]):
        round_trip(*job)
