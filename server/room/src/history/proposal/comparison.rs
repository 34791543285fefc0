//! What there is to read of a proposal, whatever the reviewer chooses: its changes, areas, authors and clashes.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use setdress_geometry::Bounds;
use setdress_model::{Author, BlobHash, Context, Delta, Field, Id, Kind, Level};
use setdress_protocol::api::{
    AuthorWork, Choices, Conflict, Problem, ResultPictureQuery, pack_deltas, problem,
};
use setdress_world::World;

use super::{
    Proposal,
    areas::{AreaWithMembers, areas},
    ground::Ground,
    groups::{Group, counts, fold},
    measures::{MeasuredChange, measure, nodes_using},
    places::BoundsCache,
};
use crate::history::{View, diff::readable_changes};

/// Around an area, so that a small change is seen in its place.
const MARGIN_METRES: f64 = 1.0;
/// More outlines than this would cover the picture, and make its job large.
const MAX_OUTLINED: usize = 10_000;

pub(super) struct Comparison {
    /// The level with all the changes that do not clash.
    pub changed: Level,
    pub changes: HashMap<Id, MeasuredChange>,
    pub areas: Vec<AreaWithMembers>,
    pub authors: BTreeMap<Author, AuthorWork>,
    pub clashes: Vec<Conflict>,
    pub listing: String,
}

/// What a picture of the result frames and marks.
pub struct PictureSubject {
    /// Two corners, in whole metres.
    pub region: Option<[[i32; 3]; 2]>,
    /// The nodes and parts to mark if they differ. With no list, all are.
    pub nodes: Option<Vec<Id>>,
}

impl Comparison {
    pub fn area(&self, index: usize) -> Result<&AreaWithMembers, Problem> {
        let count = self.areas.len();
        self.areas
            .get(index)
            .ok_or_else(|| problem!(NotFound, "there is no such area; the request has {count}"))
    }
}

impl Proposal {
    pub(super) fn comparison(&self) -> Result<Arc<Comparison>, Problem> {
        let key = [self.start(), &self.before, &self.after].map(View::key);
        let timeline = &self.target.timeline;
        let comparison = timeline.reviews.comparisons.get_or_make(key, || self.compare().map(Arc::new));
        timeline.count_states();
        comparison
    }

    fn compare(&self) -> Result<Comparison, Problem> {
        let Self { target, before, after, .. } = self;
        let (changed, mut changes, mut clashes, listing) = if self.is_range() {
            let changes = readable_changes(&before.level.diff(&after.level), &before.level, &after.level);
            (after.level.clone(), changes, Vec::new(), after.revision.to_string())
        } else {
            let trial =
                target.try_merge(target.branch_change(before.level.clone(), after)?, after, &Context::open());
            let clashing =
                trial.conflicts.iter().map(|it| format!("{} {} {:?}", it.object, it.field, it.theirs));
            let affected = self.affected_work(&trial.deltas, &trial.conflicts, &trial.merged);
            let around = [String::from_iter(clashing).into_bytes(), pack_deltas(&affected)].concat();
            let around = BlobHash::of(&around).to_string();
            (trial.merged, trial.changes, trial.conflicts, format!("{}-{around:.16}", trial.fingerprint))
        };
        after.name_authors(&mut changes, self.since(), after.revision)?;
        self.name_both_sides(&mut clashes)?;

        let mut places =
            [&self.start().level, &changed].map(|level| BoundsCache::new(level, &target.timeline.store));
        let changes = measure(changes, &mut places);
        let areas = areas(&changes, &mut places[1]);
        let authors = work_by_author(&changes);
        let changes = changes.into_iter().map(|it| (it.change.object, it)).collect();
        Ok(Comparison { changed, changes, areas, authors, clashes, listing })
    }

