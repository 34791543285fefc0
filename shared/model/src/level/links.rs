//! Assets that are linked from another level, which is then called a library.
//!
//! A linked asset is a copy with a [`Link`] in its `library` field. It is read-only, with all that is in it: it
//! changes only in an edit that changes its link too, or deletes or restores it. An update does, and so do the undo and the branch merge of one.
//! So the ruling needs to know nothing of where a change came from.

use std::collections::BTreeMap;

use super::{Home, Level};
use crate::{Field, Id, Kind, Object, Value, field};

/// The fields that say where an object came from, and nothing of what it is. No copy of it has them.
pub static PROVENANCE: [Field; 5] =
    [field::LIBRARY, field::ORPHANED, field::COPIED_FROM, field::UNLINKED_FROM, field::GENERATED_BY];

/// Where an asset is listed. Each level has its own, for linked assets too.
pub static FILING: [Field; 2] = [field::ORDER, field::FOLDER];

/// Where a linked asset came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The level that it is edited in, and the revision of that level that it shows.
    pub level: Id,
    pub revision: u64,
    /// The library that it came from. That is another level if it links the asset too.
    pub through: Id,
    /// It grows with each change, so that no change leaves the link as it was.
    pub version: u64,
}

/// One entry of a level's `libraries`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Library {
    /// What it was called at the last update, and the revision that it had then.
    pub name: String,
    pub revision: u64,
    /// Whether an update brings the assets that it has gained.
    pub all: bool,
}

/// These are written as text, since they name no object of this level.
fn level_id(value: &Value, key: &str) -> Option<Id> {
    value.get(key)?.as_str()?.parse().ok()
}

fn count(value: &Value, key: &str) -> u64 {
    value.get(key).and_then(Value::as_int).unwrap_or_default().unsigned_abs()
}

fn whole(count: u64) -> Value {
    Value::Int(count.try_into().unwrap_or(i64::MAX))
}

impl Link {
    /// The link that lets an edit change the asset.
    pub fn next(self) -> Self {
        Self { version: self.version + 1, ..self }
    }
}

impl From<Link> for Value {
    fn from(link: Link) -> Self {
        Self::map([
            ("level", link.level.to_string().into()),
            ("revision", whole(link.revision)),
            ("through", link.through.to_string().into()),
            ("version", whole(link.version)),
        ])
    }
}

impl From<Library> for Value {
    fn from(Library { name, revision, all }: Library) -> Self {
        Self::map([("all", all.into()), ("name", name.into()), ("revision", whole(revision))])
    }
}

impl Object {
    pub fn link(&self) -> Option<Link> {
        let value = self.get(&field::LIBRARY)?;
        Some(Link {
            level: level_id(&value, "level")?,
            revision: count(&value, "revision"),
            through: level_id(&value, "through")?,
            version: count(&value, "version"),
        })
    }

    /// For an asset that was copied and not linked: the level that it came from, and its revision.
    pub fn copied_from(&self) -> Option<(Id, u64)> {
        let value = self.get(&field::COPIED_FROM)?;
        Some((level_id(&value, "level")?, count(&value, "revision")))
    }

    pub fn with_copied_from(&self, level: Id, revision: u64) -> Self {
        let value = Value::map([("level", level.to_string().into()), ("revision", whole(revision))]);
        self.with(field::COPIED_FROM, value)
    }

    /// The entries of a level's own object, by the id of each library.
    pub fn libraries(&self) -> BTreeMap<Id, Library> {
        let library = |value: &Value| Library {
            name: value.get("name").and_then(Value::as_str).unwrap_or_default().to_owned(),
            revision: count(value, "revision"),
            all: value.get("all") == Some(&Value::Bool(true)),
        };
        let entries = self.entries(&field::LIBRARIES);
        entries.iter().filter_map(|(key, value)| Some((Id::from_canonical(key)?, library(value)))).collect()
    }
}

impl Level {
    pub fn link(&self, id: Id) -> Option<Link> {
        self.object(id)?.link()
    }

    /// The linked asset that an object is, or is in. An override is where its instance is.
    pub fn linked_asset(&self, id: Id) -> Option<Id> {
        let id = self.object(id)?.id(&field::INSTANCE).unwrap_or(id);
        let is_linked = |id: &Id| self.link(*id).is_some();
        if is_linked(&id) {
            return Some(id);
        }
        // A deleted node is in nothing, and would return to where its parent is.
        let shown = if self.home(id) == Home::Deleted { self.parent(id)? } else { id };
        match self.home(shown) {
            // Each root of a further scene is linked by itself.
            Home::In(scene) if self.kind(scene) == Some(Kind::Scene) && is_linked(&scene) => {
                [shown].into_iter().chain(self.ancestors(shown)).find(is_linked)
            }
            Home::In(container) => Some(container).filter(is_linked),
            Home::Level | Home::Deleted => Some(shown).filter(is_linked),
        }
    }

    /// The live objects that have a link, in order of id. It takes no walk over the level's nodes.
    pub fn linked_assets(&self) -> Vec<(Id, Link)> {
        let assets = Kind::ALL.iter().filter(|kind| kind.is_asset()).flat_map(|kind| self.ids_of_kind(*kind));
        let scenes = self.ids_of_kind(Kind::Scene).flat_map(|id| self.all_children(id).chain([id]));
        let mut links: Vec<_> =
            assets.chain(scenes).filter_map(|id| Some((id, self.get(id)?.link()?))).collect();
        links.sort_unstable_by_key(|(id, _)| *id);
        links
    }

    /// Each library that the level links. An undo can leave an asset whose library has no entry.
    pub fn libraries(&self) -> BTreeMap<Id, Library> {
        let mut libraries = self.own_fields(Id::LEVEL).libraries();
        for (_, link) in self.linked_assets() {
            libraries.entry(link.through).or_default();
        }
        libraries
    }

    /// The name of the library that an asset is linked from, as it was at the last update.
    pub fn library_name(&self, asset: Id) -> Option<String> {
        let entry = self.own(Id::LEVEL, &field::LIBRARIES.entry(self.link(asset)?.through));
        Some(entry.as_ref().and_then(|it| it.get("name")?.as_str()).unwrap_or("a library").to_owned())
    }
}
