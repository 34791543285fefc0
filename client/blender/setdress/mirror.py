"""Which data-block is which object, and how each looked when the two last agreed.

Identity is Blender's `session_uid`, which outlives undo and which a duplicate does not copy. The id
that is stamped on a data-block serves only across a save, and to tell what a duplicate came from.
"""

import uuid
from dataclasses import dataclass, field

import bpy
from bpy.types import ID, Object, Scene

from .blocks import ADAPTERS, NODES, PLACEMENTS, materials, prefabs, properties
from .blocks.adapter import MAIN_SCENE, WORLD_MARK, Adapter, Block, Reading, is_valid
from .blocks.layers import Layers
from .fields import DELETED, LEVEL, Fields
from .generated.result import Result
from .history import History
from .messages import Declaration

CLOCK = properties.PRIVATE + "clock"
# Those of a node that decide where a terrain shows.
WORLD_FIELDS = ("terrain", "parent", "visible", DELETED)


@dataclass(slots=True, eq=False)
class Binding:
    id: str
    adapter: Adapter
    block: Block | None = None
    key: int = 0
    # For a node: the prefab that its object is in, or `MAIN_SCENE`. None while it is in neither.
    container: str | None = None
    # The last reading. What differs from it now is the artist's doing.
    shown: Fields = field(default_factory=dict)
    # The level's values that `shown` stands for, which is what an edit expects.
    seen: Fields = field(default_factory=dict)
    # The unanswered edit that last wrote each field.
    pending: dict[str, str] = field(default_factory=dict)
    # Fields in which the data-block does not show `seen`.
    behind: set[str] = field(default_factory=set)
    made_here: bool = False
    # The mirror's clock when it arrived from the level. A snapshot with an earlier one knows nothing of it.
    arrived: int = 0
    # Why the last write failed.
    problem: str = ""
    # The artist's collections that its object was in when a colleague deleted it.
    collections: tuple[str, ...] = ()
    history: History = field(default_factory=History)

    @property
    def is_new(self) -> bool:
        return self.made_here and not self.seen

    @property
    def is_deleted(self) -> bool:
        return DELETED in self.seen

    @property
    def is_present(self) -> bool:
        return is_valid(self.block) and (self.container is not None or self.adapter.kind != "node")


def key_of(block: ID, adapter: Adapter) -> int:
    """A collection can be both a prefab and its placement."""
    return int(-block.session_uid if adapter is PLACEMENTS else block.session_uid)


