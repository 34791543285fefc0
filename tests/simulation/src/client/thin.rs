//! A client that sends commands with what it saw, and sends them again until they are answered.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use setdress_model::{Command, Context, Delta, Edit, Field, Id, Level, Object, Seen, Write, rule};
use setdress_protocol::api::{self, Call, Event, Reply, Request};
use setdress_room::{Format, Message, Protocol};

use super::Client;

type View = BTreeMap<Id, (Object, BTreeMap<Field, Id>)>;

#[derive(Default)]
pub struct Thin {
    json: bool,
    view: Option<View>,
    /// The view that a join is filling.
    arriving: Option<View>,
    online: bool,
    unanswered: VecDeque<(u64, Edit, Vec<Delta>)>,
    requests: u64,
    outgoing: Vec<Message>,
}

impl Thin {
    pub fn new(json: bool) -> Self {
        Self { json, ..Self::default() }
    }

    fn send(&mut self, id: Option<u64>, call: Call) {
        let request = Request { id, call };
        self.outgoing.push(match self.json {
            true => Message::Text(serde_json::to_vec(&request).expect("a request is JSON").into()),
            false => Message::Binary(api::to_msgpack(&request).into()),
        });
    }
}

impl Client for Thin {
    fn protocol(&self) -> Protocol {
        Protocol::Thin(if self.json { Format::Json } else { Format::Msgpack })
    }

    /// Each object's own fields, with the edits that are on their way laid over them.
    fn shown(&self) -> Option<Level> {
        let own = |(id, (object, from)): (&Id, &(Object, BTreeMap<Field, Id>))| {
            (
                *id,
                object
                    .fields()
                    .filter(|(field, _)| {
                        !from.contains_key(field) || object.has(&setdress_model::field::INSTANCE)
                    })
                    .collect(),
            )
        };
        let mut level: Level = self.view.as_ref()?.iter().map(own).collect();
        for (.., deltas) in &self.unanswered {
            let writes =
                deltas.iter().flat_map(Write::of).map(|write| Write { seen: Seen::Current, ..write });
            rule(&mut level, writes.collect(), &Context::open());
        }
        Some(level)
    }

    fn agrees(&self, level: &Level) -> bool {
        self.unanswered.is_empty()
            && self.view == Some(level.resolved().map(|it| (it.id, (it.object, it.from))).collect())
    }

    fn edit(&mut self, mut edit: Edit) -> Vec<Delta> {
        let Some(deltas) = self.shown().and_then(|level| super::outcome(&edit, level)) else {
            return Vec::new();
        };
        // As an inspector does, it sends just what the artist changed.
        let command = |delta: &Delta| match delta.after.kind() {
            Some(kind) => Command { set: delta.after.fields().collect(), ..Command::add(kind).id(delta.id) },
            None => delta.changes().fold(Command::update(delta.id), |command, (field, seen, value)| {
                command.expect(field.clone(), seen).set(field, value)
            }),
        };
        edit.commands = deltas.iter().map(command).collect();
        self.requests += 1;
        self.unanswered.push_back((self.requests, edit.clone(), deltas.clone()));
        self.send(Some(self.requests), Call::Edit(edit));
        deltas
    }

    fn ask(&mut self, call: Call) -> bool {
        self.send(None, call);
        self.online
    }

    fn connected(&mut self) {
        self.outgoing.clear();
        (self.arriving, self.online) = (Some(View::new()), true);
        self.unanswered.clone().into_iter().for_each(|(id, edit, _)| self.send(Some(id), Call::Edit(edit)));
    }

    fn disconnected(&mut self) {
        self.online = false;
    }

    fn receive(&mut self, message: &Message) -> Result<()> {
        match if self.json {
            serde_json::from_slice(message.bytes())?
        } else {
            api::from_msgpack(message.bytes())?
        } {
            Event::Changes(mut changes) => {
                let view = self.arriving.as_mut().or(self.view.as_mut()).expect("a join comes first");
                changes.removed.iter().for_each(|id| drop(view.remove(id)));
                view.extend(
                    changes
                        .objects
                        .into_iter()
                        .map(|(id, object)| (id, (object, changes.from.remove(&id).unwrap_or_default()))),
                );
            }
            Event::Ready { .. } => self.view = self.arriving.take(),
            Event::Reply { reply: Reply::Refused(problem), id: Some(_) } => {
                anyhow::bail!("an edit was refused: {problem}")
            }
            Event::Reply { id: Some(id), .. } => self.unanswered.retain(|(request, ..)| *request != id),
            _ => {}
        }
        Ok(())
    }

    fn take_messages(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.outgoing)
    }
}
