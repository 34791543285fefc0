"""The zip that the server offers."""

import tomllib
import zipfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import setdress
from artist import OtherBlender
from harness import Colleague, Server
from setdress.interface import operators

ROOT = Path(__file__).parents[1]


def test_blender_installs_the_servers_zip_and_joins_with_it(
    server: Server, bo: Colleague, link: str, other: OtherBlender, tmp_path: Path
) -> None:
    file = tmp_path / "setdress-blender.zip"
    with build_opener(ProxyHandler({})).open(f"{server.url}/setdress-blender.zip") as response:
        file.write_bytes(response.read())
    with zipfile.ZipFile(file) as archive:
        assert archive.testzip() is None
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
    workspace = tomllib.loads((ROOT.parents[1] / "Cargo.toml").read_text())["workspace"]
    assert manifest["version"] == workspace["package"]["version"]
    bo.add(name="Crate")
    code = f"""
setdress.unregister()
bpy.ops.extensions.package_install_files(filepath={str(file)!r}, repo="user_default", enable_on_install=True)
installed = sys.modules["bl_ext.user_default.setdress"].runtime
bpy.ops.setdress.join(link={link!r})
until(lambda: installed.tick() or names())
result = names()
"""
    assert other.run(code) == ["Crate"]


def test_every_operator_panel_and_menu_is_registered() -> None:
    members = (it for part in setdress.PARTS for it in vars(part).values())
    classes = {it for it in members if isinstance(it, type) and "bl_idname" in vars(it)}
    assert operators.Leave in classes
    assert [it.__name__ for it in classes if not it.is_registered] == []
