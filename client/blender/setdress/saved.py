"""What a .blend keeps, so that reopening it can tell the artist's changes from the team's. No token."""

import base64
import json
import uuid
import zlib
from dataclasses import asdict, dataclass, field, fields
from typing import NotRequired, TypedDict, cast

import bpy
from bpy.types import Scene

from .blocks import ADAPTERS, PLACEMENTS, layers
from .blocks.adapter import MAIN_SCENE, Block, is_valid
from .blocks.properties import PRIVATE, STAMP
from .fields import LEVEL, Upload
from .generated.result import Output, Result
from .messages import LevelObject
from .mirror import Binding, Mirror
from .outgoing import Edit

PROPERTY = PRIVATE + "link"
VERSION = 3
UPLOAD = PRIVATE + "upload"
KINDS = ADAPTERS | {"placement": PLACEMENTS}


class SavedError(ValueError):
    """A file's link to its level cannot be used. The message is for the artist."""


@dataclass
class LevelAddress:
    """Which level a scene shows."""

    server: str
    level: str
    level_id: str = ""
    # The newest revision that has arrived, and the newest that the scene has shown whole.
    revision: int = 0
    base: int = 0
    # Which of the level's histories the base is in. A restore from a backup starts another.
    history: int | None = None
    # Tells this scene's terrain from that of others in the file, which may have shown the same level.
    owner: str = field(default_factory=lambda: uuid.uuid4().hex)
    # The .blend that is live. Under any other path it is a copy. It is empty until the first save.
    path: str = ""
    # The artist has cleared the notices up to this revision, or had not yet joined.
    notices_cleared: int = 0


@dataclass
class SavedState:
    address: LevelAddress
    mirror: Mirror
    edits: list[Edit]
    # The nodes that are hidden only because they are below a hidden one.
    closed: set[str]


class StoredAddress(TypedDict):
    server: str
    level: str
    level_id: str
    revision: int
    # Version 1 lacks these two.
    base: NotRequired[int]
    history: NotRequired[int | None]
    owner: str
    # Since version 3.
    path: NotRequired[str]
    notices_cleared: NotRequired[int]


class StoredLink(TypedDict):
    """Kept on the scene as compressed JSON. The fields of `LevelAddress` and `Edit` are stored by name."""

    version: int
    place: StoredAddress
    # JSON of the bindings, the unsent edits, the closed eyes and, since version 3, the results.
    state: str
    uploads: list[str]


def store(saved: SavedState) -> None:
    uploads: dict[Upload, int] = {}

    def refer(upload: Upload) -> str | dict[str, int]:
        return upload.hash or {UPLOAD: uploads.setdefault(upload, len(uploads))}

    kinds = {adapter: kind for kind, adapter in KINDS.items()}
    bindings = [
        [it.id, kinds[it.adapter], _name(it), it.shown, it.seen, it.pending, sorted(it.behind), it.made_here]
        for it in saved.mirror.bindings.values()
        if not it.is_new and (not it.is_deleted or it.pending or _name(it))
    ]
    edits = [{member.name: getattr(edit, member.name) for member in fields(Edit)} for edit in saved.edits]
    stored = {row[0] for row in bindings}
    results = {
        id: [
            it.content,
            it.frame,
            it.is_paused,
            {role: [out.id, out.sent, out.fingerprint, out.key] for role, out in it.outputs.items()},
        ]
        for id, it in saved.mirror.results.items()
        if id in stored
    }
    state = json.dumps([bindings, edits, sorted(saved.closed), results], default=refer)
    whole: StoredLink = {
        "version": VERSION,
        "place": cast(StoredAddress, asdict(saved.address)),
        "state": state,
        "uploads": [base64.b64encode(upload.data).decode() for upload in uploads],
    }
    scene = saved.mirror.scene
    scene[PROPERTY] = base64.b64encode(zlib.compress(json.dumps(whole).encode(), 1)).decode()
    # Copying a scene copies its link too.
    for other in bpy.data.scenes:
        if other != scene and other.library is None:
            other.pop(PROPERTY, None)


def _name(binding: Binding) -> str | None:
    block: Block = binding.block
    return str(block.name_full) if is_valid(block) else None


def linked_scene() -> Scene | None:
    return next((scene for scene in bpy.data.scenes if scene.get(PROPERTY) and not scene.library), None)


def unpack(scene: Scene) -> StoredLink:
    whole: StoredLink = json.loads(zlib.decompress(base64.b64decode(scene[PROPERTY])))
    return whole


