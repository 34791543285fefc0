"""Textures, which are images. Blender keeps their sampling on each node that uses one."""

import tempfile
import zlib
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image

from .. import image_file
from ..fields import Blob, Fields, Upload, typed
from ..geometry import Array
from .adapter import Adapter, BindingLookup, Block, LevelSource, Reading
from .properties import PRIVATE

# Why it shows a placeholder.
UNREADABLE = PRIVATE + "unreadable"
EXTENSIONS = {"repeat": "REPEAT", "clamp_to_edge": "EXTEND", "mirrored_repeat": "MIRROR"}
# How a packed image's sources are sampled, since no node uses it.
SAMPLING = PRIVATE + "sampling"
# On such an image: which images and channels it is made of, and whether the level has another version.
SOURCES = PRIVATE + "sources"
DIFFERS = PRIVATE + "differs"
SHARED_SOURCES = ("FILE", "GENERATED")
# The colour space of the level's floats, which was renamed in 4.0.
LINEAR = ("Linear Rec.709", "Linear")

# The last fingerprint of each image, and what would have to change for it to be out of date.
_fingerprints: dict[int, tuple[object, str | None]] = {}


def sampling(node: Block) -> Fields:
    """How an image node samples, as a texture's fields. Defaults are left out."""
    fields: Fields = {}
    if node.extension != "REPEAT":
        wrap = "mirrored_repeat" if node.extension == "MIRROR" else "clamp_to_edge"
        fields |= {"wrap_u": wrap, "wrap_v": wrap}
    if node.interpolation == "Closest":
        fields |= {"mag_filter": "nearest", "min_filter": "nearest_mipmap_nearest"}
    return fields


def node_settings(texture: Fields) -> tuple[str, str]:
    """The extension and interpolation of a node that samples a texture."""
    closest = texture.get("mag_filter") == "nearest"
    return EXTENSIONS[typed(texture).get("wrap_u") or "repeat"], "Closest" if closest else "Linear"


def _nodes_using(image: Image) -> list[Block]:
    users: set[Block] = bpy.data.user_map(subset=[image], value_types={"MATERIAL", "NODETREE"})[image]
    trees = (it.node_tree if it.id_type == "MATERIAL" else it for it in users)
    return [node for tree in trees for node in tree.nodes if node.type == "TEX_IMAGE" and node.image == image]


def _file(image: Image) -> Path:
    return Path(bpy.path.abspath(image.filepath_raw, library=image.library))


def _stored(image: Image) -> bytes:
    """The image as it was last saved."""
    if image.packed_file:
        return bytes(image.packed_file.data)
    if image.source == "GENERATED":
        settings = image.generated_type, image.generated_color[:], image.generated_width
        return repr((settings, image.generated_height)).encode()
    return _file(image).read_bytes()


def _unclipped(image: Block) -> Array:
    width, height = image.size
    values = np.empty((height, width, 4), np.float32)
    image.pixels.foreach_get(values.ravel())
    return np.nan_to_num(values, copy=False)


def pixels(image: Block) -> Array:
    """As Blender holds them, from 0 to 1, with the top row first."""
    return np.asarray(_unclipped(image)[::-1].clip(0, 1))


def texels(image: Block) -> Array:
    """The same, as an 8-bit file would hold them."""
    values = pixels(image)
    if image.is_float and not image.colorspace_settings.is_data:
        linear = values[..., :3]
        values[..., :3] = np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return values


def _exr(values: Array) -> bytes:
    """Through an image of its own, since saving the artist's would change it."""
    height, width, _ = values.shape
    image: Block = bpy.data.images.new("", width, height, alpha=True, float_buffer=True, is_data=True)
    try:
        image.pixels.foreach_set(values.ravel())
        image.file_format = "OPEN_EXR"
        with tempfile.TemporaryDirectory() as folder:
            image.save(filepath=str(file := Path(folder) / "image.exr"))
            return file.read_bytes()
    finally:
        bpy.data.images.remove(image)


def _is_linear(image: Block) -> bool:
    """Whether Blender takes its floats as they are."""
    return bool(image.colorspace_settings.is_data or image.colorspace_settings.name in LINEAR)


def _has_hdr_file(image: Image) -> bool:
    try:
        return image_file.is_hdr(_stored(image))
    except OSError:
        return False


def _shared_file(image: Block) -> bytes:
    """Its own file if the level reads that as Blender does, and else one that clips nothing."""
    file = _stored(image)
    is_hdr, is_linear = image_file.is_hdr(file), _is_linear(image)
    if image_file.is_shared_format(file) or (is_hdr and is_linear and image_file.has_plain_channels(file)):
        return file
    if image.is_float:
        values = _unclipped(image)
        if is_hdr or values.min() < 0 or values.max() > 1:
            return _exr(values)
    return image_file.png(texels(image) * 255 + 0.5)


