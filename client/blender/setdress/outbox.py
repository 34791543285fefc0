"""Edits on their way to the server, in order, each after its blobs."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from .blocks.nodes import PLACE
from .downloads import RETRY_SECONDS
from .fields import ID, Upload
from .messages import Call, Command, Reply
from .network.client import Client
from .network.http import Response
from .outgoing import Edit

Replied = Callable[[Reply], None]
# How a refusal names the command at fault, and what else it says that is for programs.
COMMAND_AT_FAULT = re.compile(r"commands\[(\d+)\]: ")
FOR_PROGRAMS = re.compile(rf' \({ID.pattern}\)|; set "force".*')


@dataclass
class Refusal:
    why: str
    edit: Edit
    # The edit's commands that are at fault.
    commands: list[Command]


class Outbox:
    """An edit stays until it is answered. It is sent again on each connection, and lands once by its id.

    Only one is under way at a time, so that none overtakes an edit that has to be sent again.
    """

    def __init__(self, answered: Callable[[Edit], None], tell: Callable[[str], None]) -> None:
        self.edits: list[Edit] = []
        # Nothing more is sent, and nothing is lost, until the artist acts.
        self.refusal: Refusal | None = None
        self._answered, self._tell = answered, tell
        self._sent: Edit | None = None
        self._uploading: set[Upload] = set()
        self._retry_at = 0.0

    def resend_all(self) -> None:
        self._sent = self.refusal = None
        self._uploading.clear()

    def flush(self, client: Client, call: Callable[[Call, Replied], None]) -> None:
        if self.refusal or self._sent or not self.edits or time.monotonic() < self._retry_at:
            return
        for edit in self.edits:
            for upload in edit.uploads:
                if upload.hash is None and upload not in self._uploading:
                    self._uploading.add(upload)
                    client.request("POST", "/blobs", upload.data, partial(self._uploaded, edit, upload))
        edit = self.edits[0]
        if all(upload.hash for upload in edit.uploads):
            self._sent = edit
            seen = {"base": edit.base, "history": edit.history}
            body = {"id": edit.id, "label": edit.label, "commands": edit.commands, **seen}
            call({"edit": body}, partial(self._replied, edit))

    def discard_refused(self) -> list[str]:
        """Gives up what the server refuses, and gives the objects that were to be added by it."""
        refusal, self.refusal = self.refusal, None
        if refusal is None:
            return []
        added = {command["id"] for command in refusal.commands if command["op"] == "add"}
        self._withdraw(refusal.edit, {command["id"] for command in refusal.commands})
        for edit in list(self.edits):
            self._withdraw(edit, added)
        return sorted(added)

    def _withdraw(self, edit: Edit, ids: set[str]) -> None:
        """Takes out of an edit all that it does to these objects."""
        self._answered(replace(edit, commands=[it for it in edit.commands if it["id"] in ids]))
        edit.commands = [it for it in edit.commands if it["id"] not in ids]
        if not edit.commands and edit in self.edits:
            self.edits.remove(edit)

    def _uploaded(self, edit: Edit, upload: Upload, response: Response) -> None:
        self._uploading.discard(upload)
        if response.status == 200:
            upload.hash, upload.data = response.json(), b""
        elif response.is_transient:
            self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            self.refusal = Refusal(response.problem, edit, edit.commands)

    def _replied(self, edit: Edit, reply: Reply) -> None:
        self._sent = None
        problem = reply.get("refused")
        if problem and problem["code"] in ("unavailable", "too_fast", "unauthorized"):
            self._retry_at = time.monotonic() + RETRY_SECONDS
        elif problem:
            self._refused(edit, problem["error"])
        elif edit in self.edits:
            self.edits.remove(edit)
            self._answered(edit)

    def _refused(self, edit: Edit, error: str) -> None:
        """A delete holds no work of the artist's, so it is given up at once and the rest goes on."""
        at_fault = COMMAND_AT_FAULT.match(error)
        if at_fault is None:
            self.refusal = Refusal(error, edit, edit.commands)
            return
        command, why = edit.commands[int(at_fault[1])], FOR_PROGRAMS.sub("", error[at_fault.end() :])
        if command["op"] == "delete":
            self._tell(f"{why}, so it is back as it was")
            self._spare(edit, command["id"])
        else:
            self.refusal = Refusal(why, edit, [command])

    def _spare(self, edit: Edit, id: str) -> None:
        """Keeps a node with all below it. Its children go back, unless a later edit has placed them."""
        commands = {command["id"]: command for command in edit.commands}
        later = (command for other in self.edits[1:] for command in other.commands)
        placed = {command["id"] for command in later if PLACE.intersection(command.get("set", ()))}
        spared, pending = {id}, [id]
        while pending:
            for child in filter(None, map(commands.get, edit.children.pop(pending.pop(), ()))):
                if child["op"] == "delete":
                    pending.append(child["id"])
                elif child["id"] not in placed:
                    child["set"] = {name: it for name, it in child["set"].items() if name not in PLACE}
                if not child.get("set"):
                    spared.add(child["id"])
        self._withdraw(edit, spared)
