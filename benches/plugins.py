"""Times the example plugins on a small level and a large one, over HTTP and through the command line.

python3 benches/plugins.py target/release/setdress [OPTIONS OF `plugin install`]
"""

import statistics
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from server import Client, serve

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "plugins"
SIZES = [100, 100_000]


def node(index: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(index)))


def measure(server: Client, size: int) -> None:
    level = f"props-{size}"
    objects = {
        node(index): {"kind": "node", "name": f"Prop {index}", "translation": [index * 0.37, 0, index % 91]}
        for index in range(size)
    }
    server.call("PUT", f"/levels/{level}", {"format": 1, "objects": objects})

    def median(what: str, rounds: int, work: Callable[[], object], edits: bool = True) -> None:
        times = []
        for _ in range(rounds):
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
            if edits:
                server.call("POST", f"/levels/{level}/undo")
        print(f"{size:>7} objects  {what:<44}{statistics.median(times) * 1000:8.1f} ms", flush=True)

    def align(count: int) -> Callable[[], object]:
        body = {"selection": [node(index) for index in range(count)]}
        return lambda: server.call("POST", f"/levels/{level}/plugins/align/actions/align", body)

    run = ["plugin", "run", level, "align", "align"]
    median("align 50 nodes over HTTP", 15, align(50))
    median("the same from the command line, by id", 15, lambda: server.run(*run, *map(node, range(50))))
    median("the same, by name", 5, lambda: server.run(*run, *(f"Prop {index}" for index in range(50))))
    median("align every node over HTTP", 3, align(size))
    median("the naming check", 3, lambda: server.call("GET", f"/levels/{level}/checks"), edits=False)


if __name__ == "__main__":
    with serve() as owner:
        for name in ["align", "naming"]:
            owner.run("plugin", "install", str(EXAMPLES / name), *sys.argv[2:])
        for size in SIZES:
            measure(owner, size)
