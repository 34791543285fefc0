//! From a client's update to the writes that it makes.

use std::sync::Arc;

use setdress_model::{Field, Held, Id, Level, Reason, Seen, Value, Write};
use smallvec::SmallVec;
use yrs::{Any, encoding::read::Cursor};

use super::{Authority, FieldKey, Rejection};
use crate::{
    Key, SERVER_CLIENTS, Update, key,
    update::{Builder, Content, Item, ItemId, Place},
};

/// Where a write's value stands in the document.
pub(super) enum Source {
    /// In this item of the field's own key.
    Key(ItemId),
    /// In a record or a whole map by this client, so that the server must write the field's key.
    Elsewhere(u64),
}

/// An update that has been applied, and whose writes await the ruling.
#[derive(Default)]
pub struct Intake {
    pub writes: Vec<Write>,
    /// What is held before any ruling: things that are no writes, and writes whose value is gone.
    pub held: Vec<Held>,
    pub(super) sources: SmallVec<[(FieldKey, Source); 1]>,
    pub(super) touched: SmallVec<[Key; 2]>,
}

impl Intake {
    fn hold(&mut self, object: Id, field: Field, value: Option<Value>, reason: Reason, detail: &str) {
        self.held.push(Held { object, field, value, reason, detail: detail.to_owned() });
    }
}

pub(super) fn content(item: &Item) -> Option<Any> {
    match item.content {
        Content::Tombstones(_) => None,
        Content::Any(bytes) => Any::decode(&mut Cursor::new(bytes)).ok(),
        Content::Binary(bytes) => Some(Any::Buffer(bytes.into())),
    }
}

