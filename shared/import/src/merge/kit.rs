//! The textures and materials that the pieces of a kit have in common.
//!
//! Each piece's file has the kit's atlas and material once more. A piece that becomes a prefab uses the equal ones of
//! an earlier piece, so the records of both name the same objects.
//!
//! Sharing must not let one file change how another looks. So a file's change to a shared asset is made in place only
//! if all that share it come along with the same change. Otherwise the file gets an asset of its own.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use setdress_model::{BlobHash, Delta, Id, Kind, Level, Object, field};

use super::compare::FileChanges;
use super::compare::namesakes::{file_name, imports, is_default, split_key};
use super::record::{Record, with_ids};
use crate::identity::Salt;
use crate::{BlobSource, Merge, Placement};

/// The same for assets that look the same.
type Fingerprint = Id;

/// What one import knows beyond the file in hand.
#[derive(Default)]
pub struct Kit {
    /// The keys of the pieces' records that have each asset.
    owners: HashMap<Id, BTreeSet<String>>,
    by_fingerprint: HashMap<Fingerprint, BTreeSet<Id>>,
    /// The assets that the import's files have, by file name.
    incoming: HashMap<String, HashSet<Fingerprint>>,
    /// The sources of the pieces that their folder no longer has, or has only broken.
    pub absent: BTreeSet<String>,
    image_names: BTreeMap<BlobHash, String>,
    /// The last `order` that each kind of asset was given, so that not every file searches the level for it.
    pub(super) asset_orders: HashMap<Kind, String>,
}

/// What sharing has made of one file's assets.
#[derive(Default)]
pub(super) struct SharedAssets {
    /// Those that other files have too.
    pub borrowed: HashSet<Id>,
    /// The names of those that it shares no longer.
    pub split: Vec<String>,
    /// Whether it changes a shared one. Another piece may have made that write, but the record must follow.
    pub has_changed: bool,
}

