//! A comparison as a reviewer's choices leave it.
//!
//! Its areas and groups keep their places and their members, so that a tick stays where it was and can be set again.
//! What they say is of the changes as they land. Objects that change only by a taken clash get a last area.

use std::sync::Arc;

use foldhash::HashMap;
use setdress_geometry::Bounds;
use setdress_model::Id;
use setdress_protocol::api::{Area, ChangeGroup, Choices, ObjectChange, Problem};

use super::{
    Proposal,
    areas::{AreaWithMembers, area, name_standing_out},
    comparison::{Comparison, work_by_author},
    groups::{Group, authors, counts, fold},
    measures::{MeasuredChange, measure},
    places::BoundsCache,
};
use crate::history::{View, diff::readable_changes};

impl Proposal {
    /// Its `changed` is the result. A change that does not land is in it as it was made.
    pub(super) fn comparison_with(&self, choices: &Choices) -> Result<Arc<Comparison>, Problem> {
        let offered = self.comparison()?;
        if *choices == Choices::default() {
            return Ok(offered);
        }
        let key = ([&self.target, &self.before, &self.after].map(View::key), choices.clone());
        let timeline = &self.target.timeline;
        let chosen =
            timeline.reviews.chosen.get_or_make(key, || self.choose(&offered, choices).map(Arc::new));
        timeline.count_states();
        chosen
    }

    fn choose(&self, offered: &Comparison, choices: &Choices) -> Result<Comparison, Problem> {
        let (start, result) = (&self.start().level, self.outcome(choices)?.result);
        let changes = self.with_authors(readable_changes(&start.diff(&result), start, &result), offered)?;
        let mut places = [start, &result].map(|level| BoundsCache::new(level, &self.target.timeline.store));
        let landing = measure(changes, &mut places);

        let by_object = HashMap::from_iter(landing.iter().map(|it| (it.change.object, it)));
        let mut areas = Vec::from_iter(offered.areas.iter().map(|area| reworded(area, offered, &by_object)));
        let taken =
            Vec::from_iter(landing.iter().filter(|it| !offered.changes.contains_key(&it.change.object)));
        if !taken.is_empty() {
            areas.push(area("Brought by your choices".to_owned(), taken));
        }
        let mut authors = work_by_author(&landing);
        for author in offered.authors.keys() {
            authors.entry(author.clone()).or_default();
        }
        let mut changes = offered.changes.clone();
        changes.extend(landing.into_iter().map(|it| (it.change.object, it)));
        let (clashes, listing) = (offered.clashes.clone(), offered.listing.clone());
        Ok(Comparison { changed: result, changes, areas, authors, clashes, listing })
    }

    /// History is read only for the changes that land otherwise than they were offered.
    fn with_authors(
        &self,
        changes: Vec<ObjectChange>,
        offered: &Comparison,
    ) -> Result<Vec<ObjectChange>, Problem> {
        let (mut known, mut others) = (Vec::new(), Vec::new());
        for change in changes {
            let same_fields = |it: &ObjectChange| {
                it.fields.iter().map(|it| &it.field).eq(change.fields.iter().map(|it| &it.field))
            };
            match offered.changes.get(&change.object).map(|it| &it.change) {
                Some(made) if made.change == change.change && same_fields(made) => {
                    let mut change = ObjectChange { authors: made.authors.clone(), ..change };
                    for (own, made) in change.fields.iter_mut().zip(&made.fields) {
                        own.author.clone_from(&made.author);
                    }
                    known.push(change);
                }
                _ => others.push(change),
            }
        }
        self.after.name_authors(&mut others, self.since(), self.after.revision)?;
        known.append(&mut others);
        Ok(known)
    }
}

/// A group of which nothing lands keeps its words, which then say what is left out.
fn reworded(
    area: &AreaWithMembers,
    offered: &Comparison,
    landing: &HashMap<Id, &MeasuredChange>,
) -> AreaWithMembers {
    let AreaWithMembers { mut area, groups } = area.clone();
    let landed = |members: &[Id]| Vec::from_iter(members.iter().filter_map(|id| landing.get(id).copied()));
    for (group, members) in area.groups.iter_mut().zip(&groups) {
        let members = landed(members);
        if members.is_empty() {
            continue;
        }
        let (authors, parts) = (authors(&members), fold(members));
        let joined = |text: fn(&Group) -> String| Vec::from_iter(parts.iter().map(text)).join("; ");
        *group = ChangeGroup { authors, text: joined(|part| part.text()), ..*group };
        if area.stands_out {
            area.name = joined(name_standing_out);
        }
    }
    let mut authors = Vec::from_iter(area.groups.iter().flat_map(|group| group.authors.iter().cloned()));
    authors.sort_unstable();
    authors.dedup();
    let members = landed(&groups.concat());
    // A taken clash can put an object far from where it was offered.
    let elsewhere = members
        .iter()
        .filter_map(|it| it.place.filter(|place| offered.changes[&it.change.object].place != Some(*place)));
    let framed = area.bounds.and_then(|corners| Bounds::around(corners.map(Into::into)));
    let bounds = elsewhere.chain(framed).reduce(Bounds::union).map(Bounds::corners);
    let area = Area { counts: counts(members), authors, bounds, ..area };
    AreaWithMembers { area, groups }
}
