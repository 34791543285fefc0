"""Terrain and scatter, which the server evaluates and Blender only shows.

`feed` fetches them, `pieces` says which meshes they come to and fills those, and `stage` keeps the
data-blocks around the meshes. Each of these carries the mark `SCENERY`, which a copy inherits, and
nothing with that mark is ever shared. What a data-block shows is written on it, so an undo or a
reopened file needs only another look.
"""

import time

from ..blocks import transform
from ..blocks.adapter import Block, is_valid
from ..incoming import Incoming
from . import pieces, placing
from .feed import Feed
from .pieces import Piece
from .stage import Stage, matrix_of

# How long one tick may spend on filling meshes.
FILL_SECONDS = 0.02


class Scenery:
    def __init__(self, incoming: Incoming, owner: str) -> None:
        self.feed = Feed()
        self._incoming, self._mirror, self._owner = incoming, incoming.mirror, owner
        # The meshes that do not yet show their pieces.
        self._unfilled: list[tuple[Block, Piece]] = []
        self._stand_ins: list[Block] = []
        # Where the 3D cursor was, if detail depends on that.
        self._cursor: Block | None = None
        self._is_bare = False
        self.is_hurried = False

    @property
    def arriving(self) -> int:
        return len(self._unfilled) + self.feed.is_behind

    @property
    def copies(self) -> list[str]:
        """The names of the artist's copies, and of what is left from another level."""
        return [name for name, mark in self._mirror.scenery.items() if mark != f"{self._owner} {placing.KEY}"]

    def forget(self) -> None:
        """For an undo, which kills every reference and may bring back any earlier state."""
        self._unfilled, self._stand_ins, self._is_bare, self.is_hurried = [], [], False, False
        self._mirror.needs_staging = True

    def has_work(self) -> bool:
        feed, mirror = self.feed, self._mirror
        if feed.manifest is None or (self._is_bare and feed.is_empty):
            return False
        has_moved = self._cursor is not None and self._cursor != mirror.scene.cursor.location
        mirror.needs_staging |= feed.has_manifest_news or has_moved or not all(map(is_valid, self._stand_ins))
        return mirror.needs_staging or feed.has_data_news or self.is_hurried

    def apply(self) -> None:
        if self._mirror.needs_staging:
            self._stage()
        self._fill()

    def _stage(self) -> None:
        mirror, manifest = self._mirror, self.feed.manifest or {}
        stage = Stage(self._incoming, self._owner)
        places = placing.places(mirror, manifest)
        cursor = mirror.scene.cursor.location.copy()
        focus = {
            space: [
                transform.to_level(matrix_of(it).inverted_safe() @ cursor if it else cursor) for it in nodes
            ]
            for space, nodes in places.items()
        }
        groups = pieces.plan(manifest, focus)
        self._unfilled = [unfilled for group in groups for unfilled in stage.arrange(group)]
        self._stand_ins = placing.place(stage, places)
        stage.clear_unused()
        self._incoming.has_relinked |= stage.has_relinked
        self._cursor = cursor if any(group.is_thinned for group in groups) else None
        self.feed.want(piece.hash for _, piece in self._unfilled)
        self._is_bare, self.feed.has_manifest_news, mirror.needs_staging = not groups, False, False

    def _fill(self) -> None:
        deadline, left = time.perf_counter() + FILL_SECONDS, []
        self.is_hurried = self.feed.has_data_news = False
        for mesh, piece in self._unfilled:
            data = self.feed.data.get(piece.hash)
            if data is None or self.is_hurried:
                left.append((mesh, piece))
            elif not is_valid(mesh) or mesh.users != 1 or mesh.is_editmode:
                self._mirror.needs_staging = True
            else:
                try:
                    piece.fill(mesh, data)
                except ValueError as error:
                    self.feed.warn(f"a tile or batch is not shown: {error}")
                self.is_hurried = time.perf_counter() > deadline
        self._unfilled = left
