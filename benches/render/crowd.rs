//! A generated level: a floor covered in props of 20 geometries and 1,000 materials.

use std::f32::consts::{PI, TAU};

use glam::{Quat, Vec3};
use setdress_geometry::{Array, Geometry, Mode, NORMAL, POSITION};
use setdress_import::Blobs;
use setdress_model::{BlobHash, Id, Kind, Level, Object, Value, field};

const GEOMETRIES: usize = 20;
const MATERIALS: usize = 1000;
const SPACING: f32 = 1.5;

pub fn crowd(count: usize) -> anyhow::Result<(Level, Blobs)> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut objects = Vec::new();
    let mut add = |kind, fields: Vec<_>| {
        let id = Id::LEVEL.derive(objects.len().to_string());
        objects.push((id, Object::new(kind, fields).map_err(anyhow::Error::msg)?));
        anyhow::Ok(id)
    };
    let mut blobs = Blobs::new();
    let mut meshes = Vec::new();
    for geometry in (0..GEOMETRIES).map(vase).chain([floor()]) {
        let blob = geometry.encode()?;
        meshes.push(add(Kind::Mesh, vec![(field::GEOMETRY, Value::list([BlobHash::of(&blob)]))])?);
        blobs.insert(BlobHash::of(&blob), blob);
    }
    let mut materials = Vec::new();
    for _ in 0..MATERIALS {
        let color = [random.f32(), random.f32(), random.f32(), 1.0];
        let roughness = 0.3 + 0.7 * random.f32();
        let fields = vec![
            (field::BASE_COLOR, color.into()),
            (field::ROUGHNESS, roughness.into()),
            (field::METALLIC, 0.into()),
        ];
        materials.push(add(Kind::Material, fields)?);
    }
    let mut place = |mesh: Id, material: Id, translation: [f32; 3], turn: f32, scale: f32| {
        let fields = vec![
            (field::MESH, mesh.into()),
            (field::MATERIALS, Value::list([material])),
            (field::TRANSLATION, translation.into()),
            (field::ROTATION, Quat::from_rotation_y(turn).to_array().into()),
            (field::SCALE, [scale; 3].into()),
        ];
        add(Kind::Node, fields)
    };
    let side = (count as f32).sqrt().ceil() as usize;
    let half = side as f32 * SPACING / 2.0;
    place(meshes[GEOMETRIES], materials[0], [0.0; 3], 0.0, half + SPACING)?;
    for index in 0..count {
        let translation =
            [(index % side) as f32 * SPACING - half, 0.0, (index / side) as f32 * SPACING - half];
        let (mesh, material) = (meshes[random.usize(..GEOMETRIES)], materials[random.usize(..MATERIALS)]);
        place(mesh, material, translation, random.f32() * TAU, 0.7 + 0.5 * random.f32())?;
    }
    Ok((objects.into_iter().collect(), blobs))
}

/// A smooth, closed surface of revolution with 36 to 240 triangles.
fn vase(design: usize) -> Geometry {
    let (segments, rings) = (6 + design as u32 / 2, 3 + design as u32 % 6);
    let mut positions = vec![Vec3::ZERO, Vec3::Y];
    for ring in 0..rings {
        let height = (ring as f32 + 0.5) / rings as f32;
        let radius = 0.45 * (height * PI).sin().sqrt() * (1.0 + 0.25 * (height * (design + 2) as f32).sin());
        let around = (0..segments).map(|segment| segment as f32 / segments as f32 * TAU);
        positions.extend(around.map(|angle| Vec3::new(radius * angle.sin(), height, radius * angle.cos())));
    }
    let at = |ring: u32, segment: u32| 2 + ring * segments + segment % segments;
    let mut triangles = Vec::new();
    for segment in 0..segments {
        triangles.extend([
            [0, at(0, segment + 1), at(0, segment)],
            [1, at(rings - 1, segment), at(rings - 1, segment + 1)],
        ]);
        for ring in 0..rings - 1 {
            let [a, b, c, d] =
                [at(ring, segment), at(ring, segment + 1), at(ring + 1, segment + 1), at(ring + 1, segment)];
            triangles.extend([[a, b, c], [a, c, d]]);
        }
    }
    smooth(&positions, &triangles)
}

fn floor() -> Geometry {
    let corners = [[-1.0, 1.0], [1.0, 1.0], [1.0, -1.0], [-1.0, -1.0]].map(|[x, z]| Vec3::new(x, 0.0, z));
    smooth(&corners, &[[0, 1, 2], [0, 2, 3]])
}

fn smooth(positions: &[Vec3], triangles: &[[u32; 3]]) -> Geometry {
    let mut normals = vec![Vec3::ZERO; positions.len()];
    for triangle in triangles {
        let [a, b, c] = triangle.map(|index| positions[index as usize]);
        triangle.iter().for_each(|&index| normals[index as usize] += (b - a).cross(c - a));
    }
    let array = |vectors: Vec<[f32; 3]>| Array::from_floats(&vectors);
    Geometry::new(Mode::Triangles, Some(triangles.concat()))
        .with(POSITION, array(positions.iter().map(Vec3::to_array).collect()))
        .with(NORMAL, array(normals.iter().map(|normal| normal.normalize().to_array()).collect()))
}
