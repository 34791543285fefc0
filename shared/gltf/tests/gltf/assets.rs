//! Copying assets between levels.

use setdress_import::{Placement, copy_assets};
use setdress_model::{Context, Id, Kind, Level, Object, field, rule};

use crate::reimport::server;
use crate::sample::yard;

fn copy(level: &mut Level, source: &Level, asset: Id) -> (usize, Id) {
    let (writes, ids) = copy_assets(level, source, &[asset]);
    let ruling = rule(level, writes, &Context::open());
    assert_eq!(ruling.held, []);
    (ruling.accepted.len(), ids[0])
}

#[test]
fn a_prefab_comes_with_all_that_it_uses_and_only_once() {
    let mut source = server();
    source.import_with(&yard(2.0).bytes(), "kit", Placement::Prefab("Kit".into()), false);
    let (prefab, mut level) = (source.find(Kind::Prefab, "Kit"), Level::default());
    // Eight nodes, two meshes, two materials and a light.
    assert_eq!(copy(&mut level, &source.level, prefab), (14, prefab));
    assert_eq!(copy(&mut level, &source.level, prefab), (0, prefab));
}

#[test]
fn a_copy_never_changes_what_the_level_has() {
    let (source, mut target) = (server(), server());
    let (mesh, material) = (source.find(Kind::Mesh, "Wall"), source.find(Kind::Material, "Wall"));
    target.set(material, field::ROUGHNESS, 0.125);
    let (added, copied) = copy(&mut target.level, &source.level, mesh);
    let roughness =
        |mesh| target.level.own(target.level.get(mesh)?.id(&field::MATERIALS.entry(0))?, &field::ROUGHNESS);
    assert_eq!((added, roughness(mesh), roughness(copied)), (2, Some(0.125f32.into()), Some(0.5f32.into())));
    assert_eq!(copy(&mut target.level, &source.level, mesh), (0, copied));
}

#[test]
fn a_second_copy_of_a_terrain_keeps_the_order_of_strokes_that_were_made_at_once() {
    let terrain = Id::LEVEL.derive("terrain");
    let object = |kind, fields: Vec<_>| Object::new(kind, fields).unwrap();
    let stroke = |number: u8| {
        let fields = vec![(field::PARENT, terrain.into()), (field::NAME, number.to_string().into())];
        (terrain.derive([number]), object(Kind::Stroke, fields))
    };
    let source: Level = (0..20).map(stroke).chain([(terrain, object(Kind::Terrain, vec![]))]).collect();
    let mut level: Level =
        [(terrain, object(Kind::Terrain, vec![(field::SPACING, 2.into())]))].into_iter().collect();

    let (_, copied) = copy(&mut level, &source, terrain);

    let names =
        |level: &Level, id| level.children(Some(id)).iter().map(|id| level.title(*id)).collect::<Vec<_>>();
    assert_eq!(names(&level, copied), names(&source, terrain));
    assert_eq!(copy(&mut level, &source, terrain), (0, copied));
}
