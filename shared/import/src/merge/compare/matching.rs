//! Which object of a file is which object of its base.
//!
//! Stamps decide where there are any. Names alone are no identity: levels are full of namesakes, and
//! Blender renames them. So nodes are paired parent by parent, by name and transform together, and
//! assets through the nodes that use them. What stays ambiguous stays unpaired.

mod contents;
mod subtrees;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use setdress_model::{Id, Kind, Level, Object, Transform, field};

use super::instances::Parts;
use super::outline::Outlines;
use crate::Imported;
use crate::merge::kinds::{standalone_assets, used_assets};
use crate::tolerance::{position_tolerance, same_pose, same_position, same_transform, stem};

/// How many nodes at one position are tried, which keeps a pile of them from taking quadratic time.
const MAX_TRIES: usize = 256;

pub struct Matcher<'a> {
    file: &'a Level,
    stamps: &'a HashMap<Id, Id>,
    base: &'a Level,
    parts: &'a Parts,
    /// Of the file and of the base.
    outlines: [Outlines<'a>; 2],
    /// The outlines of the base's instances.
    instance_outlines: HashSet<u64>,
    /// From the file's ids to the base's.
    pub pairs: HashMap<Id, Id>,
    taken: HashSet<Id>,
    /// Pairs whose children are yet to be paired.
    pending: Vec<(Option<Id>, Option<Id>)>,
    /// Whether to pair only what is plainly the same.
    is_strict: bool,
}

/// The unpaired objects of the file and of the base, among which pairs are sought.
type Unpaired = [Vec<Id>; 2];

impl<'a> Matcher<'a> {
    fn new(file: &'a Imported, base: &'a Level, parts: &'a Parts) -> Self {
        Self {
            file: &file.level,
            stamps: &file.stamps,
            base,
            parts,
            outlines: [&file.level, base].map(Outlines::new),
            instance_outlines: HashSet::default(),
            pairs: HashMap::default(),
            taken: HashSet::default(),
            pending: Vec::new(),
            is_strict: false,
        }
    }

    pub fn run(file: &'a Imported, base: &'a Level, parts: &'a Parts) -> Self {
        let mut matcher = Self::new(file, base, parts);
        let instances: HashSet<Id> = parts.values().map(|part| part.object).collect();
        matcher.instance_outlines =
            instances.into_iter().filter_map(|id| matcher.outlines[1].of(id)).collect();
        matcher.pairs.insert(Id::LEVEL, Id::LEVEL);
        matcher.pending.push((None, None));
        matcher.pair_all();
        matcher
    }

    /// The pairs below a node of the file and one of the base.
    pub fn below(file: &'a Imported, base: &'a Level, parts: &'a Parts, new: Id, old: Id) -> HashMap<Id, Id> {
        let mut matcher = Self::new(file, base, parts);
        let names = base.descendants(old).into_iter().map(|id| stem(base.name(id)));
        matcher.pending.push((Some(new), Some(old)));
        let names = names.collect();
        matcher.descend(&names);
        matcher.within_instance(new, old);
        matcher.descend(&names);
        matcher.pairs
    }

    pub fn is_complete(&self) -> bool {
        self.file.all().all(|(id, _)| self.pairs.contains_key(&id))
    }

    /// Pairs what is left of the file with objects of `level` that the base lacks.
    pub fn widen(&mut self, level: &'a Level) {
        self.is_strict = self.base.all().any(|(id, _)| id != Id::LEVEL);
        self.taken.extend(self.base.all().map(|(id, _)| id));
        (self.base, self.outlines[1]) = (level, Outlines::new(level));
        let unpaired = self.file.all().filter(|(id, _)| !self.pairs.contains_key(id));
        let parents = unpaired.filter_map(|(id, _)| self.file.parent(id));
        let parents: BTreeSet<_> =
            parents.filter_map(|parent| Some((Some(parent), Some(*self.pairs.get(&parent)?)))).collect();
        self.pending = parents.into_iter().chain([(None, None)]).collect();
        self.pair_all();
    }

    fn pair_all(&mut self) {
        self.by_stamp();
        let mut scenes = self.unpaired(Kind::Scene);
        self.by_unique(&mut scenes, |level, id| Some(stem(level.name(id))));
        self.by_unique(&mut self.unpaired(Kind::ComponentType), full_name);
        let renumbered = self.renumbered_stems();
        self.descend(&renumbered);
        if !self.is_strict {
            // What is left under its old name has a new parent.
            let sides = &mut self.loose_nodes(false);
            self.by_unique(sides, full_name);
            self.drop_duplicates(sides);
            self.by_unique(sides, |level, id| Some((stem(full_name(level, id)?), signature(level, id))));
            self.descend(&renumbered);
            self.by_outline();
            self.descend(&renumbered);
            self.within_instances();
            self.descend(&renumbered);
            self.by_parts();
            self.descend(&renumbered);
        }
        for kind in used_assets().chain(standalone_assets()) {
            self.assets(kind);
        }
    }

