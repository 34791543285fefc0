//! The edits that artists make. They crowd a few objects and fields, so that they clash.

use fastrand::Rng;
use setdress_model::{Command, Edit, Id, Kind, Level, Object, Op, Value, field};

use crate::terrain;

pub fn first_level(has_terrain: bool) -> Level {
    let id = |number: u8| Id::LEVEL.derive([number]);
    let node = |number: u8| {
        let fields = [
            (field::NAME, format!("n{number}").into()),
            (field::PARENT, (number > 2).then(|| id(number - 3)).into()),
            (field::TRANSLATION, [0, i32::from(number), 0].into()),
            (field::ROTATION, (number == 1).then(|| turn(1)).into()),
            (field::SCALE, (number == 2).then_some([2, 2, 2]).into()),
        ];
        (id(number), Object::new(Kind::Node, fields))
    };
    let target = Value::map([("type", "reference".into())]);
    let assets = [
        Object::new(Kind::Material, [(field::ROUGHNESS, 0.5.into())]),
        Object::new(Kind::Mesh, []),
        Object::new(
            Kind::ComponentType,
            [(field::NAME, "switch".into()), (field::PROPERTIES.entry("target"), target)],
        ),
    ];
    let objects = (0..5).map(node).chain((9..).map(id).zip(assets));
    let objects = objects.map(|(id, object)| (id, object.expect("the fields fit")));
    objects.chain(has_terrain.then(terrain::first_objects).into_iter().flatten()).collect()
}

/// A rotation about Y.
fn turn(radians: u32) -> Value {
    glam::Quat::from_rotation_y(radians as f32).to_array().into()
}

/// An edit of `level`. `serial` makes its id and its values unlike any other's.
///
/// A stock Yjs client has only plain writes, and no `operations`.
pub fn edit(level: &Level, seed: u64, serial: u32, operations: bool) -> Option<Edit> {
    let mut random = Rng::with_seed(seed);
    let id = Id::LEVEL.derive(serial.to_le_bytes());
    let commands: Vec<_> = (0..1 + random.u32(..5) / 3)
        .filter_map(|step| command(level, &mut random, serial * 2 + step, operations))
        .collect();
    let gesture = (random.u8(..4) == 0).then_some(Id::LEVEL.derive("gesture"));
    (!commands.is_empty()).then(|| Edit { id, gesture, ..Edit::new("", commands) })
}

fn command(level: &Level, random: &mut Rng, unique: u32, operations: bool) -> Option<Command> {
    if !level.of_kind(Kind::Terrain).is_empty() && random.u8(..4) > 0 {
        return terrain::command(level, random, unique);
    }
    let pick = |random: &mut Rng, kind| {
        let mut found = level.of_kind(kind);
        // A thin client's view has parts too, which are not addressed by their own ids.
        found.retain(|(_, object)| !object.has(&field::INSTANCE));
        random.choice(found).map(|(id, _)| id)
    };
    let (node, other) = (pick(random, Kind::Node), pick(random, Kind::Node).filter(|_| random.u8(..5) > 0));
    let place = Value::from([unique, 0, 0]);
    Some(match random.u8(..if operations { 36 } else { 18 }) {
        0..6 => Command::update(node?).set(field::TRANSLATION, place),
        6..8 => Command::update(node?).set(field::NAME, format!("name {unique}")),
        8..10 => Command::update(node?).set(field::EXTRAS.entry(random.u8(..2)), unique),
        10 => Command::update(node?).unset(field::TRANSLATION),
        11 => Command::update(pick(random, Kind::Material)?).set(field::ROUGHNESS, unique as f32 / 4096.0),
        12..15 => Command::update(node?).set(field::PARENT, other),
        15..17 => Command::add(Kind::Node).set(field::PARENT, other).set(field::TRANSLATION, place),
        17 => Command::delete(node?),
        18 => Command::new(Op::Duplicate, node.filter(|_| level.len() < 40)),
        19 | 24 | 25 => Command::new(Op::Group, node.into_iter().chain(other)),
        26..29 => Command::reparent(node, other),
        29 => Command::update(node?).set(field::ROTATION, turn(unique)),
        30 => Command::update(node?).set(field::MESH, pick(random, Kind::Mesh)),
        31 => Command::update(node?).set(
            "components.switch.target",
            other.filter(|other| level.reaches(node.unwrap_or(*other), *other)),
        ),
        32 => {
            let kind = random.choice([Kind::Mesh, Kind::Prefab, Kind::Material, Kind::Node])?;
            Command::delete(pick(random, kind)?)
        }
        33 => Command::delete(node?),
        20 => Command::new(Op::MakePrefab, node),
        21 => {
            Command::add(Kind::Node).set(field::PARENT, other).set(field::PREFAB, pick(random, Kind::Prefab)?)
        }
        22 => {
            let kind = if random.bool() { Kind::Prefab } else { Kind::Material };
            Command::new(Op::MakeVariant, pick(random, kind))
        }
        23 => Command::new(random.choice([Op::Unpack, Op::Revert, Op::Reorder])?, node),
        _ => {
            let mut parts: Vec<_> =
                level.of_kind(Kind::Node).into_iter().flat_map(|(id, _)| level.parts(id)).collect();
            parts.sort();
            let part = random.choice(parts)?;
            Command::update(part.object).part(part.part).set(field::TRANSLATION, place)
        }
    })
}
