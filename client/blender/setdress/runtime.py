"""The one session, and its ties to Blender: handlers, the timer and preferences."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

import bpy
from bpy.types import Depsgraph, Scene
from mathutils import Vector

from . import saved, undo
from .blocks import properties, transform
from .blocks.adapter import Block, context, is_valid
from .history import Direction
from .messages import Viewpoint
from .mirror import Mirror
from .network.invitation import Invitation, InvitationError, Tokens
from .saved import LevelAddress, SavedError, SavedState
from .session import Session

log = logging.getLogger(__name__)

TICK_SECONDS = 1 / 30
BUSY_TICK_SECONDS = 0.002
# A slider is no operator, so its drag is known only by its changes following each other.
SETTLE_SECONDS = 0.25
DRAG_OPERATORS = ("TRANSFORM_OT_", "OBJECT_OT_", "GIZMOGROUP_OT_", "VIEW3D_OT_interactive_add")
OFFLINE_SETTING = "Blender's online access is off: allow it in Preferences > System > Network"
STILL_GENERATED = (
    "The level could not be told that this file generates nothing any more. "
    "A colleague's first edit to such a mesh is held until they choose Use Mine"
)
UNSAVED_FILE = "one that had not been saved"
# The sensor that Blender's viewport lens is relative to, in millimetres.
VIEWPORT_SENSOR = 72

session: Session | None = None
# Why there is no session, if something went wrong.
problem = ""
_invitation: Invitation | None = None
_undo = undo.Undo()
_is_joining = False


def tokens() -> Tokens:
    return Tokens(Path(bpy.utils.user_resource("CONFIG", path="setdress")) / "tokens.json")


def start(invitation: Invitation, publish: bool) -> None:
    """Joins a level in a scene that has nothing else in it, or makes a level of the open scene."""
    global session, problem, _invitation, _is_joining
    if not bpy.app.online_access:
        raise InvitationError(OFFLINE_SETTING)
    if session is not None and (session.outbox.edits or session.publisher.has_held):
        raise InvitationError(
            f"Some changes have not reached {session.address.level}: wait, or leave it first"
        )
    leave()
    scene = context().scene
    if not publish and (scene.objects or scene.collection.children or properties.has_any(scene)):
        scene = context().window.scene = bpy.data.scenes.new(invitation.level)
    session = Session(SavedState(LevelAddress(invitation.server, invitation.level), Mirror(scene), [], set()))
    session.connect(invitation, create=publish)
    problem, _invitation, _is_joining = "", invitation, not publish
    undo.push("Publish" if publish else "Join a Level")


def sign_in(invitation: Invitation) -> None:
    """Connects the session anew, with another token."""
    global _invitation
    if session is not None:
        if invitation.server != session.address.server:
            raise InvitationError(f"This file's level is on {session.address.server}, and that link is not")
        _invitation = invitation
        session.disconnect("")


def make_live() -> None:
    """Makes a copy the file that is shared. All that was done in it is sent."""
    if session is not None:
        session.is_copy, session.address.path = False, bpy.data.filepath


def _check_path(current: Session) -> None:
    """After Save As, or in a file that was copied by hand, nobody expects to be editing the team's level."""
    address, path = current.address, bpy.data.filepath
    if address.path and path and Path(address.path).resolve() != Path(path).resolve():
        current.become_copy()
    elif not current.is_copy:
        address.path = path


def retry() -> None:
    if session is not None:
        session.disconnect("")


def leave(why: str = "") -> None:
    """Ends the session, and makes the scene an ordinary one."""
    is_released = session is None or session.release_results()
    _end(why if is_released else f"{why or 'You have left'}. {STILL_GENERATED}")
    while scene := saved.linked_scene():
        del scene[saved.PROPERTY]


def _end(why: str = "") -> None:
    global session, problem, _invitation
    if session is not None and session.client is not None:
        session.client.close()
    session, problem, _invitation = None, why, None


def resume() -> None:
    """Takes up the level that the open file was joined to."""
    global session, _invitation
    _end()
    if (scene := saved.linked_scene()) is None:
        return
    try:
        state = saved.load(scene)
        token = tokens().get(state.address.server)
    except (SavedError, InvitationError) as error:
        _end(str(error))
        return
    session = Session(state, is_resumed=True)
    _check_path(session)
    # A file can name any server. Only one that this user has joined before is ever contacted.
    if token is None:
        session.disconnect(f"there is no token here for {state.address.server}: paste an invite link", True)
    else:
        _invitation = Invitation(state.address.server, state.address.level, token)


def _is_dragging() -> bool:
    windows = context().window_manager.windows
    return any(it.bl_idname.startswith(DRAG_OPERATORS) for window in windows for it in window.modal_operators)


def _viewports() -> list[Block]:
    windows = context().window_manager.windows
    return [area for window in windows for area in window.screen.areas if area.type == "VIEW_3D"]


