//! Cooking again after edits, and the patches that result.

use fastrand::Rng;
use setdress_cook::{CookCounts, Cooker, Profile};
use setdress_model::{Address, Id, Kind, Object, Value, field};
use setdress_pack::{self as pack, Mounts, Pack, World};

use crate::builder::*;

fn crowd(nodes: i32) -> (LevelBuilder, Vec<Id>) {
    let mut builder = LevelBuilder::default();
    let material = builder.add(Kind::Material, []);
    let mesh = builder.mesh(&grid(1), Some(material));
    let node = |x| {
        [
            (field::NAME, format!("Crate {x}").into()),
            (field::MESH, mesh.into()),
            (field::TRANSLATION, [x, 0, 0].into()),
        ]
    };
    let ids = (0..nodes).map(|x| builder.add(Kind::Node, node(x))).collect();
    (builder, ids)
}

/// Any edit at all, even one that the ruling would hold: a replica can be in such a state for a moment.
fn edit_at_random(builder: &mut LevelBuilder, random: &mut Rng) {
    let mut picker = random.fork();
    let level = builder.level.clone();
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
            .for_each(|_| _ = builder.add(Kind::Node, [(field::PARENT, sometimes(Kind::Node))])),
        1 => builder.set(node, field::TRANSLATION, [number; 3]),
        2 => builder.set(node, field::PARENT, sometimes(Kind::Node)),
        3 => builder.set(node, field::PARENT, sometimes(Kind::Prefab)),
        4 => builder.set(node, field::PREFAB, sometimes(Kind::Prefab)),
        5 => builder.set(node, field::MESH, sometimes(Kind::Mesh)),
        6 => builder.set(node, field::LIGHT, sometimes(Kind::Light)),
        7 => builder.set(node, field::EDITOR_ONLY, flag),
        8 => builder.set(node, field::VISIBLE, flag),
        9 => builder.set(node, field::MATERIALS.entry(0), sometimes(Kind::Material)),
        10 => builder.set(node, field::PARAMETERS.entry("roughness"), flag.then_some(number.round())),
        11 => builder.set(one(Kind::Material), field::BASE, sometimes(Kind::Material)),
        12 => builder.set(one(Kind::Material), field::NORMAL_TEXTURE, sometimes(Kind::Texture)),
        13 => builder.set(one(Kind::Mesh), field::MATERIALS.entry(0), sometimes(Kind::Material)),
        14 => builder.set(one(Kind::Light), field::INTENSITY, number),
        15 => builder.set(
            one(Kind::ComponentType),
            field::PROPERTIES.entry("open"),
            json(&format!(r#"{{"type":"boolean","default":{flag}}}"#)),
        ),
        16 => builder.set(node, field::COMPONENTS.entry("door"), flag.then_some(true)),
        17 => {
            let mut parts = level.of_kind(Kind::Node).into_iter().map(|(id, _)| level.parts(id));
            let instance = parts.find(|parts| !parts.is_empty());
            let Some(part) = random.choice(instance.unwrap_or_default()) else { return };
            override_part(builder, &part, flag, number);
        }
        _ => {
            use Kind::*;
            let kinds = [Node, Mesh, Material, Texture, Light, Prefab, ComponentType, Animation];
            let id = any(random.choice(kinds).unwrap());
            builder.set(id, field::DELETED, !level.object(id).unwrap().flag(&field::DELETED));
        }
    }
}

fn override_part(builder: &mut LevelBuilder, part: &Address, editor_only: bool, size: f32) {
    let fields = [
        (field::INSTANCE, part.object.into()),
        (field::PART, Value::list(part.part.iter().copied())),
        (field::EDITOR_ONLY, editor_only.into()),
        (field::SCALE, [size; 3].into()),
    ];
    builder.replace(part.id(), &Object::new(Kind::Override, fields).unwrap());
}

/// Cooks a later revision in which one blob is broken.
fn fail_to_cook(builder: &LevelBuilder, cooker: &mut Cooker, random: &mut Rng) {
    let mut broken = builder.clone();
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
        let (mut builder, _) = crowd(6);
        builder.add(Kind::ComponentType, [(field::NAME, "door".into())]);
        for index in 2..4 {
            [Kind::Material, Kind::Prefab, Kind::Light, Kind::Animation]
                .into_iter()
                .for_each(|kind| _ = builder.add(kind, []));
            builder.mesh(&grid(index), None);
            builder.texture(&image(index, index, |_, _| [128, 128, 255, 255]));
        }
        let (mut cooker, mut mounts, mut followed) =
            (Cooker::new(QUICK), Mounts::default(), World::default());
        let mut history = Vec::new();
        for step in 0..80 {
            history.push(builder.level.clone());
            match random.u32(0..30) {
                0 => builder.level = random.choice(&history).unwrap().clone(),
                _ => (0..random.u32(1..4)).for_each(|_| edit_at_random(&mut builder, &mut random)),
            }
            if random.u32(0..5) == 0 {
                fail_to_cook(&builder, &mut cooker, &mut random);
            }
            let (cooked, cold) = (builder.cook_with(&mut cooker), builder.cook());
            assert_eq!(cooked.changes_since(&cold), [], "seed {seed}, step {step}");

            let patch = file(&cooked, (step > 0).then(|| mounts.level()));
            mounts.mount(&Pack::from_bytes(patch).unwrap()).unwrap();
            assert_eq!(mounts.level().content(), cold.content(), "seed {seed}, step {step}");

            let (before, fresh) = (followed.clone(), world(&cold));
            let changed = followed.update(mounts.level()).unwrap();
            for id in before.nodes().chain(fresh.nodes()).map(|placed| placed.node.id) {
                assert_eq!(followed.node(id), fresh.node(id), "seed {seed}, step {step}");
                let is_reported = before.node(id) == fresh.node(id) || changed.contains(&id);
                assert!(is_reported, "seed {seed}, step {step}");
            }
        }
    }
}

