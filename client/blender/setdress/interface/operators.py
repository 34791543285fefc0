"""What the panel's buttons do."""

from typing import Any, ClassVar

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty
from mathutils import Vector

from .. import runtime
from ..blocks import NODES, transform
from ..blocks.adapter import Block
from ..messages import Viewpoint
from ..network.invitation import Invitation, InvitationError
from ..session import Session

FINISHED, CANCELLED = {"FINISHED"}, {"CANCELLED"}
SKIP_SAVE = {"SKIP_SAVE"}


def properties(**declared: Any) -> Any:
    """Declares an operator's properties. Blender wants them as annotations, which are no types."""

    def declare(operator: type) -> type:
        operator.__annotations__ = declared
        return operator

    return declare


LINK = StringProperty(name="Invite link", subtype="PASSWORD", options=SKIP_SAVE)


class WithLink(bpy.types.Operator):
    """Without REGISTER, so that the link stays out of the Info log and of the redo panel."""

    bl_options: ClassVar[set[str]] = set()

    def use(self) -> None:
        raise NotImplementedError

    def invoke(self, context: Block, _event: Block) -> set[str]:
        return set(context.window_manager.invoke_props_dialog(self, width=420))

    def execute(self, _context: Block) -> set[str]:
        try:
            self.use()
        except InvitationError as error:
            self.report({"ERROR"}, str(error))
            return CANCELLED
        return FINISHED


@properties(link=LINK, level=StringProperty(name="Level", description="Needed only if the link names none"))
class Join(WithLink):
    """Show a shared level in a new scene, and edit it live"""

    bl_idname, bl_label = "setdress.join", "Join a Level"

    def use(self) -> None:
        runtime.start(Invitation.parse(self.link, runtime.tokens(), self.level), publish=False)


@properties(link=LINK, level=StringProperty(name="New level's name"))
class Publish(WithLink):
    """Make a new level of this scene, and edit it live"""

    bl_idname, bl_label = "setdress.publish", "Publish This Scene"

    def use(self) -> None:
        runtime.start(Invitation.parse(self.link, runtime.tokens(), self.level), publish=True)


@properties(link=LINK)
class SignIn(WithLink):
    """Go on with this file's level under a new invite link"""

    bl_idname, bl_label = "setdress.sign_in", "Paste an Invite Link"

    def use(self) -> None:
        if runtime.session is not None:
            runtime.sign_in(Invitation.parse(self.link, runtime.tokens(), runtime.session.address.level))


class InSession(bpy.types.Operator):
    bl_options: ClassVar[set[str]] = {"INTERNAL"}

    @classmethod
    def poll(cls, _context: Block) -> bool:
        return runtime.session is not None

    def run(self, session: Session, context: Block) -> None:
        raise NotImplementedError

    def execute(self, context: Block) -> set[str]:
        if runtime.session is not None:
            self.run(runtime.session, context)
        return FINISHED


class Leave(InSession):
    """Stop sharing. The scene stays, as an ordinary one"""

    bl_idname, bl_label = "setdress.leave", "Leave"

    def invoke(self, context: Block, event: Block) -> set[str]:
        session = runtime.session
        if session is None or (session.is_saved and not session.publisher.has_held):
            return self.execute(context)
        message = "Some of your changes have not reached the server, and now never will."
        return set(context.window_manager.invoke_confirm(self, event, message=message))

    def run(self, session: Session, context: Block) -> None:
        runtime.leave()


class MakeLive(InSession):
    """Share from this file too. All that you have done in it is sent"""

    bl_idname, bl_label = "setdress.make_live", "Make This File Live"

    def invoke(self, context: Block, event: Block) -> set[str]:
        message = "All that you have changed or deleted in this copy will be changed for everyone."
        return set(context.window_manager.invoke_confirm(self, event, message=message))

    def run(self, session: Session, context: Block) -> None:
        runtime.make_live()


class Retry(InSession):
    """Connect again, and send what is unsent"""

    bl_idname, bl_label = "setdress.retry", "Try Again"

    def run(self, session: Session, context: Block) -> None:
        runtime.retry()


class Discard(InSession):
    """Give up the change that the server refuses, and send the others. New objects are kept"""

    bl_idname, bl_label = "setdress.discard", "Discard That Change"

    def invoke(self, context: Block, event: Block) -> set[str]:
        return set(context.window_manager.invoke_confirm(self, event))

    def run(self, session: Session, context: Block) -> None:
        session.discard_refused()


@properties(conflict=IntProperty(default=-1, options=SKIP_SAVE), apply=BoolProperty(options=SKIP_SAVE))
class Settle(InSession):
    """Choose between your value and the team's"""

    bl_idname, bl_label = "setdress.settle", "Settle a Conflict"

    def run(self, session: Session, context: Block) -> None:
        groups = ([it["id"] for it in choice.conflicts] for choice in session.team.conflicts)
        ids = next((group for group in groups if self.conflict in group), [self.conflict])
        selection = {"all": True} if self.conflict < 0 else {"ids": ids}
        session.call({"apply_conflicts" if self.apply else "dismiss_conflicts": selection})


