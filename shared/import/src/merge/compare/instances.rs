//! A file has no prefabs: an instance is a node with its parts below it. This finds the instances that its author
//! has duplicated, and the parts that they have taken out of one.

use foldhash::{HashMap, HashSet};
use setdress_model::{Address, Delta, Id, Kind, Level, Value, field};

use super::matching::{Matcher, children};
use super::outline::Outlines;
use crate::Imported;
use crate::tolerance::stem;

/// The address of each node that is a part of an instance.
pub type Parts = HashMap<Id, Address>;

/// An instance that the file's author has made from another.
pub struct Duplicate {
    pub id: Id,
    pub name: String,
    /// From the original and each of its parts to the duplicate's.
    pub ids: HashMap<Id, Id>,
}

/// Adds to `base` each duplicate as it was made, and pairs the file's nodes with it. What the author did to it
/// afterwards is then an edit like any other.
pub fn add_duplicates(
    file: &Imported,
    base: &mut Level,
    parts: &mut Parts,
    pairs: &mut HashMap<Id, Id>,
    free_id: impl Fn(Id, &Level) -> Id,
) -> Vec<Duplicate> {
    let (mut duplicates, mut added, mut new_parts) = (Vec::new(), Vec::new(), Vec::new());
    let originals = Originals::new(file, base, parts);
    let roots = if originals.instances.is_empty() { Vec::new() } else { children(&file.level, None) };
    for node in roots.into_iter().flat_map(|root| [root].into_iter().chain(file.level.descendants(root))) {
        let Some(original) = (!pairs.contains_key(&node)).then(|| originals.of(node)).flatten() else {
            continue;
        };
        let is_its_part = |id: &Id| parts.get(id).is_some_and(|part| part.object == original);
        let mut below = Matcher::below(file, base, parts, node, original);
        below.retain(|new, old| !pairs.contains_key(new) && is_its_part(old));
        if below.is_empty() {
            continue;
        }
        let id = free_id(node, base);
        let mut ids = HashMap::from_iter([(original, id)]);
        for part in base.descendants(original).into_iter().filter(is_its_part) {
            let address = Address { object: id, ..parts[&part].clone() };
            ids.insert(part, address.id());
            new_parts.push((address.id(), address));
        }
        // A skin that joins the original's parts is copied with them.
        let skins = ids.keys().filter_map(|old| base.object(*old)?.id(&field::SKIN));
        let is_own =
            |skin: &Id| base.object(*skin).is_some_and(|it| it.references().any(|it| is_its_part(&it)));
        let skins: Vec<Id> = skins.filter(is_own).collect();
        ids.extend(skins.into_iter().map(|skin| (skin, id.derive(skin))));
        pairs.extend(below.into_iter().chain([(node, original)]).map(|(new, old)| (new, ids[&old])));
        let copy = |old: Id| Some(base.object(old)?.map_ids(|it| ids.get(&it).copied().unwrap_or(it)));
        added.extend(ids.iter().filter_map(|(old, new)| Some(Delta::creating(*new, copy(*old)?))));
        duplicates.push(Duplicate { id, name: file.level.name(node).to_owned(), ids });
    }
    base.apply(&added);
    parts.extend(new_parts);
    duplicates
}

/// The base's instances, by what a duplicate keeps of them.
struct Originals<'a> {
    file: &'a Imported,
    base: &'a Level,
    outlines: Outlines<'a>,
    instances: HashSet<Id>,
    /// By name, by outline, and by both.
    known: HashMap<(Option<&'a str>, Option<u64>), Id>,
    /// The names of the nodes that are not instances.
    others: HashSet<&'a str>,
}

impl<'a> Originals<'a> {
    fn new(file: &'a Imported, base: &'a Level, parts: &Parts) -> Self {
        let instances: HashSet<Id> =
            parts.values().map(|it| it.object).filter(|id| base.is_live(*id)).collect();
        // Of several that fit, the one with the least of its own passes on the least by mistake.
        let mut plainest_last: Vec<Id> = instances.iter().copied().collect();
        plainest_last.sort_by_cached_key(|id| {
            let own = base.object(*id).map(|it| it.only(&[field::COMPONENTS, field::EXTRAS]).bytes().len());
            std::cmp::Reverse((own, *id))
        });
        let (outlines, mut known) = (Outlines::new(base), HashMap::default());
        for id in plainest_last {
            let (name, outline) = (Some(stem(base.name(id))), outlines.of(id));
            known.extend([(name, outline), (name, None), (None, outline)].map(|key| (key, id)));
        }
        let nodes = base.ids_of_kind(Kind::Node).take(if instances.is_empty() { 0 } else { usize::MAX });
        let others = nodes.filter(|id| !instances.contains(id)).map(|id| stem(base.name(id))).collect();
        Self { file, base, outlines: Outlines::new(&file.level), instances, known, others }
    }

