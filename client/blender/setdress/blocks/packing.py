"""Several images in the channels of one, where Blender has separate inputs and the level one texture.

The packed image is an ordinary one in the file, and is made again when a source changes.
"""

import json
from collections.abc import Callable

import bpy
import numpy as np

from .. import image_file
from ..geometry import Array
from . import images, shader_inputs
from .adapter import Block
from .images import SOURCES
from .properties import PRIVATE
from .shader_inputs import ProceduralError, ShaderInput

# On a packed image: what its sources were like when it was made.
FINGERPRINTS = PRIVATE + "source_fingerprints"
CHANNELS = ("Red", "Green", "Blue", "Alpha")
# How Blender makes a number of a colour.
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)

# The inputs that have an image, by the first channel that each goes to. Channel 0 takes a whole colour.
Sources = dict[int, ShaderInput]


def _values(traced: ShaderInput, is_color: bool) -> Array:
    image: Block = getattr(traced.image_node, "image", None)
    if is_color:
        return images.texels(image)[..., :3]
    pixels = images.pixels(image)
    if traced.channel == "Alpha":
        return pixels[..., 3:]
    rgb = pixels[..., :3]
    if not (image.is_float or image.colorspace_settings.is_data):
        rgb = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    values = rgb @ LUMINANCE if traced.channel == "Color" else rgb[..., CHANNELS.index(traced.channel)]
    return np.asarray(values[..., None])


def _png(sources: Sources) -> bytes:
    parts = {channel: _values(traced, channel == 0) for channel, traced in sources.items()}
    height, width = (max(part.shape[axis] for part in parts.values()) for axis in (0, 1))
    texels = np.full((height, width, 4), 255, np.uint8)
    for channel, part in parts.items():
        rows, columns = (
            np.arange(new) * old // new for new, old in zip((height, width), part.shape, strict=False)
        )
        texels[..., channel : channel + part.shape[2]] = (part * 255 + 0.5).astype(np.uint8)[rows][:, columns]
    return image_file.png(texels)


def _fingerprint(node: Block) -> str:
    try:
        fingerprint = images.fingerprint(node.image) if node.image.source in images.SHARED_SOURCES else None
    except OSError:
        fingerprint = None
    if fingerprint is None:
        raise ProceduralError(node)
    return f"{fingerprint} {node.image.colorspace_settings.is_data}"


def packed(sources: Sources, spare: Callable[[], Block | None]) -> Block:
    """`spare` gives the material's last image if nothing else uses that, so that these do not pile up."""
    nodes: list[Block] = [traced.image_node for traced in sources.values()]
    for node in nodes:
        if shader_inputs.read_mapping(node) != shader_inputs.read_mapping(nodes[0]):
            raise ProceduralError(node)
    names = [node.image.name_full for node in nodes]
    key = json.dumps([names, [*sources], [traced.channel for traced in sources.values()]])
    fingerprints = json.dumps([key, *map(_fingerprint, nodes)])
    image: Block = next((it for it in bpy.data.images if it.get(SOURCES) == key and not it.library), None)
    if image is None and (last := spare()) is not None and SOURCES in last:
        image, last[SOURCES] = last, key
    if image is None:
        image = bpy.data.images.new(f"{' + '.join(dict.fromkeys(names))[:50]} (packed)", 1, 1, alpha=True)
        image[SOURCES], image.use_fake_user = key, True
        image[images.SAMPLING] = images.sampling(nodes[0])
    if image.get(FINGERPRINTS) != fingerprints:
        images.pack(image, _png(sources))
        image[FINGERPRINTS] = fingerprints
    return image
