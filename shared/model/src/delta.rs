//! A change that has been accepted.

use crate::{Field, Id, Object, Value, field};

/// What changed in one object. Both sides hold only the changed fields, and a field that one side
/// lacks is unset there, so swapping the sides gives the inverse.
#[derive(Clone, Debug, PartialEq)]
pub struct Delta {
    pub id: Id,
    pub before: Object,
    pub after: Object,
}

impl Delta {
    pub fn creating(id: Id, object: Object) -> Self {
        Self { id, before: Object::default(), after: object }
    }

    /// The change from one whole state of an object to another, if there is any.
    pub fn between(id: Id, before: &Object, after: &Object) -> Option<Self> {
        (before != after).then(|| Self {
            id,
            before: before.differing(after),
            after: after.differing(before),
        })
    }

    pub fn inverse(&self) -> Self {
        Self { id: self.id, before: self.after.clone(), after: self.before.clone() }
    }

    pub fn creates(&self) -> bool {
        self.after.has(&field::KIND)
    }

    pub fn deletes(&self) -> bool {
        self.after.flag(&field::DELETED)
    }

    pub fn touches(&self, field: &Field) -> bool {
        self.after.has(field) || self.before.has(field)
    }

    /// Each changed field.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.after.names().chain(self.before.names().filter(|field| !self.after.has(field)))
    }

    /// Each changed field in order, with its old and new values.
    pub fn changes(&self) -> impl Iterator<Item = (Field, Option<Value>, Option<Value>)> {
        let (mut before, mut after) = (self.before.fields().peekable(), self.after.fields().peekable());
        std::iter::from_fn(move || {
            let next =
                [before.peek(), after.peek()].into_iter().flatten().map(|(field, _)| field).min()?.clone();
            let old = before.next_if(|(field, _)| *field == next).map(|(_, value)| value);
            let new = after.next_if(|(field, _)| *field == next).map(|(_, value)| value);
            Some((next, old, new))
        })
    }
}
