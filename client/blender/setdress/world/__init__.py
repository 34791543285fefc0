"""Terrain and scatter, which the server evaluates and Blender only shows.

`downloads` fetches them, `chunks` says which meshes they come to and fills those, and `builder` keeps the
data-blocks around the meshes. Each of these carries the mark `WORLD_MARK`, which a copy inherits, and
nothing with that mark is ever shared. What a data-block shows is written on it, so an undo or a
reopened file needs only another look.
"""

import time

from mathutils import Vector

from ..blocks import transform
from ..blocks.adapter import Block, is_valid
from ..incoming import Incoming
from ..messages import WorldManifest
from . import chunks, empties
from .builder import WorldBuilder, matrix_of
from .chunks import Chunk
from .downloads import WorldDownloads

# How long one tick may spend on filling meshes.
FILL_SECONDS = 0.02


class WorldView:
    def __init__(self, incoming: Incoming, owner: str) -> None:
        self.downloads = WorldDownloads()
        self._incoming, self._mirror, self._owner = incoming, incoming.mirror, owner
        # The meshes that do not yet show their chunks.
        self._unfilled: list[tuple[Block, Chunk]] = []
        self._empties: list[Block] = []
        # Where the 3D cursor was, if detail depends on that.
        self._cursor: Vector | None = None
        self._is_empty = False
        self.has_backlog = False

    @property
    def arriving(self) -> int:
        return len(self._unfilled) + self.downloads.is_behind

    @property
    def copies(self) -> list[str]:
        """The names of the artist's copies, and of what is left from another level."""
        return [
            name for name, mark in self._mirror.world_marks.items() if mark != f"{self._owner} {empties.KEY}"
        ]

    def forget(self) -> None:
        """For an undo, which kills every reference and may bring back any earlier state."""
        self._unfilled, self._empties, self._is_empty, self.has_backlog = [], [], False, False
        self._mirror.needs_world_update = True

    def has_work(self) -> bool:
        downloads, mirror = self.downloads, self._mirror
        if downloads.manifest is None or (self._is_empty and downloads.is_empty):
            return False
        has_moved = self._cursor is not None and self._cursor != mirror.scene.cursor.location
        mirror.needs_world_update |= (
            downloads.has_new_manifest or has_moved or not all(map(is_valid, self._empties))
        )
        return mirror.needs_world_update or downloads.has_new_data or self.has_backlog

    def apply(self) -> None:
        if self._mirror.needs_world_update and self.downloads.manifest is not None:
            self._build(self.downloads.manifest)
        self._fill()

    def _build(self, manifest: WorldManifest) -> None:
        mirror = self._mirror
        builder = WorldBuilder(self._incoming, self._owner)
        places = empties.places(mirror, manifest)
        cursor = mirror.scene.cursor.location.copy()
        cursors = {
            space: [
                transform.to_level(matrix_of(it).inverted_safe() @ cursor if it else cursor) for it in nodes
            ]
            for space, nodes in places.items()
        }
        groups = chunks.plan(manifest, cursors)
        self._unfilled = [unfilled for group in groups for unfilled in builder.arrange(group)]
        self._empties = empties.place(builder, places)
        builder.clear_unused()
        self._incoming.has_relinked |= builder.has_relinked
        self._cursor = cursor if any(group.is_thinned for group in groups) else None
        self.downloads.want(chunk.hash for _, chunk in self._unfilled)
        self._is_empty = not groups
        self.downloads.has_new_manifest = mirror.needs_world_update = False

    def _fill(self) -> None:
        deadline, left = time.perf_counter() + FILL_SECONDS, []
        self.has_backlog = self.downloads.has_new_data = False
        for mesh, chunk in self._unfilled:
            data = self.downloads.data.get(chunk.hash)
            if data is None or self.has_backlog:
                left.append((mesh, chunk))
            elif not is_valid(mesh) or mesh.users != 1 or mesh.is_editmode:
                self._mirror.needs_world_update = True
            else:
                try:
                    chunk.fill(mesh, data)
                except ValueError as error:
                    self.downloads.warn(f"a tile or batch is not shown: {error}")
                self.has_backlog = time.perf_counter() > deadline
        self._unfilled = left