def fingerprint(image: Block) -> str | None:
    """None if it cannot be read."""
    version: object
    if packed := image.packed_file:
        version = packed.as_pointer(), packed.size
    elif image.source == "GENERATED":
        version = _stored(image)
    else:
        status = _file(image).stat()
        version = image.filepath_raw, status.st_mtime_ns, status.st_size
    space = "" if _is_linear(image) else f" {image.colorspace_settings.name}"
    version = version, space
    known = _fingerprints.get(image.session_uid)
    if known is None or known[0] != version:
        data = _stored(image)
        readable = not image_file.is_damaged(data) if image_file.is_shared_format(data) else image.size[0] > 0
        # Such a file is converted from its colour space.
        conversion = space if image_file.is_hdr(data) else ""
        known = version, f"{len(data)} {zlib.crc32(data):08x}{conversion}" if readable else None
        _fingerprints[image.session_uid] = known
    return known[1]


def pack(image: Block, file: bytes) -> None:
    """Packed, so that the artist's own file is never written to."""
    image.pack(data=file, data_len=len(file))
    image.source = "FILE"
    image.buffers_free()
    image.update_tag()
    _fingerprints.pop(image.session_uid, None)


def _is_placeholder(image: Image) -> bool:
    packed = image.packed_file
    return bool(
        packed and packed.size == len(image_file.PLACEHOLDER) and packed.data == image_file.PLACEHOLDER
    )


def _why_unreadable(file: bytes) -> str:
    if not image_file.is_shared_format(file) and not image_file.is_hdr(file):
        return "its image is not in a format that can be shown"
    return "its image is cut off or damaged" if image_file.is_damaged(file) else ""


def _set_color_space(image: Block, is_linear: bool) -> None:
    """Blender chooses one only when it opens a file itself."""
    settings = image.colorspace_settings
    offered = settings.bl_rna.properties["name"].enum_items.keys()
    names = [name for name in (LINEAR if is_linear else ("sRGB",)) if name in offered]
    if names and not settings.is_data:
        settings.name = names[0]


class Images(Adapter):
    kind = "texture"
    store = "images"
    blob_field = "image"

    def create(self, name: str, target: Fields, source: LevelSource) -> Image:
        image = bpy.data.images.new(name, 1, 1, alpha=True)
        image.generated_color = (1, 1, 1, 1)
        return image

    def is_busy(self, block: Image) -> bool:
        return bool(block.is_dirty)

    def read(self, block: Image, reading: Reading) -> None:
        reading.keep("image", "wrap_u", "wrap_v", "mag_filter", "min_filter")
        if not reading.seen:
            reading.fields |= next(map(sampling, _nodes_using(block)), dict(block.get(SAMPLING) or {}))
        if block.get(UNREADABLE) and _is_placeholder(block):
            reading.notes.append(f"it shows as a placeholder: {block[UNREADABLE]}")
        if block.get(DIFFERS):
            reading.notes.append(
                "a colleague's version of it is not shown, since your materials use its sources"
            )
        if block.is_dirty:
            reading.notes.append("its painting is shared once the image is saved or packed")
        elif block.source not in SHARED_SOURCES:
            reading.notes.append("movies, sequences and tiles are not shared")
        else:
            try:
                if found := fingerprint(block):
                    reading.fields["image"] = found
                else:
                    reading.notes.append(
                        "it is not shared: its file is damaged, or this Blender cannot read its format"
                    )
            except OSError as error:
                reading.notes.append(f"it is not shared: {error.strerror}")

    def unshown(self, block: Image) -> set[str]:
        return {"image"} if block.get(DIFFERS) else set()

    def encode(self, block: Image, lookup: BindingLookup) -> Upload:
        return Upload(_shared_file(block))

    def blobs(self, target: Fields) -> list[Blob]:
        return [typed(target)["image"]] if target.get("image") else []

    def write(self, block: Image, target: Fields, changed: set[str], source: LevelSource) -> None:
        if "image" in changed and target.get("image") and block.get(SOURCES):
            block[DIFFERS] = source.blob(typed(target)["image"]) != _stored(block)
        elif "image" in changed and target.get("image"):
            data = source.blob(typed(target)["image"])
            if why := _why_unreadable(data):
                block[UNREADABLE], data = why, image_file.PLACEHOLDER
            was_hdr, is_hdr = _has_hdr_file(block), image_file.is_hdr(data)
            pack(block, data)
            if was_hdr or is_hdr:
                _set_color_space(block, is_linear=is_hdr)
        if "kind" not in changed and changed & {"wrap_u", "mag_filter"}:
            for node in _nodes_using(block):
                node.extension, node.interpolation = node_settings(target)
