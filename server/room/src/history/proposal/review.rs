//! One reviewer's look at a proposal: its comparison, with what their choices make of it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use setdress_model::{Author, Delta, Id, Level};
use setdress_protocol::api::{
    Area, ChangeKind, Choices, ObjectChange, Problem, RequestAction, Review, ReviewQuery, ReviewRequest,
    ReviewUpdate, page_size, problem,
};
use setdress_world::World;

use super::{
    Proposal, ReviewedChange,
    areas::AreaWithMembers,
    comparison::Comparison,
    ground::Ground,
    groups::{Group, fold},
};
use crate::history::{changes::MAX_PAGE, diff::names_in};

const PAGE: usize = 200;
const UPDATE_PAGE: usize = 100;

/// The changes that do not land as they were made.
struct Omissions {
    chosen: HashSet<Id>,
    /// Those that the choices keep from landing too.
    whole: HashSet<Id>,
    partial: HashSet<Id>,
}

impl Omissions {
    fn of(start: &Level, comparison: &Comparison, choices: &Choices, outcome: &ReviewedChange) -> Self {
        let ReviewedChange { result, taken, .. } = outcome;
        let chosen: HashSet<Id> =
            choices.leave_out.iter().copied().filter(|id| comparison.changes.contains_key(id)).collect();
        let differs =
            |id: &Id| !chosen.contains(id) && result.own_fields(*id) != comparison.changed.own_fields(*id);
        let (whole, mut partial): (HashSet<Id>, HashSet<Id>) = comparison
            .changes
            .keys()
            .copied()
            .filter(differs)
            .partition(|id| landing(*id, start, result).is_none());
        for (id, _) in taken {
            partial.remove(id);
        }
        Self { chosen, whole, partial }
    }

    fn is_whole(&self, id: &Id) -> bool {
        self.chosen.contains(id) || self.whole.contains(id)
    }
}

/// What becomes of one object.
fn landing(id: Id, start: &Level, result: &Level) -> Option<ObjectChange> {
    ObjectChange::of(&Delta::between(id, &start.own_fields(id), &result.own_fields(id))?, start, result)
}

impl Proposal {
    pub fn review(
        &self,
        request: ReviewRequest,
        query: &ReviewQuery,
        world: Option<World>,
    ) -> Result<Review, Problem> {
        let limit = page_size(query.limit, PAGE, MAX_PAGE)?;
        let choices = query.choices.as_ref().unwrap_or(&request.choices);
        let (comparison, outcome, start) = (self.comparison()?, self.outcome(choices)?, &self.start().level);
        let Comparison { changed, changes, clashes, .. } = &*comparison;
        let omissions = Omissions::of(start, &comparison, choices, &outcome);

        let chosen = self.comparison_with(choices)?;
        let listed = listed(&chosen, query)?;
        let shown =
            Vec::from_iter(listed.iter().skip(query.offset).take(limit).map(|id| &chosen.changes[id]));
        let page = Vec::from_iter(shown.iter().map(|it| it.change.clone()));
        let mut ground = Ground::new(&chosen, &self.target.timeline.store, world);
        let places =
            shown.iter().filter_map(|it| Some((it.change.object, ground.place(it)?.corners()))).collect();
        let area = |listed: &AreaWithMembers| {
            let mut area = Area { bounds: ground.around(listed), ..listed.area.clone() };
            for (group, members) in area.groups.iter_mut().zip(&listed.groups) {
                group.left_out = members.iter().filter(|id| omissions.is_whole(id)).count();
            }
            area
        };
        let update = self.update(&request, query.seen)?;
        let mut names = names_in(&page, start, changed);
        names.extend(names_in(&page, start, &outcome.result));
        names.extend(update.iter().flat_map(|it| names_in(&it.changes, start, &self.after.level)));
        let title =
            |id: Id| (id, if changed.kind(id).is_some() { changed } else { &self.after.level }.title(id));
        let clashing = clashes.iter().flat_map(|it| it.value.iter().chain(&it.theirs));
        names.extend(clashing.flat_map(|value| value.ids()).map(title));
        let named = |ids: &HashSet<Id>| ids.iter().map(|id| (*id, changes[id].change.name.clone())).collect();
        let taken = clashes.iter().filter(|it| outcome.taken.contains(&(it.object, it.field.clone())));
        Ok(Review {
            request,
            revision: self.target.revision,
            before: self.before.named_state(),
            after: self.after.named_state(),
            newer: self.newest - self.after.revision,
            update,
            counts: outcome.counts,
            authors: chosen.authors.clone(),
            areas: chosen.areas.iter().map(area).collect(),
            total: listed.len(),
            changes: page,
            places,
            clashes: clashes.clone(),
            names,
            left_out: named(&omissions.chosen),
            also_left_out: named(&omissions.whole),
            partly_left_out: named(&omissions.partial),
            taken: taken.map(|it| it.id).collect(),
            obstacle: outcome.obstacle,
            listing: comparison.listing.clone(),
            outcome: outcome.fingerprint,
        })
    }

