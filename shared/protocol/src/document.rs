//! A level in a yrs document.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use setdress_model::{Delta, Field, Id, Kind, Level, Object, field};
use yrs::{
    Any, ClientID, Doc, Map, MapRef, Observable, Options, Out, ReadTxn, StateVector, Transact,
    updates::{decoder::Decode, encoder::Encode},
};

use crate::{Key, Malformed, ROOT, Update, key};

/// The root map. It takes only updates that have passed the check.
struct Entries {
    doc: Doc,
    map: MapRef,
}

impl Entries {
    fn new(client: u64) -> Self {
        let doc = Doc::with_options(Options::with_client_id(ClientID::new(client)));
        Self { map: doc.get_or_insert_map(ROOT), doc }
    }

    fn apply(&self, checked: &[u8]) -> Result<(), Malformed> {
        let refused = Malformed("yrs could not apply the update");
        let update = yrs::Update::decode_v1(checked).map_err(|_| refused)?;
        self.doc.transact_mut().apply_update(update).map_err(|_| refused)
    }

    fn get(&self, key: &Key) -> Option<Any> {
        if let Out::Any(any) = self.map.get(&self.doc.transact(), &key.to_string())? {
            Some(any)
        } else {
            None
        }
    }

    /// Sets keys, and gives the update.
    fn write(&self, entries: Vec<(Key, Any)>) -> Vec<u8> {
        let mut transaction = self.doc.transact_mut();
        for (key, value) in entries {
            self.map.insert(&mut transaction, key.to_string(), value);
        }
        transaction.encode_update_v1()
    }
}

/// Whether an object's fields go into a record. Two clients may create one override, and of two
/// records only one would be left.
pub(crate) fn has_record(object: &Object) -> bool {
    object.kind().is_some_and(|kind| kind != Kind::Override)
}

/// A replica's document, and the level that it reads as.
pub struct Document {
    entries: Entries,
    level: Level,
    /// The fields of each object that have a key of their own.
    keyed: HashMap<Id, Vec<Field>>,
    changed: Arc<Mutex<Vec<Arc<str>>>>,
}

impl Document {
    /// An empty document that writes as `client`, which no other document may ever have used.
    pub fn new(client: u64) -> Self {
        let entries = Entries::new(client);
        let changed = Arc::<Mutex<Vec<Arc<str>>>>::default();
        let sink = changed.clone();
        entries.map.observe(ROOT, move |transaction, event| {
            sink.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(event.keys(transaction).keys().cloned());
        });
        Self { entries, level: Level::default(), keyed: HashMap::default(), changed }
    }

    pub fn level(&self) -> &Level {
        &self.level
    }

    /// For calls that leave the level as they found it, and for the ruling before [`Self::write`].
    pub fn level_mut(&mut self) -> &mut Level {
        &mut self.level
    }

    pub fn clocks(&self) -> Vec<u8> {
        self.entries.doc.transact().state_vector().encode_v1()
    }

    /// The whole document as one update.
    pub fn state(&self) -> Vec<u8> {
        self.entries.doc.transact().encode_state_as_update_v1(&StateVector::default())
    }

    /// Applies an update, and gives what it changed in the level.
    pub fn apply(&mut self, update: &[u8]) -> Result<Vec<Delta>, Malformed> {
        Update::parse(update)?;
        self.entries.apply(update)?;
        let changed = self.take_changed();
        Ok(self.refresh(changed))
    }

    /// Writes changes that the level has already, and gives the update.
    ///
    /// `deleted` is unset anew for the `restored` nodes, which tells the ruling that they are meant to return.
    pub fn write(&mut self, deltas: &[Delta], restored: &[Id]) -> Vec<u8> {
        let mut entries: Vec<_> =
            restored.iter().map(|id| (Key::Field(*id, field::DELETED), Any::Null)).collect();
        for delta in deltas {
            let keyed = self.keyed.get(&delta.id).map_or(&[][..], Vec::as_slice);
            let recorded = has_record(&delta.after);
            if recorded {
                entries.push((Key::Record(delta.id), Any::Buffer(delta.after.bytes().clone())));
            }
            for (field, _, value) in delta.changes().filter(|(field, ..)| !recorded || keyed.contains(field))
            {
                let value = key::write_value(&field, value.as_ref());
                entries.push((Key::Field(delta.id, field), value));
            }
        }
        let update = self.entries.write(entries);
        self.take_changed();
        // The level has the deltas already, but keys from an object's earlier life may lie over its new record.
        let recorded = deltas.iter().filter(|delta| has_record(&delta.after)).map(|delta| delta.id);
        let mut ids: Vec<Id> = recorded.filter(|id| self.keyed.contains_key(id)).collect();
        ids.extend(restored);
        self.refresh(ids);
        update
    }

    /// Notes the keys that have changed, and gives their objects.
    fn take_changed(&mut self) -> Vec<Id> {
        let changed = std::mem::take(&mut *self.changed.lock().unwrap_or_else(PoisonError::into_inner));
        let mut ids = Vec::with_capacity(changed.len());
        for text in changed {
            match Key::parse(&text) {
                Key::Record(id) => ids.push(id),
                Key::Field(id, field) => {
                    let fields = self.keyed.entry(id).or_default();
                    if let Err(place) = fields.binary_search(&field) {
                        fields.insert(place, field);
                    }
                    ids.push(id);
                }
                Key::Stray(_) => {}
            }
        }
        ids
    }

    /// Reads these objects into the level.
    fn refresh(&mut self, mut ids: Vec<Id>) -> Vec<Delta> {
        ids.sort_unstable();
        ids.dedup();
        let nothing = Object::default();
        let delta = |id| Delta::between(id, self.level.object(id).unwrap_or(&nothing), &self.read(id));
        let deltas: Vec<Delta> = ids.into_iter().filter_map(delta).collect();
        self.level.apply(&deltas);
        deltas
    }

    fn read(&self, id: Id) -> Object {
        let record = self.entries.get(&Key::Record(id)).map(|any| key::read_record(&any)).unwrap_or_default();
        let Some(keyed) = self.keyed.get(&id) else { return record };
        let mut fields: std::collections::BTreeMap<_, _> = record.fields().collect();
        for field in keyed {
            match self.entries.get(&Key::Field(id, field.clone())).map(|any| key::read_value(&any)) {
                Some(None) => drop(fields.remove(field)),
                Some(Some(value)) => {
                    fields.extend(field.fit(&value).ok().map(|value| (field.clone(), value)))
                }
                None => {}
            }
        }
        fields.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_level_reads_as_the_document_after_a_restoring_that_changed_nothing() {
        let (mut document, id) = (Document::new(1), Id::random());
        let node = Object::new(Kind::Node, [(field::DELETED, false.into())]).unwrap();
        let made = [Delta::creating(id, node)];
        document.level_mut().apply(&made);
        document.write(&made, &[]);

        document.write(&[], &[id]);

        assert_eq!(document.level().own_fields(id), document.read(id));
    }
}
