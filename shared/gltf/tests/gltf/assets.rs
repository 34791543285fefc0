//! Copying assets between levels.

use setdress_gltf::{Placement, copy_assets};
use setdress_model::{Context, Id, Kind, Level, field, rule};

use crate::reimport::studio;
use crate::sample::yard;

fn copy(level: &mut Level, source: &Level, asset: Id) -> (usize, Id) {
    let (writes, ids) = copy_assets(level, source, &[asset]);
    let ruling = rule(level, writes, &Context::open());
    assert_eq!(ruling.held, []);
    (ruling.accepted.len(), ids[0])
}

#[test]
fn a_prefab_comes_with_all_that_it_uses_and_only_once() {
    let mut source = studio();
    source.import_with(&yard(2.0).bytes(), "kit", Placement::Prefab("Kit".into()), false);
    let (prefab, mut level) = (source.find(Kind::Prefab, "Kit"), Level::default());
    // Eight nodes, two meshes, two materials and a light.
    assert_eq!(copy(&mut level, &source.level, prefab), (14, prefab));
    assert_eq!(copy(&mut level, &source.level, prefab), (0, prefab));
}

#[test]
fn a_copy_never_changes_what_the_level_has() {
    let (source, mut target) = (studio(), studio());
    let (mesh, material) = (source.find(Kind::Mesh, "Wall"), source.find(Kind::Material, "Wall"));
    target.set(material, field::ROUGHNESS, 0.125);
    let (added, copied) = copy(&mut target.level, &source.level, mesh);
    let roughness =
        |mesh| target.level.own(target.level.get(mesh)?.id(&field::MATERIALS.entry(0))?, &field::ROUGHNESS);
    assert_eq!((added, roughness(mesh), roughness(copied)), (2, Some(0.125f32.into()), Some(0.5f32.into())));
    assert_eq!(copy(&mut target.level, &source.level, mesh), (0, copied));
}
