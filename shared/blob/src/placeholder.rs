//! What previews and exports show in the place of an asset that cannot be read, or that a format lacks.

use std::sync::LazyLock;

use image::{Rgba, RgbaImage};
use setdress_geometry::{Array, Geometry, Mode, POSITION};
use setdress_model::BlobHash;

/// Whether a blob is [`image`] or [`geometry`].
pub fn is_placeholder(hash: &BlobHash) -> bool {
    static HASHES: LazyLock<[BlobHash; 2]> = LazyLock::new(|| {
        [image(), geometry().encode().expect("the placeholder is valid geometry")].map(|it| BlobHash::of(&it))
    });
    HASHES.contains(hash)
}

/// Magenta and black squares, as a PNG.
pub fn image() -> Vec<u8> {
    let texel = |x, y| Rgba(if (x / 8 + y / 8) % 2 == 0 { [255, 0, 255, 255] } else { [0, 0, 0, 255] });
    png(RgbaImage::from_fn(64, 64, texel))
}

/// One cell of a material's grid: white with dark edges, as a PNG.
pub fn grid() -> Vec<u8> {
    let is_edge = |at| at == 0 || at == 63;
    let texel = |x, y| Rgba(if is_edge(x) || is_edge(y) { [170, 170, 170, 255] } else { [255; 4] });
    png(RgbaImage::from_fn(64, 64, texel))
}

fn png(image: RgbaImage) -> Vec<u8> {
    let mut file = Vec::new();
    crate::image::write_png(image.into(), &mut file).expect("a vector takes any bytes");
    file
}

/// An octahedron that is one metre across.
pub fn geometry() -> Geometry {
    let corners =
        [[0.5, 0., 0.], [0., 0., -0.5], [-0.5, 0., 0.], [0., 0., 0.5], [0., 0.5, 0.], [0., -0.5, 0.]];
    let faces = (0..4).flat_map(|side| [side, (side + 1) % 4, 4, (side + 1) % 4, side, 5]);
    Geometry::new(Mode::Triangles, Some(faces.collect())).with(POSITION, Array::from_floats(&corners))
}