@properties(conflict=IntProperty())
class MakeLocal(InSession):
    """Make the linked asset this level's own, with your change. It gets no more updates from its library"""

    bl_idname, bl_label = "setdress.make_local", "Make Local"

    def run(self, session: Session, context: Block) -> None:
        for choice in session.team.conflicts:
            if any(it["id"] == self.conflict for it in choice.conflicts):
                session.make_local(choice.conflicts)


@properties(object=StringProperty(options=SKIP_SAVE), mine=BoolProperty(options=SKIP_SAVE))
class SettleResult(InSession):
    """Choose between what your object generates and what the level has. Your object stays in this file"""

    bl_idname, bl_label = "setdress.settle_result", "Settle a Generated Object"

    def run(self, session: Session, context: Block) -> None:
        for binding in session.publisher.overruled():
            if binding.id == self.object and self.mine:
                session.publisher.use_mine(binding)
            elif binding.id == self.object and not NODES.is_busy(binding.block):
                session.publisher.use_theirs(binding)


@properties(revision=IntProperty())
class BringBack(InSession):
    """Restore these objects, and leave the rest of that change as it is"""

    bl_idname, bl_label = "setdress.bring_back", "Bring It Back"

    def run(self, session: Session, context: Block) -> None:
        for notice in session.team.notices:
            if (notice["revision"], notice["kind"]) == (self.revision, "deleted"):
                session.bring_back(notice)


class LockSelection(InSession):
    """Keep colleagues from changing the selected objects and all below them, for 15 minutes"""

    bl_idname, bl_label = "setdress.lock", "Lock Selection"

    def run(self, session: Session, context: Block) -> None:
        session.call({"lock": {"objects": session.selection(), "subtree": True}})


class Unlock(InSession):
    """Release all of your locks"""

    bl_idname, bl_label = "setdress.unlock", "Unlock Mine"

    def run(self, session: Session, context: Block) -> None:
        session.call({"unlock": {}})


@properties(
    text=StringProperty(name="Comment", options=SKIP_SAVE),
    thread=IntProperty(default=-1, options={"HIDDEN", "SKIP_SAVE"}),
)
class PostComment(InSession):
    """Comment on the selected object from this view, or reply"""

    bl_idname, bl_label = "setdress.comment", "Comment"

    def invoke(self, context: Block, _event: Block) -> set[str]:
        return set(context.window_manager.invoke_props_dialog(self, width=420))

    def run(self, session: Session, context: Block) -> None:
        if self.thread >= 0:
            session.comment({"text": self.text}, self.thread)
        else:
            pinned = next(iter(session.selection()), None)
            session.comment({"text": self.text, "object": pinned, "camera": runtime.viewpoint()})


@properties(thread=IntProperty())
class Resolve(InSession):
    """Mark this thread as dealt with"""

    bl_idname, bl_label = "setdress.resolve", "Resolve"

    def run(self, session: Session, context: Block) -> None:
        session.comment({"resolved": True}, self.thread)


def _look_from(view: Block, camera: Viewpoint) -> None:
    position, target = (Vector(transform.to_blender(it)) for it in (camera["position"], camera["target"]))
    view.view_perspective, view.view_location = "PERSP", target
    view.view_rotation = (position - target).to_track_quat("Z", "Y")
    view.view_distance = (position - target).length


@properties(
    object=StringProperty(options=SKIP_SAVE),
    peer=StringProperty(options=SKIP_SAVE),
    thread=IntProperty(default=-1, options=SKIP_SAVE),
)
class Show(InSession):
    """Select this, or look from there"""

    bl_idname, bl_label = "setdress.show", "Show"

    def run(self, session: Session, context: Block) -> None:
        id, camera = self.object, None
        for peer, presence in session.team.peers.items():
            if str(peer) == self.peer:
                id, camera = None, presence.get("camera")
        for thread in session.team.threads:
            if thread["id"] == self.thread:
                id, camera = thread["object"], thread["camera"]
        if camera and getattr(context.space_data, "region_3d", None):
            _look_from(context.space_data.region_3d, camera)
        binding = session.mirror.bindings.get(id or "")
        if binding and binding.adapter is NODES and binding.is_present and context.mode == "OBJECT":
            block: Block = binding.block
            if block.name in context.view_layer.objects:
                for selected in context.selected_objects:
                    selected.select_set(False)
                block.select_set(True)
                context.view_layer.objects.active = block


class ClearMessages(InSession):
    """Clear these messages"""

    bl_idname, bl_label = "setdress.clear_messages", "Clear"

    def run(self, session: Session, context: Block) -> None:
        session.team.messages.clear()
        session.team.notices.clear()
        session.address.notices_cleared = session.address.revision


OPERATORS = (
    Join,
    Publish,
    SignIn,
    Leave,
    MakeLive,
    Retry,
    Discard,
    Settle,
    MakeLocal,
    SettleResult,
    BringBack,
    LockSelection,
    Unlock,
    PostComment,
    Resolve,
    Show,
    ClearMessages,
)
register, unregister = bpy.utils.register_classes_factory(OPERATORS)
