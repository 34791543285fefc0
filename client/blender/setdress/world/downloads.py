"""The newest manifest of a level's world, and the tiles and batches that it names."""

import time
from collections.abc import Iterable
from functools import partial

from ..downloads import RETRY_SECONDS
from ..level import Level
from ..messages import Changes, LevelObject, WorldManifest
from ..network.client import Client
from ..network.http import Response

HASHES_PER_REQUEST = 32
# Fewer than the client has connections, so that an artist's upload never waits for the terrain.
MAX_REQUESTS = 2
EMPTY: WorldManifest = {"revision": 0, "terrains": [], "scatters": [], "warnings": []}


class WorldDownloads:
    def __init__(self) -> None:
        self.manifest: WorldManifest | None = None
        # Kept while the manifest names them, so that an undo or a change of detail needs no server.
        self.data: dict[str, bytes] = {}
        self.has_new_manifest = self.has_new_data = False
        self.problem = ""
        self._has_world = self._is_stale = self._is_asking = False
        self._wanted: list[str] = []
        self._asked: list[list[str]] = []
        self._retry_at = 0.0

    @property
    def is_behind(self) -> bool:
        return self._is_stale or self._is_asking or (self.has_new_manifest and not self.is_empty)

    @property
    def is_empty(self) -> bool:
        return self.manifest is None or not (self.manifest["terrains"] or self.manifest["scatters"])

    @property
    def warnings(self) -> list[str]:
        return list((self.manifest or EMPTY)["warnings"])

    def warn(self, text: str) -> None:
        if self.manifest is not None and text not in self.manifest["warnings"]:
            self.manifest["warnings"].append(text)

    def start(self, level: Level) -> None:
        """A level that has no terrain or scatter costs no request."""
        self._has_world |= any(map(_is_world, level.objects.values()))
        self._is_stale = self._has_world
        if not self._has_world:
            self.manifest, self.has_new_manifest = EMPTY, True

    def notice(self, changes: Changes, level: Level) -> None:
        """Takes changes that `level` does not have yet. Those to most nodes leave the world as it is."""
        objects = changes["objects"]
        self._has_world = self._has_world or any(map(_is_world, objects.values()))
        if self._has_world and not self._is_stale:
            touched = [*objects.values(), *(level.objects.get(id) for id in objects)]
            touched += map(level.objects.get, changes.get("removed", ()))
            self._is_stale = any(it and (it.get("kind") != "node" or "terrain" in it) for it in touched)

    def want(self, hashes: Iterable[str]) -> None:
        asked = {hash for request in self._asked for hash in request}
        self._wanted = [hash for hash in dict.fromkeys(hashes) if hash not in self.data and hash not in asked]

    def reset_requests(self) -> None:
        """For a new client, which will not answer what the old one was asked. Its level brings a manifest."""
        self._asked, self._is_asking = [], False

    def send_requests(self, client: Client) -> None:
        if not (self._is_stale or self._wanted) or time.monotonic() < self._retry_at:
            return
        if self._is_stale and not self._is_asking:
            self._is_stale, self._is_asking = False, True
            client.request("GET", "/world", b"", self._take_manifest)
        while self.manifest is not None and self._wanted and len(self._asked) < MAX_REQUESTS:
            hashes, self._wanted = self._wanted[:HASHES_PER_REQUEST], self._wanted[HASHES_PER_REQUEST:]
            self._asked.append(hashes)
            body = {"hashes": hashes, "at": str(self.manifest["revision"])}
            client.request("POST", "/world/data", body, partial(self._take_data, hashes))

    def _fail(self, problem: str) -> None:
        """The next manifest leads to asking again for all that is lacking."""
        self.problem, self._is_stale, self._wanted = problem, True, []
        self._retry_at = time.monotonic() + RETRY_SECONDS

    def _take_manifest(self, response: Response) -> None:
        self._is_asking = False
        if response.status != 200:
            self._fail(response.problem)
            return
        manifest: WorldManifest = response.json()
        self.manifest = manifest
        self.has_new_manifest, self.problem = True, ""
        named = {tile["hash"] for terrain in manifest["terrains"] for tile in terrain["tiles"]}
        named |= {batch["hash"] for scatter in manifest["scatters"] for batch in scatter["batches"]}
        self.data = {hash: data for hash, data in self.data.items() if hash in named}

    def _take_data(self, hashes: list[str], response: Response) -> None:
        self._asked.remove(hashes)
        if response.status != 200:
            self._fail(response.problem)
            return
        body, end = response.body, 0
        for hash in hashes:
            start = end + 4
            end = start + int.from_bytes(body[end:start], "little")
            if start < end <= len(body):
                self.data[hash], self.has_new_data = body[start:end], True
            else:
                self._fail("the server lacks a tile or batch that it named")


def _is_world(fields: LevelObject) -> bool:
    return fields.get("kind") in ("terrain", "scatter")
