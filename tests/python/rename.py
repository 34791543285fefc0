"""Renames one object through whichever pycrdt is on the path, and prints its version.

python rename.py URL LEVEL ID NAME
"""

import os
import sys
from importlib.metadata import version

from pycrdt import Doc, Map, create_sync_message, create_update_message, handle_sync_message
from websockets.sync.client import connect

server, level, node, name = sys.argv[1:]
doc = Doc()
fields = doc.get("level", type=Map)
headers = {"Authorization": f"Bearer {os.environ['SETDRESS_TOKEN']}"}

with connect(f"{server}/yjs/{level}", additional_headers=headers) as socket:

    def sync() -> None:
        """The answer comes once all that was sent before is on disk."""
        socket.send(create_sync_message(doc))
        while True:
            message = socket.recv(decode=False)
            if message[0] == 0 and (reply := handle_sync_message(message[1:], doc)):
                socket.send(reply)
            if message[:2] == b"\0\1":
                return

    sync()
    before = doc.get_state()
    fields[f"{node}/name"] = name
    socket.send(create_update_message(doc.get_update(before)))
    for _ in range(3):
        sync()
print(version("pycrdt"))
