"""Times the review of a day's work: 5,000 edits by ten people, on a branch of a level of 20,000 shapes.
The list that it times has 1,000 requests, of which the newest 100 are approved.

python3 benches/requests.py target/release/setdress
"""

import random
import time
from typing import Any

from server import Client, serve

SHAPES = 20_000
EDITS = 5000
PEOPLE = 10
REQUESTS = 1000
APPROVED = 100


def shape(x: float, z: float) -> dict[str, Any]:
    fields = {"name": "Crate", "shape": "box", "translation": [x, 0, z]}
    return {"op": "add", "kind": "node", "set": fields}


def timed(api: Client, what: str, path: str, body: object = None) -> Any:
    start = time.perf_counter()
    answer = api.call("GET" if body is None else "POST", f"/levels/town{path}", body)
    print(f"{(time.perf_counter() - start) * 1000:7.0f} ms  {what}")
    return answer


def measure(owner: Client) -> None:
    chance = random.Random(1)
    owner.call("PUT", "/levels/town")
    places = [(3.0 * (at % 200), 3.0 * (at // 200)) for at in range(SHAPES)]
    ids = owner.edit("town", *(shape(*it) for it in places))
    owner.call("POST", "/levels/town/branches", {"name": "day"})
    people = [owner.invite(f"Artist {it}") for it in range(PEOPLE)]
    for at in chance.sample(range(SHAPES), EDITS):
        x, z = places[at]
        move = {"op": "update", "id": ids[at], "set": {"translation": [x + 1, 0, z]}}
        command = chance.choice([move, move, shape(x + 1.5, z + 1.5), {"op": "delete", "id": ids[at]}])
        people[at * PEOPLE // SHAPES].edit("day", command)
    owner.call("POST", "/levels/town/requests", {"title": "Monday", "branch": "day"})

    review = timed(owner, "the first look", "/requests/1/review", {})
    timed(owner, "one area's changes", "/requests/1/review", {"area": 1})
    choices = {"leave_out": [review["changes"][0]["object"]]}
    review = timed(owner, "leaving a change out", "/requests/1/review", {"choices": choices})
    approval = {"action": "approve", "choices": choices, "outcome": review["outcome"]}
    timed(owner, "approving", "/requests/1", approval)

    for number in range(2, REQUESTS + 1):
        owner.call("POST", "/levels/town/requests", {"title": "Monday", "branch": "day"})
        if number > REQUESTS - APPROVED:
            owner.call("POST", f"/levels/town/requests/{number}", approval)
    timed(owner, "a page of requests", "/requests")
    owner.edit("town", shape(-9, -9))
    timed(owner, "the same after an edit, which may outdate the approvals", "/requests")
    timed(owner, "merging", "/requests/1", {"action": "merge"})


if __name__ == "__main__":
    with serve() as owner:
        measure(owner)
