//! Colliders and triggers, as `KHR_physics_rigid_bodies` and `KHR_implicit_shapes` have them.
//!
//! Both extensions are [carried](crate::carried) like any other. An import then moves the `geometry` of a node's
//! collider or trigger into the node's own fields, if those can express it, and an export puts it back. All the
//! rest stays carried: motion, joints, other shapes, and the collider's **settings**, such as its material.

mod export;
mod import;

use glam::DAffine3;
use setdress_import::tolerance::same_numbers;
use setdress_model::{Id, Level, Object, Transform, Value, field};
use setdress_world::{Collider, Volume};

pub use self::export::export;
pub use self::import::import;
use crate::carried::{Path, Targets, member, with_member};

pub const EXTENSION: &str = "KHR_physics_rigid_bodies";

/// A shape is centred on its node, so a collider with an offset is on a child of this name.
const OFFSET_NODE: &str = "Collider (offset)";
/// The name of a node in no scene that only holds a collider's mesh, and of a mesh that joins several.
const COLLISION_MESH: &str = "Collider (mesh)";

const ROLES: [&str; 2] = ["collider", "trigger"];

fn role(collider: &Collider) -> &'static str {
    ROLES[usize::from(collider.is_trigger)]
}

/// A part of what a node carries, with the targets of its placeholders.
#[derive(Clone)]
struct Piece {
    json: Value,
    targets: Targets,
}

impl Piece {
    /// All that the node carries.
    fn of(node: &Object) -> Self {
        Self { json: node.value(&field::GLTF), targets: Targets::of(node) }
    }

    fn new(json: Value) -> Self {
        Self { json, targets: Targets::default() }
    }

    /// Removes what is at the end of these keys, and gives it.
    fn take(&mut self, keys: &[&str]) -> Option<Self> {
        let (mut taken, pointer) = (Self::new(member(&self.json, keys)?.clone()), Path::pointer_of(keys));
        taken.targets.add_moved(&self.targets, &pointer, "");
        for rest in taken.targets.0.keys() {
            self.targets.0.remove(&format!("{pointer}{rest}"));
        }
        self.json = with_member(&self.json, keys, Value::Null);
        Some(taken)
    }

    fn put(&mut self, keys: &[&str], piece: Self) {
        self.take(keys);
        self.targets.add_moved(&piece.targets, "", &Path::pointer_of(keys));
        self.json = with_member(&self.json, keys, piece.json);
    }

    /// The node, carrying this in place of what it did.
    fn carried_by(self, node: &Object) -> Object {
        self.targets.put_in(node, self.json)
    }
}

/// The node with its carried settings under the role that its collider has now, or without them if it has none.
pub fn with_current_settings(node: &Object) -> Object {
    if node.get(&field::GLTF).is_none_or(|json| member(&json, &["extensions", EXTENSION]).is_none()) {
        return node.clone();
    }
    const VOLUME: [&str; 3] = ["geometry", "shape", "nodes"];
    let (mut carried, current) = (Piece::of(node), Collider::of(node).as_ref().map(role));
    let mut settings = None;
    for role in ROLES {
        let keys = ["extensions", EXTENSION, role];
        let has_volume =
            member(&carried.json, &keys).is_some_and(|it| VOLUME.iter().any(|key| it.get(key).is_some()));
        if !has_volume || current == Some(role) {
            settings = settings.or(carried.take(&keys));
        }
    }
    if let Some((role, mut settings)) = current.zip(settings) {
        for key in VOLUME.into_iter().chain((role == "trigger").then_some("physicsMaterial")) {
            settings.take(&[key]);
        }
        carried.put(&["extensions", EXTENSION, role], settings);
    }
    carried.carried_by(node)
}

/// Whether a file would show the colliders of two versions of a node alike. `level` has the first.
pub fn same_collider(level: &Level, old: &Object, new: &Object) -> bool {
    let shown = |node: &Object| {
        let Collider { volume, center, is_trigger } = Collider::of(node)?;
        let measures: Value = match volume {
            Volume::Box { size } => size.into(),
            Volume::Sphere { radius } => radius.into(),
            Volume::Capsule { radius, height } => [radius, height].into(),
            Volume::Triangles { mesh, is_convex } => {
                let is_dead = |id: Id| mesh == old.id(&field::COLLIDER_MESH) && !level.is_live(id);
                let mesh = mesh.filter(|id| !is_dead(*id) && mesh != node.id(&field::MESH));
                Value::list([Value::from(mesh), is_convex.into()])
            }
        };
        Some(Value::list([measures, center.into(), is_trigger.into()]))
    };
    same_numbers(&shown(old).into(), &shown(new).into())
}

/// Each mesh that is drawn below a node, with its place in the node's space. Scatter does not count.
fn drawn_below(level: &Level, node: Id) -> impl Iterator<Item = (Id, DAffine3)> {
    let children =
        |parent, matrix| level.children(Some(parent)).into_iter().map(move |child| (child, matrix));
    let mut pending: Vec<_> = children(node, DAffine3::IDENTITY).collect();
    std::iter::from_fn(move || {
        while let Some((id, above)) = pending.pop() {
            let object = level.own_fields(id);
            if object.flag(&field::VISIBLE) && !object.has(&field::INSTANCES) {
                let matrix = above * Transform::of(&object).matrix();
                pending.extend(children(id, matrix));
                if let Some(mesh) = object.id(&field::MESH).filter(|mesh| level.is_live(*mesh)) {
                    return Some((mesh, matrix));
                }
            }
        }
        None
    })
}