class Mirror:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.bindings: dict[str, Binding] = {}
        # Old keys stay, since an undo can bring their data-blocks back.
        self.by_key: dict[int, Binding] = {}
        self.prefabs: list[Binding] = []
        # What to look at, and whether deeply.
        self.dirty: dict[Binding, bool] = {}
        self.needs_rescan = True
        # Whether terrain and scatter may no longer fit the nodes and assets.
        self.needs_world_update = True
        # The `WORLD_MARK` of each object that has one, by its name.
        self.world_marks: dict[str, str] = {}
        self.is_undoing = False
        self.is_read_only = False
        self._clock = self.snapshot_clock()
        # What each data-block has that cannot be shared, by its name.
        self.notes: dict[Binding, tuple[str, list[str]]] = {}
        # The object that each new data-block is a duplicate of.
        self.originals: dict[Binding, Binding] = {}
        self.layers = Layers(materials.layer_use)
        self.component_types: dict[str, dict[str, Declaration]] = {}
        # By node: what was sent of each generated object. Then which node each output is of.
        self.results: dict[str, Result] = {}
        self.output_owners: dict[str, str] = {}
        # Those to evaluate, in order.
        self.stale_results: dict[Binding, None] = {}
        self.has_constraints = False
        self.disabled: set[int] = set()
        self.disabled_parents: set[int] = set()
        self._shown_collections: set[int] = set()
        self.attach(self.add(LEVEL, ADAPTERS["level"]), scene)

    def advance_clock(self) -> int:
        """The clock is kept in the scene, so that an undo shows how far back it has gone."""
        self._clock = self.scene[CLOCK] = self._clock + 1
        return self._clock

    def snapshot_clock(self) -> int:
        clock = self.scene.get(CLOCK)
        return clock if isinstance(clock, int) else 0

    def add(self, id: str, adapter: Adapter) -> Binding:
        binding = self.bindings[id] = Binding(id, adapter)
        if adapter.kind == "prefab":
            self.prefabs.append(binding)
        return binding

    def drop(self, binding: Binding) -> None:
        """Forgets a binding. Its data-block, if it is still in use, becomes a new object."""
        del self.bindings[binding.id]
        self.by_key.pop(binding.key, None)
        for table in (self.dirty, self.notes, self.originals, self.stale_results):
            table.pop(binding, None)
        binding.block = None

    def attach(self, binding: Binding, block: ID) -> None:
        binding.block, binding.key = block, key_of(block, binding.adapter)
        self.by_key[binding.key] = binding
        if binding.adapter is not PLACEMENTS and block.library is None and binding.id != LEVEL:
            block[properties.STAMP] = binding.id

    def release(self, binding: Binding) -> None:
        """Leaves a data-block to the artist. The level's object is to get a new one."""
        block: Block = binding.block
        block.pop(properties.STAMP, None)
        del self.by_key[binding.key]
        binding.block = None
        binding.behind.add(DELETED)

    def mark_dirty(self, binding: Binding, deep: bool = False) -> None:
        self.dirty[binding] = deep or self.dirty.get(binding, False)

    def mark_all_dirty(self, deep: bool) -> None:
        self.needs_rescan = True
        for binding in self.bindings.values():
            self.mark_dirty(binding, deep)
        if deep:
            self._mark_all_results_stale()

    def mark_result_stale(self, binding: Binding) -> None:
        if not self.is_read_only:
            self.stale_results[binding] = None

    def _mark_all_results_stale(self) -> None:
        for id, result in self.results.items():
            if id in self.bindings and result.content is not None:
                self.mark_result_stale(self.bindings[id])

    def look_again(self, block: ID, deep: bool) -> None:
        if binding := self.by_key.get(block.session_uid):
            self.mark_dirty(binding, deep)

    def look_again_at(self, kind: str, deep: bool) -> None:
        if kind == "mesh":
            self._mark_all_results_stale()
        for binding in self.bindings.values():
            if binding.adapter.kind == kind:
                self.mark_dirty(binding, deep)

    def result_of(self, block: Object, is_generated: bool) -> Result | None:
        binding = self.by_key[block.session_uid]
        result = self.results.get(binding.id)
        has_result = result is not None and result.content is not None
        if is_generated != has_result or (has_result and result and result.name != block.name):
            self.mark_result_stale(binding)
        return result

    def notice_written(self, binding: Binding, fields: set[str]) -> None:
        """Moving a prop leaves the world alone, unless the prop is in a prefab, which may be scattered."""
        self.needs_world_update |= binding.container != MAIN_SCENE or not fields.isdisjoint(WORLD_FIELDS)
        self.needs_rescan |= bool(self.disabled) and not fields.isdisjoint(("parent", "visible"))

    def _share(self, block: ID, adapter: Adapter) -> Binding:
        binding = self.add(str(uuid.uuid4()), adapter)
        binding.made_here = True
        stamp = block.get(properties.STAMP)
        original = self.bindings.get(stamp) if isinstance(stamp, str) else None
        if original is not None and original.adapter is adapter:
            self.originals[binding] = original
        self.attach(binding, block)
        self.mark_dirty(binding, deep=True)
        self.needs_rescan |= adapter.kind == "prefab"
        return binding

    def id_of(self, block: ID, kind: str) -> str:
        binding = self.by_key.get(block.session_uid)
        if binding is None or (binding.is_deleted and kind != "node" and not self.is_undoing):
            binding = self._share(block, ADAPTERS[kind])
        return binding.id

    def container_of(self, block: ID) -> str | None:
        binding = self.by_key.get(block.session_uid)
        return None if binding is None else binding.container

    def collection_of(self, container: str) -> Block:
        return self.scene.collection if container == MAIN_SCENE else self.bindings[container].block

    def seen(self, block: ID) -> Fields:
        return self.by_key[block.session_uid].seen

    def block_of(self, id: object) -> Block | None:
        binding = self.bindings.get(id) if isinstance(id, str) else None
        return binding.block if binding is not None and binding.is_present else None

    def used_only_by(self, id: object, user: ID) -> Block | None:
        others = (it for it in self.bindings.values() if it.key != user.session_uid and not it.is_deleted)
        return None if any(id in it.shown.values() for it in others) else self.block_of(id)

    def read(self, binding: Binding, deep: bool, previous: Fields | None = None) -> Fields:
        block: Block = binding.block
        reading = Reading(block, self, binding.shown if previous is None else previous, binding.seen, deep)
        binding.adapter.read(block, reading)
        if binding.adapter is not PLACEMENTS:
            properties.read(block, reading)
        if binding.adapter.shares_name:
            reading.fields["name"] = block.name
        if block.library is not None:
            reading.notes.append("it is linked from a library, so colleagues' changes to it are not shown")
        if binding.problem:
            reading.notes.append(binding.problem)
        if self.is_read_only and binding.is_new:
            reading.notes.append("it is not shared, since your role may not edit")
        if reading.notes:
            self.notes[binding] = block.name, reading.notes
        else:
            self.notes.pop(binding, None)
        return reading.fields

    def note(self, binding: Binding, text: str) -> None:
        """Adds to what the last reading said."""
        block: Block = binding.block
        self.notes.setdefault(binding, (block.name, []))[1].append(text)

    def check_collections(self) -> None:
        """Blender reports the excluding of a collection just as it does a change of selection."""
        self.needs_rescan |= prefabs.shown_collections(self.scene).keys() != self._shown_collections

    def _placed(self) -> dict[int, tuple[Block, str]]:
        """All that is a node now, with its container."""
        placed = {block.session_uid: (block, MAIN_SCENE) for block in self.scene.objects}
        live = [it for it in self.prefabs if it.is_present and not it.is_deleted]
        # An object in nested collections belongs to the one that it is directly in.
        for members in ("all_objects", "objects"):
            for prefab in live:
                placed |= {it.session_uid: (it, prefab.id) for it in getattr(prefab.block, members)}
        shown = prefabs.shown_collections(self.scene)
        self._shown_collections = set(shown)
        self._find_disabled(placed, shown, live)
        own = (it for it in live if it.made_here and it.key in shown)
        return placed | {-prefab.key: (prefab.block, MAIN_SCENE) for prefab in own}

    def _find_disabled(
        self, placed: dict[int, tuple[Block, str]], shown: dict[int, Block], live: list[Binding]
    ) -> None:
        disabled = set()
        for collection in self.scene.collection.children_recursive:
            if collection.session_uid not in shown:
                keys = (it.session_uid for it in collection.objects)
                disabled |= {key for key in keys if placed[key][1] == MAIN_SCENE}
        for collection in shown.values() if disabled else ():
            disabled -= {it.session_uid for it in collection.objects}
        for prefab in live:
            root: Block = prefab.block
            if root.children or root.hide_viewport or root.hide_render:
                keys = (it.session_uid for it in set(root.all_objects) - set(prefabs.enabled_objects(root)))
                disabled |= {key for key in keys if placed[key][1] == prefab.id}
        parents = set()
        for key, (block, _) in placed.items() if disabled else ():
            if key not in disabled and not (block.hide_viewport or block.hide_render):
                while (block := block.parent) and block.session_uid in disabled:
                    parents.add(block.session_uid)
        for key in (disabled ^ self.disabled) | (parents ^ self.disabled_parents):
            if binding := self.by_key.get(key):
                self.mark_dirty(binding)
        self.disabled, self.disabled_parents = disabled, parents

    def rescan(self) -> None:
        """Finds what has been added, deleted, hidden or moved between collections. Blender reports none."""
        self.needs_rescan, self.needs_world_update, self.world_marks = False, True, {}
        placed, moved = self._placed(), set()
        for key, (block, container) in placed.items():
            binding = self.by_key.get(key)
            if binding is None and WORLD_MARK in block:
                self.world_marks[block.name] = str(block[WORLD_MARK])
                continue
            if binding is None or (
                not self.is_undoing
                and (binding.key != key or (binding.is_deleted and binding.container is None))
            ):
                binding = self._share(block, NODES if key > 0 else PLACEMENTS)
            elif binding.key != key:
                self.attach(binding, block)
            if binding.container != container:
                binding.container = container
                moved.add(binding.id)
            elif key < 0 or block.hide_viewport or "visible" in binding.shown:
                self.mark_dirty(binding)
        for binding in self.bindings.values():
            if binding.container is not None and binding.key not in placed:
                binding.container = None
                moved.add(binding.id)
        for binding in self.bindings.values() if moved else ():
            if binding.id in moved or binding.shown.get("parent") in moved:
                self.mark_dirty(binding)

    def refresh_references(self) -> bool:
        """Takes new references, since undo has killed the old ones. Says whether the scene is still there."""
        for binding in self.bindings.values():
            binding.block = None
        for adapter in (*ADAPTERS.values(), PLACEMENTS):
            for block in getattr(bpy.data, adapter.store):
                found = self.by_key.get(key := key_of(block, adapter))
                if found is not None and (found.block is None or key == found.key):
                    found.block, found.key = block, key
        for binding in self.bindings.values():
            # The snapshot may be from before it was stamped.
            if binding.block is not None and binding.block.get(properties.STAMP) != binding.id:
                self.attach(binding, binding.block)
        scene: Block = self.bindings[LEVEL].block
        self.scene = scene
        return scene is not None
