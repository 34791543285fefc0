"""Keeping the results in the level up to date with their objects."""

import copy
import itertools
from collections.abc import Iterable
from dataclasses import replace

from ..blocks import NODES, transform
from ..blocks.adapter import Block
from ..blocks.nodes import is_generated
from ..fields import DELETED, GENERATED_BY, MATERIALS, Fields, Upload, differing, flatten, put
from ..incoming import Incoming
from ..messages import Command
from ..mirror import Binding
from ..outgoing import Edit
from ..team import Team
from . import evaluation, timing
from .evaluation import Evaluator, Instance, NotEvaluatedError
from .outputs import NODE, PREFAB, OutputBuilder, Wanted
from .result import Output, Result

# They must fit in one edit.
MAX_INSTANCES = 50_000
# Those of a node that a result takes the place of.
CONTENT = ("mesh", "prefab", "shape")


def _unmark(id: str) -> Command:
    return {"op": "update", "id": id, "set": {GENERATED_BY: None}}


class Publisher:
    """Each write expects what was last sent, so it never takes away a colleague's change to a result."""

    def __init__(self, incoming: Incoming, team: Team) -> None:
        self._incoming, self._mirror, self._team = incoming, incoming.mirror, team
        # Those whose new result waits for the link, a check, a lock or the artist's choice.
        self._held: set[Binding] = set()
        # Objects that are open, as in Edit Mode, or whose instances are out of view.
        self._waiting: set[Binding] = set()
        # Those that wait for the frame that they are shared at.
        self._animated: set[Binding] = set()
        # The nodes whose outputs may have changed in the level.
        self._unchecked: set[str] = set()
        # What Use Mine has yet to delete.
        self._strays: list[str] = []

    # From Blender.

    def _must_wait(self, block: Block) -> bool:
        is_open = NODES.is_busy(block) or getattr(block.data, "is_editmode", False)
        return bool(is_open or (evaluation.needs_drawing(block) and not block.visible_get()))

    def _is_at_other_frame(self, binding: Binding) -> bool:
        result = self._mirror.results.get(binding.id)
        frame = None if result is None or result.content is None else result.frame
        return frame is not None and frame != self._mirror.scene.frame_current

    def wake(self) -> None:
        """Blender reports neither the opening of an eye nor, always, the end of Sculpt Mode."""
        ready = {it for it in self._waiting if not (it.is_present and self._must_wait(it.block))}
        ready |= {it for it in self._animated if not self._is_at_other_frame(it)}
        self._waiting -= ready
        self._animated -= ready
        for binding in ready:
            self._mirror.mark_result_stale(binding)

    @property
    def has_held(self) -> bool:
        return any(it.is_present for it in self._held)

    def retry_held(self) -> None:
        for binding in self._held:
            self._mirror.mark_result_stale(binding)

    def publish(self, edit: Edit, view_layer: Block, is_settled: bool, is_live: bool) -> None:
        """Adds what has changed in any result to an edit. Their nodes are then to be read again.

        Until the scene `is_settled`, it may lack a colleague's change, so only a new or ended result is sent.
        """
        mirror = self._mirror
        if not mirror.stale_results:
            return
        view_layer.update()
        stale, mirror.stale_results = mirror.stale_results, {}
        evaluator, uploads = Evaluator(view_layer.depsgraph), dict[str, list[Upload]]()
        edit.commands += [{"op": "delete", "id": id} for id in self._strays]
        self._strays = []
        for binding in stale:
            if not binding.is_present or mirror.bindings.get(binding.id) is not binding:
                self._held.discard(binding)
                continue
            block: Block = binding.block
            result = self._result_for(binding)
            if not is_settled and result.content is not None and is_generated(block):
                mirror.mark_result_stale(binding)
                continue
            result.name, result.awaits_choice = block.name, False
            mirror.mark_dirty(binding)
            instances = self._evaluate(binding, result, evaluator) if is_generated(block) else []
            if instances is None:
                continue
            is_regenerated = result.content is not None and is_generated(block)
            if is_regenerated and self._holds_back(binding, result, instances, is_live):
                self._held.add(binding)
                continue
            self._held.discard(binding)
            result.is_paused = False
            builder = OutputBuilder(mirror, result, block.name, self._team.name, uploads)
            content = builder.content(instances)
            self._release_if_used(edit, result, builder.wanted)
            self._write(edit, binding, result, builder.wanted)
            result.content = content if is_generated(block) else None
            result.frame = mirror.scene.frame_current
        edit.uploads += itertools.chain.from_iterable(uploads.values())

    def _result_for(self, binding: Binding) -> Result:
        """An object that shows one of its own earlier outputs starts anew, or it would feed on itself."""
        mirror = self._mirror
        data = getattr(binding.block, "data", None)
        shown = mirror.by_key.get(data.session_uid) if data else None
        if shown and mirror.output_owners.get(shown.id) == binding.id and is_generated(binding.block):
            for output in mirror.results.pop(binding.id).outputs.values():
                mirror.output_owners.pop(output.id, None)
        return mirror.results.setdefault(binding.id, Result())

    def _holds_back(self, binding: Binding, result: Result, instances: list[Instance], is_live: bool) -> bool:
        """Whether a new result has to wait. To the server, a lock on its node does not cover it."""
        holder = self._team.rival(self._incoming.level.lineage(binding.id))
        is_edited = result.differs and "prefab" in (result.content or ())
        # Until it is checked, the level may have a hand edit that this result knows nothing of.
        must_wait = not is_live or binding.id in self._unchecked or result.is_paused or holder is not None
        if not (must_wait or is_edited or result.amended):
            return False
        if (roles := self._new_roles(result, instances)) is None:
            return False
        result.awaits_choice = is_edited or not result.amended <= roles
        if not is_live:
            result.note = "its new result is sent once you are online"
        elif holder:
            result.note = f"its new result waits while {holder} has it locked"
        return must_wait or result.awaits_choice

    def _new_roles(self, result: Result, instances: list[Instance]) -> set[str] | None:
        """The outputs that these instances need, or None if they are just what was last sent."""
        trial = replace(result, outputs={role: copy.copy(it) for role, it in result.outputs.items()})
        builder = OutputBuilder(self._mirror, trial, result.name, self._team.name, {})
        sent = {role: it.sent for role, it in result.outputs.items() if DELETED not in it.sent}
        is_same = (
            builder.content(instances) == result.content
            and sent.keys() == builder.wanted.keys()
            and not any(differing(it.fields, sent[role]) for role, it in builder.wanted.items())
        )
        return None if is_same else set(builder.wanted)

    def pause(self, bindings: Iterable[Binding]) -> None:
        """If these results have changed, they wait for the artist's word."""
        for binding in bindings:
            if (result := self._mirror.results.get(binding.id)) and result.content is not None:
                result.is_paused = True

    def keep_restored_sources(self) -> None:
        """For an undo of Apply, after a colleague has edited the applied mesh.

        Putting their edit back would overwrite the source, and run the modifiers on their own result.
        """
        mirror = self._mirror
        for binding in list(mirror.bindings.values()):
            result, mesh = mirror.results.get(binding.id), mirror.bindings.get(str(binding.shown.get("mesh")))
            if (result and result.content is not None) or not mesh or not binding.is_present:
                continue
            if not (mesh.history.shows_a_colleagues("geometry") and is_generated(binding.block)):
                continue
            if mesh.is_present and mirror.read(mesh, deep=True).get("geometry") != mesh.shown.get("geometry"):
                mirror.release(mesh)
                self._incoming.stale.add(mesh.id)
            result = mirror.results.setdefault(binding.id, Result())
            result.content, result.is_paused = {"mesh": mesh.id}, True

    def retire(self, edit: Edit) -> None:
        """Deletes the instances of each node that an edit deletes. Meshes stay, as ordinary ones do."""
        for id in [command["id"] for command in edit.commands if command["op"] == "delete"]:
            result = self._mirror.results.get(id)
            prefab = result.outputs.get(PREFAB) if result else None
            if not result or not prefab or DELETED in prefab.sent or prefab.id in self._mirror.bindings:
                continue
            edit.commands.append({"op": "delete", "id": prefab.id})
            result.content = None
            for role, output in result.outputs.items():
                if role == PREFAB or role.startswith(NODE):
                    output.sent[DELETED] = True

    def unmark_all(self) -> list[Command]:
        """Makes every result an ordinary asset."""
        objects = self._incoming.level.objects
        return [_unmark(id) for id in self._mirror.output_owners if GENERATED_BY in objects.get(id, ())]

    def unmark_deleted(self, edit: Edit) -> list[Command]:
        """The same for what other nodes still show of those that an edit deletes."""
        deleted = (self._mirror.results.get(it["id"]) for it in edit.commands if it["op"] == "delete")
        outputs = (output for result in deleted if result for output in result.outputs.values())
        shown = (it for it in outputs if it.id in self._mirror.bindings and not it.is_missing)
        return [_unmark(it.id) for it in shown if DELETED not in it.sent and it.sent.pop(GENERATED_BY, None)]

    def _evaluate(self, binding: Binding, result: Result, evaluator: Evaluator) -> list[Instance] | None:
        """None leaves the last result as it is."""
        block: Block = binding.block
        result.note = ""
        if self._is_at_other_frame(binding) and timing.depends_on_frame(block):
            self._animated.add(binding)
            result.note = f"it is animated, so its result is shared only at frame {result.frame}"
            return None
        try:
            if self._must_wait(block):
                self._waiting.add(binding)
                result.note = "" if NODES.is_busy(block) else "its instances are shared once it is in view"
            else:
                instances = list(itertools.islice(evaluator.instances(block), MAX_INSTANCES + 1))
                if len(instances) <= MAX_INSTANCES:
                    return instances
                result.note = (
                    f"it has over the limit of {MAX_INSTANCES:,} instances; use a scatter, or split it"
                )
        except NotEvaluatedError:
            # It is disabled or excluded, so its last result stays, or else its plain mesh is shared.
            if binding in self._held:
                result.note = "its new result is sent once it is enabled in viewports"
        if result.content is not None:
            return None
        return [it._replace(name="") for it in evaluation.plain(block, transform.IDENTITY)]

    def _release_if_used(self, edit: Edit, result: Result, wanted: dict[str, Wanted]) -> None:
        """What is no longer generated becomes an ordinary asset if another node shows it."""
        unwanted = {role: it for role, it in result.outputs.items() if role not in wanted}
        assets = (role for role in unwanted if not role.startswith(NODE))
        used = [role for role in assets if unwanted[role].id in self._mirror.bindings]
        for role in unwanted if PREFAB in used else used:
            output = result.outputs.pop(role)
            self._mirror.output_owners.pop(output.id, None)
            if GENERATED_BY in output.sent and DELETED not in output.sent and not output.is_missing:
                edit.commands.append(_unmark(output.id))

    def _write(self, edit: Edit, binding: Binding, result: Result, wanted: dict[str, Wanted]) -> None:
        for role, (fields, fingerprint) in wanted.items():
            output = result.outputs[role]
            self._mirror.output_owners[output.id] = binding.id
            output.fingerprint = fingerprint
            if not output.sent:
                values = {name: value for name, value in fields.items() if name != "kind"}
                edit.commands.append(
                    {"op": "add", "id": output.id, "kind": str(fields["kind"]), "set": values}
                )
                output.sent = fields
            elif not output.is_missing and (names := differing(fields, output.sent)):
                self._update(edit, output, fields, names)
        for role, output in reversed(result.outputs.items()):
            if role not in wanted and DELETED not in output.sent and not output.is_missing:
                edit.commands.append({"op": "delete", "id": output.id})
                output.sent[DELETED] = True

    def _update(self, edit: Edit, output: Output, fields: Fields, names: set[str]) -> None:
        if "geometry" in names:
            names.add(GENERATED_BY)
        values = {name: fields.get(name) for name in sorted(names)}
        expected = {name: output.sent.get(name) for name in values if name not in (DELETED, "name")}
        edit.commands.append({"op": "update", "id": output.id, "set": values, "expect": expected})
        for name, value in values.items():
            put(output.sent, name, value)

    # From the level.

    def notice(self, ids: Iterable[str]) -> None:
        """Takes the ids of what has changed in the level."""
        owners, objects = self._mirror.output_owners, self._incoming.level.objects
        has_removals = False
        for id in ids if owners else ():
            if owner := owners.get(id) or owners.get(objects.get(id, {}).get("parent", "")):
                self._unchecked.add(owner)
            else:
                has_removals |= id not in objects
        if has_removals:
            # One may have been a colleague's node among the instances.
            self._unchecked.update(id for id, it in self._mirror.results.items() if it.differs)

    def check(self) -> None:
        """Finds colleagues' changes to results. Every edit must have been answered."""
        if not self._unchecked:
            return
        unchecked, self._unchecked, objects = self._unchecked, set(), self._incoming.level.objects
        strays = self._find_strays()
        for id in unchecked & self._mirror.results.keys():
            result = self._mirror.results[id]
            for output in result.outputs.values():
                output.is_missing = output.id not in objects and DELETED not in output.sent
            result.differs = id in strays or not all(
                it.matches(objects.get(it.id)) for it in result.outputs.values()
            )
            nodes = ((role, it) for role, it in result.outputs.items() if role.startswith(NODE))
            result.amended = {role for role, it in nodes if it.is_amended(objects.get(it.id))}
            if (binding := self._mirror.bindings.get(id)) and result.content is not None:
                has_lost_marks = not result.differs and self._forget_lost_marks(result)
                if has_lost_marks or binding in self._held:
                    self._mirror.mark_result_stale(binding)

    def _forget_lost_marks(self, result: Result) -> bool:
        """Leaving takes them away, and the file may then be opened again as it was before."""
        objects = self._incoming.level.objects
        marked = (it for it in result.outputs.values() if GENERATED_BY in it.sent and it.id in objects)
        lost = [it for it in marked if GENERATED_BY not in objects[it.id]]
        for output in lost:
            del output.sent[GENERATED_BY]
        return bool(lost)

    def _find_strays(self) -> dict[str, list[str]]:
        """The nodes in each result's prefab that this file did not put there."""
        owners, strays = self._mirror.output_owners, dict[str, list[str]]()
        for id, resolved in self._incoming.level.objects.items():
            if (owner := owners.get(resolved.get("parent", ""))) and id not in owners:
                strays.setdefault(owner, []).append(id)
        return strays

    def overruled(self) -> list[Binding]:
        """The generated objects that look otherwise in the level than here."""
        found = []
        for id, result in self._mirror.results.items():
            binding, content = self._mirror.bindings.get(id), result.content
            if binding is None or content is None or binding.is_new or not binding.is_present:
                continue
            if (
                result.differs
                or result.is_paused
                or result.awaits_choice
                or any(binding.seen.get(it) != binding.shown.get(it) for it in CONTENT)
            ):
                found.append(binding)
        return found

    def use_mine(self, binding: Binding) -> None:
        """The next edit writes the result over what the level has."""
        self._strays += self._find_strays().get(binding.id, [])
        self._accept_level(binding.id)
        for name in CONTENT:
            put(binding.shown, name, binding.seen.get(name))

    def use_theirs(self, binding: Binding) -> None:
        """Shows the level's version, and keeps the generated object in the file."""
        self._incoming.stale.update(self._find_strays().get(binding.id, []))
        # Its outputs are remembered, in case an undo brings the object back.
        result = self._mirror.results[binding.id]
        result.content, result.is_paused = None, False
        self._held.discard(binding)
        self._incoming.show_anew(binding)

    def forget_unsent(self, ids: Iterable[str]) -> None:
        """For the objects of an edit that was given up."""
        for id in {self._mirror.output_owners.get(it, "") for it in ids} & self._mirror.results.keys():
            self._accept_level(id)

    def _accept_level(self, id: str) -> None:
        """Takes the level's outputs for the last that were sent."""
        result, objects = self._mirror.results[id], self._incoming.level.objects
        for role, output in list(result.outputs.items()):
            if output.id in objects:
                level = flatten(objects[output.id]).items()
                names = {*output.sent, GENERATED_BY}
                output.sent = {name: it for name, it in level if name in names or name.startswith(MATERIALS)}
                output.fingerprint, output.is_missing = "", False
            else:
                del result.outputs[role]
        result.differs = result.is_paused = result.awaits_choice = False
        result.amended = set()
        if binding := self._mirror.bindings.get(id):
            self._mirror.mark_result_stale(binding)
