//! Merging two branches that have both updated from one library. That is no work of either's, so the newer stands.

use std::collections::BTreeSet;

use super::writes_for;
use crate::{Delta, FILING, Id, Level, Seen, Write, field};

pub(super) fn keep_newer_links(level: &Level, base: &Level, source: &Level, writes: &mut Vec<Write>) {
    keep_newer_entries(level, base, source, writes);
    let is_contested = |asset: &Id| {
        let [own, theirs] = [level, source].map(|it| it.get(*asset).and_then(|it| it.link()));
        own.zip(theirs).is_some_and(|(own, theirs)| own.level == theirs.level) && own != base.link(*asset)
    };
    let relinked = writes.iter().filter(|write| write.field == field::LIBRARY).map(|write| write.object);
    let contested: BTreeSet<Id> = relinked.filter(is_contested).collect();
    if contested.is_empty() {
        return;
    }
    let is_in_contested = |id| source.linked_asset(id).is_some_and(|asset| contested.contains(&asset));
    let is_filing = |write: &Write| contested.contains(&write.object) && FILING.contains(&write.field);
    writes.retain(|write| is_filing(write) || !is_in_contested(write.object));

    // The level's update may have changed what the source's has left as it was in the base.
    let mut members = BTreeSet::new();
    for &asset in &contested {
        let [own, theirs] = [level, source].map(|it| it.link(asset).map(|link| link.revision));
        for side in [level, source].into_iter().filter(|_| theirs > own) {
            members
                .extend(side.subtree(asset).into_iter().filter(|id| side.linked_asset(*id) == Some(asset)));
        }
    }
    let difference = |id: Id| Delta::between(id, &level.own_fields(id), &source.own_fields(id));
    let deltas: Vec<Delta> = members.into_iter().filter_map(difference).collect();
    writes.extend(writes_for(level, level, &deltas).into_iter().filter(|write| !is_filing(write)));
}

fn keep_newer_entries(level: &Level, base: &Level, source: &Level, writes: &mut Vec<Write>) {
    let [own, before, theirs] = [level, base, source].map(|it| it.own_fields(Id::LEVEL).libraries());
    let is_newer = |write: &Write| {
        let library =
            Id::from_canonical(write.field.key().filter(|_| field::LIBRARIES.contains(&write.field))?)?;
        let (own, theirs) = (own.get(&library)?, theirs.get(&library)?);
        (before.get(&library) != Some(own)).then_some((theirs.all, theirs.revision) > (own.all, own.revision))
    };
    writes.retain_mut(|write| is_newer(write).inspect(|_| write.seen = Seen::Current).unwrap_or(true));
}
