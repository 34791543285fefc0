"""The geometry blob: one glTF primitive, in glTF's axes."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

HEADER = b"SDGE" + struct.pack("<I", 1)
POINTS, LINES, LINE_LOOP, LINE_STRIP, TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN = range(7)
FLOAT = 5126
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", FLOAT: "<f4"}
WIDTHS = (1, 2, 3, 4, 4, 9, 16)


class GeometryError(ValueError):
    """A blob is not geometry that this version reads."""


@dataclass
class Geometry:
    # One row of vertex numbers for each point, line or triangle.
    elements: Array
    attributes: dict[str, Array]
    has_morph_targets: bool = False


def placeholder() -> Geometry:
    """An octahedron that is one metre across, as in the browser and in previews."""
    corners = [(1, 0, 0), (0, 0, -1), (-1, 0, 0), (0, 0, 1), (0, 1, 0), (0, -1, 0)]
    faces = [face for side in range(4) for face in ((side, (side + 1) % 4, 4), ((side + 1) % 4, side, 5))]
    return Geometry(np.array(faces), {"POSITION": np.array(corners, np.float32) / 2})


def _index_type(vertices: int) -> str:
    return "<u2" if vertices <= 0xFFFF else "<u4"


def _counted(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data + bytes(-len(data) % 4)


def encode(geometry: Geometry) -> bytes:
    mode = {1: POINTS, 2: LINES, 3: TRIANGLES}[geometry.elements.shape[1]]
    parts = [HEADER, struct.pack("<II", mode, len(geometry.attributes))]
    for name, values in sorted(geometry.attributes.items()):
        layout = struct.pack("<III", FLOAT, WIDTHS.index(values.shape[1]), 0)
        parts += [_counted(name.encode()), layout, _counted(values.astype("<f4").tobytes())]
    indices = geometry.elements.astype(_index_type(len(geometry.attributes["POSITION"])))
    return b"".join([*parts, struct.pack("<II", 0, 1), _counted(indices.tobytes())])


class _GeometryReader:
    def __init__(self, blob: bytes) -> None:
        self.blob, self.offset = memoryview(blob), len(HEADER)

    def word(self) -> int:
        self.offset += 4
        return int(struct.unpack_from("<I", self.blob, self.offset - 4)[0])

    def counted(self) -> memoryview:
        length = self.word()
        start, self.offset = self.offset, self.offset + length + -length % 4
        if self.offset > len(self.blob):
            raise ValueError("it is cut short")
        return self.blob[start : start + length]

    def attributes(self) -> dict[str, Array]:
        attributes = {}
        for _ in range(self.word()):
            name = bytes(self.counted()).decode()
            component, width, normalized = COMPONENTS[self.word()], WIDTHS[self.word()], self.word()
            stored = np.frombuffer(self.counted(), component).reshape(-1, width)
            values = stored.astype(np.float32)
            attributes[name] = np.maximum(values / np.iinfo(stored.dtype).max, -1) if normalized else values
        return attributes


def decode(blob: bytes) -> Geometry:
    if not blob.startswith(HEADER):
        raise GeometryError("its geometry is not in a form that this version reads")
    reader = _GeometryReader(blob)
    try:
        mode, attributes = reader.word(), reader.attributes()
        targets = [reader.attributes() for _ in range(reader.word())]
        count = len(attributes.get("POSITION", ()))
        indexed = reader.word() and count
        order = np.frombuffer(reader.counted(), _index_type(count)) if indexed else np.arange(count)
        _check(attributes, order)
        return Geometry(_elements(mode, order.astype(np.int64)), attributes, bool(targets))
    except (struct.error, ValueError, LookupError) as error:
        raise GeometryError(f"its geometry is damaged: {error}") from error


def _check(attributes: dict[str, Array], order: Array) -> None:
    # Blender trusts these, and would crash.
    if len({len(values) for values in attributes.values()}) > 1:
        raise ValueError("attributes differ in length")
    if len(order) and order.max() >= len(attributes["POSITION"]):
        raise ValueError("an index names no vertex")
    widths = {"POSITION": (3,), "NORMAL": (3,), "TEXCOORD": (2,), "COLOR": (3, 4)}
    for name, values in attributes.items():
        if values.shape[1] not in widths.get(name.partition("_")[0], WIDTHS):
            raise ValueError(f"{name} has the wrong shape")


def _elements(mode: int, order: Array) -> Array:
    if mode in (POINTS, LINES, TRIANGLES):
        width = {POINTS: 1, LINES: 2, TRIANGLES: 3}[mode]
        return order[: len(order) // width * width].reshape(-1, width)
    if mode in (LINE_LOOP, LINE_STRIP):
        lines = np.stack([order, np.roll(order, -1)], axis=1)
        return np.asarray(lines if mode == LINE_LOOP else lines[:-1])
    step = np.arange(max(len(order) - 2, 0))
    corners = {
        TRIANGLE_STRIP: [step, step + 1 + step % 2, step + 2 - step % 2],
        TRIANGLE_FAN: [step * 0, step + 1, step + 2],
    }
    return np.asarray(order[np.stack(corners[mode], axis=1)])
