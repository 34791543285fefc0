//! Planning an edit as its author saw the level.

use foldhash::HashSet;

use super::{Edit, EditError, Op, Plan};
use crate::{Address, Delta, Id, Level, Seen, field, merge::Base};

impl Edit {
    /// Every object that the commands name, perhaps more than once.
    pub fn named(&self) -> Vec<Id> {
        let mut ids = Vec::new();
        for command in &self.commands {
            for &object in command.id.iter().chain(&command.ids) {
                ids.push(object);
                if !command.part.is_empty() {
                    ids.push(Address { object, part: command.part.clone() }.id());
                }
            }
            ids.extend(command.part.iter().chain(&command.parent).chain(&command.before));
            ids.extend(command.asset.iter().chain(&command.with));
            for (field, value) in &command.set {
                field.split(value, &mut |field, value| {
                    ids.extend(
                        value.and_then(|value| field.fit(&value).ok()).iter().flat_map(|value| value.ids()),
                    );
                });
            }
        }
        ids
    }

    /// As [`Self::plan`], for an author who saw `base`. Each write expects what its field held there.
    ///
    /// Only what the commands name, and all above that, is taken back to the base meanwhile. So the cost does not
    /// grow with what others have done, and a copy has the latest of what is below its original.
    pub fn plan_against(&self, level: &mut Level, base: &dyn Base) -> Result<Plan, EditError> {
        let (mut pending, mut visited, mut rewind) = (self.named(), HashSet::default(), Vec::new());
        let mut has_cycle = false;
        // What a colleague has overridden since is not the author's to apply.
        for command in self.commands.iter().filter(|command| command.op == Op::Apply) {
            for &instance in command.id.iter().chain(&command.ids) {
                pending.extend(level.users_by(instance, field::INSTANCE));
            }
        }
        for start in pending {
            let (mut next, mut path) = (Some(start), Vec::new());
            while let Some(id) = next.filter(|id| visited.insert(*id)) {
                let now = level.own_fields(id);
                let seen = base.object(id, &now);
                next = seen.id(&field::PARENT);
                path.push(id);
                rewind.extend(Delta::between(id, &now, &seen));
            }
            has_cycle |= next.is_some_and(|id| path.contains(&id));
        }
        // The author's own later parents can close a cycle with those of the base. Nothing has a place in that.
        if has_cycle {
            rewind.clear();
        }
        level.apply(&rewind);
        let plan = self.plan(level);
        level.unapply(&rewind);
        Ok(plan?.expecting(level, base))
    }
}

impl Plan {
    /// Has each write that expects nothing expect what its field held in `base`.
    pub fn expecting(mut self, level: &Level, base: &dyn Base) -> Self {
        for writes in self.writes.chunk_by_mut(|a, b| a.object == b.object) {
            let id = writes[0].object;
            let seen = base.object(id, &level.own_fields(id));
            for write in writes.iter_mut().filter(|write| write.seen == Seen::Current) {
                write.seen = Seen::Value(seen.get(&write.field));
            }
        }
        self
    }
}
