//! What a review request would do to a level, with a reviewer's choices.
//!
//! A change that is left out is treated as if someone had locked its object. So the merge itself works out what
//! cannot land without it, and no group or prefab lands in part.

use std::collections::BTreeMap;

use foldhash::HashSet;
use setdress_model::{
    Author, BlobHash, Context, Delta, Field, Held, Id, Kind, Level, Lock, Locks, Reason,
    merge::{apply_held, needed_with},
};
use setdress_protocol::api::{
    ChangeCounts, Choices, Conflict, NamedState, ObjectChange, Origin, Problem, Review, ReviewQuery,
    ReviewRequest,
};
use setdress_store::Action;

use super::{
    Change, View,
    areas::areas,
    branches::fingerprint,
    changes::{MAX_PAGE, limit},
    diff::{names_in, readable_changes},
};

const PAGE: usize = 200;

/// The two states that a request compares, and the level that it is for.
pub struct Proposal {
    pub target: View,
    /// Where the work began. It may be in a third level.
    pub before: View,
    pub after: View,
    /// The newest revision of the level that `after` is of.
    pub newest: u64,
}

/// A change that must land whole, or not at all.
pub struct ReviewedChange {
    pub change: Change,
    pub action: Action,
    /// Differs whenever the change does, or what was shown of it.
    pub fingerprint: String,
    /// Why it cannot land, if it cannot.
    pub obstacle: Option<String>,
    /// The state that the work leads to.
    pub result: Level,
}

/// What a request has to show, and what the choices make of that.
struct ReviewResult {
    /// The level without its changes, and with all that do not clash.
    states: [Level; 2],
    changes: Vec<ObjectChange>,
    clashes: Vec<Conflict>,
    also_left_out: Vec<Id>,
    partly_left_out: Vec<Id>,
    taken: Vec<u64>,
    listing: String,
    outcome: ReviewedChange,
}

impl Proposal {
    fn is_range(&self) -> bool {
        self.target.record().id == self.after.record().id
    }

    /// Whether the level has taken in all of the branch that is under review.
    pub fn is_merged(&self) -> bool {
        !self.is_range() && state(&self.before) == state(&self.after)
    }

    pub fn outcome(&self, choices: &Choices) -> Result<ReviewedChange, Problem> {
        Ok(self.work(choices)?.outcome)
    }

    fn work(&self, choices: &Choices) -> Result<ReviewResult, Problem> {
        if self.is_range() { Ok(self.work_on_range(choices)) } else { self.work_on_branch(choices) }
    }

    fn work_on_branch(&self, choices: &Choices) -> Result<ReviewResult, Problem> {
        let Self { target, before, after, .. } = self;
        let mut change = target.branch_change(before.level.clone(), after)?;
        let whole = target.try_merge(change.clone(), after, &Context::open());
        let (mut merged, mut held) = (whole.merged.clone(), whole.answer.held);
        if !choices.leave_out.is_empty() {
            merged = target.level.clone();
            let locks = leave_out(&mut change, &choices.leave_out, &after.level);
            held = change.merge_into(&mut merged, &Context::trial("", &locks)).ruling.held;
        }
        let left_out: HashSet<Id> = choices.leave_out.iter().copied().collect();
        let lacks =
            |id: &Id| !left_out.contains(id) && merged.own_fields(*id) != whole.merged.own_fields(*id);
        let lacking = whole.changes.iter().map(|it| it.object).filter(lacks);
        let (also_left_out, partly_left_out) =
            lacking.partition(|id| merged.own_fields(*id) == target.level.own_fields(*id));
        let taken = take(&mut merged, held, choices);
        let is_taken = |it: &&Conflict| taken.contains(&(it.object, it.field.clone()));
        let taken = whole.conflicts.iter().filter(is_taken).map(|it| it.id).collect();
        let clashing = whole.conflicts.iter().map(|it| format!("{} {} {:?}", it.object, it.field, it.theirs));
        let listing = format!(
            "{}-{:.16}",
            whole.fingerprint,
            BlobHash::of(String::from_iter(clashing).as_bytes()).to_string()
        );

        let deltas = target.level.diff(&merged);
        let outcome = ReviewedChange {
            fingerprint: fingerprint(after.revision, &deltas),
            obstacle: None,
            result: merged,
            change: Change::between(&target.level, target.level.clone(), &deltas),
            action: Action::Merge(state(after).origin),
        };
        let states = [target.level.clone(), whole.merged];
        Ok(ReviewResult {
            states,
            changes: whole.changes,
            clashes: whole.conflicts,
            also_left_out,
            partly_left_out,
            taken,
            listing,
            outcome,
        })
    }

