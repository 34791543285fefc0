//! What a reviewer's choices make of a proposal.
//!
//! A change that is left out is treated as if someone had locked its object. So the merge itself works out what
//! cannot land without it, and no group or prefab lands in part.

use foldhash::HashSet;
use setdress_model::{
    Context, Delta, Field, Held, Id, Kind, Level, Lock, Locks, Reason,
    merge::{apply_held, needed_with},
};
use setdress_protocol::api::{ChangeCounts, Choices, ObjectChange, Problem};
use setdress_store::{Action, Credit};

use super::Proposal;
use crate::history::{Change, View, branches::fingerprint, requests::check_choices};

/// A change that must land whole, or not at all.
#[derive(Clone)]
pub struct ReviewedChange {
    pub change: Change,
    pub action: Action,
    /// Differs whenever the change does, what was shown of it, or the work that it bears on.
    pub fingerprint: String,
    /// Why it cannot land, if it cannot.
    pub obstacle: Option<String>,
    /// The level once the branch is merged, or the end of the range without what is left out.
    pub result: Level,
    /// For a merge that is about to land.
    pub credits: Vec<Credit>,
    /// The clashes in which the branch's side stands.
    pub(super) taken: HashSet<(Id, Field)>,
    /// Of the changes that lead to the result.
    pub(super) counts: ChangeCounts,
}

impl Proposal {
    pub(super) fn outcome(&self, choices: &Choices) -> Result<ReviewedChange, Problem> {
        check_choices(choices)?;
        let key = ([&self.target, &self.before, &self.after].map(View::key), choices.clone());
        let outcome = self.target.timeline.reviews.outcomes.get_or_make(key, || {
            if self.is_range() { Ok(self.outcome_of_range(choices)) } else { self.outcome_of_branch(choices) }
        });
        self.target.timeline.count_states();
        outcome
    }

    fn outcome_of_branch(&self, choices: &Choices) -> Result<ReviewedChange, Problem> {
        let Self { target, before, after, .. } = self;
        let mut change = target.branch_change(before.level.clone(), after)?;
        let locks = leave_out(&mut change, &choices.leave_out, &after.level);
        let mut result = target.level.clone();
        let held = change.merge_into(&mut result, &Context::trial("", &locks)).ruling.held;
        let taken = take(&mut result, held, choices);
        let deltas = target.level.diff(&result);
        let seen = [deltas.clone(), self.affected_work(&deltas, &[], &result)].concat();
        Ok(ReviewedChange {
            change: Change::between(&target.level, target.level.clone(), &deltas),
            action: Action::Merge(after.named_state().origin),
            fingerprint: fingerprint(after.revision, &seen),
            obstacle: None,
            credits: Vec::new(),
            counts: counts(&deltas, &target.level, &result),
            result,
            taken,
        })
    }

    fn outcome_of_range(&self, choices: &Choices) -> ReviewedChange {
        let (before, after) = (&self.before.level, &self.after.level);
        let mut left_out: HashSet<Id> = choices.leave_out.iter().copied().collect();
        // A new node that goes takes the new ones below it along.
        let is_new = |id: &Id| !before.is_live(*id);
        let below = choices.leave_out.iter().filter(|id| is_new(id)).flat_map(|id| after.descendants(*id));
        left_out.extend(below.filter(is_new));
        let deltas = before.diff(after);
        let back: Vec<Delta> =
            deltas.iter().filter(|it| left_out.contains(&it.id)).map(Delta::inverse).collect();
        let mut result = after.clone();
        Change::between(after, after.clone(), &back).merge_into(&mut result, &Context::open());
        let change = Change::between(&self.target.level, after.clone(), &back);
        let held = change.clone().merge_into(&mut self.target.level.clone(), &Context::open()).ruling.held;
        ReviewedChange {
            change,
            action: Action::Revert,
            credits: Vec::new(),
            fingerprint: fingerprint(self.after.revision, &back),
            obstacle: held
                .first()
                .map(|held| format!("what is left out cannot be taken back, because {}", held.detail)),
            counts: counts(&before.diff(&result), before, &result),
            result,
            taken: HashSet::default(),
        }
    }
}

fn counts(deltas: &[Delta], before: &Level, after: &Level) -> ChangeCounts {
    let mut counts = ChangeCounts::default();
    deltas
        .iter()
        .filter_map(|delta| ObjectChange::of(delta, before, after))
        .for_each(|it| counts.add(it.change));
    counts
}

/// Gives the locks that hold these objects' changes. An override has no lock of its own, and nothing depends on it.
fn leave_out(change: &mut Change, objects: &[Id], source: &Level) -> Locks {
    let (overrides, others): (HashSet<Id>, HashSet<Id>) =
        objects.iter().partition(|id| source.kind(**id) == Some(Kind::Override));
    change.writes.retain(|write| !overrides.contains(&write.object));
    let lock = |object| Lock {
        object,
        holder: "the reviewer".into(),
        subtree: false,
        expires: u64::MAX,
        connection: None,
    };
    others.into_iter().map(lock).collect()
}

/// Puts the chosen values in the place of those that stood, as applying conflicts does. Gives those that landed.
fn take(merged: &mut Level, mut held: Vec<Held>, choices: &Choices) -> HashSet<(Id, Field)> {
    held.retain(|it| it.reason != Reason::Locked && !choices.leave_out.contains(&it.object));
    held.sort_by(|a, b| (a.object, &a.field).cmp(&(b.object, &b.field)));
    let taken: HashSet<_> = choices.take.iter().map(|it| (it.object, &it.field)).collect();
    let mut chosen: HashSet<usize> =
        (0..held.len()).filter(|at| taken.contains(&(held[*at].object, &held[*at].field))).collect();
    if chosen.is_empty() {
        return HashSet::default();
    }
    needed_with(merged, &held, &mut chosen);
    let held: Vec<Held> =
        held.into_iter().enumerate().filter(|(at, _)| chosen.contains(at)).map(|(_, it)| it).collect();
    let again = Change::from(apply_held(merged, &held, &[])).merge_into(merged, &Context::open()).ruling.held;
    let places = |writes: Vec<Held>| HashSet::from_iter(writes.into_iter().map(|it| (it.object, it.field)));
    &places(held) - &places(again)
}
