//! Checks that no value is lost, and that a stock Yjs client, which has no base, replaces only values that it saw.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use setdress_model::{Delta, Edit, Field, Id, Op, Value, field, merge::PLACEMENT};
use setdress_protocol::api::Conflict;
use setdress_store::{Action, Revision};

type Place = (Id, Field);

/// One thing that an artist did to a field.
struct FieldEdit {
    seen: Option<Value>,
    value: Option<Value>,
    is_undo: bool,
}

#[derive(Default)]
pub struct FieldOracle {
    pub stock: HashSet<String>,
    /// The edits whose writes the server worked out.
    pub operations: HashSet<Id>,
    /// By author and field, in order.
    acts: HashMap<(String, Place), Vec<FieldEdit>>,
}

impl FieldOracle {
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

    /// Where an operation unsets a field of an object whose making is held, the journal has no trace of that.
    pub fn note_operations(&mut self, client: usize, edit: &Edit) {
        for command in &edit.commands {
            let unset = match command.op {
                Op::Unpack => field::PREFAB,
                Op::MakePrefab => "components.switch.target".into(),
                _ => continue,
            };
            for id in command.id.iter().chain(&command.ids) {
                let act = FieldEdit { seen: None, value: None, is_undo: true };
                self.acts.entry((client.to_string(), (*id, unset.clone()))).or_default().push(act);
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

    pub fn judge(&self, revisions: &[Revision], conflicts: &[Conflict]) -> Result<()> {
        // Every value that each field has had, and who wrote it.
        let mut pasts = HashMap::<Place, Vec<(&str, Option<Value>)>>::new();
        let mut settled = Vec::new();
        for revision in revisions {
            let (author, number) = (&*revision.author, revision.number);
            if revision.id.is_none_or(|id| self.operations.contains(&id))
                || ["Undo", "Redo"].iter().any(|verb| revision.label.starts_with(verb))
            {
                let held = revision.held.iter().map(|it| (it.object, it.field.clone()));
                let applied = revision
                    .deltas
                    .iter()
                    .filter(|_| revision.id.is_some() || revision.label.starts_with("Apply"));
                let applied = applied.flat_map(|delta| delta.fields().map(|field| (delta.id, field)));
                let is_request = !self.stock.contains(author) || revision.action != Action::Edit;
                settled.extend(held.chain(applied).filter(|_| is_request).map(|place| (author, place)));
            }
            let is_stock = self.stock.contains(author);
            for delta in &revision.deltas {
                for (field, old, new) in delta.changes() {
                    let place = (delta.id, field);
                    let past = pasts.entry(place.clone()).or_insert_with(|| vec![("start", None)]);
                    let own = past.last().is_some_and(|(writer, _)| *writer == author);
                    // A delete replaces no value.
                    let chosen = !is_stock || delta.deletes() && old.is_none();
                    ensure!(
                        own || chosen || self.saw(author, &place, &old, &new),
                        "in revision {number}, {author} replaced {old:?} unseen with {new:?} in {place:?}"
                    );
                    past.push((author, new));
                }
            }
        }
        for ((author, place), acts) in &self.acts {
            let Some(FieldEdit { value, is_undo: false, .. }) = acts.last() else { continue };
            // The merge converts a placement, and a deletion may yield. The world's checks cover those.
            if !self.stock.contains(author) && (PLACEMENT.contains(&place.1) || place.1 == field::DELETED) {
                continue;
            }
            // A value that once stood is current, or was replaced knowingly as checked above.
            let stood =
                value.is_none() || pasts.get(place).into_iter().flatten().any(|(_, past)| past == value);
            let kept = conflicts.iter().any(|it| {
                *it.author == **author && (it.object, &it.field) == (place.0, &place.1) && it.value == *value
            });
            // A conflict ends when it is applied, or when an undo, merge or operation of its author takes its place.
            let kept = kept || settled.contains(&(author.as_str(), place.clone()));
            ensure!(stood || kept, "the last value of {author} in {place:?} is lost: {value:?}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use setdress_model::Object;

    use super::*;

    fn renaming(from: &str, to: &str) -> Vec<Delta> {
        let named = |name: &str| Object::default().with(field::NAME, name);
        vec![Delta { id: Id::LEVEL, before: named(from), after: named(to) }]
    }

    /// Client 0 saw "a" and wrote "mine". The journal has just these changes of its.
    fn verdict(deltas: Vec<Delta>) -> Result<()> {
        let mut oracle = FieldOracle { stock: ["0".to_owned()].into(), ..FieldOracle::default() };
        oracle.wrote(0, &renaming("a", "mine"), false);
        let revision = Revision { number: 2, author: "0".into(), deltas, ..Revision::default() };
        oracle.judge(&[revision], &[])
    }

    #[test]
    fn it_finds_a_blind_overwrite_and_a_lost_write() {
        verdict(renaming("a", "mine")).unwrap();
        assert!(verdict(renaming("theirs", "mine")).unwrap_err().to_string().contains("unseen"));
        assert!(verdict(vec![]).unwrap_err().to_string().contains("is lost"));
    }
}
