"""The JSON that the server takes and gives, as far as the extension uses it. See docs/protocol.md."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict


class Declaration(TypedDict, total=False):
    """The type of one property of a component."""

    type: str
    min: float
    max: float
    size: int
    values: list[str]
    kind: str
    of: "Declaration"
    members: dict[str, "Declaration"]
    default: object
    unit: str
    hint: str
    about: str


class LevelObject(TypedDict, total=False):
    """A resolved object, with the fields of all kinds as far as their types matter here."""

    kind: str
    name: str
    # On a part of an instance.
    instance: str
    # On an asset that is linked from another level.
    library: dict[str, object]
    parent: str
    materials: dict[str, str]
    extras: dict[str, object]
    components: dict[str, dict[str, object]]
    properties: dict[str, Declaration]
    translation: Sequence[float]
    rotation: Sequence[float]
    scale: Sequence[float]
    terrain: str
    shape: str
    size: Sequence[float]
    geometry: list[str]
    base_color: list[float]
    emissive: Sequence[float]
    metallic: float
    roughness: float
    image: str
    wrap_u: str
    tiling: float
    light_type: str
    color: Sequence[float]
    intensity: float
    inner_cone: float
    outer_cone: float
    field_of_view: float
    half_size: Sequence[float]
    near: float
    far: float


# `from` is a keyword, so this cannot be a class.
Changes = TypedDict(
    "Changes",
    {
        "revision": int,
        "objects": dict[str, LevelObject],
        "from": NotRequired[dict[str, dict[str, str]]],
        "removed": NotRequired[list[str]],
    },
)


class Command(TypedDict):
    op: Literal["add", "update", "delete"]
    id: str
    kind: NotRequired[str]
    set: NotRequired[dict[str, object]]
    expect: NotRequired[dict[str, object]]


class Welcome(TypedDict):
    level: str
    name: str
    role: Literal["viewer", "reviewer", "editor", "owner", "worker"]
    peer: int
    history: int


class Viewpoint(TypedDict):
    position: list[float]
    target: list[float]
    field_of_view: NotRequired[float]


class Drag(TypedDict):
    object: str
    translation: NotRequired[Sequence[float] | None]
    rotation: NotRequired[Sequence[float] | None]
    scale: NotRequired[Sequence[float] | None]


class OwnPresence(TypedDict):
    camera: NotRequired[Viewpoint | None]
    selection: list[str]
    drags: list[Drag]


class Presence(OwnPresence):
    name: str
    color: str


class Peer(TypedDict):
    peer: int
    presence: Presence | None


class Lock(TypedDict):
    object: str
    name: str
    holder: str
    subtree: bool


class Conflict(TypedDict):
    id: int
    name: str
    field: str
    value: object
    theirs: object
    object: str
    author: str
    reason: str
    detail: str
    revision: int


class Notice(TypedDict):
    kind: Literal["deleted", "reparented", "restored"]
    revision: int
    objects: list[str]
    text: str


class Problem(TypedDict):
    code: str
    error: str


class Reply(TypedDict, total=False):
    refused: Problem
    conflicts: list[Conflict]
    notices: list[Notice]


class Answer(TypedDict):
    id: int | None
    reply: Reply | str


class Ready(TypedDict):
    revision: int


class ServerEvent(TypedDict, total=False):
    """It has one of these, or one that a later server has added."""

    welcome: Welcome
    changes: Changes
    ready: Ready
    reply: Answer
    presence: list[Peer]
    locks: list[Lock]
    conflicts: object
    notice: Notice


class Comment(TypedDict):
    author: str
    text: str


class NewComment(TypedDict, total=False):
    text: str
    object: str | None
    camera: Viewpoint | None
    resolved: bool


class Thread(TypedDict):
    id: int
    object: str | None
    camera: Viewpoint | None
    resolved_by: str | None
    comments: list[Comment]


class TileEntry(TypedDict):
    hash: str


class TerrainEntry(TypedDict):
    id: str
    columns: int
    rows: int
    spacing: float
    tile_cells: int
    layers: list[str]
    tiles: list[TileEntry]


class BatchEntry(TypedDict):
    hash: str
    count: int
    min: list[float]
    max: list[float]


class ScatterEntry(TypedDict):
    id: str
    terrain: str | None
    sources: list[str]
    batches: list[BatchEntry]


class WorldManifest(TypedDict):
    revision: int
    terrains: list[TerrainEntry]
    scatters: list[ScatterEntry]
    warnings: list[str]


# A call's name, or its name and its argument.
Call = str | dict[str, object]
