//! Judges a run by what each artist saw and meant. It knows nothing of how the server decides.

mod fields;
mod placings;
mod scene;
mod world;

use std::{collections::HashMap, fmt};

use anyhow::{Result, anyhow, ensure};
use setdress_model::{Held, Id, Kind, Level, Reason};
use setdress_protocol::api::Conflict;
use setdress_store::{Action, Revision};

pub use fields::FieldOracle;

/// How much a run exercised.
#[derive(Debug, Default)]
pub struct Counts {
    pub accepted: usize,
    pub held: usize,
    pub converted: usize,
    pub undos: usize,
    pub reverts: usize,
    pub merges: usize,
    pub imports: usize,
    pub restarts: usize,
    pub epochs: usize,
}

/// What the author of a change saw, and what they made of it.
#[derive(Clone)]
pub struct Intent {
    /// The revision that they had. With none, all that differs from `seen` is someone else's doing.
    pub base: Option<u64>,
    /// The base of their oldest edit that had no answer yet.
    pub unanswered_since: Option<u64>,
    pub seen: Level,
    /// A thin client cannot show what an operation such as `group` makes.
    pub made: Option<Level>,
    /// Whether an earlier operation of theirs had yet to be shown.
    pub is_blind: bool,
}

impl Intent {
    pub fn new(seen: Level, made: Level) -> Self {
        Self { base: None, unanswered_since: None, seen, made: Some(made), is_blind: false }
    }
}

impl fmt::Display for Intent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let meant = self.made.as_ref().map(|made| self.seen.diff(made));
        write!(formatter, "\nmeant at {:?}, blind {}: {meant:?}", self.base, self.is_blind)
    }
}

#[derive(Default)]
pub struct Oracle {
    pub fields: FieldOracle,
    /// Of clients' edits, by id. A stock Yjs client's has none.
    pub edits: HashMap<Id, Intent>,
    /// Of merges and imports, by revision.
    pub changes: HashMap<u64, Intent>,
}

impl Oracle {
    pub fn judge(
        &self,
        revisions: &[Revision],
        conflicts: &[Conflict],
        solo: bool,
        counts: &mut Counts,
    ) -> Result<()> {
        let mut states = vec![Level::default()];
        let mut world = world::WorldOracle::default();
        for revision in revisions {
            let mut level = states[states.len() - 1].clone();
            level.apply(&revision.deltas);
            states.push(level);
            let edit = revision.id.and_then(|id| self.edits.get(&id));
            let given = edit.or(self.changes.get(&revision.number)).cloned();
            let intent = given.or_else(|| taking_back(revision, revisions, &states));
            // A thin client does not work out its operations, prefab cycles, or what its edits do to parts.
            let is_unforeseen = |held: &Held| {
                held.reason == Reason::Cycle
                    || states[states.len() - 1].kind(held.object) == Some(Kind::Override)
                    || held.value == Some(Kind::Override.into())
            };
            let follows_held = |since: u64| {
                revisions
                    .iter()
                    .any(|it| (since + 1..revision.number).contains(&it.number) && !it.held.is_empty())
            };
            let may_be_held = !solo
                || edit.and_then(|it| it.unanswered_since).is_some_and(follows_held)
                || edit.is_some_and(|it| it.is_blind)
                || revision.label.starts_with("Apply")
                || revision.held.iter().any(is_unforeseen);
            ensure!(may_be_held || revision.held.is_empty(), "a lone author was held: {:?}", revision.held);
            world.judge(revision, intent.as_ref(), &states).map_err(|error| {
                anyhow!(
                    "in revision {}: {error}{}",
                    revision.number,
                    intent.map_or(String::new(), |it| it.to_string())
                )
            })?;

            counts.accepted += revision.deltas.iter().flat_map(|delta| delta.fields()).count()
                * usize::from(revision.number > 1);
            counts.held += revision.held.len();
            counts.converted += revision.as_written.len();
            counts.undos += usize::from(matches!(revision.action, Action::Undo | Action::Redo));
        }
        self.fields.judge(revisions, conflicts)
    }
}

/// What an undo, a redo or the revert of one edit means: from the state after that edit to the one before.
fn taking_back(revision: &Revision, revisions: &[Revision], states: &[Level]) -> Option<Intent> {
    let number = match revision.action {
        Action::Undo => revision.stacks_before.undo,
        Action::Redo => revision.stacks_before.redo,
        Action::Revert => revision.label.strip_prefix("Revert ")?.split_once(':')?.0.parse().ok()?,
        Action::Edit | Action::Merge(_) => return None,
    } as usize;
    // The earlier steps of a gesture go too, each from a state of its own.
    let is_gesture = revision.action == Action::Undo && revisions[number - 1].gesture.is_some();
    (!is_gesture).then(|| Intent::new(states[number].clone(), states[number - 1].clone()))
}
