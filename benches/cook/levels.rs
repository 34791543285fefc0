//! Generated levels: named, scattered props in groups of a hundred.

use std::collections::{HashMap, hash_map::Entry};
use std::f32::consts::{PI, TAU};

use anyhow::{Error, Result};
use fastrand::Rng;
use glam::{Quat, Vec3};
use setdress_geometry::{Array, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0};
use setdress_import::Blobs;
use setdress_model::{BlobHash, Id, Kind, Level, Object, Value, field, order};

const GEOMETRIES: u32 = 20;
const GROUP_NODES: usize = 100;

/// A lumpy sphere of `4 * rings * rings` triangles.
fn rock(rings: u32) -> Geometry {
    let columns = 2 * rings + 1;
    let uvs: Vec<_> = (0..(rings + 1) * columns)
        .map(|at| [(at % columns) as f32 / (columns - 1) as f32, (at / columns) as f32 / rings as f32])
        .collect();
    let direction =
        |&[u, v]: &[f32; 2]| Quat::from_rotation_y(u * TAU) * Quat::from_rotation_x(v * PI) * Vec3::Y;
    let normals: Vec<_> = uvs.iter().map(|uv| direction(uv).to_array()).collect();
    let lumpy = |&[x, y, z]: &[f32; 3]| [x, y, z].map(|it| it * (1.0 + 0.15 * (4.0 * x + 3.0 * y * z).sin()));
    let corners = (0..rings * columns).filter(|at| at % columns != columns - 1);
    let indices = corners.flat_map(|at| [at, at + columns, at + 1, at + 1, at + columns, at + columns + 1]);
    Geometry::new(Mode::Triangles, Some(indices.collect()))
        .with(POSITION, Array::from_floats(&normals.iter().map(lumpy).collect::<Vec<_>>()))
        .with(NORMAL, Array::from_floats(&normals))
        .with(TEXCOORD_0, Array::from_floats(&uvs))
}

/// As in an exported file, each pair of geometry and material that occurs is a mesh.
pub fn generate(nodes: usize, materials: usize) -> Result<(Level, Blobs)> {
    let mut random = Rng::with_seed(1);
    let mut objects = Vec::new();
    let mut add = |kind, fields: Vec<(_, Value)>| {
        let id = Id::LEVEL.derive(objects.len().to_le_bytes());
        objects.push((id, Object::new(kind, fields).map_err(Error::msg)?));
        anyhow::Ok(id)
    };
    let rocks = (0..GEOMETRIES).map(|index| rock(4 + index).encode()).collect::<Result<Vec<_>, _>>()?;
    let hashes: Vec<_> = rocks.iter().map(|rock| BlobHash::of(rock)).collect();
    let material = |_| {
        let color = [random.f32(), random.f32(), random.f32(), 1.0];
        add(Kind::Material, vec![(field::BASE_COLOR, color.into())])
    };
    let materials = (0..materials).map(material).collect::<Result<Vec<_>>>()?;
    let mut meshes = HashMap::new();
    let mut group = Id::LEVEL;
    for index in 0..nodes {
        let place = [random.f32() * 200.0, 0.0, random.f32() * 200.0];
        let mut fields = vec![
            (field::NAME, format!("Prop {index}").into()),
            (field::ORDER, order::nth(index).into()),
            (field::TRANSLATION, place.into()),
        ];
        if index % GROUP_NODES == 0 {
            group = add(Kind::Node, fields)?;
            continue;
        }
        let pair = (hashes[random.usize(..hashes.len())], materials[random.usize(..materials.len())]);
        let mesh = match meshes.entry(pair) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(add(
                Kind::Mesh,
                vec![(field::GEOMETRY, [pair.0].into()), (field::MATERIALS, [pair.1].into())],
            )?),
        };
        fields.extend([
            (field::PARENT, group.into()),
            (field::MESH, mesh.into()),
            (field::ROTATION, Quat::from_rotation_y(random.f32() * TAU).to_array().into()),
            (field::SCALE, [0.5 + random.f32(); 3].into()),
        ]);
        add(Kind::Node, fields)?;
    }
    Ok((objects.into_iter().collect(), hashes.into_iter().zip(rocks).collect()))
}
