"""Conflicts as the artist thinks of them. The server lists fields, and a held add or delete is many."""

from dataclasses import dataclass

from .fields import DELETED, GENERATED_BY
from .messages import Conflict


@dataclass
class Choice:
    """Conflicts that are settled together."""

    conflicts: list[Conflict]
    text: str
    # The two buttons.
    apply: str = "Use Mine"
    dismiss: str = "Keep Theirs"

    @property
    def is_linked(self) -> bool:
        """Whether it is held because its asset is another level's, and so cannot land until that is local."""
        return any(it.get("reason") == "linked" for it in self.conflicts)

    @property
    def values(self) -> list[Conflict]:
        """Those whose two values are worth showing."""
        if any(map(_adds_or_deletes, self.conflicts)):
            return []
        return [
            it for it in self.conflicts if it["field"] not in ("geometry", "image", "order", GENERATED_BY)
        ]


def _adds_or_deletes(conflict: Conflict) -> bool:
    return conflict["field"] in ("kind", DELETED)


def choices(conflicts: list[Conflict]) -> list[Choice]:
    """An object's fields that were held for one cause are one choice.

    An add or delete takes in all of its object's fields, and all else that was held for its cause.
    """
    causes = {it["object"]: (it["revision"], it["detail"]) for it in conflicts if _adds_or_deletes(it)}
    known = set(causes.values())
    groups: dict[object, list[Conflict]] = {}
    for conflict in conflicts:
        cause = causes.get(conflict["object"], (conflict["revision"], conflict["detail"]))
        groups.setdefault(cause if cause in known else (conflict["object"], cause), []).append(conflict)
    return [_choice(group) for group in groups.values()]


def _choice(group: list[Conflict]) -> Choice:
    events = [it for it in group if _adds_or_deletes(it)]
    if not events:
        return Choice(group, f"{group[0]['name']}: {group[0]['detail']}")
    first, others = events[0], len({it["object"] for it in events}) - 1
    # An object that was never added has no name in the level.
    names = (it["value"] for it in group if (it["object"], it["field"]) == (first["object"], "name"))
    name = next(names, first["name"])
    what = f"{name} and {others} more" if others else name
    why = first["detail"][:1].upper() + first["detail"][1:]
    if first["field"] == "kind":
        return Choice(group, f"Add {what}? {why}", "Add", "Discard")
    if first["value"]:
        return Choice(group, f"Delete {what}? {why}", "Delete", "Keep")
    return Choice(group, f"Bring back {what}? {why}", "Bring Back", "Leave Deleted")
