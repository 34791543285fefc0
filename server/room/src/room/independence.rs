//! Most writes mean the same now as at their base. The merge then need not look at the base.

use setdress_model::{Author, Field, Home, Id, Kind, Level, Seen, Write, field, merge::is_structural};

use crate::history::{HistoryIndex, LastWrite};

/// What has happened to a level since the revision that an author saw.
pub(super) struct SinceBase<'a> {
    pub level: &'a Level,
    pub index: &'a HistoryIndex,
    pub author: &'a str,
    pub base: u64,
}

impl SinceBase<'_> {
    /// Whether none of that bears on a write.
    ///
    /// If it `is_blind`, a write that expects nothing must not replace a later value of someone else's.
    pub fn is_independent(&self, write: &Write, is_blind: bool) -> bool {
        let Self { level, index, author, base } = *self;
        if self.has_held(write.object) {
            return false;
        }
        let Some(kind) = level.kind(write.object) else { return self.is_independent_making(write) };
        if write.deletes() {
            return self.is_independent_deletion(write.object);
        }
        let is_in_the_way = |(writer, last): (&Author, &LastWrite)| {
            let is_theirs = **writer != *author || index.last_request_by(author) > base;
            let replaces = is_blind && write.seen == Seen::Current && last.field == write.field && is_theirs;
            last.revision > base && (last.field == field::PARENT || replaces)
        };
        !is_structural(write)
            && !names_objects(&write.field)
            && !matches!(kind, Kind::Override | Kind::ComponentType)
            && !kind.is_world()
            && !index.writers(write.object).any(is_in_the_way)
    }

    /// A new object must be a node, whose parent and assets are as they were.
    fn is_independent_making(&self, write: &Write) -> bool {
        if write.field == field::KIND {
            return write.value == Some(Kind::Node.into());
        } else if !names_objects(&write.field) {
            return true;
        }
        let level = self.level;
        let is_as_seen = |id: Id| {
            level.kind(id).is_some_and(|kind| kind.is_asset() || write.field == field::PARENT)
                && level.is_live(id)
                && self.is_untouched_with_ancestors(id)
        };
        let value = write.value.as_ref().and_then(|value| write.field.fit(value).ok());
        write.field.whole() != field::COMPONENTS
            && value.is_some_and(|it| it.ids().into_iter().all(is_as_seen))
    }

    /// A deleted object must be a node in no prefab that is as it was, and that takes nothing else along.
    fn is_independent_deletion(&self, id: Id) -> bool {
        self.level.stands_alone(id)
            && self.level.home(id) == Home::Level
            && self.is_untouched_with_ancestors(id)
    }

    fn is_untouched_with_ancestors(&self, id: Id) -> bool {
        let mut chain = [id].into_iter().chain(self.level.ancestors(id));
        chain.all(|id| self.index.last_revision_of(id) <= self.base && !self.has_held(id))
    }

    fn has_held(&self, id: Id) -> bool {
        self.index.held_on(self.author, id).next().is_some()
    }
}

fn names_objects(field: &Field) -> bool {
    field.whole() == field::COMPONENTS || field.spec().is_none_or(|spec| spec.ty.has_references())
}
