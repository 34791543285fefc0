//! Pairing assets by what they hold. A file and its base have other ids, so a reference counts by where it leads.

use foldhash::{HashMap, HashSet};
use setdress_model::{Id, Kind, Level, Object, field};

use super::{Matcher, Unpaired};

/// A mesh leads to materials, and those to textures.
const DEPTH: usize = 2;

impl Matcher<'_> {
    /// Pairs the assets that are equal with all that they use, and then those that use assets of the same names.
    pub(super) fn by_content(&mut self, sides: &mut Unpaired) {
        let textures = self.file.of_kind(Kind::Texture);
        let texture_names: HashSet<&str> = textures.iter().map(|(_, texture)| texture.name()).collect();
        for depth in [DEPTH, 0] {
            if sides.iter().any(Vec::is_empty) {
                return;
            }
            let partner = |id| self.pairs.get(&id).copied().unwrap_or(id);
            let new = contents(self.file, depth, &texture_names, partner);
            let old = contents(self.base, depth, &texture_names, |id| id);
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
///
/// An import names the textures that its file leaves unnamed, so only the file's own `texture_names` count.
fn contents(
    level: &Level,
    depth: usize,
    texture_names: &HashSet<&str>,
    node: impl Fn(Id) -> Id,
) -> HashMap<Id, Id> {
    let name = |id| match level.name(id) {
        name if level.kind(id) == Some(Kind::Texture) && !texture_names.contains(name) => "",
        name => name,
    };
    let assets: Vec<_> = level.all().filter(|(_, it)| it.kind().is_some_and(Kind::is_asset)).collect();
    let mut digests: HashMap<Id, Id> = assets.iter().map(|(id, _)| (*id, Id::LEVEL)).collect();
    for _ in 0..=depth {
        let target = |id| digests.get(&id).map_or_else(|| node(id), |digest| digest.derive(name(id)));
        let digest = |asset: &Object| {
            Id::LEVEL.derive(asset.without(&[field::ORDER, field::NAME]).map_ids(target).bytes())
        };
        digests = assets.iter().map(|(id, asset)| (*id, digest(asset))).collect();
    }
    digests
}
