//! Folding like changes into one line each, such as "added 48 Fort wall and Fort".

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use setdress_model::{Author, Id, Kind, field};
use setdress_protocol::api::{ChangeCounts, ChangeGroup};

use super::measures::{MeasuredChange, Verb};

/// How many names one line has before it counts the rest.
const NAMED: usize = 4;

/// Some changes of one sort by the same people. There is at least one.
pub(super) struct Group<'a>(pub Vec<&'a MeasuredChange>);

/// The weightiest first.
pub(super) fn fold<'a>(changes: impl IntoIterator<Item = &'a MeasuredChange>) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<(&Verb, &[Author]), Vec<_>>::new();
    for it in changes {
        groups.entry((&it.verb, &it.change.authors)).or_default().push(it);
    }
    let mut groups: Vec<_> = groups.into_values().map(Group).collect();
    groups.sort_by_key(|group| (group.0[0].verb.clone().min(Verb::Deleted), Reverse(weight(&group.0))));
    for Group(members) in &mut groups {
        // By length before the name itself, so that "Spawn 2" comes before "Spawn 10".
        members.sort_by_key(|it| (&it.stem, it.change.name.len(), &it.change.name));
    }
    groups
}

/// What is new or gone counts for more than what has shifted a little.
pub(super) fn weight(changes: &[&MeasuredChange]) -> usize {
    let own = |it: &&MeasuredChange| match it.verb {
        Verb::Adjusted => 1,
        Verb::Regrouped | Verb::Changed(_) => 3,
        _ => 6,
    };
    changes.iter().map(own).sum()
}

pub(super) fn counts<'a>(changes: impl IntoIterator<Item = &'a MeasuredChange>) -> ChangeCounts {
    let mut counts = ChangeCounts::default();
    changes.into_iter().for_each(|it| counts.add(it.change.change));
    counts
}

pub(super) fn authors(changes: &[&MeasuredChange]) -> Vec<Author> {
    BTreeSet::from_iter(changes.iter().flat_map(|it| &it.change.authors)).into_iter().cloned().collect()
}

/// Those with one stem and of one kind together, the weightiest first.
pub(super) fn by_stem<'a>(changes: &[&'a MeasuredChange]) -> Vec<Vec<&'a MeasuredChange>> {
    let mut stems = BTreeMap::<_, Vec<_>>::new();
    for it in changes {
        stems.entry((&it.stem, it.change.kind.map(Kind::name), &it.change.variant_of)).or_default().push(*it);
    }
    let mut stems: Vec<_> = stems.into_values().collect();
    stems.sort_by_key(|alike| Reverse(weight(alike)));
    stems
}

