"""Prefabs, which are instanced collections, and the level itself, which is the scene."""

from collections.abc import Iterator, Sequence

import bpy
from bpy.types import Collection, LayerCollection, Object, Scene

from ..fields import Fields, same
from . import transform
from .adapter import Adapter, LevelSource, Reading
from .properties import PRIVATE

PREFABS_MARK = PRIVATE + "prefabs"


def _layers(layer: LayerCollection) -> Iterator[LayerCollection]:
    for child in layer.children:
        yield child
        yield from _layers(child)


def _is_enabled(collection: Collection) -> bool:
    return not (collection.hide_viewport or collection.hide_render)


def shown_collections(scene: Scene) -> dict[int, Collection]:
    """Those whose own objects appear in the scene. Disabling reaches all below, and excluding does not."""
    shown, pending = {}, [view_layer.layer_collection for view_layer in scene.view_layers]
    while pending:
        layer = pending.pop()
        if _is_enabled(collection := layer.collection):
            pending += layer.children
            if not layer.exclude:
                shown[collection.session_uid] = collection
    return shown


def enabled_objects(collection: Collection) -> list[Object]:
    """Those that an instance of the collection has, but for any that are disabled themselves."""
    if not _is_enabled(collection):
        return []
    nested = (block for child in collection.children for block in enabled_objects(child))
    return list(dict.fromkeys((*collection.objects, *nested)))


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