impl Authority {
    /// Applies a client's update. Rule on its writes and call [`Self::settle`] before anything else.
    ///
    /// `room` says how many more objects the level may have.
    pub fn receive(
        &mut self,
        bytes: &[u8],
        level: &Level,
        room: impl FnOnce() -> usize,
    ) -> Result<Intake, Rejection> {
        let update = Update::parse(bytes)?;
        self.flush(level);
        if update
            .items
            .iter()
            .any(|it| it.id.client >= SERVER_CLIENTS && it.end() > self.index.clock(it.id.client))
        {
            return Err(Rejection::Foreign);
        }
        let items = self.index.order(&update)?;
        let creates = |item: &&Item| matches!(item.place, Place::First(key) if !key.contains('/') || key.ends_with("/kind"));
        if Some(items.iter().filter(creates).count()).is_some_and(|created| created > 0 && created > room()) {
            return Err(Rejection::TooManyObjects);
        }

        let mut intake = Intake::default();
        let mut arrivals = SmallVec::<[(Key, &Item); 1]>::new();
        // yrs gets only what is new, in our encoding: it misreads some updates that overlap what it has.
        let mut news = Builder::default();
        for item in &items {
            news.push(item);
            let key = self.record(item);
            if let Key::Field(key) = &key {
                let freshness = self.freshness_of(key);
                freshness.latest = item.id;
                if freshness.follows_fresh(item.place) {
                    freshness.join(item.id, item.last());
                }
            }
            intake.touched.push(key.clone());
            arrivals.push((key, item));
        }
        // A stock client sends every deletion that it ever saw on each connect.
        for (client, clocks) in &update.deletes {
            for clocks in self.index.undeleted(*client, clocks) {
                intake.touched.extend(self.index.keys(*client, clocks.clone()).cloned());
                self.index.delete(*client, clocks.clone());
                self.draft.delete(*client, clocks.clone());
                news.delete(*client, clocks);
            }
        }
        if news.size() > 0 {
            self.entries.apply(&news.encode()).expect("yrs takes what has passed the check");
        }
        intake.touched.sort_unstable();
        intake.touched.dedup();

        // Records sort first, so that a field's own key has the last word.
        arrivals.sort_by(|a, b| a.0.cmp(&b.0));
        for group in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let written = || {
                group
                    .iter()
                    .rev()
                    .map(|(_, item)| *item)
                    .filter(|it| !matches!(it.content, Content::Tombstones(_)))
            };
            let (key, last) = &group[group.len() - 1];
            // Of two tabs' writes in one update, the one that both now show is the write.
            match written()
                .find(|item| group.len() == 1 || !self.index.is_deleted(item.id))
                .or_else(|| written().next())
            {
                Some(item) => self.interpret(key, item, level, &mut intake),
                None => self.note_erased(key, last, &mut intake),
            }
        }
        Ok(intake)
    }

    fn interpret(&self, key: &Key, item: &Item, level: &Level, intake: &mut Intake) {
        let any = content(item).unwrap_or(Any::Null);
        match key {
            Key::Stray(text) => {
                let detail = "a key is a lower-case uuid, or that, a slash and a field";
                intake.hold(
                    Id::LEVEL,
                    Field::named(&format!("key {text}")),
                    key::read_value(&any),
                    Reason::Invalid,
                    detail,
                );
            }
            Key::Record(id) => self.interpret_record(*id, &any, item.id.client, level, intake),
            Key::Field(key) => {
                let value = key::read_value(&any);
                let mut parts = SmallVec::<[_; 1]>::new();
                match &value {
                    Some(whole @ (Value::Map(_) | Value::List(_))) => {
                        key.1.split(whole, &mut |field, value| parts.push((field, value)))
                    }
                    _ => parts.push((key.1.clone(), value.clone())),
                }
                let direct = matches!(&parts[..], [(field, part)] if *field == key.1 && *part == value);
                for (field, value) in parts {
                    let (key, seen, source) = if direct {
                        (
                            key.clone(),
                            self.freshness.get(key).is_some_and(|it| it.saw_current(item.id)),
                            Source::Key(item.id),
                        )
                    } else {
                        // A whole map does not show which of its keys its author had seen.
                        let key = Arc::new((key.0, field.clone()));
                        let seen = self.freshness.get(&key).is_none_or(|it| it.is_left_to(item.id.client));
                        (key, seen, Source::Elsewhere(item.id.client))
                    };
                    intake.writes.push(Write {
                        object: key.0,
                        field,
                        seen: if seen { Seen::Current } else { Seen::Stale },
                        value,
                    });
                    intake.sources.push((key, source));
                }
            }
        }
    }

    fn interpret_record(&self, id: Id, any: &Any, client: u64, level: &Level, intake: &mut Intake) {
        let Some(fields) = key::record_fields(any) else {
            let detail = "a record is a MessagePack map by field number; write <uuid>/<field> keys instead";
            return intake.hold(id, Field::named("record"), key::read_value(any), Reason::Invalid, detail);
        };
        let exists = level.kind(id).is_some();
        let is_override =
            fields.contains(&(setdress_model::field::KIND, setdress_model::Kind::Override.into()));
        for (field, value) in fields {
            let key = Arc::new((id, field.clone()));
            // A key that came in this update has the last word. One from before must not hide the record.
            let own_key = intake.touched.binary_search(&Key::Field(key.clone())).is_ok();
            if !own_key && (exists || is_override || self.freshness.get(&key).is_some()) {
                intake.sources.push((key, Source::Elsewhere(client)));
            }
            // A record is written once, so a second one has seen nothing.
            if !(exists && own_key) {
                intake.writes.push(Write {
                    object: id,
                    field,
                    seen: if exists { Seen::Stale } else { Seen::Current },
                    value: Some(value),
                });
            }
        }
    }

    /// A stock client with garbage collection on erases a write that loses before it is sent.
    fn note_erased(&self, key: &Key, item: &Item, intake: &mut Intake) {
        if let Key::Field(key) = key
            && !self.freshness.get(key).is_some_and(|freshness| freshness.saw_current(item.last()))
        {
            let detail = "someone else changed it, and the client had erased its own value; set gc: false";
            intake.hold(key.0, key.1.clone(), None, Reason::Changed, detail);
        }
    }
}
