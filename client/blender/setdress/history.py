"""Whose work an undo has taken back.

Blender's undo restores a snapshot of everything, colleagues' changes included. So each field has
a history of the values that the artist has given it since a colleague last did. A restored value in that
history is the artist's own undo. One from before the history began goes back only as far as its start.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from .fields import same

# Blender keeps at most 256 steps, but one step can be several edits.
MAX_VALUES = 1024
# Puts the artist's and colleagues' writes in order, across objects.
_clock = itertools.count(1)


class Direction(IntEnum):
    UNDO = -1
    REDO = 1


class FieldValue(NamedTuple):
    """One value, as Blender showed it and as the level had it."""

    shown: object
    seen: object
    time: int = 0


@dataclass(slots=True)
class FieldHistory:
    values: list[FieldValue]
    position: int = 0


class History:
    """Of one object."""

    __slots__ = ("_by_others", "_fields", "is_recreated")

    def __init__(self) -> None:
        self._fields: dict[str, FieldHistory] = {}
        # When a colleague last wrote each field.
        self._by_others: dict[str, int] = {}
        # A data-block that was made again may differ from its snapshots by no one's doing.
        self.is_recreated = False

    def record(self, field: str, before: FieldValue, after: FieldValue) -> None:
        history = self._fields.setdefault(field, FieldHistory([before]))
        history.values[history.position + 1 :] = [after._replace(time=next(_clock))]
        if len(history.values) > MAX_VALUES:
            del history.values[1]
        history.position = len(history.values) - 1

    def forget(self, field: str) -> bool:
        """Notes a colleague's write. Says whether the artist had anything to undo there."""
        self._by_others[field] = next(_clock)
        return self._fields.pop(field, None) is not None

    def others_wrote(self, fields: Iterable[str], since: int) -> bool:
        return any(self._by_others.get(field, 0) > since for field in fields)

    def next_step(self, field: str, direction: Direction) -> int | None:
        """When the artist made the change that is next to be undone or redone, if there is one."""
        history = self._fields.get(field)
        if history is None:
            return None
        position = history.position + (direction == Direction.REDO)
        return history.values[position].time if 0 < position < len(history.values) else None

    def find(self, field: str, shown: object, direction: Direction) -> FieldValue | None:
        """Moves along the history to a value that Blender has restored, if it is there."""
        history = self._fields.get(field)
        if history is None:
            return None
        end = -1 if direction == Direction.UNDO else len(history.values)
        for position in range(history.position + direction, end, direction):
            if same(field, history.values[position].shown, shown):
                history.position = position
                return history.values[position]
        return None

    def is_artists_alone(self, field: str, made_here: bool) -> bool:
        """Whether even a value that was never sent, such as the first of two quick steps, is the artist's."""
        return field not in self._by_others and not self.is_recreated and (made_here or field in self._fields)

    def shows_a_colleagues(self, field: str) -> bool:
        """Whether the value that stands is one that a colleague wrote while the artist was here."""
        history = self._fields.get(field)
        return field in self._by_others and (history is None or history.position == 0)

    def written(self) -> list[str]:
        """The fields whose value is the artist's."""
        return sorted(field for field, history in self._fields.items() if history.position > 0)

    def rewind(self, field: str) -> FieldValue | None:
        """Moves to the start of the history, which is the last value that someone else wrote."""
        history = self._fields.get(field)
        if history is None or history.position == 0:
            return None
        history.position = 0
        return history.values[0]
