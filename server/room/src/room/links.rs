//! Which writes may set a level's links. A link says what later updates bring from a library, on the rights of
//! whoever takes them. So only those who may open the library make one, and no client writes it by itself.

use std::collections::BTreeSet;

use setdress_model::{Delta, Id, Level, Seen, Write, field};
use setdress_protocol::api::Conflict;
use setdress_store::Action;

use super::{Caller, RevisionInfo, Room};
use crate::unused::delete_with_unused;

impl Room {
    /// Holds a replica's writes to links, but for those that take back its author's last step.
    pub(super) fn hold_forged_links(&self, caller: &Caller, info: &RevisionInfo, writes: &mut [Write]) {
        if !writes.iter().any(Write::sets_link) {
            return;
        }
        let takes_back = matches!(info.action, Action::Undo | Action::Redo);
        let step = takes_back.then(|| self.top_step(&caller.grant.name, info.action).ok()).flatten();
        let revisions = step.map(|(revisions, _)| revisions).unwrap_or_default();
        for write in writes.iter_mut().filter(|write| write.sets_link()) {
            let restores = |deltas: &[Delta]| {
                let at = deltas.binary_search_by_key(&write.object, |delta| delta.id);
                at.is_ok_and(|at| deltas[at].before.get(&write.field) == write.value)
            };
            if !revisions.iter().any(|revision| restores(&revision.deltas)) {
                write.hold_as_link();
            }
        }
    }

    /// The writes that delete what a library has deleted, and what has stayed only for these conflicts' pieces.
    pub(super) fn unused_orphans(&self, conflicts: &[Conflict]) -> Vec<Write> {
        let is_orphan = |level: &Level, id: Id| level.own(id, &field::ORPHANED).is_some();
        let (mut level, mut writes) = (None, Vec::new());
        for Conflict { object, field, value, .. } in conflicts {
            if *field == field::DELETED && value.is_some() && is_orphan(&self.level, *object) {
                let level = level.get_or_insert_with(|| self.level.clone());
                writes.extend(delete_with_unused(level, *object, is_orphan));
            }
        }
        writes
    }

    /// The writes that let these conflicts land in linked assets, if the last update of each has left them.
    pub(super) fn next_links(&self, conflicts: &[Conflict]) -> Vec<Write> {
        let updated = |conflict: &Conflict| {
            let asset = self.level.linked_asset(conflict.object)?;
            let (_, last) = self.index.writers(asset).find(|(_, it)| it.field == field::LIBRARY)?;
            (last.revision == conflict.revision).then_some(asset)
        };
        let next = |object: Id| Write {
            object,
            field: field::LIBRARY,
            seen: Seen::Current,
            value: self.level.link(object).map(|link| link.next().into()),
        };
        conflicts.iter().filter_map(updated).collect::<BTreeSet<Id>>().into_iter().map(next).collect()
    }
}
