//! Removal yields to use: nothing is taken away that the other side has changed, built on or begun to refer to.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Attempt, ChangeKind, sides::Side};
use crate::{Delta, Field, Home, Id, Kind, Level, Object, Reason, Ruling, field};

impl Attempt<'_> {
    /// Holds the deletions, and the moves into or out of a prefab, that would take the other side's work.
    pub(super) fn hold_removals(&mut self, level: &Level, ruling: &Ruling) -> bool {
        let (deleted, moved): (Vec<Id>, Vec<Id>) =
            ruling.rehomed.iter().partition(|id| level.home(**id) == Home::Deleted);
        let gone = level.gone_with(deleted);
        let mut holder =
            DeletionHolder { level, gone: gone.iter().copied().collect(), kept: HashMap::default() };
        let mut revised = false;
        let has_orphans = self.writes.0.iter().any(|write| write.field == field::ORPHANED);
        for &id in &gone {
            let (whole, mut detail) = if self.is_their_work(level, id) {
                (true, format!("someone else changed or built on {}", level.title(id)))
            } else if self.is_new_part(level, id) {
                (true, format!("someone else made {} part of a prefab", level.title(id)))
            } else if let Some(user) = self.new_user(level, id) {
                (true, format!("{} is now used by {}", level.title(id), level.title(user)))
            } else if !level.is_live(id) && self.is_spared_by_author(level, id) {
                (false, format!("{} would be deleted with it", level.title(id)))
            } else {
                continue;
            };
            if has_orphans && self.is_orphaned(level, id) {
                detail = format!("the library has deleted {}, which this level uses", level.title(id));
            }
            revised |= holder.keep(self, id, whole, &detail.into());
        }
        for id in moved {
            revised |= self.hold_move_out_of_reach(level, ruling, id);
        }
        let mut checked = HashSet::default();
        for delta in &ruling.accepted {
            if delta.touches(&field::PREFAB) && !delta.creates() {
                revised |= self.hold_loss_of_parts(level, delta.id);
            }
            if level.kind(delta.id) == Some(Kind::ComponentType) && !delta.creates() {
                revised |= self.hold_loss_of_declarations(level, delta);
            }
            let left = self.sides.parent(level, Side::Current, delta.id);
            if let Some(prefab) =
                left.filter(|it| level.kind(*it) == Some(Kind::Prefab) && checked.insert(*it))
                && let Some(detail) = self.emptied_in_use(level, prefab)
            {
                revised |= holder.keep(self, delta.id, true, &detail);
                revised |= self.writes.hold(delta.id, &field::PARENT, Reason::Changed, &detail);
            }
        }
        revised
    }

    /// Whether an object goes because a library has deleted it, what it is in or the node that it overrides.
    fn is_orphaned(&self, level: &Level, id: Id) -> bool {
        let is_marked = |id| self.writes.get(id, &field::ORPHANED).is_some_and(|write| write.value.is_some());
        let mut nodes = [id].into_iter().chain(level.supports(id)).filter(|id| !level.is_live(*id));
        // An update marks just what it deletes by name, so a walk ends there.
        nodes.any(|node| {
            let mut above = [node].into_iter().chain(level.ancestors(node));
            above.find(|id| level.is_marked_deleted(*id)).is_some_and(is_marked)
        })
    }

    fn is_their_work(&self, level: &Level, id: Id) -> bool {
        self.sides.other_side_changed(level, id)
            && !self.sides.object(level, Side::Current, id).is_idle_override()
    }

    fn is_new_part(&self, level: &Level, id: Id) -> bool {
        let container = |side| self.sides.container(level, side, Some(id));
        self.writes.get(id, &field::DELETED).is_some()
            && container(Side::Current).is_some_and(|it| it != id && level.kind(it) == Some(Kind::Prefab))
            && ![Side::Base, Side::Made].map(container).contains(&container(Side::Current))
    }

    /// Whether the change's author did not delete it, as when its move out of a deleted parent is held.
    fn is_spared_by_author(&self, level: &Level, id: Id) -> bool {
        let was_moved_out = || {
            self.held_earlier(id).contains(&field::PARENT) && self.writes.get(id, &field::DELETED).is_none()
        };
        level.kind(id) != Some(Kind::Override)
            && (self.sides.is_live(level, Side::Made, id) || was_moved_out())
    }

    /// Whether the change's author left `user` naming `id`, and so knew what would come of that. An earlier write
    /// that was held may have been meant to end the use.
    fn was_known(&self, level: &Level, user: Id, id: Id) -> bool {
        let may_be_meant = self.merge.kind != ChangeKind::Unchecked
            || level.kind(id) != Some(Kind::Node)
            || level.address_of(user).is_some_and(|address| address.part.contains(&id));
        may_be_meant
            && level.names(&self.sides.object(level, Side::Made, user), id)
            && self.sides.is_live(level, Side::Made, user)
            && !self.is_in_doubt(level, user)
    }

    /// A live object that refers to `id` although its reference leads nowhere now, and that the author had not seen.
    fn new_user(&self, level: &Level, id: Id) -> Option<Id> {
        let is_new = |user: &Id| !level.reaches(*user, id) && !self.was_known(level, *user, id);
        level.referrers(id).filter(is_new).min()
    }

    /// A node in a prefab is out of reach of what is not.
    fn hold_move_out_of_reach(&mut self, level: &Level, ruling: &Ruling, id: Id) -> bool {
        if !self.sides.is_live(level, Side::Current, id) {
            return false;
        }
        let container = |side, id| self.sides.container(level, side, Some(id));
        let is_as_made = |id| container(Side::Made, id) == container(Side::Merged, id);
        let was_meant =
            |user, target| self.was_known(level, user, target) && is_as_made(id) && is_as_made(user);
        let lost_users = |target: Id| {
            level
                .dependants(target)
                .filter(move |user| !level.reaches(*user, target) && !was_meant(*user, target))
        };
        let user = [id].into_iter().chain(level.users_by(id, field::INSTANCE)).flat_map(lost_users).min();
        let lost_override = || self.changed_override(level, level.users(id));
        let is_lost_target = |target: &Id| {
            level.kind(*target) == Some(Kind::Node)
                && level.is_live(*target)
                && !level.reaches(id, *target)
                && !(was_meant(id, *target) && is_as_made(*target))
        };
        let lost_target = || level.object(id)?.uses().map(|(_, target)| target).find(is_lost_target);
        let lost = user.or_else(lost_override).map(|user| (user, id)).or_else(|| Some((id, lost_target()?)));
        let Some((user, target)) = lost else { return false };
        let detail: Arc<str> = format!("{} is now used by {}", level.title(target), level.title(user)).into();
        let was_moved = |id: &Id| ruling.delta(*id).is_some_and(|delta| delta.touches(&field::PARENT));
        let moved = [id].into_iter().chain(level.ancestors(id)).find(was_moved);
        moved.is_some_and(|moved| self.writes.hold(moved, &field::PARENT, Reason::Changed, &detail))
    }

    /// An instance that is unpacked, or given another prefab, loses its parts.
    fn hold_loss_of_parts(&mut self, level: &Level, instance: Id) -> bool {
        let Some(part) = self.changed_override(level, level.users_by(instance, field::INSTANCE)) else {
            return false;
        };
        let detail = format!("someone else changed or built on {}", level.title(part));
        self.writes.hold(instance, &field::PREFAB, Reason::Changed, &detail.into())
    }

    /// Components name their type and its properties by name, so a new name or a dropped property is a removal too.
    fn hold_loss_of_declarations(&mut self, level: &Level, delta: &Delta) -> bool {
        let declaration = self.sides.object(level, Side::Current, delta.id);
        let mut revised = false;
        for (field, _, value) in delta.changes() {
            let lost = match (field.whole(), field.key(), value) {
                (field::NAME, ..) => field::COMPONENTS.entry(declaration.name()),
                (field::PROPERTIES, Some(key), None) => {
                    field::COMPONENTS.entry(format!("{}.{key}", declaration.name()))
                }
                _ => continue,
            };
            let is_new_user = |id: Id, object: &Object| {
                let was_known = |it| self.sides.object(level, Side::Made, id).has(it);
                let used: Vec<Field> = object.names().filter(|it| lost.contains(it)).collect();
                level.is_in_effect(id) && !used.iter().all(was_known)
            };
            let users = level.all().filter(|(_, object)| object.has(&field::COMPONENTS));
            if let Some(user) = users.filter(|(id, it)| is_new_user(*id, it)).map(|(id, _)| id).min() {
                let detail = format!("{} is now used by {}", declaration.name(), level.title(user));
                revised |= self.writes.hold(delta.id, &field, Reason::Changed, &detail.into());
            }
        }
        revised
    }

    /// One of these objects that is an override of a part which is gone, and that the other side has changed or used.
    fn changed_override(&self, level: &Level, ids: impl Iterator<Item = Id>) -> Option<Id> {
        let lost = ids.filter(|id| level.kind(*id) == Some(Kind::Override) && !level.is_in_effect(*id));
        lost.filter(|id| self.is_their_work(level, *id) || self.new_user(level, *id).is_some()).min()
    }

    /// Why a prefab must keep its nodes, if it has none left and the other side has placed it.
    fn emptied_in_use(&self, level: &Level, prefab: Id) -> Option<Arc<str>> {
        if !level.is_live(prefab) || level.live_children(Some(prefab)).next().is_some() {
            return None;
        }
        let is_theirs = |user: &Id| !self.was_known(level, *user, prefab) || self.is_their_work(level, *user);
        let user = level.dependants(prefab).filter(is_theirs).min()?;
        Some(format!("{} is now used by {}", level.title(prefab), level.title(user)).into())
    }
}

