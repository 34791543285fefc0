"""Each test has an empty Blender and a level of its own, on one real server."""

import atexit
import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

# Before Blender starts, so that no test reads or writes the user's own settings and tokens.
RESOURCES = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = RESOURCES.name
os.environ.pop("BLENDER_USER_CONFIG", None)

import artist  # noqa: E402
import setdress  # noqa: E402
from harness import Colleague, Proxy, Server  # noqa: E402
from setdress import runtime  # noqa: E402


def pytest_sessionfinish(exitstatus: int) -> None:
    """Blender as a module hangs while it shuts down, once it has been through an undo."""

    def leave() -> None:
        RESOURCES.cleanup()
        sys.stdout.flush()
        os._exit(exitstatus)

    atexit.register(leave)


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.kill()


@pytest.fixture(autouse=True)
def blender(caplog: pytest.LogCaptureFixture) -> Iterator[None]:
    artist.open_blender()
    setdress.register()
    yield
    runtime.leave()
    setdress.unregister()
    assert not [it for phase in ("setup", "call") for it in caplog.get_records(phase) if it.exc_info]


@pytest.fixture
def proxy(server: Server) -> Iterator[Proxy]:
    proxy = Proxy(server, lambda: artist.until(lambda: not artist.session().is_live))
    yield proxy
    proxy.close()


@pytest.fixture
def newcomer(server: Server) -> Colleague:
    """A colleague whose level has yet to be made."""
    return Colleague(server, f"level-{uuid.uuid4()}")


@pytest.fixture
def bo(newcomer: Colleague) -> Colleague:
    newcomer.ask("PUT")
    return newcomer


@pytest.fixture
def link(server: Server, proxy: Proxy, newcomer: Colleague) -> str:
    return f"{proxy.url}/#token={server.invite('Ada')}&level={newcomer.level}"


@pytest.fixture
def joined(bo: Colleague, link: str) -> None:
    """This Blender is in Bo's level, which is still empty."""
    artist.join(link)


@pytest.fixture
def other(tmp_path: Path) -> Iterator[artist.OtherBlender]:
    other = artist.OtherBlender(tmp_path)
    yield other
    other.close()
