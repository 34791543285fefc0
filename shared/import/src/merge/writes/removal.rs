//! What the file's author has removed.

use foldhash::HashSet;
use setdress_model::{Delta, Id, Kind, Level, Object, field};

use super::PlanWriter;
use crate::merge::kinds::{standalone_assets, used_assets};

impl PlanWriter<'_> {
    /// Deletes or hides the topmost of these objects. Assets wait until all their users are known.
    pub(super) fn remove(&mut self, removed: &HashSet<Id>, before: &Level) {
        for &id in removed {
            if before.kind(id).is_some_and(Kind::is_asset) {
                self.unused.push(id);
            } else if self.current.parts.contains_key(&id) {
                if !before.parent(id).is_some_and(|parent| removed.contains(&parent)) {
                    self.hide(id, before);
                }
            } else if self.level.is_live(id)
                && !self.known(id).id(&field::PARENT).is_some_and(|it| removed.contains(&it))
            {
                self.write(id, &field::DELETED, Some(true.into()));
            }
        }
    }

    /// A part cannot be deleted. To the merge, hiding it is a write like any other, so this says whether a colleague
    /// has overridden what it hides.
    fn hide(&mut self, part: Id, before: &Level) {
        let mut hidden = before.descendants(part);
        hidden.retain(|id| self.current.parts.contains_key(id));
        let is_untouched = hidden.into_iter().chain([part]).all(|id| {
            self.level.object(id).is_none_or(|now| now.is_idle_override() || *now == self.known(id))
        });
        self.write_seen(part, &field::VISIBLE, Some(false.into()), is_untouched);
    }

    /// An asset goes with its last user. The author may have left it some that no file shows, such as in a prefab.
    pub(super) fn delete_unused(&mut self, mut made: Level) {
        for kind in standalone_assets().chain(used_assets()) {
            let is_unused = |id: &Id| {
                made.kind(*id) == Some(kind) && self.level.is_live(*id) && made.users(*id).next().is_none()
            };
            let unused: Vec<Id> = self.unused.iter().copied().filter(is_unused).collect();
            let deletion = Object::default().with(field::DELETED, true);
            made.apply(&unused.iter().map(|id| Delta::creating(*id, deletion.clone())).collect::<Vec<_>>());
            unused.into_iter().for_each(|id| self.write(id, &field::DELETED, Some(true.into())));
        }
    }
}
