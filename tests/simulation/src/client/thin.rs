//! A client that sends commands with what it saw, and sends them again until they are answered.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use setdress_model::{
    Command, Context, Delta, Edit, Field, Id, Kind, Level, Object, Op, Resolved, Seen, Write, field, rule,
};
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
    revision: u64,
    online: bool,
    unanswered: VecDeque<(u64, Edit, Vec<Delta>)>,
    requests: u64,
    /// The last request that was made while an operation was unanswered.
    blind_until: u64,
    outgoing: Vec<Message>,
}

impl Thin {
    pub fn new(json: bool) -> Self {
        Self { json, ..Self::default() }
    }

    fn queue(&mut self, edit: Edit, shown: Vec<Delta>) {
        self.requests += 1;
        if self.is_blind() {
            self.blind_until = self.requests;
        }
        self.unanswered.push_back((self.requests, edit.clone(), shown));
        self.send(Some(self.requests), Call::Edit(edit));
    }

    fn send(&mut self, id: Option<u64>, call: Call) {
        let request = Request { id, call };
        self.outgoing.push(match self.json {
            true => Message::Text(serde_json::to_vec(&request).expect("a request is JSON").into()),
            false => Message::Binary(api::to_msgpack(&request).into()),
        });
    }
}

/// Whether a change gives a new parent to a node of a prefab, and something refers to that node's part in an instance.
fn moves_source_of_used_part(shown: &Level, delta: &Delta) -> bool {
    let moved = shown.subtree(delta.id);
    let is_used_part = |(id, object): (Id, &Object)| {
        object.value(&field::PART).ids().iter().any(|source| moved.contains(source))
            && shown.dependants(id).next().is_some()
    };
    delta.touches(&field::PARENT) && shown.all().any(is_used_part)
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
                    .filter(|(field, _)| !from.contains_key(field) || object.has(&field::INSTANCE))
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

    fn base(&self) -> Option<u64> {
        Some(self.revision)
    }

    fn unanswered_since(&self) -> Option<u64> {
        self.unanswered.front().map_or(self.base(), |(_, edit, _)| edit.base)
    }

    fn is_blind(&self) -> bool {
        self.unanswered.iter().any(|(.., shown)| shown.is_empty())
    }

    fn agrees(&self, level: &Level) -> bool {
        // The wire cannot tell a component that was added bare from one that only has its properties.
        let sent = |object: &Object| api::to_msgpack(object);
        let has = |view: &View, it: Resolved| {
            view.get(&it.id)
                .is_some_and(|(object, from)| sent(object) == sent(&it.object) && *from == it.from)
        };
        self.unanswered.is_empty()
            && self.view.as_ref().is_some_and(|view| {
                view.len() == level.resolved().count() && level.resolved().all(|it| has(view, it))
            })
    }

    fn edit(&mut self, mut edit: Edit) -> Vec<Delta> {
        edit.base = Some(self.revision);
        // It leaves an operation to the server, and shows nothing of it meanwhile.
        if let Some(operation) =
            edit.commands.iter().find(|it| !matches!(it.op, Op::Add | Op::Update | Op::Delete))
        {
            edit.commands = vec![operation.clone()];
            self.queue(edit, Vec::new());
            return Vec::new();
        }
        let Some(shown) = self.shown() else { return Vec::new() };
        let Some(deltas) = super::outcome(&edit, shown.clone()).filter(|deltas| !deltas.is_empty()) else {
            return Vec::new();
        };
        // It has no parts to show for an instance that the server has yet to resolve.
        if deltas.iter().any(|delta| delta.after.kind() == Some(Kind::Override)) {
            return Vec::new();
        }
        // Its view has parts as plain nodes, so it cannot foresee that the server refuses to take one that is in use.
        if deltas.iter().any(|delta| moves_source_of_used_part(&shown, delta)) {
            return Vec::new();
        }
        // As an inspector does, it sends just what the artist changed.
        let command = |delta: &Delta| match delta.after.kind() {
            Some(kind) => Command { set: delta.after.fields().collect(), ..Command::add(kind).id(delta.id) },
            None => {
                let part = shown
                    .object(delta.id)
                    .and_then(|it| Some((it.id(&field::INSTANCE)?, it.get(&field::PART)?)));
                let command = match part {
                    Some((instance, path)) => Command::update(instance).part(path.ids()),
                    None if shown.kind(delta.id) == Some(Kind::Node) => {
                        Command::update(delta.id).expect(field::PARENT, shown.parent(delta.id))
                    }
                    None => Command::update(delta.id),
                };
                delta.changes().fold(command, |command, (field, seen, value)| {
                    command.expect(field.clone(), seen).set(field, value)
                })
            }
        };
        edit.commands = deltas.iter().map(command).collect();
        self.queue(edit, deltas.clone());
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
                if self.arriving.is_none() {
                    self.revision = changes.revision;
                }
                let view = self.arriving.as_mut().or(self.view.as_mut()).expect("a join comes first");
                changes.removed.iter().for_each(|id| drop(view.remove(id)));
                view.extend(
                    changes
                        .objects
                        .into_iter()
                        .map(|(id, object)| (id, (object, changes.from.remove(&id).unwrap_or_default()))),
                );
            }
            Event::Ready { revision } => (self.view, self.revision) = (self.arriving.take(), revision),
            Event::Reply { id: Some(id), reply } => {
                // An operation may make no sense, and so may what was built on not knowing its outcome.
                let may_be_refused = self.unanswered.front().is_some_and(|(.., shown)| shown.is_empty())
                    || id <= self.blind_until;
                match reply {
                    Reply::Refused(problem) if !may_be_refused => {
                        anyhow::bail!("an edit was refused: {problem}")
                    }
                    Reply::Answer(answer) if self.arriving.is_none() => {
                        self.revision = self.revision.max(answer.revision)
                    }
                    _ => {}
                }
                self.unanswered.retain(|(request, ..)| *request != id);
            }
            _ => {}
        }
        Ok(())
    }

    fn take_messages(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.outgoing)
    }
}
