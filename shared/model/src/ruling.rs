//! The one rule for every change: each write is accepted, or held for its author to look at.

mod deleted;
mod linked;
mod validity;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use validity::validate;

use crate::{
    BlobHash, Delta, Field, Id, Level, Locks, Object, Value, field,
    locks::Guard,
    merge::{PLACEMENT, Space, TRANSFORM},
};

/// Holding one write can put another at fault. No real edit needs this many rounds to settle.
const MAX_ROUNDS: usize = 16;

/// What the author of a write saw in its field.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    /// The current value, whatever it is.
    Current,
    /// This value of the object's own, or none.
    Value(Option<Value>),
    /// Something that has since been replaced.
    Stale,
    /// It does not matter: the merge has found that the write must be held, and says why.
    Held(Reason, Arc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub object: Id,
    pub field: Field,
    pub seen: Seen,
    /// `None` unsets the field. A value need not be canonical, or even valid.
    pub value: Option<Value>,
}

impl Write {
    /// The writes that make this change, provided that its old values still stand.
    pub fn of(delta: &Delta) -> impl Iterator<Item = Self> {
        delta.changes().map(|(field, old, value)| Self {
            object: delta.id,
            field,
            seen: Seen::Value(old),
            value,
        })
    }

    pub fn deleting(object: Id) -> Self {
        Self { object, field: field::DELETED, seen: Seen::Current, value: Some(true.into()) }
    }

    pub fn restoring(object: Id) -> Self {
        Self { object, field: field::DELETED, seen: Seen::Current, value: None }
    }

    pub fn deletes(&self) -> bool {
        self.field == field::DELETED && self.value == Some(Value::Bool(true))
    }

    /// Every blob that its value names.
    pub fn blobs(&self) -> Vec<BlobHash> {
        let mut blobs = Vec::new();
        if let Some(value) = &self.value {
            value.for_each_leaf(&mut |leaf| blobs.extend(leaf.as_blob()));
        }
        blobs
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Someone changed the field to something that the author had not seen.
    Changed,
    /// Someone else holds the lock.
    Locked,
    /// The object, or one that the write names, is deleted or was never made.
    Deleted,
    /// The value does not fit the schema.
    Invalid,
    /// The edit would make a cycle of parents, prefabs or bases.
    Cycle,
    /// The object belongs to an asset that is linked from a library.
    Linked,
}

/// A write that did not land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Held {
    pub object: Id,
    pub field: Field,
    /// What the author wrote. `null` unsets.
    pub value: Option<Value>,
    pub reason: Reason,
    /// The reason in words.
    pub detail: String,
    /// For a transform, what it is relative to.
    #[serde(skip)]
    pub space: Option<Space>,
}

impl Held {
    pub fn new(object: Id, field: Field, value: Option<Value>, reason: Reason, detail: String) -> Self {
        Self { object, field, value, reason, detail, space: None }
    }
}

#[derive(Debug, Default)]
pub struct Ruling {
    /// What changed, in order of id.
    pub accepted: Vec<Delta>,
    pub held: Vec<Held>,
    /// The writes of what was there already.
    pub equal: Vec<(Id, Field)>,
    /// The objects whose [`Home`] changed, such as all below a deleted node.
    pub rehomed: Vec<Id>,
}

impl Ruling {
    /// What it changed in one object.
    pub fn delta(&self, id: Id) -> Option<&Delta> {
        let at = self.accepted.binary_search_by_key(&id, |delta| delta.id).ok()?;
        Some(&self.accepted[at])
    }
}

/// What a ruling depends on beside the level.
pub struct Context<'a> {
    pub author: &'a str,
    pub locks: Option<&'a Locks>,
    /// Says why a field cannot name a blob, such as that the level's store lacks it.
    pub check_blob: &'a dyn Fn(&Field, &BlobHash) -> Result<(), String>,
}

impl<'a> Context<'a> {
    /// For a dry run: the locks count, and every blob is taken on trust.
    pub fn trial(author: &'a str, locks: &'a Locks) -> Self {
        Self { author, locks: Some(locks), check_blob: &|_, _| Ok(()) }
    }

    /// No locks, and every blob taken on trust.
    pub fn open() -> Self {
        Self { author: "", locks: None, check_blob: &|_, _| Ok(()) }
    }
}

type Fault = (Reason, String);

/// A write whose value is canonical and differs from the one that it would replace.
struct Candidate {
    write: Write,
    current: Option<Value>,
    fault: Option<Fault>,
}

/// Rules on one edit's writes, and applies those that it accepts.
///
/// The result depends on the arguments alone. To ask without changing anything, pass a clone.
pub fn rule(level: &mut Level, writes: Vec<Write>, context: &Context) -> Ruling {
    let mut ruling = Ruling::default();
    let mut candidates = Vec::with_capacity(writes.len());
    for mut write in one_per_field(writes) {
        let current = level.own(write.object, &write.field).filter(|_| !write.field.is_whole_map());
        let fault = match write.value.as_ref().map(|value| write.field.fit(value)).transpose() {
            Err(why) => Some((Reason::Invalid, why)),
            Ok(value) if value == current => {
                ruling.equal.push((write.object, write.field));
                continue;
            }
            Ok(value) => {
                write.value = value;
                own_fault(level, &write, current.as_ref(), context)
            }
        };
        candidates.push(Candidate { write, current, fault });
    }
    if let Some(guard) = context.locks.and_then(|locks| locks.guard(context.author)) {
        hold_locked(level, guard, &mut candidates);
    }
    linked::hold_linked(level, &mut candidates);

    for round in 1.. {
        deleted::hold_deleted(level, &mut candidates, &ruling.equal);
        hold_placements(level, &mut candidates);
        ruling.accepted = deltas(&candidates);
        ruling.rehomed = level.apply(&ruling.accepted);
        if !validity::hold_faulty(level, &mut candidates) {
            break;
        }
        level.unapply(&ruling.accepted);
        if round == MAX_ROUNDS {
            for candidate in not_held(&mut candidates) {
                candidate.fault =
                    Some((Reason::Cycle, "the edit has too many cycles to untangle".to_owned()));
            }
        }
    }
    ruling.held.extend(candidates.into_iter().filter_map(|Candidate { write, fault, .. }| {
        let (reason, detail) = fault?;
        Some(Held::new(write.object, write.field, write.value, reason, detail))
    }));
    ruling
}