def load(scene: Scene) -> SavedState:
    if missing := [library.filepath for library in bpy.data.libraries if library.is_missing]:
        raise SavedError(f"The library {missing[0]} is missing, and its objects would be taken for deleted")
    try:
        whole = unpack(scene)
        if whole["version"] <= VERSION:
            return _parse(scene, whole)
    except (ValueError, LookupError, TypeError, zlib.error) as error:
        raise SavedError(f"This file's link to its level is damaged: {error}") from error
    raise SavedError("This file was saved with a later version of the Setdress extension")


def _parse(scene: Scene, whole: StoredLink) -> SavedState:
    uploads = [Upload(base64.b64decode(data)) for data in whole["uploads"]]
    rows, edits, closed, *later = json.loads(
        whole["state"], object_hook=lambda it: uploads[it[UPLOAD]] if UPLOAD in it else it
    )
    mirror = Mirror(scene)
    named, stamped = _index()
    for id, kind, name, shown, seen, pending, behind, made_here in rows:
        adapter = KINDS[kind]
        binding = mirror.bindings[id] if id == LEVEL else mirror.add(id, adapter)
        binding.shown, binding.seen, binding.pending = shown, seen, pending
        binding.behind, binding.made_here = set(behind), made_here
        # The stamp outlives a rename, and the name tells an original from its duplicates.
        block = named.get((adapter.store, name))
        if block is None or not (block.library or adapter is PLACEMENTS or block.get(STAMP) == id):
            block = stamped.get((adapter.store, seen.get("prefab") if adapter is PLACEMENTS else id))
        if block is not None and id != LEVEL:
            mirror.attach(binding, block)
        if adapter.kind == "node" and not binding.is_deleted:
            binding.container = MAIN_SCENE
    for id, (content, frame, is_paused, outputs) in (later[0] if later else {}).items():
        mirror.results[id] = Result(
            {role: Output(*it) for role, it in outputs.items()}, content, frame, is_paused
        )
        mirror.output_owners |= {output[0]: id for output in outputs.values()}
    if whole["version"] < 3:
        _mark_level_colors(mirror)
    # Version 1 had `is_optional` and no bases. What had arrived is the most that its artist can have seen.
    no_base = {"base": whole["place"]["revision"]}
    for edit in edits:
        edit.pop("is_optional", None)
        edit["uploads"] = [upload for upload in edit["uploads"] if isinstance(upload, Upload)]
    whole["place"].setdefault("base", no_base["base"])
    whole["place"].setdefault("notices_cleared", whole["place"]["revision"])
    address = LevelAddress(**whole["place"])
    return SavedState(address, mirror, [Edit(**no_base | edit) for edit in edits], set(closed))


def _mark_level_colors(mirror: Mirror) -> None:
    """Earlier files do not say which colours came from the level. A duplicate's are known by their form."""
    for binding in mirror.bindings.values():
        mesh: Block = binding.block
        if binding.adapter.kind == "mesh" and binding.is_present and (name := layers.render_colors(mesh)):
            layer = mesh.color_attributes[name]
            is_as_written = (name, layer.domain, layer.data_type) == ("Color", "CORNER", "FLOAT_COLOR")
            if mesh.library is None and (is_as_written or not binding.made_here):
                mesh[layers.LEVEL_COLORS] = name


def _index() -> tuple[dict[tuple[str, str], Block], dict[tuple[str, str], Block]]:
    named, stamped = {}, dict[tuple[str, str], Block]()
    for adapter in ADAPTERS.values():
        for block in getattr(bpy.data, adapter.store):
            named[adapter.store, block.name_full] = block
            if isinstance(stamp := block.get(STAMP), str) and block.library is None:
                stamped.setdefault((adapter.store, stamp), block)
    return named, stamped


def adopt(mirror: Mirror, level: dict[str, LevelObject]) -> None:
    """Binds what has come from the level since the link was stored, as in an autosave.

    Nothing says how those looked, so the level's values stand.
    """
    adopted = []
    for (store, id), block in _index()[1].items():
        adapter = ADAPTERS.get(level.get(id, {}).get("kind", ""))
        is_free = id not in mirror.bindings and block.session_uid not in mirror.by_key
        if adapter and adapter.store == store and is_free:
            adopted.append(mirror.add(id, adapter))
            mirror.attach(adopted[-1], block)
    mirror.rescan()
    for binding in adopted:
        if binding.is_present:
            binding.shown = mirror.read(binding, deep=True)
            binding.seen = {"kind": binding.adapter.kind}
            binding.behind = set(binding.shown)
        else:
            mirror.drop(binding)
