//! Cooking again after edits, and the patches that result.

use fastrand::Rng;
use setdress_cook::{Cooker, Profile, Work};
use setdress_model::{Address, Delta, Id, Kind, Object, Value, field};
use setdress_pack::{self as pack, Mounts, Pack, World};

use crate::workshop::*;

fn crowd(nodes: i32) -> (Workshop, Vec<Id>) {
    let mut shop = Workshop::default();
    let material = shop.add(Kind::Material, []);
    let mesh = shop.mesh(&grid(1), Some(material));
    let node = |x| {
        [
            (field::NAME, format!("Crate {x}").into()),
            (field::MESH, mesh.into()),
            (field::TRANSLATION, [x, 0, 0].into()),
        ]
    };
    let ids = (0..nodes).map(|x| shop.add(Kind::Node, node(x))).collect();
    (shop, ids)
}

/// Any edit at all, even one that the ruling would hold: a replica can be in such a state for a moment.
fn edit_at_random(shop: &mut Workshop, random: &mut Rng) {
    let mut picker = random.fork();
    let level = shop.level.clone();
    let mut any = |kind| {
        let mut ids: Vec<_> =
            level.all().filter(|(_, it)| it.kind() == Some(kind)).map(|(id, _)| id).collect();
        ids.sort();
        picker.choice(ids).unwrap()
    };
    let (node, flag, number) = (any(Kind::Node), random.bool(), random.f32());
    let mut sometimes = |kind| Value::from(Some(any(kind)).filter(|_| flag));
    let mut pick = random.fork();
    let mut one = |kind| *pick.choice(&level.of_kind(kind)).map_or(&node, |(id, _)| id);
    match random.u32(0..19) {
        0 => (0..random.u32(1..40))
            .for_each(|_| _ = shop.add(Kind::Node, [(field::PARENT, sometimes(Kind::Node))])),
        1 => shop.set(node, field::TRANSLATION, [number; 3]),
        2 => shop.set(node, field::PARENT, sometimes(Kind::Node)),
        3 => shop.set(node, field::PARENT, sometimes(Kind::Prefab)),
        4 => shop.set(node, field::PREFAB, sometimes(Kind::Prefab)),
        5 => shop.set(node, field::MESH, sometimes(Kind::Mesh)),
        6 => shop.set(node, field::LIGHT, sometimes(Kind::Light)),
        7 => shop.set(node, field::EDITOR_ONLY, flag),
        8 => shop.set(node, field::VISIBLE, flag),
        9 => shop.set(node, field::MATERIALS.entry(0), sometimes(Kind::Material)),
        10 => shop.set(node, field::PARAMETERS.entry("roughness"), flag.then_some(number.round())),
        11 => shop.set(one(Kind::Material), field::BASE, sometimes(Kind::Material)),
        12 => shop.set(one(Kind::Material), field::NORMAL_TEXTURE, sometimes(Kind::Texture)),
        13 => shop.set(one(Kind::Mesh), field::MATERIALS.entry(0), sometimes(Kind::Material)),
        14 => shop.set(one(Kind::Light), field::INTENSITY, number),
        15 => shop.set(
            one(Kind::ComponentType),
            field::PROPERTIES.entry("open"),
            json(&format!(r#"{{"type":"boolean","default":{flag}}}"#)),
        ),
        16 => shop.set(node, field::COMPONENTS.entry("door"), flag.then_some(true)),
        17 => {
            let instance = level
                .of_kind(Kind::Node)
                .into_iter()
                .map(|(id, _)| level.parts(id))
                .find(|it| !it.is_empty());
            let Some(part) = random.choice(instance.unwrap_or_default()) else { return };
            override_part(shop, &part, flag, number);
        }
        _ => {
            let kinds = [
                Kind::Node,
                Kind::Mesh,
                Kind::Material,
                Kind::Texture,
                Kind::Light,
                Kind::Prefab,
                Kind::ComponentType,
                Kind::Animation,
            ];
            let id = any(random.choice(kinds).unwrap());
            shop.set(id, field::DELETED, !level.object(id).unwrap().flag(&field::DELETED));
        }
    }
}

fn override_part(shop: &mut Workshop, part: &Address, editor_only: bool, size: f32) {
    let fields = [
        (field::INSTANCE, part.object.into()),
        (field::PART, Value::list(part.part.iter().copied())),
        (field::EDITOR_ONLY, editor_only.into()),
        (field::SCALE, [size; 3].into()),
    ];
    let before = shop.level.object(part.id()).cloned().unwrap_or_default();
    shop.level
        .apply(Delta::between(part.id(), &before, &Object::new(Kind::Override, fields).unwrap()).as_slice());
}

/// Cooks a later revision in which one blob is broken.
fn fail_to_cook(shop: &Workshop, cooker: &mut Cooker, random: &mut Rng) {
    let mut broken = shop.clone();
    (0..5).for_each(|_| edit_at_random(&mut broken, random));
    let junk = broken.blob(b"junk".to_vec());
    if random.bool() {
        broken.add(Kind::Animation, [(field::CURVES, junk.into())]);
    } else {
        let texture = broken.add(Kind::Texture, [(field::IMAGE, junk.into())]);
        broken.show([(field::EMISSIVE_TEXTURE, texture.into())]);
    }
    assert!(broken.try_cook(cooker).is_err());
}

#[test]
fn after_any_edits_the_base_and_its_patches_equal_a_cold_cook() {
    for seed in 0..std::env::var("SETDRESS_COOK_SEEDS").map_or(20, |seeds| seeds.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        let (mut shop, _) = crowd(6);
        shop.add(Kind::ComponentType, [(field::NAME, "door".into())]);
        for index in 2..4 {
            [Kind::Material, Kind::Prefab, Kind::Light, Kind::Animation]
                .into_iter()
                .for_each(|kind| _ = shop.add(kind, []));
            shop.mesh(&grid(index), None);
            shop.texture(&image(index, index, |_, _| [128, 128, 255, 255]));
        }
        let (mut cooker, mut mounts, mut followed) =
            (Cooker::new(QUICK), Mounts::default(), World::default());
        let mut history = Vec::new();
        for step in 0..80 {
            history.push(shop.level.clone());
            match random.u32(0..30) {
                0 => shop.level = random.choice(&history).unwrap().clone(),
                _ => (0..random.u32(1..4)).for_each(|_| edit_at_random(&mut shop, &mut random)),
            }
            if random.u32(0..5) == 0 {
                fail_to_cook(&shop, &mut cooker, &mut random);
            }
            let (cooked, cold) = (shop.cook_with(&mut cooker), shop.cook());
            assert_eq!(cooked.changes_since(&cold), [], "seed {seed}, step {step}");

            let patch = file(&cooked, (step > 0).then(|| mounts.level()));
            mounts.mount(&Pack::from_bytes(patch).unwrap()).unwrap();
            assert_eq!(mounts.level().content(), cold.content(), "seed {seed}, step {step}");

            let (before, fresh) = (followed.clone(), world(&cold));
            let changed = followed.update(mounts.level()).unwrap();
            for id in before.nodes().chain(fresh.nodes()).map(|placed| placed.node.id) {
                assert_eq!(followed.node(id), fresh.node(id), "seed {seed}, step {step}");
                assert!(
                    before.node(id) == fresh.node(id) || changed.contains(&id),
                    "seed {seed}, step {step}"
                );
            }
        }
    }
}

#[test]
fn a_move_cooks_and_ships_one_chunk() {
    let (mut shop, nodes) = crowd(2000);
    let mut cooker = Cooker::new(QUICK);
    let base = shop.cook_with(&mut cooker);
    shop.set(nodes[700], field::TRANSLATION, [0, 5000, 0]);
    let moved = shop.cook_with(&mut cooker);

    assert_eq!(cooker.work(), Work { nodes: cooker.work().nodes.clamp(1, 64), ..Work::default() });
    assert_eq!(
        moved.changes_since(&base).iter().map(|key| key.kind).collect::<Vec<_>>(),
        [pack::Kind::Chunk]
    );
    assert!(file(&moved, Some(&base)).len() < 8 * 1024);
    assert!(file(&moved, Some(&moved)).len() < 1024);
}

#[test]
fn an_added_node_disturbs_one_chunk_at_most() {
    let (mut shop, _) = crowd(100);
    let mut cooker = Cooker::new(QUICK);
    let mut before = shop.cook_with(&mut cooker);
    for _ in 0..300 {
        shop.add(Kind::Node, []);
        let after = shop.cook_with(&mut cooker);
        assert!(after.changes_since(&before).iter().filter(|key| before.hash(**key).is_some()).count() <= 1);
        before = after;
    }
    assert!(count(&before, pack::Kind::Chunk) >= 7);
}

#[test]
fn ids_that_count_up_from_one_are_split_into_chunks_too() {
    let node = |number: u128| (Id::from_bytes(number.to_be_bytes()), Object::new(Kind::Node, []).unwrap());
    let shop = Workshop { level: (1..=255).chain([u128::MAX]).map(node).collect(), ..Workshop::default() };
    let cooked = shop.cook();
    assert_eq!((count(&cooked, pack::Kind::Chunk), world(&cooked).nodes().count()), (5, 256));
}

#[test]
fn a_new_colour_cooks_no_node() {
    let (mut shop, _) = crowd(100);
    let mut cooker = Cooker::new(QUICK);
    let base = shop.cook_with(&mut cooker);
    let material = shop.level.of_kind(Kind::Material)[0].0;
    shop.set(material, field::BASE_COLOR, [1, 0, 0, 1]);

    assert_eq!(
        shop.cook_with(&mut cooker).changes_since(&base),
        [pack::Kind::Material.key(packed(material))]
    );
    assert_eq!(cooker.work(), Work { assets: 2, ..Work::default() });
}

#[test]
fn the_bytes_do_not_depend_on_the_thread_count() {
    let (mut shop, _) = crowd(500);
    for index in 0..4 {
        let texture = shop.texture(&image(128, 128, |x, y| [x as u8, (x * y) as u8, index, 255]));
        shop.show([(field::BASE_COLOR_TEXTURE, texture.into())]);
        let mesh = shop.mesh(&grid(20 + u32::from(index)), None);
        shop.add(Kind::Node, [(field::MESH, mesh.into())]);
    }
    let [one, many] = [1, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| file(&shop.cook_with(&mut Cooker::new(Profile::DESKTOP)), None))
    });
    assert!(one == many);
}