    fn work_on_range(&self, choices: &Choices) -> ReviewResult {
        let (before, after) = (&self.before.level, &self.after.level);
        let mut deltas = before.diff(after);
        let changes = readable_changes(&deltas, before, after);
        let mut left_out: HashSet<Id> = choices.leave_out.iter().copied().collect();
        // A new node that goes takes the new ones below it along.
        let is_new = |id: &Id| !before.is_live(*id);
        let below = left_out.iter().filter(|id| is_new(id)).flat_map(|id| after.descendants(*id));
        let also_left_out: Vec<Id> = below.filter(|id| is_new(id) && !left_out.contains(id)).collect();
        left_out.extend(&also_left_out);
        deltas.retain(|delta| left_out.contains(&delta.id));
        let back: Vec<Delta> = deltas.iter().map(Delta::inverse).collect();
        let change = Change::between(&self.target.level, after.clone(), &back);
        let held = change.clone().merge_into(&mut self.target.level.clone(), &Context::open()).ruling.held;
        let outcome = ReviewedChange {
            fingerprint: fingerprint(self.after.revision, &back),
            obstacle: held
                .first()
                .map(|held| format!("what is left out cannot be taken back, because {}", held.detail)),
            result: after.clone(),
            change,
            action: Action::Revert,
        };
        ReviewResult {
            states: [before.clone(), after.clone()],
            changes,
            clashes: Vec::new(),
            partly_left_out: Vec::new(),
            taken: Vec::new(),
            listing: self.after.revision.to_string(),
            also_left_out,
            outcome,
        }
    }

    pub fn review(&self, request: ReviewRequest, query: &ReviewQuery) -> Result<Review, Problem> {
        let limit = limit(query.limit, PAGE, MAX_PAGE)?;
        let ReviewResult {
            states: [before, after],
            mut changes,
            clashes,
            also_left_out,
            partly_left_out,
            taken,
            listing,
            outcome,
        } = self.work(query.choices.as_ref().unwrap_or(&request.choices))?;
        let since = if self.before.record().id == self.after.record().id { self.before.revision } else { 1 };
        self.after.name_authors(&mut changes, since, self.after.revision)?;
        let (mut counts, mut authors) = (ChangeCounts::default(), BTreeMap::<Author, ChangeCounts>::new());
        for change in &changes {
            counts.add(change.change);
            change.authors.iter().for_each(|it| authors.entry(it.clone()).or_default().add(change.change));
        }
        let (areas, members): (Vec<_>, Vec<_>) =
            areas(&changes, &before, &after, &self.target.timeline.store).into_iter().unzip();
        let mut listed = match query.area {
            Some(area) => members.get(area).cloned().unwrap_or_default(),
            None => (0..changes.len()).collect(),
        };
        if let Some(author) = &query.author {
            listed.retain(|at| changes[*at].authors.iter().any(|it| **it == **author));
        }
        let page: Vec<_> =
            listed.iter().skip(query.offset).take(limit).map(|at| changes[*at].clone()).collect();
        let title =
            |id: Id| (id, if after.kind(id).is_some() { &after } else { &self.after.level }.title(id));
        let mut names = names_in(&page, &before, &after);
        let clashing = clashes.iter().flat_map(|it| it.value.iter().chain(&it.theirs));
        names.extend(clashing.flat_map(|value| value.ids()).map(title));
        Ok(Review {
            request,
            before: state(&self.before),
            after: state(&self.after),
            newer: self.newest - self.after.revision,
            counts,
            authors,
            areas,
            total: listed.len(),
            changes: page,
            clashes,
            names,
            also_left_out: also_left_out.into_iter().map(title).collect(),
            taken,
            partly_left_out: partly_left_out.into_iter().map(title).collect(),
            obstacle: outcome.obstacle,
            listing,
            outcome: outcome.fingerprint,
        })
    }
}

fn state(view: &View) -> NamedState {
    let level = view.record();
    NamedState { name: level.name.clone(), origin: Origin { level: level.id, revision: view.revision } }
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
