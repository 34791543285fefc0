"""What every kind of data-block has to offer, and what it may ask in return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import bpy
import numpy as np
from bpy.types import ID, Object, Scene
from numpy.typing import DTypeLike

from ..fields import Blob, Fields, Upload
from ..geometry import Array
from ..messages import Declaration

if TYPE_CHECKING:
    from ..generated.result import Result
    from .layers import Layers

# A data-block whose kind is known only at run time, or a node or socket, for which the stubs lack members.
Block = Any
# The container of a node that is in no prefab.
MAIN_SCENE = ""
# The property that marks what only shows terrain or scatter, and any copy of that. It is never shared.
WORLD_MARK = "setdress_scenery"


class NotShownError(Exception):
    """A write has left the data-block otherwise than the level, for a reason that the artist can mend."""


class BindingLookup(Protocol):
    scene: Scene
    layers: "Layers"
    # The properties of each type of component, by its name.
    component_types: dict[str, dict[str, Declaration]]
    # The objects that no enabled collection holds, and those of them that have shown objects below.
    disabled: set[int]
    disabled_parents: set[int]
    # Whether any object has been seen to have constraints.
    has_constraints: bool

    def id_of(self, block: ID, kind: str) -> str:
        """The id that a data-block is shared under. Asking shares it."""

    def container_of(self, block: ID) -> str | None:
        """The prefab that an object is in, or `MAIN_SCENE`, or None if it is not shared."""

    def collection_of(self, container: str) -> Block: ...

    def seen(self, block: ID) -> Fields:
        """The level's fields that a data-block shows."""

    def result_of(self, block: Object, is_generated: bool) -> "Result | None":
        """What was last sent of a generated object. Asking keeps that up to date."""

    def block_of(self, id: object) -> Block | None: ...

    def used_only_by(self, id: object, user: ID) -> Block | None:
        """The data-block of an object, unless one other than `user` refers to it."""

    def look_again(self, block: ID, deep: bool) -> None:
        """Has a data-block read again, if it is shared."""

    def look_again_at(self, kind: str, deep: bool) -> None:
        """The same for all of one kind."""


class LevelSource(Protocol):
    """The level, as far as writing a data-block needs it."""

    @property
    def scene(self) -> Scene: ...

    @property
    def layers(self) -> "Layers": ...

    def blob(self, hash: Blob) -> bytes: ...

    def block(self, id: str | None) -> Block | None:
        """The data-block of a live object. Asking makes it."""

    def fields(self, id: str | None) -> Fields: ...

    def detach(self, block: Object) -> None:
        """Takes an object from its parent, until its own turn to be written comes."""


@dataclass(slots=True)
class Reading:
    """One look at a data-block."""

    block: Block
    lookup: BindingLookup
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
        if WORLD_MARK in block:
            self.notes.append(f"its {kind} is not shared: it is a part of a terrain or scatter")
            self.keep(name)
        else:
            self.fields[name] = self.lookup.id_of(block, kind)

    def keeps_animated(self, block: ID) -> bool:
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
    def write(self, block: Block, target: Fields, changed: set[str], source: LevelSource) -> None:
        """Makes the `changed` fields show `target`, and leaves all else as the artist has it."""

    def create(self, name: str, target: Fields, source: LevelSource) -> Block:
        return getattr(bpy.data, self.store).new(name)

    def blobs(self, target: Fields) -> list[Blob]:
        """The blobs that writing `blob_field` needs."""
        return []

    def encode(self, block: Block, lookup: BindingLookup) -> Upload | list[Upload]:
        """The value of `blob_field`, with uploads in the place of hashes."""
        raise NotImplementedError

    def unshown(self, block: Block) -> set[str]:
        """The fields in which the last write left the artist's own value. Their next change is a conflict."""
        return set()

    def is_busy(self, block: Block) -> bool:
        """Whether the artist has it open in a way that would lose a write, or hide one from a reading."""
        return False


def is_valid(block: ID | None) -> bool:
    """Whether Blender still has it."""
    try:
        return block is not None and block.session_uid is not None
    except ReferenceError:
        return False


def context() -> Any:
    """`bpy.context`. The stubs let each of its members be None, which none is once Blender has started."""
    return bpy.context


def view_layer_of(scene: Scene) -> Block:
    return context().view_layer if context().scene == scene else scene.view_layers[0]


def array_of(items: Block, name: str, width: int, dtype: DTypeLike = np.float32) -> Array:
    """One member of each item in a collection."""
    values = np.empty((len(items), width), dtype)
    items.foreach_get(name, values.ravel())
    return values


def fraction(value: float) -> float:
    return min(max(value, 0.0), 1.0)


def is_animated(block: ID | None) -> bool:
    """Such values are not shared, or else every frame of playback would be an edit."""
    animation = getattr(block, "animation_data", None)
    return bool(animation and (animation.action or animation.drivers or animation.nla_tracks))
