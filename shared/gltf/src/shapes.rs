//! Shapes and grids, which a file has as meshes and a texture.
//!
//! They are known again by their names, which are all that every editor keeps. A mesh becomes a shape only if it
//! still is the one that its name describes, so one that an artist has reshaped stays a mesh.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use setdress_blob::placeholder;
use setdress_geometry::Geometry;
use setdress_import::meshes::same_surface;
use setdress_import::tolerance::{same_field, stem};
use setdress_model::{BlobHash, Id, Kind, Object, Value, field};
use setdress_world::{SHAPE_FIELDS, SizedShape};

use crate::carried::member;
use crate::rewrite::{Rewrite, named};

/// The name of the grid's image, and of the material of a shape that has none.
const GRID: &str = "Setdress grid";

/// Gives each shape of a flattened level a mesh in its place.
pub fn export(file: &mut Rewrite) {
    let (mut blobs, mut meshes) = (HashMap::default(), HashSet::default());
    let slot = field::MATERIALS.entry(0);
    for (id, node) in file.nodes(|node| node.has(&field::SHAPE)) {
        let Some(shape) = SizedShape::of(&node) else { continue };
        let blob = *blobs.entry(shape).or_insert_with(|| file.store(shape.blob()));
        let default = || named(Kind::Material, GRID).overlaid(&SizedShape::default_material());
        let material = node.id(&slot).unwrap_or_else(|| file.add(&default()));
        let mesh =
            named(Kind::Mesh, &shape.to_string()).with(field::GEOMETRY, [blob]).with(slot.clone(), material);
        let mesh = file.add(&mesh);
        meshes.insert(mesh);
        file.replace(id, &node.without(&SHAPE_FIELDS).without(&[field::MATERIALS]).with(field::MESH, mesh));
    }
    if !meshes.is_empty() {
        draw_grids(file, &meshes);
    }
}

/// A texture can stand for a grid only on shapes, whose UVs are in metres.
fn draw_grids(file: &mut Rewrite, shapes: &HashSet<Id>) {
    let mut materials = file.level.of_kind(Kind::Material);
    materials.retain(|(id, material)| {
        let mut users = file.level.users(*id).peekable();
        material.float(&field::GRID).recip().is_finite()
            && !material.has(&field::BASE_COLOR_TEXTURE)
            && users.peek().is_some()
            && users.all(|user| shapes.contains(&user))
    });
    let materials: Vec<_> = materials.into_iter().map(|(id, material)| (id, material.clone())).collect();
    if materials.is_empty() {
        return;
    }
    let carried = Value::map([("image", Value::map([("name", GRID.into())]))]);
    let texture = named(Kind::Texture, GRID).with(field::GLTF, carried);
    let image = file.store(placeholder::grid());
    let texture = file.add(&texture.with(field::IMAGE, image));
    for (id, material) in materials {
        let mut material = material.with(field::BASE_COLOR_TEXTURE, texture).without(&[field::BASE_COLOR_UV]);
        let repeats = material.float(&field::GRID).recip();
        if repeats != 1.0 {
            material = material.with(field::BASE_COLOR_UV, Value::map([("scale", [repeats; 2].into())]));
        }
        file.replace(id, &material);
    }
}

/// Takes back what [`export`] did.
pub fn import(file: &mut Rewrite) {
    read_grids(file);
    let slot = field::MATERIALS.entry(0);
    let meshes = file.level.of_kind(Kind::Mesh).into_iter();
    let shapes: Vec<_> =
        meshes.filter_map(|(id, mesh)| Some((id, shape_of(file, mesh)?, mesh.id(&slot)))).collect();
    let defaults = default_materials(file);
    for (mesh, shape, material) in shapes {
        let material = material.filter(|id| !defaults.contains(id));
        let shape = material.map_or_else(|| shape.clone(), |id| shape.with(slot.clone(), id));
        let nodes: Vec<Id> = file.level.users_by(mesh, field::MESH).collect();
        for &id in &nodes {
            file.replace(id, &file.level.own_fields(id).without(&[field::MESH]).overlaid(&shape));
        }
        if !nodes.is_empty() {
            file.remove_if_unused(mesh);
        }
    }
    for id in defaults {
        // It stays with a mesh that was a shape, as a material like any other.
        if !file.remove_if_unused(id) {
            file.replace(id, &file.level.own_fields(id).with(field::NAME, "Grid"));
        }
    }
}

fn read_grids(file: &mut Rewrite) {
    let is_grid = |texture: &Object| {
        let carried = texture.value(&field::GLTF);
        member(&carried, &["image", "name"]).and_then(Value::as_str).is_some_and(|name| stem(name) == GRID)
    };
    let textures = file.level.of_kind(Kind::Texture).into_iter();
    let textures: Vec<Id> = textures.filter(|(_, texture)| is_grid(texture)).map(|(id, _)| id).collect();
    for texture in textures {
        let materials: Vec<Id> = file.level.users_by(texture, field::BASE_COLOR_TEXTURE).collect();
        for id in materials {
            let material = file.level.own_fields(id);
            let scale = material.value(&field::BASE_COLOR_UV).get("scale").and_then(Value::as_floats);
            let [repeats, _] = scale.unwrap_or([1.0_f32; 2]);
            if let Ok(grid) = Object::fitted([(field::GRID, repeats.recip().into())]) {
                let plain = material.without(&[field::BASE_COLOR_TEXTURE, field::BASE_COLOR_UV]);
                file.replace(id, &grid.overlaid(&plain));
            }
        }
        file.remove_if_unused(texture);
    }
}

/// The materials that stand for none.
fn default_materials(file: &Rewrite) -> Vec<Id> {
    let default = SizedShape::default_material();
    let is_default = |material: &Object| {
        let mut look = Kind::Material.spec().fields.iter().filter(|field| **field != field::ORDER);
        stem(material.name()) == GRID && look.all(|field| same_field(material, &default, field))
    };
    let materials = file.level.of_kind(Kind::Material).into_iter();
    materials.filter(|(_, material)| is_default(material)).map(|(id, _)| id).collect()
}

/// The fields of the shape that a mesh is.
fn shape_of(file: &Rewrite, mesh: &Object) -> Option<Object> {
    let fields = SizedShape::fields_named(mesh.name())?;
    let (shape, blobs) = (SizedShape::of(&fields)?, mesh.geometry_slots());
    let [blob] = blobs[..] else { return None };
    let has_same_surface = || {
        let found = Geometry::decode(file.blobs.get(&blob)?).ok()?;
        Some(same_surface(&[Rc::new(shape.geometry())], &[Rc::new(found)]))
    };
    let is_plain = !mesh.has(&field::EXTRAS) && !mesh.has(&field::GLTF);
    (is_plain && (blob == BlobHash::of(&shape.blob()) || has_same_surface()?)).then_some(fields)
}