    fn of(&self, node: Id) -> Option<Id> {
        if let Some(stamp) = self.file.stamps.get(&node).filter(|stamp| self.base.is_live(**stamp)) {
            return self.instances.get(stamp).copied();
        }
        let (name, outline) = (stem(self.file.level.name(node)), self.outlines.of(node)?);
        if let Some(original) = self.known.get(&(Some(name), Some(outline))) {
            return Some(*original);
        } else if self.others.contains(name) {
            return None;
        }
        self.known.get(&(None, Some(outline))).or(self.known.get(&(Some(name), None))).copied()
    }
}

/// Takes out of `file` the channels that drive a duplicate's parts, which its prefab's animations do already.
pub fn drop_duplicated_channels(file: &mut Level, duplicates: &[Duplicate]) {
    let parts = duplicates.iter().flat_map(|it| it.ids.values().filter(|id| **id != it.id));
    let parts: HashSet<Id> = parts.copied().collect();
    let mut deltas = Vec::new();
    for (id, animation) in file.of_kind(Kind::Animation) {
        let channels = animation.value(&field::CHANNELS);
        let channels = channels.as_list().unwrap_or_default();
        let is_kept = |channel: &&Value| !channel.ids().iter().any(|node| parts.contains(node));
        let kept: Vec<Value> = channels.iter().filter(is_kept).cloned().collect();
        if kept.len() < channels.len() {
            let rest = (!kept.is_empty()).then(|| animation.with(field::CHANNELS, Value::list(kept)));
            deltas.extend(Delta::between(id, animation, &rest.unwrap_or_default()));
        }
    }
    file.apply(&deltas);
}

/// The parts that `edited` has given another parent, and the parts below those. No instance can have that.
pub fn taken_out(base: &Level, edited: &Level, parts: &Parts) -> HashSet<Id> {
    let is_moved =
        |id: &Id| base.is_live(*id) && edited.is_live(*id) && base.parent(*id) != edited.parent(*id);
    let mut pending: Vec<Id> = parts.keys().copied().filter(is_moved).collect();
    let mut found = HashSet::default();
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(edited.live_children(Some(id)).filter(|child| parts.contains_key(child)));
        }
    }
    found
}

/// A component names a node by its stamp, which a duplicate shares. Inside an instance that means the instance's
/// own part, and elsewhere the original. `renamed` is the file with `ids` applied.
pub fn mend_references(file: &Imported, renamed: &mut Level, ids: &HashMap<Id, Id>, parts: &Parts) {
    let shared: HashSet<Id> =
        file.stamps.iter().filter(|(id, stamp)| id != stamp).map(|(_, it)| *it).collect();
    if shared.is_empty() {
        return;
    }
    let instance = |id: Id| parts.get(&id).map_or(id, |part| part.object);
    let claims = file.stamps.iter().filter_map(|(id, stamp)| Some((*ids.get(id)?, *stamp)));
    let inside: HashMap<_, _> = claims.map(|(id, stamp)| ((instance(id), stamp), id)).collect();
    let mut deltas = Vec::new();
    for (id, node) in file.level.all().filter(|(_, node)| node.has(&field::COMPONENTS)) {
        let (id, components) = (ids[&id], node.only(&[field::COMPONENTS]));
        let renaming = |target: Id| ids.get(&target).copied().unwrap_or(target);
        let meant = |target: Id| match inside.get(&(instance(id), target)) {
            Some(own) => *own,
            None if shared.contains(&target) && renamed.is_live(target) => target,
            None => renaming(target),
        };
        deltas.extend(Delta::between(id, &components.map_ids(renaming), &components.map_ids(meant)));
    }
    renamed.apply(&deltas);
}