    /// The names whose counters may have shifted: the base has namesakes, or the file has a new counter.
    fn renumbered_stems(&self) -> HashSet<&'a str> {
        let names = |level: &'a Level| {
            let nodes =
                level.all().filter(|(id, object)| object.kind() == Some(Kind::Node) && level.is_live(*id));
            nodes.map(|(_, node)| node.name())
        };
        let mut known = HashSet::default();
        let mut stems: HashSet<_> = names(self.base).filter(|name| !known.insert(*name)).map(stem).collect();
        stems.extend(names(self.file).filter(|name| !known.contains(name)).map(stem));
        stems
    }

    /// Leaves out the file's nodes whose stamp is paired already: they are duplicates, not moved nodes. Those with a
    /// part's stamp stay in, since they are matched through their instance.
    fn drop_duplicates(&self, [new, _]: &mut Unpaired) {
        new.retain(|id| {
            self.stamps.get(id).is_none_or(|it| !self.taken.contains(it) || self.parts.contains_key(it))
        });
    }

    fn pair(&mut self, new: Id, old: Id) {
        if self.are_other_instances(new, old) {
            return;
        }
        self.pairs.insert(new, old);
        self.taken.insert(old);
        if self.file.live_children(Some(new)).next().is_some() {
            self.pending.push((Some(new), Some(old)));
        }
    }

    fn pair_in_order(&mut self, new: &[Id], old: &[Id]) {
        for (new, old) in new.iter().zip(old) {
            self.pair(*new, *old);
        }
    }

    fn drop_paired(&self, [new, old]: &mut Unpaired) {
        new.retain(|id| !self.pairs.contains_key(id));
        old.retain(|id| !self.taken.contains(id));
    }

    fn unpaired(&self, kind: Kind) -> Unpaired {
        let live = |level: &Level| level.ids_of_kind(kind).filter(|id| level.is_live(*id)).collect();
        let mut sides = [live(self.file), live(self.base)];
        self.drop_paired(&mut sides);
        for (ids, level) in sides.iter_mut().zip([self.file, self.base]) {
            ids.sort_by_cached_key(|id| (level.order(*id), *id));
        }
        sides
    }

    /// Of several duplicates with one stamp, the original is the one that is most like the base's.
    fn by_stamp(&mut self) {
        let mut claims = BTreeMap::<Id, Vec<Id>>::new();
        for (new, old) in self.stamps {
            let are_free = !self.pairs.contains_key(new) && !self.taken.contains(old);
            if are_free && self.base.is_live(*old) && self.base.kind(*old) == self.file.kind(*new) {
                claims.entry(*old).or_default().push(*new);
            }
        }
        let (file, base) = (self.file, self.base);
        let mut claims: Vec<_> = claims.into_iter().collect();
        // A part goes with its parent, so that is settled first.
        claims.sort_by_cached_key(|(old, _)| self.parts.get(old).map(|_| base.ancestors(*old).count()));
        for (old, claimants) in claims {
            let similarity = |&new: &Id| {
                let is_in_its_instance = self.parts.contains_key(&old)
                    && file.parent(new).and_then(|it| self.pairs.get(&it).copied()) == base.parent(old);
                let same_name = file.name(new) == base.name(old);
                let is_unmoved = file.get(new).zip(base.get(old)).is_some_and(|(a, b)| same_transform(a, b));
                let same_parent =
                    file.parent(new).map(|id| file.name(id)) == base.parent(old).map(|id| base.name(id));
                (
                    is_in_its_instance,
                    same_name,
                    is_unmoved,
                    same_parent,
                    Reverse(file.name(new)),
                    Reverse(new),
                )
            };
            if let Some(original) = claimants.into_iter().max_by(|a, b| similarity(a).cmp(&similarity(b))) {
                self.pair(original, old);
            }
        }
    }

    fn descend(&mut self, renumbered: &HashSet<&str>) {
        while let Some((new, old)) = self.pending.pop() {
            if new.is_some() && self.file.live_children(new).all(|child| self.pairs.contains_key(&child)) {
                continue;
            }
            let sides = &mut [children(self.file, new), children(self.base, old)];
            let are_only_children = sides.iter().all(|ids| ids.len() == 1);
            self.drop_paired(sides);
            if !self.is_strict {
                self.by_unique(sides, |level, id| {
                    full_name(level, id).filter(|name| !renumbered.contains(stem(name)))
                });
            }
            self.by_transform(sides, |level, id| (level.name(id), signature(level, id)));
            self.by_transform(sides, |level, id| (stem(level.name(id)), signature(level, id)));
            self.by_transform(sides, |level, id| stem(level.name(id)));
            if !self.is_strict {
                self.changed_siblings(sides, are_only_children);
            }
        }
    }

    /// Pairs the nodes that were moved, then those that were renamed, then those that were given a name.
    fn changed_siblings(&mut self, sides: &mut Unpaired, are_only_children: bool) {
        self.by_unique(sides, full_name);
        self.drop_duplicates(sides);
        self.by_unique(sides, |level, id| Some((stem(level.name(id)), signature(level, id))));
        for namesakes in self.group(sides, |level, id| Some((stem(level.name(id)), signature(level, id)))) {
            self.by_nearness(namesakes);
        }
        self.drop_paired(sides);
        self.by_unique(sides, |level, id| full_name(level, id).map(stem));

        self.by_transform(sides, signature);
        if are_only_children {
            self.by_transform(sides, |level, id| signature(level, id).1);
            self.by_unique(sides, |level, id| signature(level, id).0);
        }

        // A part that was both renamed and moved still has its mesh.
        let parts = sides[1].iter().copied().filter(|id| self.parts.contains_key(id)).collect();
        self.by_unique(&mut [sides[0].clone(), parts], |level, id| signature(level, id).0);
        self.drop_paired(sides);

        sides[1].retain(|id| self.base.name(*id).is_empty());
        let shape = |level, id| (signature(level, id).0.is_some(), signature(level, id).1);
        self.by_transform(sides, shape);
        self.by_unique(sides, |level, id| Some(shape(level, id)));
        self.by_transform(sides, |_, _| ());
    }

    /// Pairs namesakes that were only moved or only turned. If all were shifted alike, they pair in their order.
    /// Otherwise each pairs with one that is much nearer than any other.
    fn by_nearness(&mut self, [mut new, old]: Unpaired) {
        // Blender numbers namesakes in their order, and then sorts the names as text.
        new.sort_by_key(|id| (self.file.name(*id).len(), self.file.name(*id)));
        let place = |level: &Level, id: &Id| Transform::of(&level.own_fields(*id)).matrix();
        let new_matrices: Vec<_> = new.iter().map(|id| place(self.file, id)).collect();
        let old_matrices: Vec<_> = old.iter().map(|id| place(self.base, id)).collect();
        let distance = |new: usize, old: usize| {
            let (new, old) = (&new_matrices[new], &old_matrices[old]);
            (same_pose(old, new) || same_position(old, new))
                .then(|| old.translation.distance(new.translation))
        };
        let shift = |index: usize| new_matrices[index].translation - old_matrices[index].translation;
        let is_shifted = |index: usize| {
            distance(index, index).is_some()
                && shift(index).distance(shift(0)) < position_tolerance(shift(0).length()) * 10.0
        };
        if new.len() == old.len() && (0..new.len()).all(is_shifted) {
            return self.pair_in_order(&new, &old);
        } else if new.len().max(old.len()) > MAX_TRIES {
            return;
        }
        let clear_nearest = |distances: Vec<Option<f64>>| {
            let mut near: Vec<_> =
                distances.into_iter().enumerate().filter_map(|(index, it)| Some((it?, index))).collect();
            near.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (least, index) = *near.first()?;
            near.get(1).is_none_or(|(next, _)| *next > 2.0 * least).then_some(index)
        };
        for index in 0..new.len() {
            if let Some(found) = clear_nearest((0..old.len()).map(|old| distance(index, old)).collect())
                && clear_nearest((0..new.len()).map(|new| distance(new, found)).collect()) == Some(index)
            {
                self.pair(new[index], old[found]);
            }
        }
    }

    fn group<K: Hash + Eq>(
        &self,
        sides: &Unpaired,
        key: impl Fn(&'a Level, Id) -> Option<K>,
    ) -> Vec<Unpaired> {
        let (mut groups, mut positions) = (Vec::<Unpaired>::new(), HashMap::default());
        if sides.iter().all(|ids| !ids.is_empty()) {
            for (side, level) in [self.file, self.base].into_iter().enumerate() {
                for (id, key) in sides[side].iter().filter_map(|id| Some((*id, key(level, *id)?))) {
                    let position = *positions.entry(key).or_insert(groups.len());
                    groups.resize_with(groups.len().max(position + 1), Unpaired::default);
                    groups[position][side].push(id);
                }
            }
        }
        groups
    }

    /// Pairs the objects whose key occurs once on each side.
    fn by_unique<K: Hash + Eq>(&mut self, sides: &mut Unpaired, key: impl Fn(&'a Level, Id) -> Option<K>) {
        for [new, old] in self.group(sides, key) {
            if let ([new], [old]) = (&new[..], &old[..]) {
                self.pair(*new, *old);
            }
        }
        self.drop_paired(sides);
    }

    /// Pairs the nodes that have the same key and transform, in their order.
    fn by_transform<K: Hash + Eq>(&mut self, sides: &mut Unpaired, key: impl Fn(&'a Level, Id) -> K) {
        // Positions fall into cells along one slanted line, which sets apart the points of any grid.
        let cells = |node: &Object| {
            let position = glam::Vec3::from(Transform::of(node).translation).as_dvec3();
            let distance = position.dot(glam::DVec3::new(0.31, 0.17 * std::f64::consts::PI, 0.15));
            let margin = position_tolerance(position.length());
            [distance - margin, distance, distance + margin].map(|distance| (distance * 1e3).floor() as i64)
        };
        let (file, base) = (self.file, self.base);
        for [new, old] in self.group(sides, |level, id| Some(key(level, id))) {
            let old: Vec<_> = old.into_iter().filter_map(|id| Some((id, base.get(id)?))).collect();
            let mut free: BTreeSet<_> =
                old.iter().enumerate().map(|(position, (_, node))| (cells(node)[1], position)).collect();
            for (id, node) in new.into_iter().filter_map(|id| Some((id, file.get(id)?))) {
                let [low, _, high] = cells(node);
                let mut near = free.range((low, 0)..=(high, usize::MAX)).take(MAX_TRIES);
                if let Some(&found) = near.find(|(_, position)| same_transform(old[*position].1, node)) {
                    free.remove(&found);
                    self.pair(id, old[found.1].0);
                }
            }
        }
        self.drop_paired(sides);
    }

    fn assets(&mut self, kind: Kind) {
        let sides = &mut self.unpaired(kind);
        if !self.is_strict {
            let stems: HashSet<_> = sides[1].iter().map(|id| stem(self.base.name(*id))).collect();
            // Among namesakes, a name with a counter may now be another's.
            if stems.len() == sides[1].len() {
                self.by_unique(sides, full_name);
            }
        }
        self.by_users(sides);
        if !self.is_strict {
            self.by_unique(sides, full_name);
            self.by_content(sides);
            self.by_unique(sides, |level, id| full_name(level, id).map(stem));
        }
        if kind == Kind::Animation && !self.is_strict {
            sides[1].retain(|id| self.base.name(*id).is_empty());
            self.pair_in_order(&sides[0], &sides[1]);
        }
    }

    /// Pairs the assets that paired objects have in the same field, the most often seen first.
    fn by_users(&mut self, sides: &mut Unpaired) {
        let free: HashSet<Id> = sides[1].iter().copied().collect();
        if free.is_empty() {
            return;
        }
        let mut votes = BTreeMap::<(Id, Id), usize>::new();
        for &new in &sides[0] {
            for user in self.file.users(new) {
                let old_user = self.pairs.get(&user).and_then(|old| self.base.get(*old));
                let (Some(user), Some(old_user)) = (self.file.get(user), old_user) else { continue };
                for (field, _) in user.fields().filter(|(_, value)| value.as_id() == Some(new)) {
                    if let Some(old) = old_user.id(&field).filter(|old| free.contains(old)) {
                        *votes.entry((new, old)).or_default() += 1;
                    }
                }
            }
        }
        let mut votes: Vec<_> = votes.into_iter().collect();
        votes.sort_by_key(|((new, old), count)| {
            Reverse((stem(self.file.name(*new)) == stem(self.base.name(*old)), *count))
        });
        for ((new, old), _) in votes {
            if !self.pairs.contains_key(&new) && !self.taken.contains(&old) {
                self.pair(new, old);
            }
        }
        self.drop_paired(sides);
    }
}

/// The roots of all scenes count as siblings, since Blender gathers them in one.
pub fn children(level: &Level, parent: Option<Id>) -> Vec<Id> {
    if parent.is_some() {
        return level.children(parent);
    }
    let scenes = level.of_kind(Kind::Scene).into_iter().map(|(id, _)| Some(id));
    let mut roots: Vec<_> = scenes.chain([None]).flat_map(|scene| level.live_children(scene)).collect();
    roots.sort_by_cached_key(|id| (level.order(*id), *id));
    roots
}

fn full_name(level: &Level, id: Id) -> Option<&str> {
    Some(level.name(id)).filter(|name| !name.is_empty())
}

/// What tells a node from its namesakes: its mesh's name and how many children it has.
fn signature(level: &Level, id: Id) -> (Option<&str>, usize) {
    let mesh = level.object(id).and_then(|node| node.id(&field::MESH));
    (mesh.map(|mesh| stem(level.name(mesh))), level.live_children(Some(id)).count())
}
