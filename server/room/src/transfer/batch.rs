//! The changes of several files as one change, and so as one revision and one undo step.
//!
//! Each file is planned against the level as the files before it leave it. The batch keeps every file's own writes and
//! base, so the room merges them with what colleagues do just as it would each file alone.

use foldhash::{HashMap, HashSet};
use setdress_model::{Context, Field, Id, Level, Object, Value, Write, field, merge::ChangeKind};
use setdress_protocol::api::{Problem, problem};

use crate::Change;

#[derive(Default)]
pub(super) struct ImportBatch {
    /// The level with the changes so far.
    pub level: Level,
    base: HashMap<Id, Object>,
    writes: Vec<Write>,
    written: HashMap<Id, HashSet<Field>>,
    /// The writes that will be held.
    held: HashMap<(Id, Field), Option<Value>>,
}

/// What it takes to put a batch back as it was before a change.
pub(super) struct Savepoint {
    level: Level,
    write_count: usize,
    new_in_base: Vec<Id>,
}

impl ImportBatch {
    pub fn new(level: Level) -> Self {
        Self { level, ..Self::default() }
    }

    /// A change whose author saw the level as it is now. Its base is what it writes and names, what that hangs from,
    /// and all that is inside what it deletes.
    pub fn change_of(&self, writes: Vec<Write>) -> Change {
        let named = writes.iter().flat_map(|write| write.value.iter().flat_map(|value| value.ids()));
        let mut pending: Vec<Id> = writes.iter().map(|write| write.object).chain(named).collect();
        for write in writes.iter().filter(|write| write.field == field::DELETED) {
            for inside in self.level.descendants(write.object) {
                pending.extend(self.level.users_by(inside, field::INSTANCE).chain([inside]));
            }
        }
        let mut base = HashMap::default();
        while let Some(id) = pending.pop() {
            if let Some(object) = self.level.object(id)
                && base.insert(id, object.clone()).is_none()
            {
                let above = object.only(&[field::PARENT, field::PREFAB, field::INSTANCE, field::PART]);
                pending.extend(above.references());
            }
        }
        Change { base: Some(base.into_iter().collect()), ..writes.into() }
    }

    /// Takes in a change, unless it disagrees with an earlier one.
    pub fn add(&mut self, change: Change, context: &Context) -> Result<(), Problem> {
        let mut level = self.level.clone();
        let trial = Change { kind: ChangeKind::Unchecked, ..change.clone() }.merge_into(&mut level, context);
        let is_written = |id, field| self.written.get(id).is_some_and(|fields| fields.contains(field));
        // One revision cannot both write a field and hold another value for it. Several files can bring one conflict.
        let mut new = trial
            .ruling
            .held
            .iter()
            .filter(|it| self.held.get(&(it.object, it.field.clone())) != Some(&it.value));
        if let Some(held) = new.find(|held| is_written(&held.object, &held.field)) {
            let (name, field) = (self.level.title(held.object), &held.field);
            return Err(problem!(
                Invalid,
                "another of these files changes the {field} of {name} too; import it by itself"
            ));
        }
        for (id, object) in change.base.iter().flat_map(Level::all) {
            // What an earlier file made is part of the change, and not of its base.
            if !self.written.contains_key(&id) {
                self.base.entry(id).or_insert_with(|| object.clone());
            }
        }
        for write in &change.writes {
            self.written.entry(write.object).or_default().insert(write.field.clone());
        }
        self.held.extend(trial.ruling.held.into_iter().map(|it| ((it.object, it.field), it.value)));
        self.writes.extend(change.writes);
        self.level = level;
        Ok(())
    }

    pub fn savepoint_before(&self, change: &Change) -> Savepoint {
        let in_base = change.base.iter().flat_map(Level::all).map(|(id, _)| id);
        let new_in_base = in_base.filter(|id| !self.base.contains_key(id)).collect();
        Savepoint { level: self.level.clone(), write_count: self.writes.len(), new_in_base }
    }

    /// Takes back the savepoint's change, which must be the last.
    pub fn roll_back(&mut self, savepoint: Savepoint) {
        self.level = savepoint.level;
        self.writes.truncate(savepoint.write_count);
        for id in &savepoint.new_in_base {
            self.base.remove(id);
        }
        self.written.clear();
        for write in &self.writes {
            self.written.entry(write.object).or_default().insert(write.field.clone());
        }
        self.held.retain(|(id, field), _| self.written.get(id).is_some_and(|fields| fields.contains(field)));
    }

    pub fn finish(self) -> Change {
        Change { base: Some(self.base.into_iter().collect()), ..self.writes.into() }
    }
}
