"""The Setdress tab of the viewport's sidebar."""

import itertools
import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import TypeVar

import bpy

from .. import runtime
from ..blocks.adapter import Block, context
from ..session import Session

Item = TypeVar("Item")
# The panel is drawn often, and a list can be as long as the level.
MAX_ROWS = 20
PIXELS_PER_LETTER = 7.2
MARGIN_PIXELS = 75


def paragraph(layout: Block, text: str, icon: str = "NONE") -> None:
    """Labels do not wrap by themselves."""
    scale = context().preferences.system.ui_scale or 1
    width = getattr(bpy.context.region, "width", 300) / scale
    column = layout.column(align=True)
    column.scale_y = 0.8
    for index, line in enumerate(
        textwrap.wrap(text[:1000], max(int((width - MARGIN_PIXELS) / PIXELS_PER_LETTER), 12))
    ):
        column.label(text=line, translate=False, icon="BLANK1" if index and icon != "NONE" else icon)


def button(layout: Block, operator: str, text: str, icon: str = "NONE", **properties: object) -> None:
    drawn = layout.operator(f"setdress.{operator}", text=text, icon=icon, translate=False)
    for name, value in properties.items():
        setattr(drawn, name, value)


def _some(layout: Block, items: Sequence[Item]) -> Iterator[Item]:
    yield from items[:MAX_ROWS]
    if len(items) > MAX_ROWS:
        layout.label(text=f"and {len(items) - MAX_ROWS} more")


def status(session: Session) -> tuple[str, str]:
    """The saved state, in words and as an icon."""
    unsent = len(session.outbox.edits)
    waiting = f" {unsent} {'edit waits' if unsent == 1 else 'edits wait'} in this file." if unsent else ""
    if session.is_copy:
        live = session.address.path
        return f"This is a copy, so nothing that you do here is shared. The live file is {live}.", "DUPLICATE"
    if session.outbox.refusal:
        return f"An edit was refused: {session.outbox.refusal.why}.{waiting}", "ERROR"
    if session.problem:
        return f"Offline: {session.problem}.{waiting}", "ERROR"
    if not session.is_live:
        return "Connecting", "TIME"
    if not session.team.may_edit:
        return f"Watching as a {session.team.role}", "HIDE_OFF"
    if not session.is_saved:
        return "Saving", "TIME"
    if session.publisher.has_held:
        return f"Saved, at revision {session.address.revision}, except for results that wait", "TIME"
    return f"Saved, at revision {session.address.revision}", "CHECKMARK"


def unshared(session: Session) -> list[tuple[str, str, str]]:
    """The id and name of each thing that cannot be shared or shown, and why."""
    mirror = session.mirror
    rows = [
        (binding.id, name, ". ".join(map(_capital, notes))) for binding, (name, notes) in mirror.notes.items()
    ]
    for id in dict.fromkeys(session.incoming.level.overrides.values()):
        if binding := mirror.bindings.get(id):
            name = str(binding.shown.get("name", ""))
            rows.append((id, name, "What it overrides in its prefab is not shown here"))
    rows += [("", name, "It is a copy of terrain or scatter") for name in session.world.copies]
    return rows


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _brief(value: object, session: Session) -> str:
    if isinstance(value, list) and all(isinstance(part, (int, float)) for part in value):
        return ", ".join(f"{part:.4g}" for part in value)
    if isinstance(value, str) and value in session.incoming.level.objects:
        value = session.incoming.level.get(value, "name")
    return "unset" if value is None else textwrap.shorten(json.dumps(value, ensure_ascii=False)[:200], 40)


