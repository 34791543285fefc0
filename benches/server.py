"""A server on loopback with an empty data folder, for the benchmarks to measure."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The caller's own settings would change what is measured.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SETDRESS_")}


class Client:
    """Someone who uses that server, over HTTP or through the command that the benchmark was given."""

    def __init__(self, data: Path, token: str) -> None:
        self.data, self.token = data, token
        self.url = (data / "server.url").read_text().strip()
        self.connection = http.client.HTTPConnection(self.url.removeprefix("http://"))

    def call(self, method: str, path: str, body: object = None) -> Any:
        sent = None if body is None else json.dumps(body).encode()
        self.connection.request(method, f"/api{path}", sent, {"authorization": f"Bearer {self.token}"})
        response = self.connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return json.loads(answer)

    def invite(self, name: str) -> "Client":
        return Client(self.data, self.call("POST", "/tokens", {"name": name, "role": "editor"})["token"])

    def edit(self, level: str, *commands: object) -> Any:
        """Gives the ids of what they made."""
        return self.call("POST", f"/levels/{level}/edits", {"commands": commands}).get("created")

    def run(self, *arguments: str) -> None:
        own = {"SETDRESS_URL": self.url, "SETDRESS_TOKEN": self.token, "SETDRESS_DATA": str(self.data)}
        command = [sys.argv[1], *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT | own)


@contextlib.contextmanager
def serve(*, has_worker: bool = False) -> Iterator[Client]:
    """Gives the server's owner."""
    with tempfile.TemporaryDirectory() as folder:
        data, environment = Path(folder), ENVIRONMENT | {"SETDRESS_LOG": "warn"}
        command = [sys.argv[1], "serve", "--data", folder, "--listen", "127.0.0.1:0"]
        command += [] if has_worker else ["--no-worker"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
            try:
                while not (data / "server.url").exists():
                    assert server.poll() is None, "the server did not start"
                    time.sleep(0.01)
                yield Client(data, (data / "owner.token").read_text().strip())
            finally:
                server.terminate()
