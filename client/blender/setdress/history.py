"""Whose work an undo has taken back.

Blender's undo restores a snapshot of everything, colleagues' changes included. So each field has
the trail of values that the artist has given it since a colleague last did. A restored value on the
trail is the artist's own undo. One from before the trail began goes back only as far as its start.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from .fields import same

# Blender keeps at most 256 steps, but one step can be several edits.
MAX_TRAIL = 1024


class Direction(IntEnum):
    UNDO = -1
    REDO = 1


class Mark(NamedTuple):
    """One value, as Blender showed it and as the level had it."""

    shown: Any
    seen: Any


@dataclass(slots=True)
class Trail:
    marks: list[Mark]
    place: int = 0


class History:
    """Of one object."""

    __slots__ = ("_by_others", "_trails", "is_recreated")

    def __init__(self) -> None:
        self._trails: dict[str, Trail] = {}
        self._by_others: set[str] = set()
        # A data-block that was made again may differ from its snapshots by no one's doing.
        self.is_recreated = False

    def record(self, field: str, before: Mark, after: Mark) -> None:
        trail = self._trails.setdefault(field, Trail([before]))
        trail.marks[trail.place + 1 :] = [after]
        if len(trail.marks) > MAX_TRAIL:
            del trail.marks[1]
        trail.place = len(trail.marks) - 1

    def forget(self, field: str) -> bool:
        """Notes a colleague's write. Says whether the artist had anything to undo there."""
        self._by_others.add(field)
        return self._trails.pop(field, None) is not None

    def find(self, field: str, shown: Any, direction: Direction) -> Mark | None:
        """Moves along the trail to a value that Blender has restored, if it is there."""
        trail = self._trails.get(field)
        if trail is None:
            return None
        end = -1 if direction == Direction.UNDO else len(trail.marks)
        for place in range(trail.place + direction, end, direction):
            if same(field, trail.marks[place].shown, shown):
                trail.place = place
                return trail.marks[place]
        return None

    def is_artists_alone(self, field: str, made_here: bool) -> bool:
        """Whether even a value that was never sent, such as the first of two quick steps, is the artist's."""
        return field not in self._by_others and not self.is_recreated and (made_here or field in self._trails)

    def shows_a_colleagues(self, field: str) -> bool:
        """Whether the value that stands is one that a colleague wrote while the artist was here."""
        trail = self._trails.get(field)
        return field in self._by_others and (trail is None or trail.place == 0)

    def written(self) -> list[str]:
        """The fields whose value is the artist's."""
        return sorted(field for field, trail in self._trails.items() if trail.place > 0)

    def rewind(self, field: str) -> Mark | None:
        """Moves to the start of the trail, which is the last value that someone else wrote."""
        trail = self._trails.get(field)
        if trail is None or trail.place == 0:
            return None
        trail.place = 0
        return trail.marks[0]
