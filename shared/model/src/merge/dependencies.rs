//! Nothing lands that needs what the other side has deleted: that comes back, or the write is held.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Attempt, ChangeKind, TRANSFORM, sides::Side};
use crate::{Field, Id, Kind, Level, Object, Reason, Ruling, Value, Write, field};

impl Attempt<'_> {
    /// Brings back the nodes that a branch has changed or built on.
    pub(super) fn revive_nodes(&mut self, level: &Level, ruling: &Ruling) -> bool {
        if self.merge.kind != ChangeKind::Branch {
            return false;
        }
        let mut wanted = Vec::new();
        for held in ruling.held.iter().filter(|held| held.reason == Reason::Deleted) {
            if held.field == field::PARENT {
                wanted.extend(held.value.as_ref().and_then(Value::as_id));
            }
            if held.field != field::ORDER && held.field != field::DELETED {
                wanted.push(held.object);
            }
        }
        wanted.retain(|id| self.was_taken_away(level, *id));
        self.revive(level, wanted)
    }

    /// Checks what each accepted write names, and all that a restored object does.
    pub(super) fn meet_dependencies(&mut self, level: &Level, ruling: &Ruling) -> bool {
        let mut needs: Vec<(Id, Field, Id)> = Vec::new();
        for delta in ruling.accepted.iter().filter(|delta| level.is_live(delta.id) && !delta.after.is_empty())
        {
            needs.extend(delta.after.uses().map(|(field, target)| (delta.id, field, target)));
            for target in level.supports(delta.id) {
                needs.extend(delta.after.names().map(|field| (delta.id, field, target)));
            }
        }
        let returned = ruling
            .rehomed
            .iter()
            .filter(|id| level.is_live(**id) && !self.sides.is_live(level, Side::Current, **id));
        for &id in returned {
            let overrides = level.users_by(id, field::INSTANCE);
            let objects =
                [id].into_iter().chain(overrides).filter_map(|user| Some((user, level.object(user)?)));
            for (user, object) in objects {
                needs.extend(Object::uses(object).map(|(_, target)| (user, field::DELETED, target)));
            }
        }

        let (mut wanted, mut revised) = (Vec::new(), false);
        for (user, field, target) in needs {
            let (reason, why) = if self.is_missed(level, user, &field, target) {
                let is_asset = level.kind(target).is_some_and(Kind::is_asset);
                if (is_asset || self.merge.kind == ChangeKind::Branch) && self.can_revive(level, target) {
                    wanted.push(target);
                    continue;
                }
                (Reason::Deleted, "is deleted")
            } else if self.was_moved_away(level, user, target) {
                (Reason::Changed, "has moved into or out of a prefab")
            } else if TRANSFORM.contains(&field) && self.has_other_parent(level, user, target) {
                (Reason::Changed, "has another parent in its prefab")
            } else {
                continue;
            };
            let detail: Arc<str> = format!("{} {why}", level.title(target)).into();
            revised |= self.hold_use(level, ruling, user, &field, reason, &detail);
        }
        revised | self.revive(level, wanted)
    }

    /// Whether the change's author had an object that the merged level lacks.
    fn was_taken_away(&self, level: &Level, id: Id) -> bool {
        !level.is_live(id) && self.sides.is_live(level, Side::Made, id)
    }

    /// Whether `user` needs an object that is gone, and the author cannot have meant that.
    fn is_missed(&self, level: &Level, user: Id, field: &Field, target: Id) -> bool {
        let is_unseen_use =
            || *field == field::DELETED && !level.names(&self.sides.object(level, Side::Made, user), target);
        // A component may name a part that is no object. All else that is named must be one.
        let was_never_seen = || {
            (level.kind(target).is_some() || field.whole() != field::COMPONENTS)
                && self.sides.object(level, Side::Made, target).kind().is_none()
        };
        let is_unforeseen = || {
            is_unseen_use()
                || !self.sides.is_live(level, Side::Made, user)
                || was_never_seen()
                || self.is_in_doubt(level, target)
                || self.merge.base.is_some_and(|base| base.has_unseen_deletion(target))
        };
        self.was_taken_away(level, target) || !level.is_live(target) && is_unforeseen()
    }

    /// Whether the author may have seen an object elsewhere, since an earlier write to it or above it was held.
    pub(super) fn is_in_doubt(&self, level: &Level, id: Id) -> bool {
        self.sides.chain(level, Side::Made, Some(id)).any(|it| !self.held_earlier(it).is_empty())
    }

    /// Whether a reference worked where it was made, and leads nowhere in the merged level.
    fn was_moved_away(&self, level: &Level, user: Id, target: Id) -> bool {
        if level.kind(user) == Some(Kind::Override) && !level.is_in_effect(user) {
            // Its instance was unpacked or given another prefab, or its part has left that.
            return level.is_live(target) && self.differs_in_prefabs(level, target);
        }
        level.is_live(target)
            && !level.reaches(user, target)
            && [user, target]
                .into_iter()
                .chain(level.supports(target))
                .any(|id| self.differs_in_prefabs(level, id) || self.is_in_doubt(level, id))
    }

    /// Whether `user` overrides the node `target`, whose parent is not the one that its transform was written for.
    fn has_other_parent(&self, level: &Level, user: Id, target: Id) -> bool {
        level.address_of(user).is_some_and(|address| address.part.last() == Some(&target))
            && self.sides.parent(level, Side::Made, target) != level.parent(target)
    }

    /// Whether a node is in another prefab, or an instance of another, than where the change was made.
    fn differs_in_prefabs(&self, level: &Level, id: Id) -> bool {
        let prefabs = |side| {
            let prefab = self.sides.object(level, side, id).id(&field::PREFAB);
            (prefab, self.sides.container(level, side, Some(id)))
        };
        prefabs(Side::Made) != prefabs(Side::Merged) || self.was_taken_away(level, id)
    }

    /// Holds the write by which `user` came to need something. For `deleted`, that is the one that restored it.
    fn hold_use(
        &mut self,
        level: &Level,
        ruling: &Ruling,
        user: Id,
        field: &Field,
        reason: Reason,
        detail: &Arc<str>,
    ) -> bool {
        if *field != field::DELETED {
            return self.writes.hold(user, field, reason, detail);
        }
        let node = level.address_of(user).map_or(user, |address| address.object);
        let mut revised = false;
        for id in [node].into_iter().chain(level.ancestors(node)) {
            let Some(delta) = ruling.delta(id).filter(|_| !self.sides.is_live(level, Side::Current, id))
            else {
                continue;
            };
            for field in
                [field::KIND, field::DELETED, field::PARENT].iter().filter(|field| delta.touches(field))
            {
                revised |= self.writes.hold(id, field, reason, detail);
            }
        }
        revised
    }

    /// What must be restored for an object to be live.
    fn marked_above(level: &Level, id: Id) -> impl Iterator<Item = Id> {
        let node = level.address_of(id).map_or(id, |address| address.object);
        [node].into_iter().chain(level.ancestors(node)).filter(|id| level.is_marked_deleted(*id))
    }

    /// It cannot if it never reached this level, if it is a prefab whose nodes have left, or if restoring it has been
    /// tried and held.
    fn can_revive(&self, level: &Level, id: Id) -> bool {
        let node = level.address_of(id).map_or(id, |address| address.object);
        level.kind(node).is_some_and(|kind| kind != Kind::Prefab || level.all_children(id).next().is_some())
            && Self::marked_above(level, id).all(|id| self.writes.get(id, &field::DELETED).is_none())
    }

    fn revive(&mut self, level: &Level, mut wanted: Vec<Id>) -> bool {
        wanted.sort_unstable();
        wanted.dedup();
        wanted.retain(|id| self.can_revive(level, *id));
        let (mut writes, mut listed) = (Vec::new(), HashSet::default());
        for id in
            wanted.into_iter().flat_map(|id| Self::marked_above(level, id)).filter(|id| listed.insert(*id))
        {
            self.sides.will_write(level, id);
            self.merged.revived.push(id);
            writes.push(Write::restoring(id));
        }
        self.rewrite(writes)
    }
}
