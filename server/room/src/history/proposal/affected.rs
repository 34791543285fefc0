//! The level's own work that a merge bears on without writing to it. An approval holds only while that stays as it was.

use foldhash::HashSet;
use glam::DVec3;
use setdress_geometry::Bounds;
use setdress_model::{Delta, Id, Kind, Level, field};
use setdress_protocol::api::Conflict;

use super::{
    Proposal,
    places::{BoundsCache, lies_on_terrain},
};

const EVERYWHERE: Bounds = Bounds { min: DVec3::NEG_INFINITY, max: DVec3::INFINITY };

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

    /// What the level has changed since the base, on the ground that the merge reshapes.
    fn work_on_same_ground(&self, deltas: &[Delta], result: &Level) -> Vec<Id> {
        let (base, level) = (&self.before.level, &self.target.level);
        let mut places = [level, result].map(|it| BoundsCache::new(it, &self.target.timeline.store));
        let mut reshaped = Vec::new();
        for delta in deltas.iter().filter(|it| it.fields().any(|field| field != field::NAME)) {
            match result.kind(delta.id) {
                Some(Kind::Terrain) => reshaped.push(EVERYWHERE),
                kind if lies_on_terrain(kind) => {
                    reshaped.extend(places.iter_mut().filter_map(|side| side.place(delta.id)));
                }
                _ => {}
            }
        }
        let Some(all) = reshaped.iter().copied().reduce(Bounds::union) else { return Vec::new() };
        let is_reshaped = |place: Bounds| {
            overlap_from_above(&place, &all) && reshaped.iter().any(|it| overlap_from_above(&place, it))
        };
        let changed = base.diff(level).into_iter().map(|delta| delta.id);
        // What was made and undone has left no mark.
        let changed = changed.filter(|id| base.is_live(*id) || level.is_live(*id));
        changed.filter(|id| places[0].place(*id).is_some_and(is_reshaped)).collect()
    }
}

/// All that is in these objects, and all that refers to any of that.
fn lost_with(level: &Level, deleted: &HashSet<Id>) -> Vec<Id> {
    let tops = deleted.iter().filter(|id| !level.parent(**id).is_some_and(|it| deleted.contains(&it)));
    let lost = tops.flat_map(|id| level.subtree(*id)).filter(|id| level.is_live(*id));
    lost.flat_map(|id| level.referrers(id).chain([id])).collect()
}

fn overlap_from_above(a: &Bounds, b: &Bounds) -> bool {
    a.min.x <= b.max.x && b.min.x <= a.max.x && a.min.z <= b.max.z && b.min.z <= a.max.z
}
