//! The state that a file came from.

use setdress_import::{Base, ClaimedExport, Format, Imported, merge_verbatim};
use setdress_model::{Id, Level, field};
use setdress_protocol::api::Problem;
use setdress_store::{Action, LevelRecord};

use crate::{View, history::Cursor};

impl View {
    /// The state that a stamp names or, if that was lost in a restore, the last one that led to both it and the level.
    ///
    /// A fingerprint settles it. A bare number stands unless the level has used it since a restore, or the file has
    /// objects of another history. Then it counts only as far as the file shows what the revisions did.
    pub(super) fn stamped_state(
        &self,
        stamp: Base,
        file: &Imported,
        format: Option<&Format>,
    ) -> Result<(u64, Level), Problem> {
        let claimed = stamp.revision.clamp(1, self.revision);
        let state = self.state(claimed)?;
        if stamp.state.is_some_and(|it| it == state.fingerprint()) {
            return Ok((claimed, state));
        }
        let restored_at = self.timeline.store.restored_at(self.record())?.filter(|at| *at < claimed);
        let evidence = ClaimedExport::new(file, format, &state);
        let is_lost = stamp.state.is_some() || stamp.revision > claimed;
        if !is_lost && restored_at.is_none() && !evidence.has_strangers() {
            return Ok((claimed, state));
        }
        // Too early a base makes conflicts, but too late a one deletes work.
        let (mut base, mut is_shown) = (claimed, false);
        let mut cursor = Cursor::new(&self.timeline, Some(2));
        for number in (restored_at.unwrap_or(1) + 1..=claimed).rev() {
            let deltas = cursor.deltas(number)?;
            if !is_lost
                && matches!(cursor.heading(number)?.action, Action::Edit)
                && evidence.has_node_of(&deltas)
            {
                break;
            }
            let is_other = stamp.state.is_some() && number == stamp.revision;
            is_shown = !is_other && evidence.shows(&deltas).unwrap_or(is_shown);
            if !is_shown {
                base = number - 1;
            } else if restored_at.is_none() {
                break;
            }
        }
        Ok((base, self.state(base)?))
    }

    /// The latest exports. A level that no file made has its first state in place of a first import.
    ///
    /// They are backed up with the history, so a restore forgets the later ones. The backup's state stands in for those.
    pub(super) fn possible_bases(&self) -> Result<Vec<(Base, Level)>, Problem> {
        let mut revisions = self.exported_revisions()?;
        if self.level.own(Id::LEVEL, &field::IMPORTS).is_none() && !revisions.contains(&1) {
            revisions.push(1);
        }
        let restored_at = self.timeline.store.restored_at(self.record())?;
        revisions.extend(restored_at.filter(|at| !revisions.contains(at)));
        let known = revisions.into_iter().filter(|revision| *revision <= self.revision);
        known.map(|revision| Ok((self.base(revision), self.state(revision)?))).collect()
    }

    pub(super) fn base(&self, revision: u64) -> Base {
        Base { level: self.record().id, revision, state: None }
    }

    /// Level JSON states a revision, but not of which level. If it made this one, its base is the first.
    ///
    /// A file that shares no object with the level has none: it adds to the level, and deletes nothing.
    pub(super) fn json_base(&self, file: &Imported, stamp: Base) -> Result<Option<(u64, Level)>, Problem> {
        let stated = self.stamped_state(stamp, file, None)?;
        if stamp.state.is_some_and(|it| it == stated.1.fingerprint()) {
            return Ok(Some(stated));
        }
        let mut bases = vec![stated, (1, self.state(1)?)];
        bases.retain(|(_, base)| file.level.all().any(|(id, _)| id != Id::LEVEL && base.is_live(id)));
        Ok(bases.into_iter().min_by_key(|(_, base)| merge_verbatim(base, base, &file.level).len()))
    }
}

/// The level of the id `stamped`, if that is `own` or another branch of the same tree.
pub fn related_level(levels: &[LevelRecord], own: Id, stamped: Id) -> Option<&LevelRecord> {
    let find = |id: Id| levels.iter().find(|level| level.id == id);
    let root =
        |id| std::iter::successors(Some(id), |id| Some(find(*id)?.fork?.level)).take(levels.len() + 1).last();
    find(stamped).filter(|_| root(own) == root(stamped))
}
