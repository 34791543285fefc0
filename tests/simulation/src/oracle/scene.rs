//! A level as its users see it: what is there, where it is, and what it draws.

use glam::DAffine3;
use setdress_model::{Id, Kind, Level, Transform, field};

/// What many conversions of a transform may add up to, in metres.
const NEAR: f64 = 0.05;
/// What one may come to. A turn by nearly a full circle is more.
const SAME: f64 = 0.001;

/// The live nodes that were placed by hand. A thin client's view has the parts of instances too.
pub fn nodes(level: &Level) -> impl Iterator<Item = Id> {
    level.ids_of_kind(Kind::Node).filter(|id| level.get(*id).is_some_and(|node| !node.has(&field::INSTANCE)))
}

/// The prefab that a node is in.
pub fn container(level: &Level, node: Id) -> Option<Id> {
    level.ancestors(node).last().filter(|top| level.kind(*top) != Some(Kind::Node))
}

/// Where a node is within one of its ancestors, or within the world.
fn pose(level: &Level, node: Id, frame: Option<Id>) -> DAffine3 {
    let below = [node].into_iter().chain(level.ancestors(node)).take_while(|id| Some(*id) != frame);
    below.fold(DAffine3::IDENTITY, |pose, id| {
        level.object(id).map_or(pose, |it| Transform::of(it).matrix() * pose)
    })
}

/// For each ancestor that a node has in both levels, nearest first, and then the world: whether it is at the same
/// place in that.
fn agreement(a: &Level, b: &Level, node: Id, within: f64) -> impl Iterator<Item = bool> {
    let shared = a.ancestors(node).filter(move |id| b.ancestors(node).any(|other| other == *id));
    shared
        .map(Some)
        .chain([None])
        .map(move |frame| pose(a, node, frame).abs_diff_eq(pose(b, node, frame), within))
}

/// Whether a node has stayed where it was, or has only been carried along by an ancestor.
pub fn is_in_place(a: &Level, b: &Level, node: Id) -> bool {
    agreement(a, b, node, NEAR).any(|agrees| agrees)
}

/// Whether it is anywhere else in any respect: within its parent, within another ancestor or in the world.
pub fn may_have_moved(a: &Level, b: &Level, node: Id) -> bool {
    if a.parent(node) == b.parent(node) {
        agreement(a, b, node, SAME).next() == Some(false)
    } else {
        agreement(a, b, node, SAME).any(|agrees| !agrees)
    }
}

/// Each live object's references that draw nothing or name nothing, as user and target.
pub fn dangling(level: &Level) -> Vec<(Id, Id)> {
    let mut found = Vec::new();
    for (user, object) in level.all().filter(|(id, _)| level.is_live(*id)) {
        let assets = [field::MESH, field::PREFAB, field::BASE, field::TERRAIN].map(|field| object.id(&field));
        found.extend(
            assets.into_iter().flatten().filter(|it| !level.is_live(*it)).map(|target| (user, target)),
        );
        if let Some(target) = object.id(&"components.switch.target".into()) {
            let address = level.address_of(target).filter(|address| level.resolve(address).is_some());
            let prefab = address.map(|address| container(level, address.object));
            if prefab.is_none_or(|prefab| {
                prefab.is_some() && prefab != container(level, object.id(&field::INSTANCE).unwrap_or(user))
            }) {
                found.push((user, target));
            }
        }
    }
    found
}

/// Whether a node is an instance of a prefab that has nothing in it.
pub fn is_empty_instance(level: &Level, node: Id) -> bool {
    level.is_live(node)
        && level.prefab_of(node).is_some_and(|prefab| level.live_children(Some(prefab)).next().is_none())
}
