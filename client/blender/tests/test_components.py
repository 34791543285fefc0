"""Components, through the panel's own widgets."""

import json
import math

import bpy
import pytest

from artist import block, draw_panel, join, notes, panel_text, select, step, sync
from harness import Colleague
from setdress import runtime

DOOR = {
    "locked": {"type": "boolean", "default": True},
    "speed": {"type": "number", "min": 0, "max": 5, "unit": "m/s"},
    "price": {"type": "integer"},
    "sign": {"type": "text"},
    "sound": {"type": "enum", "values": ["wood", "iron"]},
    "hinge": {"type": "vector"},
    "tint": {"type": "color", "size": 3},
    "open": {"type": "rotation"},
    "key": {"type": "reference", "kind": "node"},
    "lock": {"type": "struct", "members": {"pins": {"type": "integer", "default": 3}}},
    "loot": {"type": "list", "of": {"type": "struct", "members": {"gold": {"type": "integer"}}}},
    "tags": {"type": "map", "of": {"type": "text"}},
}


def shown(label: str) -> object:
    return getattr(*draw_panel().widgets[label])


def enter(label: str, value: object) -> None:
    setattr(*draw_panel().widgets[label], value)


def test_each_declared_type_is_edited_in_its_own_widget(bo: Colleague, link: str) -> None:
    bo.add("component_type", name="door", extends=bo.add("component_type", name="base", properties=DOOR))
    gate, chest = bo.add(name="Gate"), bo.add(name="Chest")
    join(link)
    select(block(gate))
    bpy.ops.setdress.add_component(name="door")
    sync()
    assert (bo.objects[gate]["components"], bo.label) == ({"door": {}}, "Change the components of Gate")
    assert [shown(it) for it in ("Locked", "Sound", "Pins", "Key")] == [True, "wood", 3, ""]
    bpy.ops.setdress.add_item(path=json.dumps(["door", "loot"]))
    bpy.ops.setdress.add_item(path=json.dumps(["door", "tags"]), key="a.b")
    values = {"Locked": False, "Speed (m/s)": 9, "Price": 10**7, "Sign": "Keep out", "Sound": "iron"}
    values |= {"Hinge": (0.1, 2, 3), "Tint": (1, 0.5, 0), "Open": (0, math.pi, 0), "Key": "Chest"}
    for label, value in (values | {"Pins": 5, "Gold": 7, "a.b": "c"}).items():
        enter(label, value)
    sync()
    enter("Price", 10**7 + 1)
    enter("Key", "Nothing")
    sync()
    assert bo.objects[gate]["components"]["door"] == {
        "locked": False,
        "speed": 5,
        "price": 10**7 + 1,
        "sign": "Keep out",
        "sound": "iron",
        "hinge": [0.1, 2, 3],
        "tint": [1, 0.5, 0],
        "open": pytest.approx([0, 1, 0, 0], abs=1e-6),
        "key": chest,
        "lock": {"pins": 5},
        "loot": [{"gold": 7}],
        "tags": {"a.b": "c"},
    }
    assert "The level has no node Nothing" in panel_text()
    for path in (["door", "loot", 0], ["door", "tags", "a.b"]):
        bpy.ops.setdress.remove_value(path=json.dumps(path))
    sync()
    door = bo.objects[gate]["components"]["door"]
    assert (door["loot"], door.get("tags")) == ([], None)
    bpy.ops.setdress.remove_value(path=json.dumps(["door"]))
    sync()
    assert ("components" in bo.objects[gate], bo.conflicts) == (False, [])


def test_properties_merge_one_by_one_and_undo_takes_back_only_mine(bo: Colleague, link: str) -> None:
    bo.add("component_type", name="door", properties=DOOR)
    gate = bo.add(name="Gate", components={"door": {"price": 1}})
    join(link)
    select(block(gate))
    step()
    enter("Speed (m/s)", 0.1)
    bo.update(gate, **{"components.door.price": 2})
    step()
    sync()
    assert (bo.objects[gate]["components"]["door"], shown("Price")) == ({"price": 2, "speed": 0.1}, 2)
    bpy.ops.ed.undo()
    sync()
    assert (bo.objects[gate]["components"]["door"], shown("Price"), bo.conflicts) == ({"price": 2}, 2, [])
    bpy.ops.object.duplicate()
    sync()
    assert bo.find("Gate.001")["components"] == {"door": {"price": 2}}


def test_a_value_from_before_its_declaration_changed_is_left_alone(bo: Colleague, link: str) -> None:
    door = bo.add("component_type", name="door", properties=DOOR)
    values = {"sound": "iron", "sign": "Hello", "loot": [{"gold": 1}]}
    gate = bo.add(name="Gate", components={"door": values})
    join(link)
    changed = {
        "sound": {"type": "enum", "values": ["wood"]},
        "sign": {"type": "number"},
        "loot": DOOR["tags"],
    }
    bo.update(door, properties=changed)
    select(block(gate))
    sync()
    assert (shown("Sound"), shown("Sign"), bo.objects[gate]["components"]["door"]) == ("wood", 0, values)


def test_components_of_another_level_do_not_stop_a_scene_from_being_published(
    bo: Colleague, link: str
) -> None:
    bo.add("component_type", name="door", properties=DOOR)
    bo.add(name="Gate", components={"door": {"price": 1}})
    join(link)
    runtime.leave()
    other = Colleague(bo.server, f"{bo.level}-other")
    bpy.ops.setdress.publish(link=link, level=other.level)
    sync()
    assert other.names() == ["Gate"]
    assert "Gate: The level declares no component door" in notes()
