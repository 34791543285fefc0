"""The level as the server last described it, with the artist's unanswered edits laid over it."""

from collections.abc import Iterator

from .blocks.adapter import MAIN_SCENE
from .fields import DELETED, ID, LEVEL, Fields, flatten, put
from .messages import Changes, Declaration, LevelObject
from .mirror import Binding

# The fields that every part of an instance has of its own.
PART_FIELDS = {"kind", "instance", "part"}


class Level:
    def __init__(self, bindings: dict[str, Binding]) -> None:
        self.objects: dict[str, LevelObject] = {}
        # The instance of each part that overrides something.
        self.overrides: dict[str, str] = {}
        self._bindings = bindings
        self._containers: dict[str, str | None] = {}

    def update(self, changes: Changes) -> list[str]:
        """Gives the ids of what has changed. Parts are left out: Blender draws them from the prefab."""
        changed = list(changes.get("removed", ()))
        for id in changed:
            self.objects.pop(id, None)
            self.overrides.pop(id, None)
        for id, resolved in changes["objects"].items():
            if "instance" not in resolved:
                # The level's own fields come with no kind.
                self.objects[id] = resolved | {"kind": "level"} if id == LEVEL else resolved
                changed.append(id)
            elif resolved.keys() - PART_FIELDS - _inherited(changes, id):
                self.overrides[id] = resolved["instance"]
            else:
                self.overrides.pop(id, None)
        return changed

    def _own(self, id: str) -> Fields | None:
        """The artist's version, if the server has yet to answer its adding or deleting."""
        binding = self._bindings.get(id)
        if binding and DELETED in binding.pending and (binding.is_deleted or id not in self.objects):
            return binding.seen
        return None

    def get(self, id: str, field: str) -> object:
        binding = self._bindings.get(id)
        if binding and binding.pending and (field in binding.pending or self._own(id)):
            return binding.seen.get(field)
        return self.objects[id].get(field) if id in self.objects else None

    def text(self, id: str, field: str) -> str:
        return str(self.get(id, field) or "")

    def is_live(self, id: str) -> bool:
        own = self._own(id)
        return DELETED not in own if own else id in self.objects

    def is_dead_reference(self, value: object) -> bool:
        """Whether it is the id of something that is neither in the level nor still shown."""
        if not isinstance(value, str) or not ID.fullmatch(value):
            return False
        binding = self._bindings.get(value)
        return binding.is_deleted if binding else value not in self.objects

    def fields(self, id: str) -> Fields:
        """Of a live object."""
        if own := self._own(id):
            return dict(own)
        fields = flatten(self.objects[id])
        if binding := self._bindings.get(id):
            for field in binding.pending:
                put(fields, field, binding.seen.get(field))
        return fields

    def component_types(self) -> dict[str, dict[str, Declaration]]:
        types = (it for it in self.objects.values() if it["kind"] == "component_type")
        return {it.get("name", ""): it.get("properties", {}) for it in types}

    def linked_asset(self, id: str) -> str | None:
        """The asset from another level that an object is, or is in."""
        return next((it for it in self.lineage(id) if "library" in self.objects[it]), None)

    def lineage(self, id: str) -> Iterator[str]:
        """An object and all above it, as the server has them. Half of a large change can be a cycle."""
        seen = set()
        while id in self.objects and id not in seen:
            seen.add(id)
            yield id
            id = self.objects[id].get("parent", "")

    def forget_containers(self) -> None:
        self._containers = {}

    def container(self, node: str) -> str | None:
        """The prefab that a node is in, or `MAIN_SCENE`. None if it is deleted or in a further scene."""
        path, id = [], node
        while id not in self._containers:
            path.append(id)
            # This also ends a cycle, which an unanswered edit can make for a moment.
            self._containers[id] = MAIN_SCENE
            kind = self.get(id, "kind") if self.is_live(id) else None
            if kind != "node":
                self._containers[id] = id if kind == "prefab" else None
            elif parent := self.text(id, "parent"):
                id = parent
        self._containers.update(dict.fromkeys(path, self._containers[id]))
        return self._containers[id]


def _inherited(changes: Changes, id: str) -> set[str]:
    return {field.partition(".")[0] for field in changes.get("from", {}).get(id, {})}