/// Sorts by object and field. Of several writes to one field, the first says what was seen and the
/// last what is written.
pub(crate) fn one_per_field(mut writes: Vec<Write>) -> Vec<Write> {
    writes.sort_by(|a, b| (a.object, &a.field).cmp(&(b.object, &b.field)));
    writes.dedup_by(|later, first| {
        let same = later.object == first.object && later.field == first.field;
        if same {
            first.value = later.value.take();
            if matches!(later.seen, Seen::Held(..)) {
                first.seen = later.seen.clone();
            }
        }
        same
    });
    writes
}

/// What is wrong with a write whatever else its edit does.
fn own_fault(level: &Level, write: &Write, current: Option<&Value>, context: &Context) -> Option<Fault> {
    let blob_fault = write.blobs().iter().find_map(|hash| (context.check_blob)(&write.field, hash).err());
    let unseen = match &write.seen {
        Seen::Current => false,
        Seen::Value(seen) => seen.as_ref() != current,
        Seen::Stale => true,
        Seen::Held(reason, detail) => return Some((*reason, detail.to_string())),
    };
    if current.is_some() && crate::level::OVERRIDE_IDENTITY.contains(&write.field) {
        Some((Reason::Invalid, "it is written once".to_owned()))
    } else if let Some(why) = blob_fault {
        Some((Reason::Invalid, why))
    } else if unseen {
        let what = if write.deletes() { "or built on".to_owned() } else { format!("{} of", write.field) };
        Some((Reason::Changed, format!("someone else changed {what} {}", level.title(write.object))))
    } else {
        None
    }
}

fn by_object(candidates: &mut [Candidate]) -> impl Iterator<Item = &mut [Candidate]> {
    candidates.chunk_by_mut(|a, b| a.write.object == b.write.object)
}

fn not_held(candidates: &mut [Candidate]) -> impl Iterator<Item = &mut Candidate> {
    candidates.iter_mut().filter(|candidate| candidate.fault.is_none())
}

/// The object whose lock and life count for these writes to one object: an override's is its instance.
fn subject(level: &Level, group: &[Candidate]) -> Id {
    let id = group[0].write.object;
    let written =
        group.iter().find(|it| it.write.field == field::INSTANCE).and_then(|it| it.write.value.clone());
    level.own(id, &field::INSTANCE).or(written).and_then(|instance| instance.as_id()).unwrap_or(id)
}

fn named_parent(write: &Write) -> Option<Id> {
    write.value.as_ref().filter(|_| write.field == field::PARENT)?.as_id()
}

fn hold_locked(level: &Level, mut guard: Guard, candidates: &mut [Candidate]) {
    for group in by_object(candidates) {
        let subject = subject(level, group);
        for Candidate { write, fault, .. } in not_held(group) {
            let mut lock = guard.covering(level, subject);
            if let Some(parent) = named_parent(write) {
                lock = lock.or_else(|| guard.enclosing(level, parent));
            } else if write.deletes() {
                lock = lock.or_else(|| guard.below(level, subject));
            }
            *fault = lock.map(|lock| {
                (Reason::Locked, format!("{} has locked {}", lock.holder, level.title(lock.object)))
            });
        }
    }
}

/// A node's order and transform mean something only under the parent that they were written for, and a new parent
/// would move a node whose transform is held.
fn hold_placements(level: &Level, candidates: &mut [Candidate]) {
    for group in by_object(candidates) {
        let Some(parent) = group.iter().find(|it| it.write.field == field::PARENT) else { continue };
        let transforms = group.iter().filter(|it| TRANSFORM.contains(&it.write.field));
        let exists = level.kind(parent.write.object).is_some();
        let fault = [parent].into_iter().chain(transforms.filter(|_| exists)).find_map(|it| it.fault.clone());
        for candidate in not_held(group).filter(|it| PLACEMENT.contains(&it.write.field)) {
            candidate.fault = fault.clone();
        }
    }
}

fn deltas(candidates: &[Candidate]) -> Vec<Delta> {
    let groups = candidates.chunk_by(|a, b| a.write.object == b.write.object);
    let deltas = groups.map(|group| {
        let side = |pick: fn(&Candidate) -> &Option<Value>| -> Object {
            let landing = group.iter().filter(|it| it.fault.is_none());
            landing.filter_map(|it| Some((it.write.field.clone(), pick(it).clone()?))).collect()
        };
        Delta { id: group[0].write.object, before: side(|it| &it.current), after: side(|it| &it.write.value) }
    });
    deltas.filter(|delta| !delta.before.is_empty() || !delta.after.is_empty()).collect()
}