#[test]
fn a_failure_names_its_asset_and_the_cooker_goes_on() {
    let (mut shop, nodes) = crowd(3);
    let mut cooker = Cooker::new(QUICK);
    let good = shop.cook_with(&mut cooker);
    let junk = shop.blob(b"<html>Not found</html>".to_vec());
    let texture = shop.add(Kind::Texture, [(field::NAME, "Bricks".into()), (field::IMAGE, junk.into())]);
    shop.show([(field::BASE_COLOR_TEXTURE, texture.into())]);

    let expected = format!(
        "cannot cook texture \"Bricks\" ({texture}): its image cannot be read: it is not PNG, JPEG, WebP or KTX2"
    );
    for x in 0..2 {
        shop.set(nodes[0], field::TRANSLATION, [x, 1, 1]);
        assert_eq!(shop.try_cook(&mut cooker).unwrap_err().to_string(), expected);
    }
    good.verify().unwrap();
    shop.set(texture, field::DELETED, true);
    assert_eq!(shop.cook_with(&mut cooker).content(), shop.cook().content());
}

#[test]
fn a_missing_or_damaged_blob_names_its_mesh() {
    let (mut shop, _) = crowd(1);
    let mesh = shop.level.of_kind(Kind::Mesh)[0].0;
    *shop.blobs.values_mut().next().unwrap() = grid(2).encode().unwrap();
    let error = shop.try_cook(&mut Cooker::new(QUICK)).unwrap_err();
    assert!(error.asset == mesh && error.to_string().contains("is damaged"), "{error}");
    shop.blobs.clear();
    let error = shop.try_cook(&mut Cooker::new(QUICK)).unwrap_err();
    assert!(error.asset == mesh && error.to_string().contains("cannot be read"), "{error}");
}
