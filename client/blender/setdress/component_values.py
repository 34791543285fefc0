"""An object's components as nested values, which is how the panel shows and changes them.

A path is a type's name, a property, and then any keys and list indices.
"""

import copy
from collections.abc import Iterator
from typing import NamedTuple

from bpy.types import Object

from .blocks import components
from .fields import COMPONENTS
from .messages import Declaration

Path = tuple[str | int, ...]
Types = dict[str, dict[str, Declaration]]
# Each key of these is a field of its own, which merges by itself.
KEYED = ("map", "struct")


class Row(NamedTuple):
    path: Path
    declaration: Declaration
    # Whether it is an item of a list or a map.
    is_item: bool = False


def initial(declaration: Declaration) -> object:
    """What an unset value shows as. A reference has none."""
    if "default" in declaration:
        return copy.deepcopy(declaration["default"])
    match declaration["type"]:
        case "integer" | "number":
            return min(max(0, declaration.get("min", 0)), declaration.get("max", float("inf")))
        case "vector":
            return [0] * declaration.get("size", 3)
        case "color":
            return [1] * declaration.get("size", 4)
        case "enum":
            return next(iter(declaration["values"]), None)
        case kind:
            blank = {
                "boolean": False,
                "text": "",
                "rotation": [0, 0, 0, 1],
                "list": [],
                "map": {},
                "struct": {},
            }
            return blank.get(kind)


def inner(declaration: Declaration, key: str | int) -> Declaration:
    return declaration["members"][str(key)] if declaration["type"] == "struct" else declaration["of"]


def declaration_at(types: Types, path: Path) -> Declaration:
    declaration = types[str(path[0])][str(path[1])]
    for key in path[2:]:
        declaration = inner(declaration, key)
    return declaration


def _field(path: Path) -> str:
    return COMPONENTS + ".".join(map(str, path))


def names(block: Object) -> list[str]:
    return sorted({field.split(".")[1] for field in components.load(block)})


def _items(value: object) -> dict[str | int, object]:
    """Of a list, a map or a struct. A value from before its declaration changed may be none of these."""
    if isinstance(value, list):
        return dict(enumerate(value))
    return dict(value) if isinstance(value, dict) else {}


def get(block: Object, types: Types, path: Path) -> object:
    """With defaults for what is unset."""
    fields, field = components.load(block), _field(path[:2])
    declaration = declaration_at(types, path[:2])
    value = fields.get(field, initial(declaration))
    if declaration["type"] in KEYED and isinstance(value, dict):
        value |= {name[len(field) + 1 :]: it for name, it in fields.items() if name.startswith(field + ".")}
    for key in path[2:]:
        declaration = inner(declaration, key)
        value = _items(value).get(key, initial(declaration))
    return value


def put(block: Object, types: Types, path: Path, value: object) -> None:
    """None removes a component, unsets a property, or takes an item from its list or map."""
    depth = 3 if len(path) > 2 and declaration_at(types, path[:2])["type"] in KEYED else 2
    if len(path) > depth:
        items = _items(get(block, types, path[:-1])) | {path[-1]: value}
        if value is None:
            del items[path[-1]]
        put(block, types, path[:-1], [*items.values()] if isinstance(path[-1], int) else items)
        return
    field = _field(path)
    # A key of a map may have dots in it.
    below = field + "." if len(path) < 3 else ()
    fields = {name: it for name, it in components.load(block).items() if not name.startswith(below)}
    fields.pop(field, None)
    if value is not None:
        fields |= {_field(path[:1]): True, field: value}
    components.store(block, fields)


def rows(block: Object, types: Types, name: str) -> Iterator[Row]:
    """A component's properties, each followed by its items or members."""
    pending = [Row((name, key), it) for key, it in reversed(types.get(name, {}).items())]
    while pending:
        yield (row := pending.pop())
        kind = row.declaration["type"]
        if kind in ("list", *KEYED):
            value = row.declaration["members"] if kind == "struct" else get(block, types, row.path)
            # A value may be from before its declaration changed.
            keys = [*_items(value)] if isinstance(value, list if kind == "list" else dict) else []
            pending += (
                Row((*row.path, it), inner(row.declaration, it), kind != "struct") for it in keys[::-1]
            )
