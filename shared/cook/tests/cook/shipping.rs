//! Which shaders a pack or a patch holds.

use std::collections::BTreeSet;

use setdress_cook::{Cooker, Packing, Profile, ShaderShipping, pack};
use setdress_model::field;
use setdress_pack::{CookedLevel, Key, Kind, Pack, PackError, ShaderFormat};

use crate::builder::*;

fn shader_keys(pack: &Pack) -> BTreeSet<Key> {
    pack.entries().map(|(key, _)| key).filter(|key| key.kind.shader_format().is_some()).collect()
}

fn ship(level: &CookedLevel, base: Option<&CookedLevel>, shaders: ShaderShipping) -> Pack {
    pack(level, base, &Packing { shaders, library: None }).unwrap()
}

#[test]
fn each_profile_builds_only_the_variants_in_use_in_each_of_its_formats() {
    let mut builder = LevelBuilder::default();
    builder.show([(field::ROUGHNESS, 0.5.into())]);
    builder.show([(field::UNLIT, true.into())]);
    builder.add(setdress_model::Kind::Material, [(field::ALPHA_MODE, "mask".into())]);
    for profile in Profile::ALL {
        let cooked = builder.cook_with(&mut Cooker::new(profile));
        assert!(profile.shader_formats.iter().all(|&format| count(&cooked, Kind::Variant(format)) == 2));
    }
}

#[test]
fn a_patch_holds_a_new_variant_and_no_shader_that_the_base_has() {
    let (mut builder, mut cooker) = (LevelBuilder::default(), Cooker::new(Profile::WEB));
    let leaves = builder.show([]);
    let base = file(&builder.cook_with(&mut cooker), None);
    let mut manifests = setdress_pack::Mounts::default();
    manifests.mount(&Pack::read_manifest(&base[..]).unwrap()).unwrap();

    builder.set(leaves, field::BASE_COLOR, [0, 1, 0, 1]);
    let recolored = builder.cook_with(&mut cooker);
    assert_eq!(ship(&recolored, Some(manifests.level()), ShaderShipping::Shared).shader_count(), 0);
    assert_eq!(cooker.work().variants, 0);

    builder.set(leaves, field::ALPHA_MODE, "mask");
    let cooked = builder.cook_with(&mut cooker);
    let patch = ship(&cooked, Some(manifests.level()), ShaderShipping::Shared);
    let (held, variant) = (shader_keys(&patch), cooked.material(packed(leaves)).unwrap().variant);
    assert!(
        Profile::WEB.shader_formats.iter().all(|&format| held.contains(&Kind::Variant(format).key(variant)))
    );
    assert!(held.is_disjoint(&shader_keys(&Pack::from_bytes(base.clone()).unwrap())));
    assert_eq!(mount(&[&base, &patch.to_bytes().unwrap()]).content(), cooked.content());
}

#[test]
fn the_three_ways_to_ship_give_the_same_level() {
    let (mut builder, mut cooker) = (LevelBuilder::default(), Cooker::new(Profile::WEB));
    let materials = [(); 3].map(|_| builder.show([]));
    builder.show([(field::UNLIT, true.into())]);
    let base = builder.cook_with(&mut cooker);
    materials.into_iter().for_each(|material| builder.set(material, field::METALLIC, 0));
    let edited = builder.cook_with(&mut cooker);

    let inline = ShaderShipping::Inline(materials.map(packed).into());
    let patches = [ShaderShipping::Shared, ShaderShipping::SelfContained, inline.clone()]
        .map(|way| ship(&edited, Some(&base), way));
    let variant = edited.material(packed(materials[0])).unwrap().variant;
    let stages = |&format| edited.variant(format, variant).unwrap().stages().collect::<BTreeSet<_>>().len();
    let one_variant: usize = Profile::WEB.shader_formats.iter().map(stages).sum();
    assert_eq!(patches.each_ref().map(Pack::shader_count), [0, one_variant, 3 * one_variant]);
    for patch in patches {
        assert_eq!(mount(&[&file(&base, None), &patch.to_bytes().unwrap()]).content(), edited.content());
    }
    assert_eq!(mount(&[&ship(&edited, None, inline).to_bytes().unwrap()]).content(), edited.content());
}

#[test]
fn verify_names_the_material_and_the_format_that_lack_a_shader() {
    let mut builder = LevelBuilder::default();
    let sign = builder.show([(field::NAME, "Sign".into()), (field::UNLIT, true.into())]);
    let mut cooked = builder.cook_with(&mut Cooker::new(Profile::WEB));
    let variant = cooked.material(packed(sign)).unwrap().variant;
    cooked.remove(Kind::Variant(ShaderFormat::Essl300).key(variant));

    let error = cooked.verify().unwrap_err();
    assert!(
        matches!(&error, PackError::MissingShader { material, format: ShaderFormat::Essl300, .. } if material == "Sign")
    );
}

#[test]
fn after_a_shader_edit_each_way_ships_all_that_it_promises() {
    let mut builder = LevelBuilder::default();
    let signs = [(); 2].map(|_| packed(builder.show([(field::UNLIT, true.into())])));
    let edited =
        builder.cook_with(&mut Cooker::new(Profile { shader_formats: &[ShaderFormat::Spirv], ..QUICK }));
    let id = edited.material(signs[0]).unwrap().variant;
    let stages: BTreeSet<_> = edited.variant(ShaderFormat::Spirv, id).unwrap().stages().collect();
    let mut base = edited.clone();
    base.remove(Kind::Variant(ShaderFormat::Spirv).key(id));
    base.remove(Kind::Stage(ShaderFormat::Spirv).key(*stages.first().unwrap()));

    let ways = [ShaderShipping::Shared, ShaderShipping::SelfContained, ShaderShipping::Inline(signs.into())];
    let counts = ways.map(|way| ship(&edited, Some(&base), way).shader_count());
    assert_eq!(counts, [1, stages.len(), 2 * stages.len()]);
}
