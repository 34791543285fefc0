"""Times the lists of comments and the inbox, on a server with 1,000 levels and 10,000 threads in one of them.

python3 benches/comments.py target/release/setdress
"""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

LEVELS = 1000
THREADS = 10_000
RUNS = 15
TEXT = "@Mika Ito this crate is too close to the edge, and the light behind it flickers."


class Api:
    def __init__(self, address: str, token: str) -> None:
        self.connection = http.client.HTTPConnection(address)
        self.token = token

    def call(self, method: str, path: str, body: object = None) -> Any:
        sent = None if body is None else json.dumps(body).encode()
        self.connection.request(method, f"/api{path}", sent, {"authorization": f"Bearer {self.token}"})
        response = self.connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return json.loads(answer)

    def time(self, method: str, path: str, body: object = None) -> None:
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            self.call(method, path, body)
            seconds.append(time.perf_counter() - start)
        print(f"{statistics.median(seconds) * 1000:7.1f} ms  {method} {path}")


def measure(address: str, token: str) -> None:
    owner = Api(address, token)
    invite = owner.call("POST", "/tokens", {"name": "Mika Ito", "role": "editor"})
    for number in range(LEVELS):
        owner.call("PUT", f"/levels/level-{number}")
        owner.call("POST", f"/levels/level-{number}/comments", {"text": TEXT})
    comments = "/levels/level-0/comments"
    for _ in range(THREADS - 1):
        owner.call("POST", comments, {"text": TEXT})
    owner.time("GET", f"{comments}?resolved=false&limit=100")
    owner.time("GET", f"{comments}?resolved=false&limit=100&before=200")
    owner.time("GET", f"{comments}/counts")
    owner.time("GET", comments)
    owner.time("POST", comments, {"text": TEXT})
    Api(address, invite["token"]).time("GET", "/inbox?unread=true")


def serve(binary: str, measure: Callable[[str, str], None]) -> None:
    """Starts a server, and calls `measure` with its address and the owner's token."""
    with tempfile.TemporaryDirectory() as folder:
        command = [binary, "serve", "--data", folder, "--listen", "127.0.0.1:0", "--no-worker"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                url = Path(folder, "server.url")
                while not url.exists():
                    assert server.poll() is None, "the server did not start"
                    time.sleep(0.05)
                measure(
                    url.read_text().strip().removeprefix("http://"),
                    Path(folder, "owner.token").read_text().strip(),
                )
            finally:
                server.terminate()


if __name__ == "__main__":
    serve(sys.argv[1], measure)
