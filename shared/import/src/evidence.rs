//! Which of a level's revisions a file has seen, judged by its content.
//!
//! A level that is restored from a backup uses revision numbers again, so a number alone may name another state than
//! the one that the file came from.

use setdress_model::{Delta, Field, Home, Id, Kind, Level, OVERRIDE_IDENTITY, Object, field};
use setdress_world::BAKED;

use crate::tolerance::same_field;
use crate::{Format, Imported};

/// A file whose objects have their stamps as ids, beside the state that it claims to come from.
pub struct ClaimedExport<'a> {
    file: &'a Imported,
    claimed: &'a Level,
    /// What the file would hold if the claim were true and it had no edits.
    exported: Level,
    /// None for level JSON, which holds everything as it is.
    format: Option<&'a Format>,
}

impl<'a> ClaimedExport<'a> {
    pub fn new(file: &'a Imported, format: Option<&'a Format>, claimed: &'a Level) -> Self {
        let exported =
            format.map_or_else(|| claimed.clone(), |it| (it.round_trip)(file).as_exported(claimed).level);
        Self { file, claimed, exported, format }
    }

    /// Whether an export has stamped a node of the file that the claimed state never had.
    pub fn has_strangers(&self) -> bool {
        let file = &self.file.level;
        let is_stranger =
            |id: Id| self.file.stamps.get(&id).is_some_and(|it| self.exported.object(*it).is_none());
        file.ids_of_kind(Kind::Node).any(|id| {
            is_stranger(id) && !file.name(id).contains(BAKED) && !file.parent(id).is_some_and(is_stranger)
        })
    }

    /// Whether the file has a node that a revision made by hand, which proves that it has seen all up to there. An
    /// import makes the same ids in any history.
    pub fn has_node_of(&self, revision: &[Delta]) -> bool {
        let is_import = |delta: &Delta| delta.touches(&field::IMPORTS);
        let is_in_file = |delta: &Delta| {
            delta.after.kind() == Some(Kind::Node)
                && self.file.level.is_live(delta.id)
                && self.claimed.home(delta.id) == Home::Level
        };
        !revision.iter().any(is_import) && revision.iter().any(is_in_file)
    }

    /// Whether the file shows most of what a revision up to the claimed one did, if it can tell.
    pub fn shows(&self, revision: &[Delta]) -> Option<bool> {
        let verdicts: Vec<bool> = revision.iter().filter_map(|delta| self.shows_change(delta)).collect();
        (!verdicts.is_empty()).then(|| verdicts.iter().filter(|it| **it).count() * 2 > verdicts.len())
    }

    fn shows_change(&self, delta: &Delta) -> Option<bool> {
        let file = &self.file.level;
        if !self.claimed.is_live(delta.id) {
            // The file's author may have deleted it too, so only its presence tells.
            return file.is_live(delta.id).then_some(false);
        }
        // A node of a prefab shows as a part of each instance.
        let is_in_prefab = self.claimed.prefab_around(self.claimed.parent(delta.id)).is_some();
        let shown = match self.exported.get(delta.id) {
            None if is_in_prefab => {
                self.claimed.copies(delta.id).into_keys().find(|it| self.exported.is_live(*it))?
            }
            _ => delta.id,
        };
        let expected = self.exported.get(shown)?;
        let Some(found) = file.get(shown) else {
            return (expected.kind() == Some(Kind::Node)).then_some(false);
        };
        if delta.touches(&field::DELETED)
            || delta.creates() && self.claimed.kind(delta.id) != Some(Kind::Override)
        {
            return Some(true);
        }
        let mut fields = delta.fields().filter(|field| self.is_telling(delta, field, expected)).peekable();
        fields.peek()?;
        Some(fields.any(|field| same_field(expected, found, &field)))
    }

    /// Whether the value that `delta` wrote still stood, where a file can show it.
    fn is_telling(&self, delta: &Delta, field: &Field, expected: &Object) -> bool {
        let written = delta.after.get(field);
        !OVERRIDE_IDENTITY.contains(field)
            && self.format.is_none_or(|it| (it.can_hold)(field))
            && self.claimed.own(delta.id, field) == written
            && expected.has(field) == written.is_some()
    }
}
