"""Objects as flat fields, which are the unit of comparing and merging."""

import json
import math
import re
from typing import cast

from .messages import LevelObject

# Map keys are fields of their own, such as `materials.0`. A value of `extras` is wrapped in a list,
# so that a stored null differs from an unset key, which is None or missing. The type of a value
# depends on its key, so `typed` and `reference` read them.
Fields = dict[str, object]

ID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
LEVEL = "00000000-0000-0000-0000-000000000000"
DELETED = "deleted"
EXTRAS = "extras."
MATERIALS = "materials."
COMPONENTS = "components."
GENERATED_BY = "generated_by"
MAPS = ("extras", "materials", "components")
# A few steps of a 32-bit float: what converting axes, or a drag that ends where it began, leaves.
NOISE = 2e-6


class Upload:
    """A blob on its way up. Only the server can hash it."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.hash: str | None = None

    def __eq__(self, other: object) -> bool:
        return other is self or (self.hash is not None and other == self.hash)

    def __hash__(self) -> int:
        return id(self)


# A blob as a field names it.
Blob = str | Upload


def to_json(message: object) -> bytes:
    """A message whose uploads have all finished."""
    return json.dumps(message, default=lambda upload: upload.hash, separators=(",", ":")).encode()


def typed(fields: Fields) -> LevelObject:
    """The server has checked each value against the schema."""
    return cast(LevelObject, fields)


def reference(fields: Fields, field: str) -> str | None:
    id = fields.get(field)
    return id if isinstance(id, str) else None


def flatten(resolved: LevelObject) -> Fields:
    # Blender sorts by name, and has no use for `order`.
    fields = {key: value for key, value in resolved.items() if key != "order" and key not in MAPS}
    for key, value in resolved.get("extras", {}).items():
        fields[EXTRAS + key] = [value]
    for slot, material in resolved.get("materials", {}).items():
        fields[MATERIALS + slot] = material
    for name, component in resolved.get("components", {}).items():
        fields[COMPONENTS + name] = True
        for property, value in component.items():
            field = f"{COMPONENTS}{name}.{property}"
            if isinstance(value, dict):
                fields |= {f"{field}.{key}": item for key, item in value.items()}
            else:
                fields[field] = value
    return fields


def for_command(fields: Fields) -> dict[str, object]:
    """Fields as a command's `set` or `expect`. Only inside a whole map is null a value."""
    members: Fields = {}
    for field, value in fields.items():
        if isinstance(value, list) and field.startswith(EXTRAS):
            typed(members).setdefault("extras", {})[field.removeprefix(EXTRAS)] = value[0]
        else:
            members[field] = value
    return members


def same(field: str, first: object, second: object) -> bool:
    """Whether two values differ by rounding at most."""
    if first == second:
        return True
    if field.startswith((EXTRAS, COMPONENTS)):
        return False
    return _close(first, second) or (
        field == "rotation" and isinstance(first, list) and _close([-part for part in first], second)
    )


def _close(first: object, second: object) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_close(first[key], second[key]) for key in first)
    if not (isinstance(first, list) and isinstance(second, list)):
        return _close([first], [second])
    if len(first) != len(second) or any(type(part) not in (int, float) for part in first + second):
        return False
    tolerance = NOISE * max([0.5, *map(abs, first)])
    return all(abs(one - other) <= tolerance for one, other in zip(first, second, strict=True))


def differing(first: Fields, second: Fields) -> set[str]:
    if first == second:
        return set()
    return {key for key in first.keys() | second.keys() if not same(key, first.get(key), second.get(key))}


def is_finite(value: object) -> bool:
    if isinstance(value, (list, dict)):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def put(fields: Fields, field: str, value: object) -> None:
    if value is None:
        fields.pop(field, None)
    else:
        fields[field] = value
