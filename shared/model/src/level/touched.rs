//! Which resolved objects a change reaches.

use foldhash::{HashMap, HashSet};

use super::{Address, Home, Level, MAX_PREFAB_DEPTH};
use crate::{Delta, Id, Kind, field};

impl Level {
    /// The objects and parts that may resolve differently, or no longer, since `deltas` were applied.
    /// They come with their resolved ids, in order of id.
    ///
    /// The level ends as it began. It is borrowed mutably to look at the state before, where what has
    /// since been removed can still be listed.
    pub fn touched(&mut self, deltas: &[Delta]) -> Vec<(Id, Address)> {
        let reshapes = |delta: &Delta| {
            if delta.creates() {
                // Its children may have come first, and been roots until now.
                return self.indexes().children.to(delta.id).next().is_some();
            }
            let shows_elsewhere = || {
                !self.stands_alone(delta.id)
                    || self.own(delta.id, &field::PREFAB).is_some()
                    || self.ancestors(delta.id).any(|above| self.kind(above) != Some(Kind::Node))
            };
            [field::KIND, field::PARENT, field::PREFAB].iter().any(|it| delta.touches(it))
                || delta.touches(&field::DELETED) && shows_elsewhere()
        };
        let mut found = HashMap::default();
        let mut rehomed = Vec::new();
        if deltas.iter().any(reshapes) {
            rehomed = self.unapply(deltas);
            self.collect(deltas, &rehomed, &mut found);
            self.apply(deltas);
        }
        self.collect(deltas, &rehomed, &mut found);
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable_by_key(|(id, _)| *id);
        found
    }

    fn collect(&self, deltas: &[Delta], rehomed: &[Id], found: &mut HashMap<Id, Address>) {
        let whole = |delta: &Delta| delta.touches(&field::KIND) || delta.touches(&field::PREFAB);
        let mut pending: Vec<(Id, bool)> = deltas
            .iter()
            .map(|delta| (delta.id, whole(delta)))
            .chain(rehomed.iter().map(|id| (*id, true)))
            .collect();
        // A reference between two nodes or parts of a prefab names a part only while both are in it.
        let in_prefab = |user: &Id| matches!(self.home(*user), Home::In(_));
        let made = deltas.iter().filter(|delta| delta.touches(&field::KIND)).map(|delta| delta.id);
        let targets =
            rehomed.iter().flat_map(|id| self.users_by(*id, field::INSTANCE).chain([*id])).chain(made);
        pending.extend(targets.flat_map(|id| self.users(id)).filter(in_prefab).map(|user| (user, false)));
        let mut heirs = HashSet::default();
        while let Some((id, with_parts)) = pending.pop() {
            self.spread(self.address_of(id).unwrap_or_else(|| id.into()), found);
            match self.kind(id) {
                Some(Kind::Node) if with_parts => {
                    self.parts(id).into_iter().for_each(|part| self.spread(part, found))
                }
                Some(Kind::Material | Kind::ComponentType) => {
                    let bases = self.users_by(id, field::BASE).chain(self.users_by(id, field::EXTENDS));
                    pending.extend(bases.filter(|heir| heirs.insert(*heir)).map(|heir| (heir, false)));
                }
                _ => {}
            }
        }
    }

    /// Whether what is at `address` is live, and in the main scene.
    pub fn is_in_scene(&self, address: &Address) -> bool {
        self.home(address.object) == Home::Level && self.resolve(address).is_some()
    }

    /// Notes `address`, and where it appears in the instances of the prefab that it is in.
    pub(super) fn spread(&self, address: Address, found: &mut HashMap<Id, Address>) {
        if let Home::In(prefab) = self.home(address.object)
            && address.part.len() < MAX_PREFAB_DEPTH
        {
            for instance in self.users_by(prefab, field::PREFAB).filter(|it| !address.part.contains(it)) {
                self.spread(address.inside(instance), found);
            }
        }
        // Once its override is gone, only the earlier state knows that an id was a part's.
        if !address.part.is_empty() || !found.contains_key(&address.id()) {
            found.insert(address.id(), address);
        }
    }
}
