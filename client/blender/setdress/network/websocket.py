"""The client side of RFC 6455, as far as the server uses it. Blender ships no websocket library."""

import base64
import hashlib
import os
import struct

import numpy as np

from .http import MAX_BODY_BYTES, Connection

TEXT, CLOSE, PING, PONG = 1, 8, 9, 10
LAST_FRAME = MASKED = 0x80
ACCEPT_SALT = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class ClosedError(ConnectionError):
    """The server closed the websocket, and said why."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason or "the server closed the connection")
        self.is_final = 4400 <= code < 4500


class WebSocket:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def open(self, rest: str) -> None:
        key = base64.b64encode(os.urandom(16))
        asked = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Key": key.decode(),
            "Sec-WebSocket-Version": "13",
        }
        status, headers = await self._connection.send_request("GET", rest, asked)
        proof = base64.b64encode(hashlib.sha1(key + ACCEPT_SALT).digest()).decode()
        if status >= 400:
            raise ConnectionError((await self._connection.read_response(status, headers)).problem)
        if status != 101 or headers.get("sec-websocket-accept") != proof:
            raise ConnectionError(f"no Setdress server answers there (HTTP status {status})")

    async def receive(self) -> bytes:
        read, message = self._connection.read, bytearray()
        while True:
            first, length = await read(2)
            if length >= 126:
                length = int.from_bytes(await read(2 if length == 126 else 8))
            if len(message) + length > MAX_BODY_BYTES:
                raise ValueError(f"a message is over the limit of {MAX_BODY_BYTES} bytes")
            opcode, payload = first & 0x0F, await read(length)
            if opcode == PING:
                self.send(payload, PONG)
            elif opcode == CLOSE:
                raise ClosedError(int.from_bytes(payload[:2]), payload[2:].decode(errors="replace"))
            elif opcode != PONG:
                message += payload
                if first & LAST_FRAME:
                    return bytes(message)

    def send(self, payload: bytes, opcode: int = TEXT) -> None:
        """Queues what the socket will not take at once."""
        size, mask = len(payload), os.urandom(4)
        if size < 126:
            length = bytes([MASKED | size])
        elif size < 1 << 16:
            length = struct.pack(">BH", MASKED | 126, size)
        else:
            length = struct.pack(">BQ", MASKED | 127, size)
        pad = np.frombuffer(mask * (size // 4 + 1), np.uint8, size)
        masked = (np.frombuffer(payload, np.uint8) ^ pad).tobytes()
        if self._connection.is_open:
            self._connection.writer.write(bytes([LAST_FRAME | opcode]) + length + mask + masked)