/// Holds the deletions that stand in the way of keeping an object.
struct DeletionHolder<'a> {
    level: &'a Level,
    /// All that the change takes away.
    gone: HashSet<Id>,
    /// What is kept so far, and whether with all below it.
    kept: HashMap<Id, bool>,
}

impl DeletionHolder<'_> {
    /// Keeps an object with all above it and all that those use. `whole` keeps all below it too, even what the
    /// change deletes by name.
    fn keep(&mut self, attempt: &mut Attempt, id: Id, whole: bool, detail: &Arc<str>) -> bool {
        let level = self.level;
        let (mut pending, mut revised) = (vec![(id, whole)], false);
        while let Some((id, whole)) = pending.pop() {
            // An instance needs all of its prefab, and a stroke the whole terrain.
            let whole = whole || matches!(level.kind(id), Some(Kind::Prefab | Kind::Terrain));
            if !self.gone.contains(&id) || self.kept.get(&id).is_some_and(|kept| *kept || !whole) {
                continue;
            }
            self.kept.insert(id, whole);
            if attempt.writes.get(id, &field::DELETED).is_some_and(|write| write.deletes()) {
                revised |= attempt.writes.hold(id, &field::DELETED, Reason::Changed, detail);
            }
            for target in level.object(id).into_iter().flat_map(Object::references) {
                let is_node = level.kind(target) == Some(Kind::Node);
                pending.push((target, !is_node && level.parent(id) != Some(target)));
            }
            for child in level.all_children(id) {
                if whole || !level.is_marked_deleted(child) {
                    pending.push((child, whole));
                }
            }
            for user in level.all_users(id) {
                let goes_with_it = level.kind(user) == Some(Kind::Override)
                    && level.object(user).is_some_and(|it| it.id(&field::INSTANCE) == Some(id));
                if goes_with_it || level.kind(id) == Some(Kind::Terrain) {
                    pending.push((user, false));
                }
            }
        }
        revised
    }
}
