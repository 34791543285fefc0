"""From the level to Blender."""

import gc
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bpy.types import Object, Scene
from mathutils import Vector

from .blocks import ADAPTERS, NODES, PLACEMENTS, constraints, nodes, prefabs, properties, shapes, transform
from .blocks.adapter import MAIN_SCENE, Adapter, Block, NotShownError, context, is_valid
from .blocks.layers import Layers
from .blocks.removal import remove_objects
from .downloads import Downloads
from .fields import DELETED, EXTRAS, LEVEL, Blob, Fields, differing, typed
from .level import Level
from .mirror import Binding, Mirror
from .outgoing import Outgoing
from .visibility import Visibility

log = logging.getLogger(__name__)
RANKS = {kind: rank for rank, kind in enumerate(ADAPTERS)}

# Writing these changes no pointer between data-blocks.
PLAIN_FIELDS = {"name", "visible", *transform.FIELDS}


def _name(target: Fields) -> str:
    return typed(target).get("name", "").replace("\0", " ") or typed(target)["kind"].title()


def _awaits_placing(binding: Binding, by_others: set[str]) -> bool:
    """One side's transform means nothing under the other's parent, until the server has merged the two."""
    mine, theirs = nodes.PLACE.intersection(binding.pending), nodes.PLACE & by_others
    return bool(mine and theirs and "parent" in mine | theirs)


