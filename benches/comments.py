"""Times the lists, on a server with 1,000 levels and 1,000 people. One level has 10,000 each of threads,
revisions, tags and approvals, and 10,000 events wait for a webhook.

python3 benches/comments.py target/release/setdress
"""

import socket
import statistics
import time

from server import Client, serve

LEVELS = 1000
PEOPLE = 1000
ENTRIES = 10_000
APPROVALS_PER_REVISION = 100
RUNS = 15
LEVEL = "/levels/level-0"
TEXT = "@Mika Ito this crate is too close to the edge, and the light behind it flickers."


def timed(client: Client, method: str, path: str, body: object = None) -> None:
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        client.call(method, path, body)
        seconds.append(time.perf_counter() - start)
    print(f"{statistics.median(seconds) * 1000:7.1f} ms  {method} {path}")


def measure_comments(owner: Client) -> None:
    mika = owner.invite("Mika Ito")
    for number in range(LEVELS):
        owner.call("PUT", f"/levels/level-{number}")
        owner.call("POST", f"/levels/level-{number}/comments", {"text": TEXT})
    comments = f"{LEVEL}/comments"
    for _ in range(ENTRIES - 1):
        owner.call("POST", comments, {"text": TEXT})
    timed(owner, "GET", f"{comments}?resolved=false&limit=100")
    timed(owner, "GET", f"{comments}?resolved=false&limit=100&before=200")
    timed(owner, "GET", f"{comments}/counts")
    timed(owner, "GET", comments)
    timed(owner, "POST", comments, {"text": TEXT})
    timed(mika, "GET", "/inbox?unread=true")


def measure_history(owner: Client) -> None:
    (crate,) = owner.edit("level-0", {"op": "add", "kind": "node"})
    # Nothing listens on this port of ours, so every event waits.
    with socket.socket() as receiver:
        receiver.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{receiver.getsockname()[1]}"
        owner.call("POST", "/webhooks", {"url": url, "topics": ["tags"]})
        for number in range(ENTRIES):
            owner.edit("level-0", {"op": "update", "id": crate, "set": {"translation": [number + 1, 0, 0]}})
            owner.call("PUT", f"{LEVEL}/tags/build-{number}")
            owner.call(
                "POST", f"{LEVEL}/approvals", {"at": str(1 + number - number % APPROVALS_PER_REVISION)}
            )
        timed(owner, "GET", "/webhooks/1/deliveries")
        owner.call("DELETE", "/webhooks/1")
    recent = f"since={ENTRIES - 2000}&limit=200"
    for path in ["log?limit=2000", "tags?limit=20", f"tags?{recent}", "tags"]:
        timed(owner, "GET", f"{LEVEL}/{path}")
    for query in ["?limit=20", f"?{recent}", f"?around={ENTRIES // 2}&profile=desktop", ""]:
        timed(owner, "GET", f"{LEVEL}/approvals{query}")


def measure_studio(owner: Client) -> None:
    for number in range(PEOPLE):
        owner.invite(f"Artist {number}")
    for path in [
        "/overview",
        "/overview?search=99",
        "/levels",
        "/tokens?limit=50",
        "/audit",
        f"{LEVEL}/people",
    ]:
        timed(owner, "GET", path)


if __name__ == "__main__":
    with serve(has_worker=True) as owner:
        measure_comments(owner)
        measure_history(owner)
        measure_studio(owner)
