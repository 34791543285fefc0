//! One subtree or asset as a level of its own, for a pack that a game loads on demand.

use foldhash::HashSet;
use setdress_model::{Home, Id, Kind, Level, Object, field};

use crate::assets::{Asset, MaterialUse};
use crate::{Cause, CookError};

/// A level whose main scene shows only `id`, and the asset to ship although no node needs it.
pub(crate) fn select(level: &Level, id: Id) -> Result<(Level, Option<Asset>), CookError> {
    let refusal = || CookError::new(level, id, Cause::NotSelectable);
    let kind = level.get(id).and_then(Object::kind).ok_or_else(refusal)?;
    let named = |kind: Kind| Object::default().with(field::KIND, kind).with(field::NAME, level.name(id));
    let mut added = Vec::new();
    let mut shown = HashSet::default();
    let mut wanted = None;
    match kind {
        // A subtree keeps its place in the world: its ancestors stay, as empty nodes.
        Kind::Node | Kind::Scene | Kind::Prefab => {
            shown.extend(level.descendants(id).into_iter().chain([id]));
            let mut above: Vec<Id> = level.ancestors(id).collect();
            if kind != Kind::Node {
                above.push(id);
            }
            added.extend(above.into_iter().filter_map(|id| Some((id, empty_node(level.object(id)?)))));
        }
        Kind::Mesh => added.push((id.derive("node"), named(Kind::Node).with(field::MESH, id))),
        Kind::Material => wanted = Some(id),
        // Only a material says how an image is to be cooked.
        Kind::Texture => {
            added.push((id.derive("material"), named(Kind::Material).with(field::BASE_COLOR_TEXTURE, id)));
            wanted = Some(id.derive("material"));
        }
        _ => return Err(refusal()),
    }
    let parts = shown.iter().flat_map(|id| level.parts(*id));
    let sources: HashSet<Id> =
        shown.iter().copied().chain(parts.flat_map(|part| part.part.last().copied())).collect();
    let replaced: HashSet<Id> = added.iter().map(|(id, _)| *id).collect();
    let in_other_prefab = |id| {
        matches!(level.home(id), Home::In(home)
            if level.kind(home) == Some(Kind::Prefab) && !replaced.contains(&home))
    };
    let keeps = |(id, object): &(Id, &Object)| match object.kind() {
        _ if replaced.contains(id) || !level.is_live(*id) => false,
        Some(Kind::Node) => shown.contains(id) || in_other_prefab(*id),
        Some(Kind::Animation) => object.references().any(|node| sources.contains(&node)),
        Some(Kind::Scatter) => level.parent(*id).is_some(),
        _ => true,
    };
    let kept = level.all().filter(keeps).map(|(id, object)| (id, object.clone()));
    Ok((kept.chain(added).collect(), wanted.map(|id| Asset::Material(MaterialUse::plain(id)))))
}

/// Only the object's name and place.
fn empty_node(object: &Object) -> Object {
    let kept = [field::NAME, field::PARENT, field::ORDER, field::TRANSLATION, field::ROTATION, field::SCALE];
    object.fields().filter(|(name, _)| kept.contains(name)).collect::<Object>().with(field::KIND, Kind::Node)
}
