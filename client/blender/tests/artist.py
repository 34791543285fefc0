"""This process's Blender, worked as an artist would. As a script, it is a second Blender to command."""

import json
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bpy

import setdress
from harness import TIMEOUT_SECONDS
from setdress import runtime
from setdress.blocks.adapter import Block
from setdress.interface import panel, widgets
from setdress.session import Session

ANSWER = "answer: "


def open_blender() -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.preferences.system.use_online_access = True
    bpy.context.preferences.edit.undo_steps = 256


def session() -> Session:
    assert runtime.session is not None, runtime.problem
    return runtime.session


def tick() -> None:
    """What a window does by itself."""
    bpy.context.view_layer.update()
    runtime.tick()


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    tick()
    while not condition():
        assert time.monotonic() < deadline, panel.status(session())
        time.sleep(0.002)
        tick()


def round_trip() -> None:
    """Waits for all that the server has said so far."""
    until(lambda: session().is_live)
    replies: list[object] = []
    session().call("peers", replies.append)
    until(lambda: replies)


def sync() -> None:
    until(lambda: session().is_live and (session().is_saved or session().outbox.refusal))
    assert not session().outbox.refusal, panel.status(session())
    round_trip()
    until(lambda: not session().arriving)
    tick()
    assert session().is_saved, f"what arrived was sent back: {session().outbox.edits}"


def step() -> None:
    """Ends one action, as an operator does."""
    bpy.ops.ed.undo_push(message="Step")
    tick()


def join(link: str) -> None:
    bpy.ops.setdress.join(link=link)
    sync()


def block(id: str) -> Block:
    return session().mirror.bindings[id].block


def names() -> list[str]:
    return sorted(it.name for it in bpy.context.scene.objects)


def notes() -> str:
    return "\n".join(f"{name}: {why}" for _, name, why in panel.unshared(session()))


class Layout:
    """Collects what panels draw, and checks their icons and operators against Blender's."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        # The owner and name of each property, by the label before it.
        self.widgets: dict[str, tuple[Block, str]] = {}

    def label(self, text: str, icon: str = "NONE", **_: Any) -> None:
        assert icon in bpy.types.UILayout.bl_rna.functions["label"].parameters["icon"].enum_items
        self.texts.append(text)

    def operator(self, name: str, **options: Any) -> SimpleNamespace:
        assert getattr(bpy.ops.setdress, name.removeprefix("setdress.")).get_rna_type()
        self.label(**options)
        return SimpleNamespace()

    def prop(self, owner: Block, name: str, **_: Any) -> None:
        self.widgets[self.texts[-1].strip()] = owner, name

    def menu(self, name: str, **_: Any) -> None:
        getattr(bpy.types, name).draw(SimpleNamespace(layout=self), None)

    def row(self, **_: Any) -> "Layout":
        return self

    box = column = split = row


def draw_panel() -> Layout:
    """Twice, as a window does when the first lacked a widget."""
    for _ in range(2):
        widgets.define_missing()
        layout = Layout()
        panel.Main.draw(SimpleNamespace(layout=layout), None)
        for section in panel.Section.__subclasses__():
            if section.poll(None):
                section.fill(None, layout, session())
    return layout


def panel_text() -> str:
    return " ".join(draw_panel().texts)


def save(path: Path) -> None:
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=False)


def reopen(path: Path) -> None:
    bpy.ops.wm.open_mainfile(filepath=str(path))


def add_cube(name: str = "Cube") -> Block:
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    cube.name = cube.data.name = name
    return cube


def add_material(name: str) -> tuple[Block, Block]:
    """A material and its Principled BSDF."""
    material = bpy.data.materials.new(name)
    if material.node_tree is None:
        material.use_nodes = True
    return material, material.node_tree.nodes["Principled BSDF"]


def select(*objects: Block) -> None:
    for it in bpy.context.view_layer.objects:
        it.select_set(it in objects)
    bpy.context.view_layer.objects.active = objects[0]


def snapshot() -> dict[str, Any]:
    """Where each node is in the world, and how many triangles it has."""
    bpy.context.view_layer.update()
    return {
        it["setdress_id"]: [*(part for row in it.matrix_world for part in row), _triangles(it)]
        for it in bpy.context.scene.objects
    }


def _triangles(it: Block) -> int:
    return len(it.data.loop_triangles) if it.type == "MESH" else -1


class OtherBlender:
    def __init__(self, home: Path) -> None:
        root = Path(__file__).parents[1]
        environment = os.environ | {"PYTHONPATH": str(root), "BLENDER_USER_RESOURCES": str(home)}
        self.process = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment,
        )

    def run(self, code: str) -> Any:
        """Runs statements among this module's names, and gives what they leave in `result`."""
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps(code), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if ANSWER in line:
                return json.loads(line.partition(ANSWER)[2])
        raise AssertionError("the other Blender has ended")

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def _serve_commands() -> None:
    setdress.register()
    open_blender()
    for line in sys.stdin:
        scope = dict(globals())
        exec(json.loads(line), scope)
        print(ANSWER + json.dumps(scope.get("result")), flush=True)


if __name__ == "__main__":
    try:
        _serve_commands()
    except Exception:
        traceback.print_exc()
    # Blender as a module can hang while it shuts down.
    os._exit(0)
