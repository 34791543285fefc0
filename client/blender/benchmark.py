"""Measures joining against Blender's glTF import, an idle tick, sending a move, and an undo.

With `world`, it measures a terrain of 4,097 x 4,097 heights with a million instances instead. With
`generated`, it measures modifiers and geometry nodes.

Usage: SETDRESS_BIN=target/release/setdress python client/blender/benchmark.py [OBJECTS | world | generated]
"""

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HOME = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = HOME.name
sys.path.append(str(Path(__file__).parent / "tests"))

import bpy  # noqa: E402

import artist  # noqa: E402
import scenes  # noqa: E402
import setdress  # noqa: E402
from harness import Colleague, Server  # noqa: E402
from setdress import runtime  # noqa: E402

KINDS_OF_PROP = 100
GROUP_SIZE = 100
ROUNDS = 3


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def make_level(colleague: Colleague, link: str, objects: int) -> None:
    """Groups of props, with 100 meshes of about 500 triangles and a material each."""
    artist.open_blender()
    for index in range(KINDS_OF_PROP):
        bpy.ops.mesh.primitive_uv_sphere_add(segments=16, ring_count=16, radius=1 + index / 100)
        bpy.context.object.data.materials.append(artist.add_material(f"Paint {index}")[0])
    bpy.ops.setdress.publish(link=link)
    artist.sync()
    runtime.leave()
    generator = random.Random(1)
    meshes = [id for id, it in colleague.objects.items() if it["kind"] == "mesh"]

    def prop(group: str) -> dict[str, object]:
        fields = {
            "name": f"Prop {generator.randrange(10**6)}",
            "parent": group,
            "mesh": generator.choice(meshes),
            "translation": [generator.uniform(-200, 200) for _ in range(3)],
            "rotation": [0, 0.6, 0, 0.8],
        }
        return {"op": "add", "kind": "node", "set": fields}

    for index in range((objects - KINDS_OF_PROP) // GROUP_SIZE):
        group = colleague.add(name=f"Group {index}")
        colleague.edit(*(prop(group) for _ in range(GROUP_SIZE - 1)))


def load(work: Callable[[], object]) -> float:
    """From an empty file to an evaluated scene."""
    runtime.leave()
    artist.open_blender()
    return seconds(work) + seconds(bpy.context.view_layer.update)


def report(what: str, samples: list[float]) -> None:
    samples = sorted(samples)
    median, slow = statistics.median(samples), samples[len(samples) * 99 // 100]
    print(f"{what}: median {median * 1000:.2f} ms, 99th percentile {slow * 1000:.2f} ms")


def time_undos(moved: bpy.types.Object, then: Callable[[], object] = lambda: None) -> list[float]:
    for _ in range(ROUNDS):
        moved.location.x += 1
        artist.step()
    return [seconds(bpy.ops.ed.undo) + seconds(then) for _ in range(ROUNDS)]


def measure(colleague: Colleague, link: str, objects: int) -> None:
    make_level(colleague, link, objects)
    file = str(Path(HOME.name) / "level.glb")
    colleague.server.run(colleague.token, "export", "benchmark", "-o", file)
    imported = min(load(lambda: bpy.ops.import_scene.gltf(filepath=file, loglevel=40)) for _ in range(ROUNDS))
    joined = min(load(lambda: artist.join(link)) for _ in range(ROUNDS))
    assert len(bpy.context.scene.objects) == objects
    print(f"{objects} objects: glTF import {imported:.2f} s, join {joined:.2f} s, {imported / joined:.1f}x")
    report("idle tick", [seconds(runtime.tick) for _ in range(2000)])

    moves, revision = [], colleague.revision
    for prop in [it for it in bpy.context.scene.objects if it.parent][:200]:
        prop.location.x += 1
        # Blender's own evaluation is left out, and the handler that it calls is counted.
        handler, spent = runtime.HANDLERS["depsgraph_update_post"], list[float]()
        handlers = bpy.app.handlers.depsgraph_update_post
        handlers[:] = [lambda *it, run=handler, spent=spent: spent.append(seconds(lambda: run(*it)))]
        bpy.context.view_layer.update()
        handlers[:] = [handler]
        moves.append(sum(spent) + seconds(runtime.tick))
        artist.sync()
    assert colleague.revision == revision + len(moves)
    report("sending one move", moves)

    report("undo, Blender's own part included", time_undos(prop))


def follow(what: str, start: Callable[[], object], revision: int) -> None:
    """The ticks are how long a window would be held up at a time."""
    started, ticks = time.perf_counter(), list[float]()
    start()
    while artist.session().address.revision < revision or artist.session().arriving:
        ticks.append(seconds(artist.tick))
        time.sleep(runtime.BUSY_TICK_SECONDS)
    print(f"{what}: {time.perf_counter() - started:.2f} s, longest tick {max(ticks) * 1000:.0f} ms")


def measure_world(colleague: Colleague, link: str) -> None:
    make_level(colleague, link, KINDS_OF_PROP)
    meshes = sorted(id for id, it in colleague.objects.items() if it["kind"] == "mesh")
    terrain = colleague.add("terrain", columns=4097, rows=4097)
    colleague.add(name="Hills", terrain=terrain)
    layers = [colleague.add("layer", parent=terrain) for _ in range(2)]
    generator = random.Random(1)

    def stroke(radius: float, **fields: object) -> None:
        point = [generator.uniform(-2000, 2000), 0, generator.uniform(-2000, 2000)]
        colleague.add("stroke", parent=terrain, points=[point], radius=radius, **fields)

    for _ in range(40):
        stroke(900, tool="raise", height=30)
        stroke(200, tool="paint", layer=layers[1])
    colleague.add("scatter", parent=terrain, sources=meshes[:3], density=0.06, coverage=1, seed=1)
    world = colleague.ask("GET", "/world")
    count = sum(batch["count"] for batch in world["scatters"][0]["batches"])
    print(f"{len({it['hash'] for it in world['terrains'][0]['tiles']})} different tiles, {count} instances")
    artist.open_blender()
    follow("join", lambda: bpy.ops.setdress.join(link=link), colleague.revision)
    report("idle tick", [seconds(runtime.tick) for _ in range(2000)])
    for _ in range(ROUNDS):
        follow("a stroke", lambda: stroke(20, tool="raise"), colleague.revision + 1)
    prop = artist.block(colleague.find("Sphere")["id"])
    report("undo, until all is shown", time_undos(prop, then=artist.sync))


def measure_generated(link: str) -> None:
    """A thousand objects with two modifiers each, and one with 10,000 instances."""
    artist.open_blender()
    fences = [scenes.add_fence()]
    fences[0].modifiers.new("Round", "BEVEL")
    for index in range(1, 1000):
        fences.append(fences[0].copy())
        fences[-1].data = fences[0].data.copy()
        fences[-1].modifiers[0].relative_offset_displace.x += index / 1000
        bpy.context.scene.collection.objects.link(fences[-1])
    line = scenes.scatter(artist.add_cube("Field"), None, 10_000)
    print(f"publishing: {seconds(lambda: bpy.ops.setdress.publish(link=link)) + seconds(artist.sync):.2f} s")
    report("idle tick", [seconds(runtime.tick) for _ in range(2000)])

    def sent() -> float:
        """Blender's own evaluation and the server's answer are left out."""
        bpy.context.view_layer.update()
        spent = seconds(runtime.tick)
        artist.sync()
        return spent

    changes = []
    for fence in fences[:100]:
        fence.modifiers[0].count += 1
        changes.append(sent())
    report("sending a changed modifier", changes)
    changes = []
    for _ in range(ROUNDS):
        line.inputs["Offset"].default_value[1] += 1
        changes.append(sent())
    report("sending 10,000 moved instances", changes)
    report("undo, Blender's own part included", time_undos(fence))


if __name__ == "__main__":
    setdress.register()
    running = Server(Path(HOME.name))
    try:
        colleague = Colleague(running, "benchmark")
        link = f"{running.url}/#token={running.invite('Ada')}&level=benchmark"
        if sys.argv[1:] == ["world"]:
            measure_world(colleague, link)
        elif sys.argv[1:] == ["generated"]:
            measure_generated(link)
        else:
            measure(colleague, link, int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        failed = True
    else:
        failed = False
    running.kill()
    HOME.cleanup()
    sys.stdout.flush()
    # Blender as a module hangs while it shuts down, once it has been through an undo.
    os._exit(failed)
