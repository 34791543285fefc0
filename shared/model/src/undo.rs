//! Taking changes back without taking anyone else's with them.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::{
    Context, Delta, Field, Held, Id, Level, Object,
    merge::{Base, Merge, Merged, writes_for},
};

/// Several changes in the order that they were made, as one delta for each object.
pub fn compose<'a>(deltas: impl IntoIterator<Item = &'a Delta>) -> Vec<Delta> {
    let mut sides = BTreeMap::<Id, (Object, Object)>::new();
    for delta in deltas {
        let (before, after) = sides.entry(delta.id).or_default();
        // The old value counts only for a field that had not changed yet.
        *before = delta.before.patched(after, &Object::default()).overlaid(before);
        *after = after.patched(&delta.before, &delta.after);
    }
    sides.into_iter().filter_map(|(id, (before, after))| Delta::between(id, &before, &after)).collect()
}

/// Takes back `steps`, newest first. Each comes with the state that it led to, which is the base of its merge.
///
/// An object that a step made is deleted and keeps its fields, so that a redo has nothing to rebuild.
pub fn take_back<B: Base, S: AsRef<[Delta]>>(
    level: &mut Level,
    steps: impl IntoIterator<Item = (B, S)>,
    context: &Context,
) -> Merged {
    let mut all = Merged::default();
    let mut held = BTreeMap::<(Id, Field), Held>::new();
    for (base, step) in steps {
        let inverse: Vec<Delta> = step.as_ref().iter().map(Delta::inverse).collect();
        let mut writes = writes_for(level, &base, &inverse);
        // Below a value that stands, nothing older is the author's to take back.
        writes.retain(|write| held.is_empty() || !held.contains_key(&(write.object, write.field.clone())));
        let Merged { ruling, held_structure, as_written, kept_in_place, revived, .. } =
            Merge::new(Some(&base), context).run(level, writes);
        held.extend(ruling.held.into_iter().map(|it| ((it.object, it.field.clone()), it)));
        all.ruling.accepted.extend(ruling.accepted);
        all.ruling.equal.extend(ruling.equal);
        all.ruling.rehomed.extend(ruling.rehomed);
        all.held_structure.extend(held_structure);
        all.as_written.extend(as_written);
        all.kept_in_place.extend(kept_in_place);
        all.revived.extend(revived);
    }
    all.ruling.accepted = compose(&all.ruling.accepted);
    all.ruling.held = held.into_values().collect();
    all
}

/// The state after a step, as far as the step itself tells. It is for a replica, which has no history.
#[derive(Default)]
pub struct AfterStep {
    deltas: HashMap<Id, Delta>,
    created: HashSet<Id>,
}

impl AfterStep {
    pub fn new(step: &[Delta]) -> Self {
        let created = step.iter().filter(|delta| delta.creates()).map(|delta| delta.id).collect();
        Self { deltas: step.iter().map(|delta| (delta.id, delta.clone())).collect(), created }
    }
}

impl Base for AfterStep {
    fn object(&self, id: Id, now: &Object) -> Object {
        match self.deltas.get(&id) {
            Some(delta) if delta.creates() => delta.after.clone(),
            Some(delta) => now.patched(&delta.before, &delta.after),
            // What else names an object of the step's making must have come later.
            None if now.references().any(|target| self.created.contains(&target)) => Object::default(),
            None => now.clone(),
        }
    }
}
