//! From a client's update to the writes that it makes.

use setdress_model::{Field, Held, Id, Kind, Level, Reason, Seen, Value, Write, field};
use smallvec::SmallVec;
use yrs::Any;

use super::{Authority, Rejection, digest, index::KeyNumber};
use crate::{
    Key, Update, clients, key,
    update::{Item, ItemContent, ItemId},
};

/// What an update would add to a document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UpdateGrowth {
    pub objects: usize,
    pub items: usize,
    pub bytes: usize,
}

/// Where a write's value stands in the document.
pub(super) enum ValueOrigin {
    /// In this item of the field's own key.
    Key(KeyNumber, ItemId),
    /// In a record or a whole map by this client, so that the server must write the field's key.
    Elsewhere(u64),
}

/// What a key holds after an update.
pub(super) enum KeyContent<'a> {
    /// What it held before.
    Same,
    Nothing,
    /// The very value of the update's write to its field.
    Write,
    Other(ItemContent<'a>),
}

/// An update that has been taken in, and whose writes await the ruling.
#[derive(Default)]
pub struct PendingUpdate<'a> {
    pub writes: Vec<Write>,
    /// What is held before any ruling: things that are no writes, and writes whose value is gone.
    pub held: Vec<Held>,
    pub(super) sources: SmallVec<[(Id, Field, ValueOrigin); 1]>,
    /// The keys that gained or lost an item, in order.
    pub(super) touched: SmallVec<[(KeyNumber, KeyContent<'a>); 2]>,
}

impl PendingUpdate<'_> {
    fn hold(&mut self, object: Id, field: Field, value: Option<Value>, reason: Reason, detail: &str) {
        self.held.push(Held::new(object, field, value, reason, detail.to_owned()));
    }

    fn write(&mut self, object: Id, field: Field, value: Option<Value>, saw_current: bool) {
        let seen = if saw_current { Seen::Current } else { Seen::Stale };
        self.writes.push(Write { object, field, seen, value });
    }

    fn position(&self, slot: KeyNumber) -> Option<usize> {
        self.touched.binary_search_by_key(&slot, |(slot, _)| *slot).ok()
    }
}

/// A new item, with its value unless that is gone.
pub(super) struct NewItem<'a> {
    pub slot: KeyNumber,
    pub item: Item<'a>,
    value: Option<Any>,
}

