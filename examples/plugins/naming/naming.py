"""A plugin that checks the names in a level before a cook, and mends them. See docs/plugins.md."""

from __future__ import annotations

import json
import os
import re
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any

Objects = dict[str, dict[str, Any]]

KINDS = {"node", "mesh", "material", "texture", "prefab"}
RESERVED = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f]')
# What modelling tools call a thing that nobody has named.
DEFAULT_NAME = re.compile(r"(Cube|Sphere|Cylinder|Plane|Empty|Object|Node|Mesh|Material)([._ ]?\d+)?")


def call(level: str, path: str = "", body: object = None) -> Any:
    """Asks the server about the level, under the token of this run. With a body, it is a POST."""
    request = urllib.request.Request(
        f"{os.environ['SETDRESS_URL']}/api/levels/{urllib.parse.quote(level)}{path}",
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {os.environ['SETDRESS_TOKEN']}"},
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        sys.exit(json.load(refusal)["error"])


def is_checked(fields: dict[str, Any]) -> bool:
    component = fields.get("components", {}).get("naming")
    return fields["kind"] in KINDS and (component is None or not component.get("exempt", True))


def cleaned(name: str) -> str:
    return RESERVED.sub("_", " ".join(name.split()))


def place(fields: dict[str, Any], name: str) -> tuple[str, str | None, str]:
    """Two names clash if this is the same for both. Some file systems ignore case."""
    return fields["kind"], fields.get("parent"), name.casefold()


def in_order(objects: Objects) -> list[tuple[str, dict[str, Any]]]:
    """The objects to look at. Of two siblings with one name, the earlier keeps it."""
    checked = (item for item in objects.items() if is_checked(item[1]))
    return sorted(checked, key=lambda item: item[1].get("order", ""))


def findings(objects: Objects) -> Iterator[dict[str, str]]:
    taken = set()
    for identity, fields in in_order(objects):
        name, kind = fields.get("name", ""), fields["kind"]
        where = place(fields, name)
        if not name:
            severity, message = "warning", f"the {kind} has no name"
        elif reserved := RESERVED.search(name):
            severity, message = "error", f"the name has the reserved character {reserved[0]!r}"
        elif name != cleaned(name):
            severity, message = "error", "the name has stray spaces"
        elif where in taken:
            severity, message = "error", f"another {kind} beside it has this name"
        elif DEFAULT_NAME.fullmatch(name):
            severity, message = "warning", "the name says nothing of what it is"
        else:
            severity = message = ""
        taken.add(where)
        if severity:
            yield {"severity": severity, "message": message, "object": identity}


def renames(objects: Objects, selection: set[str]) -> Iterator[dict[str, Any]]:
    faulty = {finding["object"] for finding in findings(objects) if finding["severity"] == "error"}
    mended = faulty & selection if selection else faulty
    taken = {place(it, it.get("name", "")) for identity, it in objects.items() if identity not in mended}
    numbers: dict[tuple[str, str | None, str], int] = {}
    for identity, fields in in_order(objects):
        if identity in mended:
            name = stem = cleaned(fields["name"]) or fields["kind"].capitalize()
            series = place(fields, stem)
            while place(fields, name) in taken:
                numbers[series] = numbers.get(series, 1) + 1
                name = f"{stem} {numbers[series]}"
            taken.add(place(fields, name))
            yield {"op": "update", "id": identity, "set": {"name": name}}


def main() -> None:
    invocation = json.load(sys.stdin.buffer)
    objects = call(invocation["level"])["objects"]
    if invocation["check"] == "names":
        print(json.dumps({"findings": list(findings(objects))}))
    else:
        commands = list(renames(objects, set(invocation["selection"])))
        call(invocation["level"], "/edits", {"commands": commands})
        # The edit has gone to a draft. Only the server can say what of it lands.
        noun = "name" if len(commands) == 1 else "names"
        print(json.dumps({"message": f"Found {len(commands)} {noun} to mend."}))


if __name__ == "__main__":
    main()