class Tab(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Setdress"


class Main(Tab):
    bl_idname, bl_label = "SETDRESS_PT_main", "Setdress"

    def draw(self, _context: Block) -> None:
        layout: Block = self.layout
        session = runtime.session
        if session is None:
            if problem := runtime.problem or ("" if bpy.app.online_access else runtime.OFFLINE_SETTING):
                paragraph(layout, problem, "ERROR")
            button(layout, "join", "Join a Level", "LINKED")
            button(layout, "publish", "Publish This Scene", "EXPORT")
            return
        row = layout.split(factor=0.7)
        row.label(text=session.address.level, icon="WORLD", translate=False)
        button(row, "leave", "Leave")
        paragraph(layout, *status(session))
        if session.is_copy:
            button(layout, "make_live", "Make This File Live", "LINKED")
            return
        if session.arriving:
            problem = session.incoming.downloads.problem or session.world.downloads.problem
            paragraph(layout, f"{session.arriving} changes are waiting to be shown. {problem}", "IMPORT")
        for warning in _some(layout, session.world.downloads.warnings):
            paragraph(layout, _capital(warning), "ERROR")
        if session.is_stopped or session.outbox.refusal:
            button(layout, "retry", "Try Again", "FILE_REFRESH")
            button(layout, "sign_in", "Paste an Invite Link", "LINKED")
        if session.outbox.refusal:
            button(layout, "discard", "Discard That Change", "TRASH")
        if session.team.messages or session.team.notices:
            box = layout.box()
            for message in session.team.messages:
                paragraph(box, message, "INFO")
            for notice in _some(box, session.team.notices[::-1]):
                paragraph(box, notice["text"], "INFO")
                if notice["kind"] == "deleted" and session.team.may_edit:
                    button(box, "bring_back", "Bring It Back", revision=notice["revision"])
            button(box, "clear_messages", "Clear")


class Section(Tab):
    bl_parent_id = Main.bl_idname

    @classmethod
    def has_content(cls, session: Session) -> bool:
        return session.is_live

    @classmethod
    def poll(cls, _context: Block) -> bool:
        return runtime.session is not None and cls.has_content(runtime.session)

    def fill(self, layout: Block, session: Session) -> None:
        raise NotImplementedError

    def draw(self, _context: Block) -> None:
        if runtime.session is not None:
            self.fill(self.layout, runtime.session)


class People(Section):
    bl_idname, bl_label = "SETDRESS_PT_people", "Here Now"

    def fill(self, layout: Block, session: Session) -> None:
        layout.label(text=f"{session.team.name} (you)", icon="USER", translate=False)
        for peer, presence in _some(layout, list(session.team.peers.items())):
            row = layout.row()
            row.label(text=presence["name"], icon="USER", translate=False)
            if presence.get("camera"):
                button(row, "show", "", "VIEW_CAMERA", peer=str(peer))


class Conflicts(Section):
    bl_idname, bl_label = "SETDRESS_PT_conflicts", "Conflicts"

    @classmethod
    def has_content(cls, session: Session) -> bool:
        return bool(session.team.conflicts)

    def fill(self, layout: Block, session: Session) -> None:
        for choice in _some(layout, session.team.conflicts):
            box, conflict = layout.box(), choice.conflicts[0]
            paragraph(box, choice.text, "ERROR")
            for it in choice.values:
                paragraph(box, f"My {it['field']}: {_brief(it['value'], session)}")
                paragraph(box, f"Theirs: {_brief(it['theirs'], session)}")
            row = box.row(align=True)
            if choice.is_linked:
                button(row, "make_local", "Make Local", conflict=conflict["id"])
            else:
                button(row, "settle", choice.apply, conflict=conflict["id"], apply=True)
            button(row, "settle", choice.dismiss, conflict=conflict["id"], apply=False)
            button(row, "show", "", "RESTRICT_SELECT_OFF", object=conflict["object"])
        if len(session.team.conflicts) > 1:
            row = layout.row(align=True)
            button(row, "settle", "All Mine", conflict=-1, apply=True)
            button(row, "settle", "All Theirs", conflict=-1, apply=False)


class Overruled(Section):
    bl_idname, bl_label = "SETDRESS_PT_overruled", "Different in the Level"

    @classmethod
    def has_content(cls, session: Session) -> bool:
        return bool(session.publisher.overruled())

    def fill(self, layout: Block, session: Session) -> None:
        for binding in _some(layout, session.publisher.overruled()):
            box, name = layout.box(), binding.shown.get("name")
            paragraph(box, f"{name}: the level has another version than the one generated here", "ERROR")
            if session.mirror.results[binding.id].awaits_choice:
                paragraph(box, "A colleague has edited its instances, so your new result waits")
            row = box.row(align=True)
            button(row, "settle_result", "Use Mine", object=binding.id, mine=True)
            button(row, "settle_result", "Use Theirs", object=binding.id, mine=False)
            button(row, "show", "", "RESTRICT_SELECT_OFF", object=binding.id)


class Locks(Section):
    bl_idname, bl_label = "SETDRESS_PT_locks", "Locks"

    def fill(self, layout: Block, session: Session) -> None:
        for lock in _some(layout, session.team.locks):
            row = layout.row()
            row.label(text=f"{lock['name']}: {lock['holder']}", icon="LOCKED", translate=False)
            button(row, "show", "", "RESTRICT_SELECT_OFF", object=lock["object"])
        if session.team.may_edit:
            row = layout.row(align=True)
            button(row, "lock", "Lock Selection")
            button(row, "unlock", "Unlock Mine")


class Comments(Section):
    bl_idname, bl_label = "SETDRESS_PT_comments", "Comments"

    def fill(self, layout: Block, session: Session) -> None:
        for thread in _some(layout, session.team.threads[::-1]):
            box = layout.box()
            for comment in itertools.chain(thread["comments"][:1], thread["comments"][1:][-4:]):
                paragraph(box, f"{comment['author']}: {comment['text']}")
            row = box.row(align=True)
            button(row, "comment", "Reply", thread=thread["id"])
            button(row, "resolve", "Resolve", thread=thread["id"])
            button(row, "show", "", "VIEW_CAMERA", thread=thread["id"])
        button(layout, "comment", "New Comment", "ADD", thread=-1)


class Unshared(Section):
    bl_idname, bl_label = "SETDRESS_PT_unshared", "Not Shared"

    @classmethod
    def has_content(cls, session: Session) -> bool:
        return bool(session.mirror.notes or session.world.copies or session.incoming.level.overrides)

    def fill(self, layout: Block, session: Session) -> None:
        for _, name, why in _some(layout, unshared(session)):
            paragraph(layout, f"{name}: {why}", "DOT")


PANELS = (Main, People, Conflicts, Overruled, Locks, Comments, Unshared)
register, unregister = bpy.utils.register_classes_factory(PANELS)  # type: ignore[func-returns-value, misc]