def viewpoint() -> Viewpoint | None:
    """The largest viewport's camera."""
    area = max(_viewports(), key=lambda area: area.width * area.height, default=None)
    if area is None or (view := area.spaces.active.region_3d) is None:
        return None
    matrix = view.view_matrix.inverted_safe()
    target = matrix @ Vector((0, 0, -max(view.view_distance, 1)))
    height = VIEWPORT_SENSOR * min(1, max(area.height, 1) / max(area.width, 1))
    return {
        "position": transform.to_level(matrix.translation),
        "target": transform.to_level(target),
        "field_of_view": 2 * math.atan(height / 2 / area.spaces.active.lens),
    }


def _keep_connected(current: Session) -> None:
    if current.is_copy and current.client is None:
        return
    if not bpy.app.online_access:
        if current.problem != OFFLINE_SETTING and not current.is_stopped:
            current.disconnect(OFFLINE_SETTING)
    elif current.client is None and not current.is_stopped and _invitation is not None:
        current.connect(_invitation)


def tick(settle_seconds: float = 0) -> None:
    """One round. A script with no window, where timers do not run, calls this itself."""
    global _is_joining
    if session is None:
        return
    # Changing a scene while it renders can crash Blender.
    if bpy.app.is_job_running("RENDER"):  # type: ignore[func-returns-value]
        if session.client is not None:
            session.client.pump()
        return
    if not is_valid(session.mirror.scene):
        leave("The level's scene was removed from this file, so you have left it")
        return
    _keep_connected(session)
    was_live = session.is_live
    needs_redraw = session.tick(_is_dragging(), settle_seconds, viewpoint())
    if session.is_live and not was_live and _invitation is not None:
        tokens().keep(_invitation)
    if _is_joining and session.has_level and not session.arriving:
        # So that undoing the first change need not build the whole level again.
        _is_joining = False
        undo.push("Load the Level")
    if session.is_stopped and not session.address.level_id:
        _end(f"Could not open {session.address.level}: {session.problem}")
    if needs_redraw or session is None:
        redraw()


def redraw() -> None:
    for area in _viewports():
        area.tag_redraw()


def _guarded(work: Callable[..., None]) -> Callable[..., None]:
    """After a fault the mirror may be wrong, and would send wrong edits. So the session ends."""

    def run(*arguments: object) -> None:
        try:
            work(*arguments)
        except Exception as error:
            log.exception("the session has stopped")
            _end(f"Setdress stopped after an error: {error!r}. Save and reopen the file to go on")

    return run


def _on_timer() -> float:
    _guarded(tick)(SETTLE_SECONDS)
    return BUSY_TICK_SECONDS if session is not None and session.has_backlog else TICK_SECONDS


def _on_update(_scene: Scene, depsgraph: Depsgraph) -> None:
    if session is not None and depsgraph.mode == "VIEWPORT":
        session.notice(depsgraph)


def _before_undo(*_: object) -> None:
    if session is not None and is_valid(session.mirror.scene):
        _undo.before(session)


def _after_undo(direction: Direction) -> None:
    _undo.restore_preferences()
    if session is not None:
        _undo.after(session, direction)


def _store() -> None:
    if session is not None and is_valid(session.mirror.scene) and session.address.level_id:
        session.look_at_unevaluated()
        session.catch_up()
        session.store()


def _before_save(path: object = "", *_: object) -> None:
    if session is not None and not session.address.path:
        session.address.path = bpy.data.filepath or str(path)
    _store()


def _after_save(path: object = "", *_: object) -> None:
    if session is not None and not bpy.data.filepath and session.address.path == path:
        # It was Save Copy, which only shows now, and the copy takes itself for the live file.
        session.address.path = UNSAVED_FILE
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    _follow_path()


def _follow_path(*_: object) -> None:
    if session is not None:
        _check_path(session)


def _before_load(*_: object) -> None:
    # The load may fail, and leave this file open.
    _store()
    _end()


HANDLERS = {
    name: bpy.app.handlers.persistent(_guarded(work))
    for name, work in dict[str, Callable[..., None]](
        depsgraph_update_post=_on_update,
        undo_pre=_before_undo,
        redo_pre=_before_undo,
        undo_post=lambda *_: _after_undo(Direction.UNDO),
        redo_post=lambda *_: _after_undo(Direction.REDO),
        save_pre=_before_save,
        save_post=_after_save,
        save_post_fail=_follow_path,
        load_pre=_before_load,
        load_post=lambda *_: resume(),
        load_post_fail=lambda *_: resume(),
    ).items()
}
# An add-on may not touch the file while it is being enabled.
_resume_soon = _guarded(lambda: None if session else resume())


def register() -> None:
    for name, handler in HANDLERS.items():
        getattr(bpy.app.handlers, name).append(handler)
    bpy.app.timers.register(_on_timer, persistent=True)
    bpy.app.timers.register(_resume_soon)


def unregister() -> None:
    _guarded(_store)()
    _end()
    for name, handler in HANDLERS.items():
        getattr(bpy.app.handlers, name).remove(handler)
    for timer in (_on_timer, _resume_soon):
        if bpy.app.timers.is_registered(timer):
            bpy.app.timers.unregister(timer)
