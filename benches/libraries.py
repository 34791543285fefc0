"""Times the update of one piece that has 10,000 placements in each of 20 levels.

python3 benches/libraries.py target/release/setdress
"""

import time
from collections.abc import Callable
from typing import Any

from server import Client, serve

LEVELS = [f"level-{number}" for number in range(20)]
PLACEMENTS = 10_000
PIECES = 200
# One placement in this many overrides a part.
OVERRIDDEN = 10


def add(kind: str, **fields: object) -> dict[str, Any]:
    return {"op": "add", "kind": kind, "set": fields}


def nodes(api: Client, level: str, name: str) -> dict[str, Any]:
    objects = api.call("GET", f"/levels/{level}")["objects"]
    return {key: fields for key, fields in objects.items() if fields.get("name") == name}


def build(api: Client) -> str:
    """Makes the kit and the levels, each of which links all of it. Gives the id of the seat of the piece."""
    api.call("PUT", "/levels/kit")
    prefabs = api.edit("kit", *(add("prefab", name=f"Piece {number}") for number in range(PIECES)))
    legs = [add("node", name="Leg", parent=prefab, shape="box") for prefab in prefabs for _ in range(4)]
    seat: str = api.edit("kit", add("node", name="Seat", parent=prefabs[0], shape="box"), *legs)[0]
    for level in LEVELS:
        api.call("PUT", f"/levels/{level}")
        api.call("POST", f"/levels/{level}/libraries/link", {"library": "kit"})
        [(part, fields)] = nodes(api, level, "Seat").items()
        places = ([at % 100, 0, at // 100] for at in range(PLACEMENTS))
        placed = api.edit(level, *(add("node", prefab=fields["parent"], translation=it) for it in places))
        hide = {"op": "update", "ids": placed[::OVERRIDDEN], "part": [part], "set": {"visible": False}}
        api.edit(level, hide)
    return seat


def measure(api: Client) -> None:
    seat = build(api)
    ways: dict[str, Callable[[str], object]] = {
        "over HTTP": lambda level: api.call("POST", f"/levels/{level}/libraries/update", {}),
        "by `setdress update`": lambda level: api.run("update", level),
    }
    for width, (way, update) in enumerate(ways.items(), start=2):
        api.edit("kit", {"op": "update", "id": seat, "set": {"size": [width, 1, 1]}})
        start = time.perf_counter()
        for level in LEVELS:
            update(level)
        print(f"{(time.perf_counter() - start) * 1000:7.0f} ms  {len(LEVELS)} updates {way}")
        for level in LEVELS:
            assert [it["size"] for it in nodes(api, level, "Seat").values()] == [[width, 1, 1]], level


if __name__ == "__main__":
    with serve() as owner:
        measure(owner)
