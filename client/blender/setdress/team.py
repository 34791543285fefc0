"""What the panel and the overlay show: people, locks, conflicts, notices and comments."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Set

from .conflicts import Choice, choices
from .messages import Lock, NewComment, Notice, Peer, Presence, Reply, Thread, Welcome
from .network.client import Client
from .network.http import Response

log = logging.getLogger(__name__)
# The server announces no comments.
COMMENT_POLL_SECONDS = 10.0
KEPT_MESSAGES = 5


class Team:
    def __init__(self) -> None:
        self.name = ""
        self.role = ""
        self.peer = 0
        # Everyone else's presence, by connection.
        self.peers: dict[int, Presence] = {}
        self.locks: list[Lock] = []
        # They come just after the level.
        self.knows_locks = False
        self.conflicts: list[Choice] = []
        self.threads: list[Thread] = []
        self.messages: deque[str] = deque(maxlen=KEPT_MESSAGES)
        self.notices: list[Notice] = []
        self._poll_at = 0.0

    @property
    def may_edit(self) -> bool:
        return self.role in ("editor", "owner")

    def welcome(self, welcome: Welcome) -> None:
        self.name, self.role, self.peer = welcome["name"], welcome["role"], welcome["peer"]
        self._poll_at = 0.0

    def disconnect(self) -> None:
        self.peers, self.locks, self.knows_locks = {}, [], False

    def update_peers(self, peers: list[Peer]) -> None:
        for peer in peers:
            if peer["presence"] is None:
                self.peers.pop(peer["peer"], None)
            elif peer["peer"] != self.peer:
                self.peers[peer["peer"]] = peer["presence"]

    def rival(self, lineage: Iterable[str]) -> str | None:
        """The colleague whose lock covers an object, given with all above it."""
        locks = {it["object"]: it for it in self.locks if it["holder"] != self.name}
        for depth, id in enumerate(lineage if locks else ()):
            if id in locks and (depth == 0 or locks[id]["subtree"]):
                return locks[id]["holder"]
        return None

    def tell(self, message: str) -> None:
        if message not in self.messages:
            self.messages.append(message)

    def take_reply(self, reply: Reply) -> None:
        if "refused" in reply:
            self.messages.append(reply["refused"]["error"])

    def take_conflicts(self, reply: Reply) -> None:
        self.take_reply(reply)
        if "conflicts" in reply:
            self.conflicts = choices([it for it in reply["conflicts"] if it["author"] == self.name])

    def take_notices(self, since: int, reply: Reply) -> None:
        """The server keeps those that still hold, while the link is down or the file is closed."""
        self.take_reply(reply)
        if "notices" in reply:
            uncleared = (it for it in reply["notices"] if it["revision"] > since)
            self.notices = sorted(uncleared, key=lambda it: it["revision"])

    def forget_restored(self, live: Set[str]) -> None:
        for notice in [it for it in self.notices if it["kind"] == "deleted"]:
            if notice["objects"] and all(id in live for id in notice["objects"]):
                self.notices.remove(notice)

    def bring_back(self, client: Client, notice: Notice) -> None:
        """Restores the notice's objects, and takes back nothing else of the change that deleted them."""

        def answered(response: Response) -> None:
            if response.status != 200:
                self.tell(f"Nothing was brought back: {response.problem}")
            elif notice in self.notices:
                self.notices.remove(notice)

        client.request("POST", "/revert", {"restore": notice["objects"]}, answered)

    def poll(self, client: Client) -> None:
        if time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + COMMENT_POLL_SECONDS
            client.request("GET", "/comments", b"", self._take_threads)

    def _take_threads(self, response: Response) -> None:
        if response.status == 200:
            threads: list[Thread] = response.json()
            self.threads = [thread for thread in threads if thread["resolved_by"] is None]
        else:
            log.warning("the comments could not be fetched: %s", response.problem)

    def comment(self, client: Client, body: NewComment, thread: int | None = None) -> None:
        """Starts a thread, or replies to one or resolves it."""

        def answered(response: Response) -> None:
            self._poll_at = 0.0
            if response.status != 200:
                self.messages.append(
                    f"Your comment was not posted: {response.problem}. {body.get('text', '')}"
                )

        client.request("POST", "/comments" if thread is None else f"/comments/{thread}", body, answered)
