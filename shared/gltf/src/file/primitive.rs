//! The geometry of a file's mesh primitives.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use setdress_geometry::{Array, Attributes, Geometry, Mode, POSITION, Shape};
use setdress_import::{AtPlace, Result, invalid};

use super::accessor::{Data, unsigned};
use super::document::{AccessorMap, DRACO, Draco, Primitive, Uint, extension};
use super::draco;

/// Primitives with an equal key have equal vertices.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VertexKey<'a> {
    attributes: &'a AccessorMap,
    targets: &'a [AccessorMap],
    draco: Option<&'a str>,
}

/// A mesh's index and a primitive's index in it.
pub type Address = (usize, usize);

/// Whether it has no vertices or no indices. Unreal writes one for each material that a mesh does not draw.
pub fn is_empty(data: Data, primitive: &Primitive) -> bool {
    let mut counted = primitive.attributes.get(POSITION).into_iter().chain(&primitive.indices);
    !primitive.extensions.contains_key(DRACO)
        && (primitive.attributes.is_empty() || counted.any(|accessor| data.is_empty(*accessor)))
}

/// Decodes each distinct geometry once, on all cores. Gives what `store` makes of each, and for every
/// primitive that is not empty the position of its own in that list.
pub fn read_all<T: Send>(
    data: Data,
    store: impl Fn(Geometry) -> Result<T> + Sync,
) -> Result<(HashMap<Address, usize>, Vec<T>)> {
    // Exporters repeat a mesh's accessors for each material that it is drawn with, and some give all
    // its primitives one vertex list.
    let mut groups = BTreeMap::<VertexKey, BTreeMap<_, Vec<Address>>>::new();
    for (mesh_index, mesh) in data.document.meshes.iter().enumerate() {
        for (index, primitive) in mesh.primitives.iter().enumerate().filter(|(_, it)| !is_empty(data, it)) {
            let draco = primitive.extensions.get(DRACO).map(|raw| raw.get());
            let key = VertexKey { attributes: &primitive.attributes, targets: &primitive.targets, draco };
            let group = groups.entry(key).or_default();
            group.entry((primitive.indices, primitive.mode)).or_default().push((mesh_index, index));
        }
    }
    let groups: Vec<Vec<Vec<Address>>> =
        groups.into_values().map(|parts| parts.into_values().collect()).collect();
    let results: Vec<_> = groups.par_iter().map(|parts| read_group(data, parts, &store)).collect();
    let stored = results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let parts = groups.iter().flatten().enumerate();
    let positions = parts.flat_map(|(position, part)| part.iter().map(move |address| (*address, position)));
    Ok((positions.collect(), stored))
}

/// Reads `parts` that share their vertices. Each part is a list of primitives with equal geometry.
fn read_group<T>(
    data: Data,
    parts: &[Vec<Address>],
    store: impl Fn(Geometry) -> Result<T>,
) -> Result<Vec<T>> {
    let mut shared = None;
    let read_one = |part: &Vec<Address>| {
        let (mesh, index) = part[0];
        let primitive = &data.document.meshes[mesh].primitives[index];
        let geometry =
            if parts.len() == 1 { read(data, primitive) } else { read_part(data, primitive, &mut shared) };
        geometry.and_then(&store).at_entry("primitives", index).at_entry("meshes", mesh)
    };
    parts.iter().map(read_one).collect()
}

fn mode(primitive: &Primitive) -> Result<Mode> {
    let Some(code) = primitive.mode else { return Ok(Mode::Triangles) };
    Mode::from_code(code.code()).ok_or_else(|| invalid!("{} is not known", code.0)).at("mode")
}

fn indices(data: Data, index: Uint) -> Result<Vec<u32>> {
    data.array_of(index, Shape::Scalar).and_then(|array| unsigned(&array)).at("indices")
}

fn read(data: Data, primitive: &Primitive) -> Result<Geometry> {
    let mut geometry = match extension::<Draco>(&primitive.extensions, DRACO)? {
        Some(compressed) => {
            draco::decode(data, primitive, &compressed, mode(primitive)?).at(DRACO).at("extensions")?
        }
        None => {
            Geometry::new(mode(primitive)?, primitive.indices.map(|index| indices(data, index)).transpose()?)
        }
    };
    read_attributes(data, &primitive.attributes, &mut geometry.attributes).at("attributes")?;
    for (index, accessors) in primitive.targets.iter().enumerate() {
        let mut target = Attributes::new();
        read_attributes(data, accessors, &mut target).at_entry("targets", index)?;
        geometry.targets.push(target);
    }
    geometry.check()?;
    if geometry.vertex_count() == 0 || geometry.indices.as_ref().is_some_and(Vec::is_empty) {
        return Err(invalid!("it has no vertices"));
    }
    let positions = geometry.targets.iter().chain([&geometry.attributes]).filter_map(|set| set.get(POSITION));
    if !positions.into_iter().all(Array::is_finite) {
        return Err(invalid!("a position is infinite or not a number"));
    }
    Ok(geometry)
}

/// Reads those of `accessors` that `attributes` does not have yet.
fn read_attributes(data: Data, accessors: &AccessorMap, attributes: &mut Attributes) -> Result<()> {
    for (name, index) in accessors {
        if !attributes.contains_key(name) {
            attributes.insert(name.clone(), data.array(*index).at(name)?);
        }
    }
    Ok(())
}

/// Takes from a shared vertex list only what the primitive draws, or the blobs would grow with the
/// product of primitives and vertices.
fn read_part(data: Data, primitive: &Primitive, shared: &mut Option<Geometry>) -> Result<Geometry> {
    let Some(accessor) = primitive.indices.filter(|_| !primitive.extensions.contains_key(DRACO)) else {
        return read(data, primitive);
    };
    let whole = match shared {
        Some(whole) => whole,
        None => shared.insert(read(data, primitive)?),
    };
    let mut indices = indices(data, accessor)?;
    let mut used = indices.clone();
    used.sort_unstable();
    used.dedup();
    let vertices = whole.vertex_count();
    match used.last() {
        None => return Err(invalid!("it has no vertices")),
        Some(&index) if index as usize >= vertices => {
            return Err(setdress_geometry::Error::IndexOutOfRange { index, vertices }.into());
        }
        Some(_) => {}
    }
    for index in &mut indices {
        *index = used.partition_point(|other| other < index) as u32;
    }
    let select = |attributes: &Attributes| -> Result<Attributes> {
        let select_array = |array: &Array| -> Result<Array> {
            let size = array.element_size();
            data.buffers.budget.spend(used.len(), size)?;
            let element = |vertex: &u32| &array.bytes()[*vertex as usize * size..][..size];
            let bytes = used.iter().flat_map(element).copied().collect();
            Ok(Array::new(array.component(), array.shape(), array.normalized(), bytes)?)
        };
        attributes.iter().map(|(name, array)| Ok((name.clone(), select_array(array)?))).collect()
    };
    let targets = whole.targets.iter().map(select).collect::<Result<_>>()?;
    let attributes = select(&whole.attributes)?;
    Ok(Geometry { mode: mode(primitive)?, indices: Some(indices), attributes, targets })
}
