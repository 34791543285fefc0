//! One mesh primitive, without its material.

use std::collections::BTreeMap;

use crate::bytes::{BlobReader, BlobWriter, Magic};
use crate::{Array, Component, Error, Shape};

const TAG: Magic = Magic(*b"SDGE", "geometry");

pub const POSITION: &str = "POSITION";
pub const NORMAL: &str = "NORMAL";
pub const TANGENT: &str = "TANGENT";
pub const TEXCOORD_0: &str = "TEXCOORD_0";
pub const TEXCOORD_1: &str = "TEXCOORD_1";
pub const COLOR_0: &str = "COLOR_0";
pub const JOINTS_0: &str = "JOINTS_0";
pub const WEIGHTS_0: &str = "WEIGHTS_0";

/// Vertex data under glTF's attribute names.
pub type Attributes = BTreeMap<String, Array>;

/// How vertices are joined. The discriminants are glTF's `mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Points,
    Lines,
    LineLoop,
    LineStrip,
    Triangles,
    TriangleStrip,
    TriangleFan,
}

impl Mode {
    pub fn from_code(code: u32) -> Option<Self> {
        use Mode::*;
        [Points, Lines, LineLoop, LineStrip, Triangles, TriangleStrip, TriangleFan]
            .get(code as usize)
            .copied()
    }
}

/// A decoded geometry has passed [`Geometry::check`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub mode: Mode,
    /// `None` draws the vertices in order.
    pub indices: Option<Vec<u32>>,
    /// glTF lets a primitive lack even [`POSITION`]; it then draws nothing.
    pub attributes: Attributes,
    /// Morph targets: what each adds to the attributes at weight 1.
    pub targets: Vec<Attributes>,
}

impl Geometry {
    pub fn new(mode: Mode, indices: Option<Vec<u32>>) -> Self {
        Self { mode, indices, attributes: Attributes::new(), targets: Vec::new() }
    }

    #[must_use]
    pub fn with(mut self, name: &str, array: Array) -> Self {
        self.attributes.insert(name.to_owned(), array);
        self
    }

    pub fn vertex_count(&self) -> usize {
        self.attributes.get(POSITION).or(self.attributes.values().next()).map_or(0, Array::len)
    }

    /// An attribute as floats, whatever its stored type. See [`Array::elements`] for `fill`.
    pub fn attribute<const WIDTH: usize>(&self, name: &str, fill: [f32; WIDTH]) -> Option<Vec<[f32; WIDTH]>> {
        self.attributes.get(name).map(|array| array.elements(fill))
    }

    pub fn positions(&self) -> Vec<[f32; 3]> {
        self.attribute(POSITION, [0.0; 3]).unwrap_or_default()
    }

    /// Around the positions, with no morph applied.
    pub fn bounds(&self) -> Option<crate::Bounds> {
        crate::Bounds::around(self.positions().into_iter().map(|point| glam::Vec3::from(point).as_dvec3()))
    }

    /// The vertices in drawing order: the indices, or else every vertex.
    pub fn drawn_vertices(&self) -> Vec<u32> {
        self.indices.clone().unwrap_or_else(|| (0..self.vertex_count() as u32).collect())
    }

    /// The triangles of a list, strip or fan, all wound alike. Other modes have none.
    pub fn triangles(&self) -> Vec<[u32; 3]> {
        let order = self.drawn_vertices();
        let runs = order.windows(3);
        match self.mode {
            Mode::Triangles => order.as_chunks().0.to_vec(),
            Mode::TriangleStrip => {
                runs.enumerate().map(|(i, run)| [run[0], run[1 + i % 2], run[2 - i % 2]]).collect()
            }
            Mode::TriangleFan => runs.map(|run| [run[1], run[2], order[0]]).collect(),
            _ => Vec::new(),
        }
    }

    /// The segments of a line list, strip or loop. Other modes have none.
    pub fn lines(&self) -> Vec<[u32; 2]> {
        let order = self.drawn_vertices();
        let strip = order.windows(2).map(|pair| [pair[0], pair[1]]);
        match (self.mode, order.as_slice()) {
            (Mode::Lines, _) => order.as_chunks().0.to_vec(),
            (Mode::LineStrip, _) => strip.collect(),
            (Mode::LineLoop, [first, .., last]) => strip.chain([[*last, *first]]).collect(),
            _ => Vec::new(),
        }
    }

