"""Setdress for Blender: a scene as a live view of a shared level.

The extension holds no level logic. It pairs each data-block with an object of the level, and remembers
how both looked when they last agreed: that is the `mirror`. Whatever differs in Blender since then is the
artist's work, and whatever differs in the level is a colleague's. Values are never compared across the two,
so rounding and what Blender cannot show do not look like edits.

Follow one change. `runtime` hears of it from Blender, and `outgoing` compares the data-block with the mirror
and makes an edit. That waits in the `outbox` until the server has answered, and `saved` keeps it in the
.blend. A colleague's `incoming` then writes it to their data-block.

`session` ties these to the `network`, `blocks` translates each kind of object, and `history` keeps Ctrl+Z to
the artist's own work. Terrain and scatter go one way only, from the server to `world`. What modifiers
and curves come to goes only the other way, through `generated`.
"""

from . import runtime
from .interface import components, operators, overlay, panel, widgets

PARTS = (runtime, operators, panel, widgets, components, overlay)


def register() -> None:
    for part in PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(PARTS):
        part.unregister()
