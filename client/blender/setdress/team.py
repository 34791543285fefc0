"""What the panel and the overlay show: people, locks, conflicts, notices and comments."""

import time
from collections import deque

from .fields import Json
from .network.http import Response
from .network.link import Link

# The server announces no comments.
COMMENT_POLL_SECONDS = 10.0
KEPT_MESSAGES = 5


class Team:
    def __init__(self) -> None:
        self.name = ""
        self.role = ""
        self.peer = 0
        # Everyone else's presence, by connection.
        self.peers: dict[int, Json] = {}
        self.locks: list[Json] = []
        self.conflicts: list[Json] = []
        self.threads: list[Json] = []
        self.messages: deque[str] = deque(maxlen=KEPT_MESSAGES)
        self._poll_at = 0.0

    @property
    def may_edit(self) -> bool:
        return self.role in ("editor", "owner")

    def welcome(self, welcome: Json) -> None:
        self.name, self.role, self.peer = welcome["name"], welcome["role"], welcome["peer"]
        self._poll_at = 0.0

    def disconnect(self) -> None:
        self.peers, self.locks = {}, []

    def update_peers(self, peers: list[Json]) -> None:
        for peer in peers:
            if peer["presence"] is None:
                self.peers.pop(peer["peer"], None)
            elif peer["peer"] != self.peer:
                self.peers[peer["peer"]] = peer["presence"]

    def take_reply(self, reply: Json) -> None:
        if "refused" in reply:
            self.messages.append(reply["refused"]["error"])

    def take_conflicts(self, reply: Json) -> None:
        self.conflicts = [it for it in reply.get("conflicts", ()) if it["author"] == self.name]

    def poll(self, link: Link) -> None:
        if time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + COMMENT_POLL_SECONDS
            link.request("GET", "/comments", b"", self._take_threads)

    def _take_threads(self, response: Response) -> None:
        if response.status == 200:
            self.threads = [thread for thread in response.json() if thread["resolved_by"] is None]

    def comment(self, link: Link, body: Json, thread: int | None = None) -> None:
        """Starts a thread, or replies to one or resolves it."""

        def answered(response: Response) -> None:
            self._poll_at = 0.0
            if response.status != 200:
                self.messages.append(
                    f"Your comment was not posted: {response.problem}. {body.get('text', '')}"
                )

        link.request("POST", "/comments" if thread is None else f"/comments/{thread}", body, answered)
