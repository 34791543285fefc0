"""What was last sent of one generated object. It is kept in the .blend."""

import uuid
from dataclasses import dataclass, field

from ..fields import DELETED, GENERATED_BY, MATERIALS, Fields, flatten, same
from ..messages import LevelObject


@dataclass(slots=True)
class Output:
    """One object of the level: a mesh, the prefab, or one of its nodes."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    sent: Fields = field(default_factory=dict)
    # Of a mesh's geometry.
    fingerprint: str = ""
    # Of the instance that a node last stood for.
    key: str = ""
    # Whether a colleague has deleted it.
    is_missing: bool = False

    def matches(self, resolved: LevelObject | None) -> bool:
        """A colleague may add to it, as with a component, or rename it."""
        if resolved is None or DELETED in self.sent:
            return resolved is None and DELETED in self.sent
        fields = flatten(resolved)
        slots = {name for name in fields if name.startswith(MATERIALS)}
        names = self.sent.keys() - {"name", GENERATED_BY} | slots
        return all(same(name, self.sent.get(name), fields.get(name)) for name in names)

    def is_amended(self, resolved: LevelObject | None) -> bool:
        return resolved is not None and not flatten(resolved).keys() <= self.sent.keys()


@dataclass(slots=True)
class Result:
    # By role, such as "mesh 0" or "node 7". Deleted ones stay, so that an undo brings back the same ids.
    outputs: dict[str, Output] = field(default_factory=dict)
    # The node's `mesh` or `prefab`. None while its object is not generated.
    content: Fields | None = None
    # The frame that it was evaluated at.
    frame: int | None = None
    # Whether it is not sent, since it has changed by an accident of a colleague's edit.
    is_paused: bool = False
    # The name that its object had then, and what could not be shared.
    name: str = ""
    note: str = ""
    # Whether the level has a colleague's version of any output.
    differs: bool = False
    # The roles of the nodes that a colleague has added to, as with a component.
    amended: set[str] = field(default_factory=set)
    # Whether a newer result waits, since it would take away a colleague's work on the instances.
    awaits_choice: bool = False