@contextmanager
def _without_gc() -> Iterator[None]:
    """A large level makes many lasting objects, which the collector would walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Incoming:
    """A change waits while the artist has its data-block open, or has a change to it that is not yet sent."""

    def __init__(self, mirror: Mirror, outgoing: Outgoing) -> None:
        self.mirror, self.outgoing = mirror, outgoing
        self.level = Level(mirror.bindings)
        self.downloads = Downloads()
        self.visibility = Visibility(mirror)
        # The objects that may differ from their data-blocks.
        self.stale: set[str] = set()
        # Those that came and went. What refers to them has not changed, and yet shows differently.
        self._assets: set[str] = set()
        self._is_dragging = False
        self._has_nodes = False
        # Whether the last round ran out of time.
        self.has_backlog = False
        # Whether any pointer between data-blocks has been changed. See `undo`.
        self.has_relinked = False
        # Whether an object has gone into or out of a prefab, and so away from what its modifiers use.
        self.has_displaced = False

    @property
    def scene(self) -> Scene:
        return self.mirror.scene

    @property
    def layers(self) -> Layers:
        return self.mirror.layers

    def has_work(self) -> bool:
        self.stale.update(self.downloads.arrived())
        if self._is_loading_meshes():
            return any(self.level.get(id, "kind") != "node" for id in self.stale)
        return bool(self.stale) or self.visibility.is_stale

    def _is_loading_meshes(self) -> bool:
        """The first nodes wait for their meshes, or else Blender evaluates them all again as each comes."""
        if self._has_nodes or self.downloads.problem:
            return False
        return any(self.level.get(id, "kind") == "mesh" for id in self.downloads.waiting)

    def apply(self, seconds: float = math.inf, is_dragging: bool = False) -> None:
        """Writes what is stale, for as long as it may."""
        self.has_backlog = False
        if self.stale:
            self._is_dragging = is_dragging
            self.level.forget_containers()
            with _without_gc():
                self._write_stale(time.perf_counter() + seconds)
            self._rewrite_users()
        if not self.stale:
            self.downloads.release()
            self.visibility.update()

    def bring_back(self, ids: set[str]) -> None:
        """For nodes whose delete did not land. What arrived below them meanwhile had nowhere to show."""
        for id, resolved in self.level.objects.items():
            binding = self.mirror.bindings.get(id)
            if binding and binding.is_present and resolved.get("parent") in ids:
                binding.behind.add("parent")
                self.stale.add(id)
            elif resolved["kind"] == "node" and not (binding and binding.is_present):
                self.stale.add(id)

    def show_anew(self, binding: Binding) -> None:
        """Gives a node a new object. The old one stays in the file."""
        self.level.forget_containers()
        target, container = self.level.fields(binding.id), binding.container
        binding.seen = target
        self._replace_object(binding, target, container)
        binding.behind = set(target)
        binding.shown = self.mirror.read(binding, deep=False)
        self.stale.add(binding.id)

    def _write_stale(self, deadline: float) -> None:
        level, gone = self.level, []
        # Blender keeps its lists sorted by name, and appending is far quicker than inserting.
        queue = sorted(
            (RANKS.get(level.text(id, "kind"), -1), level.text(id, "name"), id) for id in self.stale
        )
        for rank, _, id in queue:
            if id not in self.stale:
                continue
            if rank == RANKS["node"] and not self._has_nodes:
                if self._is_loading_meshes():
                    return
                self._has_nodes = True
            if self._is_unused_output(id):
                self.stale.discard(id)
            elif rank >= 0 and self._is_shown(id):
                self._update(id)
            elif (binding := self.mirror.bindings.get(id)) and not binding.is_new:
                gone.append(binding)
            else:
                self.stale.discard(id)
            if time.perf_counter() > deadline:
                self.has_backlog = True
                return
        self._remove(gone)

    def _is_unused_output(self, id: str) -> bool:
        """The artist has the source of a result, which needs data-blocks only if another node shows it."""
        owners, bindings = self.mirror.output_owners, self.mirror.bindings
        if not owners or id in bindings:
            return False
        asset = self.level.container(id) if self.level.get(id, "kind") == "node" else id
        return (id in owners or asset in owners) and asset not in bindings

    def _is_shown(self, id: str) -> bool:
        level, bindings = self.level, self.mirror.bindings
        if level.get(id, "kind") != "node":
            return level.is_live(id)
        container = level.container(id)
        prefab = bindings.get(container) if container else None
        # Nothing can be added to a collection that is linked from a library.
        if prefab and prefab.is_present and self.mirror.collection_of(prefab.id).library:
            return id in bindings and bindings[id].is_present
        return container is not None

    # What adapters may ask.

    def blob(self, hash: Blob) -> bytes:
        return self.downloads.get(hash)

    def fields(self, id: str | None) -> Fields:
        return self.level.fields(id) if id and self.level.is_live(id) else {}

    def block(self, id: str | None) -> Block | None:
        if id is None:
            return None
        binding = self.mirror.bindings.get(id)
        is_ready = binding is not None and binding.is_present and not binding.is_deleted
        if binding and is_ready and id not in self.stale:
            return None if binding.adapter is PLACEMENTS else binding.block
        if not self._is_shown(id):
            return None
        if not is_ready:
            if self.level.get(id, "kind") != "node":
                self._update(id)
            elif binding is None or DELETED in binding.behind or binding.is_deleted:
                # Only made, not written, since a chain of parents can be too long to recurse along.
                binding = self._ensure_block(id, self.level.fields(id))
                binding.shown = self.mirror.read(binding, deep=False)
                self.stale.add(id)
        binding = self.mirror.bindings.get(id)
        return binding.block if binding and binding.is_present and binding.adapter is not PLACEMENTS else None

    def detach(self, block: Object) -> None:
        block.parent = None
        if binding := self.mirror.by_key.get(block.session_uid):
            binding.shown = self.mirror.read(binding, deep=False)
            binding.behind.add("parent")
            self.stale.add(binding.id)

    # Writing one object.

    def _must_wait(self, binding: Binding, changed: set[str]) -> bool:
        adapter, block = binding.adapter, binding.block
        if binding.is_present:
            reshapes = adapter is not NODES or DELETED in changed or not changed.isdisjoint(nodes.CONTENT)
            if reshapes and adapter.is_busy(block):
                return True
            # Blender's move tool holds pointers to what it moves and snaps to.
            if self._is_dragging and (reshapes or block in context().view_layer.objects.selected[:]):
                return True
        self.outgoing.compare(binding, deep=adapter.blob_field in changed)
        return binding in self.outgoing.changed

    def _update(self, id: str) -> None:
        target, binding = self.level.fields(id), self.mirror.bindings.get(id)
        container = self.level.container(id) if target["kind"] == "node" else None
        by_others = differing(binding.seen, target) if binding else set(target)
        if binding is not None:
            if not (by_others or binding.behind) and binding.container == container and binding.is_present:
                binding.seen = target
                self.stale.discard(id)
                return
            if _awaits_placing(binding, by_others) or self._must_wait(binding, by_others | binding.behind):
                return
        self.stale.discard(id)
        if binding is None or not binding.is_present or binding.is_deleted:
            binding = self._ensure_block(id, target)
        self._record_colleagues_writes(binding, target, by_others)
        changed = (by_others | binding.behind) - {DELETED}
        binding.seen, binding.behind = target, set()
        blob_field = binding.adapter.blob_field
        if blob_field in changed and not self.downloads.have(id, binding.adapter.blobs(target)):
            changed.remove(blob_field)
            binding.behind.add(blob_field)
        content = changed & nodes.CONTENT
        if content and "shape" in target and not self.downloads.have(id, [shapes.path(target)]):
            changed -= content
            binding.behind |= content
        self._write(binding, target, changed, container)

    def _write(self, binding: Binding, target: Fields, changed: set[str], container: str | None) -> None:
        adapter, binding.problem = binding.adapter, ""
        self.has_relinked |= any(name not in PLAIN_FIELDS and not name.startswith(EXTRAS) for name in changed)
        try:
            if adapter is NODES:
                changed |= self._prepare_object(binding, target, changed, container)
            block: Block = binding.block
            if block.library is None and adapter is not PLACEMENTS:
                if "name" in changed and "kind" not in changed and adapter.shares_name:
                    block.name = _name(target)
                properties.write(block, target, changed)
                adapter.write(block, target, changed, self)
                binding.behind |= adapter.unshown(block)
        except NotShownError as error:
            binding.problem = f"it is not shown as it is in the level: {error}"
        except Exception as error:
            # One object that Blender will not take must not stop the rest, nor look like an edit.
            log.exception("cannot show %s", binding.id)
            binding.problem = f"it is not shown as it is in the level: {error}"
        # A mesh's slots decide which of its layers are read.
        deep = adapter.kind == "mesh" or "kind" in changed or adapter.blob_field in changed
        old, binding.shown, block = binding.shown, self.mirror.read(binding, deep), binding.block
        if adapter is NODES and "parent" not in changed and constraints.has_any(block):
            # What follows from a colleague's move, as when a camera turns to its target, is to be sent.
            binding.shown |= {name: old[name] for name in transform.FIELDS if name in old.keys() - changed}
            self.mirror.mark_dirty(binding)
        if "visible" in changed and "visible" in binding.shown and target.get("visible") is not False:
            binding.problem = "a colleague has shown it, but here it is in a disabled or excluded collection"
            self.mirror.note(binding, binding.problem)
        self.visibility.notice(changed)
        self.mirror.notice_written(binding, changed)

    def _record_colleagues_writes(self, binding: Binding, target: Fields, fields: set[str]) -> None:
        """Takes from the artist's undo what a colleague has written, and the making of all that it needs."""
        bindings = self.mirror.bindings
        if "kind" not in fields:
            for field in fields:
                if binding.history.forget(field) and field == "parent":
                    # The transforms that went with the artist's parents would be in the wrong space.
                    for name in transform.FIELDS:
                        binding.history.forget(name)
        needed = (
            [it for it in (binding.id, *map(target.get, fields)) if isinstance(it, str)] if fields else []
        )
        while needed:
            used = bindings.get(needed.pop())
            if used and (used.made_here or used is binding) and used.history.forget(DELETED):
                needed += [it for it in used.seen.values() if isinstance(it, str)]

    def _ensure_block(self, id: str, target: Fields) -> Binding:
        """Gives an object a data-block: the one that was set aside, if there is one."""
        adapter = ADAPTERS[typed(target)["kind"]]
        binding = self.mirror.bindings.get(id) or self.mirror.add(id, adapter)
        if adapter.kind == "prefab" and id in self.mirror.output_owners:
            self.stale.update(it for it in self.level.objects if self.level.container(it) == id)
        if binding.is_deleted and adapter is not NODES:
            self._assets.add(id)
        if binding.adapter is not adapter or not is_valid(binding.block):
            binding.adapter, binding.history.is_recreated = adapter, bool(binding.seen)
            self._create(binding, adapter, target)
            if adapter.kind == "prefab" and self.mirror.results:
                self._centre_on_root(binding)
        elif adapter is NODES:
            block: Block = binding.block
            block.use_fake_user = False
            binding.behind |= {"parent", *nodes.CONTENT}
            if not self._last_collections(binding):
                binding.behind.add("visible")
        binding.seen.pop(DELETED, None)
        binding.behind.discard(DELETED)
        if adapter is NODES:
            self._link(binding, self.level.container(id))
        return binding

    def _create(self, binding: Binding, adapter: Adapter, target: Fields) -> None:
        self.mirror.attach(binding, adapter.create(_name(target), target, self))
        binding.shown, binding.behind, binding.container = {}, set(target), None
        self.has_relinked = True
        if not binding.arrived and not binding.made_here:
            binding.arrived = self.mirror.advance_clock()

    def _centre_on_root(self, prefab: Binding) -> None:
        """Lets the object that a prefab is made of stay where it is, beside what its modifiers use."""
        collection: Block = prefab.block
        for id in self.stale:
            if self.level.get(id, "parent") == prefab.id and (root := self.mirror.block_of(id)):
                place = transform.parts(self.level.fields(id))[0]
                collection.instance_offset = root.matrix_world.translation - Vector(place)

    def _last_collections(self, binding: Binding) -> list[Block]:
        if not binding.collections:
            return []
        return [it for it in self.scene.collection.children_recursive if it.name in binding.collections]

    def _link(self, binding: Binding, container: str | None) -> None:
        block: Block = binding.block
        if container is None or binding.container == container:
            return
        collection = self.block(container) if container else self.scene.collection
        if collection is None:
            raise RuntimeError("its prefab is not in this file")
        if binding.container is not None:
            for old in block.users_collection:
                old.objects.unlink(block)
            self.has_displaced = True
        own = [] if container else self._last_collections(binding)
        for holder in own or [collection]:
            holder.objects.link(block)
        if own:
            self.mirror.needs_rescan = True
            if not any(it.session_uid in prefabs.shown_collections(self.scene) for it in own):
                # Its collection hides it, as it did before.
                self.mirror.disabled.add(block.session_uid)
        binding.collections = ()
        binding.container, self.has_relinked = container, True

    def _prepare_object(
        self, binding: Binding, target: Fields, changed: set[str], container: str | None
    ) -> set[str]:
        """Gives a node an object of the right type, in the right collection. Gives what more to write."""
        old: Block = binding.block
        if changed.isdisjoint(nodes.CONTENT) or NODES.fits(old, target, self):
            moved = binding.container != container
            self._link(binding, container)
            return {"parent"} if moved else set()
        self._replace_object(binding, target, container)
        everything, binding.behind = binding.behind, set()
        return everything

    def _replace_object(self, binding: Binding, target: Fields, container: str | None) -> None:
        old: Block = binding.block
        old.name = f"{old.name[:50]} (replaced)"
        self._create(binding, NODES, target)
        binding.history.is_recreated = True
        self._link(binding, container)
        adjustment = transform.aim(binding.block).transposed() @ transform.aim(old)
        for child in old.children:
            inverse = adjustment @ child.matrix_parent_inverse
            child.parent, child.matrix_parent_inverse = binding.block, inverse
        remove_objects([old], bool(self.mirror.results))

    # Removing.

    def _remove(self, gone: list[Binding]) -> None:
        """All or none, since an object that outlives its parent reads as reparented."""
        present = [binding for binding in gone if binding.adapter.kind == "node" and binding.is_present]
        waits = [self._must_wait(binding, {DELETED}) for binding in present]
        if any(waits) or (gone and self._is_dragging) or self._would_orphan(present):
            return
        self._remember_collections(present)
        for binding in gone:
            if not binding.is_deleted:
                binding.history.forget(DELETED)
                if binding.adapter.kind != "node":
                    self._assets.add(binding.id)
            binding.seen[DELETED], binding.container = True, None
            binding.behind.discard(DELETED)
            self.mirror.notes.pop(binding, None)
            self.downloads.waiting.pop(binding.id, None)
            self.stale.discard(binding.id)
        self.has_relinked |= bool(present)
        self.mirror.needs_world_update |= bool(gone)
        if placements := [binding.block for binding in present if binding.adapter is PLACEMENTS]:
            prefabs.exclude(self.scene, placements)
        objects = [binding.block for binding in present if binding.adapter is NODES]
        remove_objects(objects, bool(self.mirror.results))

    def _remember_collections(self, going: list[Binding]) -> None:
        """Only those of the artist's own. Blender would search them all for each object."""
        by_key = {binding.key: binding for binding in going if binding.container == MAIN_SCENE}
        for collection in self.scene.collection.children_recursive if by_key else ():
            for block in collection.objects:
                if (binding := by_key.get(block.session_uid)) and collection.library is None:
                    binding.collections += (collection.name,)

    def _would_orphan(self, going: list[Binding]) -> bool:
        """Whether a child of these has yet to be sent, answered or shown under its new parent."""
        ids = {binding.id for binding in going}
        if not ids:
            return False
        staying = (it for it in self.mirror.bindings.values() if it.id not in ids and it.is_present)
        unsettled = [it.shown for it in staying if it.pending or it.id in self.stale]
        unsettled += [reading for reading in self.outgoing.changed.values() if reading]
        return any(fields.get("parent") in ids for fields in unsettled)

    def _rewrite_users(self) -> None:
        if not self._assets:
            return
        assets, self._assets = self._assets - {LEVEL}, set()
        for binding in self.mirror.bindings.values():
            fields = {name for name, it in binding.seen.items() if isinstance(it, str) and it in assets}
            if fields and binding.is_present and not binding.is_deleted:
                # At once: a reading that found a deleted asset still in use would share it anew.
                self._write(binding, binding.seen, fields, binding.container)
