"""Prefabs, which are instanced collections, and the level itself, which is the scene."""

from collections.abc import Iterator

import bpy

from ..fields import Fields, same
from . import transform
from .adapter import Adapter, Block, Reading, Source
from .properties import PRIVATE

SHELF = PRIVATE + "prefabs"


def _layers(layer: Block) -> Iterator[Block]:
    for child in layer.children:
        yield child
        yield from _layers(child)


def shown_collections(scene: Block) -> set[int]:
    """The collections whose own objects appear in the scene."""
    layers = _layers(scene.view_layers[0].layer_collection)
    return {layer.collection.session_uid for layer in layers if not layer.exclude}


def exclude(scene: Block, collections: list[Block]) -> None:
    for view_layer in scene.view_layers:
        for layer in list(_layers(view_layer.layer_collection)):
            if layer.collection in collections and not layer.exclude:
                layer.exclude = True


class Prefabs(Adapter):
    kind = "prefab"
    store = "collections"

    def create(self, name: str, target: Fields, source: Source) -> Block:
        """It goes in a collection that is excluded, where the artist can tick it to edit it."""
        shelf = next((child for child in source.scene.collection.children if SHELF in child), None)
        if shelf is None:
            shelf = bpy.data.collections.new("Prefabs")
            shelf[SHELF] = True
            source.scene.collection.children.link(shelf)
            exclude(source.scene, [shelf])
        collection = bpy.data.collections.new(name)
        shelf.children.link(collection)
        exclude(source.scene, [collection])
        return collection

    def read(self, block: Block, reading: Reading) -> None:
        """A prefab has only a name and properties."""

    def write(self, block: Block, target: Fields, changed: set[str], source: Source) -> None:
        """A prefab has only a name and properties."""


class Placements(Adapter):
    """The artist's own collection that is instanced and is in the scene too.

    A prefab's nodes appear only below its instances, so one more instance stands for the original.
    """

    kind = "node"
    store = "collections"

    def read(self, block: Block, reading: Reading) -> None:
        place = transform.to_level(block.instance_offset)
        reading.fields |= {"prefab": reading.world.id_of(block, "prefab"), "translation": place}
        seen = reading.seen
        moved = not same("translation", seen.get("translation"), place)
        if seen and (moved or "rotation" in seen or "scale" in seen):
            reading.notes.append("a colleague has moved this collection, which is not shown here")

    def write(self, block: Block, target: Fields, changed: set[str], source: Source) -> None:
        """A collection has no transform."""


class Levels(Adapter):
    kind = "level"
    store = "scenes"
    shares_name = False

    def read(self, block: Block, reading: Reading) -> None:
        """Only the scene's properties are shared."""

    def write(self, block: Block, target: Fields, changed: set[str], source: Source) -> None:
        """Only the scene's properties are shared."""