    /// The edits after the revision that was `seen`, or last judged, or else under review before the last update.
    fn update(&self, request: &ReviewRequest, seen: Option<u64>) -> Result<Option<ReviewUpdate>, Problem> {
        let steps = || request.steps.iter().rev();
        let judged =
            steps().find(|it| matches!(it.action, RequestAction::Approve | RequestAction::WantChanges));
        let reviewed = judged.or_else(|| steps().find(|it| it.revision != request.revision));
        let since = seen.into_iter().chain(reviewed.map(|it| it.revision)).min();
        let Some(since) = since.filter(|since| *since < self.after.revision) else { return Ok(None) };
        let comparison = self.work_since(since)?.comparison()?;
        let members = comparison.areas.iter().flat_map(|area| area.groups.iter().flatten());
        let groups = fold(members.map(|id| &comparison.changes[id]));
        let changes =
            groups.iter().flat_map(|group| &group.0).take(UPDATE_PAGE).map(|it| it.change.clone()).collect();
        Ok(Some(ReviewUpdate { since, groups: groups.iter().map(Group::summary).collect(), changes }))
    }

    /// Everyone who has work in it, with the names of what they lose by these choices: their changes that do not land,
    /// and their side of the clashes in which the other stands.
    pub fn losses(&self, choices: &Choices) -> Result<BTreeMap<Author, BTreeSet<String>>, Problem> {
        let (comparison, outcome) = (self.comparison()?, self.outcome(choices)?);
        let Omissions { chosen, whole, partial } =
            Omissions::of(&self.start().level, &comparison, choices, &outcome);
        let mut losses: BTreeMap<_, _> =
            self.comparison_with(choices)?.authors.keys().map(|it| (it.clone(), BTreeSet::new())).collect();
        let mut lose =
            |author: &Author, name: &String| losses.entry(author.clone()).or_default().insert(name.clone());
        for change in chosen.iter().chain(&whole).chain(&partial).map(|id| &comparison.changes[id].change) {
            change.authors.iter().for_each(|author| _ = lose(author, &change.name));
        }
        for clash in &comparison.clashes {
            let is_taken = outcome.taken.contains(&(clash.object, clash.field.clone()));
            let in_level = clash.clash.as_ref().and_then(|it| it.by.as_ref());
            // What the level had deleted is back unless its clash is taken, and then it is named above.
            let is_back =
                comparison.changes.get(&clash.object).is_some_and(|it| it.change.change == ChangeKind::Added);
            let loser = match (is_back, is_taken) {
                (true, false) | (false, true) => in_level,
                (false, false) => Some(&clash.author),
                (true, true) => None,
            };
            if let Some(loser) = loser.filter(|name| !name.is_empty()) {
                lose(loser, &clash.name);
            }
        }
        Ok(losses)
    }
}

/// The changes that a query asks for, on all its pages.
fn listed(comparison: &Comparison, query: &ReviewQuery) -> Result<Vec<Id>, Problem> {
    let mut listed: Vec<Id> = match (query.area, query.group) {
        (Some(area), Some(group)) => {
            let group = comparison.area(area)?.groups.get(group);
            group.ok_or_else(|| problem!(NotFound, "that area has no such group"))?.clone()
        }
        (Some(area), None) => comparison.area(area)?.groups.concat(),
        (None, Some(_)) => return Err(problem!(Invalid, "group needs an area")),
        (None, None) => comparison.areas.iter().flat_map(|area| area.groups.concat()).collect(),
    };
    if let Some(author) = query.author.as_deref() {
        if !comparison.authors.contains_key(author) {
            let known = Vec::from_iter(comparison.authors.keys().cloned()).join(", ");
            return Err(problem!(
                NotFound,
                "{author:?} has no change in this request; its authors are {known}"
            ));
        }
        listed.retain(|id| comparison.changes[id].change.authors.iter().any(|it| **it == *author));
    }
    if let Some(search) = query.search.as_deref().map(str::to_lowercase) {
        listed.retain(|id| comparison.changes[id].change.name.to_lowercase().contains(&search));
    }
    Ok(listed)
}
