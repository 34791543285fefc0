"""A real server, a link to it that can be cut, and a colleague who works over HTTP."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
# Long enough for a loaded machine. No test passes or fails by how long it takes.
TIMEOUT_SECONDS = 120


def binary() -> str:
    return os.environ.get("SETDRESS_BIN") or str(Path(__file__).parents[3] / "target/debug/setdress")


class Server:
    def __init__(self, home: Path) -> None:
        self.home, self.address = home, "127.0.0.1:0"
        self.start()

    @property
    def owner(self) -> str:
        return (self.home / "data/owner.token").read_text().strip()

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def start(self) -> None:
        announced = self.home / "data/server.url"
        announced.unlink(missing_ok=True)
        command = [
            binary(),
            "serve",
            "--no-worker",
            "--data",
            str(self.home / "data"),
            "--listen",
            self.address,
        ]
        with (self.home / "server.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not announced.exists():
            assert self.process.poll() is None, (self.home / "server.log").read_text()
            assert time.monotonic() < deadline, "the server did not start"
            time.sleep(0.01)
        self.address = urlsplit(announced.read_text().strip()).netloc

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def back_up(self) -> None:
        shutil.rmtree(self.home / "backup", ignore_errors=True)
        command = [binary(), "backup", "--data", "data", "backup"]
        subprocess.run(command, cwd=self.home, check=True, capture_output=True)

    def restore(self, *options: str) -> None:
        self.kill()
        shutil.rmtree(self.home / "data")
        command = [binary(), "restore", "backup", "--data", "data", *options]
        subprocess.run(command, cwd=self.home, check=True, capture_output=True)
        self.start()

    def request(self, token: str, method: str, path: str, body: Json | bytes | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        with contextlib.closing(
            http.client.HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)
        ) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            answer = response.read()
        assert response.status == 200, answer
        return answer

    def invite(self, name: str, role: str = "editor") -> str:
        return str(
            json.loads(self.request(self.owner, "POST", "/api/tokens", {"name": name, "role": role}))["token"]
        )

    def run(self, token: str, *arguments: str, text: str = "") -> str:
        """The command line, which is a client built on the Rust SDK."""
        command = [binary(), *arguments, "--server", self.url, "--token", token]
        environment = os.environ | {"HOME": str(self.home), "XDG_CACHE_HOME": str(self.home / "cache")}
        ran = subprocess.run(command, input=text, text=True, capture_output=True, env=environment)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout


class Proxy:
    """Carries connections to a server. `wait_for_client` returns once the client has noticed a lost link."""

    def __init__(self, server: Server, wait_for_client: Callable[[], None]) -> None:
        self.server, self.wait_for_client, self.is_disconnected = server, wait_for_client, False
        # With this the server hears all, and its answers are lost.
        self.drops_answers = False
        self._sockets: list[socket.socket] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                host, port = self.server.address.split(":")
                far = socket.socket()
                is_through = far.connect_ex((host, int(port))) == 0
                self._sockets += [near, far]
                if self.is_disconnected or not is_through:
                    near.close()
                    far.close()
                    continue
                for arguments in ((near, far, False), (far, near, True)):
                    arguments[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._forward, args=arguments, daemon=True).start()

    def _forward(self, source: socket.socket, sink: socket.socket, is_answer: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not (is_answer and self.drops_answers):
                    sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def disconnect(self) -> None:
        self._cut()
        self.wait_for_client()

    def _cut(self) -> None:
        self.is_disconnected = True
        # Not closed yet, since other threads are still using them.
        for end in list(self._sockets):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def reconnect(self) -> None:
        self.is_disconnected = self.drops_answers = False

    def close(self) -> None:
        self._cut()
        with self._listener, contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        for end in self._sockets:
            end.close()


class Nginx:
    """Serves a server under a path, and takes only small bodies. It refuses all under `/closed/`."""

    def __init__(self, server: Server, home: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.origin, self.url = f"http://{address}", f"http://{address}/tools/setdress"
        template = (Path(__file__).parents[2] / "web/tests/nginx.conf").read_text()
        config = template.replace("LISTEN", address).replace("UPSTREAM", server.url)
        (home / "nginx.conf").write_text(config)
        program = shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
        assert program, "nginx is needed: run scripts/setup test"
        self.process = subprocess.Popen([program, "-p", str(home), "-c", "nginx.conf"])
        # It is written once the port is open.
        while not (home / "nginx.pid").exists():
            assert self.process.poll() is None, "nginx did not start"
            time.sleep(0.01)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Colleague:
    def __init__(self, server: Server, level: str) -> None:
        self.server, self.level, self.token = server, level, server.invite("Bo")

    def ask(self, method: str, rest: str = "", body: Json | bytes | None = None) -> Any:
        return json.loads(self.server.request(self.token, method, f"/api/levels/{self.level}{rest}", body))

    def blob(self, hash: str) -> bytes:
        return self.server.request(self.token, "GET", f"/api/levels/{self.level}/blobs/{hash}")

    def edit(self, *commands: Json) -> Json:
        answer: Json = self.ask("POST", "/edits", {"commands": list(commands)})
        assert not answer["held"]
        return answer

    def add(self, kind: str = "node", /, **fields: Any) -> str:
        id = str(uuid.uuid4())
        self.edit({"op": "add", "id": id, "kind": kind, "set": fields})
        return id

    def update(self, id: str, **fields: Any) -> None:
        self.edit({"op": "update", "id": id, "set": fields})

    def delete(self, id: str) -> None:
        self.edit({"op": "delete", "id": id, "force": True})

    @property
    def revision(self) -> int:
        return int(self.ask("GET", "/info")["revision"])

    @property
    def objects(self) -> dict[str, Json]:
        return dict(self.ask("GET")["objects"])

    @property
    def conflicts(self) -> list[Json]:
        return list(self.ask("GET", "/conflicts"))

    @property
    def label(self) -> str:
        """Of the newest revision."""
        return str(self.ask("GET", "/log")["entries"][0]["label"])

    def names(self, kind: str = "node") -> list[str]:
        return sorted(it.get("name", "") for it in self.objects.values() if it["kind"] == kind)

    def find(self, name: str, kind: str = "node") -> Json:
        """The one object of that name, with its id."""
        [found] = [
            it | {"id": id} for id, it in self.objects.items() if (it["kind"], it.get("name")) == (kind, name)
        ]
        return found