    /// From history, since the level's last writer of a value may only have merged it, or have come after the request.
    fn name_both_sides(&self, clashes: &mut [Conflict]) -> Result<(), Problem> {
        let Self { target, before, after, .. } = self;
        let fields = |side: &View, id: Id| {
            let delta = Delta::between(id, &before.level.own_fields(id), &side.level.own_fields(id));
            (id, Vec::from_iter(delta.iter().flat_map(Delta::fields)))
        };
        let wanted = clashes.iter().map(|it| fields(after, it.object)).collect();
        let in_branch = after.last_writers(wanted, self.since(), after.revision)?;
        let subjects = clashes.iter().filter_map(|it| it.clash.as_ref()).map(|it| fields(target, it.subject));
        let in_level = target.last_writers(subjects.collect(), 1, target.revision)?;
        let writer = |writers: Option<&Vec<(Field, Author)>>, field: &Field| {
            let own = writers?.iter().find(|(written, _)| written == field);
            own.or(writers?.first()).map(|(_, author)| author.clone())
        };
        for Conflict { object, field, author, clash, .. } in clashes {
            *author = writer(in_branch.get(object), field).unwrap_or_default();
            if let Some(clash) = clash {
                clash.by = writer(in_level.get(&clash.subject), field).or(clash.by.take());
            }
        }
        Ok(())
    }

    /// What the picture of an area, of a clash or else of the whole level shows.
    pub fn picture(
        &self,
        query: &ResultPictureQuery,
        choices: &Choices,
        world: Option<World>,
    ) -> Result<PictureSubject, Problem> {
        let (comparison, store) = (self.comparison_with(choices)?, &self.target.timeline.store);
        let (levels, objects, corners) = match (query.area, query.clash) {
            (None, None) => return Ok(PictureSubject { region: None, nodes: query.plain.then(Vec::new) }),
            (Some(_), Some(_)) => return Err(problem!(Invalid, "give an area or a clash, not both")),
            (Some(index), None) => {
                let area = comparison.area(index)?;
                let bounds = Ground::new(&comparison, store, world).around(area);
                ([&self.start().level, &comparison.changed], area.groups.concat(), bounds)
            }
            (None, Some(number)) => {
                let clash = comparison.clashes.iter().find(|it| it.id == number);
                let object =
                    clash.ok_or_else(|| problem!(NotFound, "the request has no clash {number}"))?.object;
                // Around both sides, so that the camera stays whichever is chosen.
                let levels = [&self.target.level, &self.after.level];
                let places = levels.iter().filter_map(|level| BoundsCache::new(level, store).place(object));
                (levels, vec![object], places.reduce(Bounds::union).map(Bounds::corners))
            }
        };
        let region = corners.map(|[min, max]| {
            [
                min.map(|it| (it - MARGIN_METRES).floor() as i32),
                max.map(|it| (it + MARGIN_METRES).ceil() as i32),
            ]
        });
        Ok(PictureSubject {
            region,
            nodes: if query.plain { Some(Vec::new()) } else { drawn_for(&objects, levels) },
        })
    }
}

pub(super) fn work_by_author(changes: &[MeasuredChange]) -> BTreeMap<Author, AuthorWork> {
    let mut by_author = BTreeMap::<&Author, Vec<_>>::new();
    for it in changes {
        it.change.authors.iter().for_each(|author| by_author.entry(author).or_default().push(it));
    }
    let work = |own: Vec<&MeasuredChange>| AuthorWork {
        counts: counts(own.iter().copied()),
        summary: fold(own).iter().map(Group::text).collect(),
    };
    by_author.into_iter().map(|(author, own)| (author.clone(), work(own))).collect()
}

/// The nodes and parts that show changes to these objects, if they can be told from the others.
fn drawn_for(objects: &[Id], levels: [&Level; 2]) -> Option<Vec<Id>> {
    let mut nodes = Vec::new();
    for level in levels {
        let (mut own, mut assets) = (Vec::new(), Vec::new());
        for id in objects.iter().map(|id| level.address_of(*id).map_or(*id, |address| address.object)) {
            match (level.kind(id), level.prefab_around(Some(id))) {
                // What terrain and scatter draw has ids of its own, and the level's settings show everywhere.
                (Some(kind), _) if kind.is_world() || kind == Kind::Level => return None,
                (Some(Kind::Node), None) => own.extend([id].into_iter().chain(level.descendants(id))),
                (_, prefab) => assets.push(prefab.unwrap_or(id)),
            }
        }
        own.extend(nodes_using(level, assets));
        nodes.extend(own.iter().flat_map(|node| level.parts(*node)).map(|part| part.id()));
        nodes.extend(own);
    }
    nodes.sort_unstable();
    nodes.dedup();
    (nodes.len() <= MAX_OUTLINED).then_some(nodes)
}
