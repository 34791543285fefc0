//! A tightly packed array that keeps the component type that it was made with.

use crate::Error;
use crate::bytes::{BlobReader, BlobWriter, Magic};

const TAG: Magic = Magic(*b"SDAR", "an array");

/// The type of one number. The discriminants are glTF's `componentType`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Component {
    I8 = 5120,
    U8 = 5121,
    I16 = 5122,
    U16 = 5123,
    U32 = 5125,
    F32 = 5126,
}

impl Component {
    pub fn from_code(code: u32) -> Option<Self> {
        [Self::I8, Self::U8, Self::I16, Self::U16, Self::U32, Self::F32]
            .into_iter()
            .find(|c| *c as u32 == code)
    }

    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }
}

/// How many numbers make an element. Matrices are column-major, with no padding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    Scalar,
    Vec2,
    Vec3,
    Vec4,
    Mat2,
    Mat3,
    Mat4,
}

impl Shape {
    const ALL: [Self; 7] =
        [Self::Scalar, Self::Vec2, Self::Vec3, Self::Vec4, Self::Mat2, Self::Mat3, Self::Mat4];

    /// glTF's accessor `type`.
    pub fn name(self) -> &'static str {
        ["SCALAR", "VEC2", "VEC3", "VEC4", "MAT2", "MAT3", "MAT4"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|shape| shape.name() == name)
    }

    pub const fn width(self) -> usize {
        [1, 2, 3, 4, 4, 9, 16][self as usize]
    }

    const fn of_width(width: usize) -> Self {
        match width {
            1 => Self::Scalar,
            2 => Self::Vec2,
            3 => Self::Vec3,
            4 => Self::Vec4,
            9 => Self::Mat3,
            16 => Self::Mat4,
            _ => panic!("an element has 1, 2, 3, 4, 9 or 16 numbers"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Array {
    component: Component,
    shape: Shape,
    normalized: bool,
    bytes: Vec<u8>,
}

impl Array {
    /// Wraps little-endian `bytes`. Normalized integers stand for 0 to 1, or -1 to 1 if signed.
    pub fn new(component: Component, shape: Shape, normalized: bool, bytes: Vec<u8>) -> Result<Self, Error> {
        let element = component.size() * shape.width();
        if !bytes.len().is_multiple_of(element) {
            return Err(Error::PartialElement { bytes: bytes.len(), element });
        }
        if normalized && component.size() == 4 {
            return Err(Error::Normalized);
        }
        Ok(Self { component, shape, normalized, bytes })
    }

    pub fn from_floats<const WIDTH: usize>(elements: &[[f32; WIDTH]]) -> Self {
        let bytes = elements.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect();
        Self { component: Component::F32, shape: const { Shape::of_width(WIDTH) }, normalized: false, bytes }
    }

    pub(crate) fn scalars(component: Component, bytes: Vec<u8>) -> Self {
        Self { component, shape: Shape::Scalar, normalized: false, bytes }
    }

    pub fn component(&self) -> Component {
        self.component
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn normalized(&self) -> bool {
        self.normalized
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn element_size(&self) -> usize {
        self.component.size() * self.shape.width()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.element_size()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Every number in order, as the value that it stands for.
    pub fn floats(&self) -> Vec<f32> {
        let mut values = self.unnormalized_floats();
        if self.normalized {
            let largest = match self.component {
                Component::I8 => 127.0,
                Component::U8 => 255.0,
                Component::I16 => 32767.0,
                _ => 65535.0,
            };
            values.iter_mut().for_each(|value| *value = (*value / largest).max(-1.0));
        }
        values
    }

    /// Every number in order, as it is stored.
    pub fn unnormalized_floats(&self) -> Vec<f32> {
        match self.component {
            Component::I8 => self.map(|bytes| f32::from(i8::from_le_bytes(bytes))),
            Component::U8 => self.map(|[byte]| f32::from(byte)),
            Component::I16 => self.map(|bytes| f32::from(i16::from_le_bytes(bytes))),
            Component::U16 => self.map(|bytes| f32::from(u16::from_le_bytes(bytes))),
            Component::U32 => self.map(|bytes| u32::from_le_bytes(bytes) as f32),
            Component::F32 => self.map(f32::from_le_bytes),
        }
    }

    pub fn is_finite(&self) -> bool {
        let mut floats = self.bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));

        self.component != Component::F32 || floats.all(f32::is_finite)
    }

    /// Every number in order, if the components are unsigned integers.
    pub fn integers(&self) -> Option<Vec<u32>> {
        match self.component {
            Component::U8 => Some(self.map(|[byte]| u32::from(byte))),
            Component::U16 => Some(self.map(|bytes| u32::from(u16::from_le_bytes(bytes)))),
            Component::U32 => Some(self.map(u32::from_le_bytes)),
            Component::I8 | Component::I16 | Component::F32 => None,
        }
    }

    /// The elements as floats, cut to `WIDTH` or completed from `fill`: `[0., 0., 0., 1.]` reads
    /// RGB and RGBA colours alike.
    pub fn elements<const WIDTH: usize>(&self, fill: [f32; WIDTH]) -> Vec<[f32; WIDTH]> {
        let width = self.shape.width();
        if (self.component, width) == (Component::F32, WIDTH) {
            let elements = self.bytes.as_chunks::<4>().0.as_chunks::<WIDTH>().0;
            return elements.iter().map(|element| element.map(f32::from_le_bytes)).collect();
        }
        let shared = width.min(WIDTH);
        let complete = |values: &[f32]| {
            let mut element = fill;
            element[..shared].copy_from_slice(&values[..shared]);
            element
        };
        self.floats().chunks_exact(width).map(complete).collect()
    }

    fn map<const SIZE: usize, T>(&self, convert: impl Fn([u8; SIZE]) -> T) -> Vec<T> {
        self.bytes.as_chunks().0.iter().map(|bytes| convert(*bytes)).collect()
    }

    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        let mut writer = BlobWriter::new(&TAG);
        self.write(&mut writer)?;
        Ok(writer.finish())
    }

    pub fn decode(blob: &[u8]) -> Result<Self, Error> {
        let mut reader = BlobReader::new(&TAG, blob)?;
        let array = Self::read(&mut reader)?;
        reader.finish()?;
        Ok(array)
    }

    pub(crate) fn write(&self, writer: &mut BlobWriter) -> Result<(), Error> {
        writer.word(self.component as u32);
        writer.word(self.shape as u32);
        writer.word(self.normalized.into());
        writer.bytes(&self.bytes)
    }

    pub(crate) fn read(reader: &mut BlobReader) -> Result<Self, Error> {
        let component = reader.code("component type", Component::from_code)?;
        let shape = reader.code("element type", |code| Shape::ALL.get(code as usize).copied())?;
        Self::new(component, shape, reader.flag()?, reader.bytes()?.to_vec())
    }
}
