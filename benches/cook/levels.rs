//! Generated levels: named, scattered props in groups of a hundred.

use std::f32::consts::{PI, TAU};

use anyhow::{Error, Result};
use fastrand::Rng;
use glam::{Quat, Vec3};
use setdress_geometry::{Array, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0};
use setdress_gltf::Blobs;
use setdress_model::{BlobHash, Id, Kind, Level, Object, Value, field, order};

const GEOMETRIES: u32 = 20;
const MATERIALS: usize = 100;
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

pub fn generate(nodes: usize) -> Result<(Level, Blobs)> {
    let mut random = Rng::with_seed(1);
    let mut objects = Vec::new();
    let mut add = |kind, fields: Vec<(_, Value)>| {
        let id = Id::LEVEL.derive(objects.len().to_le_bytes());
        objects.push((id, Object::new(kind, fields).map_err(Error::msg)?));
        anyhow::Ok(id)
    };
    let rocks = (0..GEOMETRIES).map(|index| rock(4 + index).encode()).collect::<Result<Vec<_>, _>>()?;
    let mut meshes = Vec::new();
    for (_, rock) in (0..MATERIALS).zip(rocks.iter().cycle()) {
        let color = [random.f32(), random.f32(), random.f32(), 1.0];
        let material = add(Kind::Material, vec![(field::BASE_COLOR, color.into())])?;
        let slots =
            vec![(field::GEOMETRY, [BlobHash::of(rock)].into()), (field::MATERIALS, [material].into())];
        meshes.push(add(Kind::Mesh, slots)?);
    }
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
        fields.extend([
            (field::PARENT, group.into()),
            (field::MESH, meshes[random.usize(..meshes.len())].into()),
            (field::ROTATION, Quat::from_rotation_y(random.f32() * TAU).to_array().into()),
            (field::SCALE, [0.5 + random.f32(); 3].into()),
        ]);
        add(Kind::Node, fields)?;
    }
    Ok((objects.into_iter().collect(), rocks.into_iter().map(|rock| (BlobHash::of(&rock), rock)).collect()))
}