#[test]
fn a_move_cooks_and_ships_one_chunk() {
    let (mut builder, nodes) = crowd(2000);
    let mut cooker = Cooker::new(QUICK);
    let base = builder.cook_with(&mut cooker);
    builder.set(nodes[700], field::TRANSLATION, [0, 5000, 0]);
    let moved = builder.cook_with(&mut cooker);

    assert_eq!(
        cooker.work(),
        CookCounts { nodes: cooker.work().nodes.clamp(1, 64), ..CookCounts::default() }
    );
    let kinds: Vec<_> = moved.changes_since(&base).iter().map(|key| key.kind).collect();
    assert_eq!(kinds, [pack::Kind::Chunk]);
    assert!(file(&moved, Some(&base)).len() < 8 * 1024);
    assert!(file(&moved, Some(&moved)).len() < 1024);
}

#[test]
fn an_added_node_disturbs_one_chunk_at_most() {
    let (mut builder, _) = crowd(100);
    let mut cooker = Cooker::new(QUICK);
    let mut before = builder.cook_with(&mut cooker);
    for _ in 0..300 {
        builder.add(Kind::Node, []);
        let after = builder.cook_with(&mut cooker);
        assert!(after.changes_since(&before).iter().filter(|key| before.hash(**key).is_some()).count() <= 1);
        before = after;
    }
    assert!(count(&before, pack::Kind::Chunk) >= 7);
}

#[test]
fn ids_that_count_up_from_one_are_split_into_chunks_too() {
    let node = |number: u128| (Id::from_bytes(number.to_be_bytes()), Object::new(Kind::Node, []).unwrap());
    let builder =
        LevelBuilder { level: (1..=255).chain([u128::MAX]).map(node).collect(), ..LevelBuilder::default() };
    let cooked = builder.cook();
    assert_eq!((count(&cooked, pack::Kind::Chunk), world(&cooked).nodes().count()), (5, 256));
}

#[test]
fn a_new_colour_cooks_no_node() {
    let (mut builder, _) = crowd(100);
    let mut cooker = Cooker::new(QUICK);
    let base = builder.cook_with(&mut cooker);
    let material = builder.level.of_kind(Kind::Material)[0].0;
    builder.set(material, field::BASE_COLOR, [1, 0, 0, 1]);

    let changes = builder.cook_with(&mut cooker).changes_since(&base);
    assert_eq!(changes, [pack::Kind::Material.key(packed(material))]);
    assert_eq!(cooker.work(), CookCounts { assets: 2, ..CookCounts::default() });
}

#[test]
fn the_bytes_do_not_depend_on_the_thread_count() {
    let (mut builder, _) = crowd(500);
    for index in 0..4 {
        let texture = builder.texture(&image(128, 128, |x, y| [x as u8, (x * y) as u8, index, 255]));
        builder.show([(field::BASE_COLOR_TEXTURE, texture.into())]);
        builder.place(&grid(20 + u32::from(index)), None);
    }
    let [one, many] = [1, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| file(&builder.cook_with(&mut Cooker::new(Profile::DESKTOP)), None))
    });
    assert!(one == many);
}

#[test]
fn a_failure_names_its_asset_and_the_cooker_goes_on() {
    let (mut builder, nodes) = crowd(3);
    let mut cooker = Cooker::new(QUICK);
    let good = builder.cook_with(&mut cooker);
    let junk = builder.blob(b"<html>Not found</html>".to_vec());
    let texture = builder.add(Kind::Texture, [(field::NAME, "Bricks".into()), (field::IMAGE, junk.into())]);
    builder.show([(field::BASE_COLOR_TEXTURE, texture.into())]);

    let expected = format!(
        "cannot cook texture \"Bricks\" ({texture}): its image cannot be read: it is not PNG, JPEG, WebP, KTX2, EXR or HDR"
    );
    for x in 0..2 {
        builder.set(nodes[0], field::TRANSLATION, [x, 1, 1]);
        assert_eq!(builder.try_cook(&mut cooker).unwrap_err().to_string(), expected);
    }
    good.verify().unwrap();
    builder.set(texture, field::DELETED, true);
    assert_eq!(builder.cook_with(&mut cooker).content(), builder.cook().content());
}

#[test]
fn a_missing_or_damaged_blob_names_its_mesh() {
    let (mut builder, _) = crowd(1);
    let mesh = builder.level.of_kind(Kind::Mesh)[0].0;
    *builder.blobs.values_mut().next().unwrap() = grid(2).encode().unwrap();
    let error = builder.try_cook(&mut Cooker::new(QUICK)).unwrap_err();
    assert!(error.asset == mesh && error.to_string().contains("is damaged"), "{error}");
    builder.blobs.clear();
    let error = builder.try_cook(&mut Cooker::new(QUICK)).unwrap_err();
    assert!(error.asset == mesh && error.to_string().contains("cannot be read"), "{error}");
}
