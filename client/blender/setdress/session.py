"""One scene, joined to one level."""

import itertools
import time
from dataclasses import replace
from functools import partial

from . import saved
from .blocks import NODES
from .blocks.adapter import WORLD_MARK, Block, is_valid, view_layer_of
from .fields import GENERATED_BY, LEVEL, reference, typed
from .generated.publisher import Publisher
from .history import Direction
from .incoming import Incoming
from .level import Level
from .messages import Call, Changes, Conflict, Drag, NewComment, Notice, OwnPresence, Viewpoint, Welcome
from .network.client import Client, Event
from .network.http import Response
from .network.invitation import Invitation
from .outbox import Outbox, Replied
from .outgoing import Edit, Outgoing
from .saved import SavedState
from .team import Team
from .world import WorldView

# How long one tick may spend on writing to Blender, and on looking for unreported changes.
APPLY_SECONDS = 1.5
COMPARE_SECONDS = 0.0002
PROGRESS_SECONDS = 1.0
LEAVE_SECONDS = 5.0
# Of a selection or a drag, in one presence.
MAX_LISTED = 10_000


class Session:
    """Nothing is read or written until the level has arrived once. What was done before is offline work."""

    def __init__(self, state: SavedState, is_resumed: bool = False) -> None:
        self.address, self.mirror = state.address, state.mirror
        self.outgoing = Outgoing(self.mirror)
        self.incoming = Incoming(self.mirror, self.outgoing)
        self.incoming.visibility.closed = state.closed
        self.team = Team()
        self.publisher = Publisher(self.incoming, self.team)
        self.world = WorldView(self.incoming, self.address.owner)
        self.outbox = Outbox(self._answered, self.team.tell)
        self.outbox.edits = state.edits
        self.client: Client | None = None
        self.has_level = False
        self.is_live = False
        # Why it is offline, and whether only the artist can mend that.
        self.problem = ""
        self.is_stopped = False
        # Whether this file is a copy of the live one, and so keeps its edits to itself.
        self.is_copy = False
        # The edits that were made before it became one.
        self._edits_of_original: list[Edit] = []
        self._is_resumed = is_resumed
        self._arriving: Level | None = None
        self._history: int | None = None
        self._numbers = itertools.count(1)
        self._replies: dict[int | None, Replied] = {}
        self._selection: list[str] | None = None
        self._presence: OwnPresence | None = None
        self._drags: list[Drag] = []
        self._drags_at = 0.0
        self._slice_seconds = APPLY_SECONDS
        self._is_writing = False
        self._progress: object = None
        self._progress_at = 0.0

    @property
    def is_saved(self) -> bool:
        return self.has_level and not self.outbox.edits and not self._has_changes

    @property
    def _has_changes(self) -> bool:
        return bool(self.outgoing.changed or self.mirror.stale_results)

    @property
    def arriving(self) -> int:
        """How many objects, tiles and batches have yet to be shown."""
        return len(self.incoming.stale) + len(self.incoming.downloads.waiting) + self.world.arriving

    @property
    def has_backlog(self) -> bool:
        """Whether the next tick should come at once."""
        is_transferring = self.is_live and self.client is not None and self.client.requests > 0
        is_transferring |= self.is_live and len(self.outbox.edits) > 1 and not self.outbox.refusal
        is_writing = self.incoming.has_backlog or self.world.has_backlog
        return is_transferring or self._arriving is not None or is_writing

    # The connection.

    def connect(self, invitation: Invitation, create: bool = False) -> None:
        self.disconnect("")
        client = self.client = Client(replace(invitation, level_id=self.address.level_id))
        self.incoming.downloads.reset_requests()
        self.world.downloads.reset_requests()

        def created(response: Response) -> None:
            if response.status == 200:
                self.address.level_id = response.json()["id"]
                client.connect()
            else:
                self.disconnect(response.problem, is_final=True)

        if create:
            client.request("PUT", "", b"", created)
        else:
            client.connect()

    def disconnect(self, why: str, is_final: bool = False) -> None:
        if self.client is not None:
            self.client.close()
        self.client, self.is_stopped = None, is_final
        self._on_lost(why)

    def release_results(self) -> bool:
        """For leaving, after which this file generates nothing. Says whether the level knows that."""
        if self.is_copy or not (self.mirror.output_owners and self.mirror.results):
            return True
        if not (commands := self.publisher.unmark_all()):
            return self.has_level
        answers: list[Response] = []
        if self.client is not None and self.is_live:
            edit = {"label": "Stop generating from Blender", "commands": commands}
            self.client.request("POST", "/edits", edit, answers.append)
            self.client.finish_requests(LEAVE_SECONDS)
        return any(it.status == 200 and not it.json()["held"] for it in answers)

    def become_copy(self) -> None:
        """Stops sharing, once all that was done so far has been sent."""
        if not self.is_copy:
            self.is_copy, self._edits_of_original = True, list(self.outbox.edits)
            self._disconnect_copy()

    def _disconnect_copy(self) -> None:
        edits = self.outbox.edits
        if self.is_copy and not (self.is_live and edits and edits[0] in self._edits_of_original):
            self.disconnect("")

    def call(self, call: Call, replied: Replied | None = None) -> None:
        if self.client is None or not (self.is_live or self._arriving):
            self.team.tell("That needs a connection to the server")
            return
        number = next(self._numbers)
        self._replies[number] = replied or self.team.take_reply
        self.client.send({"id": number, "call": call})

    def comment(self, body: NewComment, thread: int | None = None) -> None:
        if self.client is None:
            self.team.messages.append(
                f"Your comment needs a connection to the server. {body.get('text', '')}"
            )
        else:
            self.team.comment(self.client, body, thread)

    def bring_back(self, notice: Notice) -> None:
        if self.client is None:
            self.team.tell("That needs a connection to the server")
        else:
            self.team.bring_back(self.client, notice)

    def make_local(self, conflicts: list[Conflict]) -> None:
        """Unlinks the assets that these are held for, and then applies them."""

        def answered(response: Response) -> None:
            if response.status == 200:
                self.call({"apply_conflicts": {"ids": [it["id"] for it in conflicts]}})
            else:
                self.team.tell(f"Nothing was made local: {response.problem}")

        # What was to be added to a linked prefab is not in the level, but names its parent.
        ids = [it["object"] for it in conflicts] + [
            str(it["value"]) for it in conflicts if it["field"] == "parent"
        ]
        assets = sorted(set(filter(None, map(self.incoming.level.linked_asset, ids))))
        if self.client is None:
            self.team.tell("That needs a connection to the server")
        elif assets:
            self.client.request("POST", "/libraries/unlink", {"assets": assets}, answered)
        else:
            answered(Response(200, b""))

    def _take_events(self) -> bool:
        had_events = False
        if self.client is not None:
            self.client.pump()
        while self.client is not None and self.client.events:
            event = self.client.events.popleft()
            had_events |= "response" not in event
            self._on_event(event)
            self._disconnect_copy()
        return had_events

    def _on_event(self, event: Event) -> None:
        """Other events are passed over, since a later server may say more than this version knows of."""
        match event:
            case {"lost": why}:
                self._on_lost(why)
            case {"refused": why}:
                self.disconnect(why, is_final=True)
            case {"response": (answered, response)}:
                answered(response)
            case {"welcome": welcome}:
                self._on_welcome(welcome)
            case {"changes": changes}:
                self._on_changes(changes)
            case {"ready": {"revision": revision}}:
                self._on_ready(revision)
            case {"reply": {"id": number, "reply": reply}}:
                replied = self._replies.pop(number, self.team.take_reply)
                replied({} if isinstance(reply, str) else reply)
            case {"presence": peers}:
                self.team.update_peers(peers)
            case {"locks": locks}:
                self.team.locks, self.team.knows_locks = locks, True
                self.publisher.retry_held()
                if self.is_live and not self.has_level:
                    self._begin()
            case {"conflicts": _}:
                self.call("conflicts", self.team.take_conflicts)
            case {"notice": notice}:
                self.team.notices.append(notice)

    def _on_lost(self, why: str) -> None:
        was_live, self.is_live, self.problem = self.is_live, False, why
        self._presence = self._arriving = None
        self._replies.clear()
        self.team.disconnect()
        # Autosaves run no handler, and offline work must outlive a crash.
        if was_live and is_valid(self.mirror.scene):
            self.store()

    def _on_welcome(self, welcome: Welcome) -> None:
        if self.client is not None:
            self.client.invitation = replace(self.client.invitation, level_id=welcome["level"])
        self.address.level_id, self._history = welcome["level"], welcome["history"]
        self.team.welcome(welcome)
        self.mirror.is_read_only = not self.team.may_edit
        self._arriving = Level(self.mirror.bindings)

    def _on_changes(self, changes: Changes) -> None:
        if self._arriving is not None:
            self._arriving.update(changes)
        else:
            self.world.downloads.notice(changes, self.incoming.level)
            level = self.incoming.level
            removed = (level.objects.get(id, {}) for id in changes.get("removed", ()))
            kinds = {it.get("kind") for it in (*removed, *changes["objects"].values())}
            changed = level.update(changes)
            self.incoming.stale.update(changed)
            self.publisher.notice(changed)
            self.team.forget_restored(level.objects.keys())
            if "component_type" in kinds:
                self.mirror.component_types = level.component_types()
            self.address.revision = changes["revision"]

    def _on_ready(self, revision: int) -> None:
        level, self._arriving = self._arriving, None
        if level is None:
            return
        if revision < self.address.revision:
            why = f"the level has gone back to revision {revision} from {self.address.revision}"
            self.disconnect(f"{why}, as after a restore; leave it, and publish this scene or join anew", True)
            return
        level.objects.setdefault(LEVEL, {"kind": "level"})
        old, self.incoming.level = self.incoming.level.objects, level
        ids = level.objects.keys() | old.keys() | self.mirror.bindings.keys()
        self.incoming.stale.update(id for id in ids if id not in old or old[id] != level.objects.get(id))
        self.mirror.component_types = level.component_types()
        self.publisher.notice(ids | self.mirror.output_owners.keys())
        self.address.revision, self.is_live, self.problem = revision, True, ""
        if self.has_level or self._is_resumed:
            self.call("notices", partial(self.team.take_notices, self.address.notices_cleared))
        else:
            self.address.notices_cleared = revision
        self.outbox.resend_all()
        self.world.downloads.start(level)

    def _begin(self) -> None:
        self.has_level = True
        if self._is_resumed:
            saved.adopt(self.mirror, self.incoming.level.objects)
        self.mirror.bindings[LEVEL].seen["kind"] = "level"
        self.mirror.mark_all_dirty(deep=True)
        self.send("Offline work in Blender" if self._is_resumed else "Publish from Blender")
        self.store()

    def _answered(self, edit: Edit) -> None:
        """The level stands again where the edit wrote. What it held of the edit is now a conflict."""
        for id in edit.objects:
            if binding := self.mirror.bindings.get(id):
                binding.pending = {name: by for name, by in binding.pending.items() if by != edit.id}
                self.incoming.stale.add(id)
        self.publisher.notice(edit.objects)
        deleted = {command["id"] for command in edit.commands if command["op"] == "delete"}
        if kept := deleted & self.incoming.level.objects.keys():
            self.incoming.bring_back(kept)

    def discard_refused(self) -> None:
        """Gives up what the server refuses, and no other change. Objects that it lacks are sent anew."""
        if self.outbox.refusal:
            self.publisher.forget_unsent(command["id"] for command in self.outbox.refusal.commands)
        for id in self.outbox.discard_refused():
            if (binding := self.mirror.bindings.get(id)) and id not in self.incoming.level.objects:
                self.mirror.drop(binding)
        self.mirror.mark_all_dirty(deep=False)

    # Blender's side.

    def notice(self, depsgraph: Block) -> None:
        """Takes Blender's word on what may have changed. It lists too much, and never what is gone."""
        mirror = self.mirror
        if self._is_writing and not (mirror.results or mirror.has_constraints):
            return
        for update in depsgraph.updates:
            block = update.id.original
            binding = mirror.by_key.get(block.session_uid)
            # A colleague's change can alter a result too, as by moving a cutter.
            result = mirror.results.get(binding.id) if binding and update.is_updated_geometry else None
            if binding and result and result.content is not None:
                mirror.mark_result_stale(binding)
                self.outgoing.changed_at = time.monotonic()
            if self._is_writing:
                if binding and binding.adapter is NODES and update.is_updated_transform and block.constraints:
                    mirror.mark_dirty(binding)
                continue
            if binding:
                mirror.mark_dirty(binding, update.is_updated_geometry)
            if binding is None and WORLD_MARK in block:
                mirror.needs_world_update = True
            elif block.id_type == "COLLECTION" or (binding is None and block.id_type == "OBJECT"):
                mirror.needs_rescan = True
            elif binding is None and block.id_type == "IMAGE":
                # It may be a source of a packed image.
                mirror.look_again_at("material", deep=False)
            elif block.id_type == "SCENE" and is_valid(mirror.scene):
                self._selection = None
                mirror.check_collections()

    def send(self, label: str = "", direction: Direction | None = None) -> None:
        """Makes an edit of all that the artist has changed."""
        self.outgoing.compare_dirty()
        if self.team.may_edit:
            edit = Edit(self.address.base, label, history=self.address.history)
            downloads = self.incoming.downloads
            is_settled = direction is None and not (
                self.is_live and downloads.waiting and not downloads.problem
            )
            self._check_results()
            self.publisher.publish(edit, view_layer_of(self.mirror.scene), is_settled, self.team.knows_locks)
            results, edit.commands = edit.commands, []
            behind = self.outgoing.commit(edit, self.incoming.level, direction)
            for command in edit.commands:
                fields = set(command.get("set", ()))
                self.incoming.visibility.notice(fields)
                self.mirror.notice_written(self.mirror.bindings[command["id"]], fields)
            self._tell_of_hand_edits(edit)
            self.publisher.retire(edit)
            results += self.publisher.unmark_deleted(edit)
            edit.commands += results
            if edit.commands:
                self.outbox.edits.append(edit)
        else:
            self.mirror.stale_results.clear()
            behind = self.outgoing.discard()
        self.incoming.stale.update(binding.id for binding in behind)

    def _check_results(self) -> None:
        if self.is_live and not self.outbox.edits:
            self.publisher.check()

    def _tell_of_hand_edits(self, edit: Edit) -> None:
        """For changes to the instances that a colleague's file generates."""
        level = self.incoming.level
        level.forget_containers()
        parents = {reference(self.mirror.bindings[id].seen, "parent") for id in edit.objects}
        for id in filter(None, {level.container(it) for it in parents if it}):
            if (maker := level.get(id, GENERATED_BY)) and id not in self.mirror.output_owners:
                self.team.tell(
                    f"{level.text(id, 'name')} is generated by {maker}. Your change to it stands, "
                    "and they must choose between that and their next result"
                )

    def tick(
        self, is_dragging: bool = False, settle_seconds: float = 0, camera: Viewpoint | None = None
    ) -> bool:
        """Does one round, and says whether the panel and the overlay need drawing again.

        Changes wait while they are dragged and until they have settled, so that a gesture is one edit.
        """
        outgoing = self.outgoing
        needs_redraw = self._take_events()
        if not self.has_level:
            return needs_redraw
        self.publisher.wake()
        needs_redraw |= bool(self.mirror.dirty or self._has_changes)
        outgoing.compare_dirty()
        outgoing.compare_next(COMPARE_SECONDS)
        if self._has_changes and not is_dragging and time.monotonic() - outgoing.changed_at >= settle_seconds:
            self.send()
        self._apply(is_dragging)
        # Otherwise the scene may lack a colleague's change, or hold one that was made without it.
        if self.is_saved and not self.incoming.stale:
            self.address.base = self.address.revision
            if self.is_live:
                self.address.history = self._history
        self._check_results()
        if self.is_live and self.client is not None:
            self.outbox.flush(self.client, self.call)
            self.incoming.downloads.send_requests(self.client)
            self.world.downloads.send_requests(self.client)
            self.team.poll(self.client)
            self._show_presence(camera)
        return needs_redraw or self._take_progress()

    def _take_progress(self) -> bool:
        """Transfers are drawn only now and then, or drawing would hold them up."""
        team = self.team
        progress = (
            self.arriving,
            self.is_saved,
            self.outbox.refusal,
            team.threads,
            *team.messages,
            *team.notices,
        )
        if progress == self._progress or time.monotonic() < self._progress_at + PROGRESS_SECONDS:
            return False
        self._progress, self._progress_at = progress, time.monotonic()
        return True

    def _apply(self, is_dragging: bool) -> None:
        incoming, world = self.incoming, self.world
        # Blender's move tool holds pointers to what it snaps to.
        has_changes, may_update_world = incoming.has_work(), not is_dragging
        if not has_changes and not (may_update_world and world.has_work()):
            return
        # Blender lists every object after any one is added. To know that list for an echo, it has to
        # evaluate the artist's changes first, and then these alone.
        view_layer = view_layer_of(self.mirror.scene)
        view_layer.update()
        self.outgoing.compare_dirty()
        # Each slice ends in an evaluation of the whole scene, so they grow.
        self._slice_seconds = self._slice_seconds * 2 if incoming.has_backlog else APPLY_SECONDS
        self._is_writing, own_changes = True, set(self.mirror.stale_results)
        try:
            if has_changes:
                incoming.apply(self._slice_seconds, is_dragging)
            if may_update_world and not incoming.has_backlog and world.has_work():
                world.apply()
            view_layer.update()
        finally:
            self._is_writing = False
        if incoming.has_displaced:
            incoming.has_displaced = False
            self.publisher.pause(self.mirror.stale_results.keys() - own_changes)

    def catch_up(self, deep: bool = False) -> None:
        """Looks at everything, reported or not."""
        if self.has_level:
            self.mirror.mark_all_dirty(deep)
            self.send()

    def look_at_unevaluated(self) -> None:
        """Blender reports no change to a mesh that is out of use, as by a script in an excluded prefab."""
        depsgraph = view_layer_of(self.mirror.scene).depsgraph
        for binding in self.mirror.bindings.values() if depsgraph else ():
            mesh: Block = binding.block
            if binding.adapter.kind == "mesh" and binding.is_present:
                self.mirror.mark_dirty(binding, deep=not mesh.evaluated_get(depsgraph).is_evaluated)

    def store(self) -> None:
        saved.store(SavedState(self.address, self.mirror, self.outbox.edits, self.incoming.visibility.closed))

    def selection(self) -> list[str]:
        bindings = (
            self.mirror.by_key.get(it.session_uid) for it in view_layer_of(self.mirror.scene).objects.selected
        )
        return [binding.id for binding in bindings if binding and not binding.is_new]

    def _show_presence(self, camera: Viewpoint | None) -> None:
        changed = self.outgoing.changed
        if self._selection is None:
            self._selection = self.selection()[:MAX_LISTED]
        if not changed:
            self._drags = []
        elif self._drags_at != self.outgoing.changed_at:
            self._drags_at = self.outgoing.changed_at
            self._drags = [
                Drag(
                    object=binding.id,
                    translation=typed(reading).get("translation"),
                    rotation=typed(reading).get("rotation"),
                    scale=typed(reading).get("scale"),
                )
                for binding, reading in itertools.islice(changed.items(), MAX_LISTED)
                if reading and binding.adapter is NODES and not binding.is_new
            ]
        presence: OwnPresence = {"camera": camera, "selection": self._selection, "drags": self._drags}
        if presence != self._presence:
            self._presence = presence
            self.call({"presence": presence})
