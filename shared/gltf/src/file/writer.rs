//! Lays arrays and images out in one buffer, and describes them in a document.

use std::collections::BTreeSet;
use std::io::{self, Write};

use setdress_blob::Spool;
use setdress_geometry::{Array, Attributes, Component, Geometry, Mode, NORMAL, POSITION, TANGENT};

use super::accessor::ElementLayout;
use super::document::{Accessor, AccessorMap, BufferView, Document, Primitive, QUANTIZATION, Uint, to_raw};

const ARRAY_BUFFER: Uint = Uint(34962);
const ELEMENT_ARRAY_BUFFER: Uint = Uint(34963);

/// What an accessor is for, which decides its alignment, its target and whether it states its bounds.
#[derive(Clone, Copy, PartialEq)]
pub enum AccessorUsage {
    Position,
    Attribute,
    Indices,
    Times,
    Other,
}

#[derive(Default)]
pub struct BufferWriter {
    pub document: Document,
    pub binary: Spool,
    /// Why `binary` is not whole.
    pub failure: Option<io::Error>,
    /// Extensions without which the file cannot be read.
    pub required: BTreeSet<String>,
}

/// Appends to a top-level list, and gives the entry's index.
pub fn push<T>(list: &mut Vec<T>, entry: T) -> Uint {
    list.push(entry);
    Uint(list.len() - 1)
}

impl BufferWriter {
    pub fn view(&mut self, bytes: &[u8]) -> Uint {
        // Eight bytes suit the 64-bit tables of metadata extensions too.
        let end = self.binary.size() as usize;
        let start = end.next_multiple_of(8);
        if self.failure.is_none() {
            self.failure = self
                .binary
                .write_all(&[0; 7][..start - end])
                .and_then(|()| self.binary.write_all(bytes))
                .err();
        }
        let view = BufferView {
            byte_offset: Some(Uint(start)),
            byte_length: Uint(bytes.len()),
            ..Default::default()
        };
        push(&mut self.document.buffer_views, view)
    }

    pub fn accessor(&mut self, array: &Array, usage: AccessorUsage) -> Uint {
        let per_vertex = matches!(usage, AccessorUsage::Position | AccessorUsage::Attribute);
        let (size, stride) = ElementLayout { component: array.component(), shape: array.shape() }.column();
        // Each element of a vertex attribute starts on a multiple of four bytes.
        let padded_vertices = per_vertex && !stride.is_multiple_of(4);
        let stride = if padded_vertices { stride.next_multiple_of(4) } else { stride };
        let view = if stride == size {
            self.view(array.bytes())
        } else {
            let mut padded = Vec::new();
            for column in array.bytes().chunks_exact(size) {
                padded.extend_from_slice(column);
                padded.extend_from_slice(&[0; 3][..stride - size]);
            }
            self.view(&padded)
        };
        let entry = &mut self.document.buffer_views[view.0];
        entry.byte_stride = padded_vertices.then_some(Uint(stride));
        entry.target = match usage {
            AccessorUsage::Position | AccessorUsage::Attribute => Some(ARRAY_BUFFER),
            AccessorUsage::Indices => Some(ELEMENT_ARRAY_BUFFER),
            AccessorUsage::Times | AccessorUsage::Other => None,
        };

        let bounded = matches!(usage, AccessorUsage::Position | AccessorUsage::Times)
            .then(|| array.unnormalized_floats());
        let bound = |pick: fn(f32, f32) -> f32| {
            let (values, width) = (bounded.as_ref()?, array.shape().width());
            let of_axis = |axis| values.iter().copied().skip(axis).step_by(width).reduce(pick).map(f64::from);
            Some(to_raw(&(0..width).map(of_axis).collect::<Option<Vec<_>>>()?))
        };
        let accessor = Accessor {
            buffer_view: Some(view),
            component_type: Uint(array.component() as usize),
            r#type: array.shape().name().to_owned(),
            count: Uint(array.len()),
            normalized: array.normalized().then_some(true),
            min: bound(f32::min),
            max: bound(f32::max),
            ..Default::default()
        };
        push(&mut self.document.accessors, accessor)
    }

    /// Writes the arrays of `geometry`, and gives a primitive with no material.
    pub fn primitive(&mut self, geometry: &Geometry) -> Primitive {
        Primitive {
            attributes: self.attributes(&geometry.attributes),
            indices: geometry.index_array().map(|indices| self.accessor(&indices, AccessorUsage::Indices)),
            mode: (geometry.mode != Mode::Triangles).then_some(Uint(geometry.mode as usize)),
            targets: geometry.targets.iter().map(|target| self.attributes(target)).collect(),
            ..Default::default()
        }
    }

    fn attributes(&mut self, attributes: &Attributes) -> AccessorMap {
        let mut accessors = AccessorMap::new();
        for (name, array) in attributes {
            if needs_quantization(name, array) {
                self.required.insert(QUANTIZATION.to_owned());
            }
            let usage = if name == POSITION { AccessorUsage::Position } else { AccessorUsage::Attribute };
            accessors.insert(name.clone(), self.accessor(array, usage));
        }
        accessors
    }
}

/// Whether core glTF forbids this attribute's component type.
fn needs_quantization(name: &str, array: &Array) -> bool {
    let unit_range = array.normalized() && matches!(array.component(), Component::U8 | Component::U16);
    array.component() != Component::F32
        && (matches!(name, POSITION | NORMAL | TANGENT) || name.starts_with("TEXCOORD_") && !unit_range)
}
