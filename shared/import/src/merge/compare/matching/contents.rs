//! Pairing assets by what they hold. A file and its base have other ids, so a reference counts by where it leads.

use foldhash::HashMap;
use setdress_model::{Id, Kind, Level, Object, field};

use super::{Matcher, Sides};

/// A mesh leads to materials, and those to textures.
const DEPTH: usize = 2;

impl Matcher<'_> {
    /// Pairs the assets that are equal with all that they use, and then those that use assets of the same names.
    pub(super) fn by_content(&mut self, sides: &mut Sides) {
        for depth in [DEPTH, 0] {
            if sides.iter().any(Vec::is_empty) {
                return;
            }
            let partner = |id| self.pairs.get(&id).copied().unwrap_or(id);
            let (new, old) = (contents(self.file, depth, partner), contents(self.base, depth, |id| id));
            let key =
                |level: &Level, id| if std::ptr::eq(level, self.file) { new.get(&id) } else { old.get(&id) };
            for [new, old] in self.group(sides, key) {
                // Wholly equal ones can stand for each other.
                if new.len() == old.len() && (new.len() == 1 || depth == DEPTH) {
                    self.pair_in_order(&new, &old);
                }
            }
            self.drop_paired(sides);
        }
    }
}

/// A digest of each asset. It covers the names of the assets that it uses, and their content to `depth` steps away.
fn contents(level: &Level, depth: usize, node: impl Fn(Id) -> Id) -> HashMap<Id, Id> {
    let assets: Vec<_> = level.all().filter(|(_, it)| it.kind().is_some_and(Kind::is_asset)).collect();
    let mut digests: HashMap<Id, Id> = assets.iter().map(|(id, _)| (*id, Id::LEVEL)).collect();
    for _ in 0..=depth {
        let target = |id| digests.get(&id).map_or_else(|| node(id), |digest| digest.derive(level.name(id)));
        let digest = |asset: &Object| {
            Id::LEVEL.derive(asset.without(&[field::ORDER, field::NAME]).map_ids(target).bytes())
        };
        digests = assets.iter().map(|(id, asset)| (*id, digest(asset))).collect();
    }
    digests
}
