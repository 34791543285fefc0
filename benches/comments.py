"""Times the lists of comments and the inbox, on a server with 1,000 levels and 10,000 threads in one of them.

python3 benches/comments.py target/release/setdress
"""

import statistics
import time

from server import Client, serve

LEVELS = 1000
THREADS = 10_000
RUNS = 15
TEXT = "@Mika Ito this crate is too close to the edge, and the light behind it flickers."


def timed(client: Client, method: str, path: str, body: object = None) -> None:
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        client.call(method, path, body)
        seconds.append(time.perf_counter() - start)
    print(f"{statistics.median(seconds) * 1000:7.1f} ms  {method} {path}")


def measure(owner: Client) -> None:
    mika = owner.invite("Mika Ito")
    for number in range(LEVELS):
        owner.call("PUT", f"/levels/level-{number}")
        owner.call("POST", f"/levels/level-{number}/comments", {"text": TEXT})
    comments = "/levels/level-0/comments"
    for _ in range(THREADS - 1):
        owner.call("POST", comments, {"text": TEXT})
    timed(owner, "GET", f"{comments}?resolved=false&limit=100")
    timed(owner, "GET", f"{comments}?resolved=false&limit=100&before=200")
    timed(owner, "GET", f"{comments}/counts")
    timed(owner, "GET", comments)
    timed(owner, "POST", comments, {"text": TEXT})
    timed(mika, "GET", "/inbox?unread=true")


if __name__ == "__main__":
    with serve() as owner:
        measure(owner)
