//! The three-way merge, which every change goes through on its way to the ruling.
//!
//! A change was prepared against some state of the level, its **base**. The base with the change's writes is what
//! its author **made**. Meanwhile the **current** level has moved on. Undo, revert, branch merges, re-imports,
//! plugin actions and queued edits differ only in where these three come from.
//!
//! The ruling settles each field by itself, but meaning spans fields. So the merge has the ruling try the
//! writes, looks at the **merged** level that results, revises the writes and tries again, until:
//!
//! - a structural edit has landed whole or not at all ([`structure`]);
//! - nothing is removed that the other side has changed, built on or begun to use ([`removal`]);
//! - nothing that landed needs what the other side has deleted ([`dependencies`]);
//! - a node that one side gave a new parent is where the other side put it ([`placement`]).
//!
//! It discards nothing: a write that cannot land is held, for its author to look at. It asks about the base one
//! object at a time, so it costs what the change reaches and not what the level holds.

mod conflicts;
mod dependencies;
mod difference;
mod links;
mod placement;
mod removal;
mod sides;
mod structure;

use std::sync::Arc;

use foldhash::HashSet;

pub use conflicts::{apply_held, keep_spaces, needed_with, only_reparents, restore};
pub use difference::{branch_writes, writes_for};
pub use placement::{PLACEMENT, Space, TRANSFORM, placements_before};
pub use structure::is_structural;

use crate::{
    Context, Delta, Field, Held, Id, Level, Object, Reason, Ruling, Seen, Write, field, rule,
    ruling::one_per_field,
};
use sides::Sides;

/// Each round settles all that it can see, so real changes need a handful.
const MAX_ROUNDS: usize = 64;

/// The state of a level that a change was prepared against.
pub trait Base {
    /// The object's own fields in that state, which are none if it did not exist. `now` is what they are today.
    fn object(&self, id: Id, now: &Object) -> Object;

    /// The fields of an object that the author has written since, and that were held. The author takes them as done.
    fn held_fields(&self, _: Id) -> Vec<Field> {
        Vec::new()
    }

    /// Whether an object has since been deleted or restored in a way that the author may not have seen, whatever that
    /// state says of it.
    fn has_unseen_deletion(&self, _: Id) -> bool {
        false
    }
}

impl Base for Level {
    fn object(&self, id: Id, _: &Object) -> Object {
        self.own_fields(id)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ChangeKind {
    #[default]
    Edit,
    /// Neither side came first. So the level's deletion of a node yields to the branch's work on it, as that of an
    /// asset always does.
    Branch,
    /// Nothing warned its author of the references that it breaks, as in an import. So none is meant.
    Unchecked,
}

/// How to merge one change.
#[derive(Clone, Copy)]
pub struct Merge<'a> {
    /// With none, the author saw the level as it is.
    pub base: Option<&'a dyn Base>,
    pub kind: ChangeKind,
    pub context: &'a Context<'a>,
}

#[derive(Debug, Default)]
pub struct Merged {
    pub ruling: Ruling,
    /// The objects whose writes were held as part of a structure, and not for a clash in one field.
    pub held_structure: HashSet<Id>,
    /// For each node whose placement was converted: what it was in the base, and what its author made it.
    pub as_written: Vec<Delta>,
    /// The nodes that changed parent and stayed where the other side had put them.
    pub kept_in_place: Vec<Id>,
    /// What the other side had deleted, and is back because the change uses it.
    pub revived: Vec<Id>,
    /// The fields that the merge wrote otherwise than the change did, or in its stead.
    pub rewritten: HashSet<(Id, Field)>,
}

impl<'a> Merge<'a> {
    pub fn new(base: Option<&'a dyn Base>, context: &'a Context<'a>) -> Self {
        Self { base, kind: ChangeKind::Edit, context }
    }

    /// Rules on a change's writes, and applies what lands. To ask without changing anything, pass a clone.
    pub fn run(&self, level: &mut Level, mut writes: Vec<Write>) -> Merged {
        let may_be_tied = |write: &Write| is_structural(write) || structure::ends_override(level, write);
        if self.base.is_none() {
            // The ruling has the last word then, unless it holds a write that others depend on.
            let tied = writes.iter().any(may_be_tied).then(|| writes.clone());
            let mut ruling = rule(level, writes, self.context);
            let Some(tied) = tied.filter(|_| !ruling.held.is_empty()) else {
                placement::note_spaces(level, None, &mut ruling.held);
                return Merged { ruling, ..Merged::default() };
            };
            level.unapply(&ruling.accepted);
            writes = tied;
        }
        let mut merged = Merged::default();
        let redirected = self.base.map_or(Vec::new(), |base| {
            placement::redirect_to_instances(level, base, &mut writes, &mut merged.rewritten)
        });
        let writes = Writes(one_per_field(writes));
        let mut sides = Sides::new(level, self.base, &writes.0);
        sides.add(level, &one_per_field(redirected));
        let mut attempt = Attempt { merge: *self, sides, writes, targets: Vec::new(), merged };
        attempt.compare_placements(level);
        attempt.hold_second_unpacking(level);
        attempt.hold_strokes_in_heightmaps(level);
        for _ in 0..MAX_ROUNDS {
            let ruling = rule(level, attempt.writes.0.clone(), self.context);
            if !attempt.revise(level, &ruling) {
                return attempt.finish(level, ruling);
            }
            level.unapply(&ruling.accepted);
        }
        attempt.give_up();
        let ruling = rule(level, attempt.writes.0.clone(), self.context);
        attempt.finish(level, ruling)
    }
}

/// A merge under way.
struct Attempt<'a> {
    merge: Merge<'a>,
    sides: Sides<'a>,
    writes: Writes,
    targets: Vec<placement::Target>,
    merged: Merged,
}

