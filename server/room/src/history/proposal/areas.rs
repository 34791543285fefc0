//! Sorting changes into areas, so that a reviewer can look at each in one picture.
//!
//! The few changes that stand out get an area each, and nudges all over the level get one together. The others start
//! in one area. The one with the most changes is cut in two, at the widest gap that has many on both sides, until each
//! is small or there are enough. One person's job, such as the walls of a fort, counts as one point and is never cut.

use std::{cmp::Reverse, collections::BTreeMap};

use glam::DVec3;
use setdress_geometry::Bounds;
use setdress_model::{Id, Kind};
use setdress_protocol::api::Area;

use super::{
    groups::{Group, authors, by_stem, counts, fold, listed, weight},
    measures::{FAR, MeasuredChange, Verb},
    places::BoundsCache,
};

const MAX_AREAS: usize = 12;
const MAX_STANDING_OUT: usize = 8;
/// Fewer changes than this can simply be read.
const MANY: usize = 20;
/// No more changes of one sort than this are an exception, and more are a job.
const FEW: usize = 3;
/// A job, or an area of few changes, that spreads less than this many metres is not cut.
const SMALL: f64 = 25.0;
/// The same for an area of many changes.
const TINY: f64 = 8.0;
/// A move of less than this many metres is a nudge.
const NUDGE: f64 = 1.0;
/// At each end of each axis, this share of an area's changes may be outside its picture.
const STRAYS_ONE_IN: usize = 50;

type Changes<'a> = Vec<&'a MeasuredChange>;

/// An area, with the objects in each of its groups.
#[derive(Clone)]
pub(super) struct AreaWithMembers {
    pub area: Area,
    pub groups: Vec<Vec<Id>>,
}

/// `places` are those of the state after the changes.
pub(super) fn areas(changes: &[MeasuredChange], places: &mut BoundsCache) -> Vec<AreaWithMembers> {
    let mut jobs: Vec<Changes> = fold(changes).iter().flat_map(|group| by_stem(&group.0)).collect();
    let mut found = Vec::new();
    if changes.len() >= MANY {
        let strays: Vec<_> = jobs.iter_mut().flat_map(take_strays).map(|it| vec![it]).collect();
        let scores = jobs.iter().map(|job| prominence(job)).chain(strays.iter().map(|_| FAR * FAR));
        let mut scored: Vec<_> =
            Vec::from_iter(scores).into_iter().zip(jobs.into_iter().chain(strays)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let count = scored.iter().take(MAX_STANDING_OUT).filter(|(score, _)| *score > 0.0).count();
        found.extend(scored.drain(..count).map(|(_, job)| standing_out(job, places)));
        jobs = scored.into_iter().map(|(_, job)| job).collect();
    }

    let (mut placed, mut nudges, mut unplaced) = (Vec::new(), Changes::new(), Changes::new());
    for mut job in jobs {
        unplaced.extend(job.extract_if(.., |it| it.place.is_none()));
        let Some(middle) = core(&centres(&job)) else { continue };
        let is_wide = middle.size().max_element() > SMALL;
        if is_wide
            && job.len() >= MANY
            && job.iter().all(|it| it.verb == Verb::Adjusted && it.shift.length() < NUDGE)
        {
            nudges.extend(job);
        } else if is_wide || job.len() <= FEW {
            placed.extend(centres(&job).into_iter().zip(job));
        } else {
            placed.extend(job.into_iter().map(|it| (middle.centre(), it)));
        }
    }
    let mut clusters = clusters(placed);
    clusters.sort_by_key(|cluster| Reverse(weight(cluster)));
    let mut uses = BTreeMap::<String, usize>::new();
    for cluster in clusters {
        let name = name_of(&cluster);
        let number = uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        found.push(area(if *number > 1 { format!("{name} ({number})") } else { name }, cluster));
    }
    for (name, rest) in [("Small adjustments all over", nudges), ("Assets and settings", unplaced)] {
        if !rest.is_empty() {
            found.push(area(name.to_owned(), rest));
        }
    }
    found
}

/// How much a job stands out, if at all.
fn prominence(job: &[&MeasuredChange]) -> f64 {
    let own = |it: &&MeasuredChange| match it.verb {
        Verb::MovedFar => 100.0 + it.shift.length(),
        Verb::Resized => 50.0 + it.size(),
        Verb::Deleted | Verb::Hidden | Verb::Cleared(_) if it.place.is_some() => {
            1.0 + it.size() + it.below as f64
        }
        // It is now in the air, or under the ground.
        Verb::Adjusted if it.shift.y.abs() > it.size().max(2.0 * NUDGE) => it.shift.y.abs(),
        _ if it.change.kind == Some(Kind::Level) => 100.0,
        _ if it.users.len() >= MANY => it.users.len().min(100) as f64,
        _ => 0.0,
    };
    match job.len() {
        _ if job.iter().any(|it| it.is_first_light) => 100.0,
        ..=FEW => job.iter().map(own).fold(0.0, f64::max),
        _ => 0.0,
    }
}

/// Takes out the few additions that are far from all their like.
fn take_strays<'a>(job: &mut Changes<'a>) -> Changes<'a> {
    let points = centres(job);
    let most =
        without_ends(&points, points.len() / 4).filter(|_| job.len() > 2 * FEW && job[0].verb == Verb::Added);
    let Some(most) = most else { return Vec::new() };
    let reach = SMALL.max(4.0 * most.size().length());
    let is_stray =
        |it: &&MeasuredChange| it.place.is_some_and(|it| it.centre().distance(most.centre()) > reach);
    if job.iter().copied().filter(is_stray).count() > FEW {
        return Vec::new();
    }
    job.extract_if(.., |it| is_stray(it)).collect()
}

