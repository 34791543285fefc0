"""Adds a crate to a level with pycrdt, and prints what the team changes until Ctrl+C.

pip install pycrdt websockets
SETDRESS_TOKEN=... python crate.py ws://127.0.0.1:7700 harbour
"""

import asyncio
import os
import sys
import uuid
from typing import Any

from pycrdt import (
    Doc,
    Map,
    YMessageType,
    YSyncMessageType,
    create_sync_message,
    create_update_message,
    handle_sync_message,
)
from websockets.asyncio.client import connect


def add_crate(doc: Doc[Any], level: Map[Any]) -> bytes:
    """One transaction is one revision, and one undo step. Gives its update."""
    before, node = doc.get_state(), uuid.uuid4()
    with doc.transaction():
        level[f"{node}/kind"] = "node"
        level[f"{node}/name"] = "Crate"
        level[f"{node}/translation"] = [1, 0, 2.5]
    return doc.get_update(before)


def report(event: Any) -> None:
    for key, change in event.keys.items():
        print(key, change.get("newValue"), flush=True)


async def main(server: str, name: str) -> None:
    # With garbage collection on, an offline edit can be erased before the server has seen it.
    doc: Doc[Any] = Doc(skip_gc=True)
    level = doc.get("level", type=Map)
    headers = {"Authorization": f"Bearer {os.environ['SETDRESS_TOKEN']}"}
    async with connect(f"{server}/yjs/{name}", additional_headers=headers, max_size=None) as socket:
        await socket.send(create_sync_message(doc))
        while True:
            message = await socket.recv(decode=False)
            if message[0] != YMessageType.SYNC:
                continue
            if reply := handle_sync_message(message[1:], doc):
                await socket.send(reply)
            if message[1] == YSyncMessageType.SYNC_STEP2:
                level.observe(report)
                await socket.send(create_update_message(add_crate(doc, level)))


asyncio.run(main(*sys.argv[1:]))
