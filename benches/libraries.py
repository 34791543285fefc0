"""Times the update of one piece that has 10,000 placements in each of 20 levels.

python3 benches/libraries.py target/release/setdress
"""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from comments import Api, serve

LEVELS = [f"level-{number}" for number in range(20)]
PLACEMENTS = 10_000
PIECES = 200
# One placement in this many overrides a part.
OVERRIDDEN = 10


def add(kind: str, **fields: object) -> dict[str, Any]:
    return {"op": "add", "kind": kind, "set": fields}


def edit(api: Api, level: str, commands: list[dict[str, Any]]) -> Any:
    return api.call("POST", f"/levels/{level}/edits", {"commands": commands}).get("created")


def nodes(api: Api, level: str, name: str) -> dict[str, Any]:
    objects = api.call("GET", f"/levels/{level}")["objects"]
    return {key: fields for key, fields in objects.items() if fields.get("name") == name}


def build(api: Api) -> str:
    """Makes the kit and the levels, each of which links all of it. Gives the id of the seat of the piece."""
    api.call("PUT", "/levels/kit")
    prefabs = edit(api, "kit", [add("prefab", name=f"Piece {number}") for number in range(PIECES)])
    legs = [add("node", name="Leg", parent=prefab, shape="box") for prefab in prefabs for _ in range(4)]
    seat: str = edit(api, "kit", [add("node", name="Seat", parent=prefabs[0], shape="box"), *legs])[0]
    for level in LEVELS:
        api.call("PUT", f"/levels/{level}")
        api.call("POST", f"/levels/{level}/libraries/link", {"library": "kit"})
        [(part, fields)] = nodes(api, level, "Seat").items()
        places = ([at % 100, 0, at // 100] for at in range(PLACEMENTS))
        placed = edit(api, level, [add("node", prefab=fields["parent"], translation=it) for it in places])
        edit(
            api,
            level,
            [{"op": "update", "ids": placed[::OVERRIDDEN], "part": [part], "set": {"visible": False}}],
        )
    return seat


def measure(address: str, token: str) -> None:
    api = Api(address, token)
    seat = build(api)

    def over_http(level: str) -> None:
        api.call("POST", f"/levels/{level}/libraries/update", {})

    def by_command(level: str) -> None:
        command = [sys.argv[1], "update", level, "--server", f"http://{address}", "--token", token]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    ways: dict[str, Callable[[str], None]] = {"over HTTP": over_http, "by `setdress update`": by_command}
    for width, (way, update) in enumerate(ways.items(), start=2):
        edit(api, "kit", [{"op": "update", "id": seat, "set": {"size": [width, 1, 1]}}])
        start = time.perf_counter()
        for level in LEVELS:
            update(level)
        print(f"{(time.perf_counter() - start) * 1000:7.0f} ms  {len(LEVELS)} updates {way}")
        for level in LEVELS:
            assert [it["size"] for it in nodes(api, level, "Seat").values()] == [[width, 1, 1]], level


if __name__ == "__main__":
    serve(sys.argv[1], measure)