    /// Checks that attributes have one element per vertex and the shape that their name implies, and
    /// that every index names a vertex.
    pub fn check(&self) -> Result<(), Error> {
        let vertices = self.vertex_count();
        let base = self.attributes.iter().map(|attribute| (attribute, false));
        for ((name, array), morph) in base.chain(self.targets.iter().flatten().map(|target| (target, true))) {
            if array.len() != vertices {
                let (name, found) = (name.clone(), array.len());
                return Err(Error::AttributeLength { name, found, expected: vertices });
            }
            if !shape_fits(name, array.shape(), morph) {
                return Err(Error::AttributeShape { name: name.clone(), shape: array.shape() });
            }
        }
        match self.indices.as_ref().and_then(|indices| indices.iter().copied().reduce(u32::max)) {
            Some(index) if index as usize >= vertices => Err(Error::IndexOutOfRange { index, vertices }),
            _ => Ok(()),
        }
    }

    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        self.check()?;
        let mut writer = BlobWriter::new(&TAG);
        let indices = self.index_array();
        let arrays =
            self.targets.iter().chain([&self.attributes]).flat_map(Attributes::values).chain(&indices);
        writer.reserve(arrays.map(|array| array.bytes().len() + 64).sum());
        writer.word(self.mode as u32);
        write_attributes(&mut writer, &self.attributes)?;
        writer.count(self.targets.len())?;
        for target in &self.targets {
            write_attributes(&mut writer, target)?;
        }
        writer.word(self.indices.is_some().into());
        if let Some(indices) = indices {
            writer.bytes(indices.bytes())?;
        }
        Ok(writer.finish())
    }

    pub fn decode(blob: &[u8]) -> Result<Self, Error> {
        let mut reader = BlobReader::new(&TAG, blob)?;
        let mut geometry = Self::new(reader.code("primitive mode", Mode::from_code)?, None);
        geometry.attributes = read_attributes(&mut reader)?;
        geometry.targets = reader.list(read_attributes)?;
        if reader.flag()? {
            let bytes = reader.bytes()?.to_vec();
            geometry.indices =
                Array::new(geometry.index_component(), Shape::Scalar, false, bytes)?.integers();
        }
        reader.finish()?;
        geometry.check()?;
        Ok(geometry)
    }

    /// The indices in 16 bits where they fit, and else in 32.
    pub fn index_array(&self) -> Option<Array> {
        let indices = self.indices.as_ref()?;
        let component = self.index_component();
        let bytes = match component {
            Component::U16 => {
                Vec::from_iter(indices.iter().map(|index| (*index as u16).to_le_bytes())).into_flattened()
            }
            _ => Vec::from_iter(indices.iter().map(|index| index.to_le_bytes())).into_flattened(),
        };
        Some(Array::scalars(component, bytes))
    }

    /// Index 65,535 restarts a strip on some graphics APIs, so 16 bits serve up to 65,535 vertices.
    fn index_component(&self) -> Component {
        if self.vertex_count() <= usize::from(u16::MAX) { Component::U16 } else { Component::U32 }
    }
}

fn shape_fits(name: &str, shape: Shape, morph: bool) -> bool {
    match name.split_once('_').map_or(name, |(set, _)| set) {
        POSITION | NORMAL => shape == Shape::Vec3,
        TANGENT => shape == if morph { Shape::Vec3 } else { Shape::Vec4 },
        "TEXCOORD" => shape == Shape::Vec2,
        "COLOR" => matches!(shape, Shape::Vec3 | Shape::Vec4),
        "JOINTS" | "WEIGHTS" => shape == Shape::Vec4,
        _ => true,
    }
}

fn write_attributes(writer: &mut BlobWriter, attributes: &Attributes) -> Result<(), Error> {
    writer.count(attributes.len())?;
    for (name, array) in attributes {
        writer.bytes(name.as_bytes())?;
        array.write(writer)?;
    }
    Ok(())
}

fn read_attributes(reader: &mut BlobReader) -> Result<Attributes, Error> {
    let attributes = reader.list(|reader| {
        let name = str::from_utf8(reader.bytes()?).map_err(|_| Error::AttributeNames)?;
        Ok((name.to_owned(), Array::read(reader)?))
    })?;
    if !attributes.is_sorted_by(|first, second| first.0 < second.0) {
        return Err(Error::AttributeNames);
    }
    Ok(attributes.into_iter().collect())
}
