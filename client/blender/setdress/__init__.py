"""Setdress for Blender: a scene as a live view of a shared level.

Follow one change. `runtime` hears of it from Blender, `outgoing` compares the data-block with its
`mirror` and makes an edit, `session` hands that to the `network`, and a colleague's `incoming`
writes it to their data-block. `blocks` translates each kind, and `history` keeps Ctrl+Z personal.
Terrain and scatter go one way only, from the server to `scenery`.
"""

from . import runtime
from .interface import operators, overlay, panel

PARTS = (runtime, operators, panel, overlay)


def register() -> None:
    for part in PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(PARTS):
        part.unregister()
