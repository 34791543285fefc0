//! Working out what a revert takes back.

use setdress_model::{
    Command, Context, Delta, Edit, Id, Kind, Level, Write,
    merge::{self, ChangeKind},
    rule,
};
use setdress_protocol::api::{Code, Edge, Problem, Revert};

use super::{Change, Cursor, View};

/// A revert that has yet to be submitted.
pub struct PreparedRevert {
    pub(crate) label: String,
    /// The revisions to take back, newest first.
    pub(crate) steps: Vec<(u64, Vec<Delta>)>,
    /// Or else the change that leads to an earlier state.
    pub(crate) change: Option<Change>,
    /// What it takes back of the level's branch merges.
    pub(crate) merges: Vec<u64>,
}

impl View {
    pub fn prepare_revert(&self, revert: &Revert) -> Result<PreparedRevert, Problem> {
        let mut cursor = Cursor::new(&self.timeline, None);
        Ok(match revert {
            Revert::Edit(state) => {
                let number = self.find(Some(state), Edge::End)?;
                if number == 0 {
                    return Err(Code::Invalid.because("revision 0 is the empty level, and no edit"));
                }
                let label = format!("Revert {number}: {:.200}", cursor.heading(number)?.label);
                self.taking_back(label, vec![(number, cursor.deltas(number)?)])
            }
            Revert::Author { name, since, until } => {
                let (since, until) =
                    (self.find(Some(since), Edge::Start)?, self.find(until.as_deref(), Edge::End)?);
                let (mut walk, mut steps) = (self.author_walk(name, until)?, Vec::new());
                while walk.peek() > since {
                    let number = walk.take(&mut cursor)?.number;
                    if number <= until {
                        steps.push((number, cursor.deltas(number)?));
                    }
                }
                self.taking_back(format!("Revert {} edits by {name}", steps.len()), steps)
            }
            Revert::Object { id, to, subtree } => {
                let (number, earlier) = self.state_at(Some(to))?;
                let label = format!("Revert {} to {number}", self.level.title(self.existing(*id)?));
                let revert = self.leading_to(label, &self.with_object_from(&earlier, *id, *subtree));
                let change = revert.change.map(|change| Change { kind: ChangeKind::Unchecked, ..change });
                PreparedRevert { change, ..revert }
            }
            Revert::Level { to } => {
                let (number, earlier) = self.state_at(Some(to))?;
                let revert = self.leading_to(format!("Restore the level to {number}"), &earlier);
                PreparedRevert { merges: self.merges.tracked_after(number), ..revert }
            }
            Revert::Restore(ids) => {
                ids.iter().try_for_each(|id| self.existing(*id).map(drop))?;
                let what =
                    if let [id] = ids[..] { self.level.title(id) } else { format!("{} objects", ids.len()) };
                self.leading_to(format!("Restore {what:.200}"), &restored(self.level.clone(), ids))
            }
        })
    }

    fn taking_back(&self, label: String, steps: Vec<(u64, Vec<Delta>)>) -> PreparedRevert {
        let merges = steps.iter().map(|(number, _)| *number).filter(|number| self.merges.is_tracked(*number));
        PreparedRevert { label, merges: merges.collect(), steps, change: None }
    }

    fn leading_to(&self, label: String, target: &Level) -> PreparedRevert {
        let change = Change::between(&self.level, self.level.clone(), &self.level.diff(target));
        PreparedRevert { label, steps: Vec::new(), change: Some(change), merges: Vec::new() }
    }

    /// This level with one object, and all below it if asked, as in `earlier`.
    fn with_object_from(&self, earlier: &Level, id: Id, subtree: bool) -> Level {
        let mut ids = vec![id];
        if subtree {
            ids.extend([&self.level, earlier].into_iter().flat_map(|level| level.subtree(id)));
        }
        ids.sort_unstable();
        ids.dedup();
        let mut level = self.level.clone();
        if !earlier.is_live(id) && level.kind(id) != Some(Kind::Override) {
            // What it has taken in since, as a group does, is older than it and stays.
            for node in self.level.descendants(id).into_iter().filter(|it| earlier.is_live(*it)) {
                let parent = earlier.parent(node).filter(|it| level.is_live(*it));
                if self.level.parent(node).is_some_and(|it| !earlier.is_live(it))
                    && let Ok(plan) = Edit::new("", [Command::reparent([node], parent)]).plan(&mut level)
                {
                    rule(&mut level, plan.writes, &Context::open());
                }
            }
            rule(&mut level, vec![Write::deleting(id)], &Context::open());
            return level;
        }
        let deltas: Vec<_> = ids
            .iter()
            .filter_map(|id| Delta::between(*id, &level.own_fields(*id), &earlier.own_fields(*id)))
            .collect();
        level.apply(&deltas);
        // It needs the parents and the assets that it had then.
        ids.retain(|id| earlier.is_live(*id));
        let used = ids.iter().flat_map(|id| earlier.own_fields(*id).uses()).map(|(_, target)| target);
        let needed: Vec<Id> =
            ids.iter().copied().chain(used.filter(|target| earlier.is_live(*target))).collect();
        restored(level, &needed)
    }
}

fn restored(mut level: Level, ids: &[Id]) -> Level {
    let writes = merge::restore(&level, ids);
    rule(&mut level, writes, &Context::open());
    level
}
