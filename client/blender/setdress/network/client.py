"""The connection to one level. It moves only when it is pumped."""

import asyncio
import json
import random
import selectors
import time
from collections import deque
from collections.abc import Callable, Mapping

from ..fields import to_json
from ..messages import ServerEvent
from .http import CONNECTION_ERRORS, Connection, Response, describe
from .invitation import Invitation
from .websocket import ClosedError, WebSocket

FIRST_RETRY_SECONDS = 0.2
LAST_RETRY_SECONDS = 8.0
HTTP_CONNECTIONS = 6
PUMP_SECONDS = 0.03
LINGER_SECONDS = 0.004
# A socket's data takes this many turns of the loop to reach the task that waits for it.
SETTLING_TURNS = 3

Answered = Callable[[Response], None]


class Event(ServerEvent, total=False):
    # Why the connection has ended: for now, or for good.
    lost: str
    refused: str
    response: tuple[Answered, Response]


class _Selector(selectors.DefaultSelector):
    has_activity = False

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        ready = super().select(timeout)
        self.has_activity = bool(ready)
        return ready


class Client:
    """All that arrives is queued in `events`."""

    def __init__(self, invitation: Invitation) -> None:
        self.invitation = invitation
        self.events: deque[Event] = deque()
        # How many HTTP requests are unanswered.
        self.requests = 0
        self._selector = _Selector()
        self._loop = asyncio.SelectorEventLoop(self._selector)
        self._jobs: asyncio.Queue[tuple[str, str, bytes, str, Answered]] = asyncio.Queue()
        self._websocket: WebSocket | None = None
        self._tasks = [self._loop.create_task(self._serve_requests()) for _ in range(HTTP_CONNECTIONS)]

    def connect(self) -> None:
        self._tasks.append(self._loop.create_task(self._stay_connected()))

    def close(self) -> None:
        # A task that has not begun cannot clean up.
        self._turn()
        for task in self._tasks:
            task.cancel()
        for _ in range(2 * SETTLING_TURNS):
            self._turn()
        self._loop.close()

    def _turn(self) -> None:
        self._loop.stop()
        self._loop.run_forever()

    def pump(self) -> None:
        """Does all that the sockets allow. It stays for more only while answers keep coming."""
        deadline, turns, has_activity = time.perf_counter() + PUMP_SECONDS, 1, False
        while turns and time.perf_counter() < deadline:
            self._turn()
            has_activity |= self._selector.has_activity
            turns = SETTLING_TURNS if self._selector.has_activity else turns - 1
            # Or else a level of many blobs would get only a few for each frame that Blender draws.
            if not turns and has_activity and self.requests > 1 and self._selector.select(LINGER_SECONDS):
                turns = 1
        for task in self._tasks:
            if task.done():
                task.result()

    def finish_requests(self, seconds: float) -> None:
        """Waits for their answers, and drops all other events. It is for just before closing."""
        self.events.clear()
        deadline = time.monotonic() + seconds
        while self.requests and time.monotonic() < deadline:
            self.pump()
            self._selector.select(LINGER_SECONDS)
        for answered, response in [it["response"] for it in self.events if "response" in it]:
            answered(response)

    def send(self, request: Mapping[str, object]) -> None:
        """It is dropped if the connection is, which a `lost` event then says."""
        if self._websocket is not None:
            self._websocket.send(to_json(request))

    def request(self, method: str, rest: str, body: bytes | Mapping[str, object], answered: Answered) -> None:
        if isinstance(body, bytes):
            self._jobs.put_nowait((method, rest, body, "application/octet-stream", answered))
        else:
            self._jobs.put_nowait((method, rest, to_json(body), "application/json", answered))
        self.requests += 1

    async def _serve_requests(self) -> None:
        connection = None
        try:
            while True:
                method, rest, body, media_type, answered = await self._jobs.get()
                try:
                    if connection is not None and not connection.is_open:
                        connection.close()
                        connection = None
                    connection = connection or await Connection.open(self.invitation)
                    connection.invitation = self.invitation
                    response = await connection.exchange(method, rest, body, media_type)
                except CONNECTION_ERRORS as error:
                    response = Response(0, describe(error).encode())
                    if connection is not None:
                        connection.close()
                self.requests -= 1
                self.events.append({"response": (answered, response)})
        finally:
            if connection is not None:
                connection.close()

    async def _stay_connected(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while True:
            began = time.monotonic()
            try:
                await self._run_connection(await Connection.open(self.invitation))
            except CONNECTION_ERRORS as error:
                if isinstance(error, ClosedError) and error.is_final:
                    self.events.append({"refused": str(error)})
                    return
                self.events.append({"lost": describe(error)})
            if time.monotonic() - began > LAST_RETRY_SECONDS:
                delay = FIRST_RETRY_SECONDS
            await asyncio.sleep(delay * random.uniform(1, 1.5))
            delay = min(delay * 2, LAST_RETRY_SECONDS)

    async def _run_connection(self, connection: Connection) -> None:
        try:
            websocket = WebSocket(connection)
            await websocket.open("/live?format=json")
            self._websocket = websocket
            while True:
                event: Event | str = json.loads(await websocket.receive())
                if isinstance(event, dict):
                    self.events.append(event)
        finally:
            self._websocket = None
            connection.close()
