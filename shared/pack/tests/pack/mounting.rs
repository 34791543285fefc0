//! Mounting, rolling back and verifying.

use setdress_pack::*;

use crate::sample::{self, id, pack, set_nodes};

/// The sample level, and then with a node replaced and its animation removed.
fn revisions() -> [CookedLevel; 2] {
    let mut edited = sample::level();
    set_nodes(&mut edited, vec![Node { id: id(12), ..Node::default() }]);
    edited.remove(Kind::Animation.key(id(6)));
    [sample::level(), edited]
}

fn reread(pack: &Pack) -> Pack {
    Pack::from_bytes(pack.to_bytes().unwrap()).unwrap()
}

#[test]
fn a_pack_of_the_first_format_version_still_reads_and_is_still_what_is_written() {
    let mut mounts = Mounts::default();
    mounts.mount(&Pack::from_bytes(&include_bytes!("version-1.pack")[..]).unwrap()).unwrap();
    mounts.level().verify().unwrap();
    assert_eq!(mounts.level().changes_since(&sample::level()), []);
}

#[test]
fn geometry_on_the_grid_comes_back_exactly() {
    let level = sample::level();
    assert_eq!(level.geometry(level.ids(Kind::Geometry).next().unwrap()).unwrap(), sample::geometry());
}

#[test]
fn a_normal_comes_back_within_a_quarter_of_a_degree() {
    let mut random = fastrand::Rng::with_seed(1);
    let direction = |_| glam::Vec3::from([(); 3].map(|_| random.f32() - 0.5)).normalize().to_array();
    let normals: Vec<_> = (0..5000).map(direction).collect();
    let geometry =
        Geometry { positions: normals.clone(), normals, lods: vec![Lod::default()], ..Geometry::default() };
    let mut level = CookedLevel::default();
    let id = sample::by_hash(&mut level, Kind::Geometry, Entry::encode(&geometry));
    for (before, after) in geometry.normals.into_iter().zip(level.geometry(id).unwrap().normals) {
        assert!(glam::Vec3::from(before).distance(after.into()) < 0.25_f32.to_radians());
    }
}

#[test]
fn a_patch_replaces_and_removes_and_unmounting_rolls_it_back() {
    let [base, edited] = revisions();
    let (mut mounts, mut world) = (Mounts::default(), World::default());
    mounts.mount(&reread(&pack(&base, None))).unwrap();
    assert_eq!(world.update(mounts.level()).unwrap(), [id(10), id(11)]);

    mounts.mount(&reread(&pack(&edited, Some(&base)))).unwrap();
    assert_eq!(mounts.level().changes_since(&edited), []);
    assert_eq!(world.update(mounts.level()).unwrap(), [id(10), id(11), id(12)]);

    assert_eq!(mounts.unmount().unwrap().content, edited.content());
    world.update(mounts.level()).unwrap();
    assert_eq!(mounts.level().content(), base.content());
    assert_eq!((world.children(id(10)).collect::<Vec<_>>(), world.node(id(12))), (vec![id(11)], None));
}

#[test]
fn a_refused_pack_leaves_the_level_as_it_was() {
    let [base, edited] = revisions();
    let patch = pack(&edited, Some(&base));
    let mut mounts = Mounts::default();
    assert!(matches!(mounts.mount(&patch), Err(PackError::NoBase(_))));
    mounts.mount(&pack(&base, None)).unwrap();

    assert!(matches!(mounts.mount(&pack(&edited, None)), Err(PackError::NotAPatch)));
    assert!(matches!(mounts.mount(&pack(&base, Some(&edited))), Err(PackError::WrongBase { .. })));
    assert!(matches!(mounts.mount(&Pack { blocks: Vec::new(), ..patch }), Err(PackError::Damaged(_))));
    assert_eq!((mounts.level().content(), mounts.manifests().count()), (base.content(), 1));
}

#[test]
fn two_libraries_cannot_share_a_name() {
    let [base, edited] = revisions();
    let [first, second] = [pack(&base, None), pack(&edited, Some(&base))].map(|mut pack| {
        pack.manifest.library = Some("shaders/harbour".to_owned().try_into().unwrap());
        reread(&pack)
    });
    let mut mounts = Mounts::default();
    mounts.mount(&first).unwrap();
    assert!(matches!(mounts.mount(&second), Err(PackError::LibraryClash(name)) if name == "shaders/harbour"));
}

#[test]
fn other_files_and_newer_packs_are_told_apart_from_damage() {
    assert!(matches!(Pack::from_bytes("glTF"), Err(PackError::NotAPack)));
    let mut bytes = pack(&sample::level(), None).to_bytes().unwrap();
    bytes[8] = 2;
    assert!(matches!(Pack::from_bytes(bytes), Err(PackError::Version(2))));
}

#[test]
fn verify_finds_every_missing_entry_that_something_names() {
    let level = sample::level();
    for (key, _) in level.entries().filter(|(key, _)| !matches!(key.kind, Kind::Chunk | Kind::Animation)) {
        let mut lacking = level.clone();
        lacking.remove(key);
        let error = lacking.verify().unwrap_err().to_string();
        assert!(error.contains(&key.id.to_string()), "{key}: {error}");
    }
}

#[test]
fn verify_refuses_nodes_that_are_no_tree() {
    let node =
        |number, parent: Option<u8>| Node { id: id(number), parent: parent.map(id), ..Node::default() };
    for (nodes, expected) in [
        (vec![node(1, Some(2))], "needs parent"),
        (vec![node(1, Some(2)), node(2, Some(3)), node(3, Some(2))], "its own ancestor"),
        (vec![node(1, None), node(1, None)], "comes twice"),
    ] {
        let mut level = sample::level();
        set_nodes(&mut level, nodes);
        assert!(level.verify().unwrap_err().to_string().contains(expected), "{expected}");
    }
}

#[test]
fn a_very_deep_tree_is_verified_and_placed() {
    let number = |depth: u128| Id(depth.to_be_bytes());
    let transform = Transform { translation: [1.0, 0.0, 0.0], ..Transform::default() };
    let link = |depth| Node {
        id: number(depth),
        parent: (depth > 1).then(|| number(depth - 1)),
        transform,
        ..Node::default()
    };
    let mut level = sample::level();
    set_nodes(&mut level, (1..=50_000).map(link).collect());
    level.verify().unwrap();
    let mut world = World::default();
    world.update(&level).unwrap();
    assert_eq!(world.node(number(50_000)).unwrap().matrix.translation.x, 50_000.0);
}

#[test]
fn a_library_name_is_a_lower_case_relative_path() {
    for name in ["", "/etc", "../up", "a/../b", "a//b", "Harbour", "c:x", "a\\b", &"a".repeat(201)] {
        assert!(LibraryName::try_from(name.to_owned()).is_err(), "{name}");
    }
    assert!(LibraryName::try_from("dlc_1/harbour-1.2".to_owned()).is_ok());
}
