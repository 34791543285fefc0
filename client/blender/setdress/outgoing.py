"""From the artist's changes to edits."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

from .blocks import transform
from .blocks.adapter import is_valid
from .fields import DELETED, GENERATED_BY, Fields, Upload, differing, for_command, is_finite, put, same
from .history import Direction, FieldValue
from .level import Level
from .messages import Command
from .mirror import Binding, Mirror
from .placement import Pin, lineage

PRESENT, ABSENT = FieldValue(None, None), FieldValue(True, True)
# A duplicate is the artist's own.
NOT_COPIED = ("kind", DELETED, GENERATED_BY, "library", "orphaned", "copied_from")


@dataclass(eq=False)
class Edit:
    # The revision that the scene showed when the artist made it.
    base: int
    label: str = ""
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    commands: list[Command] = field(default_factory=list)
    uploads: list[Upload] = field(default_factory=list)
    # For each node that it deletes, the children that went with it or were cut loose.
    children: dict[str, list[str]] = field(default_factory=dict)
    history: int | None = None

    @property
    def objects(self) -> Iterator[str]:
        return (command["id"] for command in self.commands)

    def update(self, binding: Binding, values: Fields, expected: Fields) -> None:
        if not values.keys().isdisjoint(transform.FIELDS):
            # It says what space the numbers are in.
            expected = {"parent": binding.seen.get("parent")} | expected
        if values:
            new, old = for_command(values), for_command(expected)
            self.commands.append({"op": "update", "id": binding.id, "set": new, "expect": old})
        for name, value in values.items():
            self.write(binding, name, value)

    def write(self, binding: Binding, name: str, value: object) -> None:
        put(binding.seen, name, value)
        binding.pending[name] = self.id


class Outgoing:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        # Readings that differ from the mirror and are not yet in an edit. None is of something gone.
        self.changed: dict[Binding, Fields | None] = {}
        self.changed_at = 0.0
        self._unchecked: list[Binding] = []
        # What changed while it was open, as in Sculpt Mode. Blender does not always report its closing.
        self._open: set[Binding] = set()

    def compare(self, binding: Binding, deep: bool) -> None:
        if DELETED in binding.behind:
            return
        reading, previous = None, self.changed.get(binding)
        if binding.is_present:
            reading = self.mirror.read(binding, deep, previous)
            if deep and binding.adapter.blob_field and binding.adapter.is_busy(binding.block):
                self._open.add(binding)
            names = differing(reading, binding.shown)
            for name in [name for name in names if not is_finite(reading.get(name))]:
                self.mirror.note(binding, f"its {name} is not shared: it is not a finite number")
                put(reading, name, binding.shown.get(name))
                names.remove(name)
            differs = bool(names) or binding.is_deleted
            if binding.is_new:
                differs = not self.mirror.is_read_only
        else:
            # The rescan finds its children, which have lost their parent.
            self.mirror.needs_rescan |= binding.container is not None
            self.mirror.notes.pop(binding, None)
            differs = not binding.is_deleted
        # Purging an asset from this file takes nothing from the level. Only undoing its making does.
        is_asset_event = binding.adapter.kind != "node" and (reading is None or binding.is_deleted)
        if not differs or (is_asset_event and not self.mirror.is_undoing and not binding.is_new):
            self.changed.pop(binding, None)
        elif binding not in self.changed or reading != previous:
            self.changed[binding], self.changed_at = reading, time.monotonic()

    def compare_dirty(self) -> None:
        mirror = self.mirror
        for binding in [it for it in self._open if not (it.is_present and it.adapter.is_busy(it.block))]:
            self._open.remove(binding)
            mirror.mark_dirty(binding, deep=True)
        while mirror.needs_rescan or mirror.dirty:
            if mirror.needs_rescan:
                mirror.rescan()
            dirty, mirror.dirty = mirror.dirty, {}
            for binding, deep in dirty.items():
                self.compare(binding, deep)

    def compare_next(self, seconds: float) -> None:
        """Looks at the next few, for what Blender does not report, such as a property that a script set."""
        deadline = time.perf_counter() + seconds
        self._unchecked = self._unchecked or list(self.mirror.bindings.values())
        while self._unchecked and time.perf_counter() < deadline:
            binding = self._unchecked.pop()
            if binding.is_present:
                self.compare(binding, deep=False)
            elif binding.container is not None:
                self.mirror.needs_rescan = True

    def open_meshes(self) -> set[Binding]:
        meshes = (it for it in self.mirror.bindings.values() if it.adapter.kind == "mesh")
        return {mesh for mesh in meshes if mesh.is_present and mesh.adapter.is_busy(mesh.block)}

    def discard(self) -> list[Binding]:
        """Makes no edit of the changes, and gives the bindings that are now behind the level."""
        changed, self.changed = self.changed, {}
        for binding, reading in changed.items():
            if reading is None or binding.is_deleted:
                binding.behind.add(DELETED)
            else:
                binding.behind |= differing(reading, binding.shown)
                binding.shown = reading
        return [binding for binding in changed if binding.behind]

    def commit(self, edit: Edit, level: Level, direction: Direction | None) -> list[Binding]:
        """Adds the changes to an edit. Gives the bindings in which an undo took back someone else's work."""
        for binding in [it for it, reading in self.changed.items() if reading and not is_valid(it.block)]:
            self.mirror.mark_dirty(binding)
        self.compare_dirty()
        changed, self.changed = self.changed, {}
        clock = self.mirror.snapshot_clock()
        unknown = [it for it in self.mirror.bindings.values() if it.arrived > clock] if direction else []
        pins = self._pins([*changed, *unknown], direction) if direction else {}
        edit.children = self._children_of_deleted(changed)
        for binding in unknown:
            changed.pop(binding, None)
            if direction == Direction.UNDO:
                self._undo_all_writes(edit, binding)
            if not binding.is_deleted:
                binding.behind.add(DELETED)
        # Duplicates copy their originals as those were.
        for binding, reading in sorted(changed.items(), key=lambda item: not item[0].is_new):
            if binding.is_new:
                self._add(edit, binding, reading, level)
            elif binding.is_deleted == (reading is None) or self._may_delete_or_restore(binding, direction):
                if reading is not None:
                    self._update(edit, binding, reading, direction)
                else:
                    self._delete(edit, binding)
        self._keep_in_place(edit, pins)
        return [binding for binding in (*changed, *unknown) if binding.behind]

    def _children_of_deleted(self, changed: dict[Binding, Fields | None]) -> dict[str, list[str]]:
        deleted = {binding.id for binding, reading in changed.items() if reading is None}
        children: dict[str, list[str]] = {}
        for binding, reading in changed.items():
            parent = binding.seen.get("parent")
            if parent in deleted and (reading is None or reading.get("parent") in (None, binding.container)):
                children.setdefault(parent, []).append(binding.id)
        return children

    def _pins(self, bindings: list[Binding], direction: Direction) -> dict[str, Pin]:
        """For the nodes whose parenting this undo or redo may be of."""
        steps = ((binding, binding.history.next_step("parent", direction)) for binding in bindings)
        return {binding.id: Pin(self.mirror, binding, step) for binding, step in steps if step}

    def _keep_in_place(self, edit: Edit, pins: dict[str, Pin]) -> None:
        """Taking back a parenting must not take back a colleague's later move, of the node or its parent."""
        bindings = self.mirror.bindings
        commands = [it for it in edit.commands if it["id"] in pins and "parent" in it.get("set", ())]
        for command in sorted(commands, key=lambda it: len(lineage(self.mirror, bindings[it["id"]]))):
            binding, pin = bindings[command["id"]], pins[command["id"]]
            if values := pin.transform():
                command["set"] |= values
                command["expect"] |= pin.fields
                for name, value in values.items():
                    edit.write(binding, name, value)
                    binding.behind.add(name)
                    binding.history.forget(name)

    def _undo_all_writes(self, edit: Edit, binding: Binding) -> None:
        """Blender has gone back to before this arrived, and so to before all that the artist did to it."""
        names = binding.history.written()
        if binding.is_deleted and DELETED not in names:
            return
        values = {name: binding.history.rewind(name) for name in names}
        expected = {name: binding.seen.get(name) for name in names if name != DELETED}
        edit.update(binding, {name: value.seen for name, value in values.items() if value}, expected)

    def _may_delete_or_restore(self, binding: Binding, direction: Direction | None) -> bool:
        before, after = (ABSENT, PRESENT) if binding.is_deleted else (PRESENT, ABSENT)
        if direction is None:
            binding.history.record(DELETED, before, after)
        elif binding.history.find(DELETED, after.shown, direction) is None:
            binding.behind.add(DELETED)
            return False
        return True

    def _value(self, edit: Edit, binding: Binding, name: str, reading: Fields) -> object:
        if name != binding.adapter.blob_field or name not in reading:
            return reading.get(name)
        value = binding.adapter.encode(binding.block, self.mirror)
        edit.uploads += value if isinstance(value, list) else [value]
        return value

    def _add(self, edit: Edit, binding: Binding, reading: Fields | None, level: Level) -> None:
        if reading is None:
            self.mirror.drop(binding)
            return
        values: Fields = {}
        names = set(reading)
        # A duplicate has all that Blender does not show too, such as components, and needs no upload.
        original = self.mirror.originals.pop(binding, None)
        if original is not None and not original.is_new:
            names = differing(reading, original.shown) | (original.behind & names)
            values = {name: it for name, it in original.seen.items() if name not in NOT_COPIED}
            # The server would hold the whole copy for one of these.
            values = {name: it for name, it in values.items() if not level.is_dead_reference(it)}
        for name in names:
            put(values, name, self._value(edit, binding, name, reading))
        edit.commands.append(
            {"op": "add", "id": binding.id, "kind": binding.adapter.kind, "set": for_command(values)}
        )
        for name, value in (values | {"kind": binding.adapter.kind, DELETED: None}).items():
            edit.write(binding, name, value)
        binding.shown = reading
        binding.history.record(DELETED, ABSENT, PRESENT)

    def _delete(self, edit: Edit, binding: Binding) -> None:
        edit.commands.append({"op": "delete", "id": binding.id})
        edit.write(binding, DELETED, True)

    def _update(self, edit: Edit, binding: Binding, reading: Fields, direction: Direction | None) -> None:
        values: Fields = {DELETED: None} if binding.is_deleted else {}
        expected: Fields = {}
        for name in sorted(differing(reading, binding.shown)):
            # The artist has not seen a value that is still on its way into Blender.
            seen = None if name in binding.behind else binding.seen.get(name)
            before = FieldValue(binding.shown.get(name), seen)
            after = self._outcome(edit, binding, name, reading, before, direction)
            if after is None or not same(name, after.shown, reading.get(name)):
                binding.behind.add(name)
            else:
                binding.behind.discard(name)
            if after is not None:
                values[name], expected[name] = after.seen, before.seen
        binding.shown = reading
        if binding.problem and not values.keys().isdisjoint(("visible", *transform.FIELDS)):
            # What a constraint or a collection kept from showing is overwritten.
            binding.problem = ""
            self.mirror.mark_dirty(binding)
        edit.update(binding, values, expected)

    def _outcome(
        self,
        edit: Edit,
        binding: Binding,
        name: str,
        reading: Fields,
        before: FieldValue,
        direction: Direction | None,
    ) -> FieldValue | None:
        """What a field that has changed in Blender is to become in the level. None leaves it alone."""
        history = binding.history
        if direction is not None:
            if value := history.find(name, reading.get(name), direction):
                return value
            if not history.is_artists_alone(name, binding.made_here):
                return history.rewind(name) if direction == Direction.UNDO else None
        after = FieldValue(reading.get(name), self._value(edit, binding, name, reading))
        if direction is None:
            history.record(name, before, after)
        return after
