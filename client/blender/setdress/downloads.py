"""The blobs that data-blocks are waiting for."""

import time
from functools import partial

from .fields import Blob, Upload
from .network.client import Client
from .network.http import Response

RETRY_SECONDS = 1.0
GATHER_SECONDS = 0.5
# Blender cannot read these images.
KTX2 = b"\xabKTX 20"


class Downloads:
    def __init__(self) -> None:
        self.problem = ""
        # The hashes that each object lacks.
        self.waiting: dict[str, set[str]] = {}
        self._blobs: dict[str, bytes] = {}
        self._wanted: set[str] = set()
        self._asked: set[str] = set()
        self._has_new_blobs = False
        self._retry_at = 0.0
        self._gather_until = 0.0

    def have(self, id: str, blobs: list[Blob]) -> bool:
        """Whether these are all here. If not, `arrived` will name `id` once they are."""
        hashes = {blob.hash if isinstance(blob, Upload) else blob for blob in blobs}
        missing = {hash for hash in hashes if hash is not None and hash not in self._blobs}
        if missing:
            self.waiting[id] = missing
            self._wanted |= missing - self._asked
        else:
            self.waiting.pop(id, None)
        return not missing

    def get(self, blob: Blob) -> bytes:
        if isinstance(blob, Upload):
            return blob.data if blob.hash is None else self._blobs[blob.hash]
        return self._blobs[blob]

    def send_requests(self, client: Client) -> None:
        if self._wanted and time.monotonic() >= self._retry_at:
            for hash in sorted(self._wanted):
                # A shape's geometry goes by its path, in place of a hash.
                path = hash if hash.startswith("/") else f"/blobs/{hash}"
                client.request("GET", path, b"", partial(self._answered, client, hash))
            self._asked |= self._wanted
            self._gather_until = time.monotonic() + GATHER_SECONDS
            self._wanted = set()

    def reset_requests(self) -> None:
        """For a new client, which will not answer what the old one was asked."""
        self._wanted |= self._asked
        self._asked = set()

    def _answered(self, client: Client, hash: str, response: Response) -> None:
        if response.status != 200 or not response.body.startswith(KTX2):
            self._take(hash, response)
            return

        def transcoded(png: Response) -> None:
            self._take(hash, png if png.status == 200 or png.is_transient else response)

        client.request("GET", f"/blobs/{hash}/transcoded.png", b"", transcoded)

    def _take(self, hash: str, response: Response) -> None:
        self._asked.discard(hash)
        if response.status == 200:
            self._blobs[hash], self._has_new_blobs, self.problem = response.body, True, ""
        else:
            self._wanted.add(hash)
            self._retry_at, self.problem = time.monotonic() + RETRY_SECONDS, response.problem

    def arrived(self) -> list[str]:
        # Together where they can be, since each round of writing has its cost.
        if not self._has_new_blobs or (self._asked and time.monotonic() < self._gather_until):
            return []
        self._has_new_blobs, self._gather_until = False, time.monotonic() + GATHER_SECONDS
        complete = [id for id, hashes in self.waiting.items() if hashes <= self._blobs.keys()]
        for id in complete:
            del self.waiting[id]
        return complete

    def release(self) -> None:
        """Frees the blobs, once Blender has its own copy of all."""
        if not self.waiting:
            self._blobs.clear()
            self._wanted.clear()
