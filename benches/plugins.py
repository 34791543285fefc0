"""Times the example plugins on a small level and a large one, over HTTP and through the command line.

python3 benches/plugins.py target/release/setdress [OPTIONS OF `plugin install`]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "plugins"
SIZES = [100, 100_000]


def node(index: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(index)))


class Server:
    def __init__(self, program: str, data: Path) -> None:
        self.program, self.data = program, data
        self.url, self.token = ((data / name).read_text().strip() for name in ["server.url", "owner.token"])

    def run(self, *arguments: str) -> None:
        environment = {**os.environ, "SETDRESS_URL": self.url, "SETDRESS_TOKEN": self.token}
        environment["SETDRESS_DATA"] = str(self.data)
        subprocess.run([self.program, *arguments], check=True, stdout=subprocess.DEVNULL, env=environment)

    def request(self, method: str, path: str, body: object = None) -> None:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/levels/{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            response.read()


def measure(server: Server, size: int) -> None:
    level = f"props-{size}"
    objects = {
        node(index): {"kind": "node", "name": f"Prop {index}", "translation": [index * 0.37, 0, index % 91]}
        for index in range(size)
    }
    server.request("PUT", level, {"format": 1, "objects": objects})

    def median(what: str, rounds: int, work: Callable[[], None], edits: bool = True) -> None:
        times = []
        for _ in range(rounds):
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
            if edits:
                server.request("POST", f"{level}/undo")
        print(f"{size:>7} objects  {what:<44}{statistics.median(times) * 1000:8.1f} ms", flush=True)

    def align(count: int) -> Callable[[], None]:
        body = {"selection": [node(index) for index in range(count)]}
        return lambda: server.request("POST", f"{level}/plugins/align/actions/align", body)

    run = ["plugin", "run", level, "align", "align"]
    median("align 50 nodes over HTTP", 15, align(50))
    median("the same from the command line, by id", 15, lambda: server.run(*run, *map(node, range(50))))
    median("the same, by name", 5, lambda: server.run(*run, *(f"Prop {index}" for index in range(50))))
    median("align every node over HTTP", 3, align(size))
    median("the naming check", 3, lambda: server.request("GET", f"{level}/checks"), edits=False)


def main() -> None:
    program = sys.argv[1]
    with tempfile.TemporaryDirectory() as folder:
        serve = [program, "serve", "--no-worker", "--data", folder, "--listen", "127.0.0.1:0"]
        plain = {name: value for name, value in os.environ.items() if not name.startswith("SETDRESS_")}
        with subprocess.Popen(serve, env={**plain, "SETDRESS_LOG": "warn"}) as process:
            try:
                while not (Path(folder) / "server.url").exists() and process.poll() is None:
                    time.sleep(0.01)
                server = Server(program, Path(folder))
                for name in ["align", "naming"]:
                    server.run("plugin", "install", str(EXAMPLES / name), *sys.argv[2:])
                for size in SIZES:
                    measure(server, size)
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
