"""Tiles and batches as meshes, with less detail away from the 3D cursor where a level has too much."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Mesh
from numpy.typing import DTypeLike

from ..blocks.adapter import Block
from ..blocks.properties import PRIVATE
from ..blocks.topology import to_blender, unit
from ..geometry import Array
from ..messages import BatchEntry, ScatterEntry, TerrainEntry, WorldManifest

# On a data-block: all that its content was made from.
SIGNATURE = PRIVATE + "shows"
# The space of the scatters that are on no terrain.
NO_TERRAIN = "level"
# What the terrains of a level may have together, and what the viewport draws, before they are thinned.
MAX_CELLS = 1024**2
MAX_DRAWN = 50_000
# How many batches of each scatter, of those nearest to the cursor, are still drawn whole.
WHOLE_BATCHES = 4
# A shader can read only about 15 attributes, so each holds the weights of three layers.
WEIGHTS_PER_ATTRIBUTE = 3

# The cursor, as it lies in each place of each terrain.
Cursors = dict[str, list[list[float]]]


def weights_name(layer: int) -> str:
    return f"weights {layer // WEIGHTS_PER_ATTRIBUTE}"


class _ChunkReader:
    def __init__(self, data: bytes, tag: bytes) -> None:
        if not data.startswith(tag + b"\1\0\0\0"):
            raise ValueError("it is not in a form that this version reads")
        self.data, self.offset = data, 8

    def take(self, dtype: str, *shape: int) -> Array:
        values = np.frombuffer(self.data, dtype, math.prod(shape), self.offset)
        self.offset += values.nbytes
        return values.reshape(shape)

    def words(self, count: int) -> list[int]:
        return [int(word) for word in self.take("<u4", count)]


def _store(mesh: Block, name: str, kind: str, values: Array, domain: str = "POINT") -> None:
    layer = mesh.attributes.get(name) or mesh.attributes.new(name, kind, domain)
    dtype: DTypeLike = {"INT": np.int32, "BOOLEAN": bool}.get(kind, np.float32)
    member = "vector" if kind == "FLOAT_VECTOR" else "value"
    layer.data.foreach_set(member, np.ascontiguousarray(values, dtype).ravel())


def _start(mesh: Mesh, points: Array) -> None:
    mesh.pop(SIGNATURE, None)
    mesh.clear_geometry()
    mesh.vertices.add(len(points))
    _store(mesh, "position", "FLOAT_VECTOR", to_blender(points))


@functools.lru_cache(16)
def _triangles(columns: int, rows: int) -> Array:
    """Split as the level's cells are, so that what is snapped to them lies on its ground."""
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.asarray(first + [0, columns, 1, 1, columns, columns + 1], np.int32).reshape(-1, 3)


@dataclass
class Chunk(ABC):
    hash: str
    # One in this many is shown: of the samples along a side, or of the instances in the viewport.
    step: int

    @property
    def signature(self) -> str:
        return " ".join(map(str, vars(self).values()))

    def fill(self, mesh: Mesh, data: bytes) -> None:
        self._fill(mesh, data)
        mesh[SIGNATURE] = self.signature

    @abstractmethod
    def _fill(self, mesh: Mesh, data: bytes) -> None: ...


@dataclass
class Tile(Chunk):
    # Its first sample, in steps from the terrain's centre.
    column: float
    row: float
    spacing: float

    def _fill(self, mesh: Mesh, data: bytes) -> None:
        reader = _ChunkReader(data, b"SDTL")
        columns, rows, count = reader.words(3)
        layers = reader.words(count)
        heights, planes = reader.take("<f4", rows + 2, columns + 2), reader.take("u1", count, rows, columns)
        across, down = (np.append(np.arange(0, size - 1, self.step), size - 1) for size in (columns, rows))
        column, row = (it.ravel() for it in np.meshgrid(across, down))
        x, z = (self.column + column) * self.spacing, (self.row + row) * self.spacing
        _start(mesh, np.column_stack([x, heights[row + 1, column + 1], z]))
        triangles = _triangles(len(across), len(down))
        mesh.loops.add(triangles.size)
        _store(mesh, ".corner_vert", "INT", triangles, "CORNER")
        mesh.polygons.add(len(triangles))
        mesh.polygons.foreach_set("loop_start", np.arange(0, triangles.size, 3, dtype=np.int32))
        mesh.update(calc_edges=True)
        # These hide the seams between tiles. An earlier Blender takes too long over them.
        if bpy.app.version >= (4, 5):
            along_x = heights[row + 1, column] - heights[row + 1, column + 2]
            along_z = heights[row, column + 1] - heights[row + 2, column + 1]
            normals = np.column_stack([along_x, np.full(len(x), 2 * self.spacing), along_z])
            _store(mesh, "custom_normal", "FLOAT_VECTOR", to_blender(unit(normals)))
        if layers:
            _paint(mesh, layers, planes[:, row, column] / np.float32(255), triangles)