impl Authority {
    /// Takes in a client's update. Rule on its writes and call [`Self::settle`] before anything else.
    ///
    /// `room` says how many more objects the level may have.
    pub fn receive<'a>(
        &mut self,
        bytes: &'a [u8],
        level: &Level,
        room: impl FnOnce() -> usize,
    ) -> Result<PendingUpdate<'a>, Rejection> {
        let update = Update::parse_message(bytes)?;
        self.flush(level);
        self.check_clients(&update)?;
        let items = self.index.order(&update)?;
        let created = items.iter().filter(|item| item.creates()).count();
        if created > 0 && created > room() {
            return Err(Rejection::TooManyObjects);
        }

        let arrivals: SmallVec<[_; 1]> = items.into_iter().map(|item| self.arrive(item)).collect();
        let mut touched: SmallVec<[_; 2]> = arrivals.iter().map(|arrival| arrival.slot).collect();
        // A stock client sends every deletion that it ever saw on each connect.
        for (client, clocks) in update.deletes {
            self.index.delete(client, clocks, |clock, slot| {
                self.draft.delete(client, clock..clock + 1);
                touched.push(slot);
            });
        }
        Ok(self.interpret_all(arrivals, touched, level))
    }

    /// What [`Self::receive`] would add. A deletion counts too, since the value is put back.
    pub fn growth(&self, bytes: &[u8]) -> Result<UpdateGrowth, Rejection> {
        let (update, mut growth) = (Update::parse_message(bytes)?, UpdateGrowth::default());
        for item in update.items.iter().filter(|item| item.end() > self.clock(item.id.client)) {
            growth.objects += usize::from(item.creates());
            growth.items += 1;
            growth.bytes += item.size();
        }
        if growth.items == 0 {
            let is_new = |(client, clocks): &&(u64, _)| self.index.has_live(*client, clocks);
            growth.items = update.deletes.iter().filter(is_new).count();
        }
        Ok(growth)
    }

    /// Refuses items that only a server can have written, and those that a client has taken for another's.
    fn check_clients(&self, update: &Update) -> Result<(), Rejection> {
        let sent = std::cell::LazyCell::new(|| update.clocks());
        for items in update.items.chunk_by(|a, b| a.id.client == b.id.client) {
            let (client, known) = (items[0].id.client, self.clock(items[0].id.client));
            if items[items.len() - 1].end() <= known {
                continue;
            } else if self.is_server(client) || clients::is_server(client, |other| sent.get(other) > 0) {
                return Err(Rejection::Foreign);
            } else if known == 0 && self.index.is_narrowed(client) {
                return Err(Rejection::NarrowIds);
            }
        }
        Ok(())
    }

    /// Reads new items as writes. `touched` has their keys, and those that have lost an item.
    pub(super) fn interpret_all<'a>(
        &mut self,
        mut arrivals: SmallVec<[NewItem<'a>; 1]>,
        mut touched: SmallVec<[KeyNumber; 2]>,
        level: &Level,
    ) -> PendingUpdate<'a> {
        touched.sort_unstable();
        touched.dedup();
        let before = |slot| {
            (slot, if self.index.shown(slot).is_some() { KeyContent::Same } else { KeyContent::Nothing })
        };
        let mut intake =
            PendingUpdate { touched: touched.into_iter().map(before).collect(), ..PendingUpdate::default() };

        // Records and whole maps sort first, so that a field's own key has the last word.
        arrivals.sort_by(|a, b| self.index.key(a.slot).cmp(self.index.key(b.slot)));
        for group in arrivals.chunk_by(|a, b| a.slot == b.slot) {
            self.interpret(group, level, &mut intake);
        }
        intake
    }

    pub(super) fn arrive<'a>(&mut self, item: Item<'a>) -> NewItem<'a> {
        let (slot, value) = (self.index.locate(item.place), item.content.decode());
        if let Key::Field(..) = self.index.key(slot) {
            let freshness = self.freshness_of(slot);
            if freshness.follows_fresh(item.place) {
                freshness.join(item.id, item.last());
            }
        }
        self.record(&item, slot, digest(&item, value.as_ref()));
        if value.is_none() {
            // Another tab may have had it with its value.
            self.draft.delete(item.id.client, item.id.clock..item.end());
        }
        NewItem { slot, item, value }
    }

    /// Reads the new items of one key.
    fn interpret<'a>(&mut self, group: &[NewItem<'a>], level: &Level, intake: &mut PendingUpdate<'a>) {
        let NewItem { slot, item: last, .. } = group[group.len() - 1];
        let shown = self.index.shown(slot);
        let at = intake.position(slot).expect("a key that gained an item is touched");
        if let Some(arrival) = group.iter().find(|arrival| Some(arrival.item.id) == shown) {
            intake.touched[at].1 = KeyContent::Other(arrival.item.content);
        }
        let written = || group.iter().rev().filter_map(|it| Some((it.item.id, it.value.as_ref()?)));
        // Of two tabs' writes in one update, the one that both now show is the write.
        let write = written().find(|(item, _)| self.index.is_live(*item)).or_else(|| written().next());
        match (self.index.key(slot).clone(), write) {
            (Key::Stray(text), Some((_, any))) => {
                let detail = "a key is a lower-case uuid, or that, a slash and a field";
                let field = Field::named(&format!("key {text}"));
                intake.hold(Id::LEVEL, field, key::read_value(any), Reason::Invalid, detail);
            }
            (Key::Record(id), Some((item, any))) => {
                self.interpret_record(id, any, item.client, level, intake)
            }
            (Key::Field(id, field), Some((item, any))) => {
                let value = key::read_value(any);
                if self.interpret_parts(id, &field, value.as_ref(), item.client, intake) {
                    return;
                }
                intake.write(id, field.clone(), value, self.freshness_of(slot).saw_current(item));
                intake.sources.push((id, field, ValueOrigin::Key(slot, item)));
                if shown == Some(item) {
                    intake.touched[at].1 = KeyContent::Write;
                }
            }
            // A stock client with garbage collection on erases a write that loses before it is sent.
            (Key::Field(id, field), None) if !self.freshness_of(slot).saw_current(last.last()) => {
                let detail =
                    "someone else changed it, and the client had erased its own value; set gc: false";
                intake.hold(id, field, None, Reason::Changed, detail);
            }
            (_, None) => {}
        }
    }

    /// Reads a whole map as writes to its keys. Says whether the value was one.
    fn interpret_parts(
        &mut self,
        id: Id,
        field: &Field,
        value: Option<&Value>,
        client: u64,
        intake: &mut PendingUpdate,
    ) -> bool {
        let Some(whole @ (Value::Map(_) | Value::List(_))) = value else { return false };
        let mut parts = SmallVec::<[_; 1]>::new();
        field.split(whole, &mut |field, value| parts.push((field, value)));
        if matches!(&parts[..], [(only, part)] if only == field && part.as_ref() == value) {
            return false;
        }
        for (field, value) in parts {
            // A whole map does not show which of its keys its author had seen.
            let slot = self.index.find(&Key::Field(id, field.clone()));
            let seen = slot.is_none_or(|slot| self.freshness_of(slot).is_left_to(client));
            intake.write(id, field.clone(), value, seen);
            intake.sources.push((id, field, ValueOrigin::Elsewhere(client)));
        }
        true
    }

    fn interpret_record(&self, id: Id, any: &Any, client: u64, level: &Level, intake: &mut PendingUpdate) {
        let Some(fields) = key::record_fields(any) else {
            let detail = "a record is a MessagePack map by field number; write <uuid>/<field> keys instead";
            return intake.hold(id, Field::named("record"), key::read_value(any), Reason::Invalid, detail);
        };
        let exists = level.kind(id).is_some();
        let is_override = fields.contains(&(field::KIND, Kind::Override.into()));
        for (field, value) in fields {
            let slot = self.index.find(&Key::Field(id, field.clone()));
            // A key that came in this update has the last word. One from before must not hide the record.
            let own_key = slot.is_some_and(|slot| intake.position(slot).is_some());
            if !own_key && (exists || is_override || slot.is_some()) {
                intake.sources.push((id, field.clone(), ValueOrigin::Elsewhere(client)));
            }
            // A record is written once, so a second one has seen nothing.
            if !(exists && own_key) {
                intake.write(id, field, Some(value), !exists);
            }
        }
    }
}
