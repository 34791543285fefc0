//! The blob forms of a level's heavy numeric data.
//!
//! Vertices and keyframes are too large for the level's document and are never merged, so a level holds
//! only their hashes. These are the bytes behind those hashes, as the author's file had them. The cook turns
//! them into the smaller forms that a game loads.
//!
//! | Blob | Holds |
//! |---|---|
//! | [`Geometry`] | one mesh primitive: mode, indices, attributes and morph targets |
//! | [`Array`] | one typed array, such as a skin's inverse bind matrices |
//! | [`Curves`] | the keyframes of one animation |
//!
//! Each starts with a four-byte tag and a version, and holds flat little-endian arrays. A value has
//! exactly one encoding, so equal data gives equal bytes and is stored once under its hash. Decoding
//! checks everything and never allocates more than a small multiple of its input.
//!
//! ```
//! use setdress_geometry::{Array, Geometry, Mode, POSITION};
//!
//! let positions = Array::from_floats(&[[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
//! let triangle = Geometry::new(Mode::Triangles, None).with(POSITION, positions);
//! let blob = triangle.encode()?;
//! assert_eq!(Geometry::decode(&blob)?.triangles(), [[0, 1, 2]]);
//! # Ok::<(), setdress_geometry::Error>(())
//! ```

mod array;
mod basic_shape;
mod bounds;
mod bytes;
mod curves;
mod geometry;

pub use array::{Array, Component, Shape};
pub use basic_shape::BasicShape;
pub use bounds::Bounds;
pub use curves::{Curve, Curves, Interpolation};
pub use geometry::{
    Attributes, COLOR_0, Geometry, JOINTS_0, Mode, NORMAL, POSITION, TANGENT, TEXCOORD_0, TEXCOORD_1,
    WEIGHTS_0,
};

/// Why a blob cannot be read, or a value cannot be stored.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("this is not a blob of {0}")]
    WrongTag(&'static str),
    #[error("the blob has version {0}, which needs a newer Setdress")]
    Version(u32),
    #[error("the blob is cut short")]
    Truncated,
    #[error("the blob has {0} bytes after its end")]
    TrailingBytes(usize),
    #[error("{value} is not a known {what}")]
    UnknownCode { what: &'static str, value: u32 },
    #[error("attribute names must be UTF-8, sorted and distinct")]
    AttributeNames,
    #[error("{bytes} bytes are not a whole number of elements of {element} bytes")]
    PartialElement { bytes: usize, element: usize },
    #[error("only 8-bit and 16-bit integers can be normalized")]
    Normalized,
    #[error("{0} items are more than a blob can hold")]
    TooLarge(usize),
    #[error("attribute {name} has {found} elements, but the primitive has {expected} vertices")]
    AttributeLength { name: String, found: usize, expected: usize },
    #[error("attribute {name} cannot be of type {}", shape.name())]
    AttributeShape { name: String, shape: Shape },
    #[error("index {index} is past the primitive's {vertices} vertices")]
    IndexOutOfRange { index: u32, vertices: usize },
    #[error("a curve of {times} keyframes cannot have {values} values")]
    CurveLength { times: usize, values: usize },
    #[error("a curve's times must be scalars")]
    CurveTimes,
}
