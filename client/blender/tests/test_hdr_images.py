"""Textures of linear floats."""

import pytest

from artist import block, join, notes, sync
from harness import Colleague
from test_bad_assets import RED

# One texel of 0.5, 0 and 64.
RADIANCE = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n" + bytes([1, 0, 128, 135])


def test_an_hdr_image_arrives_linear_and_is_not_sent_back(bo: Colleague, link: str) -> None:
    texture = bo.add("texture", name="Sky", image=bo.ask("POST", "/blobs", RADIANCE))
    revision = bo.revision
    join(link)
    sync()
    assert block(texture).pixels[:3] == pytest.approx((0.5, 0, 64), abs=0.3)
    assert (notes(), bo.revision) == ("", revision)

    bo.update(texture, image=bo.ask("POST", "/blobs", RED))
    sync()
    assert (block(texture).colorspace_settings.name, block(texture).pixels[:4]) == ("sRGB", (1, 0, 0, 1))
