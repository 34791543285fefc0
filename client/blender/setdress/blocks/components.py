"""Components, which an object keeps as JSON, so that Blender undoes, duplicates and saves them."""

import json

from bpy.types import Object

from ..fields import COMPONENTS, Fields
from .adapter import Reading
from .properties import PRIVATE

PROPERTY = PRIVATE + "components"


def load(block: Object) -> Fields:
    """The object's fields, such as `components.door.locked`."""
    stored = block.get(PROPERTY)
    try:
        fields = json.loads(stored) if isinstance(stored, str) else {}
    except ValueError:
        return {}
    return (
        {key: it for key, it in fields.items() if key.startswith(COMPONENTS)} if type(fields) is dict else {}
    )


def store(block: Object, fields: Fields) -> None:
    if own := {key: value for key, value in fields.items() if key.startswith(COMPONENTS)}:
        block[PROPERTY] = json.dumps(own, sort_keys=True)
    else:
        block.pop(PROPERTY, None)


def read(block: Object, reading: Reading) -> None:
    """An object from another level's file may have components that this level would refuse."""
    unknown = set()
    for field, value in load(block).items():
        _, name, *inner = field.split(".", 3)
        declared = reading.lookup.component_types.get(name)
        is_declared = declared is not None and (not inner or inner[0] in declared)
        if is_declared or value in (reading.previous.get(field), reading.seen.get(field)):
            reading.fields[field] = value
        else:
            unknown.add(name if declared is None else f"{name}.{inner[0]}")
    if unknown:
        reading.notes.append(f"the level declares no component {', '.join(sorted(unknown))}")
