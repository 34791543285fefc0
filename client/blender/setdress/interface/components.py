"""The Components section of the panel, which is for the active object."""

import itertools
import json
from typing import ClassVar

import bpy
from bpy.props import StringProperty

from .. import component_values, runtime
from ..blocks import NODES
from ..blocks.adapter import Block, context
from ..component_values import Path, Row
from ..session import Session
from . import widgets
from .operators import SKIP_SAVE, InSession, properties
from .panel import Section, button, paragraph

MAX_ROWS = 200
PATH = StringProperty(options={"HIDDEN", "SKIP_SAVE"})


def _active(session: Session) -> Block | None:
    block = context().view_layer.objects.active
    binding = session.mirror.by_key.get(block.session_uid) if block else None
    return block if binding and binding.adapter is NODES and binding.is_present else None


class ComponentOperator(InSession):
    bl_options: ClassVar[set[str]] = {"INTERNAL", "UNDO"}

    def change(self, session: Session, block: Block) -> None:
        raise NotImplementedError

    def run(self, session: Session, context: Block) -> None:
        if (block := _active(session)) is not None:
            self.change(session, block)


@properties(name=StringProperty(options=SKIP_SAVE))
class AddComponent(ComponentOperator):
    """Give the selected objects this component"""

    bl_idname, bl_label = "setdress.add_component", "Add a Component"

    def change(self, session: Session, block: Block) -> None:
        if self.name not in session.mirror.component_types:
            self.report({"ERROR"}, f"The level declares no component {self.name}")
            return
        for selected in {block, *context().view_layer.objects.selected}:
            if selected.library is None and self.name not in component_values.names(selected):
                widgets.change(selected, (self.name,), True)


@properties(path=PATH)
class Remove(ComponentOperator):
    """Remove this component or item"""

    bl_idname, bl_label = "setdress.remove_value", "Remove"

    def change(self, session: Session, block: Block) -> None:
        widgets.change(block, tuple(json.loads(self.path)), None)


@properties(path=PATH, key=StringProperty(name="Key", options=SKIP_SAVE))
class AddItem(ComponentOperator):
    """Add an item to this list or map"""

    bl_idname, bl_label = "setdress.add_item", "Add an Item"

    def invoke(self, context: Block, _event: Block) -> set[str]:
        types = runtime.session.mirror.component_types if runtime.session else {}
        if component_values.declaration_at(types, tuple(json.loads(self.path)))["type"] == "map":
            return set(context.window_manager.invoke_props_dialog(self))
        return self.execute(context)

    def change(self, session: Session, block: Block) -> None:
        types, path = session.mirror.component_types, tuple(json.loads(self.path))
        declaration, items = (
            component_values.declaration_at(types, path),
            component_values.get(block, types, path),
        )
        value = component_values.initial(declaration["of"])
        if value is None and declaration["of"]["type"] == "reference":
            value = next(iter(widgets.choices(session, declaration["of"])), None)
        if value is None:
            self.report({"ERROR"}, "The level has nothing that an item could be")
        elif declaration["type"] == "list":
            widgets.change(block, path, [*items, value] if isinstance(items, list) else [value])
        elif self.key and not (isinstance(items, dict) and self.key in items):
            widgets.change(block, (*path, self.key), value)
        else:
            self.report({"ERROR"}, "An item needs a key of its own")


class AddMenu(bpy.types.Menu):
    bl_idname, bl_label = "SETDRESS_MT_components", "Add a Component"

    def draw(self, _context: Block) -> None:
        for name in sorted(runtime.session.mirror.component_types) if runtime.session else ():
            button(self.layout, "add_component", _title(name), name=name)


def _title(key: str | int) -> str:
    return str(key + 1) if isinstance(key, int) else key[:1].upper() + key[1:].replace("_", " ")


def _draw_row(layout: Block, block: Block, row: Row) -> None:
    declaration, key, line = row.declaration, row.path[-1], layout.split(factor=0.4)
    title = key if row.is_item and isinstance(key, str) else _title(key)
    unit = f" ({declaration['unit']})" if "unit" in declaration else ""
    line.label(text="    " * (len(row.path) - 2) + title + unit, translate=False)
    controls = line.row(align=True)
    if declaration["type"] in ("list", "map"):
        button(controls, "add_item", "", "ADD", path=json.dumps(row.path))
    elif declaration["type"] != "struct" and (name := widgets.name_of(row)):
        is_slider = declaration.get("hint") == "slider"
        controls.prop(block.setdress_widgets, name, text="", slider=is_slider, translate=False)
    if row.is_item:
        _remove_button(controls, row.path)


def _remove_button(layout: Block, path: Path) -> None:
    button(layout, "remove_value", "", "X", path=json.dumps(path))


class Components(Section):
    bl_idname, bl_label = "SETDRESS_PT_components", "Components"

    @classmethod
    def has_content(cls, session: Session) -> bool:
        return bool(session.mirror.component_types) and _active(session) is not None

    def fill(self, layout: Block, session: Session) -> None:
        block: Block = _active(session)
        types = session.mirror.component_types
        layout.enabled = session.team.may_edit and block.library is None
        for name in component_values.names(block):
            box = layout.box()
            header = box.row()
            header.label(text=_title(name), translate=False)
            _remove_button(header, (name,))
            rows = list(itertools.islice(component_values.rows(block, types, name), MAX_ROWS + 1))
            for row in rows[:MAX_ROWS]:
                _draw_row(box, block, row)
            if len(rows) > MAX_ROWS:
                paragraph(box, "The browser shows the rest")
        layout.menu(AddMenu.bl_idname, icon="ADD")


register, unregister = bpy.utils.register_classes_factory(
    (AddComponent, Remove, AddItem, AddMenu, Components)
)
