//! The level's own work that a merge bears on without writing to it. An approval holds only while that stays as it was.

use foldhash::HashSet;
use setdress_geometry::Bounds;
use setdress_model::{Delta, Id, Kind, Level, field};
use setdress_protocol::api::Conflict;

use super::{Proposal, places::BoundsCache};

impl Proposal {
    /// `deltas` turn the level into `result`, and any of the `clashes` may yet be taken. Each object comes as the change
    /// that would make it.
    pub(super) fn affected_work(&self, deltas: &[Delta], clashes: &[Conflict], result: &Level) -> Vec<Delta> {
        let level = &self.target.level;
        let deleted = deltas.iter().filter(|it| it.deletes()).map(|it| it.id);
        let contested = clashes.iter().filter(|it| it.field == field::DELETED).map(|it| it.object);
        let mut ids = lost_with(level, &deleted.chain(contested).collect());
        ids.extend(self.work_on_same_ground(deltas, result));
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().map(|id| Delta::creating(id, level.own_fields(id))).collect()
    }

    /// The strokes and roads that the level has changed since the base, where the merge has some too.
    fn work_on_same_ground(&self, deltas: &[Delta], result: &Level) -> Vec<Id> {
        let mut places = BoundsCache::new(result, &self.target.timeline.store);
        let mut place = |delta: &Delta| {
            let lies_on_terrain = matches!(result.kind(delta.id), Some(Kind::Stroke | Kind::Road));
            Some((delta.id, lies_on_terrain.then(|| places.place(delta.id))??))
        };
        let merged = Vec::from_iter(deltas.iter().filter_map(&mut place));
        if merged.is_empty() {
            return Vec::new();
        }
        let (base, level) = (&self.before.level, &self.target.level);
        let mut own = base.diff(level);
        // One that was made and undone has left no mark.
        own.retain(|it| base.is_live(it.id) || level.is_live(it.id));
        let own = own.iter().filter_map(place);
        own.filter(|(_, own)| merged.iter().any(|(_, it)| overlap_from_above(own, it)))
            .map(|(id, _)| id)
            .collect()
    }
}

/// All that is in these objects, and all that refers to any of that.
fn lost_with(level: &Level, deleted: &HashSet<Id>) -> Vec<Id> {
    let tops = deleted.iter().filter(|id| !level.parent(**id).is_some_and(|it| deleted.contains(&it)));
    let lost = tops.flat_map(|id| level.subtree(*id)).filter(|id| level.is_live(*id));
    lost.flat_map(|id| level.users(id).chain([id])).collect()
}

fn overlap_from_above(a: &Bounds, b: &Bounds) -> bool {
    a.min.x <= b.max.x && b.min.x <= a.max.x && a.min.z <= b.max.z && b.min.z <= a.max.z
}
