"""Images as bytes: whether a file is one that the level takes, and writing a PNG."""

import re
import struct
import zlib

import numpy as np

from .geometry import Array

PNG = b"\x89PNG\r\n\x1a\n"
JPEG = b"\xff\xd8\xff"
EXR = b"v/1\x01"
# Both the level and every Blender read these: PNG, JPEG and WebP.
SIGNATURE = re.compile(re.escape(PNG) + b"|" + JPEG + b"|RIFF....WEBP", re.DOTALL)


def is_shared_format(file: bytes) -> bool:
    return SIGNATURE.match(file) is not None


def is_hdr(file: bytes) -> bool:
    """Whether it is an EXR or a Radiance HDR, which hold linear floats."""
    return file.startswith((EXR, b"#?RADIANCE", b"#?RGBE"))


def has_plain_channels(file: bytes) -> bool:
    """Of such a file: whether it is RGB or grey. The level takes no other EXR."""
    if not file.startswith(EXR):
        return True
    listed = re.search(rb"channels\0chlist\0.{4}((?:[^\0]+\0.{16})*)", file, re.DOTALL)
    names = set(re.findall(rb"([^\0]+)\0.{16}", listed[1], re.DOTALL) if listed else ()) - {b"A"}
    return names >= {b"R", b"G", b"B"} or len(names - {b"G", b"B"}) == len(names) == 1


def is_damaged(file: bytes) -> bool:
    """As far as can be told without decoding, which Blender puts off until an image is drawn."""
    if file.startswith(PNG):
        return not _is_whole_png(memoryview(file))
    if file.startswith(JPEG):
        # A thumbnail has an end of its own, before the first scan.
        return file.rfind(b"\xff\xd9") <= _first_jpeg_scan(file)
    return is_shared_format(file) and int.from_bytes(file[4:8], "little") + 8 > len(file)


def _is_whole_png(file: memoryview) -> bool:
    start = len(PNG)
    while start + 12 <= len(file):
        end = start + 8 + int.from_bytes(file[start : start + 4])
        chunk = file[start + 4 : end]
        if bytes(chunk[:4]) == b"IEND":
            return True
        if bytes(chunk[:4]) == b"IDAT" and zlib.crc32(chunk) != int.from_bytes(file[end : end + 4]):
            return False
        start = end + 4
    return False


def _first_jpeg_scan(file: bytes) -> int:
    start = 2
    while marker := re.compile(rb"\xff[^\x00\xff]").search(file, start):
        if marker[0] == b"\xff\xda":
            return marker.start()
        start = marker.end() + int.from_bytes(file[marker.end() : marker.end() + 2])
    return len(file)


def png(texels: Array) -> bytes:
    """From rows of 8-bit RGBA, the top one first."""
    height, width, _ = texels.shape
    rows = np.pad(texels.astype(np.uint8).reshape(height, -1), ((0, 0), (1, 0)))
    header = struct.pack(">II5B", width, height, 8, 6, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes(), 3), b"IEND")
    framed = (struct.pack(">I", len(it) - 4) + it + struct.pack(">I", zlib.crc32(it)) for it in chunks)
    return PNG + b"".join(framed)


# Magenta and black squares, as in the browser and in previews.
PLACEHOLDER = png(
    np.where((np.indices((64, 64)) // 8).sum(axis=0)[..., None] % 2, (0, 0, 0, 255), (255, 0, 255, 255))
)