impl Attempt<'_> {
    /// Looks at `level`, which has `ruling` applied. Says whether it has changed any write.
    fn revise(&mut self, level: &Level, ruling: &Ruling) -> bool {
        if self.merge.base.is_none() {
            // A held write may have been the one that ended a use of what the change removes.
            return self.hold_structures(level, ruling)
                || !ruling.held.is_empty() && self.hold_removals(level, ruling);
        }
        self.revive_nodes(level, ruling)
            || self.hold_structures(level, ruling)
            || self.hold_moves_into_other_prefabs(level, ruling)
            || self.hold_removals(level, ruling)
            || self.meet_dependencies(level, ruling)
            || self.convert_placements(level, ruling)
    }

    /// Adds writes, each in the place of any to the same field. Says whether there were any.
    fn rewrite(&mut self, writes: Vec<Write>) -> bool {
        let any = !writes.is_empty();
        let mut added = Vec::new();
        for write in writes {
            let at = self.writes.position(write.object, &write.field);
            if at.is_none_or(|at| self.writes.0[at].value != write.value) {
                self.merged.rewritten.insert((write.object, write.field.clone()));
            }
            match at {
                Some(at) => self.writes.0[at] = write,
                None => added.push(write),
            }
        }
        if !added.is_empty() {
            added.append(&mut self.writes.0);
            self.writes.0 = one_per_field(added);
        }
        any
    }

    fn held_earlier(&self, id: Id) -> Vec<Field> {
        self.merge.base.map_or(Vec::new(), |base| base.held_fields(id))
    }

    fn give_up(&mut self) {
        let detail: Arc<str> = "the change is too entangled with others to merge".into();
        for write in &mut self.writes.0 {
            write.seen = Seen::Held(Reason::Changed, detail.clone());
        }
    }

    fn finish(mut self, level: &Level, mut ruling: Ruling) -> Merged {
        self.restore_held_placements(level, &mut ruling);
        placement::note_spaces(level, Some(&self.sides), &mut ruling.held);
        let Merged { revived, held_structure, .. } = &mut self.merged;
        // An attempt to revive is the merge's own write, and no conflict of the author's.
        let attempted: HashSet<Id> = revived.iter().copied().collect();
        ruling.held.retain(|held| held.field != field::DELETED || !attempted.contains(&held.object));
        revived.retain(|id| level.is_live(*id));
        for id in revived {
            let detail = format!("{} was deleted, and is back because this change uses it", level.title(*id));
            ruling.held.push(Held::new(*id, field::DELETED, Some(true.into()), Reason::Changed, detail));
            held_structure.insert(*id);
        }
        Merged { ruling, ..self.merged }
    }
}

/// A change's writes, sorted by object and field.
struct Writes(Vec<Write>);

impl Writes {
    fn position(&self, id: Id, field: &Field) -> Option<usize> {
        self.0.binary_search_by(|write| (write.object, &write.field).cmp(&(id, field))).ok()
    }

    fn get(&self, id: Id, field: &Field) -> Option<&Write> {
        Some(&self.0[self.position(id, field)?])
    }

    /// Where the writes to one object are.
    fn range(&self, id: Id) -> std::ops::Range<usize> {
        self.0.partition_point(|write| write.object < id)..self.0.partition_point(|write| write.object <= id)
    }

    /// Holds the write to a field, if there is one. Says whether that is new.
    fn hold(&mut self, id: Id, field: &Field, reason: Reason, detail: &Arc<str>) -> bool {
        self.position(id, field).is_some_and(|at| self.hold_at(at, reason, detail))
    }

    fn hold_at(&mut self, at: usize, reason: Reason, detail: &Arc<str>) -> bool {
        let is_new = !matches!(self.0[at].seen, Seen::Held(..));
        if is_new {
            self.0[at].seen = Seen::Held(reason, detail.clone());
        }
        is_new
    }
}
