"""What is done around each of Blender's undos and redos."""

from contextlib import nullcontext

import bpy

from .blocks.adapter import context, is_valid
from .history import Direction
from .mirror import Binding
from .session import Session


class Undo:
    """Blender keeps the data-blocks that are alike in the two snapshots, and reads the rest again.

    A kept one that has since come to point at a colleague's new object then points at freed memory,
    and Blender crashes. With Global Undo off it reads everything again, so that is turned off for the
    length of any undo that follows such a change.
    """

    def __init__(self) -> None:
        self._was_clean: bool | None = None
        self._reads_all = False
        self._open: set[Binding] = set()

    def before(self, session: Session) -> None:
        preferences = context().preferences
        # Most steps of Edit Mode and the like read no snapshot. With all read again, `after` can tell.
        is_editing = bpy.context.mode != "OBJECT"
        if (session.incoming.has_relinked or is_editing) and preferences.edit.use_global_undo:
            self._was_clean = not preferences.is_dirty
            preferences.edit.use_global_undo = False
        self._reads_all = not preferences.edit.use_global_undo
        if not is_editing:
            session.catch_up()
        elif session.has_level:
            session.send()
        self._open = session.outgoing.open_meshes()

    def restore_preferences(self) -> None:
        if self._was_clean is not None:
            preferences = context().preferences
            preferences.edit.use_global_undo = True
            preferences.is_dirty, self._was_clean = not self._was_clean, None

    def after(self, session: Session, direction: Direction) -> None:
        mirror, incoming = session.mirror, session.incoming
        session.world.forget()
        if not self._reads_all or not is_valid(mirror.scene):
            incoming.has_relinked = False
            if not mirror.refresh_references() or not session.has_level:
                return
            _reconcile(session, direction)
        # The undo may have led back into an Edit Mode from before a colleague changed that mesh.
        for mesh in session.outgoing.open_meshes() - self._open:
            if mesh.history.shows_a_colleagues("geometry"):
                mesh.behind.add("geometry")
                incoming.stale.add(mesh.id)


def _reconcile(session: Session, direction: Direction) -> None:
    """Sends what the artist has taken back of their own, and puts back the rest."""
    mirror = session.mirror
    mirror.is_undoing = True
    try:
        session.publisher.keep_restored_sources()
        mirror.mark_all_dirty(deep=True)
        session.send(f"{direction.name.title()} in Blender", direction)
        mirror.advance_clock()
        session.incoming.visibility.is_stale = True
        session.incoming.apply()
    finally:
        mirror.is_undoing = False


def push(message: str) -> None:
    """Makes an undo step. A timer may have no window of its own."""
    current = context()
    with nullcontext() if current.window else current.temp_override(window=current.window_manager.windows[0]):
        bpy.ops.ed.undo_push(message=message)
