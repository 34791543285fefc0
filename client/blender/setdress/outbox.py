"""Edits on their way to the server, in order, each after its blobs."""

import time
from collections.abc import Callable
from functools import partial

from .downloads import RETRY_SECONDS
from .fields import Upload
from .messages import Call, Reply
from .network.client import Client
from .network.http import Response
from .outgoing import Edit

Replied = Callable[[Reply], None]


class Outbox:
    """An edit stays until it is answered. It is sent again on each connection, and lands once by its id."""

    def __init__(self, answered: Callable[[Edit], None]) -> None:
        self.edits: list[Edit] = []
        # Why the first edit was refused. Nothing more is sent, and nothing is lost, until the artist acts.
        self.refusal = ""
        self._answered = answered
        self._sent: set[str] = set()
        self._uploading: set[Upload] = set()
        self._retry_at = 0.0

    def resend_all(self) -> None:
        self._sent.clear()
        self._uploading.clear()
        self.refusal = ""

    def flush(self, client: Client, call: Callable[[Call, Replied], None]) -> None:
        if self.refusal or len(self._sent) == len(self.edits) or time.monotonic() < self._retry_at:
            return
        is_next = True
        for edit in self.edits:
            unfinished = [upload for upload in edit.uploads if upload.hash is None]
            for upload in unfinished:
                if upload not in self._uploading:
                    self._uploading.add(upload)
                    client.request("POST", "/blobs", upload.data, partial(self._uploaded, upload))
            is_next &= not unfinished
            if is_next and edit.id not in self._sent:
                self._sent.add(edit.id)
                body = {"id": edit.id, "label": edit.label, "commands": edit.commands}
                call({"edit": body}, partial(self._replied, edit))

    def _uploaded(self, upload: Upload, response: Response) -> None:
        self._uploading.discard(upload)
        if response.status == 200:
            upload.hash, upload.data = response.json(), b""
        elif response.is_transient:
            self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            self.refusal = response.problem

    def _replied(self, edit: Edit, reply: Reply) -> None:
        if edit.id not in self._sent:
            return
        self._sent.remove(edit.id)
        problem = reply.get("refused")
        if problem and problem["code"] in ("unavailable", "too_fast"):
            self._retry_at = time.monotonic() + RETRY_SECONDS
        elif problem and not edit.is_optional:
            self.refusal = self.refusal or problem["error"]
        else:
            self.edits.remove(edit)
            self._answered(edit)
