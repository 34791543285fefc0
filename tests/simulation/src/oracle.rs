//! Judges a run by what each client showed its artist, and knows nothing of how the server decides.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use setdress_model::{Delta, Field, Id, Value};
use setdress_protocol::api::Conflict;
use setdress_store::Revision;

/// How much a run exercised.
#[derive(Debug, Default)]
pub struct Counts {
    pub accepted: usize,
    pub held: usize,
    pub undos: usize,
    pub restarts: usize,
    pub epochs: usize,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.accepted += other.accepted;
        self.held += other.held;
        self.undos += other.undos;
        self.restarts += other.restarts;
        self.epochs += other.epochs;
    }
}

type Place = (Id, Field);

/// One thing that an artist did to a field.
struct FieldEdit {
    seen: Option<Value>,
    value: Option<Value>,
    is_undo: bool,
}

#[derive(Default)]
pub struct Oracle {
    /// By author and field, in order.
    acts: HashMap<(String, Place), Vec<FieldEdit>>,
}

impl Oracle {
    pub fn wrote(&mut self, client: usize, deltas: &[Delta], is_undo: bool) {
        for delta in deltas {
            for (field, seen, value) in delta.changes() {
                self.acts.entry((client.to_string(), (delta.id, field))).or_default().push(FieldEdit {
                    seen,
                    value,
                    is_undo,
                });
            }
        }
    }

    /// Whether the author wrote `new` while looking at `old`, or at an own value that was written so.
    fn saw(&self, author: &str, place: &Place, old: &Option<Value>, new: &Option<Value>) -> bool {
        let shown = |value: &Option<Value>| value.clone().or_else(|| place.1.default_value());
        let mut informed = Vec::new();
        for act in self.acts.get(&(author.to_owned(), place.clone())).into_iter().flatten() {
            if shown(&act.seen) == shown(old) || informed.contains(&&act.seen) {
                informed.push(&act.value);
            }
        }
        informed.contains(&new)
    }

    pub fn judge(
        &self,
        revisions: &[Revision],
        conflicts: &[Conflict],
        solo: bool,
        counts: &mut Counts,
    ) -> Result<()> {
        // Every value that each field has had, and who wrote it.
        let mut pasts = HashMap::<Place, Vec<(&str, Option<Value>)>>::new();
        let mut held_undos = Vec::new();
        for revision in revisions {
            let (author, number) = (&*revision.author, revision.number);
            let takes_back = ["Undo", "Redo"].iter().any(|verb| revision.label.starts_with(verb));
            ensure!(!solo || revision.held.is_empty(), "a lone author was held: {:?}", revision.held);
            held_undos.extend(
                revision.held.iter().filter(|_| takes_back).map(|it| (author, (it.object, it.field.clone()))),
            );
            counts.held += revision.held.len();
            counts.undos += usize::from(takes_back);
            for delta in &revision.deltas {
                for (field, old, new) in delta.changes() {
                    let place = (delta.id, field);
                    let past = pasts.entry(place.clone()).or_insert_with(|| vec![("start", None)]);
                    let own = past.last().is_some_and(|(writer, _)| *writer == author);
                    let own_again =
                        takes_back && past.iter().any(|(writer, value)| *writer == author && *value == old);
                    // Applying a conflict is choosing to replace whatever stands, and a delete replaces no value.
                    let chosen = number == 1
                        || revision.label.starts_with("Apply")
                        || delta.deletes() && old.is_none();
                    ensure!(
                        own || own_again || chosen || self.saw(author, &place, &old, &new),
                        "in revision {number}, {author} replaced {old:?} unseen with {new:?} in {place:?}"
                    );
                    past.push((author, new));
                    counts.accepted += usize::from(number > 1);
                }
            }
        }
        for ((author, place), acts) in &self.acts {
            let Some(FieldEdit { value, is_undo: false, .. }) = acts.last() else { continue };
            // A value that once stood is current, or was replaced knowingly as checked above.
            let stood =
                value.is_none() || pasts.get(place).into_iter().flatten().any(|(_, past)| past == value);
            let kept = conflicts.iter().any(|it| {
                *it.author == **author && (it.object, &it.field) == (place.0, &place.1) && it.value == *value
            });
            // An undo that is held takes the place of the conflict that its author had there.
            let kept = kept || held_undos.contains(&(author.as_str(), place.clone()));
            ensure!(stood || kept, "the last value of {author} in {place:?} is lost: {value:?}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use setdress_model::{Object, field};

    use super::*;

    fn renaming(from: &str, to: &str) -> Vec<Delta> {
        let named = |name: &str| Object::default().with(field::NAME, name);
        vec![Delta { id: Id::LEVEL, before: named(from), after: named(to) }]
    }

    /// Client 0 saw "a" and wrote "mine". The journal has just these changes of its.
    fn verdict(deltas: Vec<Delta>) -> Result<()> {
        let mut oracle = Oracle::default();
        oracle.wrote(0, &renaming("a", "mine"), false);
        let revision = Revision { number: 2, author: "0".into(), deltas, ..Revision::default() };
        oracle.judge(&[revision], &[], false, &mut Counts::default())
    }

    #[test]
    fn it_finds_a_blind_overwrite_and_a_lost_write() {
        verdict(renaming("a", "mine")).unwrap();
        assert!(verdict(renaming("theirs", "mine")).unwrap_err().to_string().contains("unseen"));
        assert!(verdict(vec![]).unwrap_err().to_string().contains("is lost"));
    }
}
