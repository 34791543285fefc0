//! `KHR_draco_mesh_compression`.

use draco_core::{DataType, DecodeLimits, DecoderBuffer, Mesh, MeshDecoder, PointAttribute, PointIndex};
use setdress_geometry::{Array, Component, Geometry, Mode};
use setdress_import::{AtPlace, Result, invalid};

use super::accessor::{Data, ElementLayout};
use super::document::{Accessor, Draco, Primitive};

const FACE_SIZE: usize = 12;

/// The compressed attributes and faces. The primitive may have plain attributes besides.
pub fn decode(data: Data, primitive: &Primitive, draco: &Draco, mode: Mode) -> Result<Geometry> {
    let budget = &data.buffers.budget;
    let items = (budget.left() / FACE_SIZE) as u64;
    let limits = DecodeLimits::default().with_max_points(items).with_max_faces(items);
    let limits = limits.with_max_decoded_bytes(budget.left() as u64);
    let mut encoded = DecoderBuffer::new(data.buffers.view(draco.buffer_view)?).with_limits(limits);
    let mut mesh = Mesh::new();
    MeshDecoder::new()
        .decode(&mut encoded, &mut mesh)
        .map_err(|error| invalid!("the Draco data is damaged: {error}"))?;

    budget.spend(mesh.num_faces(), FACE_SIZE)?;
    let faces = mesh.faces().as_flattened().iter().map(|point| point.0).collect();
    // Draco holds a triangle list even where the primitive says strip, or else a point cloud.
    let mut geometry = match (mode, mesh.num_faces()) {
        (Mode::Points, 0) => Geometry::new(Mode::Points, None),
        _ => Geometry::new(Mode::Triangles, Some(faces)),
    };
    for (name, id) in &draco.attributes {
        let read = || {
            let accessor = primitive.attributes.get(name);
            let accessor = accessor.ok_or_else(|| invalid!("the primitive has no such attribute"))?;
            let attribute = mesh.attribute_by_unique_id(id.code());
            let attribute = attribute.ok_or_else(|| invalid!("the Draco data has no attribute {}", id.0))?;
            read_attribute(data, data.accessor(*accessor)?, attribute, mesh.num_points())
        };
        geometry.attributes.insert(name.clone(), read().at(name).at("attributes")?);
    }
    Ok(geometry)
}

fn read_attribute(
    data: Data,
    accessor: &Accessor,
    attribute: &PointAttribute,
    points: usize,
) -> Result<Array> {
    let layout = ElementLayout::of(accessor)?;
    let (size, width) = (layout.packed_size(), layout.shape.width());
    if usize::from(attribute.num_components()) != width {
        return Err(invalid!("the Draco data has {} components, not {width}", attribute.num_components()));
    }
    data.buffers.budget.spend(points, size)?;
    let mut bytes = Vec::with_capacity(points * size);
    if attribute.data_type() == data_type(layout.component) {
        let values = attribute.buffer().data();
        for point in 0..points {
            let start = attribute.mapped_index(PointIndex(point as u32)).0 as usize * size;
            bytes.extend_from_slice(
                values.get(start..start + size).ok_or_else(|| invalid!("vertex {point} has no value"))?,
            );
        }
    } else {
        // The accessor's type wins over the one that the encoder chose.
        for value in attribute.read_f32s(points, width) {
            let word = if layout.component == Component::F32 { value.to_bits() } else { value as i64 as u32 };
            bytes.extend_from_slice(&word.to_le_bytes()[..layout.component.size()]);
        }
    }
    Ok(Array::new(layout.component, layout.shape, accessor.normalized.unwrap_or(false), bytes)?)
}

fn data_type(component: Component) -> DataType {
    match component {
        Component::I8 => DataType::Int8,
        Component::U8 => DataType::Uint8,
        Component::I16 => DataType::Int16,
        Component::U16 => DataType::Uint16,
        Component::U32 => DataType::Uint32,
        Component::F32 => DataType::Float32,
    }
}
