//! Which branch merges a level has taken in, and which of those it has taken back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_model::Id;
use setdress_protocol::api::Origin;
use setdress_store::{Action, Revision};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Merges {
    /// By the revision that made each.
    origins: BTreeMap<u64, Origin>,
    /// For each merge, and each revision that took one of these back: the revisions that took it back.
    taken_back_by: BTreeMap<u64, Vec<u64>>,
}

/// One merge between two levels.
#[derive(Clone, Copy)]
struct PastMerge {
    /// The revision that it made.
    revision: u64,
    /// The revision of the other level that it took in.
    source: u64,
    /// The revision that took it back, unless that has been taken back too.
    taken_back: Option<u64>,
}

impl Merges {
    /// Whether a revision is a merge or takes one back.
    pub fn is_affected_by(&self, revision: &Revision) -> bool {
        matches!(revision.action, Action::Merge(_))
            || takes_back(revision).iter().any(|it| self.is_tracked(*it))
    }

    pub fn add(&mut self, revision: &Revision) {
        if let Action::Merge(origin) = revision.action {
            self.origins.insert(revision.number, origin);
        }
        for target in takes_back(revision) {
            if let Some(by) = self.taken_back_by.get_mut(target) {
                by.push(revision.number);
            }
        }
        self.taken_back_by.insert(revision.number, Vec::new());
    }

    /// As they were at a revision.
    pub fn until(&self, revision: u64) -> Self {
        let earlier = |by: &Vec<u64>| by.iter().copied().filter(|it| *it <= revision).collect();
        Self {
            origins: self.origins.range(..=revision).map(|(number, origin)| (*number, *origin)).collect(),
            taken_back_by: self
                .taken_back_by
                .range(..=revision)
                .map(|(number, by)| (*number, earlier(by)))
                .collect(),
        }
    }

    /// The revisions that are merges, oldest first.
    pub fn revisions(&self) -> impl Iterator<Item = u64> {
        self.origins.keys().copied()
    }

    pub fn is_tracked(&self, revision: u64) -> bool {
        self.taken_back_by.contains_key(&revision)
    }

    /// The revisions after `revision` that are merges or take one back.
    pub fn tracked_after(&self, revision: u64) -> Vec<u64> {
        self.taken_back_by.range(revision + 1..).map(|(number, _)| *number).collect()
    }

    fn meetings_with(&self, level: Id) -> Vec<PastMerge> {
        // Newest first, since whether a revision stands depends on those after it.
        let mut taken_back = BTreeMap::new();
        for (number, by) in self.taken_back_by.iter().rev() {
            if let Some(by) = by.iter().find(|by| !taken_back.contains_key(*by)) {
                taken_back.insert(*number, *by);
            }
        }
        let origins = self.origins.iter().filter(|(_, origin)| origin.level == level);
        let meeting = |(&revision, origin): (&u64, &Origin)| PastMerge {
            revision,
            source: origin.revision,
            taken_back: taken_back.get(&revision).copied(),
        };
        origins.map(meeting).collect()
    }
}

fn takes_back(revision: &Revision) -> &[u64] {
    match revision.action {
        Action::Undo => std::slice::from_ref(&revision.stacks_before.undo),
        Action::Redo => std::slice::from_ref(&revision.stacks_before.redo),
        Action::Edit | Action::Revert | Action::Merge(_) => &revision.reverted,
    }
}

/// Of the merges between two levels that stand, the state that the latest took in and the revision that it made.
///
/// One does not stand if it was taken back, or if it relied on an earlier one that has been since.
pub(super) fn latest_meeting(
    (a, a_merges): (Id, &Merges),
    (b, b_merges): (Id, &Merges),
) -> Option<(Origin, u64)> {
    let (into_a, into_b) = (a_merges.meetings_with(b), b_merges.meetings_with(a));
    let has_lost = |merges: &[PastMerge], revision: u64| {
        merges.iter().any(|it| it.taken_back.is_some_and(|end| (it.revision..end).contains(&revision)))
    };
    let latest = |own: &[PastMerge], other: &[PastMerge]| {
        own.iter().rev().find(|it| !has_lost(own, it.revision) && !has_lost(other, it.source)).copied()
    };
    let (level, merge) = match (latest(&into_a, &into_b), latest(&into_b, &into_a)) {
        (Some(into_a), Some(into_b)) if into_a.source < into_b.revision => (a, into_b),
        (Some(into_a), _) => (b, into_a),
        (None, into_b) => (a, into_b?),
    };
    Some((Origin { level, revision: merge.source }, merge.revision))
}
