//! Linking assets, and updating them.

use setdress_import::{LibraryState, PlannedChange, Updates, link_assets};
use setdress_model::merge::{Base, Merge};
use setdress_model::{Command, Context, Delta, Edit, Id, Kind, Level, Op, field, rule, undo, validate};

use crate::fake_server::FakeServer;

fn library(level: &Level) -> LibraryState<'static> {
    let (id, name) = (Id::LEVEL.derive("kit"), "kit".to_owned());
    LibraryState { id, name, revision: 1, level: level.clone(), arrival: Box::new(|_| u64::MAX) }
}

#[track_caller]
fn land(level: &mut Level, PlannedChange { base, writes }: PlannedChange) -> Vec<Delta> {
    let ruling =
        Merge::new(base.as_ref().map(|it| it as &dyn Base), &Context::open()).run(level, writes).ruling;
    assert_eq!(ruling.held, []);
    ruling.accepted
}

#[track_caller]
pub fn update(level: &mut Level, source: &Level) -> Vec<Delta> {
    let libraries = [library(source)];
    let (change, _) = Updates::new(level, &libraries).plan(&[libraries[0].id]);
    land(level, change)
}

/// Links a prefab, and places it under this name.
pub fn link(target: &mut FakeServer, source: &FakeServer, prefab: Id, instance: &str) {
    let library = library(&source.level);
    let change = link_assets(&target.level, &library, Some(&[prefab]), false).unwrap();
    land(&mut target.level, change);
    target.blobs.extend(source.blobs.clone());
    target.add_instance(library.id_in(&target.level, prefab), instance);
    assert_eq!(update(&mut target.level, &source.level), []);
}

/// What each prefab shows: the path, visibility and material of every part.
fn looks(level: &Level) -> Vec<String> {
    let mut looks: Vec<String> =
        level.of_kind(Kind::Prefab).iter().map(|(_, it)| it.name().to_owned()).collect();
    for node in level.of_kind(Kind::Prefab).into_iter().flat_map(|(id, _)| level.descendants(id)) {
        let above: Vec<_> = level.ancestors(node).map(|id| level.name(id)).collect();
        for address in level.parts(node).into_iter().chain([node.into()]) {
            let part = level.resolve(&address).unwrap().object;
            let path: Vec<_> = address.part.iter().map(|id| level.name(*id)).collect();
            let material = level.slot_material(&part, 0).0.map(|id| level.name(id));
            looks.push(format!(
                "{above:?} {} {path:?} {} {material:?}",
                level.name(node),
                part.flag(&field::VISIBLE)
            ));
        }
    }
    looks.sort();
    looks
}

fn random_command(level: &Level, random: &mut fastrand::Rng, name: &str) -> Option<Command> {
    let mut pick = |kind| random.choice(level.of_kind(kind)).map(|(id, _)| id);
    let [node, other, prefab, material] =
        [Kind::Node, Kind::Node, Kind::Prefab, Kind::Material].map(&mut pick);
    let holder = if random.bool() { prefab } else { other };
    let add = |kind| Command::add(kind).set(field::NAME, name);
    Some(match random.u8(..13) {
        0 => add(Kind::Prefab),
        1 => add(Kind::Material),
        2 | 3 => add(Kind::Node).set(field::PARENT, holder?),
        4 => Command::update(node?).set(field::PREFAB, prefab?),
        5 => Command::update(node?).set("materials.0", material?),
        6 | 7 => {
            Command::update(node?).part(random.choice(level.parts(node?))?.part).set(field::VISIBLE, false)
        }
        8 => Command::reparent([node?], holder),
        9 => Command::delete(random.choice([node?, prefab?, material?])?).force(),
        10 => Command::new(Op::MakePrefab, [node?]).set(field::NAME, name),
        11 => Command::new(Op::Unpack, [node?]),
        _ => Command::new(Op::Revert, [node?]),
    })
}

fn take_back(level: &mut Level, step: &[Delta]) {
    let after = level.clone();
    assert_eq!(undo::take_back(level, [(after, step)], &Context::open()).ruling.held, []);
}

#[test]
fn after_any_edits_an_update_shows_what_the_library_does_and_can_be_undone() {
    for seed in 0..60 {
        let (mut random, mut source, mut level) =
            (fastrand::Rng::with_seed(seed), Level::default(), Level::default());
        land(&mut level, link_assets(&Level::default(), &library(&source), None, false).unwrap());
        for step in 0..60 {
            let name = format!("{seed} {step}");
            let edit = Edit {
                id: Id::LEVEL.derive(&name),
                ..Edit::new("", random_command(&source, &mut random, &name))
            };
            let Ok(plan) = edit.plan(&mut source) else { continue };
            let edited = rule(&mut source, plan.writes, &Context::open()).accepted;
            if random.u8(..3) > 0 {
                continue;
            }
            let before = looks(&level);
            let updated = update(&mut level, &source);
            assert_eq!((looks(&level), update(&mut level, &source)), (looks(&source), vec![]), "{name}");
            validate(&level).unwrap();
            match random.u8(..4) {
                0 => {
                    take_back(&mut level, &updated);
                    assert_eq!(looks(&level), before, "{name}");
                }
                1 => take_back(&mut source, &edited),
                _ => {}
            }
        }
    }
}