fn standing_out(job: Changes, places: &mut BoundsCache) -> AreaWithMembers {
    let group = Group(job);
    let own = group.0.iter().flat_map(|it| it.place.into_iter().chain(it.earlier_place));
    let users: Vec<Bounds> = group.users().into_iter().filter_map(|node| places.place(node)).collect();
    let bounds = own.reduce(Bounds::union).or_else(|| frame(&users));
    let mut found = area(name_standing_out(&group), group.0);
    (found.area.stands_out, found.area.bounds) = (true, bounds.map(Bounds::corners));
    found
}

pub(super) fn name_standing_out(group: &Group) -> String {
    let MeasuredChange { change, verb, is_first_light, .. } = group.0[0];
    let who = if change.authors.is_empty() { "Someone".to_owned() } else { listed(&change.authors) };
    let where_to = if *verb == Verb::Added && !is_first_light { " far from the others" } else { "" };
    format!("{who} {}{where_to}", group.text())
}

/// Each change comes with the point that it counts as.
fn clusters(placed: Vec<(DVec3, &MeasuredChange)>) -> Vec<Changes<'_>> {
    let spread = |cluster: &[(DVec3, _)]| {
        core(&Vec::from_iter(cluster.iter().map(|(point, _)| *point))).map_or(DVec3::ZERO, Bounds::size)
    };
    let is_wide = |cluster: &&mut Vec<_>| {
        spread(cluster).max_element() > if cluster.len() < MANY { SMALL } else { TINY }
    };
    let mut clusters = Vec::from_iter((!placed.is_empty()).then_some(placed));
    while clusters.len() < MAX_AREAS
        && let Some(busiest) = clusters.iter_mut().filter(is_wide).max_by_key(|cluster| cluster.len())
    {
        let axis = spread(busiest).max_position();
        busiest.sort_by(|a, b| a.0[axis].total_cmp(&b.0[axis]));
        let places: Vec<f64> = busiest.iter().map(|(point, _)| point[axis]).collect();
        // The root keeps a stray that is far out from counting for more than half of a crowd.
        let worth = |at: &usize| (places[*at] - places[at - 1]).sqrt() * *at.min(&(places.len() - at)) as f64;
        let Some(cut) = (1..places.len()).max_by(|a, b| worth(a).total_cmp(&worth(b))) else { break };
        let rest = busiest.split_off(cut);
        clusters.push(rest);
    }
    clusters.into_iter().map(|cluster| cluster.into_iter().map(|(_, change)| change).collect()).collect()
}

fn centres(changes: &[&MeasuredChange]) -> Vec<DVec3> {
    changes.iter().filter_map(|it| it.place).map(Bounds::centre).collect()
}

/// Around some points, but for a few strays.
fn core(points: &[DVec3]) -> Option<Bounds> {
    without_ends(points, points.len() / STRAYS_ONE_IN)
}

/// Around some points, without `count` of them at each end of each axis.
fn without_ends(points: &[DVec3], count: usize) -> Option<Bounds> {
    let mut bounds = Bounds::around(points.iter().copied())?;
    for axis in 0..3 {
        let mut places: Vec<f64> = points.iter().map(|point| point[axis]).collect();
        places.sort_by(f64::total_cmp);
        (bounds.min[axis], bounds.max[axis]) = (places[count], places[places.len() - 1 - count]);
    }
    Some(bounds)
}

/// What a picture of these places should hold. Neither a stray nor a moved ground may push the camera far out.
pub(super) fn frame(places: &[Bounds]) -> Option<Bounds> {
    let all = places.iter().copied().reduce(Bounds::union)?;
    let middle = core(&Vec::from_iter(places.iter().map(|it| it.centre())))?;
    Some(if places.len() > 2 { all.intersection(middle.grown(SMALL / 2.0)) } else { all })
}

/// After its weightiest work, and the next if that is at least half as weighty.
fn name_of(changes: &[&MeasuredChange]) -> String {
    let stems = by_stem(changes);
    let weighty = stems.iter().take(2).filter(|alike| 2 * weight(alike) >= weight(&stems[0]));
    listed(&Vec::from_iter(
        weighty.map(|alike| if let [only] = alike[..] { &only.change.name } else { &alike[0].stem }),
    ))
}

pub(super) fn area(name: String, changes: Changes) -> AreaWithMembers {
    // A picture should show where things came from too, if that is near.
    let places = changes
        .iter()
        .flat_map(|it| it.place.into_iter().chain(it.earlier_place.filter(|_| it.shift.length() < SMALL)));
    let bounds = frame(&Vec::from_iter(places)).map(Bounds::corners);
    let authors = authors(&changes);
    let (counts, groups) = (counts(changes.iter().copied()), fold(changes));
    AreaWithMembers {
        area: Area {
            name,
            stands_out: false,
            groups: groups.iter().map(Group::summary).collect(),
            bounds,
            counts,
            authors,
        },
        groups: groups.iter().map(|group| group.0.iter().map(|it| it.change.object).collect()).collect(),
    }
}