impl Kit {
    /// `files` has the source and the objects of each file that is to be imported.
    pub fn new<'a>(
        level: &Level,
        blobs: &dyn BlobSource,
        files: impl Iterator<Item = (&'a str, &'a Level)>,
        image_names: BTreeMap<BlobHash, String>,
    ) -> Self {
        let mut kit = Self { image_names, ..Self::default() };
        for (source, file) in files {
            let assets = shareable(file).map(|id| fingerprint(file, id));
            kit.incoming.entry(file_name(source).to_owned()).or_default().extend(assets);
        }
        let is_prefab = |id: Id| level.get(id).and_then(Object::kind) == Some(Kind::Prefab);
        let is_piece = |head: Record| head.copies.iter().any(|copy| copy.container.is_some_and(is_prefab));
        for (key, hash) in imports(level) {
            if let Ok(blob) = blobs.fetch(hash)
                && Record::decode_head(&blob).is_some_and(is_piece)
                && let Ok(record) = Record::decode(&blob)
            {
                kit.add_piece(&key, &record.level);
            }
        }
        kit
    }

    fn add_piece(&mut self, key: &str, file: &Level) {
        for id in shareable(file) {
            self.owners.entry(id).or_default().insert(key.to_owned());
            self.by_fingerprint.entry(fingerprint(file, id)).or_default().insert(id);
        }
    }

    /// The textures of the pieces whose records have these keys.
    pub fn textures_of(&self, level: &Level, keys: &[String]) -> Vec<Id> {
        let is_theirs =
            |id: &Id| self.owners.get(id).is_some_and(|owners| keys.iter().any(|key| owners.contains(key)));
        level.ids_of_kind(Kind::Texture).filter(is_theirs).collect()
    }

    /// Names the unnamed textures that `file` adds to `base` after their images.
    pub fn name_textures(&self, file: &mut Level, base: &Level) {
        let name = |(id, texture): (Id, &Object)| {
            let name = self.image_names.get(&texture.get(&field::IMAGE)?.as_blob()?)?;
            let is_due = texture.name().is_empty() && base.object(id).is_none();
            Delta::between(id, texture, &texture.with(field::NAME, name.as_str())).filter(|_| is_due)
        };
        let names: Vec<_> = file.of_kind(Kind::Texture).into_iter().filter_map(name).collect();
        file.apply(&names);
    }

    /// Gives the assets of `changes.edited` the ids of the equal ones that it is to share, or new ones where it parts
    /// from the other pieces.
    pub(super) fn share(&mut self, merge: &Merge, salt: Salt, changes: &mut FileChanges) -> SharedAssets {
        let FileChanges { candidate, base, edited, .. } = changes;
        let mut sharing = SharedAssets::default();
        let (Some(key), None) = (&candidate.key, candidate.record.exported_from) else { return sharing };
        let mut is_piece = matches!(merge.placement, Placement::Prefab(_));
        for id in shareable(base) {
            is_piece |= self.owners.get_mut(&id).is_some_and(|owners| owners.remove(key));
        }
        if !is_piece {
            return sharing;
        }
        let is_shared =
            |id: &Id| merge.level.is_live(*id) && self.owners.get(id).is_some_and(|it| !it.is_empty());
        sharing.borrowed.extend(shareable(base).filter(is_shared));

        let mut ids = HashMap::<Id, Id>::default();
        for id in shareable(edited) {
            let new = fingerprint(edited, id);
            if base.object(id).is_some() {
                if !is_shared(&id) || fingerprint(base, id) == new {
                    continue;
                }
                sharing.has_changed = true;
                if fingerprint(merge.level, id) == new || self.do_all_bring(id, new) {
                    continue;
                }
                sharing.split.push(edited.title(id));
                let mut own = salt.derive(id);
                while merge.level.object(own).is_some() {
                    own = salt.derive(own);
                }
                ids.insert(id, own);
            }
            let asset = look(&edited.own_fields(id)).map_ids(|it| ids.get(&it).copied().unwrap_or(it));
            let is_equal = |other: &&Id| {
                merge.level.get(**other).is_some_and(|it| look(it) == asset)
                    && edited.object(**other).is_none()
                    && !sharing.borrowed.contains(*other)
            };
            let equal = self.by_fingerprint.get(&new).and_then(|all| all.iter().find(is_equal));
            if let Some(&equal) = equal.filter(|_| !is_placeholder(&asset)) {
                ids.insert(id, equal);
                sharing.borrowed.insert(equal);
            }
        }
        if !ids.is_empty() {
            *edited = with_ids(edited, |id| ids.get(&id).copied().unwrap_or(id));
        }
        self.add_piece(key, edited);
        sharing
    }

    /// Whether every piece that has the asset is being imported with this version of it. A few absent ones go along
    /// with the rest of their folder, or one broken file would double a kit's material.
    fn do_all_bring(&self, asset: Id, version: Fingerprint) -> bool {
        let sources = self.owners[&asset].iter().map(|key| split_key(key).0);
        let (absent, present): (Vec<_>, Vec<_>) = sources.partition(|source| self.absent.contains(*source));
        let brings =
            |source: &&str| self.incoming.get(file_name(source)).is_some_and(|it| it.contains(&version));
        absent.len() <= present.len() && present.iter().all(brings)
    }
}

/// Textures come first, since materials name them.
fn shareable(level: &Level) -> impl Iterator<Item = Id> {
    [Kind::Texture, Kind::Material].into_iter().flat_map(|kind| level.of_kind(kind)).map(|(id, _)| id)
}

/// Unrelated props have an untouched `Material` in common, and nobody expects painting one to paint them all.
fn is_placeholder(asset: &Object) -> bool {
    asset.kind() == Some(Kind::Material) && is_default(asset.name()) && asset.references().next().is_none()
}

/// The fields that tell one asset from another.
fn look(asset: &Object) -> Object {
    match asset.kind() {
        Some(Kind::Texture) => asset.without(&[field::ORDER, field::NAME, field::FOLDER]),
        _ => asset.without(&[field::ORDER, field::FOLDER]),
    }
}

fn fingerprint(level: &Level, asset: Id) -> Fingerprint {
    let hash = |object: &Object| Id::LEVEL.derive(object.bytes());
    let texture = |id: Id| level.object(id).filter(|it| it.kind() == Some(Kind::Texture));
    hash(&look(&level.own_fields(asset)).map_ids(|id| texture(id).map_or(id, |it| hash(&look(it)))))
}