/// As in "A, B and C".
pub(super) fn listed(items: &[impl AsRef<str>]) -> String {
    match items.iter().map(AsRef::as_ref).collect::<Vec<_>>()[..] {
        [ref others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        ref all => all.concat(),
    }
}

impl Group<'_> {
    pub fn summary(&self) -> ChangeGroup {
        let authors = self.0[0].change.authors.clone();
        ChangeGroup { authors, text: self.text(), counts: counts(self.0.iter().copied()), left_out: 0 }
    }

    pub fn text(&self) -> String {
        let (members, names) = (&self.0, self.names());
        let by = if members.len() > 1 { "by up to" } else { "by" };
        let shift = members.iter().map(|it| it.shift).max_by(|a, b| a.length().total_cmp(&b.length()));
        let shift = shift.unwrap_or_default();
        let distance = match shift.length() {
            ..0.005 => String::new(),
            metres => format!(" {by} {} m", rounded(metres)),
        };
        let are_all_along = |sign: f64| members.iter().all(|it| sign * it.shift.y > 0.9 * it.shift.length());
        let distance = match (are_all_along(1.0), are_all_along(-1.0)) {
            (true, _) if !distance.is_empty() => format!(" up{distance}"),
            (_, true) if !distance.is_empty() => format!(" down{distance}"),
            _ => distance,
        };
        let text = match &members[0].verb {
            Verb::MovedFar => format!("moved {names}{distance}"),
            Verb::Resized => {
                let growth =
                    members.iter().map(|it| it.growth).max_by(|a, b| a.ln().abs().total_cmp(&b.ln().abs()));
                format!("scaled {names} {by} {} times", rounded(growth.unwrap_or(1.0)))
            }
            Verb::Deleted => format!("deleted {names}"),
            Verb::Hidden => format!("hid {names}"),
            Verb::Cleared(fields) => format!("removed the {} of {names}", listed(&Vec::from_iter(fields))),
            Verb::Added => format!("added {names}"),
            Verb::Restored => format!("brought back {names}"),
            Verb::Changed(fields) => format!("changed the {} of {names}", listed(&Vec::from_iter(fields))),
            Verb::Regrouped if distance.is_empty() => format!("regrouped {names}"),
            Verb::Regrouped => format!("regrouped and moved {names}{distance}"),
            Verb::Adjusted => {
                let fields = || members.iter().flat_map(|it| &it.change.fields).map(|it| &it.field);
                let verbs =
                    [(field::ROTATION, "turned"), (field::SCALE, "scaled"), (field::TRANSLATION, "moved")];
                let verbs =
                    verbs.iter().filter(|(own, _)| fields().any(|it| it == own)).map(|(_, verb)| verb);
                let verbs = listed(&Vec::from_iter(verbs));
                format!(
                    "{} {names}{distance}",
                    if members.len() > 1 { verbs.replace(" and ", " or ") } else { verbs }
                )
            }
        };
        let ends_sun = members.iter().any(|it| it.is_first_light);
        text + &self.reach() + if ends_sun { ", which turns off the default sun" } else { "" }
    }

    fn names(&self) -> String {
        let stems = by_stem(&self.0);
        let name = |alike: &Vec<&MeasuredChange>| {
            let MeasuredChange { change, stem, .. } = alike[0];
            let kind = change
                .kind
                .filter(|it| ![Kind::Node, Kind::Override, Kind::Stroke, Kind::Level].contains(it));
            let kind =
                kind.map(|kind| kind.name().replace('_', " ")).filter(|kind| !stem.ends_with(kind.as_str()));
            let name = match (alike.len(), kind) {
                (1, _) if stem.starts_with("unnamed ") => format!("an {stem}"),
                (1, Some(kind)) => format!("the {kind} {}", change.name),
                (1, None) => change
                    .within
                    .as_ref()
                    .map_or(change.name.clone(), |it| format!("{} in {it}", change.name)),
                (count, Some(kind)) => format!("{count} {stem} ({kind})"),
                (count, None) => format!("{count} {stem}"),
            };
            match &change.variant_of {
                Some(base) if alike.len() == 1 => format!("{name} (a variant of {base})"),
                Some(base) => format!("{name} (variants of {base})"),
                None => name,
            }
        };
        let mut names: Vec<_> = stems.iter().take(NAMED).map(name).collect();
        if stems.len() > NAMED {
            names.push(format!("{} more", stems[NAMED..].iter().map(Vec::len).sum::<usize>()));
        }
        listed(&names)
    }

    /// The nodes that use these assets.
    pub fn users(&self) -> Vec<Id> {
        let mut lists: Vec<_> = self.0.iter().map(|it| &it.users).collect();
        // The nodes of one prefab share one list.
        lists.sort_by_key(|list| list.as_ptr());
        lists.dedup_by_key(|list| list.as_ptr());
        let mut users: Vec<Id> = lists.into_iter().flat_map(|list| list.iter().copied()).collect();
        users.sort_unstable();
        users.dedup();
        users
    }

    fn reach(&self) -> String {
        let nodes = |count| if count == 1 { "1 node".to_owned() } else { format!("{count} nodes") };
        match (self.0.iter().map(|it| it.below).sum(), self.users().len()) {
            (0, 0) => String::new(),
            (0, users) => format!(", used by {}", nodes(users)),
            (below, _) => format!(", with {} below", nodes(below)),
        }
    }
}

/// To two figures or, from 10 on, to a whole number.
fn rounded(number: f64) -> f64 {
    let steps = if number < 1.0 {
        100.0
    } else if number < 10.0 {
        10.0
    } else {
        1.0
    };
    (number * steps).round() / steps
}