def _paint(mesh: Mesh, layers: list[int], weights: Array, triangles: Array) -> None:
    attributes: dict[str, Array] = {}
    for layer, plane in zip(layers, weights, strict=True):
        values = attributes.setdefault(weights_name(layer), np.zeros((len(plane), WEIGHTS_PER_ATTRIBUTE)))
        values[:, layer % WEIGHTS_PER_ATTRIBUTE] = plane
    for name, values in attributes.items():
        _store(mesh, name, "FLOAT_VECTOR", values)
    # Solid shading runs no shader, so there a triangle has the colour of its strongest layer's slot.
    strongest = sum(weights[:, corner] for corner in triangles.T)
    _store(mesh, "material_index", "INT", np.array(layers)[np.argmax(strongest, axis=0)], "FACE")


@dataclass
class Batch(Chunk):
    def _fill(self, mesh: Mesh, data: bytes) -> None:
        reader = _ChunkReader(data, b"SDIN")
        counts = reader.words(reader.words(2)[1])
        total = sum(counts)
        points, turns = reader.take("<f4", total, 3), reader.take("<i2", total, 4)
        scales = reader.take("<f4", total)
        _start(mesh, points)
        _store(mesh, "rotation", "QUATERNION", unit(turns[:, [3, 0, 2, 1]] * np.array([1.0, 1, -1, 1])))
        _store(mesh, "scale", "FLOAT", scales)
        _store(mesh, "source", "INT", np.repeat(np.arange(len(counts)), counts))
        # Not every so many, since instances come in rows and that would draw stripes.
        _store(mesh, "spare", "BOOLEAN", np.random.default_rng(0).integers(self.step, size=total) > 0)
        mesh.update()


@dataclass
class Group:
    """The chunks of one terrain or scatter."""

    id: str
    # A terrain's layers, or a scatter's sources.
    uses: list[str]
    # The terrain that it is or is on, or `NO_TERRAIN`.
    space: str
    chunks: list[Chunk]
    is_thinned: bool


def _power_of_two(excess: float) -> int:
    """So that a level which grows seldom changes its step, which fills every mesh again."""
    return 1 << math.ceil(math.log2(max(excess, 1)))


def _tiles(terrain: TerrainEntry, step: int, cursors: list[list[float]]) -> list[Chunk]:
    cells, spacing = terrain["tile_cells"], terrain["spacing"]
    width, depth = terrain["columns"] - 1, terrain["rows"] - 1
    # The tiles around the cursor's.
    near = {
        ((x / spacing + width / 2) // cells + across, (z / spacing + depth / 2) // cells + down)
        for x, _, z in cursors
        for across in (-1, 0, 1)
        for down in (-1, 0, 1)
    }
    tiles: list[Chunk] = []
    for index, tile in enumerate(terrain["tiles"]):
        down, across = divmod(index, math.ceil(width / cells))
        own_step = 1 if (across, down) in near else step
        tiles.append(
            Tile(tile["hash"], own_step, across * cells - width / 2, down * cells - depth / 2, spacing)
        )
    return tiles


def _batches(scatter: ScatterEntry, step: int, cursors: list[list[float]]) -> list[Chunk]:
    def distance(batch: BatchEntry) -> float:
        centre = [(low + high) / 2 for low, high in zip(batch["min"], batch["max"], strict=True)]
        return min((math.dist(centre, it) for it in cursors), default=0)

    near = sorted(scatter["batches"], key=distance)[:WHOLE_BATCHES] if step > 1 else []
    return [Batch(it["hash"], 1 if it in near else step) for it in scatter["batches"]]


def plan(manifest: WorldManifest, cursors: Cursors) -> list[Group]:
    terrains, scatters = manifest["terrains"], manifest["scatters"]
    cells = sum((it["columns"] - 1) * (it["rows"] - 1) for it in terrains)
    step = _power_of_two(math.sqrt(cells / MAX_CELLS))
    groups = [
        Group(it["id"], it["layers"], it["id"], _tiles(it, step, cursors[it["id"]]), step > 1)
        for it in terrains
    ]
    spaces = [(it, it["terrain"] or NO_TERRAIN) for it in scatters]
    drawn = sum(batch["count"] * len(cursors[space]) for it, space in spaces for batch in it["batches"])
    step = _power_of_two(drawn / MAX_DRAWN)
    for scatter, space in spaces:
        batches = _batches(scatter, step, cursors[space])
        groups.append(Group(scatter["id"], scatter["sources"], space, batches, step > 1))
    return groups
