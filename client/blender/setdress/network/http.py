"""HTTP/1.1 on asyncio, which has no client of its own."""

import asyncio
import contextlib
import functools
import json
import ssl
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .invitation import Invitation

# With nothing heard for this long, a connection is dead. The server pings every ten seconds.
TIMEOUT_SECONDS = 35.0
PIECE_BYTES = 1 << 18
MAX_BODY_BYTES = 1 << 30
# What a proxy answers for a server that is away.
GATEWAY_STATUSES = (502, 503, 504)
UNREACHABLE = "the server cannot be reached"
CONNECTION_ERRORS = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)

_tls = functools.cache(ssl.create_default_context)


@dataclass
class Response:
    """The status is 0 if the server was not reached."""

    status: int
    body: bytes
    # The `Server` header, in which a proxy names itself.
    software: str = ""

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def _server_error(self) -> str | None:
        """None for an answer that never came from the server."""
        try:
            problem = self.json()
            return str(problem["error"]) if isinstance(problem["code"], str) else None
        except (ValueError, KeyError, TypeError):
            return None

    @property
    def is_transient(self) -> bool:
        """Whether it is a failure that a later try may not meet. That try may have a new token."""
        is_token_refused = self.status == 401 and self._server_error is not None
        return self.status in (0, 408, 429) or self.status >= 500 or is_token_refused

    @property
    def problem(self) -> str:
        if self.status == 0:
            return self.body.decode()
        if error := self._server_error:
            return error
        if self.status in GATEWAY_STATUSES:
            return UNREACHABLE
        name = f" ({self.software})" if self.software else ""
        advice = ": it is larger than the proxy allows" if self.status == 413 else ""
        return (
            f"a proxy in front of the server{name} refused the request with HTTP status {self.status}{advice}"
        )


def describe(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "the connection was lost"
    if isinstance(error, ConnectionRefusedError):
        return UNREACHABLE
    return str(error) or "the server has gone silent"


class Connection:
    """Every wait has a timeout of its own, so that a large body can take as long as it needs."""

    def __init__(
        self, invitation: Invitation, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.invitation, self._reader, self.writer = invitation, reader, writer

    @classmethod
    async def open(cls, invitation: Invitation) -> "Connection":
        url = urlsplit(invitation.server)
        tls = _tls() if url.scheme == "https" else None
        port = url.port or (443 if tls else 80)
        async with asyncio.timeout(TIMEOUT_SECONDS):
            streams = await asyncio.open_connection(url.hostname, port, ssl=tls, limit=PIECE_BYTES)
        return cls(invitation, *streams)

    @property
    def is_open(self) -> bool:
        return not self._reader.at_eof() and not self.writer.is_closing()

    def close(self) -> None:
        self.writer.transport.abort()

    async def read(self, count: int) -> bytes:
        if not 0 <= count <= MAX_BODY_BYTES:
            raise ValueError(f"a message is over the limit of {MAX_BODY_BYTES} bytes")
        pieces = []
        for start in range(0, count, PIECE_BYTES):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                pieces.append(await self._reader.readexactly(min(PIECE_BYTES, count - start)))
        return b"".join(pieces)

    async def _read_until(self, end: bytes) -> str:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return (await self._reader.readuntil(end)).removesuffix(end).decode("latin-1")

    async def send_request(
        self, method: str, rest: str, headers: dict[str, str], body: bytes = b""
    ) -> tuple[int, dict[str, str]]:
        """Sends a request to one of the level's endpoints. Gives the answer's status and headers."""
        invitation = self.invitation
        host = urlsplit(invitation.server).netloc.encode("idna").decode()
        headers = headers | {"Host": host, "Authorization": f"Bearer {invitation.token}"}
        lines = [f"{method} {invitation.path(rest)} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
        self.writer.write("\r\n".join(lines).encode())
        # A refusal may come before the body has gone, and cannot be read once the connection is reset.
        head = asyncio.ensure_future(self._reader.readuntil(b"\r\n\r\n"))
        try:
            is_sent = await self._send_body(body, head)
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status, *lines = (await head)[:-4].decode("latin-1").split("\r\n")
        finally:
            head.cancel()
        if not status.startswith("HTTP/1."):
            raise ValueError("no Setdress server answers there")
        pairs = (line.partition(":") for line in lines)
        answered = {name.lower(): value.strip() for name, _, value in pairs}
        return int(status[9:12]), answered if is_sent else answered | {"connection": "close"}

    async def _send_body(self, body: bytes, head: asyncio.Future[bytes]) -> bool:
        """Stops once there is an answer. Says whether all was sent."""
        with contextlib.suppress(ConnectionError):
            for start in range(0, len(body), PIECE_BYTES):
                if head.done():
                    return False
                self.writer.write(body[start : start + PIECE_BYTES])
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    await self.writer.drain()
            return True
        return False

    async def exchange(self, method: str, rest: str, body: bytes, media_type: str) -> Response:
        asked = {"Content-Type": media_type, "Content-Length": str(len(body))}
        return await self.read_response(*await self.send_request(method, rest, asked, body))

    async def read_response(self, status: int, headers: dict[str, str]) -> Response:
        try:
            answer = await self._read_body(status, headers)
        except CONNECTION_ERRORS:
            if status < 400:
                raise
            # The status is enough to tell of a refusal.
            answer = b""
            self.close()
        if headers.get("connection") == "close":
            self.close()
        return Response(status, answer, headers.get("server", ""))

    async def _read_body(self, status: int, headers: dict[str, str]) -> bytes:
        if "content-length" in headers:
            return await self.read(int(headers["content-length"]))
        if headers.get("transfer-encoding") == "chunked":
            return await self._read_chunks()
        raise ValueError(f"an answer with HTTP status {status} has no length")

    async def _read_chunks(self) -> bytes:
        body = bytearray()
        while count := int((await self._read_until(b"\r\n")).partition(";")[0], 16):
            body += (await self.read(count + 2))[:-2]
            if len(body) > MAX_BODY_BYTES:
                raise ValueError(f"an answer is over the limit of {MAX_BODY_BYTES} bytes")
        while await self._read_until(b"\r\n"):
            pass
        return bytes(body)
