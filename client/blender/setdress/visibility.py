"""Hiding what is below a hidden node. In a level that follows by itself, and in Blender it does not.

It is done with the eye, which is each artist's own and is never shared.
"""

from .blocks import NODES
from .blocks.adapter import MAIN_SCENE
from .fields import typed
from .mirror import Mirror


class Visibility:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        self.is_stale = False
        # The nodes whose eye was closed here.
        self.closed: set[str] = set()

    def notice(self, changed: set[str]) -> None:
        if "visible" in changed or "parent" in changed:
            self.is_stale = True

    def _below_hidden(self) -> set[str]:
        children: dict[str, list[str]] = {}
        hidden = []
        for binding in self.mirror.bindings.values():
            if binding.container == MAIN_SCENE and binding.adapter is NODES:
                children.setdefault(typed(binding.shown).get("parent", ""), []).append(binding.id)
                if "visible" in binding.shown:
                    hidden.append(binding.id)
        below: set[str] = set()
        while hidden:
            found = children.pop(hidden.pop(), [])
            below.update(found)
            hidden += found
        return below

    def update(self) -> None:
        if not self.is_stale:
            return
        self.is_stale = False
        below = self._below_hidden()
        if not below and not self.closed:
            return
        for view_layer in self.mirror.scene.view_layers:
            view_layer.update()
            for block in view_layer.objects[:]:
                binding = self.mirror.by_key.get(block.session_uid)
                id = binding.id if binding else ""
                if (id in below or id in self.closed) and block.hide_get(view_layer=view_layer) != (
                    id in below
                ):
                    block.hide_set(id in below, view_layer=view_layer)
        self.closed = below
