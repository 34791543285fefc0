"""Prefabs, which are instanced collections, and the level itself, which is the scene."""

from collections.abc import Iterator, Sequence

import bpy
from bpy.types import Collection, LayerCollection, Scene

from ..fields import Fields, same
from . import transform
from .adapter import Adapter, LevelSource, Reading
from .properties import PRIVATE

PREFABS_MARK = PRIVATE + "prefabs"


def _layers(layer: LayerCollection) -> Iterator[LayerCollection]:
    for child in layer.children:
        yield child
        yield from _layers(child)


def shown_collections(scene: Scene) -> set[int]:
    """The collections whose own objects appear in the scene."""
    layers = _layers(scene.view_layers[0].layer_collection)
    return {layer.collection.session_uid for layer in layers if not layer.exclude}


def exclude(scene: Scene, collections: Sequence[Collection | None]) -> None:
    for view_layer in scene.view_layers:
        for layer in list(_layers(view_layer.layer_collection)):
            if layer.collection in collections and not layer.exclude:
                layer.exclude = True


class Prefabs(Adapter):
    kind = "prefab"
    store = "collections"

    def create(self, name: str, target: Fields, source: LevelSource) -> Collection:
        """It goes in a collection that is excluded, where the artist can tick it to edit it."""
        parent = next((child for child in source.scene.collection.children if child.get(PREFABS_MARK)), None)
        if parent is None:
            parent = bpy.data.collections.new("Prefabs")
            parent[PREFABS_MARK] = True
            source.scene.collection.children.link(parent)
            exclude(source.scene, [parent])
        collection = bpy.data.collections.new(name)
        parent.children.link(collection)
        exclude(source.scene, [collection])
        return collection

    def read(self, block: Collection, reading: Reading) -> None:
        """A prefab has only a name and properties."""

    def write(self, block: Collection, target: Fields, changed: set[str], source: LevelSource) -> None:
        """A prefab has only a name and properties."""


class Placements(Adapter):
    """The artist's own collection that is instanced and is in the scene too.

    A prefab's nodes appear only below its instances, so one more instance stands for the original.
    """

    kind = "node"
    store = "collections"

    def read(self, block: Collection, reading: Reading) -> None:
        place = transform.to_level(block.instance_offset)
        reading.fields |= {"prefab": reading.lookup.id_of(block, "prefab"), "translation": place}
        seen = reading.seen
        moved = not same("translation", seen.get("translation"), place)
        if seen and (moved or "rotation" in seen or "scale" in seen):
            reading.notes.append("a colleague has moved this collection, which is not shown here")

    def write(self, block: Collection, target: Fields, changed: set[str], source: LevelSource) -> None:
        """A collection has no transform."""


class Levels(Adapter):
    kind = "level"
    store = "scenes"
    shares_name = False

    def read(self, block: Collection, reading: Reading) -> None:
        """Only the scene's properties are shared."""

    def write(self, block: Collection, target: Fields, changed: set[str], source: LevelSource) -> None:
        """Only the scene's properties are shared."""
