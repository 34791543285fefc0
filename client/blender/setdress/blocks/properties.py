"""Custom properties, which are the level's `extras`."""

import json
import math
from typing import Any

from bpy.types import ID

from ..fields import EXTRAS, Fields
from .adapter import Reading

# The extension's own properties start with this.
PRIVATE = "setdress_"
STAMP = PRIVATE + "id"
# Starts the text that stands for a value which no property can hold, such as a mixed list.
AS_TEXT = "json:"
# Blender rewrites these when it loads a file.
BLENDERS_OWN = ("_RNA_UI", "cycles", "cycles_curves", "cycles_visibility")
MAX_KEY_BYTES = 63
# Within the server's limit.
MAX_DEPTH = 60


def _plain(value: Any, depth: int = 0) -> object:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if depth == MAX_DEPTH:
        raise ValueError("it nests too deep")
    if isinstance(value, list) or hasattr(value, "to_list"):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, dict) or hasattr(value, "to_dict"):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    raise ValueError("it is not made of text, finite numbers, lists and groups")


def _value(stored: object) -> object:
    if isinstance(stored, str) and stored.startswith(AS_TEXT):
        try:
            return _plain(json.loads(stored.removeprefix(AS_TEXT)))
        except (ValueError, RecursionError):
            return stored
    return _plain(stored)


def _belongs_to_add_on(block: ID, key: str) -> bool:
    declared = block.bl_rna.properties.get(key)
    return key.startswith(PRIVATE) or key in BLENDERS_OWN or (declared is not None and declared.is_runtime)


def has_any(block: ID) -> bool:
    return any(not _belongs_to_add_on(block, key) for key, _ in block.items())


def read(block: ID, reading: Reading) -> None:
    for key, stored in block.items():
        if key == STAMP:
            continue
        if _belongs_to_add_on(block, key):
            # Enabling an add-on that claims the name takes nothing from the level.
            reading.keep(EXTRAS + key)
            continue
        try:
            reading.fields[EXTRAS + key] = [_value(stored)]
        except ValueError as error:
            reading.keep(EXTRAS + key)
            reading.notes.append(f"the property {key} is not shared: {error}")


def write(block: ID, target: Fields, changed: set[str]) -> None:
    for field in changed:
        if not field.startswith(EXTRAS):
            continue
        key, wrapped = field.removeprefix(EXTRAS), target.get(field)
        if "\0" in key or len(key.encode()) > MAX_KEY_BYTES or _belongs_to_add_on(block, key):
            continue
        if not isinstance(wrapped, list):
            block.pop(key, None)
        elif not _store(block, key, wrapped[0]):
            block[key] = AS_TEXT + json.dumps(wrapped[0])


def _store(block: ID, key: str, value: object) -> bool:
    try:
        block[key] = value
        return bool(_value(block[key]) == value)
    except (TypeError, OverflowError, KeyError, ValueError):
        return False
