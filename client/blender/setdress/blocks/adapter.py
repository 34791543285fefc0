"""What every kind of data-block has to offer, and what it may ask in return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol

import bpy

from ..fields import Fields

# A Blender data-block, or a part of one.
Block = Any
# The home of a node that is in no prefab.
MAIN_SCENE = ""
# The property that marks what only shows terrain or scatter, and any copy of that. It is never shared.
SCENERY = "setdress_scenery"


class Surroundings(Protocol):
    scene: Block

    def id_of(self, block: Block, kind: str) -> str:
        """The id that a data-block is shared under. Asking shares it."""

    def home_of(self, block: Block) -> str | None:
        """The prefab that an object is in, or `MAIN_SCENE`, or None if it is not shared."""

    def collection_of(self, home: str) -> Block: ...

    def seen(self, block: Block) -> Fields:
        """The level's fields that a data-block shows."""


class Source(Protocol):
    """The level, as far as writing a data-block needs it."""

    @property
    def scene(self) -> Block: ...

    def blob(self, hash: Any) -> bytes: ...

    def block(self, id: str | None) -> Block | None:
        """The data-block of a live object. Asking makes it."""

    def fields(self, id: str | None) -> Fields: ...

    def detach(self, block: Block) -> None:
        """Takes an object from its parent, until its own turn to be written comes."""


@dataclass(slots=True)
class Reading:
    """One look at a data-block."""

    world: Surroundings
    # What the last look gave. It stands for whatever cannot be shared now.
    previous: Fields
    seen: Fields
    # Whether to look at geometry and pixels too, which is slow.
    deep: bool
    fields: Fields = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def keep(self, *names: str) -> None:
        self.fields.update({name: self.previous[name] for name in names if name in self.previous})

    def refer(self, name: str, block: Block, kind: str) -> None:
        """Reads a field that names another data-block, which shares that."""
        if SCENERY in block:
            self.notes.append(f"its {kind} is not shared: it is a part of a terrain or scatter")
            self.keep(name)
        else:
            self.fields[name] = self.world.id_of(block, kind)

    def keeps_animated(self, block: Block) -> bool:
        """Whether the last look stands, because the data-block is animated."""
        if not is_animated(block):
            return False
        self.notes.append("it is animated, so neither the animation nor its changes are shared")
        self.keep(*self.previous)
        return bool(self.previous)


class Adapter(ABC):
    """Conversions may round and lose: an edit is a difference between two readings, never with the level."""

    kind: str
    # The member of `bpy.data` that holds these.
    store: str
    # The field that names blobs. A reading holds a fingerprint there.
    blob_field: str | None = None
    shares_name = True

    @abstractmethod
    def read(self, block: Block, reading: Reading) -> None: ...

    @abstractmethod
    def write(self, block: Block, target: Fields, changed: set[str], source: Source) -> None:
        """Makes the `changed` fields show `target`, and leaves all else as the artist has it."""

    def create(self, name: str, target: Fields, source: Source) -> Block:
        return getattr(bpy.data, self.store).new(name)

    def blobs(self, target: Fields) -> list[Any]:
        """The blobs that writing `blob_field` needs."""
        return []

    def encode(self, block: Block) -> Any:
        """The value of `blob_field`, with uploads in the place of hashes."""
        raise NotImplementedError

    def is_busy(self, block: Block) -> bool:
        """Whether the artist has it open in a way that would lose a write, or hide one from a reading."""
        return False


def is_valid(block: Block | None) -> bool:
    """Whether Blender still has it."""
    try:
        return block is not None and block.session_uid is not None
    except ReferenceError:
        return False


def fraction(value: float) -> float:
    return min(max(value, 0.0), 1.0)


def is_animated(block: Block) -> bool:
    """Such values are not shared, or else every frame of playback would be an edit."""
    animation = getattr(block, "animation_data", None)
    return bool(animation and (animation.action or animation.drivers or animation.nla_tracks))
