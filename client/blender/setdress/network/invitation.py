"""Invite links, and the tokens that they leave behind."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

TOKENS_VERSION = 1
EXAMPLE = "https://SERVER/#token=TOKEN&level=LEVEL"


class InvitationError(ValueError):
    """A link cannot be used. The message is for the artist."""


@dataclass(frozen=True)
class Invitation:
    server: str
    level: str
    token: str = field(repr=False)
    # Once it is known, requests reach that level whatever it is called, and no other.
    level_id: str = ""

    def path(self, rest: str = "") -> str:
        """The path of one of the level's endpoints or, if it starts with `/api/`, of the server's."""
        if rest.startswith("/api/"):
            return f"{urlsplit(self.server).path}{rest}"
        address = f"{self.level}@{self.level_id}" if self.level_id else self.level
        return f"{urlsplit(self.server).path}/api/levels/{quote(address, safe='@')}{rest}"

    @classmethod
    def parse(cls, link: str, tokens: "Tokens", level: str = "") -> "Invitation":
        """Reads a link. `level` wins over the link's, and a saved token stands in for a missing one."""
        try:
            url = urlsplit(link.strip())
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username
        except ValueError:
            usable = False
        if not usable or not re.fullmatch(r"[!-~]*", url.path):
            raise InvitationError(f"That is not an invite link. One looks like {EXAMPLE}")
        members = {key: values[0] for key, values in parse_qs(url.fragment).items()}
        server = f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"
        token = members.get("token") or tokens.get(server)
        if not token or not re.fullmatch(r"[!-~]+", token):
            raise InvitationError(f"The link has no usable token. One looks like {EXAMPLE}")
        level = level.strip() or members.get("level", "")
        if not level:
            raise InvitationError("The link names no level: type the level's name too")
        return cls(server, level, token)


class Tokens:
    """Each server's token, in a file that only the user reads. A .blend holds none."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def _read(self) -> dict[str, str]:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] == TOKENS_VERSION:
                return dict(stored["tokens"])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InvitationError(f"Cannot read {self.path}: {error}") from error
        raise InvitationError(f"{self.path} is from a later version of this extension")

    def get(self, server: str) -> str | None:
        return self._read().get(server)

    def keep(self, invitation: Invitation) -> None:
        tokens = self._read() | {invitation.server: invitation.token}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(f".{os.getpid()}")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            json.dump({"version": TOKENS_VERSION, "tokens": tokens}, file)
        draft.replace(self.path)
