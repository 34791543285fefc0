"""What Blender draws for a generated object. All of it is valid only until the scene next changes."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Material, Object
from mathutils import Matrix

from ..blocks import layers, prefabs, shapes, transform
from ..blocks.adapter import WORLD_MARK, Block, array_of
from ..blocks.nodes import INSTANCERS, is_generated

# Blender's own limit, for collections that instance each other.
MAX_NESTING = 8
HAS_GEOMETRY_SETS = hasattr(bpy.types.Object, "evaluated_geometry")


class Instance(NamedTuple):
    # Empty for the object's own geometry.
    name: str
    # In the generated object's space.
    matrix: Matrix
    # A mesh or a light of the file's, which is shared as usual, or else a mesh that Blender has computed.
    data: Block
    is_computed: bool
    materials: dict[int, Material]
    # Tells it from the object's other instances, as lastingly as Blender can.
    key: str = ""


class NotEvaluatedError(Exception):
    """Blender does not compute what is disabled or excluded."""


def _has_modifier(block: Object, *types: str) -> bool:
    return any(it.type in types and it.show_viewport for it in block.modifiers)


def needs_drawing(block: Object) -> bool:
    """Whether its instances can be found only among all that the viewport draws."""
    return bool(
        block.instance_type in INSTANCERS
        or _has_modifier(block, "PARTICLE_SYSTEM")
        or (not HAS_GEOMETRY_SETS and _has_modifier(block, "NODES"))
    )


def plain(block: Block, matrix: Matrix) -> Iterator[Instance]:
    """An object's own mesh or light, with no modifiers."""
    if block.type in ("MESH", "LIGHT") and WORLD_MARK not in block.data:
        is_computed = block.type == "MESH" and shapes.is_shape(block.data)
        matrix = matrix @ transform.aim(block).transposed()
        yield Instance(block.name, matrix, block.data, is_computed, layers.own_materials(block))


def _computed(name: str, matrix: Matrix, mesh: Block, owner: Object) -> Iterator[Instance]:
    """Without faces it does not render, as with a curve that is only a path."""
    if mesh is not None and len(mesh.polygons):
        yield Instance(name, matrix, mesh, True, layers.own_materials(owner))


def _below(key: object, instances: Iterable[Instance]) -> Iterator[Instance]:
    return (it._replace(key=f"{key}/{it.key}") for it in instances)


class Evaluator:
    def __init__(self, depsgraph: Block) -> None:
        self._depsgraph = depsgraph
        # Each owns its meshes.
        self._geometry: dict[int, Block] = {}
        self._references: dict[int, list[tuple[int, Matrix, Block]]] = {}

    def instances(self, block: Object) -> Iterator[Instance]:
        return self._of_object(block, transform.IDENTITY, 0)

    def _of_object(self, block: Block, matrix: Matrix, depth: int) -> Iterator[Instance]:
        if WORLD_MARK in block or depth > MAX_NESTING:
            return
        if block.instance_type == "COLLECTION" and block.instance_collection:
            yield from self._of_collection(block.instance_collection, matrix, depth + 1)
        elif not is_generated(block):
            yield from plain(block, matrix)
        elif HAS_GEOMETRY_SETS and not needs_drawing(block):
            name = block.name if depth else ""
            yield from self._of_geometry(self._geometry_of(block), name, block, matrix, depth)
        else:
            yield from self._as_drawn(block, matrix)

    def _evaluated(self, block: Object) -> Block:
        evaluated = block.evaluated_get(self._depsgraph)
        if not evaluated.is_evaluated:
            raise NotEvaluatedError
        return evaluated

    def _geometry_of(self, block: Object) -> Block:
        if block.session_uid not in self._geometry:
            try:
                self._geometry[block.session_uid] = self._evaluated(block).evaluated_geometry()
            except TypeError as error:
                raise NotEvaluatedError from error
        return self._geometry[block.session_uid]

    def _of_collection(self, collection: Block, matrix: Matrix, depth: int) -> Iterator[Instance]:
        matrix = matrix @ Matrix.Translation(-collection.instance_offset)
        for block in prefabs.enabled_objects(collection):
            if not (block.hide_viewport or block.hide_render):
                world = block.evaluated_get(self._depsgraph).matrix_world
                yield from _below(block.name, self._of_object(block, matrix @ world, depth))

    def _placed_references(self, geometry: Block) -> list[tuple[int, Matrix, Block]]:
        if id(geometry) not in self._references:
            placed = self._references[id(geometry)] = []
            if (points := geometry.instances_pointcloud()) is not None and len(points.points):
                references, attributes = geometry.instance_references(), points.attributes
                # Blender stores them by column.
                matrices = array_of(attributes["instance_transform"].data, "value", 16).reshape(-1, 4, 4)
                indices = array_of(attributes[".reference_index"].data, "value", 1, np.int32).ravel()
                ids = np.arange(len(indices))
                if (stable := attributes.get("id")) and stable.data_type == "INT":
                    ids = array_of(stable.data, "value", 1, np.int32).ravel()
                rows = zip(ids.tolist(), matrices.transpose(0, 2, 1).tolist(), indices, strict=True)
                placed += [(key, Matrix(matrix), references[index]) for key, matrix, index in rows]
        return self._references[id(geometry)]

    def _of_geometry(
        self, geometry: Block, name: str, owner: Object, matrix: Matrix, depth: int
    ) -> Iterator[Instance]:
        yield from _computed(name, matrix, geometry.mesh, owner)
        for key, placement, reference in self._placed_references(geometry):
            inner = matrix @ placement
            if isinstance(reference, bpy.types.Object):
                yield from _below(key, self._of_object(reference.original, inner, depth + 1))
            elif isinstance(reference, bpy.types.Collection):
                yield from _below(key, self._of_collection(reference.original, inner, depth + 1))
            elif reference is not None:
                yield from _below(
                    key, self._of_geometry(reference, reference.name or name, owner, inner, depth)
                )

    def _as_drawn(self, block: Object, matrix: Matrix) -> Iterator[Instance]:
        evaluated = self._evaluated(block)
        if not needs_drawing(block):
            mesh = evaluated.data if block.type == "MESH" else evaluated.to_mesh()
            yield from _computed("", matrix, mesh, block)
            return
        is_instancer = block.instance_type in INSTANCERS or _has_modifier(block, "PARTICLE_SYSTEM")
        if block.type == "MESH" and (block.show_instancer_for_render or not is_instancer):
            yield from _computed("", matrix, evaluated.data, block)
        to_local = matrix @ evaluated.matrix_world.inverted_safe()
        for instance in self._drawn.get(block.session_uid, ()):
            yield instance._replace(matrix=to_local @ instance.matrix)

    @cached_property
    def _drawn(self) -> dict[int, list[Instance]]:
        """The instances in the viewport, in world space, by the object that makes them."""
        drawn: dict[int, list[Instance]] = {}
        for it in self._depsgraph.object_instances:
            if not it.is_instance or WORLD_MARK in it.parent.original:
                continue
            source, matrix = it.instance_object.original, it.matrix_world.copy()
            key = hash(it.persistent_id[:])
            found = drawn.setdefault(it.parent.original.session_uid, [])
            if not is_generated(source):
                found += _below(key, plain(source, matrix))
            elif it.object.type == "MESH":
                name = "" if source == it.parent.original else source.name
                found += _below(key, _computed(name, matrix, it.object.data, source))
        return drawn
