"""A Blender property for each value of a component, so that each gets the widget of its declared type.

They store nothing: each reads and writes its object's components. Blender allows no new property while it
draws, so those that a panel lacks are made just after.
"""

import json
from collections.abc import Callable
from typing import Any

import bpy
import numpy as np
from bpy import props
from mathutils import Euler, Quaternion

from .. import component_values, runtime
from ..blocks.adapter import Block
from ..component_values import Path, Row
from ..messages import Declaration
from ..session import Session

MAX_INTEGER = 2**31 - 1
MAX_FLOAT = 3e38


class Widgets(bpy.types.PropertyGroup):
    """It is `setdress_widgets` on every object."""


# The property for each path and declaration.
_names: dict[str, str] = {}
_missing: dict[str, Row] = {}
# Blender needs the texts of a menu to be kept alive.
_menus: list[object] = []


def choices(session: Session, declaration: Declaration) -> dict[str, str]:
    """What a reference can name, by id. Each has a label of its own."""
    kind, bindings = declaration.get("kind"), session.mirror.bindings
    found = {id: (it["kind"], it.get("name", "")) for id, it in session.incoming.level.objects.items()}
    for id, binding in bindings.items():
        if binding.is_deleted:
            found.pop(id, None)
        elif binding.is_present and "name" in binding.shown:
            found[id] = binding.adapter.kind, str(binding.shown["name"])
    labels, taken = {}, set()
    for id, (own_kind, name) in found.items():
        if kind == own_kind or (kind is None and own_kind != "level"):
            labels[id] = name if name and name not in taken else f"{name} ({own_kind} {id[:8]})"
            taken.add(name)
    return labels


def _label(id: str) -> str:
    if runtime.session is None:
        return ""
    binding = runtime.session.mirror.bindings.get(id)
    name = binding.shown.get("name") if binding and not binding.is_deleted else None
    return str(name or runtime.session.incoming.level.text(id, "name") or id)


def _choices(declaration: Declaration) -> dict[str, str]:
    return choices(runtime.session, declaration) if runtime.session else {}


def _named(label: str, declaration: Declaration) -> str | None:
    if not label:
        return None
    return {it: id for id, it in _choices(declaration).items()}[label]


def _short(number: float) -> float:
    """As the server writes it, so that it comes back equal."""
    return float(str(np.float32(number)))


def _shorts(numbers: list[float]) -> list[float]:
    return [_short(it) for it in numbers]


def _angles(value: list[float]) -> tuple[float, ...]:
    x, y, z, w = value
    return tuple(Quaternion((w, x, y, z)).normalized().to_euler())


def _quaternion(angles: list[float]) -> list[float]:
    w, x, y, z = Euler(angles).to_quaternion()
    return _shorts([x, y, z, w])


def change(block: Block, path: Path, value: object) -> None:
    if runtime.session is not None:
        component_values.put(block, runtime.session.mirror.component_types, path, value)
        runtime.session.mirror.look_again(block, deep=False)


def _accessors(row: Row, show: Callable[[Any], object], store: Callable[[Any], object]) -> dict[str, Any]:
    def get(widgets: Block) -> object:
        types = runtime.session.mirror.component_types if runtime.session else {}
        try:
            return show(component_values.get(widgets.id_data, types, row.path))
        except (LookupError, TypeError, ValueError):
            # The value is from before its declaration changed.
            return show(component_values.initial(row.declaration))

    def put(widgets: Block, shown: object) -> None:
        try:
            value = store(shown)
        except KeyError:
            if runtime.session is not None:
                runtime.session.team.tell(f"The level has no {row.declaration.get('kind', 'object')} {shown}")
        else:
            change(widgets.id_data, row.path, value)

    return {"get": get, "set": put, "description": row.declaration.get("about", ""), "options": set()}


def _property(row: Row) -> object:
    declaration: Any = row.declaration

    def numbers(value: list[float], size: int) -> list[float]:
        return [float(value[index]) for index in range(size)]

    match declaration["type"]:
        case "boolean":
            return props.BoolProperty(**_accessors(row, bool, bool))
        case "integer":
            limits = _limits(declaration, MAX_INTEGER)
            accessors = _accessors(row, lambda it: int(_clamp(it, limits)), lambda it: _clamp(it, limits))
            return props.IntProperty(**limits, **accessors)
        case "number":
            limits = _limits(declaration, MAX_FLOAT)
            accessors = _accessors(row, float, lambda it: _short(_clamp(it, limits)))
            return props.FloatProperty(precision=3, **limits, **accessors)
        case "vector":
            size = declaration.get("size", 3)
            return props.FloatVectorProperty(
                size=size, **_accessors(row, lambda it: numbers(it, size), _shorts)
            )
        case "color":
            size = declaration.get("size", 4)
            accessors = _accessors(row, lambda it: numbers(it, size), _shorts)
            return props.FloatVectorProperty(size=size, subtype="COLOR", min=0, max=1, **accessors)
        case "rotation":
            return props.FloatVectorProperty(subtype="EULER", **_accessors(row, _angles, _quaternion))
        case "enum" if values := declaration["values"]:
            _menus.append(items := [(it or " ", it, "") for it in values])
            return props.EnumProperty(items=items, **_accessors(row, values.index, values.__getitem__))
        case "reference":
            accessors = _accessors(row, lambda it: _label(str(it or "")), lambda it: _named(it, declaration))
            return props.StringProperty(
                search=lambda _self, _context, _text: _choices(declaration).values(), **accessors
            )
    return props.StringProperty(**_accessors(row, lambda it: str(it or ""), str))


def _limits(declaration: Declaration, most: float) -> dict[str, Any]:
    widest = {"min": -most, "max": most}
    low, high = declaration.get("min", -most), declaration.get("max", most)
    return {"min": type(most)(_clamp(low, widest)), "max": type(most)(_clamp(high, widest))}


def _clamp(number: float, limits: dict[str, float]) -> float:
    """Blender leaves that to the setter, if a script gives the number."""
    return min(max(number, limits["min"]), limits["max"])


def name_of(row: Row) -> str | None:
    """The property of `setdress_widgets` that edits a row, once there is one."""
    key = json.dumps([row.path, row.declaration])
    if key not in _names:
        _missing[key] = row
        if not bpy.app.timers.is_registered(define_missing):
            bpy.app.timers.register(define_missing)
    return _names.get(key)


def define_missing() -> None:
    while _missing:
        key, row = _missing.popitem()
        _names[key] = f"value_{len(_names)}"
        setattr(Widgets, _names[key], _property(row))
    runtime.redraw()


def register() -> None:
    bpy.utils.register_class(Widgets)
    bpy.types.Object.setdress_widgets = props.PointerProperty(type=Widgets)


def unregister() -> None:
    if bpy.app.timers.is_registered(define_missing):
        bpy.app.timers.unregister(define_missing)
    for name in _names.values():
        delattr(Widgets, name)
    for table in (_names, _missing, _menus):
        table.clear()
    del bpy.types.Object.setdress_widgets
    bpy.utils.unregister_class(Widgets)
