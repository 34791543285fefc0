"""Behind a real nginx, under a path."""

from collections.abc import Iterator
from pathlib import Path

import bpy
import pytest

from artist import add_cube, block, join, session, sync, until
from harness import Colleague, Nginx, Server
from setdress.interface import panel


@pytest.fixture
def nginx(server: Server, tmp_path: Path) -> Iterator[Nginx]:
    nginx = Nginx(server, tmp_path)
    yield nginx
    nginx.close()


@pytest.mark.parametrize("cuts", [60, 600])
def test_a_body_that_is_too_large_is_named_as_the_proxys_refusal(
    server: Server, bo: Colleague, nginx: Nginx, cuts: int
) -> None:
    crate = bo.add(name="Crate")
    join(f"{nginx.url}/#token={server.invite('Ada')}&level={bo.level}")
    add_cube()
    sync()
    assert bo.names() == ["Crate", "Cube"]
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=cuts, y_subdivisions=cuts)
    until(lambda: session().outbox.refusal)
    status = panel.status(session())[0]
    assert "a proxy in front of the server (nginx" in status
    assert "HTTP status 413" in status
    bpy.data.objects.remove(bpy.data.objects["Grid"])
    bpy.data.meshes.remove(bpy.data.meshes["Grid"])
    bpy.ops.setdress.discard()
    block(crate).location.x = 1
    sync()
    assert bo.objects[crate]["translation"] == [1, 0, 0]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("closed", "refused the request with HTTP status 403"), ("away", "the server cannot be reached")],
)
def test_a_proxy_that_refuses_is_told_from_a_server_that_is_away(nginx: Nginx, path: str, cause: str) -> None:
    bpy.ops.setdress.join(link=f"{nginx.origin}/{path}/#token=a&level=b")
    until(lambda: session().problem)
    assert cause in session().problem
